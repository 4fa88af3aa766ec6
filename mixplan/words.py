"""Numbers, dates and lists as people read them."""

import math
from collections.abc import Iterable
from datetime import date


def amount(value: float, signed: bool = False) -> str:
    """1,234,567 or 12.3: whole units once decimals stop mattering."""
    if value is None or not math.isfinite(value):
        return "–"
    decimals = 0 if abs(value) >= 100 or value == round(value) else 1 if abs(value) >= 10 else 2
    return f"{value:{'+' if signed and value else ''},.{decimals}f}"


def rounded(value: float, signed: bool = False) -> str:
    """An estimate, to the two or three figures that it can bear."""
    if value is None or not math.isfinite(value) or value == 0:
        return amount(value)
    decimals = (1 if abs(value) < 1 else 2) - math.floor(math.log10(abs(value)))
    return f"{round(value, decimals):{'+' if signed else ''},.{min(max(decimals, 0), 6)}f}"


def percent(share: float, signed: bool = False) -> str:
    if share is None or not math.isfinite(share):
        return "–"
    return f"{share:{'+' if signed else ''}.0%}" if round(share, 2) else "0%"


def chance(probability: float) -> str:
    """No finite sample proves certainty."""
    if not math.isfinite(probability):
        return "–"
    return "over 99%" if probability > 0.99 else "under 1%" if probability < 0.01 else percent(probability)


def day(when: date) -> str:
    return f"{when.day} {when:%b %Y}"


def count(number: int, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], most: int = 6) -> str:
    """a, b and c; or a, b and 7 more."""
    names = [f"{item:%Y-%m-%d}" if isinstance(item, date) else str(item) for item in items]
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join([", ".join(names[:-1]), names[-1]]) if len(names) > 1 else "".join(names)

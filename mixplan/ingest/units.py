"""Detect a change of units within a column, and a spend column that is in another unit throughout."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

import numpy as np
import pandas as pd

from mixplan.history import QUARTER, WEEK
from mixplan.ingest.merge import Merged
from mixplan.schemas.problems import ACCEPT, Problem
from mixplan.schemas.settings import Settings
from mixplan.words import amount, rounded

MIN_WEEKS = 8  # non-zero weeks that define a column's level
MIN_CONSECUTIVE_WEEKS = 4  # which define a level too
MIN_JUMP = 5  # factor between the two weeks at a change point
CENTS, THOUSANDS = 40, 300  # the smallest factors between levels that are attributed to each unit
LEVEL_TOLERANCE = 3  # factor by which a real level may drift across a change point
VOLATILITY_RATIO = 3  # a change of units leaves the volatility of the log values unchanged
MIN_VOLATILITY = 0.2  # of log values; a flat budget has none to compare with
SIGNIFICANT_DIGITS = 12  # a value that needs all of them was never rounded
MAX_SPEND_RATIO, IMPOSSIBLE_SPEND_RATIO = 2, 1000  # of one channel's spend to a KPI in money
HIGH_COST, MAX_COST = 1e3, 1e6  # of one channel's spend per conversion
CHANNEL_GAP = 1000  # factor between the weekly spend of a channel and of the next smaller one


@dataclass(frozen=True, eq=False)
class Step:
    """A change point between two levels. Each side holds the non-zero magnitudes at its level, by week."""

    earlier: pd.Series
    later: pd.Series
    is_first_level: bool
    is_last_level: bool

    @property
    def week(self) -> pd.Timestamp:
        return self.later.index[0]

    @cached_property
    def factor(self) -> float:
        return float(self.later.head(QUARTER).median() / self.earlier.tail(QUARTER).median())

    @property
    def size(self) -> float:
        return max(self.factor, 1 / self.factor)

    @cached_property
    def sides(self) -> tuple[pd.Series, pd.Series]:
        """The lower level and the higher one, within a quarter of the change point."""
        earlier, later = self.earlier.tail(QUARTER), self.later.head(QUARTER)
        return (earlier, later) if self.factor > 1 else (later, earlier)

    @property
    def is_sustained(self) -> bool:
        """False for a few small weeks, which real channels have when they start and stop."""
        weeks = self.sides[0].index
        spans = weeks[MIN_CONSECUTIVE_WEEKS - 1 :] - weeks[: max(0, len(weeks) - MIN_CONSECUTIVE_WEEKS + 1)]
        return len(weeks) >= MIN_WEEKS or bool((spans < MIN_CONSECUTIVE_WEEKS * WEEK).any())

    @property
    def resembles_unit_change(self) -> bool:
        """A change of units is abrupt and keeps the column's volatility, whereas residual spend is erratic.

        Real budgets also move by less than `THOUSANDS`, so such a step must also be without precedent.
        """
        low, high = self.sides
        if len(low) >= MIN_WEEKS and _get_volatility(low) > VOLATILITY_RATIO * max(
            _get_volatility(high), MIN_VOLATILITY
        ):
            return False
        ratio = float(self.later.iloc[0] / self.earlier.iloc[-1])
        jump = max(ratio, 1 / ratio)
        if self.size >= THOUSANDS:  # the unit may change within a week, which leaves one day of seven in the old one
            return jump * 7 * LEVEL_TOLERANCE >= self.size
        is_abrupt = jump * MIN_JUMP >= self.size and high.quantile(0.1) >= MIN_JUMP * low.max()
        return bool(is_abrupt and self.is_first_level and (self.factor > 1 or self.is_last_level))

    @property
    def moves_decimal_point(self) -> bool:
        """Whether the rounding shifts with the level, as from 11155.51 to 11.15551. Real amounts stay whole cents."""
        low, high = map(_get_resolution, self.sides)
        if not (low and high):
            return False
        shift = (high / low).normalize()
        return shift.as_tuple().digits == (1,) and abs(math.log(self.size / float(shift))) < math.log(LEVEL_TOLERANCE)

    def __str__(self) -> str:
        how = f"{rounded(self.size)} times {'larger' if self.factor > 1 else 'smaller'}"
        return f"from week {self.week:%Y-%m-%d} on, it is about {how} than before, as after a change of units"


def find_steps(values: pd.Series) -> Iterator[Step]:
    """Change points of at least a factor of `CENTS`. Isolated outliers on either side do not hide one."""
    numbers = np.abs(values.to_numpy())
    logs = np.log(numbers[numbers > 0])
    if len(logs) < MIN_WEEKS:
        return
    jumps = np.diff(logs)
    for split in np.flatnonzero(np.abs(jumps) >= np.log(MIN_JUMP)) + 1:
        is_past_midpoint = (logs - logs[split - 1 : split + 1].mean()) * jumps[split - 1] > 0
        start = split - _count_run(~is_past_midpoint[:split][::-1])
        stop = split + _count_run(is_past_midpoint[split:])
        shift = np.median(logs[split:stop][:QUARTER]) - np.median(logs[start:split][-QUARTER:])
        if abs(shift) >= np.log(CENTS):
            sizes = values[numbers > 0].abs()
            yield Step(sizes.iloc[start:split], sizes.iloc[split:stop], start == 0, stop == len(logs))


def _count_run(is_member: np.ndarray) -> int:
    """The length of the leading run of True. A single False does not end it, if two True follow."""
    following = np.append(is_member, [False, True])
    is_outlier = following[1:-1] & following[2:]
    return int(np.append(is_member | is_outlier, False).argmin())


def _get_volatility(sizes: pd.Series) -> float:
    """The median absolute change of the log value from one non-zero week to the next."""
    return float(np.median(np.abs(np.diff(np.log(sizes))))) if len(sizes) > 1 else 0.0


def _get_resolution(sizes: pd.Series) -> Decimal | None:
    """The greatest common divisor of the values. None if they are unrounded, or too round to show their unit."""
    decimals = [Decimal(f"{size:.{SIGNIFICANT_DIGITS}g}").normalize() for size in sizes]
    if any(len(number.as_tuple().digits) >= SIGNIFICANT_DIGITS - 1 for number in decimals):
        return None
    exponent = min(int(number.as_tuple().exponent) for number in decimals)
    # A few values may share a factor by chance, so only their last decimal place counts.
    divisor = math.gcd(*(int(number.scaleb(-exponent)) for number in decimals)) if len(sizes) >= MIN_WEEKS else 1
    resolution = Decimal(divisor).scaleb(exponent)
    return resolution if max(decimals) >= 100 * resolution else None


def review_spend_scale(merged: Merged, settings: Settings) -> tuple[list[Problem], list[Problem]]:
    """Channels that are too large to be in the project's currency: holds that `--accept-data` lifts, and the rest."""
    holds: list[Problem] = []
    refusals: list[Problem] = []
    oversized = _find_oversized_channels(merged.frame, settings)
    accepted = _find_oversized_channels(merged.before, settings) if oversized else {}
    is_money, kpi = settings.data.kpi_is_money, settings.data.kpi
    for name, ratio in oversized.items():
        size = f"{rounded(ratio)} times the value of {kpi!r}" if is_money else f"{amount(ratio)} per unit of {kpi!r}"
        where, found = f"column {name!r}", f"its spend is {size} in the same weeks, as if it were in micros or cents"
        remedy = "Deliver its whole history in currency units (divide micros by 1,000,000)."
        if is_money:
            remedy += ' If the KPI is in thousands, convert that. If it is a count, set `kpi_type = "conversions"`.'
        if is_money and ratio >= IMPOSSIBLE_SPEND_RATIO:
            refusals.append(Problem(where, found, remedy))
        elif name not in accepted or ratio > CENTS * accepted[name]:
            holds.append(Problem(where, found, f"{remedy} {ACCEPT}"))
    return holds, refusals


def _find_oversized_channels(frame: pd.DataFrame, settings: Settings) -> dict[str, float]:
    """By channel, its median weekly spend over the median KPI of those weeks, where that is implausibly high."""
    data, value = settings.data, settings.data.value_per_conversion
    kpi = (frame[data.kpi] * (frame[value] if isinstance(value, str) else value or 1)).to_numpy(float)
    ratios = {}
    for name in data.paid:
        spend = frame[name].to_numpy(float)
        is_active = (spend > 0) & (kpi > 0) & np.isfinite(spend) & np.isfinite(kpi)
        if is_active.any():
            # A rare burst may exceed the KPI of its own week, so fewer weeks than a quarter count as a quarter.
            ratio = np.median(spend[is_active]) / np.median(kpi[is_active])
            ratios[name] = float(ratio * min(1, is_active.sum() / QUARTER))
    if data.kpi_is_money:
        return {name: ratio for name, ratio in ratios.items() if ratio > MAX_SPEND_RATIO}
    # A count has no exchange rate to money, so a high cost counts only above a gap between the channels.
    ranked = np.sort([*ratios.values()])
    above_gap = ranked[1:][(ranked[1:] > CHANNEL_GAP * ranked[:-1]) & (ranked[1:] > HIGH_COST)]
    return {name: ratio for name, ratio in ratios.items() if ratio >= above_gap.min(initial=MAX_COST)}

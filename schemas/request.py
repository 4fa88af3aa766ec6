"""A scenario as the command line and the Prefect form ask for it: flat, and with only what the user filled in."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic.json_schema import SkipJsonSchema

from mixplan.schemas.base import REJECT_CHANGE, Section
from mixplan.schemas.problems import InputError
from mixplan.words import amount

# A field that may be left empty. Plain `| None` would make the form ask which of the two types is meant.
Empty = SkipJsonSchema[None]
CHANNEL_KEYS = {"floor": "min", "cap": "max"}  # the form's fields that have another name in the settings


class Amount(Section):
    channel: str | Empty = None
    spend: Annotated[float, REJECT_CHANGE] | Empty = None


class Flight(Section):
    channel: str | Empty = None
    weeks: int | Empty = None


class QuarterBudget(Section):
    quarter: str | Empty = None
    budget: Annotated[float, REJECT_CHANGE] | Empty = None


def filled[Row: Section](field: str, rows: Iterable[Row | None]) -> list[Row]:
    """The rows of a form's list without those that were left blank. One that is half filled in is refused."""
    kept = []
    for number, row in enumerate(rows, 1):
        blank = [name for name, value in row or () if value in (None, "")]
        if row and not blank:
            kept.append(row)
        elif row and len(blank) < len(type(row).model_fields):
            raise InputError(f"Row {number} of `{field}` has no `{blank[0]}`. Fill it in, or remove the row.")
    return kept


def _index_rows(field: str, rows: Iterable[Section]) -> dict[Any, Any]:
    """Rows of a name and a value as a mapping. A name that is repeated with another value is refused."""
    indexed: dict[Any, Any] = {}
    for (_, name), (_, value) in rows:
        if indexed.setdefault(name, value) != value:
            raise InputError(f"`{field}` gives {name!r} both {amount(indexed[name])} and {amount(value)}. Keep one.")
    return indexed


def scenario_request(
    *,
    quarters: Iterable[QuarterBudget],
    freeze: Iterable[str],
    floor: Iterable[Amount],
    cap: Iterable[Amount],
    weekly_min: Iterable[Amount],
    min_flight: Iterable[Flight],
    what_if: str | None,
    **keys: Any,
) -> dict[str, Any]:
    """The keys of `[[scenarios]]` that are stated. None means not stated, so a default that is typed in counts."""
    request = {key: value for key, value in keys.items() if value is not None}
    channels: dict[str | None, dict[str, Any]] = {name: {"frozen": True} for name in freeze}
    for field, rows in {"floor": floor, "cap": cap, "weekly_min": weekly_min, "min_flight": min_flight}.items():
        for channel, value in _index_rows(field, rows).items():
            channels.setdefault(channel, {})[CHANNEL_KEYS.get(field, field)] = value
    if budgets := _index_rows("quarters", quarters):
        request["quarters"] = budgets
    if channels:
        request["channels"] = channels
    if what_if:
        request |= {"goal": "what_if", "file": what_if}
    return request

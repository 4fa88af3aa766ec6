"""What is known of the weeks after the data: context, organic activity and the cost of media."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixplan.history import BLANK_LEVEL, WEEK, YEAR, Coming, History
from mixplan.ingest.calendar_rows import is_mostly_zero, resample_calendar
from mixplan.ingest.files.columns import Kind
from mixplan.ingest.files.grid import one_spelling
from mixplan.ingest.weeks import week_of, without_repeats
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.problems import ALL, InputError
from mixplan.schemas.settings import Settings
from mixplan.words import amount, listed

COSTS = (0.25, 10.0)  # times today's price. Outside these, it is a price or a percentage that was meant
FAR_OUTSIDE = 10  # times the range that a column has ever had


def coming_kinds(settings: Settings) -> dict[str, Kind]:
    data = settings.data
    context: dict[str, Kind] = {name: "text" if name in data.factors else "either" for name in settings.context}
    return context | dict.fromkeys([*data.organic, *settings.cost_columns.values()], "number")


def as_multiples(costs: pd.Series, texts: pd.Series) -> pd.Series:
    """A cost that is typed as +20% is 1.2."""
    return costs + texts.str.fullmatch(r"[+\-−].*%").map({True: 1, False: 0})


def with_coming(history: History, rows: pd.DataFrame, source: str) -> History:
    """With these rows of market and date laid over what the history knows. Weeks that have passed are ignored."""
    try:
        # A market's rows go before those that are for all markets.
        parts = [rows[rows["market"] == market] for market in dict.fromkeys([history.market, ALL])]
        weekly = [_as_weeks(part.drop(columns="market").set_index("week"), history) for part in parts if len(part)]
        rows = pd.concat(weekly).groupby(level=0).first() if weekly else pd.DataFrame()
        rows = rows[rows.index > history.weeks[-1]].dropna(how="all").dropna(axis=1, how="all") if len(rows) else rows
        if rows.empty:
            return history
        rows = rows.reindex(pd.date_range(history.weeks[-1] + WEEK, rows.index[-1], freq=WEEK, name="week"))
        names = rows.columns.intersection([*history.settings.context, *history.settings.data.organic])
        values = pd.DataFrame({name: _checked(rows[name], history) for name in names}, rows.index)
        costs = pd.DataFrame({name: _costs(rows, name, history) for name in history.paid}).dropna(axis=1, how="all")
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    known = history.coming
    return replace(history, coming=Coming(values.combine_first(known.values), costs.combine_first(known.costs)))


def _as_weeks(rows: pd.DataFrame, history: History) -> pd.DataFrame:
    rows = without_repeats(rows.replace("", np.nan))
    weeks = week_of(pd.DatetimeIndex(rows.index), history.settings, history.weeks[-1])
    return resample_calendar(rows, weeks, history.frame, history.settings)


def _checked(column: pd.Series, history: History) -> pd.Series:
    """Up to the last week that is given, a week that says nothing of a flag or an event has none."""
    name, seen = column.name, history.frame[column.name][history.fitted].dropna()
    if seen.dtype != float:
        texts = column.map(lambda level: level if isinstance(level, str) else f"{level:g}", na_action="ignore")
        levels = one_spelling(texts.astype("str").replace(BLANK_LEVEL, np.nan), seen.unique())
        if unknown := sorted(set(levels.dropna()) - set(seen)):
            raise InputError(
                f"{name!r} has never been {unknown[0]!r}{did_you_mean(unknown[0], set(seen))}, so its effect is not "
                f"known. Use one of {listed(map(repr, sorted(set(seen))), 12)}."
            )
        return levels.fillna(seen.mode()[0])
    if column.dtype != float:
        raise InputError(f"{name!r} holds numbers in the data, but here it has {listed(column.dropna().unique(), 3)}.")
    reach = FAR_OUTSIDE * np.ptp(seen) if seen.nunique() > 1 else np.inf
    least = 0 if name in history.settings.data.organic else seen.min() - reach
    if name in history.settings.context and seen.min() > np.ptp(seen):  # then a zero only stands for a blank
        least = max(least, seen.min() / FAR_OUTSIDE)
    if len(odd := column.dropna()[lambda given: ~given.between(least, seen.max() + reach) | np.isinf(given)]):
        raise InputError(
            f"{name!r} is {amount(odd.iloc[0])} in week {listed(odd.index)}, but has only been "
            f"{amount(seen.min())} to {amount(seen.max())}. Give it in the units of the data."
        )
    return column.fillna(0) if is_mostly_zero(seen) else column


def _costs(rows: pd.DataFrame, channel: str, history: History) -> pd.Series:
    """As stated, or as a what-if's spend and exposure imply."""
    column, exposure = history.settings.cost_columns.get(channel), history.settings.channel(channel).exposure
    costs = pd.to_numeric(rows[column], errors="coerce") if column in rows else pd.Series(np.nan, rows.index)
    if exposure in rows:
        spend = rows.get(channel, costs * np.nan)
        if len(odd := rows.index[rows[exposure].notna() & (rows[exposure].gt(0) != spend.gt(0))]):
            raise InputError(f"in week {listed(odd)}, only one of {channel!r} and {exposure!r} is above zero.")
        column, costs = exposure, (spend / rows[exposure] / history.todays_price(channel)).fillna(costs)
    if len(odd := costs.dropna()[lambda given: ~given.between(*COSTS)]):
        raise InputError(
            f"{column!r} puts the cost in week {listed(odd.index)} at {odd.iloc[0]:.3g} times today's price, which is "
            f"the mean of the last {YEAR} weeks. It must be {COSTS[0]:g} to {COSTS[1]:g} times: 1.2 is a fifth dearer."
        )
    return costs

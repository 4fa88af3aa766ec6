"""Single days that are far above their neighbours. Summed to a week, a hundredfold day is only fifteenfold."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from mixplan.history import QUARTER, YEAR, excluded
from mixplan.ingest.weeks import is_daily, week_of
from mixplan.schemas.problems import ACCEPT, Problem
from mixplan.schemas.settings import Settings
from mixplan.words import amount, listed

NEIGHBOUR_COUNT, MIN_NEIGHBOUR_COUNT = 14, 4  # the nearest days that are not zero
SPIKE_RATIO = 5  # to the neighbours' median for a spike, and to their second largest value for an isolated one
OUTLIER_RATIO = 20  # to the neighbours' median
EVENT_RATIO = 50  # likewise, around Black Friday or if the KPI and spend rise together
EVENT_RISE = 3  # likewise, from which another column confirms an event
RECURRING_SPIKE_COUNT, PRECEDENT_RATIO = 3, 4  # so many other spikes of a like size make a pattern
SEASON_DAYS = 14
MIN_COUNT = 3  # floor on the median of whole numbers that are not money


@dataclass(frozen=True)
class DailyOutlier:
    column: str
    day: pd.Timestamp
    value: float
    median: float  # of its neighbours
    has_short_context: bool  # the delivery has too few days to show whether such spikes recur


def find_daily_outliers(rows: pd.DataFrame, settings: Settings) -> list[DailyOutlier]:
    """In the columns of `rows` that are summed to weeks. Weekly rows have none."""
    if not is_daily(pd.DatetimeIndex(rows.index)):
        return []
    kpi, paid = settings.data.kpi, settings.data.paid
    names = rows.columns.intersection([kpi, *settings.activity])
    profiles = {name: _compare_with_neighbours(rows[name], name in paid) for name in names}
    rises = pd.DataFrame({name: profile["value"] / profile["median"] for name, profile in profiles.items()})
    has_short_context = (rows.index.max() - rows.index.min()).days < 7 * 2 * QUARTER
    outliers = []
    for name, profile in profiles.items():
        spikes = profile[profile["value"] > SPIKE_RATIO * profile["median"]]
        is_isolated = spikes["value"] > SPIKE_RATIO * spikes["runner_up"]  # two faulty days do not hide each other
        for day in spikes.index[is_isolated & (spikes["value"] > OUTLIER_RATIO * spikes["median"])]:
            is_confirmed = (rises.loc[day].filter(paid if name == kpi else [kpi]) > EVENT_RISE).any()
            is_event = (is_confirmed or _is_black_friday_period(day)) and rises[name][day] <= EVENT_RATIO
            if not (is_event or _has_precedent(spikes["value"], day)):
                outliers.append(DailyOutlier(name, day, rows[name][day], spikes["median"][day], has_short_context))
    return outliers


def review_daily_outliers(
    outliers: list[DailyOutlier], weekly: pd.DataFrame, arrived: pd.DataFrame, settings: Settings
) -> list[Problem]:
    """Holds for the outliers whose cell of `weekly` has just `arrived`. `--accept-data` lifts them."""
    held: dict[str, list[DailyOutlier]] = {}
    for outlier in outliers if len(weekly) else ():
        name, weeks = outlier.column, week_of(pd.DatetimeIndex([outlier.day]), settings, weekly.index[0])
        if not arrived[name].get(weeks[0], False) or (name == settings.data.kpi and excluded(weeks, settings)[0]):
            continue
        # In a short delivery, only the stored weeks can show that a weekly mailing or a monthly invoice is usual.
        stored = weekly[name][~arrived[name] & (weekly[name] > 0)].tail(YEAR)
        if not (outlier.has_short_context and abs(outlier.value) <= 1.5 * stored.quantile(0.9)):
            held.setdefault(name, []).append(outlier)
    return [
        Problem(
            f"column {name!r}",
            f"{listed((amount(outlier.value) for outlier in days), 3)} on {listed(outlier.day for outlier in days)} "
            f"is over {OUTLIER_RATIO} times the median of the days nearby, which is {amount(days[0].median)}",
            ACCEPT,
        )
        for name, days in held.items()
    ]


def _compare_with_neighbours(column: pd.Series, is_spend: bool) -> pd.DataFrame:
    """By day that is not zero: its absolute `value`, and the `median` and `runner_up` of its neighbours."""
    active = column[np.isfinite(column) & (column != 0)].abs().sort_index()
    if len(active) <= MIN_NEIGHBOUR_COUNT:
        return pd.DataFrame(index=active.index[:0], columns=["value", "median", "runner_up"], dtype=float)
    width, indices = min(NEIGHBOUR_COUNT + 1, len(active)), np.arange(len(active))
    starts = (indices - width // 2).clip(0, len(active) - width)
    windows = sliding_window_view(active.to_numpy(), width)[starts]  # [day, neighbour], with the day itself
    neighbours = np.sort(windows[np.arange(width) != (indices - starts)[:, None]].reshape(-1, width - 1))
    floor = MIN_COUNT if not is_spend and (active % 1 == 0).all() else 0
    medians = np.median(neighbours, axis=1).clip(floor)
    return pd.DataFrame({"value": active, "median": medians, "runner_up": neighbours[:, -2]})


def _has_precedent(spikes: pd.Series, day: pd.Timestamp) -> bool:
    """Spikes of about this size recur, or one occurred around the same date in another year."""
    similar = spikes.index[(spikes > spikes[day] / PRECEDENT_RATIO) & (spikes.index != day)]
    distances = np.abs((similar - day).days.to_numpy())
    is_same_season = (distances > 300) & (np.abs((distances + 182) % 365 - 182) <= SEASON_DAYS)
    return len(similar) >= RECURRING_SPIKE_COUNT or bool(is_same_season.any())


def _is_black_friday_period(day: pd.Timestamp) -> bool:
    """From Thanksgiving, the fourth Thursday of November, to Cyber Monday."""
    november = pd.Timestamp(day.year, 11, 1)
    return 0 <= (day - november).days - (3 - november.weekday()) % 7 - 21 <= 4

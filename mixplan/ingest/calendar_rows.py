"""Resample a calendar to weeks. Each row stands for a day, a week or a month, and shorter periods take precedence."""

import numpy as np
import pandas as pd

from mixplan.history import QUARTER, WEEK
from mixplan.schemas.settings import Settings

MAX_RUN_GAP = pd.Timedelta(days=3)  # between rows of a daily run, as from Friday to Monday
MIN_RUN_LENGTH = 3  # rows; one row added to a weekly calendar must not form a run
WORKDAY_COUNT = 5


def resample_calendar(
    rows: pd.DataFrame, weeks: pd.DatetimeIndex, past: pd.DataFrame, settings: Settings
) -> pd.DataFrame:
    """`rows` have a sorted index of unique dates, `weeks` is each row's week label, and `past` holds earlier weeks."""
    days = pd.DatetimeIndex(rows.index)
    run_ids = (days.to_series().diff() > MAX_RUN_GAP).cumsum()
    is_in_run = (run_ids.groupby(run_ids).transform("size") >= MIN_RUN_LENGTH).to_numpy()
    is_month = _find_month_rows(days, weeks, is_in_run)
    monthly = _expand_months(rows[is_month], weeks[0], settings)
    rows, days, weeks, is_in_run = rows[~is_month], days[~is_month], weeks[~is_month], is_in_run[~is_month]
    is_week = _find_week_rows(days, weeks, is_in_run)
    weekly = rows[is_week].set_axis(weeks[is_week]).combine_first(monthly)
    weekly = weekly.reindex(index=weekly.index.union(weeks.unique()), columns=rows.columns).astype(rows.dtypes)
    if not is_week.all():
        for name in rows:
            past_values = past.get(name, pd.Series(dtype=float)).dropna()
            combined = _aggregate_days(rows[name][~is_week], weeks[~is_week], weekly[name], past_values, settings)
            weekly[name] = combined.reindex(weekly.index).fillna(weekly[name])
    return weekly


def is_mostly_zero(values: pd.Series) -> bool:
    return bool(values.eq(0).mean() > 0.5)


def _find_month_rows(days: pd.DatetimeIndex, weeks: pd.DatetimeIndex, is_in_run: np.ndarray) -> np.ndarray:
    """The first days of consecutive months, unless they are better explained as weeks or as events among others."""
    months, starts = days.to_period("M"), days[days.is_month_start].to_period("M")
    is_month = days.is_month_start & ((months + 1).isin(starts) | (months - 1).isin(starts))
    off_label_count = (is_month & (days != weeks) & ~is_in_run).sum()
    is_majority = is_month.sum() > weeks[~is_month].nunique()
    return is_month & (off_label_count >= MIN_RUN_LENGTH or (off_label_count > 0 and is_majority))


def _expand_months(rows: pd.DataFrame, any_week: pd.Timestamp, settings: Settings) -> pd.DataFrame:
    """A week takes the values of the month that holds its label."""
    if rows.empty:
        return rows
    days = pd.date_range(rows.index[0], rows.index[-1] + pd.offsets.MonthEnd())
    labels = days[days.day_of_week == any_week.day_of_week]
    weekly = rows.set_axis(rows.index.to_period("M")).reindex(labels.to_period("M")).set_axis(labels)
    summed = weekly.columns.intersection(settings.activity)
    weekly[summed] = weekly[summed].mul(7 / labels.days_in_month.to_numpy(), axis=0)
    return weekly


def _find_week_rows(days: pd.DatetimeIndex, weeks: pd.DatetimeIndex, is_in_run: np.ndarray) -> np.ndarray:
    """Isolated rows, and rows that continue their weekly series although other rows are near."""
    row_counts = weeks.map(weeks.value_counts()).to_numpy()
    is_isolated = (row_counts == 1) & ~is_in_run
    # A week label is evidence of a series by itself. Any other weekday needs two rows.
    weights = pd.Series(1 + (days == weeks), days.day_of_week)[is_isolated].groupby(level=0).sum()
    if weights.empty or weights.max() < 2:
        return is_isolated
    has_isolated_neighbour = (days + WEEK).isin(days[is_isolated]) | (days - WEEK).isin(days[is_isolated])
    continues_series = ~is_in_run | (has_isolated_neighbour & (row_counts < WORKDAY_COUNT))
    return is_isolated | ((days.day_of_week == weights.idxmax()) & continues_series)


def _aggregate_days(
    column: pd.Series, weeks: pd.DatetimeIndex, weekly: pd.Series, past: pd.Series, settings: Settings
) -> pd.Series:
    """By week. An event on one day marks its week. A day without a value takes `weekly`, or else the usual value."""
    by_week = column.groupby(weeks)
    if column.dtype != float or past.dtype != float:
        levels = pd.concat([column.set_axis(weeks), weekly]).dropna()
        level_counts = past.astype("str").str.casefold().value_counts()
        frequencies = level_counts.reindex(levels.astype("str").str.casefold(), fill_value=0)
        return levels.iloc[np.argsort(frequencies.to_numpy(), kind="stable")].groupby(level=0).first()
    total, day_count = by_week.sum(min_count=1), by_week.count()
    base = weekly[total.index]
    if column.name in settings.activity:
        is_every_day = column.count() > 0.9 * ((column.index[-1] - column.index[0]).days + 1)
        return (7 * by_week.mean() if is_every_day and len(column) >= 7 else total) + base.fillna(0)
    if past.empty:  # a cost
        base = base.fillna(by_week.mean())
    elif set(past) <= {0, 1}:
        return np.fmax(by_week.max(), base)
    else:
        base = base.fillna(0 if is_mostly_zero(past) else past.tail(QUARTER).mean())
    return (total + (7 - day_count) * base) / 7

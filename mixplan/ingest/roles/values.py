"""What a column's values suggest, whatever it is called."""

import numpy as np
import pandas as pd

from mixplan.schemas.observations import LARGEST

COPY = 0.98  # a correlation with the KPI that no driver of it reaches
STEADY = 0.2  # a budget swings by more than this share of its mean; a price or a count of stores seldom does
BUDGET_SHARES = (0.001, 2.0)  # of revenue, between which a channel's spend can lie


def is_flag(column: pd.Series) -> bool:
    return bool(column.dropna().isin([0, 1]).all())


def could_be_spend(column: pd.Series) -> bool:
    """A refund or two may be among its amounts, and is refused later with its week."""
    return column.dtype == float and not (is_flag(column) and column.any()) and (column < 0).mean() < 0.1


def swings(column: pd.Series) -> bool:
    return bool(column.std() > STEADY * column.mean())


def has_a_budgets_size(column: pd.Series, revenue: pd.Series | None) -> bool:
    least, most = BUDGET_SHARES
    return revenue is not None and bool(least < column.mean() / revenue.abs().mean() < most)


def is_a_copy(column: pd.Series, kpi: pd.Series) -> bool:
    column, kpi = (series.where(series.abs() < LARGEST) for series in (column, kpi))
    with np.errstate(all="ignore"):
        return bool(max(abs(column.corr(kpi)), abs(column.rank().corr(kpi.rank()))) > COPY)


def follows_the_calendar(column: pd.Series, dates: pd.Series) -> bool:
    """A day of the year, a week's or month's number, a year, or a count of the rows."""
    days = pd.DatetimeIndex(dates)
    clocks = [days.day_of_year, days.isocalendar().week, days.month, days.quarter, days.year, days.day]
    clocks += [(days - days.min()).days]
    with np.errstate(all="ignore"):
        is_whole = bool((column.dropna() % 1 == 0).all())
        likeness = [abs(column.corr(pd.Series(np.asarray(clock, float), column.index))) for clock in clocks]
    return is_whole and not is_flag(column) and any(value > 0.9999 for value in likeness)

"""Outliers in a panel's KPI: single cells, and dates on which all regions are low. Frames are [date, region]."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixplan.variation import robust_sd

WINDOW = 15  # dates in a rolling median
MIN_FACTOR, MIN_Z_SCORE = 1.5, 6.0  # a cell must differ from its expected value by both
LOW_SHARE, LOW_Z_SCORE = 0.75, 4.0  # likewise for the total of a date
MIN_EXPECTED = 20  # a smaller count varies that much by chance


@dataclass(frozen=True, eq=False)
class CellOutliers:
    excess: pd.DataFrame  # KPI minus its expected value, and zero in every cell that is no outlier
    noise: pd.Series  # by region: the robust standard deviation of one date's KPI

    def select_material(self, regions: pd.Index) -> pd.DataFrame:
        """The excess on those dates whose outliers also stand out in the sum of `regions`."""
        excess = self.excess[regions]
        return excess.mul(excess.sum(axis=1).abs() > MIN_Z_SCORE * np.linalg.norm(self.noise[regions]), axis=0)


def get_expected_kpi(kpi: pd.DataFrame) -> pd.DataFrame:
    """A region is expected to have its usual part of that weekday's KPI."""
    usual = kpi.groupby(kpi.index.day_of_week).transform("median")
    level = (kpi / usual.where(usual > 0)).median(axis=1).fillna(1) if kpi.shape[1] > 2 else 1
    return usual.mul(level, axis=0)


def find_cell_outliers(kpi: pd.DataFrame, learned: int, treated: list[str]) -> CellOutliers:
    """A Hampel filter on each region's log ratio to its expected KPI, apart before and after `learned` dates."""
    expected = get_expected_kpi(kpi)
    ratios = np.log(kpi.where(kpi > 0) / expected.where(expected > 0))
    periods = ratios.iloc[:learned], ratios.iloc[learned:]
    levels = pd.concat(period.rolling(WINDOW, center=True, min_periods=1).median() for period in periods)
    residuals, expected = (ratios - levels).fillna(0), expected * np.exp(levels)
    spreads = pd.Series(robust_sd(residuals.iloc[:learned].to_numpy().T), kpi.columns)
    scores = residuals / np.maximum(np.log(MIN_FACTOR), MIN_Z_SCORE * spreads)
    is_outlier = (scores.abs() > 1) & (np.maximum(kpi, expected) >= MIN_EXPECTED)

    # A lift may vary by date. It is then shared by the treated regions, or returns to the level before the test.
    during = kpi.index[learned:]
    lifts = ratios.loc[during, treated] - ratios.iloc[:learned][treated].median()
    is_lift = lifts * np.sign(residuals.loc[during, treated]) < np.log(MIN_FACTOR) / 2
    rise_counts = (scores.loc[during, treated] > 0.5).sum(axis=1)
    is_lift.loc[rise_counts > max(len(treated) / 2, 1)] = True
    is_outlier.loc[during, treated] &= ~is_lift
    return CellOutliers((kpi - expected).where(is_outlier, 0.0), spreads * kpi.median())


def get_low_date_scales(kpi: pd.DataFrame) -> pd.Series:
    """By date: the total as a share of the preceding dates' if that is abnormally low, and otherwise 1."""
    total = kpi.sum(axis=1)
    usual = total.groupby(total.index.day_of_week).transform("median")
    adjusted = total.where(total > 0) / usual.where(usual > 0)
    shares = (adjusted / adjusted.shift().rolling(WINDOW, min_periods=WINDOW // 2).median()).fillna(1)
    limit = min(LOW_SHARE, np.exp(-LOW_Z_SCORE * robust_sd(np.log(shares.to_numpy()))))
    return shares.where((shares < limit) & (usual >= MIN_EXPECTED), 1.0)


def find_incomplete_dates(kpi: pd.DataFrame) -> pd.DatetimeIndex:
    """The low dates that end the table, which were probably exported before all of their data had arrived."""
    is_low = get_low_date_scales(kpi) < 1
    return kpi.index[is_low[::-1].cummin()[::-1]]

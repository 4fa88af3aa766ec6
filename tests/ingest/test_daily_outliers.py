"""One faulty day is found, and real daily peaks are not."""

import numpy as np
import pandas as pd
import pytest

from mixplan.ingest.daily_outliers import find_daily_outliers
from tests.helpers import settings

DAYS = pd.date_range("2024-01-01", periods=730)
NOISE = np.random.default_rng(0).lognormal(0, 0.4, (730, 2))
ROWS = pd.DataFrame(NOISE * [50_000, 1000], DAYS, ["revenue", "tv_S"])


def find_cells(rows):
    return [(outlier.column, f"{outlier.day:%F}") for outlier in find_daily_outliers(rows, settings())]


def scale_days(days, columns, factor):
    rows = ROWS.copy()
    rows.loc[days, columns] *= factor
    return rows


@pytest.mark.parametrize("column", ["revenue", "tv_S"])
@pytest.mark.parametrize("days", [["2024-01-01"], ["2024-11-29"], ["2025-12-30"], ["2025-03-04", "2025-03-05"]])
def test_hundredfold_days_are_found(column, days):
    assert find_cells(scale_days(days, column, 100)) == [(column, day) for day in days]


def test_hundredfold_day_within_a_flight_is_found():
    rows = scale_days(["2024-01-05"], "tv_S", 100)
    rows["tv_S"] *= np.arange(730) % 90 < 10
    assert find_cells(rows) == [("tv_S", "2024-01-05")]


@pytest.mark.parametrize(
    ("days", "columns", "factor"),
    [
        (["2024-11-29"], ["tv_S"], 25),
        (["2024-06-11"], ["revenue", "tv_S"], 25),
        (["2024-07-16", "2025-07-08"], ["revenue"], 40),
        (DAYS[100:104], ["tv_S"], 100),
        (DAYS[1::7], ["tv_S"], 100),
        (DAYS[DAYS.is_month_end], ["tv_S"], 100),
        (DAYS[np.arange(730) % 60 > 0], ["tv_S"], 0),
    ],
    ids=["Black Friday", "launch", "annual sale", "burst", "weekly insertion", "monthly insertion", "one-day flights"],
)
def test_real_peaks_are_no_outliers(days, columns, factor):
    assert find_cells(scale_days(days, columns, factor)) == []

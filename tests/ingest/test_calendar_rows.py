"""Calendars that mix days, weeks and months, in a file of their own or as future rows of the source."""

import numpy as np
import pandas as pd
import pytest

from mixplan import InputError
from mixplan.ingest.coming import with_coming
from mixplan.ingest.plan_files import PlanFiles
from mixplan.schemas.scenario import Scenario
from tests.ingest.helpers import FRAME, assert_clean, daily, intake

WEEKLY = pd.DataFrame({"DATE": pd.date_range("2023-01-02", periods=6, freq="7D"), "price_B": 0.9})
MONTHLY = pd.DataFrame({"DATE": pd.date_range("2023-01-01", periods=3, freq="MS"), "price_B": [0.9, 0.8, 0.7]})
NO_SPEND = {"tv_S": 0.0, "search_S": 0.0, "social_S": 0.0}


@pytest.fixture(scope="module")
def history():
    return intake(FRAME).require_all()[0]


def append_rows(frame, *rows):
    return pd.concat([frame, pd.DataFrame(rows).astype({"DATE": "datetime64[us]"})], ignore_index=True)


def get_future_covariates(history, calendar):
    return with_coming(history, calendar.rename(columns={"DATE": "week"}).assign(market="all"), "test").coming.values


@pytest.mark.parametrize("calendar", [WEEKLY, MONTHLY, WEEKLY.assign(DATE=WEEKLY["DATE"] + pd.Timedelta(days=6))])
@pytest.mark.parametrize("dates", [["2023-01-17"], ["2023-01-20"], ["2023-01-20", "2023-01-21"]])
def test_extra_event_changes_only_the_event_of_its_week(history, calendar, dates):
    values = get_future_covariates(
        history, append_rows(calendar, *({"DATE": date, "events": "sale"} for date in dates))
    )
    pd.testing.assert_series_equal(values["price_B"], get_future_covariates(history, calendar)["price_B"])
    assert list(values.index[values["events"] == "sale"]) == [pd.Timestamp("2023-01-16")]


def test_days_override_the_row_of_their_week(history):
    weekend = [{"DATE": date, "price_B": 0.7} for date in ("2023-01-21", "2023-01-22")]
    prices = get_future_covariates(history, append_rows(WEEKLY, *weekend))["price_B"]
    np.testing.assert_allclose(prices, [0.9, 0.9, (5 * 0.9 + 2 * 0.7) / 7, 0.9, 0.9, 0.9])


def test_single_value_in_a_daily_calendar_stands_for_a_day(history):
    calendar = pd.DataFrame({"DATE": pd.date_range("2023-01-02", periods=120), "price_B": np.nan})
    calendar.loc[calendar["DATE"] == "2023-02-01", "price_B"] = 0.7
    prices = get_future_covariates(history, calendar)["price_B"].dropna()
    np.testing.assert_allclose(prices, [(0.7 + 6 * FRAME["price_B"].tail(13).mean()) / 7])


@pytest.mark.parametrize("source", [FRAME, daily(FRAME)], ids=["weekly", "daily"])
def test_midweek_promotion_in_the_source_marks_its_week(source):
    (history,) = intake(append_rows(source, {"DATE": "2023-01-20", "events": "sale", "price_B": 0.8})).require_all()
    assert_clean(history.frame)
    assert history.coming.values.loc["2023-01-16"].to_dict() == {"events": "sale", "price_B": 0.8}


@pytest.mark.parametrize("source", [FRAME, daily(FRAME)], ids=["weekly", "daily"])
def test_midweek_bookings_add_up_in_their_week(source):
    bookings = [NO_SPEND | {"DATE": "2023-01-04", "tv_S": 3000.0}, {"DATE": "2023-01-06", "tv_S": 2000.0}]
    (history,) = intake(append_rows(source, *bookings)).require_all()
    assert_clean(history.frame.iloc[:-1])
    assert history.frame.loc["2023-01-02", list(NO_SPEND)].tolist() == [5000, 0, 0]


@pytest.mark.parametrize("row_count", [0, 1])
def test_short_increment_with_promotion_days_stays_weekly(row_count):
    promotion = [{"DATE": date, "events": "sale"} for date in ("2023-01-05", "2023-01-06", "2023-01-07")]
    stored = intake(FRAME.head(len(FRAME) - row_count))
    (history,) = intake(append_rows(FRAME.tail(row_count), *promotion), stored).require_all()
    assert_clean(history.frame)
    assert history.coming.values["events"].tolist() == ["sale"]


def test_midweek_row_in_a_week_with_a_kpi_is_rejected():
    with pytest.raises(InputError, match="2022-12-28"):
        intake(append_rows(FRAME, {"DATE": "2022-12-28", "tv_S": 100.0})).require_all()


def test_missing_day_in_daily_spend_after_the_kpi_is_rejected():
    days = daily(FRAME)
    days.loc[days.index[-14:], "revenue"] = np.nan
    with pytest.raises(InputError, match="day 2022-12-26: missing"):
        intake(days[days["DATE"] != "2022-12-26"]).require_all()


def test_midweek_row_of_a_weekly_what_if_adds_to_its_week(history):
    what_if = append_rows(WEEKLY[["DATE"]].assign(tv_S=100.0), {"DATE": "2023-01-11", "tv_S": 50.0})
    scenario = Scenario(goal="what_if", file="unused.csv")
    files = PlanFiles.read(scenario, history.settings, history.weeks[-1], what_if)
    assert files.what_if["spend"].tolist() == [100, 150, 100, 100, 100, 100]

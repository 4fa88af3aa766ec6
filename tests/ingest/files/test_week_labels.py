"""Weeks that are split at 1 January, or written as ranges, give the clean file's result."""

import numpy as np
import pandas as pd
import pytest

from mixplan import InputError
from mixplan.ingest.files.dates import DateHints, read_dates
from tests.ingest.helpers import FRAME, NUMBERS, assert_clean, daily, intake, weeks

SUNDAYS = FRAME.assign(DATE=FRAME["DATE"] - pd.Timedelta(days=1))
SATURDAYS = FRAME.assign(DATE=FRAME["DATE"] + pd.Timedelta(days=5))
RANGES = {
    "month names": "{0:%b} {0.day}, {0:%Y} - {1:%b} {1.day}, {1:%Y}",
    "one year": "{0:%b} {0.day} – {1:%b} {1.day}, {1:%Y}",
    "ISO": "{0:%F} - {1:%F}",
    "ISO interval": "{0:%F}/{1:%F}",
    "German": "{0:%d.%m.}–{1:%d.%m.%Y}",
    "American": "{0:%m/%d/%y}-{1:%m/%d/%y}",
    "words": "{0:%d/%m/%Y} to {1:%d/%m/%Y}",
}


def export_weeks(days, label):
    """Sunday weeks that never cross the end of a year. `label` formats each one's first and last day."""
    key = days["DATE"].dt.strftime("%Y%U")
    rows = days.groupby(key).agg(dict.fromkeys(NUMBERS, "sum") | {"price_B": "mean", "events": "first"})
    return rows.assign(DATE=days.groupby(key)["DATE"].agg(lambda dates: label(dates.min(), dates.max())))


def format_ga4_week(first, last):
    offset = first.replace(month=1, day=1).isoweekday() % 7
    return f"{first.year}{(first.day_of_year - 1 + offset) // 7 + 1:02}"


LABELS = {
    "first day": lambda first, last: f"{first:%F}",
    "GA4 number": format_ga4_week,
    "range": RANGES["month names"].format,
}


@pytest.mark.parametrize("form", RANGES)
def test_week_ranges_equal_the_clean_file(form):
    labels = [RANGES[form].format(day, day + pd.Timedelta(days=6)) for day in FRAME["DATE"]]
    assert_clean(weeks(FRAME.assign(DATE=labels)))
    ends = FRAME.assign(DATE=FRAME["DATE"] + pd.Timedelta(days=6))
    assert_clean(weeks(FRAME.assign(DATE=labels), week_label="end"), ends)


def test_range_may_state_its_month_once():
    ends = FRAME["DATE"] + pd.Timedelta(days=6)
    labels = [
        f"{first:%b %d} - {last:{'%d' if first.month == last.month else '%b %d'}}, {last:%Y}"
        for first, last in zip(FRAME["DATE"], ends, strict=True)
    ]
    assert_clean(weeks(FRAME.assign(DATE=labels)))


@pytest.mark.parametrize("form", LABELS)
def test_weeks_split_at_new_year_equal_the_clean_file(form):
    export = export_weeks(daily(SUNDAYS), LABELS[form])
    assert len(export) == len(FRAME) + 1
    assert_clean(weeks(export), SUNDAYS)


@pytest.mark.parametrize("label", [lambda first, last: f"{last:%F}", format_ga4_week])
def test_split_weeks_may_be_labelled_by_their_end(label):
    assert_clean(weeks(export_weeks(daily(SUNDAYS), label), week_label="end"), SATURDAYS)


def test_context_of_a_split_week_is_weighted_by_days():
    days = daily(SUNDAYS)
    days["price_B"] += 0.1 * (days["DATE"] == "2022-01-01")
    np.testing.assert_allclose(
        weeks(export_weeks(days, LABELS["first day"]))["price_B"], days["price_B"].groupby(days.index // 7).mean()
    )


@pytest.mark.parametrize("form", LABELS)
def test_partial_weeks_at_the_ends_of_a_calendar_year_are_left_out(form):
    clean = SUNDAYS.assign(DATE=pd.date_range("2023-12-31", periods=104, freq="7D"))
    extra = clean.tail(1).assign(DATE=pd.Timestamp("2025-12-28"))
    days = daily(pd.concat([clean, extra], ignore_index=True)).query("'2024-01-01' <= DATE <= '2025-12-31'")
    assert_clean(weeks(export_weeks(days, LABELS[form])), clean.iloc[1:])


def test_range_that_is_not_a_week_is_left_out_only_at_either_end():
    assert_clean(weeks(export_weeks(daily(SUNDAYS).iloc[2:-3], LABELS["range"])), SUNDAYS.iloc[1:-1])
    with pytest.raises(InputError, match="2021-01-10 to 2021-01-15 has 6 days"):
        weeks(export_weeks(daily(SUNDAYS).drop(index=13), LABELS["range"]))


def test_two_whole_weeks_are_not_added_up():
    with pytest.raises(InputError, match="week 2021-12-26"):
        weeks(pd.concat([SUNDAYS, SUNDAYS.iloc[[50]].assign(DATE=pd.Timestamp("2022-01-01"))]))


def test_increment_needs_both_parts_of_a_split_week():
    export = export_weeks(daily(SUNDAYS), LABELS["first day"])
    stored = intake(export.iloc[:52], consent={"accept_data": True})
    with pytest.raises(InputError, match="week 2021-12-26"):
        weeks(export.iloc[52:54], stored)
    assert_clean(weeks(export.iloc[51:54], stored, {"accept_data": True}), SUNDAYS.iloc[:53])


def test_week_numbers_that_continue_sunday_weeks_need_a_format():
    export = export_weeks(daily(SUNDAYS), format_ga4_week)
    stored = intake(export.iloc[:70])
    with pytest.raises(InputError, match="`date_format`"):
        weeks(export.iloc[70:73], stored)
    assert_clean(weeks(export.iloc[70:73], stored, date_format="ga4"), SUNDAYS.iloc[:72])


def test_range_of_days_is_not_read_as_a_numeric_date():
    assert read_dates(pd.Series(["Jan 2 - 4, 2023", "3-5 Feb 2023"]), DateHints()).values.isna().all()

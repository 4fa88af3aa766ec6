"""New deliveries against stored weeks: what is withdrawn, what is held and why, and what can never be joined."""

import numpy as np
import pandas as pd
import pytest

from mixplan import InputError
from tests.helpers import ROLES, world
from tests.ingest.helpers import FRAME, NUMBERS, assert_clean, changed, daily, intake, weeks

WEEK = pd.Timedelta(days=7)
ACCEPT, REPLACE = {"accept_data": True}, {"replace_history": True}
FLIGHTED = next(name for name in ROLES["paid"] if not FRAME[name].all())
ALWAYS_ON = next(name for name in ROLES["paid"] if FRAME[name].all())
MONEY = NUMBERS[:-1]


@pytest.fixture(scope="module")
def stored():
    return intake(FRAME[:100])


def assert_held(message, *arguments, **options):
    found = intake(*arguments, **options)
    assert not found.problems
    with pytest.raises(InputError, match=message):
        found.require_all()


def test_an_export_labelled_a_week_late_leaves_no_phantom_week(stored):
    late = FRAME.assign(DATE=FRAME["DATE"] + WEEK)
    assert_held("labelled 1 week later", late, stored)
    misled = intake(late, stored, ACCEPT)
    assert_clean(misled.valid[0].frame, late)
    assert_held("labelled 1 week earlier", FRAME, misled)
    assert_clean(weeks(FRAME, misled, ACCEPT))


def test_booked_rows_that_a_full_export_has_dropped_are_withdrawn():
    booked = intake(changed(FRAME, "revenue", slice(100, None), np.nan))
    assert_clean(weeks(FRAME[:100], booked), FRAME[:100])
    assert_clean(weeks(FRAME[40:101], booked), FRAME[:101])  # a rolling window keeps the weeks before it
    assert len(weeks(FRAME[100:101], booked)) == 104


def test_a_kpi_of_zero_that_is_blanked_is_gone():
    zero = changed(FRAME, "revenue", 103, 0)
    assert_held("0 in week 2022-12-26 .* leave it blank", zero)
    accepted, blank = intake(zero, consent=ACCEPT), changed(FRAME, "revenue", 103, np.nan)
    for delivery in (blank, blank[103:]):
        assert_clean(weeks(delivery, accepted), blank)


def test_an_older_export_takes_no_weeks_away_unasked(stored):
    assert_held("no longer has week 2022-11-21 and 2022-11-28", FRAME[:98], stored)
    assert_clean(weeks(FRAME[:98], stored, ACCEPT), FRAME[:98])
    assert_clean(weeks(FRAME[:98], stored, export="full"), FRAME[:98])
    assert_clean(weeks(FRAME[:98], stored, export="increment"), FRAME[:100])
    assert_clean(weeks(FRAME[10:50], stored), FRAME[:100])  # a patch to the past


def test_weeks_can_be_withdrawn_by_date(stored):
    assert_clean(weeks(FRAME[96:97], stored, {"withdraw_from": FRAME["DATE"][97].date()}), FRAME[:97])


def scaled(frame, factor, names=MONEY):
    return frame.assign(**{name: frame[name] * factor for name in names})


ACTIVE = FRAME.index[FRAME[FLIGHTED] > 0]
HELD = {
    "a flighted past in thousands": (scaled(FRAME, 1e-3, [FLIGHTED]), f"'{FLIGHTED}': .* 1,000 times smaller"),
    "a past that is wiped": (scaled(FRAME, 0, [FLIGHTED]), "are now zero"),
    "ten times the KPI": (changed(FRAME, "revenue", 103, FRAME["revenue"][103] * 10), "2022-12-26 is unlike"),
    "a tenth of the KPI": (changed(FRAME, "revenue", 103, FRAME["revenue"][103] / 10), "2022-12-26 is unlike"),
    "ten times the spend": (changed(FRAME, ALWAYS_ON, 103, FRAME[ALWAYS_ON].median() * 10), "2022-12-26 is unlike"),
    "one restated cell": (changed(FRAME, ALWAYS_ON, 20, FRAME[ALWAYS_ON][20] * 100), "2021-05-24 is unlike"),
    "a sorted column": (changed(FRAME, ALWAYS_ON, slice(99), sorted(FRAME[ALWAYS_ON][:100])), "another order"),
    "swapped columns": (FRAME.rename(columns={"tv_S": "search_S", "search_S": "tv_S"}), "values of 'search_S'"),
    "one column a row lower": (FRAME.assign(**{ALWAYS_ON: FRAME[ALWAYS_ON].shift().bfill()}), "1 week later"),
    "a flight's new weeks in thousands": (
        changed(FRAME, FLIGHTED, slice(100, None), [40.0, 0, 30.0, 0]),
        "times smaller",
    ),
    "a whole export in cents": (scaled(FRAME, 100), "100 times larger"),
}


@pytest.mark.parametrize("case", HELD)
def test_a_surprise_is_held_with_its_cause_until_it_is_accepted(stored, case):
    frame, message = HELD[case]
    assert_held(message, frame, stored)
    accepted = intake(frame, stored, ACCEPT)
    assert_clean(accepted.valid[0].frame, frame)
    assert intake(frame, accepted).valid


@pytest.mark.parametrize(("name", "row"), [("revenue", 30), (ALWAYS_ON, 30), (FLIGHTED, ACTIVE[9]), ("price_B", 30)])
def test_a_slip_in_a_first_load_is_held_and_its_correction_is_not(name, row):
    slipped = changed(FRAME, name, row, FRAME[name][row] * 100)
    assert_held(f"'{name}': [0-9,.]+ in week {FRAME['DATE'][row]:%Y-%m-%d} is unlike", slipped)
    assert_clean(weeks(FRAME, intake(slipped, consent=ACCEPT)))


def test_black_friday_passes_though_it_is_the_first():
    week = FRAME.index[FRAME["DATE"] == "2022-11-21"][0]
    frame = FRAME[: week + 1].copy()
    frame.loc[week, MONEY] *= [7, 3, 3, 3]
    assert intake(frame).valid
    assert intake(frame, intake(frame[:-1])).valid


def test_last_december_does_not_excuse_march():
    frame = changed(FRAME, "revenue", [46, 61], FRAME["revenue"][[46, 61]] * [7, 10])
    assert_held("2022-03-07 is unlike", frame[:62], intake(frame[:61]))


OTHER = world(2, size=4e6).frame
SEAMS = {
    "new weeks in thousands": scaled(FRAME, 1e-3)[100:],
    "one new week in thousands": scaled(FRAME, 1e-3)[100:101],
    "one channel in thousands": scaled(FRAME, 1e-3, [ALWAYS_ON])[100:],
    "a window in thousands": scaled(FRAME, 1e-3)[50:],
    "a window in another currency": scaled(FRAME, 7.5)[50:],
    "a short window in another currency": scaled(FRAME, 4.3)[97:101],
    "a long window without tax": scaled(FRAME, 1 / 1.19, ["revenue"])[50:],
    "new weeks in cents": scaled(FRAME, 100, [ALWAYS_ON])[100:],
    "a short window, a week late": FRAME[96:100].assign(DATE=FRAME["DATE"] + WEEK),
    "another business": world(2).frame[50:],
    "another business's new weeks": OTHER[100:],
}


@pytest.mark.parametrize("case", SEAMS)
def test_accepting_the_data_never_joins_two_units_or_two_businesses(stored, case):
    assert_held("--replace-history", SEAMS[case], stored, ACCEPT)
    if len(SEAMS[case]) >= 26:
        assert_clean(weeks(SEAMS[case], stored, REPLACE), SEAMS[case])


@pytest.mark.parametrize("names", [MONEY, [ALWAYS_ON]])
def test_a_seam_within_one_file_is_never_fitted(names):
    frame = pd.concat([scaled(FRAME, 1e-3, names)[:40], FRAME[40:]])
    assert_held("from week 2021-10-11 on, it is about .* times larger.*`data.start`", frame, consent=ACCEPT)
    assert_clean(weeks(frame, start="2021-10-11"), FRAME[40:])


@pytest.mark.parametrize("spend", [0, 1], ids=["rows made in advance", "spend is known"])
def test_a_daily_kpi_that_ends_in_zeros_is_not_known_yet(spend):
    days = daily(FRAME)
    days.loc[days.index[-3:], MONEY] *= [0, spend, spend, spend]
    found = weeks(days)
    assert_clean(found[:103], FRAME[:103])
    assert (len(found), found["revenue"].count()) == (103 + spend, 103)


def test_a_shop_that_shuts_on_sundays_keeps_its_last_week():
    days = daily(FRAME)
    assert (
        weeks(days.assign(revenue=days["revenue"].mask(days["DATE"].dt.day_of_week == 6, 0)))["revenue"].count() == 104
    )


def test_stored_weeks_say_whether_one_new_weeks_weekend_is_closed():
    days = daily(FRAME)
    is_weekday = days["DATE"].dt.day_of_week < 5
    office = days[is_weekday]
    assert weeks(office[500:505], intake(office[:500]))["revenue"].count() == 101
    unfilled = days.assign(revenue=days["revenue"].where(is_weekday, 0))
    assert weeks(unfilled[700:707], intake(days[:700]))["revenue"].count() == 100


def test_a_folders_files_are_not_parts_of_a_business_or_without_a_channel(tmp_path):
    scaled(FRAME, 0.7).to_csv(tmp_path / "a.csv")
    scaled(FRAME, 0.3).to_csv(tmp_path / "b.csv")
    with pytest.raises(InputError, match="a.csv and b.csv: both have the dates"):
        weeks(tmp_path)
    FRAME[:52].rename(columns={ALWAYS_ON: "Paid"}).to_csv(tmp_path / "a.csv")
    FRAME[52:].to_csv(tmp_path / "b.csv")
    assert_held(f"'{ALWAYS_ON}' has no rows from 2021-01-04 to 2021-12-27", tmp_path)


def test_a_column_that_the_newest_file_renames_is_held_though_blanks_are_zero(tmp_path):
    FRAME[:102].to_csv(tmp_path / "a.csv")
    FRAME[102:].rename(columns={"tv_S": "Television"}).to_csv(tmp_path / "b.csv")
    assert intake(tmp_path, blank_spend="zero").holds
    assert not weeks(tmp_path, consent={"accept_data": True}, blank_spend="zero")["tv_S"][102:].any()


def test_late_and_monthly_context_is_carried_forward_within_a_bound():
    price = FRAME["price_B"]
    np.testing.assert_array_equal(
        weeks(changed(FRAME, "price_B", slice(101, None), np.nan))["price_B"][100:], price[100]
    )
    months = FRAME["DATE"].dt.to_period("M")
    monthly = weeks(FRAME.assign(price_B=price.mask(months.duplicated())))
    np.testing.assert_array_equal(monthly["price_B"], price.groupby(months).transform("first"))
    with pytest.raises(InputError, match=r"blank in week 2022-12-26\..*at most 12 weeks"):
        weeks(changed(FRAME, "price_B", slice(91, None), np.nan))


def test_a_blank_between_promotions_is_not_a_promotion():
    discounts = pd.Series({3: 10.0, 4: 20.0, 11: 15.0, 19: 30.0, 30: 10.0})
    with pytest.raises(InputError, match="0 for none"):
        weeks(FRAME.assign(price_B=discounts))


def test_a_spreadsheets_error_is_no_level():
    with pytest.raises(InputError, match="'events': the spreadsheet's error #N/A, on 2021-01-25"):
        weeks(changed(FRAME, "events", 3, "#N/A"))


def test_one_level_in_several_spellings_is_one_level(stored):
    frame = FRAME.assign(events=np.resize(["Soldes d'été", "SOLDES D'ÉTÉ", "soldes d'e\u0301te\u0301", "na"], 104))
    assert set(weeks(frame)["events"]) == {"Soldes d'été", "na"}
    assert set(weeks(FRAME[100:].assign(events="SALE"), stored)["events"]) == {"sale", "na"}


def test_the_root_cause_comes_first_and_once():
    markets = pd.concat(changed(FRAME[:13], "tv_S", 3, -1).assign(region=f"r{number}") for number in range(100))
    with pytest.raises(InputError) as refused:
        intake(markets, market="region").require_all()
    assert str(refused.value).startswith("market r0, r1, r10 and 97 more, column 'revenue': 13 weeks to fit.")
    assert "\n" not in str(refused.value)

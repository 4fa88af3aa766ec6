"""Long spend counts every amount once: across accounts, exports, invoices and gaps."""

import numpy as np
import pandas as pd
import pytest

from mixplan import InputError
from tests.helpers import ROLES
from tests.ingest.helpers import FRAME, assert_clean, daily, intake, weeks

KPI = FRAME.drop(columns=ROLES["paid"])
ALWAYS_ON = next(name for name in ROLES["paid"] if FRAME[name].all())
ACCEPT = {"accept_data": True}


def long(frame=FRAME):
    rows = frame.melt("DATE", ROLES["paid"], "channel", "spend").rename(columns={"DATE": "date"})
    return rows[rows["spend"] > 0].reset_index(drop=True)


ROWS = long()
EARLY, LATE = ROWS[ROWS["date"] < "2022-07-01"], ROWS[ROWS["date"] >= "2022-03-01"]


def part(share, rows=ROWS, **columns):
    return rows.assign(spend=rows["spend"] * share, **columns)


@pytest.fixture
def deliver(tmp_path):
    def save(*files, **options):
        for old in tmp_path.glob("*.csv"):
            old.unlink()
        for number, rows in enumerate(files):
            (pd.concat(rows) if isinstance(rows, list) else rows).to_csv(tmp_path / f"{number}.csv", index=False)
        return {"path": tmp_path} | options

    return save


def unfinished(rows):
    return rows.assign(spend=rows["spend"].mask(rows["date"] == rows["date"].max(), rows["spend"] / 3))


SETTLED = {
    "one file": [ROWS],
    "by day": [long(daily(FRAME))],
    "a file for each account": [part(0.8, account="a"), part(0.2, account="b")],
    "accounts with equal budgets": [part(0.5, account_id=101), part(0.5, account_id=102)],
    "accounts under any heading": [part(0.8, engine="g"), part(0.2, engine="b")],
    "a file for each campaign": [part(0.8, campaign="a"), part(0.2, campaign="b")],
    "one account exported again": [part(0.3, account="a"), part(0.2, account="b"), part(0.8, account="A")],
    "overlapping exports": [unfinished(EARLY), LATE],
    "one unfinished week again": [unfinished(EARLY), ROWS[ROWS["date"] >= EARLY["date"].max()]],
    "stamped files": [EARLY.assign(exported_at="2022-07-02"), LATE.assign(exported_at="2023-01-03")],
    "stamps against the files' order": [
        LATE.assign(pulled="3 Jan 2023"),
        unfinished(EARLY).assign(pulled="9 Jul 2022"),
    ],
    "stamps in one file": [[unfinished(EARLY).assign(stand="2022-07-02 06:10"), LATE.assign(stand="2023-01-03 06:12")]],
    "exports with clicks": [EARLY.assign(clicks=7), LATE.assign(clicks=9)],
    "weeks pasted twice": [[EARLY, LATE]],
    "two equal invoices with numbers": [[part(0.5, invoice=ROWS.index), part(0.5, invoice=ROWS.index + 1000)]],
    "rows that only their clicks tell apart": [[part(0.7, clicks=70), part(0.3, clicks=30)]],
    "accounts that only a number names": [part(0.7, **{"Customer ID": 123456}), part(0.3, **{"Customer ID": 987654})],
    "orders that were restated": [EARLY.assign(account="a", orders=4), LATE.assign(account="a", orders=5)],
    "files whose names are out of order": [LATE, unfinished(EARLY)],
    "subtotals": [[part(0.7, campaign="a"), part(0.3, campaign="b"), part(1, campaign="Total")]],
    "one currency in two spellings": [EARLY.assign(currency="EUR"), LATE.assign(currency="€")],
}


@pytest.mark.parametrize("case", SETTLED)
def test_each_amount_counts_once(deliver, case):
    assert_clean(weeks(KPI, spend=deliver(*SETTLED[case])))


def test_a_row_that_a_new_export_has_dropped_is_gone(deliver):
    flighted = next(name for name in ROLES["paid"] if not FRAME[name].all())
    cancelled = pd.DataFrame({"date": FRAME["DATE"][FRAME[flighted] == 0][-1:], "channel": flighted, "spend": 5000.0})
    assert_clean(weeks(KPI, spend=deliver([ROWS, cancelled], ROWS)))


HALVED = part(0.5, ROWS.iloc[[5]])
OPEN = {
    "two equal invoices": ([[ROWS.drop(index=5), HALVED, HALVED]], {"repeats": "add"}),
    "a row entered twice": ([[ROWS, ROWS.iloc[[5]]]], {"repeats": "replace"}),
    "invoices, exported twice": ([[ROWS.drop(index=5), HALVED, HALVED]] * 2, {"repeats": "latest_file"}),
    "accounts with no column": ([part(0.8), part(0.2)], {"repeats": "add"}),
    "a correction of everything": ([part(0.8), ROWS], {"repeats": "replace"}),
    "an unknown column that changes": ([EARLY.assign(note="draft"), LATE.assign(note="final")], {"identify": []}),
    "the same in one file": ([[EARLY.assign(note="draft"), LATE.assign(note="final")]], {"identify": []}),
    "a renamed campaign": ([EARLY.assign(campaign="a"), LATE.assign(campaign="a 2022")], {"identify": []}),
    "equal halves under any heading": ([part(0.5, engine="g"), part(0.5, engine="b")], {"identify": ["engine"]}),
    "two accounts on one platform": ([part(0.7, platform="G"), part(0.3, platform="G")], {"repeats": "add"}),
    "a restated export with a status": ([part(1.01, status="draft"), ROWS.assign(status="final")], {"identify": []}),
    "a new export by campaign": (
        [ROWS, [part(0.7, campaign="a"), part(0.3, campaign="b")]],
        {"identify": [], "repeats": "latest_file"},
    ),
    "a renamed account": ([EARLY.assign(account="Acme"), LATE.assign(account="Acme GmbH")], {"identify": []}),
    "an account column that is new": ([EARLY, LATE.assign(account="Acme")], {"identify": []}),
    "a status on an unfinished week": (
        [unfinished(EARLY).assign(status="x"), ROWS[ROWS["date"] >= EARLY["date"].max()].assign(status="y")],
        {"identify": []},
    ),
}


@pytest.mark.parametrize("case", OPEN)
def test_what_the_data_cannot_settle_names_a_setting_that_does(deliver, case):
    files, setting = OPEN[case]
    with pytest.raises(InputError, match=f"data.spend.{next(iter(setting))}"):
        weeks(KPI, spend=deliver(*files))
    assert_clean(weeks(KPI, spend=deliver(*files, **setting)))


@pytest.mark.parametrize("heading", ["currency", "Währung", "unit"])
def test_two_currencies_are_never_added(deliver, heading):
    for files in ([ROWS.assign(**{heading: np.where(ROWS.index < 200, "EUR", "USD")})],
                  [EARLY.assign(**{heading: "EUR"}), LATE.assign(**{heading: "USD"})]):  # fmt: skip
        with pytest.raises(InputError, match="mix EUR and USD"):
            weeks(KPI, spend=deliver(*files))
        assert_clean(weeks(KPI, spend=deliver(*files, ignore_columns=[heading])))


@pytest.mark.parametrize("name", ["<b>tv_S</b>", "serach_S", ""])
def test_a_row_under_a_garbled_channel_is_not_lost(deliver, name):
    rows = [
        ROWS,
        ROWS.iloc[[5]].assign(channel=name),
        part(0.1).query("channel == 'tv_S'").assign(channel="tv_S abroad"),
    ]
    with pytest.raises(InputError, match=f"'{name}' in row .* is not in `data.paid`"):
        weeks(KPI, spend=deliver(rows))
    assert_clean(weeks(KPI, spend=deliver(rows, ignore_channels=[name])))


def without(rows, first, last, **only):
    chosen = rows["date"].between(first, last) & (rows[list(only)] == pd.Series(only)).all(axis=1)
    return rows[~chosen]


GAPS = {
    "last weeks": ([without(ROWS, "2022-11-07", "2023", channel=ALWAYS_ON)], "from 2022-11-07 to 2022-12-26"),
    "first year": ([without(ROWS, "2021", "2021-12-31", channel=ALWAYS_ON)], "from 2021-01-04 to 2021-12-27"),
    "five days": ([without(long(daily(FRAME)), "2022-03-02", "2022-03-06")], "no channel has a row from 2022-03-02"),
    "one week": ([without(ROWS, "2022-03-07", "2022-03-07")], "no channel has a row from 2022-03-07"),
    "last weeks, after a few holes": (
        [without(ROWS[ROWS["date"].dt.day_of_year % 50 > 1], "2022-11-07", "2023", channel=ALWAYS_ON)],
        "from 2022-11-07 to 2022-12-26",
    ),
    "one account": (
        [without(part(0.8, account="a"), "2022-11-07", "2023"), part(0.2, account="b")],
        f"account 'a' of '{ALWAYS_ON}' has no rows",
    ),
}


@pytest.mark.parametrize("case", GAPS)
def test_missing_rows_are_held_once_and_not_read_as_zero(deliver, case):
    files, message = GAPS[case]
    with pytest.raises(InputError, match=message):
        weeks(KPI, spend=deliver(*files))
    assert intake(KPI, spend=deliver(*files), blank_spend="zero").valid
    accepted = intake(KPI, consent=ACCEPT, spend=deliver(*files))
    assert intake(KPI, accepted, spend=deliver(*files)).valid


def test_a_channel_that_has_stopped_is_not_held_again_each_week(deliver):
    rows = without(ROWS, "2022-11-07", "2023", channel=ALWAYS_ON)
    accepted = intake(KPI[:-1], consent=ACCEPT, spend=deliver(rows[rows["date"] < "2022-12-26"]))
    assert weeks(KPI, accepted, spend=deliver(rows))[ALWAYS_ON].tail(8).sum() == 0


def test_weeks_in_which_only_one_channel_is_booked_are_not_weeks_without_the_others(deliver):
    flighted = next(name for name in ROLES["paid"] if not FRAME[name].all())
    booked = pd.DataFrame(
        {"date": pd.date_range("2023-01-02", periods=3, freq="7D"), "channel": flighted, "spend": 9e3}
    )
    assert_clean(weeks(KPI, spend=deliver([ROWS, booked])))


def test_invoices_may_be_dated_on_any_weekday(deliver):
    invoices = pd.DataFrame(
        {"date": pd.date_range("2021-01-31", periods=24, freq="ME"), "channel": "tv_S", "spend": 4e4}
    )
    spread = {"channels": {"tv_S": {"invoiced": "month_end"}}}
    for kpi, files in ((KPI, [ROWS[ROWS["channel"] != "tv_S"], invoices]), (FRAME.drop(columns="tv_S"), [invoices])):
        tv = weeks(kpi, sections=spread, spend=deliver(*files))["tv_S"]
        assert (tv.sum(), tv.min(), tv.max()) == pytest.approx((24 * 4e4, 8_000, 10_000))


def test_either_source_may_be_an_increment(deliver):
    first = intake(KPI[:100], spend=deliver(long(FRAME[:100])))
    assert_clean(weeks(KPI, first, spend=deliver(long(FRAME[100:]))))
    restated = FRAME.assign(**{ALWAYS_ON: FRAME[ALWAYS_ON].mask(FRAME.index == 90, 12_345)})
    assert_clean(weeks(KPI[100:], first, spend=deliver(long(restated))), restated)


def test_a_flighted_channel_needs_no_row_in_a_new_week(deliver):
    week = next(week for week in range(60, 104) if not FRAME.loc[week, ROLES["paid"]].all())
    first = intake(KPI[:week], spend=deliver(long(FRAME[:week])))
    assert_clean(weeks(KPI[week : week + 1], first, spend=deliver(long(FRAME[week : week + 1]))), FRAME[: week + 1])

"""Files as people save them give the clean file's result, or a message that names the cause."""

import csv
import io
import resource
from contextlib import nullcontext
from datetime import date, timedelta
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import pytest
from babel.dates import format_date
from babel.numbers import format_currency, format_decimal
from hypothesis import given
from hypothesis import strategies as st

from mixplan import InputError
from mixplan.ingest.intake import read
from tests.helpers import ROLES, command, environment, make_project, regions, settings
from tests.ingest.helpers import FRAME, NUMBERS, assert_clean, daily, intake, weeks


def saved(folder, frame=FRAME, number=str, day="%Y-%m-%d", sep=",", encoding="utf-8", before="", after="", end="\n"):
    cells = frame.assign(
        **{name: frame[name].map(number if name != "price_B" or number is str else price(number)) for name in NUMBERS}
    )
    cells["DATE"] = frame["DATE"].map(day) if callable(day) else frame["DATE"].dt.strftime(day)
    text = before + cells.to_csv(index=False, sep=sep, lineterminator=end) + after
    (folder / "weekly.csv").write_bytes(text.encode(encoding))
    return folder / "weekly.csv"


def price(number):
    comma = "," in str(number(0.5))
    return lambda value: str(value).replace(".", ",") if comma else str(value)


def local(locale):
    return lambda value: format_decimal(value, locale=locale, decimal_quantization=False)


FORMS = {
    "byte-order mark": {"encoding": "utf-8-sig"},
    "UTF-16 with tabs and CRLF": {"encoding": "utf-16", "sep": "\t", "end": "\r\n"},
    "old Mac line ends": {"end": "\r"},
    "pipes": {"sep": "|"},
    "German": {"number": local("de_DE"), "sep": ";", "day": "%d.%m.%y", "encoding": "cp1252"},
    "French": {"number": local("fr_FR"), "sep": ";", "day": lambda day: format_date(day, "long", "fr")},
    "Swiss": {"number": local("de_CH"), "sep": ";", "day": "%d.%m.%Y"},
    "Indian": {"number": local("en_IN"), "day": "%d/%m/%Y"},
    "dollars": {"number": lambda value: format_currency(value, "USD", locale="en_US"), "day": "%-m/%-d/%Y"},
    "euros": {"number": lambda value: format_currency(value, "EUR", locale="de_DE"), "encoding": "cp1252"},
    "currency codes": {"number": lambda value: f"SEK {value}"},
    "US$ in ASCII": {"number": lambda value: f"US${value:,.2f}"},
    "R$ in ASCII": {"number": lambda value: "R$ " + local("pt_BR")(value), "sep": ";"},
    "year and week": {"day": "%G%V"},
    "year, dash and week": {"day": "%G-%V"},
    "midnight in Berlin as UTC": {
        "day": lambda day: f"{day.tz_localize('Europe/Berlin').tz_convert('UTC'):%FT%T}.000Z"
    },
    "scientific": {"number": lambda value: f"{value:.12e}"},
    "month names": {"day": "%-d %b %Y"},
    "American month names": {"day": "%B %-d, %Y"},
    "timestamps": {"day": "%Y-%m-%dT00:00:00+01:00"},
    "ISO weeks": {"day": "%G-W%V"},
    "compact dates": {"day": "%Y%m%d"},
    "spreadsheet serials": {"day": lambda day: (day - pd.Timestamp("1899-12-30")).days},
    "title and footer": {"before": "Weekly report\n\nExported by the agency,,\n", "after": "\n\nSource: finance\n"},
    "total row": {"after": "Total," + ",".join(str(FRAME[name].sum()) for name in NUMBERS) + ",\n"},
    "Excel's separator line": {"before": "sep=;\n", "sep": ";"},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_reads_as_the_clean_file(tmp_path, form):
    assert_clean(weeks(saved(tmp_path, **FORMS[form])))


@given(
    st.integers(0, 2**16),
    st.sampled_from(["en_US", "de_DE", "fr_FR", "de_CH", "pt_BR", "sv_SE", "en_IN"]),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%d %B %Y", "%Y/%m/%d %H:%M"]),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_random_tables_round_trip(tmp_path_factory, seed, locale, day, sep, encoding):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"DATE": pd.date_range(date(2015, 1, 1) + timedelta(int(seed % 3000)), periods=30, freq="7D")})
    for name in NUMBERS:
        frame[name] = (random.lognormal(0, 1, 30) * 10.0 ** random.integers(0, 7) + 1).round(random.choice([0, 2, 4]))
    frame["events"] = random.choice(["na", "None", "Été", "a;b,c"], 30)
    path = saved(tmp_path_factory.mktemp("table"), frame, local(locale), day, sep, encoding)
    wild = {"accept_data": True}  # the values are random, and only their spelling is tested
    read = partial(weeks, path, consent=wild, kpi_type="conversions")  # against which spend can be of any size
    try:
        assert_clean(read(), frame)
    except InputError as error:
        assert "`decimal`" in str(error)
        assert_clean(read(decimal="," if "," in local(locale)(0.5) else "."), frame)


@pytest.mark.parametrize("locale", ["de", "fr", "es", "it", "nl", "pt", "sv", "da", "nb", "pl", "tr", "ru"])
@pytest.mark.parametrize("pattern", ["d MMM y", "d MMMM y"])
def test_month_names_are_those_of_babel(locale, pattern):
    assert_clean(weeks(FRAME.assign(DATE=[format_date(day, pattern, locale) for day in FRAME["DATE"]])))


@pytest.mark.parametrize("date_format", ["%G%V", "%Y%V", "%Y%W"])
def test_a_format_of_year_and_week_needs_no_weekday(tmp_path, date_format):
    assert_clean(weeks(saved(tmp_path, day=date_format), date_format=date_format))


def test_serials_of_the_1904_system_are_asked_about(tmp_path):
    path = saved(tmp_path, day=lambda day: (day - pd.Timestamp("1904-01-01")).days)
    with pytest.raises(InputError, match="Tuesday 2017-01-03 or Monday 2021-01-04"):
        weeks(path)
    assert_clean(weeks(path, date_format="excel-1904"))


@pytest.mark.parametrize("written_in", ["UTC", "Europe/Berlin", "America/Los_Angeles", "Pacific/Auckland"])
def test_timestamps_with_a_zone_do_not_depend_on_the_machine(tmp_path, written_in):
    with duckdb.connect(tmp_path / "own.duckdb") as database:
        database.from_df(FRAME.assign(DATE=FRAME["DATE"].dt.tz_localize(written_in))).create("weekly")
    make_project(tmp_path, data={"path": "own.duckdb"})
    assert "labelled 4 Jan 2021" in command(tmp_path, "check", env=environment(TZ="America/New_York"))
    assert_clean(weeks(tmp_path / "own.duckdb", timezone=written_in))


def test_columns_in_two_currencies_are_refused():
    frame = FRAME.assign(tv_S=FRAME["tv_S"].map("€{}".format), search_S=FRAME["search_S"].map("${}".format))
    with pytest.raises(InputError, match="the amounts mix . and €"):
        weeks(frame)
    with pytest.raises(InputError, match="'Currency': the amounts mix EUR and USD"):
        weeks(FRAME.assign(Currency=np.resize(["EUR", "usd"], 104)))


def test_check_works_in_an_ascii_locale(tmp_path):
    make_project(tmp_path, FRAME.rename(columns={"tv_S": "Télé"}), {"paid": ["Télé", "search_S"]})
    plain = environment(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert "The data are valid" in command(tmp_path, "check", env=plain)


def test_workbook_parquet_and_database(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"note": ["a", "b"], "by": ["c", "d"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
    FRAME.set_index("DATE").to_parquet(tmp_path / "weekly.parquet")
    with duckdb.connect(tmp_path / "own.duckdb") as database:
        database.from_df(FRAME).create("weekly")
        database.execute("CREATE TABLE other AS SELECT 1")
    assert_clean(weeks(tmp_path / "book.xlsx"))
    assert_clean(weeks(tmp_path / "weekly.parquet"))
    assert_clean(weeks(tmp_path / "own.duckdb", table="weekly"))
    assert_clean(weeks(tmp_path / "own.duckdb", query="SELECT * FROM weekly ORDER BY revenue"))
    with pytest.raises(InputError, match="one SELECT"):
        weeks(tmp_path / "own.duckdb", query="DROP TABLE weekly")


def test_two_sheets_that_fit_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        FRAME.assign(revenue=FRAME["revenue"] * 2).to_excel(book, sheet_name="Old")
        FRAME.to_excel(book, sheet_name="New")
    with pytest.raises(InputError, match="Set `sheet`: Old and New"):
        weeks(tmp_path / "book.xlsx")
    assert_clean(weeks(tmp_path / "book.xlsx", sheet="new"))


def test_names_come_back_unchanged(tmp_path):
    names = {"tv_S": 'TV "spot" #1', "search_S": "Süche.de", "social_S": "it's =social"}
    FRAME.rename(columns=names).to_csv(tmp_path / "weekly.csv")  # with an unnamed index
    frame = weeks(tmp_path / "weekly.csv", paid=[*names.values()])
    assert_clean(frame.rename(columns={new: old for old, new in names.items()}))


def test_case_and_outer_spaces_match_unless_two_columns_fit():
    assert_clean(weeks(FRAME.rename(columns={"tv_S": " TV_s "})))
    with pytest.raises(InputError, match="can mean 'TV_S' and 'tv_s'"):
        weeks(FRAME.rename(columns={"tv_S": "TV_S"}).assign(tv_s=1.0))
    with pytest.raises(InputError, match="did you mean 'tvv_S'"):
        weeks(FRAME.rename(columns={"tv_S": "tvv_S"}))


def test_thousands_are_never_taken_for_decimals(tmp_path):
    frame = FRAME.assign(revenue=np.arange(104) * 10 + 12_501.0, price_B=1.0, **dict.fromkeys(ROLES["paid"], 12_500.0))
    path = saved(tmp_path, frame, local("de_DE"), sep=";")
    path.write_text(path.read_text().replace(";1,0;", ";1;"))
    with pytest.raises(InputError, match=r"'12\.500' can be 12\.5 or 12500\. Set `decimal`"):
        weeks(path)
    assert_clean(weeks(path, decimal=","), frame)


def test_day_against_month_is_asked_only_if_both_fit(tmp_path):
    one = saved(tmp_path, FRAME.head(1), day="%d/%m/%Y")
    with pytest.raises(InputError, match="`date_format`"):
        weeks(one)
    assert intake(one, date_format="%d/%m/%Y").histories["all"].weeks[0] == FRAME["DATE"][0]


def test_order_exact_repeats_and_unused_rubbish_change_nothing():
    untidy = pd.concat([FRAME, FRAME.head(3)]).sample(frac=1, random_state=0).assign(junk=["#REF!", *[None] * 106])
    assert_clean(weeks(untidy[untidy.columns[::-1]]))


def test_days_are_summed_and_incomplete_edge_weeks_left_out():
    assert_clean(weeks(daily(FRAME).iloc[2:-1]), FRAME.iloc[1:-1])
    with pytest.raises(InputError, match="day 2021-01-14: missing"):
        weeks(daily(FRAME).drop(index=10))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.head(12).assign(DATE=pd.date_range("2021-01-01", periods=12, freq="MS")), "one row a week or a day"),
        (FRAME.head(20), "20 weeks to fit. The model needs 26"),
        (FRAME.drop(index=5), "week 2021-02-08: missing"),
        (pd.concat([FRAME, FRAME.iloc[[5]].assign(revenue=1.0)]), "2021-02-08: repeated with other values"),
        (FRAME.assign(revenue=5.0), "the same in every week"),
        (FRAME.assign(tv_S=FRAME["tv_S"].mask(FRAME.index == 3, np.inf)), r"too large in week 2021-01-25 \(inf\)"),
        (FRAME.head(0), "no dates"),
    ],
)
def test_weeks_that_cannot_be_modelled_are_refused(frame, message):
    with pytest.raises(InputError, match=message):
        weeks(frame)


def test_all_bad_cells_come_in_one_message(tmp_path):
    frame = FRAME.astype({"tv_S": object})
    frame.loc[1:4, "tv_S"] = ["tbc", None, np.inf, -5]
    frame.loc[6, "revenue"] = np.nan
    with pytest.raises(InputError) as refused:
        weeks(saved(tmp_path, frame, lambda cell: "" if pd.isna(cell) else cell))
    for part in (
        "'tv_S': 'tbc' and 'inf' is not a number, on 2021-01-11 and 2021-01-25. Type",
        "'tv_S': blank in week 2021-01-18. Type",
        "negative in week 2021-02-01 (-5)",
        "'revenue': blank in week 2021-02-15",
    ):
        assert part in str(refused.value)


def test_blank_spend_is_zero_only_when_asked():
    frame = FRAME.assign(tv_S=FRAME["tv_S"].mask(FRAME.index == 3))
    assert_clean(weeks(frame, blank_spend="zero"), frame.fillna(0))


def test_factor_levels_stay_text_and_a_constant_is_noted(tmp_path):
    frame = FRAME.assign(events=np.resize(["NA", "n/a", "None", "null"], 104), price_B=1.0)
    found = intake(saved(tmp_path, frame))
    assert_clean(found.require_all()[0].frame, frame)
    assert "price_B is constant, and is dropped." in found.notes


def test_a_week_that_has_not_ended_is_left_out():
    today = pd.Timestamp(settings().schedule.now().date())
    frame = FRAME.assign(DATE=pd.date_range(end=today - pd.Timedelta(days=3), periods=104, freq="7D"))
    assert_clean(weeks(frame), frame.iloc[:-1])


def test_a_folder_is_read_in_order_and_later_files_win(tmp_path):
    FRAME.head(100).assign(revenue=FRAME["revenue"].mask(FRAME.index == 99, 1.0)).to_csv(tmp_path / "w9.csv")
    FRAME.tail(5).to_excel(tmp_path / "w10.xlsx")
    assert_clean(weeks(tmp_path))


def test_a_market_total_is_no_market_and_bad_data_blame_one_market():
    frame = regions()
    frame = pd.concat([frame, frame.query("region == 'region00'").assign(region="Total")], ignore_index=True)
    frame.loc[110, "tv_S"] = -1
    found = intake(frame, market="region")
    assert [history.market for history in found.valid] == ["region00", "region02"]
    assert [problem.market for problem in found.problems] == ["region01"]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet", "a.duckdb"])
@pytest.mark.parametrize("content", [b"", b"\x00\x01\x02PK\xff" * 50, b'"unclosed,\n1,2\n'])
def test_what_is_no_table_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        weeks(tmp_path / name)


@pytest.mark.parametrize("limit", ["bytes", "rows", "columns", "cells"])
@pytest.mark.slow
def test_input_past_a_limit_is_refused_in_little_memory(tmp_path, limit):
    make_project(tmp_path)
    with (tmp_path / "weekly.csv").open("w") as file:
        if limit == "bytes":
            file.truncate(3 * 10**9)
        else:
            columns, rows = {"rows": (2, 5_100_000), "columns": (2_100, 3), "cells": (1_500, 40_000)}[limit]
            line = io.StringIO()
            csv.writer(line).writerow("1" * columns)
            file.write(line.getvalue() * rows)
    cap = lambda: resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)  # noqa: E731
    assert f"{limit}, and the limit is" in command(tmp_path, "check", code=2, preexec_fn=cap)


@pytest.mark.parametrize(
    ("cells", "message"),
    [("-10.000,00;-28.000,00;6.000,00", None), ("-10000;28000;6000", "opposite signs"), ("10000;12%;3%", "not in %")],
)
def test_lift_tests_from_a_file(tmp_path, cells, message):
    path = tmp_path / "tests.csv"
    path.write_text(f"Channel;Start;End;Spend change;Lift;Standard error\nTV_S;02.06.2021;29.06.2021;{cells}\n")
    with pytest.raises(InputError, match=message) if message else nullcontext():
        (test,) = read(settings(experiment_file={"path": path}), frame=FRAME).histories["all"].experiments
        assert (test.channel, test.start, test.lift) == ("tv_S", date(2021, 6, 2), -28_000)

"""The page in a real browser, the figures and the exports."""

import json

import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import expect

import mixplan
from mixplan.report import plan_words
from mixplan.report.figures import SECTIONS
from mixplan.report.look import Look
from tests.helpers import QUICK, command, make_project, query, regions, value, world
from tests.report.helpers import visit

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("page")]

NAMES = {"tv_S": "</script><img src=x onerror=alert(1)>", "search_S": '=HYPERLINK("a","b")', "social_S": "{=1+1}"}
FRAME = world(weeks=106).frame.rename(columns=NAMES)


@pytest.fixture(scope="module")
def config(tmp_path_factory, weekly, flows):
    folder, data = tmp_path_factory.mktemp("report"), {"paid": [*NAMES.values()], "country": "US"}
    weekly(make_project(folder, FRAME.head(104), data))
    config = make_project(folder, FRAME, data, model={}, scenarios=[{}, {"name": "<b>'more'", "max_share": 2}])
    weekly(config)
    flows.backtest(1, 4, str(config))
    flows.carryover(NAMES["tv_S"], 3, str(config))
    return config


def test_the_page_draws_every_chart_offline_with_the_numbers_of_sql(config, page):
    faults = visit(page, config)
    assert page.locator("figure svg").count() == sum(map(len, SECTIONS.values()))
    rows = [row.locator("td").all_inner_texts() for row in page.locator(".plan:visible tbody tr").all()]
    planned = query(config, "SELECT channel, sum(spend) FROM latest_allocations WHERE scenario = 'default' GROUP BY 1")
    assert {row[0]: row[2] for row in rows} == {name: f"{spend:,.0f}" for name, spend in planned.to_numpy()}
    drawn = json.loads(page.locator("[data-chart=roi] script").text_content())["data"]["values"]
    stored = query(config, "SELECT channel, roi FROM latest_channel_roi").to_numpy()
    assert {row["channel"]: row["roi"] for row in drawn} == pytest.approx(dict(stored), rel=1e-6)
    costly = value(
        config, "SELECT arg_max(channel, uncertainty_cost) FROM latest_plan_channels WHERE scenario = 'default'"
    )
    assert f"A lift test on {costly}." in page.inner_text(".second")
    first = value(config, "SELECT min(week) FROM latest_allocations")
    assert f"{first.day} {first:%b}" in page.locator("[data-chart=plan_by_week]:visible svg").text_content()

    page.locator("[data-chart=shares] .mark-rect path").first.hover()
    assert any(name in page.inner_text("#vg-tooltip-element") for name in NAMES.values())
    assert page.locator("img").count() == 0
    assert page.pdf().startswith(b"%PDF")
    assert faults == []


def test_the_page_fits_a_phone(config, page):
    page.set_viewport_size({"width": 375, "height": 700})
    assert visit(page, config) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


@pytest.mark.parametrize("channels", [1, 30])
@pytest.mark.slow
def test_one_channel_and_thirty_with_conversions(tmp_path, weekly, page, channels):
    business = world(channels=channels, weeks=156)
    config = make_project(tmp_path, business.frame, business.data_settings() | {"kpi_type": "conversions"})
    weekly(config)
    assert visit(page, config) == []
    assert page.locator(".plan tbody tr").count() == channels
    assert "Cost per conversion" in page.inner_text(".plan")
    assert "ROI" not in page.locator(".plan th").all_inner_texts()
    drawn = json.loads(page.locator("[data-chart=roi] script").text_content())["data"]["values"]
    stored = query(config, "SELECT channel, cost_per_conversion FROM latest_channel_roi WHERE roi > 0").to_numpy()
    assert len(stored)
    assert {row["channel"]: row["roi"] for row in drawn} == pytest.approx(dict(stored), rel=1e-6)


def test_markets_have_a_view_each_and_a_total(tmp_path, weekly, page):
    config = make_project(tmp_path, regions(3), {"market": "region", "ignore_markets": ["region02"]}, model=QUICK)
    weekly(config)
    faults = visit(page, config)
    assert f"{value(config, 'SELECT budget FROM total_plans'):,.0f}" in page.locator(".lead:visible").inner_text()
    page.select_option("select", "region01")
    page.wait_for_selector("main:not([hidden]) [data-chart=fit] svg")
    budget = value(config, "SELECT budget FROM latest_plans WHERE market = 'region01'")
    assert f"{budget:,.0f}" in page.locator(".lead:visible").inner_text()
    page.goto("about:blank")
    page.go_back()
    expect(page.locator(".lead:visible")).to_contain_text(f"{budget:,.0f}")
    assert page.input_value("select") == "region01"
    page.go_back()
    expect(page.locator("select")).to_have_value("")
    assert "The settings ignore region02" in page.locator(".notice:visible").first.inner_text()
    assert faults == []


def test_an_earlier_page_is_rebuilt_as_it_was(config, tmp_path):
    command(config.parent, "report", "--run", 1, "-o", tmp_path / "again.html")
    assert (tmp_path / "again.html").read_text() == (config.parent / "published/reports/run-1.html").read_text()
    assert "has not been published" in command(config.parent, "report", "--run", 99, code=2)


def test_figures_come_from_python_too(config, small):
    figures = mixplan.figures(mixplan.optimize(small))
    assert {"roi", "response_curves", "fit", "waterfall"} <= set(figures)
    assert all(figure.svg().startswith("<svg") for figure in figures.values())
    assert "&lt;/script&gt;" in mixplan.published_figures(config)["roi"].svg()


def test_exports_keep_names_as_text(config):
    for kind in ("xlsx", "csv", "parquet"):
        command(config.parent, "export", "--format", kind)
    published, stored = config.parent / "published", query(config, "SELECT * FROM latest_channel_roi ORDER BY ALL")
    cells = [row[2] for row in openpyxl.load_workbook(published / "mixplan.xlsx")["channel_roi"].iter_rows(min_row=2)]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in stored["channel"]]
    assert "'" + NAMES["search_S"] in set(pd.read_csv(published / "csv" / "channel_roi.csv")["channel"])
    pd.testing.assert_frame_equal(pd.read_parquet(published / "parquet" / "channel_roi.parquet"), stored)


def test_many_small_moves_are_not_the_usual_split():
    channels = pd.DataFrame({"channel": [f"c{number}" for number in range(200)], "reference_spend": 100.0})
    channels = channels.assign(spend=[130.0, 70.0] * 100, is_assumed=False)
    plans = pd.DataFrame(
        [{"budget": 2e4, "reference_budget": 2e4, "weeks": 13, "first_week": pd.Timestamp("2027"), "elapsed_weeks": 0}]
    )
    said = plan_words.spend(
        {"plans": plans, "plan_channels": channels, "allocations": channels.assign(beyond_seen=False)},
        Look("revenue", True, True, "", {}, [], []),
    )
    assert said.count("and 97 more") == 2

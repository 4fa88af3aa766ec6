"""What a planner does with the page: take numbers away, try a split, read on a phone, and print."""

import io
import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect

from mixplan.schemas.problems import InputError
from tests.helpers import make_project, query, value, world
from tests.report.helpers import visit

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("reading")]

FRAME = world(weeks=107).frame
LABELS = {"tv_S": "Television, brand campaign, prime time, North", "search_S": "Television, brand campaign, prime time"}
SETTINGS = {"data": {"currency": "€"}, "channels": {name: {"label": label} for name, label in LABELS.items()}}
LONG = {"name": "Half a year", "weeks": 26, "budget": "+150%", "max_share": 3}


@pytest.fixture(scope="module")
def config(tmp_path_factory, weekly):
    folder = tmp_path_factory.mktemp("reading")
    weekly(make_project(folder, FRAME.head(104), **SETTINGS))
    weekly(config := make_project(folder, FRAME.head(106), **SETTINGS, scenarios=[{"budget": "-18%"}, LONG]))
    return config


def number(text):
    return float(re.sub(r"[€,]", "", text))


def test_the_plans_numbers_are_exact_and_can_be_taken_away(config, page):
    page.context.grant_permissions(["clipboard-read"])
    faults = visit(page, config)
    page.get_by_role("button", name="Half a year").click()
    expect(page.locator(".lead:visible")).to_contain_text("26 weeks")
    assert "300%" in page.locator(".constraints:visible").inner_text()
    stored = query(config, "FROM latest_allocations WHERE scenario = 'Half a year' ORDER BY week")
    spend = stored.pivot(index="channel", columns="week", values="spend")
    shown = page.locator(".weeks:visible tbody tr", has_text="social_S").locator("td:not(:first-child)")
    assert [*map(number, shown.all_inner_texts())] == pytest.approx([*spend.loc["social_S"]], abs=0.5)
    assert page.locator(".weeks:visible td.beyond").count() == stored["beyond_seen"].sum() > 0

    page.locator(".weeks:visible [data-do=copy]").click()
    copied = pd.read_csv(io.StringIO(page.evaluate("navigator.clipboard.readText()")), sep="\t", index_col=0)
    assert [*copied.loc[LABELS["tv_S"]]] == pytest.approx([*spend.loc["tv_S"]], abs=0.01)
    with page.expect_download() as download:
        page.locator(".weeks:visible [data-do=download]").click()
    saved = pd.read_csv(download.value.path()).pivot(index="channel", columns="week", values="spend")
    assert saved.to_numpy() == pytest.approx(spend.to_numpy(), abs=0.01)
    page.go_back()
    expect(page.locator(".lead:visible")).to_contain_text("13 weeks")
    assert faults == []


def test_a_tried_split_gains_what_the_model_says_of_its_file(config, page, flows, tmp_path):
    copy = shutil.copytree(config.parent, tmp_path / "copy") / config.name
    visit(page, config)
    for label, factor in ((LABELS["tv_S"], 0.5), ("social_S", 1.2)):
        field = page.locator(".split:visible").get_by_label(f"Total of {label}", exact=True)
        field.fill(str(round(factor * number(field.input_value()))))
    with page.expect_download() as download:
        page.locator(".split:visible [data-do=download]").click()
    download.value.save_as(copy.with_name("mine.csv"))
    flows.plan("mine", what_if="mine.csv", config=str(copy))
    plans = query(copy, "FROM latest_plans").set_index("scenario")[["gain", "budget"]]
    gain, budget = (number(page.locator(f"[data-shows={name}]:visible").inner_text()) for name in plans)
    assert gain == pytest.approx(plans["gain"]["mine"] - plans["gain"]["default"], rel=0.02)
    assert budget == pytest.approx(plans["budget"]["mine"] - plans["budget"]["default"], abs=1)


def test_since_last_time_tells_a_cut_from_a_move(config, page):
    visit(page, config)
    assert re.search(r"2 new weeks.*The budget of a week fell by (1[6-9]|20)%", page.inner_text(".second"))
    since = page.inner_text(".since")
    assert f"€{FRAME['revenue'][105]:,.0f}" in since
    assert f"€{FRAME['social_S'][104:106].sum():,.0f}" in since
    assert "The whole budget fell." in since


def test_on_a_dark_phone_the_verdict_is_first_and_a_tap_opens_a_tooltip(config, browser):
    page = browser.new_page(viewport={"width": 375, "height": 667}, has_touch=True, is_mobile=True, color_scheme="dark")
    assert visit(page, config) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.locator(".verdict h2:visible").bounding_box()["y"] < 250
    assert "Ridge engine" in page.inner_text(".verdict:visible")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 22, 28)"
    assert "…" not in page.inner_text("main")
    page.locator("[data-chart=plan_by_week]:visible .mark-rect path").first.tap()
    expect(page.locator("#vg-tooltip-element")).to_be_visible()
    spend = query(config, "SELECT spend FROM latest_allocations WHERE scenario = 'default'")["spend"]
    assert page.inner_text("#vg-tooltip-element").split()[-1] in {f"{amount:,.0f}" for amount in spend}

    page.set_viewport_size({"width": 1030, "height": 700})  # A4, on its side
    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert page.locator("[data-do]:visible").count() == 0
    assert page.locator(".weeks:visible table").bounding_box()["width"] <= 1030


def test_the_page_says_that_a_newer_run_was_held(config, weekly, page, tmp_path):
    folder = shutil.copytree(config.parent, tmp_path / "copy")
    FRAME.assign(revenue=[*FRAME["revenue"][:-1], 1e9]).to_csv(folder / "weekly.csv", index=False)
    with pytest.raises(InputError):
        weekly(folder / config.name)
    visit(page, folder / config.name)
    assert re.match(
        r"Run 3 of .* was held\s+.*revenue(.|\n)*of run 2, stands", page.locator(".notice").first.inner_text()
    )
    budget = value(config, "SELECT budget FROM latest_plans WHERE scenario = 'default'")
    assert f"€{budget:,.0f}" in page.locator(".lead:visible").inner_text()

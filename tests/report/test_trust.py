"""No page, view or sentence trusts a plan further than its figures do."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from mixplan.report.shown import labelled
from mixplan.schemas.tables import TABLES
from tests.helpers import command, make_project, query, regions, settings, world
from tests.report.helpers import visit


def test_a_label_replaces_its_channel_and_no_ordinary_word():
    cite = settings({"paid": ["media"]}, channels={"media": {"label": "Display ads"}}).cite_channel
    rows = pd.DataFrame({"message": [f"Better than no media at all. Test {cite('media')}, or set `media`."]})
    expected = "Better than no media at all. Test Display ads, or set `media`."
    assert labelled(rows, {"media": "Display ads"})["message"].item() == expected


@pytest.mark.slow
def test_every_plan_view_carries_the_verdict_and_totals_withhold_a_distrusted_gain(tmp_path, weekly, flows, page):
    frame = regions(2)
    is_noise = frame["region"] == "region01"
    frame.loc[is_noise, "revenue"] = np.random.default_rng(0).permutation(frame["revenue"][is_noise])
    weekly(config := make_project(tmp_path, frame, {"market": "region"}), accept_data=True)
    flows.plan(name="anyway", budget="+10%", config=str(config))
    for name in (name for name, table in TABLES.items() if table.made_by == "plan"):
        verdicts = dict(query(config, f"SELECT DISTINCT market, verdict FROM latest_{name}").to_numpy())
        assert verdicts == {"region00": "careful", "region01": "do_not_rely"}
    assert set(query(config, "FROM total_allocations")["verdict"]) == {"do_not_rely"}
    totals = query(config, "FROM total_plans").set_index("scenario")
    assert set(totals["verdict"]) == {"do_not_rely"}
    assert totals.loc["anyway", ["gain", "probability_of_gain", "extra_roi", "probability_of_payback"]].isna().all()
    assert totals.loc["default", "gain"] > 0  # all of which comes from the sound market
    assert totals.loc["anyway", "extra_spend"] == pytest.approx(0.1 * totals.loc["anyway", "reference_budget"])
    assert visit(page, config) == []
    charts = page.locator(
        "main[data-market=region00] [data-chart=scenarios], main[data-market=region01] [data-chart=scenarios]"
    )
    assert [chart.evaluate("chart => chart.closest('main').dataset.market") for chart in charts.all()] == ["region00"]


@pytest.mark.slow
def test_only_a_current_and_likely_plan_is_headed_as_reliable(tmp_path, weekly, page):
    frame = world(4).frame
    frame["DATE"] += pd.Timedelta(weeks=(pd.Timestamp.now() - frame["DATE"].max()).days // 7)
    scenarios = [{}, {"name": "cut", "budget": "-25%"}, {"name": "more", "budget": "+200%", "margin": 0.05}]
    weekly(config := make_project(tmp_path, frame, model={}, scenarios=scenarios))
    assert set(query(config, "FROM latest_plans")["verdict"]) == {"rely"}

    def is_headed_as_reliable(scenario):
        page.goto("about:blank")
        assert visit(page, config, f"#scenario={scenario}") == []
        return page.locator(".verdict.rely:visible").count() == 1

    assert [*map(is_headed_as_reliable, ("default", "cut", "more"))] == [True, False, False]
    payback = query(config, "FROM total_plans WHERE scenario = 'more'").iloc[0]
    assert payback["probability_of_payback"] < 0.05 < 0.95 < payback["probability_of_gain"]
    assert float(page.locator(".lead dt:visible").nth(1).inner_text()) == pytest.approx(payback["extra_roi"], rel=0.01)
    assert "Yes, rely on it" not in command(tmp_path, "plan", "--name", "cut")
    page.clock.set_fixed_time(datetime.now(UTC) + timedelta(days=90))
    assert not is_headed_as_reliable("default")

"""The verdict and staleness wherever a plan is shown."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import mixplan
from tests.flows.test_weekly import events
from tests.helpers import command, eventually, make_project, query, regions, value, world


@pytest.mark.slow
def test_a_market_that_cannot_be_relied_on_keeps_its_split(tmp_path, weekly, flows):
    frame = regions(2)
    is_noise = frame["region"] == "region01"
    frame.loc[is_noise, "revenue"] = np.random.default_rng(0).permutation(frame["revenue"][is_noise])
    config = make_project(
        tmp_path, frame, {"market": "region"}, scenarios=[{}, {"name": "all", "across_markets": True}]
    )
    weekly(config, accept_data=True)
    verdicts = dict(query(config, "SELECT market, verdict FROM latest_runs").to_numpy())
    assert verdicts == {"region00": "careful", "region01": "do_not_rely"}
    moved = "SELECT max(abs(spend / reference_spend - 1)) FROM latest_plan_channels WHERE market = ? AND scenario = ?"
    for scenario in ("default", "all"):
        assert value(config, moved, "region01", scenario) < 1e-6 < 0.05 < value(config, moved, "region00", scenario)
    assert "No, do not rely on it in region01" in command(tmp_path, "status")
    payloads = eventually(lambda: [e["payload"] for e in events("accepted") if e["payload"]["verdicts"] == verdicts])
    assert (payloads[0]["verdict"], payloads[0]["is_stale"]) == ("do_not_rely", True)

    flows.plan(name="anyway", config=str(config))
    assert value(config, moved, "region01", "anyway") > 0.05
    assert set(query(config, "SELECT verdict FROM runs WHERE job = 'plan'")["verdict"]) == set(verdicts.values())


def test_no_gain_is_headlined_for_noise(tmp_path, weekly, page):
    frame = world().frame.assign(revenue=np.random.default_rng(0).normal(1e6, 1e5, 104))
    weekly(make_project(tmp_path, frame))
    assert "Not known" in command(tmp_path, "plan", "--name", "default split", "--budget", 0, "--min-share", 0)
    page.goto((tmp_path / "published" / "report.html").as_uri())
    assert "Do not rely" in page.inner_text(".verdict:visible")
    assert page.locator(".lead dd:visible").all_inner_texts() == ["budget"]
    assert "None is claimed" in page.inner_text(".lead")


@pytest.mark.slow
def test_a_plan_goes_stale_when_half_of_it_has_passed(tmp_path, weekly, page):
    today = pd.Timestamp(datetime.now(UTC).date())
    frame = world(start=f"{today - pd.Timedelta(weeks=104 + 3):%Y-%m-%d}").frame
    config = make_project(tmp_path, frame, scenarios=[{"weeks": 7}, {"name": "short", "weeks": 6}])
    weekly(config)
    for view in ("latest_plans", "latest_allocations", "total_plans", "total_allocations"):
        assert dict(query(config, f"SELECT scenario, is_stale FROM {view}").to_numpy()) == {"default": 0, "short": 1}
    model = mixplan.fit(config)
    assert [mixplan.optimize(model, weeks).summary["is_stale"].item() for weeks in (7, 6)] == [False, True]

    report = (tmp_path / "published" / "report.html").as_uri()
    page.goto(report)
    assert "stale" not in page.inner_text("main")
    page.clock.set_fixed_time(datetime.now(UTC) + timedelta(days=5))
    page.goto(report)
    assert "This plan is stale" in page.inner_text("main")


@pytest.mark.slow
@pytest.mark.exhaustive
def test_stress_and_compare_publish_nothing(tmp_path):
    other = make_project(tmp_path, world().frame, {"context": []}).rename(tmp_path / "plain.toml")
    make_project(tmp_path, model={})
    compared = command(tmp_path, "compare", "mixplan.toml", other.name)
    assert all(part in compared for part in ("Error on unseen weeks", "Verdict", "A: ROI", "B: plan", "Ridge engine"))
    stressed = command(tmp_path, "stress")
    assert all(part in stressed for part in ("seed 4", "without price_B", "52 unseen weeks", "Verdict: "))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mixplan.toml", "plain.toml", "weekly.csv"]
    assert "nothing.toml" in command(tmp_path, "compare", "mixplan.toml", "nothing.toml", code=2)

"""A plan for a fixed period, kept up to date by the weekly run, and asked for by command and form."""

from datetime import date

import pytest

from mixplan import InputError
from mixplan.history import History
from mixplan.planning.reference import forecast_reference
from tests.helpers import ROLES, command, make_project, query, regions, settings, value, world

FRAME = world(weeks=112).frame
HALF = {"name": "half", "start": date(2023, 1, 1), "end": date(2023, 6, 30), "budget": 2_600_000, "kpi_target": 3e7}


@pytest.mark.slow
def test_the_weekly_run_keeps_a_period_up_to_date(tmp_path, weekly, flows, page):
    ending = {"name": "January", "start": date(2023, 1, 1), "end": date(2023, 1, 31), "before": "standing_plan"}
    sections = {"data": {"margin": 0.4, "fiscal_year_start": 4}, "scenarios": [HALF, ending]}
    weekly(make_project(tmp_path, FRAME.head(102), **sections))
    config = make_project(tmp_path, FRAME, **sections)
    weekly(config)
    (plan,) = query(config, "SELECT * FROM latest_plans").itertuples()
    assert (plan.weeks, plan.spent) == (18, pytest.approx(FRAME[ROLES["paid"]].tail(8).sum(axis=None)))
    assert plan.spent + plan.budget == pytest.approx(2_600_000)
    assert plan.profit_gain == pytest.approx(0.4 * plan.gain - plan.budget + plan.reference_budget)
    assert value(
        config, "SELECT sum(predicted) FROM latest_plan_periods WHERE period_type = 'quarter'"
    ) == pytest.approx(plan.period_kpi)
    page.goto((tmp_path / "published" / "report.html").as_uri())
    assert all(text in page.inner_text("main") for text in ("The target of 30,000,000", "gain in profit", "FY2024-Q1"))

    (tmp_path / "coming.csv").write_text("Date;Events;cost_tv_S\n18.07.2023;sale;1,2\n")
    asked = {
        "name": "summer",
        "start": "2023-07-01",
        "end": "2023-09-30",
        "calendar": "coming.csv",
        "config": str(config),
    }
    flows.plan(**asked, min_flight=[{"channel": "tv_S", "weeks": 3}])
    with pytest.raises(InputError, match="already"):
        flows.plan(**asked)
    flows.plan(**asked, budget="+20%", replace=True)
    assert value(
        config, "SELECT budget / reference_budget FROM latest_plans WHERE scenario = 'summer'"
    ) == pytest.approx(1.2)
    output = command(
        tmp_path, "plan", "--from", "2023-07-01", "--to", "2023-12-31", "--budget", "-10%", "--by", "quarter"
    )
    assert all(text in output for text in ("FY2024-Q2", "FY2024-Q3", "10% less", "This plan is called adhoc-6"))


@pytest.mark.slow
def test_markets_share_a_period_and_its_target(tmp_path, weekly):
    frame = regions(2, 108)
    frame = frame.drop(frame.index[-1])  # one market's last week is late
    half = HALF | {"budget": "+5%", "kpi_target": 1.0}
    config = make_project(tmp_path, frame, {"market": "region", "margin": 0.5}, scenarios=[half])
    weekly(config)
    plans, total = query(config, "SELECT * FROM latest_plans"), query(config, "SELECT * FROM total_plans").iloc[0]
    assert plans["first_week"].nunique() == 1
    before_start = frame[frame["DATE"].dt.year < 2023].set_index("DATE").groupby("region")
    usual = sum(forecast_reference(History(name, rows, settings()), 0, 26).sum() for name, rows in before_start)
    assert total["spent"] + total["budget"] == pytest.approx(1.05 * usual)
    assert total["profit_gain_low"] < total["profit_gain"] < total["profit_gain_high"]
    assert total["probability_of_target"] == 1


def test_check_tries_each_scenario(tmp_path):
    flights = {"tv_S": {"min": 1, "max": 5000, "weekly_min": 9000}}
    make_project(
        tmp_path, FRAME, scenarios=[HALF, {"name": "dream", "budget": 1e12}, {"name": "tiny", "channels": flights}]
    )
    output = command(tmp_path, "check", code=2)
    assert all(text in output for text in ("'dream': a budget of", "'tiny': 'tv_S' must spend at least 9,000"))
    assert "'half'" not in output

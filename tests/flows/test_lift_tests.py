"""From a designed test to a model that has learned from it, with nothing typed."""

import numpy as np
import pandas as pd
import pytest

import mixplan
from mixplan.ingest.intake import read
from mixplan.model.baseline.decompose import decompose
from mixplan.model.baseline.terms import Terms
from mixplan.simulator import WARM_UP
from mixplan.simulator.regional import split_into_regions
from tests.helpers import ROLES, command, make_project, query, regions, settings, value, world

TABLE = ["regions.csv", "--date", "date", "--region", "region", "--kpi", "kpi"]


@pytest.mark.slow
def test_a_designed_test_is_carried_by_plans_and_then_read(tmp_path, weekly, flows, page):
    business = world(4, weeks=120)
    frame, search = business.frame, business.channels["search_S"]
    regional = split_into_regions(frame.set_index("DATE")["revenue"], 40, seed=0)
    regional[regional["date"] < frame["DATE"][104]].to_csv(tmp_path / "regions.csv", index=False)
    config = make_project(tmp_path, frame.head(104), model={})
    weekly(config)
    asked = ["test", "design", *TABLE, "--channel", "search_S", "--start", frame["DATE"][105].date(), "--name", "first"]
    assert "Worth" in command(tmp_path, *asked)
    assert "exists already" in command(tmp_path, *asked, code=2)
    design = mixplan.Settings.load(config).designs["first"]

    weekly(config)
    in_test = frame["DATE"].between(str(design.start), str(design.end))
    planned = query(
        config, "FROM latest_allocations WHERE channel = 'search_S' AND week BETWEEN ? AND ?", design.start, design.end
    )
    np.testing.assert_allclose(planned["spend"], [design.weekly_spend] * in_test.sum())

    weekly(make_project(tmp_path, frame, model={}))  # as if it had not been run
    assert value(config, "SELECT test_status FROM latest_test_designs") == "waiting"
    assert value(config, "SELECT count(*) FROM latest_lift_tests") == 0

    is_treated = regional["region"].isin(design.treated)
    share, weekly_change = (
        regional["kpi"][is_treated].sum() / regional["kpi"].sum(),
        design.spend_change / in_test.sum(),
    )
    usual = search.spend.copy()
    usual[WARM_UP:][in_test] = design.weekly_spend - weekly_change
    treated = (usual + np.pad(in_test * weekly_change / share, (WARM_UP, 0))).clip(0)
    lift = pd.Series(share * (search.response(treated) - search.response(usual)), frame["DATE"])
    untested = frame["revenue"] + search.response(usual) - search.response(search.spend)
    regional = split_into_regions(untested.set_axis(frame["DATE"]), 40, seed=0)
    regional["kpi"] += is_treated * regional["date"].map(lift) / len(design.treated)
    regional.to_csv(tmp_path / "regions.csv", index=False)
    as_run = frame.assign(
        revenue=untested + lift.to_numpy(), search_S=frame["search_S"].mask(in_test, design.weekly_spend)
    )
    weekly(make_project(tmp_path, as_run, model={}), accept_data=True)
    (test,) = query(config, "FROM latest_lift_tests").itertuples()
    assert abs(test.lift - lift.sum()) < 2 * test.standard_error < abs(lift.sum())
    assert test.fitted_lift_high - test.fitted_lift_low < test.history_lift_high - test.history_lift_low
    page.goto((tmp_path / "published" / "report.html").as_uri())
    assert all(text in page.inner_text("main") for text in ("ROI without tests", "analysed", "A placebo just before"))

    dates = ["--start", design.start, "--end", design.measured_until]
    assert "The lift is" in command(tmp_path, "test", "analyse", *TABLE, "--treated", ",".join(design.treated), *dates)
    page.goto((tmp_path / "test-report.html").as_uri())
    assert page.locator("figure svg").count() == 2


@pytest.mark.slow
@pytest.mark.exhaustive
def test_one_test_of_two_channels_in_a_whole_pooled_nation():
    frame = regions(3)
    channels, days = ROLES["paid"][:2], {"start": "2022-03-07", "end": "2022-05-01"}
    spent = frame[frame["DATE"].between(*days.values())][channels].sum(axis=None)
    pooled = {"data": {"market": "region"}, "model": {"pooling": "partial"}}
    test = {"channel": channels, **days, "spend_change": spent, "lift": 2 * spent, "standard_error": spent / 10}
    judged = mixplan.judge(mixplan.fit_markets(settings(**pooled, experiments=[test]), frame))
    rows = pd.concat(judgement.lift_tests for judgement in judged.values())
    assert (len(rows), rows["fitted_lift"].nunique()) == (6, 1)
    assert abs(rows["fitted_lift"].iloc[0] - 2 * spent) < abs(rows["history_lift"].iloc[0] - 2 * spent)
    with pytest.raises(mixplan.InputError, match="needs pooling"):
        settings({"market": "region"}, experiments=[test | {"market": ["region00", "region01"]}])


def test_the_kpi_of_a_tests_own_weeks_teaches_nothing_more():
    frame = world().frame
    test = {"channel": "search_S", "start": "2022-03-07", "end": "2022-04-03", "spend_change": -5e4, "lift": -9e4}
    (history,) = read(settings(experiments=[test | {"standard_error": 2e4, "exclude_weeks": True}]), frame=frame).valid
    terms = Terms.of(history, decompose(history))
    assert list(frame["DATE"].drop(terms.rows)) == list(pd.date_range("2022-03-07", periods=4, freq="7D"))
    assert history.fitted.all()

"""The verdict on sound models and on fooled ones, and what it does to a plan."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mixplan
from benchmarks.demand import lift_test
from mixplan.planning.given import Given
from mixplan.planning.planner import make_plan
from mixplan.schemas.scenario import KEPT
from tests.helpers import QUICK, ROLES, regions, settings, world

WORLD = world()


def with_commission(name, noise):
    paid = 0.02 * WORLD.frame["revenue"] * np.random.default_rng(1).lognormal(0, noise, len(WORLD.frame))
    return {"paid": [*ROLES["paid"], name]}, WORLD.frame.assign(**{name: paid})


def test_the_sample_can_be_relied_on(sample):
    judged = mixplan.judge(sample)
    assert judged.verdict == "rely"
    assert list(judged.channels) == ["channel", "evidence", "reason"]
    assert {"placebo", "unseen_weeks", "prior", "context"} <= set(judged.tests["test_name"])
    assert set(judged.variants["variant"]) == {"a wider prior", *sample.history.settings.context}


@pytest.mark.parametrize("engine", [{}, QUICK], ids=["bayesian", "ridge"])
def test_a_shuffled_kpi_is_not_to_be_relied_on(engine):
    frame = WORLD.frame.assign(revenue=np.random.default_rng(0).permutation(WORLD.frame["revenue"]))
    judged = mixplan.judge(mixplan.fit(settings(model=engine), frame, accept_data=True))
    assert judged.verdict == "do_not_rely"
    assert "lift tests" in judged.next_step
    assert set(judged.channels["evidence"]) == {"assumed"}


@pytest.mark.parametrize(("name", "noise"), [("partners_S", 0), ("affiliate_S", 0.1)])
def test_commission_takes_no_credit_and_is_held(small, name, noise):
    data, frame = with_commission(name, noise)
    model = mixplan.fit(settings(data), frame)
    assert mixplan.judge(model).channels.set_index("channel")["evidence"][name] == "follows_sales"
    before = small.roi().set_index("channel")
    moved = (model.roi().set_index("channel")["roi"] - before["roi"]).dropna()
    assert (moved.abs() < 0.15 * (before["roi_high"] - before["roi_low"])).all()
    plan = mixplan.optimize(model).channels.set_index("channel")
    assert plan["spend"][name] == pytest.approx(plan["reference_spend"][name])
    assert plan["spend"].sum() == pytest.approx(plan["reference_spend"].sum())


def test_a_stated_roi_frees_a_channel_that_follows_sales():
    data, frame = with_commission("affiliate_S", 0)
    model = mixplan.fit(settings(data, channels={"affiliate_S": {"roi": [0.05, 0.2]}}), frame)
    plan = mixplan.optimize(model).channels.set_index("channel")
    assert plan["spend"]["affiliate_S"] < 0.8 * plan["reference_spend"]["affiliate_S"]


@pytest.mark.slow
def test_a_lift_entered_per_week_clashes_with_history():
    business = world(4)  # in which history says much about search
    test = lift_test(business, "search_S", 50, np.random.default_rng(0))
    agreeing = mixplan.judge(mixplan.fit(settings(experiments=[test]), business.frame))
    assert not agreeing.lift_tests["clashes"].any()
    assert agreeing.channels.set_index("channel")["evidence"]["search_S"] == "tested"

    slipped = test | {"lift": test["lift"] / 8, "standard_error": test["standard_error"] / 8}
    model = mixplan.fit(settings(experiments=[slipped]), business.frame)
    judged = mixplan.judge(model)
    assert judged.verdict == "careful"
    assert "entered per week" in judged.reasons[0]
    roi, truth = model.roi().set_index("channel").loc["search_S"], business.truth()["channels"]["search_S"]["roi"]
    assert roi["roi_low"] < truth / 2 < truth < roi["roi_high"]


def test_a_column_that_is_the_kpi_is_too_good():
    frame = WORLD.frame.assign(orders=WORLD.frame["revenue"] / np.random.default_rng(0).normal(50, 0.1, 104))
    judged = mixplan.judge(mixplan.fit(settings({"context": ["orders"]}), frame))
    assert judged.verdict != "rely"
    assert any("too good" in reason for reason in judged.reasons)


def test_a_failed_check_is_not_stressed(small):
    judged = mixplan.judge(replace(small, evidence=replace(small.evidence, rhat=1.3)))
    assert (judged.verdict, list(judged.tests["test_name"])) == ("do_not_rely", ["convergence"])


@pytest.mark.parametrize("keys", [{}, {"goal": "max_profit", "margin": 0.3}, {"timing": "optimized"}])
def test_a_distrusted_model_keeps_the_reference(small, keys):
    plan = make_plan([small], mixplan.Scenario(**keys), Given(distrusted=["all"]))
    np.testing.assert_allclose(plan.spend, plan.reference.spend, rtol=1e-6)
    assert plan.outcome == KEPT


def test_a_distrusted_model_scales_the_split_within_what_is_stated(small):
    usual = mixplan.optimize(small).channels.set_index("channel")["reference_spend"]
    larger = make_plan([small], mixplan.Scenario(budget=1.2 * usual.sum()), Given(distrusted=["all"]))
    np.testing.assert_allclose(larger.spend.sum(1), 1.2 * usual, rtol=1e-6)
    capped = make_plan([small], mixplan.Scenario(channels={"tv_S": {"max_share": 0.8}}), Given(distrusted=["all"]))
    assert capped.channels.set_index("channel")["spend"]["tv_S"] == pytest.approx(0.8 * usual["tv_S"])


@pytest.mark.slow
def test_pooled_regions_are_judged_together():
    models = mixplan.fit_markets(settings({"market": "region"}, model={"pooling": "partial"}), regions(3))
    judged = mixplan.judge(models)
    assert judged.keys() == models.keys()
    assert "do_not_rely" not in {judgement.verdict for judgement in judged.values()}
    with pytest.raises(mixplan.InputError, match="judged together"):
        mixplan.judge(models["region00"])
    with pytest.raises(mixplan.InputError, match="needs a model"):
        mixplan.judge(pd.DataFrame())

"""Plans that can be bought: floors, flights, and channels that stay on."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mixplan
from benchmarks.plans import best_by_brute_force
from mixplan import InputError, optimize
from tests.helpers import QUICK, settings, world


def wide(plan):
    return plan.allocations.pivot(index="week", columns="channel", values="spend")


def flights(spend):
    return [len(list(weeks)) for is_on, weeks in groupby(spend > 0) if is_on]


@pytest.fixture(scope="module")
def thin(small):
    return replace(small, media=small.media.select(draws=slice(40)))


@pytest.mark.parametrize("timing", ["reference", "even", "optimized"])
def test_by_default_a_channel_is_bought_as_it_has_been(timing):
    frame = world().frame
    frame.loc[[54, 57], "search_S"] = 0  # two accidents, a year before the plan
    frame.loc[frame.index[52:65][frame["tv_S"][52:65] == 0][0], "tv_S"] = 90  # and what was left of an invoice
    spend = wide(optimize(mixplan.fit(settings(model=QUICK), frame, accept_data=True), timing=timing))
    assert spend["search_S"].min() >= frame["search_S"][frame["search_S"] > 0].min() - 0.01
    assert spend["tv_S"][spend["tv_S"] > 0].min() > 5000


@given(st.integers(0, 10**6))
def test_floors_and_flights_hold(thin, seed):
    random = np.random.default_rng(seed)
    weeks, flight, floor = int(random.integers(5, 20)), int(random.integers(1, 5)), random.uniform(1, 6) * 10_000
    dark = thin.history.next_weeks(weeks)[random.integers(weeks)]
    keys = {"timing": random.choice(["reference", "even", "optimized"], p=[0.5, 0.4, 0.1]), "max_share": 3}
    rules = {"weekly_min": floor, "min_flight": flight}
    plan = optimize(
        thin,
        weeks,
        min_share=random.choice([0, 0.5]),
        **keys,
        channels={"search_S": rules | {"blackout": [dark.date()]} if weeks > 2 * flight else rules, "tv_S": rules},
    )
    spend = wide(plan)
    assert spend.sum(axis=None) == pytest.approx(plan.summary["reference_budget"].item())
    for name in ("search_S", "tv_S"):
        assert min(flights(spend[name]), default=flight) >= flight
        assert ((spend[name] == 0) | (spend[name] >= floor - 0.1)).all()


@pytest.mark.parametrize(("floor", "flight"), [(45_000, 2), (25_000, 3), (70_000, 1)])
def test_small_plans_are_as_good_as_brute_force(thin, floor, flight):
    rules = {"weekly_min": floor, "min_flight": flight, "weekly_max": 120_000}
    plan = optimize(
        thin, 5, min_share=0, max_share=100, timing="optimized", channels=dict.fromkeys(thin.history.paid, rules)
    )
    assert plan.summary["response"].item() >= 0.99 * best_by_brute_force(plan, floor, 120_000, flight)


def test_rules_that_cannot_be_kept_are_refused(thin):
    with pytest.raises(InputError, match="'tv_S' must spend at least 400,000, but may spend at most 300,000"):
        optimize(thin, channels={"tv_S": {"weekly_min": 100_000, "min_flight": 4, "min": 1, "max": 300_000}})


def test_what_better_timing_would_add_is_what_it_adds(small):
    usual = optimize(small)
    totals = {name: {"min": spend, "max": spend} for name, spend in wide(usual).sum().items()}
    retimed = optimize(small, timing="optimized", channels=totals)
    added = retimed.summary["gain"].item() - usual.summary["gain"].item()
    assert usual.better_timing["better_timing_gain"].item() == pytest.approx(added, rel=0.05)
    assert retimed.better_timing["better_timing_gain"].isna().all()


def test_a_narrow_weekly_range_is_bought_in_whole_weeks(thin):
    spend = wide(optimize(thin, channels={"social_S": {"weekly_min": 60_000, "weekly_max": 61_000}}))["social_S"]
    assert spend[spend > 0].between(60_000 - 0.1, 61_000 + 0.1).all()

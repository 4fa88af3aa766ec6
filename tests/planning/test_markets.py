"""One plan over several markets: with models that differ, and with channels that are bought nationally."""

import numpy as np
import pandas as pd
import pytest

import mixplan
from mixplan import optimize
from tests.helpers import QUICK, ROLES, regions, settings, world

FRAME = regions()
NATIONAL = FRAME.assign(tv_S=np.tile(3 * world().frame["tv_S"], 3), people=np.repeat([5.0, 3.0, 2.0], 104))
FIXED = {"min_share": 1, "max_share": 1}


def test_each_market_keeps_its_own_shapes_and_channels():
    older = {name: {"adstock": "delayed", "saturation": "none", "max_lag": 3} for name in ROLES["paid"][:2]}
    models = {
        **mixplan.fit_markets(
            settings({"market": "region", "paid": [*older]}, model=QUICK, channels=older), FRAME[:104]
        ),
        **mixplan.fit_markets(settings({"market": "region"}, model=QUICK), FRAME[104:208]),
    }
    joint = optimize(models, **FIXED).channels
    assert list(joint["market"]) == ["region00"] * 2 + ["region01"] * 3
    for market, model in models.items():
        alone = optimize(model, **FIXED).channels
        np.testing.assert_allclose(joint[joint["market"] == market]["response"], alone["response"], rtol=1e-6)
    assert optimize(models).allocations.groupby("market")["channel"].nunique().tolist() == [2, 3]


@pytest.fixture(scope="module")
def nation():
    data = {"market": "region", "population": "people"}
    return mixplan.fit_markets(settings(data, model=QUICK, channels={"tv_S": {"national": True}}), NATIONAL)


def tv(plan):
    return plan.allocations.query("channel == 'tv_S'").pivot(index="week", columns="market", values="spend")


@pytest.mark.parametrize("timing", ["reference", "even", "optimized"])
def test_a_national_channel_is_one_amount_in_every_week(nation, timing):
    weekly = tv(optimize(nation, timing=timing, markets={"region01": {"max_share": 0.95}}))
    np.testing.assert_allclose(weekly, np.outer(weekly.sum(axis=1), [0.5, 0.3, 0.2]))


def test_the_national_amount_is_the_best_one(nation):
    best = optimize(nation)
    reference = best.channels.query("channel == 'tv_S'")["reference_spend"].sum()
    tried = [
        optimize(nation, channels={"tv_S": {"min": amount, "max": amount}}).summary["gain"].sum()
        for amount in reference * np.linspace(0.7, 1.3, 7)
    ]
    assert np.ptp(tried) > 0.01 * max(tried)
    assert best.summary["gain"].sum() >= max(tried) * (1 - 1e-4)


@pytest.mark.parametrize("markets", [["region00", "region01", "region02"], ["region01"], None])
def test_a_what_if_counts_a_national_amount_once(nation, markets):
    weeks = pd.DataFrame({"DATE": nation["region00"].history.next_weeks(4), "tv_S": 1000.0})
    plan = optimize(
        nation, what_if=weeks if markets is None else pd.concat(weeks.assign(region=name) for name in markets)
    )
    np.testing.assert_allclose(tv(plan), [[500, 300, 200]] * 4)
    np.testing.assert_allclose(optimize(nation, what_if=plan.allocations).spend, plan.spend)


def test_some_regions_keep_the_national_amount_when_their_shares_have_moved(nation):
    last, some = optimize(nation), {market: nation[market] for market in ("region00", "region01")}
    last.spend[2] *= 1.02  # region00's tv
    assert tv(optimize(some, last_plan=last)).sum(axis=None) == pytest.approx(last.spend[[2, 5]].sum())
    assert tv(optimize(nation["region00"], max_share=9, channels={"tv_S": {"max": 3000}})).sum(
        axis=None
    ) == pytest.approx(3000)


def test_one_region_cannot_change_a_national_amount(nation):
    row = optimize(nation["region00"]).channels.set_index("channel").loc["tv_S"]
    assert row["spend"] == pytest.approx(row["reference_spend"])

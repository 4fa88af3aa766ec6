"""What a plan claims for its timing, its extra money and its marginal ROI."""

from dataclasses import replace

import numpy as np
import pytest

from mixplan import optimize
from tests.model.helpers import without_drift


def pivot_spend(plan, column="spend"):
    return plan.allocations.pivot(index="week", columns="channel", values=column)


@pytest.fixture(scope="module")
def thinned(small):
    return replace(small, media=small.media.select(draws=slice(200)))


def test_optimised_timing_does_not_load_the_last_week(thinned):
    """On concave curves, and between weeks of steady spend, the best timing is even."""
    media, history = thinned.media, thinned.history
    concave = media.having(slope=media["slope"] * 0 + 0.8, half_life=media["half_life"] * 0 + 2)
    steady = replace(history, frame=history.frame.assign(**dict.fromkeys(history.paid, 40_000.0)))
    keys = {
        "min_share": 1,
        "max_share": 1,
        "channels": {name: {"weekly_min": 0, "weekly_max": 1e6} for name in history.paid},
    }
    plan = optimize(replace(thinned, media=concave, history=steady), timing="optimized", **keys)
    np.testing.assert_allclose(pivot_spend(plan), 40_000, rtol=0.02)


def test_rising_returns_do_not_empty_an_always_on_channels_weeks(thinned):
    media = thinned.media
    convex = media.having(slope=media["slope"] * 0 + 3, half_saturation=media["half_saturation"] * 5)
    plan = optimize(replace(thinned, media=convex), timing="optimized", min_share=1, max_share=1)
    ratios = (pivot_spend(plan) / pivot_spend(plan, "reference_spend"))[["search_S", "social_S"]]
    assert (ratios.min(axis=None), ratios.max(axis=None)) == pytest.approx((0.7, 1.3), abs=1e-4)


def test_better_timing_has_an_interval_and_a_chance(thinned):
    plan = optimize(thinned)
    row, draws = plan.better_timing.iloc[0], plan.gain_draws["better_timing_gain"]
    assert row["better_timing_gain_low"] < row["better_timing_gain"] < row["better_timing_gain_high"]
    assert (row["better_timing_gain"], row["probability_of_better_timing"]) == pytest.approx(
        (draws.mean(), draws.gt(0).mean())
    )


def test_marginal_roi_has_one_value_at_the_usual_spend(small):
    usual = optimize(small, min_share=1, max_share=1)
    np.testing.assert_allclose(small.roi()["marginal_roi"], usual.channels["marginal_roi"], rtol=1e-5)
    more = optimize(without_drift(small), what_if=(1.001 * pivot_spend(usual)).reset_index()).channels
    slopes = more["gain"] / (more["spend"] - more["reference_spend"])
    np.testing.assert_allclose(small.roi()["marginal_roi"], slopes, rtol=0.005)


@pytest.mark.parametrize("margin", [None, 0.2])
def test_extra_money_is_judged_on_what_it_returns(thinned, margin):
    doubled = 2 * pivot_spend(optimize(thinned), "reference_spend")[["search_S"]]
    plan = optimize(thinned, what_if=doubled.reset_index(), margin=margin)
    row, returns = plan.summary.iloc[0], plan.gain_draws["gain"] / (doubled.sum(axis=None) / 2)
    assert row["probability_of_gain"] == 1
    assert row["extra_spend"] == pytest.approx(doubled.sum(axis=None) / 2)
    assert row["extra_roi"] == pytest.approx(returns.mean())
    assert row["probability_of_payback"] == ((margin or 1) * returns > 1).mean()


def test_extra_money_does_not_earn_the_gain_from_moving_the_rest(thinned):
    usual, larger = (optimize(thinned, budget=budget) for budget in (None, "+1%"))
    assert usual.summary["extra_spend"].item() == 0
    assert usual.summary[["extra_roi", "probability_of_payback"]].isna().all(axis=None)
    marginal = larger.channels["marginal_roi"]
    assert marginal.min() < larger.summary["extra_roi"].item() < 1.02 * marginal.max()

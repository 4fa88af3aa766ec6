"""Plans keep their constraints, and are the best that the constraints allow."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import mixplan
from mixplan import InputError, optimize
from mixplan.planning.reference import forecast_reference
from tests.helpers import QUICK, ROLES, settings, world
from tests.model.helpers import without_drift

FREE = {"min_share": 0, "max_share": 100}


def totals(plan, column="spend"):
    return plan.allocations.groupby("channel")[column].sum()


def summary(plan):
    return plan.summary.iloc[0]


@pytest.fixture(scope="module")
def known(sample):
    return replace(sample, evidence=replace(sample.evidence, level_is_known=True))


@pytest.fixture(scope="module")
def usual(sample):
    return pd.Series(forecast_reference(sample.history, 0, 13).sum(1), sample.history.paid)


@given(st.integers(0, 10**6), st.integers(1, 20), st.sampled_from(["reference", "even"]))
def test_plans_on_s_shaped_models_hold_their_bounds_and_beat_random_splits(small, seed, weeks, timing):
    random = np.random.default_rng(seed)
    media = small.media.select(range(3), slice(40))
    scale = torch.tensor(random.lognormal(0, 0.7, (2, 3, 1, 1))).float()
    s_shaped = media.having(
        slope=media["slope"] * 3,
        ceiling=media["ceiling"] * scale[0],
        half_saturation=media["half_saturation"] * scale[1],
    )
    model = replace(small, media=s_shaped)
    low, high = random.uniform(0, 1), random.uniform(1, 3)
    plan = optimize(model, weeks, min_share=low, max_share=high, timing=timing)
    spend, reference = totals(plan), totals(plan, "reference_spend")
    assert spend.sum() == pytest.approx(reference.sum(), rel=1e-6)
    assert (spend / reference).between(low - 1e-5, high + 1e-5).all()
    # No random split within the bounds does better, in the timing that the search assumes for all of them.
    shares = random.dirichlet(np.full(3, 2.0), 20) * reference.sum()
    feasible = plan.limits.within(plan.limits.smallest, np.inf).spending(reference.sum())
    rivals = [plan.spend.sum(1), *map(feasible.nearest, shares)]
    own, *others = plan.response.exact(*map(plan.search.timetable.spend, rivals)).mean(-1).sum(-1)
    assert own >= max(others) * (1 - 1e-3)


def test_the_default_plan(sample, usual):
    plan = optimize(sample)
    rows, row = plan.allocations, summary(plan)
    assert len(rows) == 13 * 5
    assert rows["week"].min() == sample.history.weeks[-1] + pd.Timedelta(days=7)
    np.testing.assert_allclose(totals(plan, "reference_spend"), usual)
    assert row["budget"] == pytest.approx(usual.sum())
    assert (totals(plan) / usual).between(0.7 - 1e-6, 1.3 + 1e-6).all()
    assert row["gain_low"] < row["gain"] == pytest.approx(row["gain_from_reallocation"])
    assert row["gain_from_timing"] == row["gain_from_budget"] == 0
    assert "at its m" in row["binding"]
    assert plan.frontier["response"].is_monotonic_increasing
    assert "price_B and newsletter each at its mean" in plan.forecast["assumptions"][0]


def test_the_gain_is_the_difference_of_the_models_own_forecasts(sample):
    plan, weeks = optimize(sample), sample.history.next_weeks(13 + 12)

    def predicted(column):
        spend = plan.allocations.pivot(index="week", columns="channel", values=column)
        afterwards = pd.DataFrame(forecast_reference(sample.history, 13, 12).T, weeks[13:], sample.history.paid)
        return sample.predict(pd.concat([spend, afterwards]))["predicted"].sum()

    assert predicted("spend") - predicted("reference_spend") == pytest.approx(summary(plan)["gain"], rel=1e-4)


def test_history_replayed_as_a_plan_gives_back_its_contributions(small):
    small = without_drift(small)
    earlier = replace(small, history=small.history.head(91))
    spend = small.history.frame[small.history.paid].tail(13).reset_index()
    plan = optimize(earlier, what_if=spend)
    within = plan.response.exact(plan.spend, counted=13)[0].mean(1)
    parts = small.contributions().query("kind == 'paid'").groupby("component")["contribution"]
    np.testing.assert_allclose(within, parts.apply(lambda weeks: weeks.tail(13).sum()), rtol=1e-5)


def test_an_unreachable_budget_is_refused_with_the_range(sample, usual):
    with pytest.raises(InputError, match=f"{0.7 * usual.sum():,.0f} to {1.3 * usual.sum():,.0f}"):
        optimize(sample, budget=1e9)
    with pytest.raises(InputError, match="contradict"):
        optimize(sample, groups={"both": {"channels": ["tv_S", "ooh_S"], "min": 1e8}})


def test_without_bounds_funded_channels_have_equal_marginal_roi(sample):
    any_week = {name: {"weekly_min": 0} for name in sample.history.paid}
    channels = optimize(sample, **FREE, channels=any_week).channels
    funded = channels["marginal_roi"][channels["spend"] > 1]
    assert len(funded) > 1
    assert funded.max() / funded.min() < 1.02
    assert (channels["spend"] / channels["reference_spend"] - 1).abs().max() > 0.3


def test_a_paused_channel_stays_off_unless_given_money():
    frame = world().frame
    model = mixplan.fit(settings(model=QUICK), frame.assign(tv_S=frame["tv_S"].where(frame.index < 50, 0)))
    assert totals(optimize(model, **FREE))["tv_S"] == 0
    assert totals(optimize(model, channels={"tv_S": {"min": 20_000}}))["tv_S"] >= 20_000 - 0.1


def test_earlier_spend_carries_in_to_a_channel_that_is_forced_to_zero(sample):
    plan = optimize(sample, max_share=2, channels={"ooh_S": {"max": 0}})
    row = plan.channels.set_index("channel").loc["ooh_S"]
    assert row["spend"] == row["response"] == 0
    assert row["gain"] == pytest.approx(-row["reference_response"])
    assert plan.response.exact(plan.spend)[0, 0].mean() > 0


def test_frozen_means_the_same_money_and_gains_are_shown_apart(sample, usual):
    plan = optimize(sample, budget=1.1 * usual.sum(), channels={"tv_S": {"frozen": True}, "ooh_S": {"frozen": True}})
    row = summary(plan)
    np.testing.assert_allclose(totals(plan)[["tv_S", "ooh_S"]], usual[["tv_S", "ooh_S"]])
    assert min(row["gain_from_budget"], row["gain_from_reallocation"]) > 0
    assert row["gain_from_budget"] + row["gain_from_reallocation"] == pytest.approx(row["gain"])


def test_a_channel_with_no_effect_is_still_in_the_totals(small):
    ceiling = small.media["ceiling"] * torch.tensor([0, 1, 1])[:, None, None]
    plan = optimize(replace(small, media=small.media.having(ceiling=ceiling)), max_share=5)
    assert totals(plan).iloc[0] == pytest.approx(0.7 * totals(plan, "reference_spend").iloc[0])
    assert totals(plan).sum() == pytest.approx(summary(plan)["reference_budget"])


@pytest.mark.parametrize("timing", ["reference", "even", "optimized"])
def test_constraints_by_name(sample, usual, timing):
    weeks = sample.history.next_weeks(13)
    plan = optimize(
        sample,
        timing=timing,
        blackout=[(weeks[1] + pd.Timedelta(days=3)).date()],
        channels={"tv_S": {"committed": {weeks[4].date(): 30_000}}, "print_S": {"weekly_max": 30_000}},
        groups={"offline": {"channels": ["ooh_S", "print_S"], "min_share": 1.02}},
    )
    spend = plan.allocations.pivot(index="week", columns="channel", values="spend")
    assert not spend.iloc[1].any()
    assert spend["tv_S"].iloc[4] >= 30_000 - 0.1
    assert spend["print_S"].max() <= 30_000 + 0.1
    assert spend[["ooh_S", "print_S"]].sum(axis=None) >= 1.02 * usual[["ooh_S", "print_S"]].sum() - 1
    assert spend.sum(axis=None) == pytest.approx(usual.sum())


def test_optimised_timing_gains_more_and_stays_within_what_was_seen(sample):
    plan = optimize(sample, timing="optimized")
    assert summary(plan)["gain"] > summary(optimize(sample))["gain"]
    assert summary(plan)["gain_from_timing"] > 0
    assert not plan.allocations["beyond_seen"].any()
    assert optimize(sample, budget=6e6, **FREE).allocations["beyond_seen"].any()


def test_movement_from_the_last_plan_is_limited(sample):
    last = optimize(sample, min_share=1, max_share=1)
    moved = totals(optimize(sample, max_move=0.05, last_plan=last)) / totals(last) - 1
    assert moved.abs().max() == pytest.approx(0.05, abs=1e-5)


def test_a_channel_that_the_last_plan_switched_off_comes_back_step_by_step(sample, usual):
    last = optimize(sample, min_share=1, max_share=2, channels={"search_S": {"max": 0}})
    again = optimize(sample, max_move=0.1, max_share=2, last_plan=last)
    assert totals(again)["search_S"] == pytest.approx(0.1 * usual["search_S"])
    with pytest.raises(InputError, match="`max_move` keeps .*search_S.* within 10% of the last plan"):
        optimize(sample, budget=1.25 * usual.sum(), max_move=0.1, max_share=2, last_plan=last)


def test_a_cautious_plan_has_the_better_lower_tail(sample):
    bold, careful = (summary(optimize(sample, risk=risk, **FREE)) for risk in ("expected", "cautious"))
    assert careful["gain_low"] > bold["gain_low"]
    assert careful["gain"] < bold["gain"]


def test_curves_alone_agree_with_the_model_on_a_long_even_plan(sample):
    on_model, on_curves = (
        totals(optimize(sample, 104, timing="even", optimizer=optimizer)) for optimizer in ("model", "curves")
    )
    assert (on_model - on_curves).abs().sum() < 0.03 * on_model.sum()


def test_goals_that_size_the_budget(known):
    for goal in ({"goal": "max_profit", "margin": 0.8}, {"goal": "target_marginal_roi", "target": 1.25}):
        any_week = {name: {"weekly_min": 0} for name in known.history.paid}
        channels = optimize(known, **goal, **FREE, channels=any_week).channels
        np.testing.assert_allclose(channels["marginal_roi"][channels["spend"] > 1], 1.25, rtol=0.02)
    assert summary(optimize(known, goal="target_roi", target=2.2, **FREE))["roi"] == pytest.approx(2.2, rel=0.005)
    target = optimize(known).forecast["predicted"].sum() * 1.01
    plan = optimize(known, goal="target_kpi", target=target, **FREE)
    assert plan.forecast["predicted"].sum() == pytest.approx(target, rel=1e-3)
    with pytest.raises(InputError, match="out of reach. Within the bounds, the best plans give"):
        optimize(known, goal="target_roi", target=50)


def test_a_cost_per_conversion_is_held():
    frame = world().frame
    model = mixplan.fit(settings({"kpi_type": "conversions"}, model=QUICK), frame.assign(revenue=frame["revenue"] / 80))
    cost = 1.2 / summary(optimize(model))["roi"]
    row = summary(optimize(model, goal="target_cost_per_conversion", target=cost, **FREE))
    assert row["budget"] / row["response"] == pytest.approx(cost, rel=0.005)


def test_sizing_is_refused_where_the_level_of_roi_rests_on_the_prior():
    frame = world().frame
    steady = 30_000 * np.random.default_rng(0).lognormal(0, 0.01, (104, 3))
    model = mixplan.fit(settings(), frame.assign(**pd.DataFrame(steady, columns=ROLES["paid"])))
    with pytest.raises(InputError, match="rests on the default prior"):
        optimize(model, goal="max_profit", margin=0.5)


def test_a_what_if_file_is_read_like_the_data(sample, tmp_path):
    weeks = sample.history.next_weeks(4)
    (tmp_path / "mine.csv").write_text("Week;TV_S\n" + "".join(f"{week:%d.%m.%Y};12.500,50\n" for week in weeks))
    plan = optimize(sample, goal="what_if", file=tmp_path / "mine.csv")
    assert totals(plan)["tv_S"] == 4 * 12_500.5
    assert totals(plan)["ooh_S"] == totals(plan, "reference_spend")["ooh_S"]
    with pytest.raises(InputError, match="exactly the 4 weeks"):
        optimize(sample, what_if=pd.DataFrame({"week": weeks.delete(1), "tv_S": 1.0}))


def test_spend_without_a_kpi_yet_carries_into_the_plan():
    frame = world().frame
    frame.loc[102:, "revenue"] = np.nan
    quiet, loud = (
        mixplan.fit(settings(model=QUICK), frame.assign(**frame[ROLES["paid"]].mask(frame["revenue"].isna(), spend)))
        for spend in (0, 90_000)
    )
    nothing = pd.DataFrame({"week": loud.history.next_weeks(1), **dict.fromkeys(ROLES["paid"], 0.0)})
    forecasts = [optimize(model, what_if=nothing).forecast.iloc[0] for model in (quiet, loud)]
    assert len(loud.fit()) == 102
    assert forecasts[1]["week"] == frame["DATE"].iloc[-1] + pd.Timedelta(days=7)
    assert forecasts[1]["predicted"] > forecasts[0]["predicted"]


def test_a_long_what_if_needs_no_rows_of_zero(sample):
    plan = optimize(sample)
    again = optimize(sample, what_if=plan.allocations.query("spend > 0"))
    assert summary(again)["gain"] == pytest.approx(summary(plan)["gain"])


@pytest.mark.parametrize(
    "mistake",
    [{"last_plan": pd.DataFrame()}, {"what_if": "absent.csv"}, {"goal": "max_profit", "margin": 40}, {"wekes": 3}],
)
def test_mistaken_arguments_get_a_message(known, mistake):
    with pytest.raises(InputError):
        optimize(known, **mistake)

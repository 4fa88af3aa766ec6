"""ROI by period, due-to and reviews: they add up, and they agree with the simulator and with the planner."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mixplan
from mixplan import InputError
from tests.helpers import QUICK, ROLES, settings, world
from tests.model.helpers import without_drift

FRAME = world().frame
YEARS = FRAME.groupby(FRAME["DATE"].dt.year)


def with_settings(fitted, data=None, **sections):
    return replace(fitted, history=replace(fitted.history, settings=settings(data, **sections)))


@pytest.mark.parametrize("by", ["month", "quarter", "year"])
def test_periods_add_up_to_the_whole(small, by):
    sums = small.roi(by=by).groupby("channel")[["spend", "contribution"]].sum()
    np.testing.assert_allclose(sums, small.roi()[["spend", "contribution"]], rtol=1e-5)


def test_an_effect_counts_for_the_period_of_its_spend():
    frame = FRAME.assign(burst=np.where(FRAME["DATE"] == "2022-03-28", 400_000.0, 0))
    model = mixplan.fit(settings({"paid": [*ROLES["paid"], "burst"]}), frame, accept_data=True)
    burst = model.roi(by="quarter").query("channel == 'burst'").set_index("period")
    assert list(burst.index[burst["contribution"] > 0]) == ["2022-Q1"]
    assert burst["roi"]["2022-Q1"] == pytest.approx(model.roi().set_index("channel")["roi"]["burst"], rel=1e-4)


def test_a_first_year_of_one_week_is_not_credited_with_earlier_spend():
    frame = FRAME.assign(DATE=pd.date_range("2021-12-27", periods=len(FRAME), freq="7D"), steady=5000.0)
    model = mixplan.fit(settings({"paid": [*ROLES["paid"], "steady"]}), frame, accept_data=True)
    years = model.roi(by="year").query("channel == 'steady'").set_index("period")["roi"]
    assert years["2021"] == pytest.approx(years["2022"], rel=0.2)


def test_the_last_spend_has_more_to_come(small):
    months = small.roi(by="month")
    nothing = pd.DataFrame({"week": small.history.next_weeks(12), **dict.fromkeys(ROLES["paid"], 0.0)})
    tail = mixplan.optimize(small, what_if=nothing).response.exact(np.zeros((3, 12)), counted=12)[0].mean(1)
    np.testing.assert_allclose(months.groupby("channel")["contribution_to_come"].sum(), tail, rtol=1e-4)


def test_groups_take_the_place_of_their_channels_and_have_profit(small):
    model = with_settings(small, {"margin": 0.25})
    grouped = model.roi(by="year", groups={"digital": ["search_S", "social_S"]}).set_index(["period", "channel"])
    digital, alone = (
        grouped.loc["2022", "digital"],
        model.roi(by="year").query("period == '2022' and channel != 'tv_S'"),
    )
    assert digital["roi"] == pytest.approx(
        alone["contribution"].sum() / YEARS[["search_S", "social_S"]].sum().loc[2022].sum()
    )
    assert (digital["profit"], digital["break_even_roi"]) == (
        pytest.approx(digital["contribution"] / 4 - digital["spend"]),
        4,
    )
    assert digital["profit_high"] - digital["profit_low"] < (alone["profit_high"] - alone["profit_low"]).sum()
    assert list(model.roi(groups={"brand": ["tv_S"]})["channel"]) == ["brand", "search_S", "social_S"]


def test_a_due_to_adds_up_to_the_actual_change(small):
    changes = small.explain("2022", against=2021)
    assert changes["change"].sum() == pytest.approx(YEARS["revenue"].sum().diff().iloc[-1])
    parts = small.contributions().assign(year=lambda rows: rows["week"].dt.year)
    expected = parts.pivot_table("contribution", "component", "year", "sum").diff(axis=1)[2022]
    np.testing.assert_allclose(
        changes.groupby("component")["change"].sum()[["tv_S", "events", "season"]],
        expected[["tv_S", "events", "season"]],
        rtol=1e-4,
    )
    longer = small.explain("2022-1", against="2022-02").set_index("component")["change"]
    assert longer["number of weeks"] == pytest.approx(FRAME["revenue"].mean(), rel=0.3)


def test_working_better_is_told_from_spending_more(small):
    steady = without_drift(small)
    assert steady.explain("Q3 2022").query("part == 'working'")["change"].abs().max() < 1
    # Search's second year repeats the first at half the price, so it spends no more.
    frame = small.history.frame.assign(search_S=20_000.0, seen=np.repeat([20_000.0, 40_000.0], 52))
    history = replace(small.history, frame=frame, settings=settings(channels={"search_S": {"exposure": "seen"}}))
    search = replace(steady, history=history).explain("2022-Q3").query("component == 'search_S'").set_index("part")
    assert abs(search["change"]["spending"]) < 1 < 10_000 < search["change"]["working"]


def test_context_counts_from_off_or_from_a_stated_level():
    frame = FRAME.assign(promo=(FRAME["events"] == "sale") * 1.0, events=np.where(FRAME.index % 3, "open", "none"))
    model = mixplan.fit(settings({"context": ["price_B", "promo", "events"]}, model=QUICK), frame)
    by_week = model.contributions().pivot(index="week", columns="component", values="contribution").reset_index()
    assert not by_week["promo"][frame["promo"] == 0].any()
    assert not by_week["events"][frame["events"] == "none"].any()
    assert by_week["promo"].sum() > 100_000
    stated = with_settings(
        model, {"context": ["price_B", "promo", "events"]}, model={"reference_levels": {"price_B": 1.2}}
    )
    again = stated.contributions()
    assert again.query("component == 'price_B'")["contribution"].min() > 0  # every price was below that
    np.testing.assert_allclose(again.groupby("week")["contribution"].sum(), model.fit()["fitted"])


def test_a_plan_that_was_followed_gains_what_the_same_model_promised(small):
    model = without_drift(small)
    earlier = replace(model, history=model.history.head(91))
    plan = mixplan.optimize(earlier, what_if=FRAME[["DATE", *ROLES["paid"]]].tail(13))
    found = model.review(plan).iloc[0]
    assert (found["followed"], found["observed_weeks"]) == (1, 13)
    assert found["estimated_gain"] == found["gain_if_followed"]
    assert abs(found["estimated_gain"] - found["promised_gain"]) < 0.03 * (
        found["estimated_gain_high"] - found["estimated_gain_low"]
    )

    usual = mixplan.optimize(earlier).allocations.pivot(index="week", columns="channel", values="reference_spend")
    frame = model.history.frame.copy()
    frame.loc[usual.index, usual.columns] = usual
    ignored = replace(model, history=replace(model.history, frame=frame)).review(mixplan.optimize(earlier)).iloc[0]
    assert (ignored["followed"], ignored["estimated_gain"]) == (0, 0)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.roi(by="week"), "month"),
        (lambda model: model.roi(groups={"brand": ["tv"]}), "did you mean 'tv_S'"),
        (lambda model: model.roi(groups={"a": ["tv_S"], "b": ["tv_S"]}), "more than one group"),
        (lambda model: model.roi(groups={"brand": "tv_S"}), "a list"),
        (lambda model: model.explain("2021"), "no week of 2020"),
        (lambda model: model.explain("last year"), "not a year"),
        (lambda model: with_settings(model, {"fiscal_year_start": 4}).explain("2022"), "Write FY2022"),
        (lambda model: model.review(mixplan.optimize(model)), "none of the plan's weeks"),
    ],
)
def test_mistakes_get_a_message(small, ask, message):
    with pytest.raises(InputError, match=message):
        ask(small)

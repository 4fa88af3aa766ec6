"""Plans for any dates, made midway, by quarter, and with what is known to be coming."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

import mixplan
from mixplan import InputError, optimize
from mixplan.model.prices import prices
from mixplan.periods import period_of
from tests.helpers import QUICK, ROLES, settings, world

FRAME = world().frame  # which ends with the week of 26 December 2022
NEXT_YEAR = {"start": date(2023, 1, 1), "end": date(2023, 12, 31)}
BEGUN = {"start": date(2022, 10, 1), "end": date(2023, 3, 31)}
SPENT = FRAME[FRAME["DATE"] >= "2022-10-01"]


def wide(plan, column="spend"):
    return plan.allocations.pivot(index="week", columns="channel", values=column)


def summary(plan):
    return plan.summary.iloc[0]


@pytest.fixture(scope="module")
def priced():
    """Search costs half as much again from October to December."""
    impressions = FRAME["search_S"] * np.where(FRAME["DATE"].dt.quarter == 4, 100 / 1.5, 100)
    return mixplan.fit(
        settings(model=QUICK, channels={"search_S": {"exposure": "seen"}}), FRAME.assign(seen=impressions)
    )


def test_fiscal_periods_are_named_by_the_year_in_which_they_end():
    weeks = pd.DatetimeIndex(["2027-03-29", "2027-04-05", "2028-01-31"])
    assert list(period_of(weeks, "quarter", 4)) == ["FY2027-Q4", "FY2028-Q1", "FY2028-Q4"]
    assert list(period_of(weeks, "quarter", 1)) == ["2027-Q1", "2027-Q2", "2028-Q1"]


def test_a_later_plan_follows_the_reference_or_the_standing_plan(small):
    standing = optimize(small, what_if=pd.DataFrame({"week": small.history.next_weeks(13), "tv_S": 0.0}))
    dates = {"start": date(2023, 4, 1), "end": date(2023, 6, 30)}
    for before, lead_in in (("reference", "reference_spend"), ("standing_plan", "spend")):
        plan = optimize(small, **dates, before=before, last_plan=standing)
        assert list(wide(plan).index[[0, -1]]) == [pd.Timestamp("2023-04-03"), pd.Timestamp("2023-06-26")]
        predicted = small.predict(pd.concat([wide(standing, lead_in), wide(plan)]))["predicted"].tail(13)
        np.testing.assert_allclose(plan.forecast["predicted"], predicted, rtol=1e-6)
    half_year = wide(optimize(small, 26), "reference_spend")["search_S"]
    np.testing.assert_allclose(wide(plan, "reference_spend")["search_S"], half_year[13:])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"start": "2023-06-01", "end": "2023-05-01"}, "before `start`"),
        ({"start": "2022-01-01", "end": "2022-06-30"}, "has ended"),
        ({"start": "2024-12-01", "weeks": 13}, "104 weeks beyond"),
        ({"start": "2019-01-01", "end": "2023-06-30"}, "before the data"),
        ({"start": "2023-05-02", "end": "2023-05-04"}, "no week"),
        ({"budget": "120%"}, "or a change such as"),
        ({**NEXT_YEAR, "quarters": {"2024-Q1": 1}}, "the plan's quarters are 2023-Q1"),
        ({"quarters": {"2023-Q1": 1e6}, "budget": 2e6}, "come to 1,000,000"),
    ],
)
def test_impossible_dates_and_budgets_get_a_message(small, keys, message):
    with pytest.raises(InputError, match=message):
        optimize(small, **keys)


@pytest.mark.parametrize("change", [20, -10, 60])
def test_a_budget_may_be_relative(small, change):
    row = summary(optimize(small, budget=f"{change:+}%"))
    assert row["budget"] == pytest.approx(row["reference_budget"] * (1 + change / 100))


@pytest.mark.parametrize("timing", ["reference", "optimized"])
def test_quarters_keep_their_own_budgets(small, timing):
    quarters = {"2023-Q1": 500_000, "2023 q3": 1_000_000}
    plan = optimize(small, **NEXT_YEAR, budget=3_200_000, quarters=quarters, timing=timing)
    spend = wide(plan).sum(axis=1)
    by_quarter = spend.groupby(spend.index.quarter).sum()
    np.testing.assert_allclose([by_quarter[1], by_quarter[3], spend.sum()], [500_000, 1_000_000, 3_200_000], rtol=1e-6)
    np.testing.assert_allclose(plan.by("quarter").groupby("period")["spend"].sum(), by_quarter)
    months = plan.forecast_by("month")
    assert (len(months), months["predicted"].sum()) == (12, pytest.approx(plan.forecast["predicted"].sum()))


def test_midway_what_was_spent_is_deducted_and_the_target_is_judged(small):
    spent, cap = SPENT[ROLES["paid"]].sum(), SPENT["search_S"].sum() + 100_000
    plan = optimize(small, **BEGUN, budget=spent.sum() + 700_000, channels={"search_S": {"max": cap}}, max_share=3)
    row = summary(plan)
    assert (row["weeks"], row["elapsed_weeks"]) == (13, 13)
    np.testing.assert_allclose([row["spent"], row["budget"]], [spent.sum(), 700_000])
    assert wide(plan)["search_S"].sum() <= 100_000.1

    expected = SPENT["revenue"].sum() + optimize(small).forecast["predicted"].sum()
    outlooks = pd.concat(optimize(small, **BEGUN, kpi_target=share * expected).outlook for share in (0.9, 1, 1.1))
    np.testing.assert_allclose(outlooks["period_kpi"], expected, rtol=1e-6)
    np.testing.assert_allclose(outlooks["probability_of_target"], [1, 0.5, 0], atol=0.06)


def test_a_budget_that_is_used_up_or_hardly_touched_is_still_planned(small):
    spent = SPENT[ROLES["paid"]].sum(axis=None)
    assert summary(optimize(small, **BEGUN, budget=spent / 2))["budget"] == 0
    assert summary(optimize(small, **BEGUN, budget=spent + 3e6))["budget"] == pytest.approx(3e6)


def test_a_calendar_moves_the_forecast_as_the_same_columns_of_predict_do(small):
    weeks = small.history.next_weeks(13)
    calendar = pd.DataFrame({"DATE": weeks[[2, 5]] + pd.Timedelta(days=2), "events": "SALE", "price_B": [0.9, None]})
    plan = optimize(small, calendar=calendar)
    future = wide(plan).assign(events=np.where(weeks.isin(weeks[[2, 5]]), "sale", "na"))
    future.loc[weeks[2], "price_B"] = 0.9
    np.testing.assert_allclose(plan.forecast["predicted"], small.predict(future)["predicted"], rtol=1e-6)
    assert (plan.forecast["predicted"] - optimize(small).forecast["predicted"])[[2, 5]].min() > 10_000
    assert "calendar" in plan.forecast["assumptions"][2]


def test_future_rows_of_the_source_are_a_calendar():
    coming = pd.DataFrame({"DATE": pd.date_range("2023-01-02", periods=3, freq="7D"), "events": [None, "sale", None]})
    coming["cost_tv_S"] = [2.0, None, None]
    with_rows, without = (mixplan.fit(settings(model=QUICK), rows) for rows in (pd.concat([FRAME, coming]), FRAME))
    np.testing.assert_allclose(
        *(plan.forecast["predicted"] for plan in (optimize(with_rows), optimize(without, calendar=coming)))
    )


def test_dear_weeks_buy_less_and_get_less(small):
    weeks = small.history.next_weeks(13)
    dear = pd.DataFrame({"week": weeks, "cost_search_S": 2.0})
    halved = wide(optimize(small), "reference_spend")[["search_S"]].div(2).reset_index()
    at_twice_the_price = optimize(small, what_if=halved.assign(search_S=2 * halved["search_S"]), calendar=dear)
    np.testing.assert_allclose(
        at_twice_the_price.channels["response"], optimize(small, what_if=halved).channels["response"]
    )
    search = wide(optimize(small, calendar=dear.head(6), timing="optimized"))["search_S"]
    assert search[:6].mean() < search[6:].mean()


def test_the_default_cost_follows_last_years_season(priced):
    ahead = prices(priced.history, 104 + 52)[0, 104:]
    assert ahead[45] / ahead[20] == pytest.approx(1.5, rel=0.03)


def test_a_what_if_uses_its_context_and_exposure(priced):
    spend = pd.DataFrame({"week": priced.history.next_weeks(4), "search_S": 30_000.0, "tv_S": 0.0, "social_S": 0.0})
    given = spend.assign(seen=5e6, events="sale")
    np.testing.assert_allclose(
        optimize(priced, what_if=given).forecast["predicted"], priced.predict(given)["predicted"], rtol=1e-6
    )


@pytest.mark.parametrize(
    ("table", "column", "message"),
    [
        ("what_if", {"tv_S": 1.0, "radio": 5000.0}, "column 'radio'"),
        ("calendar", {"cost_tv": 1.1}, "did you mean 'cost_tv_S'"),
        ("calendar", {"tv_S": 1000.0}, "Spend goes in a what-if"),
        ("calendar", {"cost_tv_S": 120.0}, "1.2 is a fifth dearer"),
        ("calendar", {"events": "parade"}, "has never been 'parade'"),
        ("calendar", {"price_B": 99.0}, "units of the data"),
        ("calendar", {"price_B": "low"}, "holds numbers"),
    ],
)
def test_a_column_is_used_or_refused(small, table, column, message):
    with pytest.raises(InputError, match=message):
        optimize(small, **{table: pd.DataFrame({"week": small.history.next_weeks(4), **column})})


def test_profit_is_shown_and_a_profit_goal_is_judged_on_it(small):
    known = replace(small, evidence=replace(small.evidence, level_is_known=True))
    row = summary(optimize(known, goal="max_profit", margin=0.2))
    assert row["profit_gain"] == pytest.approx(0.2 * row["gain"] - (row["budget"] - row["reference_budget"]))
    assert row["gain"] < 0 < row["profit_gain_low"]
    assert row["probability_of_gain"] > 0.95
    assert np.isnan(summary(optimize(small))["profit_gain"])


@pytest.mark.parametrize("engine", [{}, QUICK], ids=["bayesian", "ridge"])
def test_a_channel_that_never_ran_is_planned_as_an_assumption(engine):
    model = mixplan.fit(settings(model=engine, channels={"podcast": {"like": "search_S", "roi": [4, 9]}}), FRAME)
    assert mixplan.judge(model).channels.set_index("channel")["evidence"]["podcast"] == "assumed"
    channels = optimize(model).channels.set_index("channel")
    assert 0 < channels["spend"]["podcast"] <= 0.3 * channels["reference_spend"]["search_S"] + 1
    assert list(channels.index[channels["is_assumed"]]) == ["podcast"]
    as_search = pd.DataFrame({"week": model.history.next_weeks(104), "podcast": FRAME["search_S"]})
    found = optimize(model, what_if=as_search).channels.set_index("channel").loc["podcast"]
    ends = np.array([found["gain_low"], found["gain_high"]]) / found["spend"]
    np.testing.assert_allclose(ends, [4, 9], rtol=0.05)


def test_calendars_by_day_and_by_month(small):
    def coming(**columns):
        return optimize(small, calendar=pd.DataFrame(columns)).periods[0].history.coming

    weekend = coming(DATE=["2023-01-06", "2023-01-07", "2023-01-08", "2023-01-09"], events="sale", price_B=0.86).values
    usual = FRAME["price_B"].tail(13).mean()
    assert list(weekend["events"]) == ["sale", "sale"]
    np.testing.assert_allclose(weekend["price_B"], [(3 * 0.86 + 4 * usual) / 7, (0.86 + 6 * usual) / 7])
    monthly = coming(DATE=["2023-01-01", "2023-02-01"], cost_tv_S=["+20%", "-10%"]).costs
    np.testing.assert_allclose(monthly["tv_S"], [1.2] * 5 + [0.9] * 4)
    with pytest.raises(InputError, match="a month or a week"):
        coming(DATE=["2023-01", "2023-02"], cost_tv_S=1.1)


@pytest.mark.parametrize("left_over", [0, 5000])
def test_a_quarter_may_take_nearly_all_of_the_budget(small, left_over):
    plan = optimize(small, 26, 2e6 + left_over, quarters={"2023-Q1": 2e6}, channels={"tv_S": {"weekly_max": 30_000}})
    np.testing.assert_allclose(plan.by("quarter").groupby("period")["spend"].sum(), [2e6, left_over], atol=1)

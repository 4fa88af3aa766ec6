"""A request is honoured as it was meant, or refused."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

import mixplan
from mixplan import InputError, optimize
from mixplan.schemas.request import Amount, Flight, QuarterBudget, scenario_request
from mixplan.tables import plan_tables
from tests.helpers import QUICK, ROLES, regions, settings, world

NO_ROWS = dict.fromkeys(("quarters", "freeze", "floor", "cap", "weekly_min", "min_flight"), ()) | {"what_if": None}


def test_a_quarter_cannot_spend_more_than_is_left_of_the_budget(small):
    spent = world().frame.query("DATE >= '2022-10-01'")[ROLES["paid"]].sum(axis=None)
    period = {"start": date(2022, 10, 1), "end": date(2023, 3, 31), "budget": spent + 600_000}
    over, within = (optimize(small, **period, quarters={"2023-Q1": money}).summary.iloc[0] for money in (1e6, 5.5e5))
    assert (over["budget"], within["budget"]) == pytest.approx((600_000, 550_000))
    assert "2023-Q1" in over["binding"]
    assert "2023-Q1" not in within["binding"]


@pytest.mark.parametrize("change", ["+1000000", "-200000", "− 1e5"])
def test_a_signed_amount_is_a_change_from_the_reference(small, change):
    row = optimize(small, budget=change).summary.iloc[0]
    assert row["budget"] - row["reference_budget"] == pytest.approx(float(change.replace("− ", "-")))


@pytest.mark.parametrize(
    "keys", [{"budget": "-1e9"}, {"quarters": {"2023-Q1": "+900000"}}, {"channels": {"tv_S": {"min": "+5000"}}}]
)
def test_a_change_that_cannot_be_made_is_refused(small, keys):
    with pytest.raises(InputError):
        optimize(small, **keys)


@pytest.mark.parametrize(
    ("field", "rows"),
    [
        *((name, [Amount(channel="tv_S", spend=value) for value in (1, 2)]) for name in ("floor", "cap", "weekly_min")),
        ("min_flight", [Flight(channel="tv_S", weeks=value) for value in (1, 2)]),
        ("quarters", [QuarterBudget(quarter="2027-Q1", budget=value) for value in (1, 2)]),
    ],
)
def test_a_repeated_row_is_refused_unless_it_agrees(field, rows):
    with pytest.raises(InputError, match=field):
        scenario_request(**NO_ROWS | {field: rows})
    assert scenario_request(**NO_ROWS | {field: [rows[0]] * 2}) == scenario_request(**NO_ROWS | {field: rows[:1]})


def test_no_money_moves_between_markets_if_that_is_forbidden():
    models = mixplan.fit_markets(settings({"market": "region"}, model=QUICK), regions(2))
    joint = optimize(models).summary
    assert (joint["budget"] / joint["reference_budget"] - 1).abs().max() > 0.01
    for growth in (1, 1.1):
        budget = None if growth == 1 else growth * joint["budget"].sum()
        apart = optimize(models, budget=budget, across_markets=False).summary
        np.testing.assert_allclose(apart["budget"], growth * apart["reference_budget"], rtol=1e-6)


def scale_last_weeks(model, **factors):
    frame = model.history.frame.copy()
    frame.loc[frame.index[-20:], [*factors]] *= pd.Series(factors)
    return replace(model, history=replace(model.history, frame=frame))


def test_max_move_follows_a_reference_that_has_moved_further(small):
    last = optimize(small)
    plan = optimize(scale_last_weeks(small, search_S=2, social_S=2), max_move=0.1, last_plan=last)
    np.testing.assert_allclose(plan.channels["spend"], 1.1 * last.channels["spend"], rtol=1e-5)


def test_max_move_neither_funds_a_stopped_channel_nor_throttles_a_started_one(small):
    stopped = optimize(scale_last_weeks(small, search_S=0), max_move=0.1, last_plan=optimize(small))
    assert stopped.channels.set_index("channel")["spend"]["search_S"] == 0
    started = optimize(small, max_move=0.1, last_plan=stopped).channels.set_index("channel").loc["search_S"]
    assert started["spend"] >= 0.7 * started["reference_spend"] - 1


def test_a_business_that_has_stopped_all_spend_gets_an_empty_plan(small):
    model = scale_last_weeks(small, tv_S=0, search_S=0, social_S=0)
    assert plan_tables(optimize(model))["plans"]["budget"].item() == 0
    assert "chance_of_gain" not in set(mixplan.judge(model).tests["test_name"])

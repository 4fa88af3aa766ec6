"""How far to change a channel's spend in the treated regions, and for how long: each choice's power, cost and worth."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import norm

from mixplan.experiments.design import Design
from mixplan.history import QUARTER, YEAR
from mixplan.model.effects import carry_over
from mixplan.model.fitted import Model
from mixplan.planning.given import Given
from mixplan.planning.planner import make_plan
from mixplan.planning.reference import forecast_reference
from mixplan.planning.response import Response
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.defaults import Z90
from mixplan.schemas.problems import InputError
from mixplan.schemas.scenario import Scenario

CHANGES = (-1.0, -0.5, 0.5, 1.0, 2.0)  # of the usual spend, in the treated regions
LENGTHS = (2, 4, 6, 8)  # weeks
CARRIED, LONGEST_WAIT = 0.9, 4  # the share of the effect that is waited for after the test, and the most weeks for that


def size_test(model: Model, design: Design, channel: str | None) -> pd.DataFrame:
    """A row for each choice, with the best first. By default for the channel whose uncertainty costs the plan most.

    Cost and worth are in units of the KPI. The cost sets the test's money against what the plan gets for money at the
    margin. The worth is a year of what the channel's uncertainty costs, times the share of it that the test removes.
    """
    history = model.history
    plan = make_plan([model], Scenario(), Given(is_trial=True))
    channels = plan.channels.set_index("channel")
    channel = channel or channels["uncertainty_cost"].idxmax()
    if channel not in history.paid:
        raise InputError(f"There is no paid channel {channel!r}{did_you_mean(channel, history.paid)}.")
    line = history.paid.index(channel)
    if not (usual := forecast_reference(history, 0, QUARTER)[line].mean()):
        raise InputError(f"{channel!r} has no spend under business as usual next quarter, so there is none to change.")
    so_far = carry_over.weights(model.media.select([line]))[0].mean(0).cumsum(0).numpy()
    wait = min(int((so_far < CARRIED).sum()), LONGEST_WAIT)
    weekly_kpi = history.kpi[history.fitted][-YEAR:].mean()
    at_the_margin = np.average(channels["marginal_roi"].fillna(0), weights=channels["spend"]) / history.kpi_value
    response, steady, rows = Response.of([model], plan.periods).of_line(line), np.full((1, QUARTER), usual), []
    for weeks, change in product(LENGTHS, CHANGES):
        changed = steady * np.where(np.arange(QUARTER) < weeks, 1 + change, 1)
        (measured, whole) = (
            design.share * np.subtract(*response.exact(changed, steady, counted=counted))[0]
            for counted in (weeks + wait, None)
        )
        error = design.relative_error(7 * (weeks + wait)) * design.share * weekly_kpi * (weeks + wait)
        spend_change = design.share * change * usual * weeks
        rows.append(
            {
                "channel": channel,
                "kind": "holdout" if change < 0 else "heavy-up",
                "change": change,
                "weeks": weeks,
                "weeks_after": wait,
                "spend_change": spend_change,
                "weekly_spend": usual + spend_change / weeks,
                "expected_lift": measured.mean(),
                "power": norm.cdf(np.abs(measured) / error - Z90).mean(),
                "cost": at_the_margin * spend_change - whole.mean(),
                "worth": YEAR
                / QUARTER
                * channels["uncertainty_cost"][channel]
                * measured.var()
                / (measured.var() + error**2),
            }
        )
    options = pd.DataFrame(rows)
    # No test is taken to pay for itself, since only the model that it is to check says so.
    order = pd.DataFrame(
        {"power": options["power"].clip(upper=design.power), "net": options["worth"] - options["cost"].clip(lower=0)}
    )
    return options.loc[order.sort_values(["power", "net"], ascending=False).index].reset_index(drop=True)

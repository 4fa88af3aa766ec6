"""The optimiser on curves that are given by hand, with no model behind them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor

from mixplan.model.effects.saturation import hill
from mixplan.model.threads import one_thread
from mixplan.planning.aim import Aim, expected
from mixplan.planning.limits import TOLERANCE, Limits
from mixplan.planning.pieces import Pieces
from mixplan.planning.polish import Candidate, outcome_of, polish
from mixplan.schemas.base import Section
from mixplan.schemas.defaults import MAX_SHARE, MIN_SHARE
from mixplan.schemas.problems import InputError
from mixplan.schemas.scenario import Scenario
from mixplan.words import amount

NO_LIMIT = 1e12  # as a share; infinity times no spend would not be a number


class Curve(Section):
    """Weekly response = ceiling x Hill(weekly spend). `spend` is today's."""

    ceiling: NonNegativeFloat
    slope: PositiveFloat
    half_saturation: PositiveFloat
    spend: NonNegativeFloat


class Curves(Section):
    curves: dict[str | int, Curve] = Field(min_length=1)


def optimize_curves(
    curves: Mapping[str, Curve], budget: float | None = None, min_share: float = MIN_SHARE, max_share: float = MAX_SHARE
) -> pd.DataFrame:
    """Split one week's budget, by default today's: channel, spend, reference_spend, response, reference_response.

    The frame's `attrs["outcome"]` says whether the split is proven best.
    """
    checked = Curves.parse({"curves": curves}, "optimize_curves").curves
    max_share = NO_LIMIT if max_share == np.inf else max_share
    asked = Scenario.parse({"budget": budget, "min_share": min_share, "max_share": max_share}, "optimize_curves")
    given = pd.DataFrame([curve.model_dump() for curve in checked.values()])
    today = given["spend"].to_numpy(float, copy=True)
    if isinstance(asked.budget, str):
        raise InputError("`optimize_curves` needs the budget as an amount.")
    budget = float(today.sum()) if asked.budget is None else asked.budget
    low, high = asked.min_share * today, asked.max_share * today
    if not low.sum() * (1 - TOLERANCE) <= budget <= high.sum() * (1 + TOLERANCE):
        allowed = f"{amount(low.sum())} to {amount(high.sum())}"
        raise InputError(f"A budget of {amount(budget)} is outside what the bounds allow: {allowed}.")
    limits = Limits([*curves], low, high).spending(budget)
    ceiling, half, slope = torch.tensor(given[["ceiling", "half_saturation", "slope"]].to_numpy(float).T)

    def response(spend: Tensor) -> Tensor:
        return (ceiling * hill(spend, half, slope))[:, None]

    def worth(candidate: Candidate) -> float:
        return float(response(torch.tensor(candidate.totals)).sum()) if limits.hold(candidate.totals) else -np.inf

    with one_thread():
        found = Pieces.of(response, limits, half.numpy()).best(limits, Aim())
        assert found is not None  # the budget is within the bounds
        polished = polish(response, expected, limits, Aim(), found.totals)
    others = Candidate(found.totals, "optimal on straight-line pieces"), Candidate(today, "the reference is best")
    best = max(polished, *others, key=worth)
    after, before = (response(torch.tensor(spend))[:, 0].numpy() for spend in (best.totals, today))
    columns = {"spend": best.totals, "reference_spend": today, "response": after, "reference_response": before}
    table = pd.DataFrame({"channel": [*curves], **columns})
    table.attrs["outcome"] = outcome_of(found, best.outcome)
    return table

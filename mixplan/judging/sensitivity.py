"""What becomes of a model's ROI, and of its default plan, under a variant."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixplan.model.fitted import Model
from mixplan.planning.plan import Plan
from mixplan.planning.response import Response
from mixplan.schemas.defaults import MAX_SHARE, MIN_SHARE

NOTICEABLE = 0.05  # a change of a channel's spend
CLEARLY = 1.2  # times the mean return, or as far below it, before a direction counts as reversed
DRAWS = 500


@dataclass(frozen=True, eq=False)
class Outlook:
    """Means by paid channel."""

    roi: np.ndarray
    slope: np.ndarray  # the response to a unit of spend, across the default bounds
    gain: np.ndarray  # from the plan

    @classmethod
    def of(cls, model: Model, plan: Plan) -> Outlook:
        usual, spend = plan.reference.spend, model.fitted_spend
        thinned = Model(model.history, model.media.select(draws=slice(DRAWS)), model.baseline, model.evidence)
        spends = (MIN_SHARE * usual, MAX_SHARE * usual, usual, plan.spend)
        least, most, before, after = Response.of([thinned], plan.periods).exact(*spends).mean(-1)
        return cls(
            model.contribution_draws.mean(1) * model.history.kpi_value / np.where(spend > 0, spend, np.nan),
            (most - least) / ((MAX_SHARE - MIN_SHARE) * usual.sum(1)).clip(np.finfo(float).tiny),
            after - before,
        )

    def moved(self, before: Outlook, after: Outlook) -> Outlook:
        """By as much as a variant moves another estimate, such as the most likely one."""
        return Outlook(
            (self.roi + after.roi - before.roi).clip(0),
            (self.slope + after.slope - before.slope).clip(0),
            self.gain + after.gain - before.gain,
        )


def directions(plan: Plan, fitted: Outlook, varied: Outlook) -> pd.DataFrame:
    """channel, roi, varied_roi, planned_direction, and whether the variant would send the money the other way."""
    usual, planned = plan.reference.totals, plan.spend.sum(1)
    moves = np.where(np.abs(planned - usual) > NOTICEABLE * usual, np.sign(planned - usual), 0)
    before, after = (_leaning(outlook.slope, usual, moves != 0) for outlook in (fitted, varied))
    return pd.DataFrame(
        {
            "channel": plan.models[0].history.paid,
            "roi": fitted.roi,
            "varied_roi": varied.roi,
            "planned_direction": np.select([moves > 0, moves < 0], ["more", "less"], "same"),
            "is_reversed": (moves * after < 0) & (after != before),
        }
    )


def _leaning(slope: np.ndarray, usual: np.ndarray, is_moved: np.ndarray) -> np.ndarray:
    """[channel]: 1 where it clearly returns more than the money that the plan moves does on average, and -1 if less."""
    if not usual[is_moved].any():
        return np.zeros(len(slope))
    mean = np.average(slope[is_moved], weights=usual[is_moved])
    return np.select([slope > CLEARLY * mean, slope < mean / CLEARLY], [1, -1], 0)

"""Marginal ROI: the return on a little more spend in the weeks of a plan, at today's effectiveness."""

import numpy as np
import pandas as pd

from mixplan.model.fitted import Model
from mixplan.planning.period import Period
from mixplan.planning.reference import Reference
from mixplan.planning.response import Response
from mixplan.schemas.defaults import PLAN_WEEKS

RELATIVE_STEP = 1e-4  # of a line's spend


def compute_marginal_roi(
    models: list[Model], response: Response, spend: np.ndarray, reference: Reference
) -> np.ndarray:
    """[line], in proportion to `spend` [line, week]. NaN for a channel that has never run and has no stated curve.

    At zero spend a curve's slope is zero or infinite, so an unfunded line is measured over its smallest usual week.
    """
    first_week = np.eye(spend.shape[1])[reference.pattern.argmax(1)]
    smallest = np.array([habit.smallest_week or 1.0 for habit in reference.habits])
    increment = np.where(spend.any(1, keepdims=True), RELATIVE_STEP * spend, smallest[:, None] * first_week)
    has_curve = [(model.fitted_spend > 0) | np.isin(model.history.paid, model.history.newcomers) for model in models]
    return np.where(np.concatenate(has_curve), response.measure_marginal_roi(spend, increment), np.nan)


def build_roi_table(model: Model) -> pd.DataFrame:
    """`Model.roi`, with the marginal ROI of business as usual in the weeks of a default plan."""
    history, table = model.history, Model.roi(model)
    period = Period(history, np.zeros((len(history.paid), 0)), PLAN_WEEKS)
    reference = Reference.of([history], PLAN_WEEKS)
    marginal = compute_marginal_roi([model], Response.of([model], [period]), reference.spend, reference)
    table.insert(table.columns.get_loc("roi_high") + 1, "marginal_roi", marginal)
    return table

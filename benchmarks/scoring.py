"""Score a model against a simulated business's truth: its ROI, and the plan that it makes for the next year."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

import mixplan
from mixplan.schemas.defaults import MAX_SHARE, MIN_SHARE
from mixplan.simulator import World

PLAN_WEEKS, TAIL_WEEKS = 52, 20
NOTHING = 0.05  # an interval that reaches an ROI this low holds a channel that does nothing
BUDGET_STEPS = 1000
ROUNDING = 1e-4


@dataclass(frozen=True)
class Score:
    """Gains are shares of the budget."""

    error: float  # misattributed contribution, over the larger of true contribution and spend
    channels: int  # that have an effect
    covered: int  # of these, those whose 90% interval holds the true ROI
    idle: int  # channels that do nothing
    idle_covered: int
    idle_raised: int  # those of them to which the plan gives more money
    gain: float  # that the plan truly brings
    best_gain: float
    promised_gain: float
    is_promise_held: bool  # whether the 90% interval of the promised gain holds the true one


def roi_error(roi: pd.DataFrame, truth: pd.Series) -> float:
    return (roi["roi"] - truth).abs() @ roi["spend"] / max(truth @ roi["spend"], roi["spend"].sum())


def is_covered(roi: pd.DataFrame, truth: pd.Series) -> pd.Series:
    return (roi["roi_low"] <= np.maximum(truth, NOTHING)) & (truth <= roi["roi_high"])


def score(world: World, model: mixplan.Model) -> Score:
    roi, plan = model.roi().set_index("channel"), mixplan.optimize(model, PLAN_WEEKS)
    channels = [world.channels[name] for name in roi.index]
    truth = np.array([channel.total() for channel in channels]) / roi["spend"]
    covered = is_covered(roi, truth)
    weekly, promise = plan.allocations.pivot(index="channel", columns="week"), plan.summary.iloc[0]
    usual, planned = (weekly[name].to_numpy() for name in ("reference_spend", "spend"))
    tails = plan.periods[0].forecast_tail(TAIL_WEEKS)

    def compute_responses(spend: np.ndarray) -> np.ndarray:
        return np.array([one.response_to_plan(*weeks) for one, *weeks in zip(channels, spend, tails, strict=True)])

    before = compute_responses(usual)
    gain = compute_responses(planned).sum() - before.sum()
    shares = np.linspace(MIN_SHARE, MAX_SHARE, 13)
    curves = np.column_stack([compute_responses(share * usual) for share in shares])
    best = best_response(np.outer(usual.sum(1), shares), curves, usual.sum())
    return Score(
        error=roi_error(roi, truth),
        channels=int((truth > 0).sum()),
        covered=int(covered[truth > 0].sum()),
        idle=int((truth == 0).sum()),
        idle_covered=int(covered[truth == 0].sum()),
        idle_raised=int((planned.sum(1) > usual.sum(1) * (1 + ROUNDING))[truth == 0].sum()),
        gain=gain / usual.sum(),
        best_gain=max(best - before.sum(), gain, 0) / usual.sum(),
        promised_gain=promise["gain"] / usual.sum(),
        is_promise_held=bool(promise["gain_low"] <= gain <= promise["gain_high"]),
    )


def best_response(spends: np.ndarray, responses: np.ndarray, budget: float) -> float:
    """Of curves given as points [channel, point], by dynamic programming, which shares nothing with the planner."""
    amounts = np.linspace(0, budget, BUDGET_STEPS + 1)
    left = np.subtract.outer(np.arange(len(amounts)), np.arange(len(amounts)))  # [money in all, this channel's]
    best = np.where(amounts == 0, 0.0, -np.inf)
    for spend, response in zip(spends, responses, strict=True):
        is_allowed = (spend[0] - amounts[1] / 2 <= amounts) & (amounts <= spend[-1] + amounts[1] / 2)
        brings = np.where(is_allowed, np.interp(amounts, spend, response), -np.inf)
        best = np.where(left >= 0, best[left] + brings, -np.inf).max(1)
    return float(best[-1])


def summed(scores: Iterable[Score]) -> dict[str, float]:
    table = pd.DataFrame(map(asdict, scores))
    return {
        "ROI error": table["error"].mean(),
        "Coverage": table["covered"].sum() / table["channels"].sum(),
        "Idle channels found": table["idle_covered"].sum() / (table["idle"].sum() or np.nan),
        "Idle channels raised": table["idle_raised"].sum() / (table["idle"].sum() or np.nan),
        "Regret": 1 - table["gain"].sum() / table["best_gain"].sum(),
        "Delivered": table["gain"].sum() / table["promised_gain"].sum(),
        "Gain coverage": table["is_promise_held"].mean(),
    }

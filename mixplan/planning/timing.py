"""Spend week by week, by the method of multipliers. There are too many variables for SLSQP.

Weekly bounds go to L-BFGS-B as they are. Bounds on totals and quarters, low <= sums <= high, become a penalty:

    excess = how far (sums + multipliers / stiffness) lies outside [low, high]
    cost   = -response + sum of stiffness x excess^2 / 2

After each round, multipliers = stiffness x excess, which is the price that each bound has turned out to need.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy.optimize import Bounds, minimize
from torch import Tensor

from mixplan.planning.limits import Limits
from mixplan.planning.timetable import Quarter

ROUNDS, ITERATIONS = 5, 40  # enough to bring totals near their bounds; the rest is put right afterwards
FIRST_STIFFNESS = 10  # at which a total that is 10% off costs about what it brings; it doubles every round
SMALLEST_UNIT = 0.01  # of the mean total, for a purchase that starts with nothing
OFF_ZERO = 1e-6  # of a mean week, added since at zero spend there is no gradient
MARGIN_STEP = 0.01  # the share of spend that the margin is measured over


def optimize_weeks(
    score: Callable[[Tensor], Tensor],
    limits: Limits,
    quarters: Sequence[Quarter],
    bounds: tuple[np.ndarray, np.ndarray],
    start: np.ndarray,
) -> np.ndarray:
    """[purchase, week], within weekly `bounds`, with sums that are still slightly off. `score` judges spend."""
    if not start.any():
        return start
    # Each purchase is measured in its own mean weeks, each sum in its own size, and the response in what
    # spending as much again would bring at today's margin. All gradients are then near one.
    weeks, totals = start.shape[1], start.sum(1)
    unit = np.maximum(totals, SMALLEST_UNIT * totals.mean())[:, None] / weeks
    matrix, low, high = limits.rows(1)
    matrix, low, high = (
        np.vstack([np.eye(len(start)), matrix]),
        np.append(limits.low, low),
        np.append(limits.high, high),
    )
    by_week = np.array([quarter.weeks for quarter in quarters], float).reshape(-1, weeks)
    budgets = [quarter.budget for quarter in quarters]

    def sums(spend: np.ndarray) -> np.ndarray:
        return np.append(matrix @ spend.sum(1), by_week @ spend.sum(0))

    size = sums(np.broadcast_to(unit, start.shape))
    low, high = np.append(low, budgets) / size, np.append(high, budgets) / size
    margin = (
        abs(float(score(torch.tensor(start * (1 + MARGIN_STEP))) - score(torch.tensor(start)))) / MARGIN_STEP or 1.0
    )
    stiffness, multipliers = FIRST_STIFFNESS * size / totals.sum(), np.zeros(len(size))

    def excess(point: np.ndarray) -> np.ndarray:
        shifted = sums(point.reshape(start.shape) * unit) / size + multipliers / stiffness
        return shifted - shifted.clip(low, high)

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        spend = torch.tensor((point.reshape(start.shape) + OFF_ZERO) * unit, requires_grad=True)
        response, over = score(spend) / margin, excess(point)
        (response_gradient,) = torch.autograd.grad(response, spend)
        value = stiffness @ over**2 / 2 - float(response.detach())
        on_totals, on_quarters = np.split(stiffness * over / size, [len(matrix)])
        gradient = (on_totals @ matrix)[:, None] + on_quarters @ by_week - response_gradient.numpy()
        return start.size * value, start.size * (gradient * unit).ravel()

    point, box = (start / unit).ravel(), Bounds(*((bound / unit).ravel() for bound in bounds))
    for _ in range(ROUNDS):
        point = minimize(cost, point, jac=True, method="L-BFGS-B", bounds=box, options={"maxiter": ITERATIONS}).x
        multipliers, stiffness = stiffness * excess(point), 2 * stiffness
    return (point.reshape(start.shape) * unit).clip(*bounds)

"""The local search: SLSQP on the true curves and their exact gradients, from the best totals on the pieces."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, minimize

from mixplan.planning.aim import Aim, Score
from mixplan.planning.limits import Limits
from mixplan.planning.pieces import PIECES, Found
from mixplan.planning.response import Totals
from mixplan.words import percent

MOST_POLISHED = 400  # purchases; SLSQP's work grows with their cube
OFF_ZERO = 1e-9  # of a mean total, added since at zero spend there is no gradient
FLOOR_MARGIN = 1e-7  # by which a target is overshot, so that rounding cannot miss it
SLSQP_OPTIONS = {"ftol": 1e-9, "maxiter": 60}  # the start is near the optimum, so few steps reach it to the cent
PROVEN = 1e-3  # a shortfall under which the search counts as complete


@dataclass(frozen=True, eq=False)
class Candidate:
    totals: np.ndarray
    outcome: str  # how it was found, in words


def outcome_of(found: Found, outcome: str) -> str:
    """A plan is called optimal only if the global search came to its end."""
    if found.shortfall <= PROVEN:
        return outcome
    bound = (
        f"within {percent(np.ceil(100 * found.shortfall) / 100)} of the best possible"
        if found.shortfall < 1
        else "unproven"
    )
    return f"best found in the time allowed, {bound}"


def polish(response: Totals, score: Score, limits: Limits, aim: Aim, start: np.ndarray) -> Candidate:
    """SLSQP works on points, which are the free totals over their mean, and on worth over its typical gradient."""
    is_free = limits.high > limits.low
    if not is_free.any():
        return Candidate(start, "optimal")
    if is_free.sum() > MOST_POLISHED:
        return Candidate(start, f"optimal to 1/{PIECES} of each channel's range")
    unit = float(start.sum() or limits.high.max()) / is_free.sum()

    def totals_at(point: np.ndarray) -> np.ndarray:
        totals = start.copy()
        totals[is_free] = point * unit
        return totals.clip(limits.low, limits.high)

    @cache  # the cost and the floor ask about the same points
    def scored(*point: float) -> tuple[float, np.ndarray]:
        totals = torch.tensor(totals_at(np.array(point)) + OFF_ZERO * unit, requires_grad=True)
        value = score(response(totals))
        (gradient,) = torch.autograd.grad(value, totals)
        return float(value.detach()), gradient.numpy()[is_free] * unit

    first = start[is_free] / unit
    first_value, first_gradient = scored(*first)
    # Weighted by spend: an S-curve that gets nothing is flat there, and a concave one infinitely steep.
    typical_gradient = float(np.average(np.abs(first_gradient), weights=first if first.any() else None)) or 1.0
    scale = aim.per_response * typical_gradient + abs(aim.per_spend) * unit

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = scored(*point)
        worth = aim.per_response * (value - first_value) + aim.per_spend * unit * point.sum()
        return -worth / scale, -(aim.per_response * gradient + aim.per_spend * unit) / scale

    def above_floor(point: np.ndarray) -> float:
        value, _ = scored(*point)
        return (value - (aim.floor or 0) - aim.floor_per_spend * totals_at(point).sum()) / typical_gradient

    def above_floor_gradient(point: np.ndarray) -> np.ndarray:
        _, gradient = scored(*point)
        return (gradient - aim.floor_per_spend * unit) / typical_gradient

    matrix, low, high = limits.rows(unit)
    fixed = matrix[:, ~is_free] @ start[~is_free] / unit
    constraints: list[LinearConstraint | NonlinearConstraint] = []
    equalities = np.empty((0, is_free.sum()))
    for row, least, most in zip(matrix[:, is_free], low - fixed, high - fixed, strict=True):
        if least == most:  # SLSQP fails on an equality that the others imply
            if np.linalg.matrix_rank(np.vstack([equalities, row])) == len(equalities):
                continue
            equalities = np.vstack([equalities, row])
        if row.any():
            constraints.append(LinearConstraint(row, least, most))
    if aim.floor is not None:
        constraints.append(NonlinearConstraint(above_floor, FLOOR_MARGIN, np.inf, above_floor_gradient))
    box, options = Bounds(limits.low[is_free] / unit, limits.high[is_free] / unit), SLSQP_OPTIONS
    found = minimize(cost, first, jac=True, method="SLSQP", bounds=box, constraints=constraints, options=options)
    return Candidate(totals_at(found.x), "optimal" if found.success else f"best found (SLSQP: {found.message})")

"""Choose the weeks in which purchases run, where floors and flights leave a gradient nothing to go by.

Purchases do not affect each other, so one evaluation tries a candidate for all of them. Each round draws candidates
around the best plan so far, and a mixed-integer programme picks one for each purchase, within the limits.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from mixplan.planning.buying import Rules, spread
from mixplan.planning.limits import Limits

CANDIDATES = 40  # in a round, whatever the plan's size, so that time grows with weeks times channels
SHAKES = (2.0, 1.0, 0.5)  # by round: how far candidates stray from the best so far
RESIZING = 0.15  # the spread of a candidate's log total, at a shake of one
PICKING = {"node_limit": 200, "mip_rel_gap": 0.02, "presolve": False}  # the gap is a share of the round's gain


def better_weeks(
    brings: Callable[[np.ndarray], np.ndarray], rules: Rules, limits: Limits, start: np.ndarray
) -> np.ndarray:
    """[purchase, week], which may leave a little of the budget over. `brings` gives each purchase's response."""
    random, best = np.random.default_rng(np.count_nonzero(start)), start
    for shake in SHAKES:
        candidates = np.concatenate([best[None], _candidates(best, rules, limits, shake, random)])
        responses = np.array([*map(brings, candidates)])
        room = np.where(candidates > 0, rules.cap, 0).sum(-1).clip(max=limits.high)
        picked = _pick(responses - responses[0], candidates.sum(-1), room, limits)
        best = candidates[picked, np.arange(len(best))]
    return best


def _candidates(
    best: np.ndarray, rules: Rules, limits: Limits, shake: float, random: np.random.Generator
) -> np.ndarray:
    """[candidate, purchase, week]: other weeks, more or fewer of them, and somewhat more or less money."""
    size, counts = (CANDIDATES, len(best)), np.count_nonzero(best, 1)
    mean_week = np.where(counts > 0, best.sum(1) / counts.clip(1), np.maximum(rules.floor, best.mean()))
    noise = random.normal(size=(*size, best.shape[1])) * random.uniform(0, shake, (*size, 1))
    wanted_counts = (counts + random.normal(size=size) * shake * (1 + np.sqrt(counts)) / 2).round()
    on = rules.choose(best + noise * mean_week[:, None], wanted_counts, limits.low, limits.high)
    lower, upper = rules.bounds(on)
    totals = np.where((random.random(size) < 0.5) & (counts > 0), best.sum(1), mean_week * on.sum(-1))
    totals *= np.where(random.random(size) < 0.5, 1, random.lognormal(0, RESIZING * shake, size))
    return spread(totals.clip(limits.low, limits.high), np.where(best > 0, best, mean_week[:, None]) * on, lower, upper)


def _pick(gains: np.ndarray, totals: np.ndarray, room: np.ndarray, limits: Limits) -> np.ndarray:
    """[purchase]: its candidate. Arguments are [candidate, purchase], and `room` is what the weeks could hold."""
    candidates, purchases = gains.shape
    unit = float(totals[0].sum()) or 1.0
    matrix, low, high = limits.rows(unit)
    by_candidate = np.tile(matrix, candidates)
    constraints = [
        LinearConstraint(sparse.hstack([sparse.eye(purchases)] * candidates), 1, 1),
        LinearConstraint(by_candidate * totals.ravel() / unit, ub=high),
        LinearConstraint(by_candidate * room.ravel() / unit, lb=low),
    ]
    is_allowed = np.isclose(totals.clip(limits.low, limits.high), totals)
    cost = -gains.ravel() / (np.abs(gains).max() or 1.0)
    found = milp(
        cost, integrality=1, bounds=Bounds(0, is_allowed.ravel()), constraints=constraints, options={**PICKING}
    )
    return np.zeros(purchases, int) if found.x is None else found.x.reshape(gains.shape).argmax(0)

"""Constraints as numbers: bounds on each purchase's total, and on sums of purchases."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from mixplan.schemas.problems import InputError
from mixplan.words import amount, listed

TOLERANCE = 1e-7  # of the budget


@dataclass(frozen=True, eq=False)
class Sum:
    """Bounds on what some purchases add up to."""

    name: str
    weights: np.ndarray  # [purchase]: the share of each that counts
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Limits:
    names: list[str]
    low: np.ndarray  # [purchase]
    high: np.ndarray
    sums: tuple[Sum, ...] = ()
    smallest: np.ndarray | float = 0.0  # [purchase]: one that may get nothing gets that, or at least this

    def within(self, low: np.ndarray, high: np.ndarray) -> Limits:
        return replace(self, low=np.maximum(self.low, low), high=np.minimum(self.high, high))

    @property
    def can_hold(self) -> bool:
        try:
            self.budget_range()
        except InputError:
            return False
        return bool((self.low <= self.high * (1 + TOLERANCE)).all())

    def spending(self, budget: float, most: float | None = None) -> Limits:
        """With a total of `budget`, or between that and `most`."""
        total = Sum("budget", np.ones(len(self.low)), budget, budget if most is None else most)
        affordable = np.maximum(self.low, total.high - self.low.sum() + self.low)
        high = np.minimum(self.high, affordable)
        return replace(self, high=high, sums=(*self.sums, total))

    def rows(self, unit: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sums as a matrix, with their bounds in `unit`s."""
        matrix = np.array([total.weights for total in self.sums], float).reshape(-1, len(self.low))
        low, high = np.array([(total.low, total.high) for total in self.sums]).reshape(-1, 2).T / unit
        return matrix, low, high

    def hold(self, totals: np.ndarray, tolerance: float = TOLERANCE) -> bool:
        slack, (matrix, low, high) = tolerance * totals.sum(), self.rows(1)
        within = (self.low - slack <= totals) & (totals <= self.high + slack)
        return bool(within.all() and ((low - slack <= matrix @ totals) & (matrix @ totals <= high + slack)).all())

    def binding(self, totals: np.ndarray) -> list[tuple[np.ndarray, str, str]]:
        """The constraints that `totals` touch, each as the weights of its purchases, its name and its side."""
        singles = map(Sum, self.names, np.eye(len(totals)), self.low, self.high, strict=True)
        found, slack = [], 10 * TOLERANCE * totals.sum()
        for total in (*singles, *self.sums):
            at_low, at_high = (abs(totals @ total.weights - bound) <= slack for bound in (total.low, total.high))
            if total.high > 0 and (at_low or at_high):
                side = "fixed" if at_low and at_high else "at its minimum" if at_low else "at its maximum"
                found.append((total.weights, total.name, side))
        return found

    def budget_range(self) -> tuple[float, float]:
        if not self.sums:
            return float(self.low.sum()), float(self.high.sum())
        unit = float(self.high.max()) or 1.0
        box, sums = Bounds(self.low / unit, self.high / unit), LinearConstraint(*self.rows(unit))
        least, most = (milp(np.full(len(self.low), sign), bounds=box, constraints=sums) for sign in (1.0, -1.0))
        if not least.success:
            ranges = [
                f"{total.name} can spend {amount(self.low @ total.weights)} to {amount(self.high @ total.weights)}"
                for total in self.sums
            ]
            raise InputError(f"the constraints contradict each other. By the channels' own bounds, {listed(ranges)}.")
        return least.fun * unit, -most.fun * unit

    def holding(self, is_held: np.ndarray, totals: np.ndarray) -> Limits:
        """With some purchases fixed at these totals, or as near to them as the other limits allow."""
        held = self.nearest(totals, np.where(is_held, 1.0, 0.0))
        return replace(self, low=np.where(is_held, held, self.low), high=np.where(is_held, held, self.high))

    def nearest(self, totals: np.ndarray, cost: np.ndarray | float = 1.0) -> np.ndarray:
        """The totals within the limits that are reached by moving the least money, at a `cost` by purchase."""
        totals = totals.clip(self.low, self.high)
        if self.hold(totals, TOLERANCE / 1000):
            return totals
        unit = 1e-4 * totals.sum() or 1.0  # small, so that the solver's absolute tolerance is well within ours
        matrix, low, high = self.rows(unit)
        spent = matrix @ totals / unit
        sums = LinearConstraint(np.hstack([matrix, -matrix]), low - spent, high - spent)
        box = Bounds(0, np.append(self.high - totals, totals - self.low) / unit)
        up, down = milp(np.resize(cost, 2 * len(totals)), bounds=box, constraints=sums).x.reshape(2, -1)
        return totals + unit * (up - down)

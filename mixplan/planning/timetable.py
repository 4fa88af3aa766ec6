"""From each purchase's total to its weeks. Arrays are [purchase, week], in money unless they are a pattern."""

from dataclasses import dataclass, replace

import numpy as np

from mixplan.planning.buying import Rules, spread
from mixplan.planning.limits import TOLERANCE, Limits, Sum
from mixplan.schemas.defaults import MAX_SHARE, MIN_SHARE
from mixplan.schemas.problems import InputError
from mixplan.words import amount, listed

FITTING_ROUNDS, NEAR_ENOUGH = 30, 1e-5


@dataclass(frozen=True, eq=False)
class Quarter:
    name: str
    weeks: np.ndarray  # [week]: which of the plan's lie in it
    budget: float  # for those
    is_cut: bool = False  # whether that is less than was stated, since the period's budget has no more left


@dataclass(frozen=True, eq=False)
class Timetable:
    rules: Rules
    pattern: np.ndarray  # shares of whatever is not committed
    quarters: tuple[Quarter, ...] = ()
    # [purchase]: whether optimised timing keeps each week near its usual share, from below and from above
    keeps_usual_floor: np.ndarray | bool = False
    keeps_usual_cap: np.ndarray | bool = False

    def restrict_to_season(self, usual: np.ndarray) -> Timetable:
        """With weekly bounds around `usual`, which is spend in the usual timing, as a trust region.

        The model adds media to the baseline, so it cannot know that a week's demand limits what can be bought in it,
        or raises its worth. It has seen each season only near that season's usual spend.
        """
        rules = self.rules
        has_floor, has_cap = (np.reshape(keeps, (-1, 1)) for keeps in (self.keeps_usual_floor, self.keeps_usual_cap))
        floor = np.where(has_floor & (usual > 0), np.maximum(rules.when_on, MIN_SHARE * usual), rules.committed)
        cap = np.where(has_cap & usual.any(1, keepdims=True), np.minimum(rules.cap, MAX_SHARE * usual), rules.cap)
        return replace(self, rules=replace(rules, committed=np.minimum(floor, usual), cap=np.maximum(cap, usual)))

    def spend(self, totals: np.ndarray) -> np.ndarray:
        """Linear in the totals, which the search relies on. `buyable` then sees to floors, flights and quarters."""
        committed = self.rules.committed
        return committed + (totals - committed.sum(1)).clip(0)[:, None] * self.pattern

    def allows(self, spend: np.ndarray) -> bool:
        return self.rules.allow(spend, TOLERANCE * spend.sum()) and not self._missed(spend)

    def buyable(self, wanted: np.ndarray, limits: Limits) -> np.ndarray:
        """The spend that is most like the wanted. It keeps the totals, unless their weeks cannot hold them."""
        rules, totals = self.rules, wanted.sum(1)
        on = rules.nearest_weeks(wanted)
        if self.allows(wanted) and (on == (wanted > 0)).all() and limits.hold(totals):
            return wanted
        # Between floor and cap, a total may fall between two numbers of weeks. It goes down, if it may.
        room, one_more = rules.bounds(on)[1].sum(1), rules.choose(wanted, np.zeros(len(on)), totals, limits.high)
        for needed in (limits.low, totals):
            lower, upper = rules.bounds(np.where((room < needed * (1 - TOLERANCE))[:, None], one_more, on))
            if limits.within(lower.sum(1), upper.sum(1)).can_hold:
                break
        return self.fitted(wanted, limits, lower, upper)

    def fitted(self, wanted: np.ndarray, limits: Limits, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Within weekly bounds, with totals that keep the limits, and with each quarter at its budget."""
        narrowed = limits.within(lower.sum(1), upper.sum(1))
        if not narrowed.can_hold:
            raise InputError("no plan was found that keeps `weekly_min`, `weekly_max` and `min_flight` together.")
        spend = self.in_quarters(narrowed.nearest(wanted.sum(1)), wanted, lower, upper)
        return self._put_right(spend, narrowed, lower, upper) if self._missed(spend, TOLERANCE / 10) else spend

    def in_quarters(self, totals: np.ndarray, shape: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Scale the quarters to their budgets and the purchases to their totals in turn, until both about hold."""
        spend = spread(totals, shape, lower, upper)
        for _ in range(FITTING_ROUNDS):
            if not self._missed(spend, NEAR_ENOUGH):
                break
            for quarter in self.quarters:
                cells, least, most = (values[:, quarter.weeks].ravel() for values in (spend, lower, upper))
                spend[:, quarter.weeks] = spread(np.array(quarter.budget), cells, least, most).reshape(len(spend), -1)
            spend = spread(totals, spend, lower, upper)
        return spend

    def _put_right(self, spend: np.ndarray, limits: Limits, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Move the least money that brings every quarter to its budget."""
        purchases, weeks = spend.shape
        totals = np.kron(np.eye(purchases), np.ones(weeks))
        sums = [*map(Sum, limits.names, totals, limits.low, limits.high, strict=True)]
        sums += [replace(total, weights=total.weights @ totals) for total in limits.sums]
        sums += [Sum(one.name, np.tile(one.weeks, purchases), one.budget, one.budget) for one in self.quarters]
        by_week = Limits([], lower.ravel(), np.minimum(upper, limits.high[:, None]).ravel(), tuple(sums))
        if not by_week.can_hold:
            found = listed(f"{one.name} gets {amount(spend[:, one.weeks].sum())}" for one in self._missed(spend, 0))
            raise InputError(f"the quarters' budgets cannot be kept within the bounds. In the nearest plan, {found}.")
        return by_week.nearest(spend.ravel()).reshape(spend.shape).clip(lower, upper)

    def like(self, spend: np.ndarray) -> Timetable:
        """With the pattern of this spend, for the purchases that have any which is not committed."""
        free = (spend - self.rules.committed).clip(0)
        totals = free.sum(1, keepdims=True)
        return replace(self, pattern=np.divide(free, totals, out=self.pattern.copy(), where=totals > 0))

    def _missed(self, spend: np.ndarray, tolerance: float = TOLERANCE) -> list[Quarter]:
        slack = tolerance * spend.sum()
        return [quarter for quarter in self.quarters if abs(spend[:, quarter.weeks].sum() - quarter.budget) > slack]

"""Weeks of spend that can be bought: nothing or at least a floor, in flights of some length.

Arrays are [purchase, week] or [purchase]. The set of weeks in which a purchase runs is called `on`.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mixplan.history import YEAR
from mixplan.schemas.defaults import MIN_SHARE

SMALL_WEEK = 0.05  # the quantile of the weeks bought. The very smallest are often leftovers of an invoice
ROUNDING = 1e-9
BISECTIONS, WIDEST_SCALE = 56, 40.0  # which find a factor between exp(-40) and exp(40) to 15 digits


@dataclass(frozen=True)
class Habit:
    """How a channel has been bought."""

    smallest_week: float
    is_always_on: bool

    @classmethod
    def of(cls, spend: np.ndarray, min_reference_week: float | None) -> Habit:
        """`min_reference_week` is given for an always-on channel, whose spend may have fallen below all past weeks."""
        if not len(bought := spend[spend > 0][-2 * YEAR :]):
            return cls(0.0, is_always_on=False)
        usual = min(bought[-YEAR:].mean(), min_reference_week or np.inf)
        smallest = max(bought.min(), min(np.quantile(bought, SMALL_WEEK), MIN_SHARE**2 * usual))
        return cls(float(min(smallest, usual)), is_always_on=min_reference_week is not None)


def in_a_flight(is_open: np.ndarray, flight: int) -> np.ndarray:
    """[week]: those that lie in a run of at least so many open weeks."""
    starts = sliding_window_view(is_open, flight).all(-1)
    return np.convolve(starts, np.ones(flight)) > 0


@dataclass(frozen=True, eq=False)
class Rules:
    """By week, a purchase spends from `committed` to `cap`. A week that is on has at least its `floor`."""

    committed: np.ndarray
    cap: np.ndarray
    floor: np.ndarray  # [purchase]
    flight: np.ndarray  # [purchase]: the fewest weeks in a row
    stays_on: np.ndarray  # [purchase]: in every open week, as far as its money reaches

    @property
    def when_on(self) -> np.ndarray:
        """The least that each week costs if it is on."""
        most = np.where(self.cap > 0, self.cap, np.inf)
        floor = np.minimum(self.floor[:, None], most)
        return np.maximum(self.committed, floor)

    @property
    def smallest_totals(self) -> np.ndarray:
        """[purchase]: the least that can be bought, if anything is."""
        on = self.choose(self.committed, np.ones(len(self.floor)), np.zeros(len(self.floor)), np.inf)
        return (self.when_on * on).sum(1)

    def allow(self, spend: np.ndarray, slack: float) -> bool:
        on = spend > 0
        if not ((np.where(on, self.when_on, self.committed) - slack <= spend) & (spend <= self.cap + slack)).all():
            return False
        return all((in_a_flight(weeks, flight) == weeks).all() for weeks, flight in zip(on, self.flight, strict=True))

    def nearest_weeks(self, wanted: np.ndarray) -> np.ndarray:
        """`on`, for spend that is like the wanted. A week that has under half of the floor is given up."""
        is_worth_it = (wanted >= self.floor[:, None] / 2) & (wanted > 0)
        counts = np.where(self.stays_on, wanted.shape[1], is_worth_it.sum(1).clip(1))
        totals = wanted.sum(1)
        return self.choose(wanted, np.where(totals > 0, counts, 0), totals, totals)

    def choose(
        self, priority: np.ndarray, counts: np.ndarray, totals: np.ndarray, money: np.ndarray | float
    ) -> np.ndarray:
        """`on`: about `counts` weeks, enough for `totals` to fit under their caps, and with floors within `money`.

        Any set of flights is a union of windows that are as long as the shortest flight. So the best window is added
        again and again, after those that committed money needs. Arguments may have a leading axis of candidates.
        """
        on, weeks = np.zeros(priority.shape, bool), np.arange(priority.shape[-1])
        ends = np.minimum(weeks + self.flight[:, None], len(weeks))

        def in_window(values: np.ndarray) -> np.ndarray:
            """By the window's first week."""
            sums = np.insert(np.cumsum(values, -1, dtype=float), 0, 0, -1)
            return np.take_along_axis(sums, np.broadcast_to(ends, values.shape), -1) - sums[..., :-1]

        is_window = in_window(self.cap > 0) == self.flight[:, None]
        priority = priority / np.abs(priority).sum(-1, keepdims=True).clip(np.finfo(float).tiny)
        for _ in weeks:
            is_due = (self.committed > 0) & ~on
            room = np.where(on, self.cap, 0).sum(-1)
            is_short = (on.sum(-1) < counts) | (room < totals * (1 - ROUNDING))
            added, due, cost = in_window(~on), in_window(is_due), in_window(self.when_on * ~on)
            left = money * (1 + ROUNDING) - (self.when_on * on).sum(-1)
            is_wanted = np.where(
                is_due.any(-1, keepdims=True), due > 0, is_short[..., None] & (cost <= left[..., None])
            )
            if not (is_possible := is_window & is_wanted & (added > 0)).any():
                break
            worth = (2 * due + in_window(priority * ~on) / added.clip(1)).round(9)  # of equal windows, the first
            first = np.where(is_possible, worth, -np.inf).argmax(-1)[..., None]
            on |= (first <= weeks) & (weeks < first + self.flight[:, None]) & is_possible.any(-1, keepdims=True)
        return on

    def bounds(self, on: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.where(on, self.when_on, 0), np.where(on, self.cap, 0)


def factors(shape: np.ndarray, lower: np.ndarray, upper: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """For each row, the factor on `shape` at which the row adds up to its total, once it is clipped to its bounds."""
    low, high = np.full(np.shape(totals), -WIDEST_SCALE), np.full(np.shape(totals), WIDEST_SCALE)
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        is_over = (shape * np.exp(middle)[..., None]).clip(lower, upper).sum(-1) > totals
        low, high = np.where(is_over, low, middle), np.where(is_over, middle, high)
    return np.exp(low)[..., None]


def with_some_everywhere(shape: np.ndarray) -> np.ndarray:
    """So that weeks which were to get nothing take what the others have no room for."""
    return shape + ROUNDING**1.5 * np.where(shape.any(-1), shape.max(-1), 1)[..., None]


def spread(totals: np.ndarray, shape: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Each total over its weeks, in proportion to `shape` wherever no bound is in the way."""
    shape = with_some_everywhere(shape)
    return (shape * factors(shape, lower, upper, totals)).clip(lower, upper)

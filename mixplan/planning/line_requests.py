"""What a scenario asks of each channel in each market."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from enum import Enum
from functools import cached_property

import numpy as np
import pandas as pd

from mixplan.history import within
from mixplan.planning.buying import Habit, in_a_flight
from mixplan.planning.given import Given
from mixplan.planning.period import Period
from mixplan.planning.reference import Reference, classify_channel, forecast_reference
from mixplan.schemas.problems import InputError
from mixplan.schemas.scenario import ChannelBounds, Scenario

FIRST_STEP = 0.3  # of the channel that it is like, which is the most that a new channel gets by default
TOKEN_WEEK = 0.05  # of a mean week: the floor of a flight whose channel has no other


class Habits(Enum):
    """How much is kept of the way in which channels have been bought. The value is what the outcome says of it."""

    ALL = ""
    SMALLEST_WEEKS = ", though some always-on channels may pause to keep the constraints"
    NONE = ", though some weeks may be smaller than any bought before, to keep the constraints"

    def of(self, habit: Habit) -> Habit:
        return habit if self == Habits.ALL else Habit(0.0 if self == Habits.NONE else habit.smallest_week, False)


@dataclass(frozen=True, eq=False)
class LineRequest:
    """Amounts are totals over the plan, but for those by week."""

    scenario: Scenario
    period: Period
    channel: str
    reference_weeks: np.ndarray  # [week]
    share: float  # of the money that is stated for its channel, which is shared among markets as the reference is
    is_only_market: bool
    last: float | None  # in the last plan
    is_fixed: bool  # being part of a national amount that cannot be changed without all markets
    habit: Habit
    carries_tests: bool

    @cached_property
    def stated(self) -> ChannelBounds:
        return self.scenario.channels.get(self.channel) or ChannelBounds()

    @property
    def reference(self) -> float:
        return float(self.reference_weeks.sum())

    @property
    def keeps_season(self) -> bool:
        """Whether optimised timing stays near the usual one. Stated floors and flights ask for other weeks."""
        history = self.period.history
        return (
            not self.has_stated_rules
            and classify_channel(history, history.example_for(self.channel)).has_regular_timing
        )

    @property
    def has_stated_rules(self) -> bool:
        return self.stated.weekly_min is not None or self.stated.min_flight is not None

    @property
    def flight(self) -> int:
        return min(self.stated.min_flight or 1, self.period.weeks)

    @cached_property
    def committed(self) -> np.ndarray:
        """[week]."""
        committed = np.zeros(self.period.weeks)
        for day, money in self.stated.committed.items():
            committed[self._weeks_with([day])] += self.share * money
        return np.where(np.isnan(self.in_tests), committed, self.in_tests)

    @cached_property
    def in_tests(self) -> np.ndarray:
        """[week]: the spend that a designed test needs, or NaN."""
        history, spend = self.period.history, np.full(self.period.weeks, np.nan)
        for design in history.settings.designs.values() if self.carries_tests else ():
            if design.channel == self.channel and design.market in (None, history.market):
                spend[within(self.period.planned, history.settings, [(design.start, design.end)])] = design.weekly_spend
        return spend

    @cached_property
    def cap(self) -> np.ndarray:
        """[week]."""
        stated, seen = self.stated, self._example.max()
        if stated.weekly_max is not None:
            cap = np.full(self.period.weeks, self.share * stated.weekly_max)
        elif self.scenario.timing == "optimized" and seen:
            floor = self.share * (stated.weekly_min or 0)
            cap = np.maximum(self.committed, self.reference_weeks).clip(seen if floor < seen else 2 * floor)
        else:
            cap = np.full(self.period.weeks, np.inf)
        cap[~in_a_flight(~self._weeks_with([*self.scenario.blackout, *stated.blackout]), self.flight)] = 0
        cap = np.where(np.isnan(self.in_tests) | (cap == 0), cap, self.in_tests)
        if (self.committed > cap).any():
            raise InputError(
                f"{self.channel!r} has spend committed, or a designed test, in a blackout week, "
                "above its `weekly_max`, or where blackouts leave no room for its `min_flight`."
            )
        return cap

    @cached_property
    def floor(self) -> float:
        """Of a week that is on. A habit gives way to any bound that is stated."""
        _, high = self._bounds
        if self.stated.weekly_min is not None:
            floor = self.share * self.stated.weekly_min
        else:
            weeks = max(int(np.count_nonzero(self.committed)), 1) * self.flight
            floor = min(self.habit.smallest_week, self.cap.max(), (high - self.committed.sum()) / weeks)
        return floor or (TOKEN_WEEK * high / self.period.weeks if self.flight > 1 else 0)

    @property
    def stays_on(self) -> bool:
        return self.habit.is_always_on and not self.has_stated_rules

    @property
    def bounds(self) -> tuple[float, float]:
        """A default cut stops where an always-on channel would have to pause."""
        (low, high), stated = self._bounds, self.stated
        is_cut_stated = stated.min is not None or stated.min_share is not None
        if self.stays_on and not (is_cut_stated or "min_share" in self.scenario.model_fields_set):
            to_stay_on = np.maximum(self.committed, self.floor)[self.cap > 0].sum()
            low = max(low, min(to_stay_on, high, self.reference, self.share * (stated.max or np.inf)))
        return low, high

    @cached_property
    def _bounds(self) -> tuple[float, float]:
        """What is stated for a channel always holds. The scenario's default shares give way to it."""
        scenario, stated, reference = self.scenario, self.stated, self.reference
        new = FIRST_STEP * self._get_example_reference() if self.channel in self.period.history.untried else 0
        floors, caps = [], []
        if stated.min is not None:
            floors.append(stated.min if self.is_only_market else 0)  # over several markets it bounds their sum
        if stated.min_share is not None:
            floors.append(stated.min_share * reference)
        if stated.max is not None:
            caps.append(stated.max)
        if stated.max_share is not None:
            caps.append(stated.max_share * max(reference, new))
        floor, cap = max([self.committed.sum(), *floors]), min([self.cap.sum(), *caps])
        if stated.frozen:
            floor, cap = max(floor, reference), min(cap, reference)
        share_of_min = self.share * (stated.min or 0)
        if self.is_fixed:
            return floor, cap
        if scenario.max_move is not None and self.last:
            cap = min(cap, self.last * (1 + scenario.max_move))
            if reference or new:  # a channel that has stopped is not phased out
                floor = max(floor, self.last * (1 - scenario.max_move))
        elif scenario.max_move is not None and self.last == 0:
            # No share of nothing would ever let it come back, so its first step is that share of its reference.
            cap = min(cap, max(scenario.max_move * max(reference, new), floor, share_of_min))
        one_flight = self.share * (stated.weekly_min or 0) * self.flight if reference or new or floor else 0
        if not floors:
            share_of_max = np.inf if stated.max is None else self.share * stated.max
            floor = max(floor, min(scenario.min_share * reference, cap, share_of_max))
            if cap < one_flight:
                floor = max(self.committed.sum(), reference if stated.frozen else 0)
        if not caps:
            cap = min(cap, max(scenario.max_share * reference, new, floor, share_of_min, one_flight))
        return floor, cap

    @property
    def _example(self) -> np.ndarray:
        history = self.period.history
        return history.frame[history.example_for(self.channel)].to_numpy(float)

    def _get_example_reference(self) -> float:
        """The reference total of the channel that it is like."""
        period, history = self.period, self.period.history
        example = history.paid.index(history.example_for(self.channel))
        return float(forecast_reference(history, period.lead, period.weeks)[example].sum())

    def _weeks_with(self, days: Iterable[date]) -> np.ndarray:
        """Which of the plan's weeks hold these days. A scenario outlives its dates, so others are ignored."""
        return within(self.period.planned, self.period.history.settings, [(day, day) for day in days])


def requests_of(
    periods: list[Period], scenario: Scenario, given: Given, reference: Reference, habits: Habits
) -> list[LineRequest]:
    lines = [(period, channel) for period in periods for channel in period.history.paid]
    by_channel = pd.Series(reference.totals).groupby([channel for _, channel in lines])
    markets, nation = by_channel.transform("size"), by_channel.transform("sum")
    shares = (reference.totals / nation).fillna(1 / markets)
    lacks_markets = len(periods) < periods[0].history.markets and not given.is_trial
    requests = []
    for line, (period, channel) in enumerate(lines):
        last = given.last_plan.get((period.history.market, channel))
        requests.append(
            LineRequest(
                scenario,
                period,
                channel,
                reference.totals[line] * reference.pattern[line],
                shares[line],
                is_only_market=markets[line] == 1,
                last=None if last is None else last * period.weeks,
                is_fixed=channel in period.history.settings.national and lacks_markets,
                carries_tests=not given.is_trial,
                habit=habits.of(reference.habits[line]),
            )
        )
    return requests

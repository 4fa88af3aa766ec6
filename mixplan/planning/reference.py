"""Business as usual: how much each channel spends, and when."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from mixplan.history import History
from mixplan.planning.buying import Habit, Rules, spread
from mixplan.planning.run_rate import Regime, SpendPattern, classify_spend, forecast_spend


@dataclass(frozen=True, eq=False)
class Reference:
    totals: np.ndarray  # [line]
    pattern: np.ndarray  # [line, week], in shares of each total
    habits: list[Habit]

    @classmethod
    def of(cls, histories: list[History], weeks: int, leads: Sequence[int] | None = None) -> Reference:
        """For the weeks that begin so many weeks after each market's data."""
        totals, patterns, habits = [], [], []
        for history, lead in zip(histories, leads or [0] * len(histories), strict=True):
            forecast = forecast_reference(history, lead, weeks)
            for name, future in zip(history.paid, forecast, strict=True):
                example = history.paid.index(history.example_for(name))
                is_always_on = classify_channel(history, name).regime == Regime.CONTINUOUS
                timing = future if future.any() else forecast[example] if forecast[example].any() else np.ones(weeks)
                totals.append(future.sum())
                patterns.append(timing / timing.sum())
                habits.append(Habit.of(history.spend[example], future.min() if is_always_on else None))
        unbuyable = cls(np.array(totals), np.array(patterns), habits)
        spend = unbuyable.timed(unbuyable.totals)
        pattern = np.divide(spend, spend.sum(1)[:, None], out=np.array(patterns), where=spend.any(1, keepdims=True))
        return cls(unbuyable.totals, pattern, habits)

    @property
    def spend(self) -> np.ndarray:
        return self.totals[:, None] * self.pattern

    def timed(self, totals: np.ndarray) -> np.ndarray:
        """[line, week]: other totals in this timing, in weeks that are no smaller than the channel's habit."""
        wanted, floor = totals[:, None] * self.pattern, np.minimum(self._smallest_weeks, totals)
        is_always_on = np.array([habit.is_always_on for habit in self.habits])
        rules = Rules(
            np.zeros_like(wanted), np.full_like(wanted, np.inf), floor, np.ones(len(floor), int), is_always_on
        )
        return spread(totals, wanted, *rules.bounds(rules.nearest_weeks(wanted)))

    @cached_property
    def _smallest_weeks(self) -> np.ndarray:
        return np.array([habit.smallest_week for habit in self.habits])


@lru_cache(maxsize=16)  # each stress test asks again
def forecast_reference(history: History, lead: int, weeks: int) -> np.ndarray:
    """[paid channel, week]: the spend of business as usual, before it is rounded to weeks that can be bought."""
    total, rows = history.spend.sum(0), []
    for name in history.paid:
        pattern = classify_channel(history, name)
        known_count = len(pattern.spend)
        # A national channel is one purchase, so no market's other channels may bear on it.
        context = pattern.spend if name in history.settings.national else total[:known_count]
        rows.append(forecast_spend(pattern, context, lead + len(total) - known_count, weeks))
    return np.array(rows)


def classify_channel(history: History, channel: str) -> SpendPattern:
    """Without its last zeros after the last KPI, which only show that nothing has been booked yet."""
    spend = history.frame[channel].to_numpy(float)
    last_known = np.flatnonzero((spend > 0) | ~np.isnan(history.kpi)).max(initial=0)
    return classify_spend(spend[: last_known + 1])

"""A fitted baseline: the KPI without media, and the noise around the whole."""

from dataclasses import dataclass

import numpy as np

from mixplan.model.inputs import Inputs

LARGEST_CARRIED_MISS = 2.5  # standard deviations; a stray last week should not be carried forward whole


@dataclass(frozen=True, eq=False)
class Baseline:
    """baseline = [calendar terms, context terms] @ weights, in KPI units.

    Weeks count from the history's first, and go on for MAX_PLAN_WEEKS beyond its last. Draws pair up with
    the leading draws of media.
    """

    calendar: np.ndarray  # [week, calendar term]
    parts: np.ndarray  # [calendar term]: trend, season or holidays
    mean: np.ndarray  # [term], over all of media's draws
    weights: np.ndarray  # [draw, term]
    noise_by_week: np.ndarray  # [week]; times the next, the noise's standard deviation
    noise_by_draw: np.ndarray  # [draw]
    autocorrelation: float

    def terms(self, inputs: Inputs) -> np.ndarray:
        """[week, term]."""
        assert inputs.context is not None
        return np.column_stack([self.calendar[: len(inputs.context)], inputs.context])

    def lingering(self, weeks: int, last_fitted: int, last_miss: float) -> np.ndarray:
        """[week]: what is expected to remain of the last fitted week's miss in the weeks after it."""
        ahead = np.arange(weeks) - last_fitted
        fading = np.where(ahead > 0, self.autocorrelation ** ahead.clip(0), 0)
        return fading * self.noise_by_week[:weeks] * _carried(last_miss / self.noise_by_week[last_fitted])

    def noise(self, weeks: int, last_fitted: int, last_miss: np.ndarray, seed: int) -> np.ndarray:
        """[draw, week]: fresh noise in the fitted weeks, then an AR(1) that goes on from the last miss.

        Shocks are drawn week by week, so a longer horizon leaves the earlier weeks as they were.
        """
        scale = self.noise_by_week[:weeks, None] * self.noise_by_draw
        noise = np.random.default_rng(seed).standard_normal(scale.shape)
        state = _carried(last_miss / scale[last_fitted])
        for week in range(last_fitted + 1, weeks):
            state = noise[week] = self.autocorrelation * state + np.sqrt(1 - self.autocorrelation**2) * noise[week]
        return (noise * scale).T


def _carried(miss: np.ndarray) -> np.ndarray:
    return np.clip(miss, -LARGEST_CARRIED_MISS, LARGEST_CARRIED_MISS)

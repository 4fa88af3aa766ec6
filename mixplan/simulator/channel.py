"""A simulated channel: what it spends, and what that truly brings."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import gamma

from mixplan.simulator.baseline import wander
from mixplan.simulator.recipe import WARM_UP


@dataclass(frozen=True, eq=False)
class Channel:
    spend: np.ndarray  # WARM_UP weeks before the file, then the file's
    kernel: np.ndarray
    curve: str
    half: float
    slope: float
    effectiveness: np.ndarray  # a factor in each week of `spend`. The last one stays
    scale: float = 1.0
    long_term: float = 0.0  # what a slow stock adds in the end, over the short term
    long_half_life: float = 26.0

    @classmethod
    def drawn(cls, random: np.random.Generator, spend: np.ndarray) -> Channel:
        lags = np.arange(20)
        kernels = [
            random.uniform(0.05, 0.75) ** lags,
            random.uniform(0.05, 0.75) ** lags,
            random.uniform(0.4, 0.9) ** ((lags - random.uniform(0, 2.5)) ** 2),
            gamma.pdf(lags + 0.5, random.uniform(1, 3), scale=random.uniform(0.5, 1.5)),
        ]
        kernel = kernels[random.integers(len(kernels))]
        curve = random.choice(["hill", "hill", "exponential", "log"])
        half = spend[spend > 0].mean() * random.lognormal(0, 0.6)
        slope = random.choice([random.uniform(0.7, 1.3), random.uniform(1.3, 2.8)])
        return cls(spend, kernel / kernel.sum(), curve, half, slope, np.ones(len(spend)))

    def convex(self, random: np.random.Generator) -> Channel:
        """On the rising part of an S-shaped curve, whose bend lies beyond most weeks' spend."""
        half = self.spend[self.spend > 0].mean() * random.uniform(1.8, 4)
        return replace(self, curve="hill", half=half, slope=random.uniform(1.6, 3))

    def immediate(self, random: np.random.Generator) -> Channel:
        """With little carry-over, which makes its effect look most like the demand that it follows."""
        kernel = random.uniform(0.02, 0.35) ** np.arange(len(self.kernel))
        return replace(self, kernel=kernel / kernel.sum())

    def changing(self, random: np.random.Generator, factor: float) -> Channel:
        """Becoming so many times as effective, within a few weeks or over years."""
        weeks = np.arange(len(self.spend)) - WARM_UP
        middle, width = random.uniform(0.3, 0.7) * weeks[-1], random.choice([1, weeks[-1] / 6])
        return replace(self, effectiveness=factor ** expit((weeks - middle) / width))

    def response(self, spend: np.ndarray) -> np.ndarray:
        """In each week from the file's first."""
        x = lfilter(self.kernel, 1, spend).clip(0) / self.half
        curves = {"hill": x**self.slope / (1 + x**self.slope), "exponential": 1 - 0.5**x, "log": np.log1p(2 * x)}
        effectiveness = np.pad(self.effectiveness, (0, len(spend) - len(self.spend)), mode="edge")
        short, retention = effectiveness * curves[self.curve], 0.5 ** (1 / self.long_half_life)
        stock, _ = lfilter([1 - retention], [1, -retention], short, zi=[retention * short[:WARM_UP].mean()])
        return self.scale * (short + self.long_term * stock)[WARM_UP:]

    def response_to_plan(self, planned: np.ndarray, tail: np.ndarray | None = None) -> float:
        """In the weeks after the file, until the planned spend has died away. `tail` is spent after the plan."""
        later = np.zeros(len(self.kernel)) if tail is None else np.resize(tail, len(self.kernel))
        spend = np.concatenate([self.spend, planned, later])
        return float(self.response(spend)[len(self.spend) - WARM_UP :].sum())

    def total(self, multiplier: float = 1.0) -> float:
        return float(self.response(self.spend * multiplier).sum())

    def with_roi(self, roi: float) -> Channel:
        return replace(self, scale=self.scale * roi * self.spend[WARM_UP:].sum() / self.total())


def spend_pattern(random: np.random.Generator, season: np.ndarray, always_on: bool) -> np.ndarray:
    """Spend by week, about a level of one."""
    weeks = len(season)
    swing = random.uniform(0.15, 0.5) * wander(random, weeks, random.uniform(0.2, 0.85))
    growth = random.normal(0, 0.3) * np.linspace(-0.5, 0.5, weeks)
    level = np.exp(swing + growth + season * random.choice([0, 0.15, 0.3]))
    if always_on:
        return level
    flights = wander(random, weeks, 0.75) + 0.3 * season
    return level * (flights > np.quantile(flights[WARM_UP:], random.uniform(0.35, 0.75)))

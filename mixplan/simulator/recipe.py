"""The kinds of business that can be simulated."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

WARM_UP = 26  # weeks of spend before the file begins
TV, SEARCH, SOCIAL = range(3)  # the places of the first channels


@dataclass(frozen=True)
class Recipe:
    """The kind of business. Everything else is drawn from the seed."""

    weeks: int = 156
    channels: int = 5
    roi: float = 2.0  # of a typical channel
    spend_share: float = 0.1  # of the baseline
    noise: float = 0.03
    useless: float = 0.12  # the chance that a channel does nothing
    step: float = 0.0  # a lasting jump in the baseline
    outliers: int = 0
    chasing: float = 0.0  # how strongly spend follows demand that the file does not show
    chasers: tuple[int, ...] = (SEARCH,)  # the channels whose spend does so
    demand: float = 0.04  # the standard deviation of that demand, as a share of the baseline
    demand_memory: float = 0.7  # its correlation from one week to the next
    changes: tuple[float, ...] = ()  # the factors by which the largest channels' effectiveness changes
    peaks: float = 0.0  # how far Black Friday lifts demand. Christmas, Easter and unrecorded sales go with it
    growth: float = 1.0  # the factor by which the business and its budgets grow over the file
    convex: float = 0.0  # the chance that a channel's returns still rise at its usual spend
    one_budget: float = 0.0  # how much of each channel's swings come from one campaign budget
    long_term: float = 0.0  # what TV adds over months, as a multiple of its short term
    bursts: float = 0.0  # how much TV's spend varies over months, in its log
    multiplicative: bool = True
    running: bool = True  # whether media ran before the file begins
    size: float = 1e6
    country: str = "US"
    start: str = "2021-01-04"


def _chasing(random: np.random.Generator) -> dict[str, Any]:
    """Mostly search, but also a channel whose name gives no hint."""
    groups = [(SEARCH,), (SEARCH, SOCIAL), (TV,)]
    return {
        "chasing": random.uniform(0.15, 0.4),
        "chasers": groups[random.choice(len(groups), p=[0.5, 0.35, 0.15])],
        "demand": random.uniform(0.02, 0.06),
        "demand_memory": random.uniform(0.2, 0.8),
    }


KINDS: dict[str, Callable[[np.random.Generator], dict[str, Any]]] = {
    "ordinary": lambda random: {},
    "media barely pay": lambda random: {"roi": random.uniform(0.3, 0.9), "useless": 0.35},
    "very high ROI": lambda random: {"roi": 9.0, "spend_share": random.uniform(0.025, 0.1)},
    "a step and stray weeks": lambda random: {"step": random.choice([-0.15, 0.25]), "outliers": 4},
    "spend follows demand": _chasing,
    "effectiveness changes": lambda random: {"changes": tuple(random.uniform(1.5, 3, 2) ** random.choice([-1, 1], 2))},
    "peaks with shoulders": lambda random: {"peaks": random.uniform(0.2, 0.8)},
    "fast growth": lambda random: {"growth": random.uniform(2, 5)},
    "convex returns": lambda random: {"convex": 0.8},
    "one campaign budget": lambda random: {"one_budget": random.uniform(0.8, 0.97)},
    "convex, with one budget": lambda random: {"convex": 0.8, "one_budget": random.uniform(0.8, 0.97)},
}


def kind_of(seed: int) -> str:
    return [*KINDS][seed % len(KINDS)]


def varied_recipe(seed: int) -> Recipe:
    """A business of any size, of each of the kinds in turn."""
    random = np.random.default_rng([seed, 1])
    ordinary = Recipe(
        weeks=int(random.choice([104, 130, 156, 208])),
        channels=int(random.integers(3, 9)),
        roi=random.lognormal(0.6, 0.35),
        spend_share=random.uniform(0.05, 0.2),
        noise=random.uniform(0.015, 0.05),
        multiplicative=random.random() < 0.6,
        running=random.random() < 0.7,
    )
    return replace(ordinary, **KINDS[kind_of(seed)](random))

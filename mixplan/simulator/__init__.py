"""Simulated businesses whose true effects are known: the sample project, and the ground for accuracy tests.

The simulator shares no code with the model, and draws on shapes that the model does not have, so that a
fault in one cannot hide in the other.
"""

from mixplan.simulator.recipe import KINDS, WARM_UP, Recipe, kind_of, varied_recipe
from mixplan.simulator.world import MULTIPLIERS, World, simulate, simulate_regions

__all__ = [
    "KINDS",
    "MULTIPLIERS",
    "WARM_UP",
    "Recipe",
    "World",
    "kind_of",
    "simulate",
    "simulate_regions",
    "varied_recipe",
]

"""A whole simulated business, and nations of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixplan.simulator.baseline import baseline_and_context, shopping_peaks, wander, yearly_season
from mixplan.simulator.channel import Channel, spend_pattern
from mixplan.simulator.recipe import TV, WARM_UP, Recipe

NAMES = ("tv", "search", "social", "ooh", "print", "video", "radio", "display")
MULTIPLIERS = (0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3)


@dataclass(frozen=True, eq=False)
class World:
    frame: pd.DataFrame
    channels: dict[str, Channel]
    recipe: Recipe
    demand: np.ndarray  # by week of the file: what the file does not show, in its standard deviations
    context: dict[str, np.ndarray]  # likewise: what each context column truly adds to the KPI

    def truth(self) -> dict[str, Any]:
        return {
            "multipliers": list(MULTIPLIERS),
            "channels": {
                name: {
                    "spend": round(self.frame[name].sum(), 2),
                    "roi": round(channel.total() / self.frame[name].sum(), 4),
                    "response": [round(channel.total(multiplier), 2) for multiplier in MULTIPLIERS],
                }
                for name, channel in self.channels.items()
            },
        }

    def data_settings(self) -> dict[str, Any]:
        roles = {"date": "DATE", "kpi": "revenue", "paid": [*self.channels], "context": ["price_B", "events"]}
        return roles | {"country": self.recipe.country}


@dataclass(frozen=True, eq=False)
class Climate:
    """What moves both sales and spend. Each is by week, from WARM_UP weeks before the file."""

    season: np.ndarray
    demand: np.ndarray
    peaks: np.ndarray
    growth: np.ndarray
    campaigns: np.ndarray


def simulate(seed: int, recipe: Recipe | None = None, like: World | None = None, spread: float = 0.3) -> World:
    """A business. With `like`, another region of that one: its shapes, and ROIs scattered about its ROIs."""
    recipe, random = recipe or Recipe(), np.random.default_rng(seed)
    troubles = np.random.default_rng([seed, 3])  # drawn apart, so that adding one leaves the rest of a world as it is
    weeks = pd.date_range(
        pd.Timestamp(recipe.start) - pd.Timedelta(weeks=WARM_UP), periods=recipe.weeks + WARM_UP, freq="7D"
    )
    season = yearly_season(random, weeks)
    climate = Climate(
        season,
        demand=wander(random, len(weeks), recipe.demand_memory),
        peaks=recipe.peaks * shopping_peaks(troubles, weeks),
        growth=recipe.growth ** ((np.arange(len(weeks)) - WARM_UP) / recipe.weeks - 0.5),
        campaigns=spend_pattern(troubles, season, always_on=True),
    )
    names = [f"{NAMES[c % len(NAMES)]}{c // len(NAMES) or ''}_S" for c in range(recipe.channels)]
    budgets = random.dirichlet(np.full(recipe.channels, 2.5)) * recipe.spend_share * recipe.size
    changes = dict(zip(np.argsort(-budgets).tolist(), recipe.changes, strict=False))
    channels = {}
    for index, (name, budget) in enumerate(zip(names, budgets, strict=True)):
        is_chasing = bool(recipe.chasing) and index in recipe.chasers
        spend = _spend(random, troubles, recipe, climate, is_chasing)
        if index == TV and recipe.bursts:
            levels = troubles.lognormal(0, recipe.bursts, len(spend))
            spend, budget = spend * np.repeat(levels, troubles.integers(13, 40, len(spend)))[: len(spend)], max(budgets)
        spend = (spend * budget / spend[WARM_UP:].mean()).round(2)
        roi = recipe.roi * random.lognormal(0, 0.6)
        if index > 0 and random.random() <= recipe.useless:
            roi = 0.0
        channel = Channel.drawn(random, spend)
        if troubles.random() < recipe.convex:
            channel = channel.convex(troubles)
        if is_chasing and troubles.random() < 0.5:
            channel = channel.immediate(troubles)
        if index in changes:
            channel = channel.changing(troubles, changes[index])
        if like:
            model = like.channels[name]
            channel = replace(model, spend=spend, half=model.half * recipe.size / like.recipe.size, scale=1.0)
            roi = model.total() / like.frame[name].sum() * random.lognormal(0, spread)
        channels[name] = channel.with_roi(roi)
        if index == TV and recipe.long_term:
            slow = {"long_term": recipe.long_term, "long_half_life": troubles.uniform(10, 40)}
            channels[name] = replace(channels[name], **slow)

    baseline, context, added = baseline_and_context(random, recipe, weeks[WARM_UP:], season[WARM_UP:])
    if recipe.chasing:
        baseline += recipe.size * recipe.demand * climate.demand[WARM_UP:]
    swell = (climate.growth * (1 + climate.peaks))[WARM_UP:]
    baseline *= swell
    revenue = baseline + sum(channel.response(channel.spend) for channel in channels.values())
    noise = recipe.noise * wander(random, recipe.weeks, random.uniform(0, 0.6))
    noise[random.choice(recipe.weeks, recipe.outliers)] += random.choice([-0.3, 0.4], recipe.outliers)
    revenue += noise * (revenue if recipe.multiplicative else revenue.mean())
    spends = {name: channel.spend[WARM_UP:] for name, channel in channels.items()}
    frame = pd.DataFrame({"DATE": weeks[WARM_UP:], "revenue": revenue.round(2), **spends, **context})
    return World(frame, channels, recipe, climate.demand[WARM_UP:], {name: swell * added[name] for name in added})


def _spend(
    random: np.random.Generator, troubles: np.random.Generator, recipe: Recipe, climate: Climate, is_chasing: bool
) -> np.ndarray:
    """One channel's spend by week, in no particular unit."""
    always_on = is_chasing or bool(recipe.one_budget) or random.random() < 0.5
    spend = spend_pattern(random, climate.season, always_on)
    spend = spend ** np.sqrt(1 - recipe.one_budget**2) * climate.campaigns**recipe.one_budget
    if is_chasing:
        spend *= np.exp(recipe.chasing * climate.demand)
    spend *= climate.growth * (1 + climate.peaks) ** troubles.choice([0, 1, 2])
    if not recipe.running:
        spend[:WARM_UP] = 0
    return spend


def simulate_regions(seed: int, regions: int, recipe: Recipe) -> dict[str, World]:
    """Each week is also good or bad in all regions at once."""
    nation, random, worlds = simulate(seed, recipe), np.random.default_rng([seed, 2]), {}
    national_weeks = random.normal(1, recipe.noise / 2, recipe.weeks)
    for index, size in enumerate(recipe.size * random.lognormal(0, 0.5, regions)):
        world = worlds[f"region{index:02d}"] = simulate(
            seed * 1000 + index + 1, replace(recipe, size=size), like=nation
        )
        world.frame["revenue"] = (world.frame["revenue"] * national_weeks).round(2)
    return worlds

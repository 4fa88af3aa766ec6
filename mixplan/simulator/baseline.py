"""What a simulated business would sell without media."""

import holidays
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from mixplan.simulator.recipe import Recipe

SALES_A_YEAR = 3  # that no column records


def wander(random: np.random.Generator, weeks: int, memory: float) -> np.ndarray:
    """An AR(1) series with a standard deviation of one."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.standard_normal(weeks))


def yearly_season(random: np.random.Generator, weeks: pd.DatetimeIndex) -> np.ndarray:
    turn = 2 * np.pi * weeks.day_of_year.to_numpy() / 365.25
    waves = sum(random.normal(0, k**-1.2) * np.sin(k * turn + random.uniform(0, 7)) for k in range(1, 5))
    height, wave = random.uniform(0, 2), np.cos(turn - random.uniform(0, 7))
    peak = height * np.exp((wave - 1) * 15)
    return (waves + peak - np.mean(waves + peak)) / np.std(waves + peak)


def shopping_peaks(random: np.random.Generator, weeks: pd.DatetimeIndex) -> np.ndarray:
    """By week, in units of Black Friday's: that weekend, the run-ups to Christmas and Easter, and unrecorded sales."""
    days = pd.date_range(weeks[0], periods=7 * len(weeks))
    by_day = np.zeros(len(days))
    christmas, easter, run_up = random.uniform(0.3, 1.2), random.uniform(0, 0.4), random.uniform(8, 20)
    for year in sorted(set(days.year)):
        november = pd.Timestamp(year, 11, 1)
        after_friday = (days - (november + pd.offsets.WeekOfMonth(week=3, weekday=3))).days.to_numpy() - 1
        after_christmas = (days - pd.Timestamp(year, 12, 24)).days.to_numpy()
        after_easter = (days - (pd.Timestamp(year, 1, 1) + pd.offsets.Easter())).days.to_numpy()
        shape = 2.0 * np.isin(after_friday, (0, 1, 2, 3))
        nearness = np.exp(-abs(after_christmas) / run_up)
        shape += christmas * np.where(after_christmas <= 0, nearness, 0)
        shape -= 0.3 * christmas * np.isin(after_christmas, range(1, 10))
        shape += easter * np.isin(after_easter, range(-9, 0))
        by_day += shape * random.lognormal(0, 0.15)
    has_sale = random.random(len(weeks)) < SALES_A_YEAR / 52
    return by_day.reshape(-1, 7).mean(1) + has_sale * random.uniform(0.2, 0.6, len(weeks))


def baseline_and_context(
    random: np.random.Generator, recipe: Recipe, weeks: pd.DatetimeIndex, season: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The baseline, the context columns, and what each of those adds to the baseline."""
    count, time = len(weeks), np.arange(len(weeks)) / 52
    smooth = random.uniform(0, 0.04) * np.sin(2 * np.pi * time / random.uniform(1.5, 4) + random.uniform(0, 7))
    drift = random.uniform(0, 0.006) * random.standard_normal(count).cumsum()
    trend = np.exp(random.normal(0.04, 0.08) * (time - time.mean()) + smooth + drift)
    trend *= 1 + recipe.step * (np.arange(count) > random.uniform(0.25, 0.75) * count)

    public = holidays.country_holidays(recipe.country, years=set(weeks.year), observed=False, language="en_US")
    effects = {name: random.normal(0.02, 0.06) * (random.random() < 0.5) for name in sorted(set(public.values()))}
    holiday = np.zeros(count)
    for day, name in public.items():
        holiday[np.arange(count) == (pd.Timestamp(day) - weeks[0]).days // 7] += effects[name]

    price = (1 + 0.04 * wander(random, count, 0.85)).round(4)
    events = random.choice(["na", "sale"], count, p=[0.9, 0.1])
    effects_of = {
        "price_B": -random.uniform(0.3, 1.5) * (price - 1),
        "events": random.uniform(0.03, 0.15) * (events == "sale"),
    }
    context = effects_of["price_B"] + effects_of["events"]
    swings = random.uniform(0.03, 0.15) * season + holiday + context
    baseline = trend * (1 + swings) if recipe.multiplicative else trend + swings
    added = {
        name: recipe.size * effect * (trend if recipe.multiplicative else 1) for name, effect in effects_of.items()
    }
    return recipe.size * baseline, {"price_B": price, "events": events}, added

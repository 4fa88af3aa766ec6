"""What each remedy buys where spend follows demand, and what it costs where spend does not."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import mixplan
from benchmarks.accuracy import FRESH
from benchmarks.common import main, settings, show
from mixplan.simulator import WARM_UP, Recipe, World, simulate

CHASING = Recipe(chasing=0.3, useless=0)
STEADY = replace(CHASING, chasing=1e-9)  # with the same hidden demand, and search still always on
SEARCH = "search_S"
COLUMN_NOISE = 0.3  # with which search volume measures demand, in demand's standard deviations


def lift_test(world: World, channel: str, first: int, random: np.random.Generator) -> dict[str, Any]:
    """What withholding the channel for eight weeks would show over twelve, measured to a tenth."""
    tested, days = world.channels[channel], world.frame["DATE"]
    without = tested.spend.copy()
    without[WARM_UP + first : WARM_UP + first + 8] = 0
    lift = (tested.response(tested.spend) - tested.response(without))[first : first + 12].sum()
    end, until = ((days[first + weeks] - pd.Timedelta(days=1)).date() for weeks in (8, 12))
    return {
        "channel": channel,
        "start": days[first].date(),
        "end": end,
        "measured_until": until,
        "spend_change": (tested.spend - without).sum(),
        "lift": lift * random.normal(1, 0.1),
        "standard_error": lift / 10,
    }


def search_roi(seed: int, recipe: Recipe) -> list[dict[str, Any]]:
    """A row for each remedy, with the estimate and the truth."""
    world, random = simulate(seed, recipe), np.random.default_rng(seed)
    frame = world.frame.assign(searches=100 + 10 * random.normal(world.demand, COLUMN_NOISE))
    remedies = {
        "follows_demand = false": {"channels": {SEARCH: {"follows_demand": False}}},
        "The default": {},
        "follows_demand = true": {"channels": {SEARCH: {"follows_demand": True}}},
        "A demand column": {"channels": {SEARCH: {"demand": "searches"}}},
        "A lift test": {"experiments": [lift_test(world, SEARCH, 100, random)]},
    }
    rows = []
    for remedy, sections in remedies.items():
        model = mixplan.fit(settings(world.data_settings(), **sections), frame, accept_data=True)
        found = model.roi().set_index("channel").loc[SEARCH]
        rows.append({"Remedy": remedy, "truth": world.truth()["channels"][SEARCH]["roi"], **found})
    return rows


def remedies() -> None:
    seeds = FRESH[:16]
    for title, recipe in (("follows", CHASING), ("does not follow", STEADY)):
        with ProcessPoolExecutor() as pool:
            found = pd.DataFrame(row for rows in pool.map(search_roi, seeds, [recipe] * len(seeds)) for row in rows)
        rows = [
            {
                "Remedy": remedy,
                "Estimate over truth": (worlds["roi"] / worlds["truth"]).median(),
                "Error": (worlds["roi"] / worlds["truth"] - 1).abs().median(),
                "Coverage": worlds["truth"].between(worlds["roi_low"], worlds["roi_high"]).mean(),
            }
            for remedy, worlds in found.groupby("Remedy", sort=False)
        ]
        show(f"Search's ROI at the median of {len(seeds)} worlds in which it {title} demand", rows)


if __name__ == "__main__":
    main(remedies)

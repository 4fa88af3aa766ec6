"""Long-term effects, and reach and frequency, against the truth and beside Meridian."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import mixplan
from benchmarks.accuracy import FRESH
from benchmarks.common import main, peer, reference, settings, show, timed
from benchmarks.seeds import initialised
from mixplan.simulator import WARM_UP, Recipe, World, simulate

TV = "tv_S"
BRAND = Recipe(weeks=208, channels=4, useless=0, bursts=1.0)


def tv_roi(seed: int, strength: float) -> list[dict[str, Any]]:
    world, rows = simulate(seed, replace(BRAND, long_term=strength)), []
    truth = world.truth()["channels"][TV]["roi"]
    for is_on in (False, True):
        chosen = settings(world.data_settings(), channels={TV: {"long_term": is_on}})
        model, seconds = timed(lambda chosen=chosen: mixplan.fit(chosen, world.frame, accept_data=True))
        found = model.roi().set_index("channel").loc[TV]
        row = {"long_term": str(is_on), "error": abs(found["roi"] / truth - 1), "seconds": seconds}
        row |= {"over truth": found["roi"] / truth, "covered": found["roi_low"] <= truth <= found["roi_high"]}
        long = model.roi_by_horizon().query("horizon == 'long'")
        rows.append(row | {"claims a long term": bool((long["roi_low"] > 0.05 * found["roi"]).any())})
    return rows


def long_term(seeds: range = FRESH[:16]) -> None:
    for strength in (1.5, 0.0):
        with ProcessPoolExecutor() as pool:
            found = pd.DataFrame(row for rows in pool.map(tv_roi, seeds, [strength] * len(seeds)) for row in rows)
        table = found.groupby("long_term").agg(dict.fromkeys(found.columns[1:], "mean") | {"seconds": "median"})
        show(
            f"TV's total ROI in {len(seeds)} worlds whose long term is {strength} times the short",
            table.reset_index().to_dict("records"),
        )


def with_reach(world: World, best: float, seed: int) -> pd.DataFrame:
    """Search buys impressions at one price, at a frequency that varies. Its effect is reach x Hill(frequency)."""
    random, search = np.random.default_rng(seed), world.channels["search_S"]
    frequency, slope = 1 + random.lognormal(0.6, 0.8, len(search.spend)), random.uniform(2, 3.5)
    per_impression = 1 / (1 + (frequency * (slope - 1) ** (1 / slope) / best) ** -slope) / frequency
    response = search.response(search.spend * per_impression / per_impression.mean())
    revenue = world.frame["revenue"] - search.response(search.spend) + response
    return world.frame.assign(
        revenue=revenue, reach=(100 * search.spend / frequency)[WARM_UP:], frequency=frequency[WARM_UP:]
    )


def found_frequency(seed: int) -> dict[str, float]:
    world, best = (
        simulate(seed, Recipe(channels=3, useless=0, spend_share=0.15)),
        np.random.default_rng([seed, 1]).uniform(1.5, 6),
    )
    chosen = settings(world.data_settings(), channels={"search_S": {"reach": "reach", "frequency": "frequency"}})
    found = mixplan.fit(chosen, with_reach(world, best, seed), accept_data=True).best_frequencies().iloc[0]
    misses = {"Error": abs(found["best_frequency"] / best - 1), "Error of today's": abs(found["frequency"] / best - 1)}
    return misses | {"Coverage": found["best_frequency_low"] <= best <= found["best_frequency_high"]}


def frequency(seeds: range = FRESH[:16]) -> None:
    with ProcessPoolExecutor() as pool:
        show(
            f"The best frequency in {len(seeds)} worlds",
            [pd.DataFrame(pool.map(found_frequency, seeds)).mean().to_dict()],
        )


def beside_meridian() -> None:
    model, seconds = timed(lambda config=initialised("meridian_reach"): mixplan.fit(config))  # noqa: B008
    roi = model.roi()
    ours = {"fit": seconds, "ess": roi["ess"].min(), "best": model.best_frequencies()["best_frequency"].item()}
    ours |= {"roi": roi[["roi", "roi_low", "roi_high"]].to_numpy().tolist()}
    rows = [
        {"Tool": tool, **{key: found[key] for key in ("fit", "ess", "best")}}
        | {
            name: "{:.2f} ({:.2f} to {:.2f})".format(*ends)
            for name, ends in zip(roi["channel"], found["roi"], strict=True)
        }
        for tool, found in {
            "mixplan": ours,
            "Meridian": peer("meridian_reach", reference("data/meridian_reach.csv")),
        }.items()
    ]
    show("Meridian's sample with reach and frequency", rows)


if __name__ == "__main__":
    main(long_term, frequency, beside_meridian)

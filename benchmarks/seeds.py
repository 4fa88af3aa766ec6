"""How far the seed moves an ROI."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

import mixplan
from benchmarks.accuracy import FRESH
from benchmarks.common import MIXPLAN, main, measured, project, reference, show
from mixplan.simulator import kind_of, simulate, varied_recipe

SEEDS = range(10)
PUBLIC = {
    "robyn_weekly": ["--country", "DE"],
    "robyn_weekly_2021": ["--country", "DE"],
    "retailer_wide": ["--country", "US"],
    "meridian_national": [],
    "meridian_reach": [],
}


def initialised(name: str) -> Path:
    """The settings of a public file, as `init` makes them."""
    config = project(pd.DataFrame(), {})
    config.unlink()
    measured([MIXPLAN, "init", reference(f"data/{name}.csv"), *PUBLIC[name]], config.parent)
    return config


def roi_with(config: Path, seed: int) -> pd.DataFrame:
    settings = mixplan.Settings.load(config)
    seeded = settings.model_copy(update={"model": settings.model.model_copy(update={"seed": seed})})
    model = mixplan.fit(seeded, accept_data=True)
    draws = model.contribution_draws[: len(model.history.paid)]
    return model.roi().assign(sd=lambda roi: roi["roi"] * draws.std(1) / draws.mean(1), ess=model.evidence.ess)


def largest_span(fits: list[pd.DataFrame]) -> float:
    """Of any channel's ROI over the fits, as a share of its interval."""
    by_channel = pd.concat(fits).eval("width = roi_high - roi_low").groupby("channel")
    return ((by_channel["roi"].max() - by_channel["roi"].min()) / by_channel["width"].mean()).max()


def seen_over_claimed(fits: list[pd.DataFrame]) -> float:
    """The variance of ROI between seeds, over what its ESS implies. Above one, the ESS claims too much."""
    by_channel = pd.concat(fits).eval("implied = sd ** 2 / ess").groupby("channel")
    return (by_channel["roi"].var() / by_channel["implied"].mean()).mean()


def spans() -> None:
    configs = {name: initialised(name) for name in PUBLIC}
    for seed in FRESH[:11:4]:
        world = simulate(seed, varied_recipe(seed))
        configs[f"Simulated: {kind_of(seed)}"] = project(world.frame, world.data_settings())
    with ProcessPoolExecutor() as pool:
        fits = {name: [*pool.map(partial(roi_with, config), SEEDS)] for name, config in configs.items()}
    rows = [
        {"Data": name, "Largest span": largest_span(found), "Variance over claimed": seen_over_claimed(found)}
        for name, found in fits.items()
    ]
    show(f"ROI over {len(SEEDS)} seeds, as a share of its interval", rows)


if __name__ == "__main__":
    main(spans)

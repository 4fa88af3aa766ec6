"""Plans of the real calendar: against brute force, against the truth of their timing, and their time."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import groupby, product

import numpy as np
import pandas as pd
import torch

import mixplan
from benchmarks.accuracy import FRESH
from benchmarks.common import main, project, settings, show, timed
from benchmarks.scoring import TAIL_WEEKS
from benchmarks.speed import simulated
from mixplan.simulator import Recipe, simulate, varied_recipe

LEVELS = 5  # of a week's spend, from its floor to its cap


def best_by_brute_force(plan: mixplan.Plan, floor: float, cap: float, flight: int) -> float:
    """The best response of all plans on a grid, whose totals add up to no more than the budget."""
    grid = np.array(list(product([0, *np.linspace(floor, cap, LEVELS)], repeat=plan.weeks)))
    grid = grid[[all(len(list(weeks)) >= flight for is_on, weeks in groupby(row > 0) if is_on) for row in grid]]
    grid = grid[grid.sum(1) <= plan.spend.sum()]
    lines = len(plan.spend)
    brings = np.array([plan.response(torch.tensor(row).expand(lines, -1)).mean(1).numpy() for row in grid])
    by_total = pd.DataFrame(brings - brings[0]).groupby(grid.sum(1).round(2)).max()
    totals, responses = np.zeros(1), np.zeros(1)
    for line in range(lines):
        totals, responses = (
            np.add.outer(totals, by_total.index).ravel(),
            np.add.outer(responses, by_total[line].to_numpy()).ravel(),
        )
    return float(responses[totals <= plan.spend.sum()].max())


def _beside_brute_force(seed: int) -> list[float]:
    world, random = simulate(seed, Recipe(weeks=104, channels=3, convex=0.5)), np.random.default_rng(seed)
    model = mixplan.fit(settings(world.data_settings()), world.frame, accept_data=True)
    model, ratios = replace(model, media=model.media.select(draws=slice(40))), []
    for flight in (1, 2, 3):
        floor = random.uniform(0.5, 2) * model.history.spend[:, -52:].mean()
        rules = {
            name: {"weekly_min": floor, "weekly_max": 3 * floor, "min_flight": flight} for name in model.history.paid
        }
        plan = mixplan.optimize(model, 5, min_share=0, max_share=100, timing="optimized", channels=rules)
        ratios.append(plan.summary["response"].item() / best_by_brute_force(plan, floor, 3 * floor, flight))
    return ratios


def brute_force() -> None:
    with ProcessPoolExecutor() as pool:
        ratios = pd.Series(np.concatenate([*pool.map(_beside_brute_force, FRESH[:8])]))
    show(f"Our response over brute force's, in {len(ratios)} plans", [ratios.agg(["min", "median", "max"]).to_dict()])


def _timing(seed: int) -> dict[str, float]:
    """What optimised timing adds to the default plan of a quarter, as shares of its budget."""
    world = simulate(seed, varied_recipe(seed))
    model = mixplan.fit(settings(world.data_settings()), world.frame, accept_data=True)
    usual, retimed = (mixplan.optimize(model, timing=timing) for timing in ("reference", "optimized"))
    channels = [world.channels[name] for name in model.history.paid]
    tails = usual.periods[0].forecast_tail(TAIL_WEEKS)
    truth = sum(
        one.response_to_plan(a, tail) - one.response_to_plan(b, tail)
        for one, a, b, tail in zip(channels, retimed.spend, usual.spend, tails, strict=True)
    )
    promised = retimed.summary["gain"].item() - usual.summary["gain"].item()
    return {"promised": promised / usual.spend.sum(), "true": truth / usual.spend.sum()}


def timing() -> None:
    with ProcessPoolExecutor() as pool:
        gains = pd.DataFrame(pool.map(_timing, FRESH[:33]))
    row = {**gains.mean(), "Delivered": gains["true"].sum() / gains["promised"].sum()}
    show(f"Optimised timing in {len(gains)} worlds", [row | {"Worlds that gain": gains["true"].gt(0).mean()}])


def size() -> None:
    rows = []
    for channels in (10, 20, 40):
        model, fitting = timed(
            lambda channels=channels: mixplan.fit(project(*simulated(208, channels)), accept_data=True)
        )
        history, random = model.history, np.random.default_rng(0)
        rules = {
            name: {"weekly_min": spend.mean(), "min_flight": 4}
            for name, spend in zip(history.paid, history.spend, strict=True)
        }
        calendar = pd.DataFrame({f"cost_{name}": random.uniform(0.8, 1.3, 104) for name in history.paid})
        calendar["week"] = history.next_weeks(104)
        for weeks in (26, 52, 104) if channels == 20 else (52,):
            keys = {"weeks": weeks, "timing": "optimized", "channels": rules, "calendar": calendar}
            seconds = timed(lambda model=model, keys=keys: mixplan.optimize(model, **keys).allocations).seconds
            row = {"Weeks": weeks, "Channels": channels, "Seconds": seconds, "Of the fit's": seconds / fitting}
            rows.append(row | {"Milliseconds a cell": 1000 * seconds / (weeks * channels)})
    show("Week-by-week plans with flights and a calendar", rows)


if __name__ == "__main__":
    main(brute_force, timing, size)

"""Fitting, planning and whole runs beside the peers, one after the other on one machine."""

import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import pandas as pd

import mixplan
from benchmarks.common import (
    HERE,
    MIXPLAN,
    ROBYN,
    Measured,
    as_process,
    main,
    measured,
    peer,
    project,
    reference,
    show,
    timed,
)
from mixplan.simulator import Recipe, kind_of, simulate, varied_recipe

REPEATS = 3
FRESH = range(9100, 9110)  # worlds on which the sampler was not tuned


def ours(config: Path, released: bool = False) -> dict[str, float]:
    return as_process([sys.executable, HERE / "peers" / "with_mixplan.py", config], released)


def simulated(weeks: int, channels: int) -> tuple[pd.DataFrame, dict]:
    world = simulate(3000, Recipe(weeks=weeks, channels=channels, start="2015-01-05"))
    return world.frame, world.data_settings()


def robyn(name: str = "robyn_weekly") -> tuple[pd.DataFrame, dict]:
    return pd.read_csv(reference(f"data/{name}.csv"), keep_default_na=False), ROBYN


def pymc(config: Path, roles: dict, *more: str) -> dict[str, float]:
    return peer("pymc", config.with_name("weekly.csv"), json.dumps(roles), *more)


def fitting() -> None:
    files, rows = {"Robyn": robyn(), "Robyn, 2021 release": robyn("robyn_weekly_2021")}, []
    for seed in FRESH:
        world = simulate(seed, varied_recipe(seed))
        files[f"World {seed}, {kind_of(seed)}"] = world.frame, world.data_settings()
    for name, (frame, roles) in files.items():
        config = project(frame, roles)
        pymc(config, roles, "compile")
        theirs, result = pymc(config, roles), ours(config)
        rate = result["ess"] / result["fit"]
        row = {"Data": name, "Our fit, s": result["fit"], "Our ESS": result["ess"]}
        row |= {"Their fit, s": theirs["fit"], "Their sampling, s": theirs["sampling"], "Their ESS": theirs["ess"]}
        rows.append(
            row | {f"Ratio to their {part}": rate / (theirs["ess"] / theirs[part]) for part in ("fit", "sampling")}
        )
    middle = pd.DataFrame(rows).median(numeric_only=True)
    show("Smallest ROI ESS a second, against PyMC-Marketing with nutpie", [*rows, {"Data": "Median", **middle}])


def size() -> None:
    fits = {
        f"{weeks} x {channels}": ours(project(*simulated(weeks, channels))) for weeks, channels in ((208, 6), (520, 40))
    }
    show(
        "Weeks x channels",
        [{"Size": name, "Ratio": result["fit"] / fits["208 x 6"]["fit"], **result} for name, result in fits.items()],
    )


def planning() -> None:
    frame, roles = simulated(208, 6)
    config = project(frame, roles)
    pymc(config, roles, "optimize")
    theirs, model = pymc(config, roles, "optimize"), mixplan.fit(config)
    result = timed(lambda: mixplan.optimize(model).allocations).seconds
    large, fit = timed(lambda: mixplan.fit(project(*simulated(208, 20))))
    weekly = timed(lambda: mixplan.optimize(large, 52, timing="optimized").allocations).seconds
    rivals = [
        ("13 weeks, 6 totals", result, "PyMC-Marketing's optimiser", theirs["optimize"]),
        ("13 weeks, 6 totals", result, "the same, already compiled", theirs["optimize_again"]),
        ("52 weeks x 20 channels", weekly, "fitting that model", fit),
    ]
    show(
        "Planning", [{"Plan": p, "Seconds": s, "Against": a, "Its seconds": t, "Ratio": t / s} for p, s, a, t in rivals]
    )


def whole_run() -> None:
    frame, roles = robyn()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = project(frame, roles, server={"port": port})
    settings, seeds = config.read_text(), iter(range(100))

    def run() -> Measured:
        config.write_text(f"{settings}\n[model]\nseed = {next(seeds)}\n")  # or the run would be skipped
        return measured([MIXPLAN, "run"], config.parent)

    def beside_the_peer() -> tuple[Measured, float]:
        """In turns, since a machine's speed drifts."""
        return run(), pymc(config, roles)["process"]

    pymc(config, roles, "compile")
    runs = {"A project's first run": [beside_the_peer()]}
    runs["No server running"] = [beside_the_peer() for _ in range(REPEATS)]
    with subprocess.Popen([MIXPLAN, "serve"], cwd=config.parent, stderr=subprocess.DEVNULL) as server:
        time.sleep(30)
        runs["With mixplan serve"] = [beside_the_peer() for _ in range(REPEATS)]
        server.send_signal(signal.SIGTERM)
    rows = []
    for name, pairs in runs.items():
        seconds, theirs = median(one.seconds for one, _ in pairs), median(other for _, other in pairs)
        row = {"Run": name, "Seconds": seconds, "The peer's": theirs, "Ratio": seconds / theirs}
        rows.append(row | {"Peak MB": pairs[-1][0].megabytes})
    show("mixplan run on Robyn's file, beside PyMC-Marketing's import and fit", rows)
    print(*(line for line in runs["No server running"][-1][0].output.splitlines() if "done in" in line), sep="\n")


def plan_command() -> None:
    folders = {released: project(*simulated(208, 5)).parent for released in (True, False)}

    def in_turn(command: str) -> list[float]:
        return [measured([MIXPLAN, command], folder, released).seconds for released, folder in folders.items()]

    in_turn("run")
    before, now = pd.DataFrame(in_turn("plan") for _ in range(2 * REPEATS)).median()
    show("mixplan plan", [{"0.1.0, s": before, "Now, s": now, "Ratio": now / before}])


def pooled() -> None:
    frame = pd.read_csv(reference("data/meridian_geo.csv"))
    paid = [name for name in frame if name.endswith("_spend")]
    data = {"date": "time", "market": "geo", "population": "population", "kpi": "conversions", "paid": paid}
    data |= {"kpi_type": "conversions", "value_per_conversion": "revenue_per_conversion"}
    data |= {"context": [name for name in frame if name.endswith("_control")]}
    channels = {name: {"exposure": name.replace("_spend", "_impression")} for name in paid}
    config = project(frame, data, model={"pooling": "partial"}, channels=channels)
    fits = {"mixplan": ours(config), "mixplan 0.1.0": ours(config, released=True)}
    print(fits, flush=True)
    fits["Meridian"] = peer("meridian", reference("data/meridian_geo.csv"))
    rates = {name: result["ess"] / result["fit"] for name, result in fits.items()}
    show(
        "Smallest national-ROI ESS a second",
        [{"Tool": n, "Ratio": rates[n] / rates["Meridian"], **result} for n, result in fits.items()],
    )


if __name__ == "__main__":
    main(fitting, size, planning, whole_run, plan_command, pooled)

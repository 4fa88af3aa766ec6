"""How true the estimates are, on businesses whose effects are known."""

import runpy
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from json import dumps, loads
from typing import Any

import numpy as np
import pandas as pd

import mixplan
from benchmarks.common import main, peer, project, reference, settings, show
from benchmarks.scoring import PLAN_WEEKS, Score, is_covered, roi_error, score, summed
from mixplan.model.engines import ENGINES
from mixplan.model.fitted import interval
from mixplan.public_holidays import public_holidays
from mixplan.schemas.defaults import MAX_SHARE, MIN_SHARE
from mixplan.schemas.verdict import Verdict
from mixplan.simulator import KINDS, MULTIPLIERS, Recipe, kind_of, simulate, simulate_regions, varied_recipe

FRESH = range(7000, 7132)  # seeds that played no part in choosing anything


def truth_and_model(name: str, engine: str, seed: int) -> tuple[dict[str, Any], mixplan.Model]:
    """Of a world that was simulated outside the project."""
    truth, frame = loads(reference(f"{name}.truth.json").read_text()), pd.read_csv(reference(f"{name}.csv"))
    data = {"date": "DATE", "kpi": "revenue", "paid": [*truth["channels"]], "context": ["price", "promo"]}
    chosen = settings(data | {"country": "US"}, model={"engine": engine, "seed": seed})
    return truth, mixplan.fit(chosen, frame, accept_data=True)


def reference_world(name: str, engine: str, seed: int = 0) -> dict[str, Any]:
    """By the scorer that comes with those worlds."""
    truth, model = truth_and_model(f"worlds/data/{name}", engine, seed)
    curves = model.response_curves(MULTIPLIERS).groupby("channel")["response"].agg(list)
    result = {"channels": model.roi().set_index("channel").assign(response=curves).to_dict("index")}
    return runpy.run_path(str(reference("worlds/score.py")))["score_world"](truth, result)


def field_world(name: str, engine: str = "bayesian", judged: bool = True) -> dict[str, Any]:
    """Likewise, and with the verdict."""
    truth, model = truth_and_model(f"field/data/{name}", engine, 0)
    # The scorer knows the truth around last year's spend only, so that takes the place of business as usual.
    last_year = model.history.frame[model.history.paid].tail(PLAN_WEEKS).sum()
    plan, unchanged = (
        mixplan.optimize(
            model,
            PLAN_WEEKS,
            last_year.sum(),
            channels={name: {"min": low * spend, "max": high * spend} for name, spend in last_year.items()},
        )
        for low, high in ((MIN_SHARE, MAX_SHARE), (1, 1))
    )
    shares = plan.channels.set_index("channel")["spend"] / last_year
    channels = model.roi().set_index("channel").assign(plan_share=shares).to_dict("index")
    gains = plan.gain_draws["gain"] - unchanged.gain_draws["gain"]
    result = {"channels": channels, **interval("gain", gains.to_numpy())}
    scores = runpy.run_path(str(reference("field/score.py")))["score_world"](truth, result)
    return scores | {"verdict": mixplan.judge(model).verdict if judged else None}


def by_verdict(worlds: pd.DataFrame) -> list[dict[str, Any]]:
    """Of worlds with a kind, a verdict, and the true gain that their plan `got` of the `best`."""
    rows = []
    for kind, of_kind in [*worlds.groupby("kind", sort=False), ("all", worlds)]:
        shares = {verdict: of_kind["verdict"].eq(verdict).mean() for verdict in Verdict}
        weekly_gain = of_kind["got"].where(of_kind["verdict"] != Verdict.DO_NOT_RELY, 0).sum()
        outcome = {
            "Of rely, truly gain": of_kind["got"][of_kind["verdict"] == Verdict.RELY].gt(0).mean(),
            "Of careful": of_kind["got"][of_kind["verdict"] == Verdict.CAREFUL].gt(0).mean(),
            "Regret, optimised": 1 - of_kind["got"].sum() / of_kind["best"].sum(),
            "Regret, weekly plans": 1 - weekly_gain / of_kind["best"].sum(),
        }
        rows.append({"Kind": kind, **shares, **outcome})
    return rows


def summed_field(scores: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """A row for each kind, and one for all."""
    summarise, table = runpy.run_path(str(reference("field/score.py")))["summarise"], pd.DataFrame(scores)
    return pd.DataFrame({kind: summarise(rows) for kind, rows in [*table.groupby("kind"), ("all", table)]}).T


def field_worlds() -> None:
    names = sorted(path.stem for path in reference("field/data").glob("*.csv"))
    with ProcessPoolExecutor() as pool:
        for engine in ENGINES:
            scores = [*pool.map(field_world, names, [engine] * len(names))]
            table = summed_field(scores).reset_index(names="kind")
            show(f"{len(names)} field worlds, {engine}", table.to_dict("records"))
            show("Their verdicts", by_verdict(pd.DataFrame(scores)))


def summed_reference(scores: Iterable[dict[str, Any]]) -> dict[str, float]:
    table = pd.DataFrame(scores)
    return {
        "ROI error": table["error"].mean(),
        "Coverage": np.concatenate([*table["covered"]]).mean(),
        "Regret": 1 - table["gain"].sum() / table["best_gain"].sum(),
    }


def outside_worlds() -> None:
    names = sorted(path.stem for path in reference("worlds/data").glob("w*.csv"))
    with ProcessPoolExecutor() as pool:
        rows = [
            {"Engine": engine} | summed_reference(pool.map(reference_world, names, [engine] * len(names)))
            for engine in ENGINES
        ]
    show(f"{len(names)} reference worlds", rows)


def simulated_world(seed: int, engine: str = "bayesian") -> Score:
    world = simulate(seed, varied_recipe(seed))
    chosen = settings(world.data_settings(), model={"engine": engine})
    return score(world, mixplan.fit(chosen, world.frame, accept_data=True))


def _judged_world(seed: int) -> tuple[Score, str]:
    world = simulate(seed, varied_recipe(seed))
    model = mixplan.fit(settings(world.data_settings()), world.frame, accept_data=True)
    return score(world, model), mixplan.judge(model).verdict


def own_worlds() -> None:
    with ProcessPoolExecutor() as pool:
        results = dict(zip(FRESH, pool.map(_judged_world, FRESH), strict=True))
    scores = {seed: found for seed, (found, _) in results.items()}
    rows = [{"Kind": kind} | summed(scores[seed] for seed in FRESH if kind_of(seed) == kind) for kind in KINDS]
    show(f"{len(FRESH)} fresh worlds", [*rows, {"Kind": "all"} | summed(scores.values())])
    judged = [(kind_of(seed), verdict, found.gain, found.best_gain) for seed, (found, verdict) in results.items()]
    show("Their verdicts", by_verdict(pd.DataFrame(judged, columns=["kind", "verdict", "got", "best"])))


def _without_effect(seed: int, kpi: str, engine: str) -> str:
    world, random = simulate(seed, varied_recipe(seed)), np.random.default_rng(seed)
    revenue = {
        "noise": random.normal(1e6, 1e5, len(world.frame)),
        "shuffled": random.permutation(world.frame["revenue"]),
        "another business's": simulate(seed + len(FRESH), varied_recipe(seed)).frame["revenue"].to_numpy(),
    }[kpi]
    chosen = settings(world.data_settings(), model={"engine": engine})
    return mixplan.judge(mixplan.fit(chosen, world.frame.assign(revenue=revenue), accept_data=True)).verdict


def no_effect() -> None:
    rows = []
    with ProcessPoolExecutor() as pool:
        for engine, (kpi, worlds) in product(ENGINES, {"noise": 6, "shuffled": 6, "another business's": 22}.items()):
            verdicts = [*pool.map(partial(_without_effect, kpi=kpi, engine=engine), FRESH[:worlds])]
            rows.append({"Engine": engine, "KPI": kpi} | {verdict: verdicts.count(verdict) for verdict in Verdict})
    show("Verdicts where spend has nothing to do with the KPI", rows)


def _beside_the_peer(seed: int) -> list[dict[str, Any]]:
    world = simulate(seed, varied_recipe(seed))
    roles, days = world.data_settings(), world.frame["DATE"]
    truth = pd.DataFrame(world.truth()["channels"]).T[["spend", "roi"]].astype(float)
    holidays = pd.DataFrame(public_holidays(roles["country"], range(days.dt.year.min(), days.dt.year.max() + 2)))
    weeks = (pd.to_datetime(holidays[0]) - days[0]).dt.days // 7
    flags = pd.crosstab(weeks, holidays[1]).reindex(days.index, fill_value=0).T.drop_duplicates().T
    flags = flags.loc[:, flags.any()]
    source = project(world.frame.join(flags), roles).with_name("weekly.csv")
    theirs = peer("pymc", source, dumps(roles | {"context": [*roles["context"], *flags]}), "roi")["roi"]
    ours = mixplan.fit(settings(roles), world.frame, accept_data=True).roi().set_index("channel").loc[truth.index]
    found = {"mixplan": ours, "PyMC-Marketing": pd.DataFrame(theirs, truth.index).assign(spend=truth["spend"])}
    return [
        {"Tool": tool, "error": roi_error(roi, truth["roi"]), "covered": is_covered(roi, truth["roi"])}
        for tool, roi in found.items()
    ]


def beside_the_peer() -> None:
    seeds = FRESH[: 2 * len(KINDS)]
    with ProcessPoolExecutor() as pool:
        scores = pd.DataFrame(row for rows in pool.map(_beside_the_peer, seeds) for row in rows)
    rows = [
        {"Tool": tool, "ROI error": worlds["error"].mean(), "Median": worlds["error"].median()}
        | {"Coverage": np.concatenate([*worlds["covered"]]).mean()}
        for tool, worlds in scores.groupby("Tool", sort=False)
    ]
    show(f"{len(seeds)} fresh worlds", rows)


def _regions(seed: int, pooling: str) -> list[Score]:
    worlds = simulate_regions(seed, 10, Recipe(weeks=78, channels=4, useless=0))
    frame = pd.concat(world.frame.assign(region=name) for name, world in worlds.items())
    data = worlds["region00"].data_settings() | {"market": "region"}
    models = mixplan.fit_markets(settings(data, model={"pooling": pooling}), frame)
    return [score(world, models[name]) for name, world in worlds.items()]


def pooling() -> None:
    seeds, rows = FRESH[:8], []
    with ProcessPoolExecutor() as pool:
        for kind in ("none", "partial"):
            scores = pool.map(_regions, seeds, [kind] * len(seeds))
            rows.append({"Pooling": kind} | summed(found for nation in scores for found in nation))
    show(f"{len(seeds)} nations of 10 regions with 78 weeks", rows)


if __name__ == "__main__":
    main(outside_worlds, field_worlds, own_worlds, no_effect, beside_the_peer, pooling)

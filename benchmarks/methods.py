"""The two published methods beside their sources."""

import numpy as np
import optuna
import pandas as pd
import torch
from arviz_stats.base import array_stats
from pyro.infer import MCMC, NUTS

import mixplan
from benchmarks.common import ROBYN, main, reference, settings, show, timed
from mixplan.carryover import estimators
from mixplan.carryover.series import Series
from mixplan.judging.backtest import backtest
from mixplan.model.inference.samplers import sample_batched
from mixplan.model.ridge.search import ShapeSearch
from mixplan.model.threads import one_thread

KERNEL = 0.9 ** ((np.arange(11) - 2.0) ** 2) / (0.9 ** ((np.arange(11) - 2.0) ** 2)).sum()
AIMS = {
    "retention": (0.87, 0.93),
    "delay": (1.7, 2.3),
    "half_saturation": (1.5, 1.7),
    "slope": (8, 11),
    "ceiling": (1.35, 1.65),
}


def tutorial(seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A year of daily spend, its noisy adstock, and that saturated."""
    random = np.random.default_rng(seed)
    spend = random.exponential(0.5, 365)
    linear = np.convolve(spend, KERNEL)[:365] + random.normal(1, 0.1, 365)
    return spend, linear, 1.5 / (1 + (linear / 1.6) ** -10)


def carryover() -> None:
    rows = []
    for spend, linear, saturated in map(tutorial, range(100, 110)):
        kernels = mixplan.discover_carryover(spend, linear, 10).kernels.pivot(index="lag", columns="method")["weight"]
        errors = (kernels.drop(columns="parametric").sub(KERNEL, axis=0) ** 2).mean() ** 0.5
        found = mixplan.discover_carryover(spend + 1, saturated, 10).parameters.set_index("parameter")["value"]
        rows.append(
            {**errors.add_suffix(" RMSE"), **found, "chosen lag": mixplan.discover_carryover(spend, linear).max_lag}
        )
    table, aims = pd.DataFrame(rows), []
    for name, values in table.items():
        within = values.between(*AIMS.get(name, (0, 0.02))).sum() if name != "chosen lag" else np.nan
        aims.append({"Estimate": name, **values.agg(["min", "mean", "max"]), "Seeds within the aim": within})
    show("The tutorial's experiment, 10 seeds", aims)

    posterior = estimators.parametric(Series.of(spend + 1, saturated, np.empty((365, 0)), 10))
    torch.manual_seed(0)
    stock = MCMC(NUTS(posterior.pyro_model), 1000, 200, disable_progbar=True)
    with one_thread():
        draws, ours = timed(lambda: sample_batched(posterior, 0))
        _, theirs = timed(stock.run)
    ess = array_stats.ess(posterior.summaries(stock.get_samples()).T[:, None].numpy()).min()
    rates = {"batched": (ours, draws.ess.min()), "Pyro's NUTS, 200 + 1,000": (theirs, ess)}
    rows = [{"Sampler": n, "Seconds": s, "ESS": e, "Ratio": e / s / (ess / theirs)} for n, (s, e) in rates.items()]
    show("The parametric model", rows)


def ridge() -> None:
    data = ROBYN | {"path": reference("data/robyn_weekly_2021.csv")}
    model = mixplan.fit(settings(data, model={"engine": "ridge", "ridge": {"splits": 2, "split_weeks": 5}}))
    missed = model.fit().eval("abs(fitted / actual - 1)")
    rows = [
        {"Weeks": "the last 10, seen by the fit", "MAPE": missed.tail(10).mean()},
        {"Weeks": "all, seen", "MAPE": missed.mean()},
    ]
    for folds, weeks in ((2, 5), (4, 13)):
        unseen = backtest([model.history], folds, weeks)[0].weeks
        rows.append({"Weeks": f"{folds} x {weeks}, unseen", "MAPE": unseen.eval("abs(predicted / actual - 1)").mean()})
    show("Ridge on the article's data", rows)

    rows = []
    with one_thread():
        search = ShapeSearch(model.history)
        plain, seconds = timed(lambda: search.run(optuna.samplers.TPESampler(seed=0), 2000))
        rows.append({"Search": "TPE, 2,000 trials", "Error": plain.best_value, "Seconds to reach it": seconds})
        for seed in range(5):
            study = search.run(optuna.samplers.CmaEsSampler(seed=seed), model.history.settings.model.ridge.trials)
            good = [trial.datetime_complete for trial in study.trials if trial.value <= plain.best_value]
            reached = (good[0] - study.trials[0].datetime_start).total_seconds() if good else np.nan
            row = {"Error": study.best_value, "Seconds to reach it": reached, "Times sooner": seconds / reached}
            rows.append({"Search": f"ours, seed {seed}"} | row)
    show("Cross-validated error, in the KPI's standard deviations", rows)


if __name__ == "__main__":
    main(carryover, ridge)

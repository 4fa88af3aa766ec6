"""Studies of stored models, which change no plan: backtests and carry-over discovery."""

from collections.abc import Mapping
from functools import partial

from mixplan.carryover.discovery import channel_carryover
from mixplan.judging.backtest import backtest
from mixplan.model.engines import fit_groups
from mixplan.model.storage import load_model
from mixplan.pipeline.each import Each, Jobs, succeeded
from mixplan.pipeline.run import Run
from mixplan.schemas.outcomes import Outcome, Outcomes, Status
from mixplan.tables import Tables, backtest_tables, carryover_tables


def backtest_markets(run: Run, model_runs: Mapping[str, int], folds: int, weeks: int, each: Each) -> Outcomes:
    jobs = (
        (group, partial(_backtest, [run.models.get(model_runs[market], market) for market in group], folds, weeks))
        for group in fit_groups(model_runs, run.project.settings)
    )
    return _write_results(run, model_runs, jobs, each)


def carryover_of_markets(
    run: Run, model_runs: Mapping[str, int], channel: str, max_lag: int | None, each: Each
) -> Outcomes:
    jobs = (
        ((market,), partial(_carryover, run.models.get(run_id, market), channel, max_lag))
        for market, run_id in model_runs.items()
    )
    return _write_results(run, model_runs, jobs, each)


def _write_results(run: Run, model_runs: Mapping[str, int], jobs: Jobs, each: Each) -> Outcomes:
    outcomes = {market: Outcome(Status.ACCEPTED, model_run_id=run_id) for market, run_id in model_runs.items()}
    for _, tables in succeeded(each(jobs), outcomes):
        run.journal.write(tables)
    return outcomes


def _backtest(stored: list[bytes], folds: int, weeks: int) -> Tables:
    histories = [load_model(model).history for model in stored]
    tests = backtest(histories, folds, weeks)
    return backtest_tables({history.market: test for history, test in zip(histories, tests, strict=True)})


def _carryover(stored: bytes, channel: str, max_lag: int | None) -> Tables:
    model = load_model(stored)
    return carryover_tables(channel_carryover(model, channel, max_lag), model.history.market, channel)

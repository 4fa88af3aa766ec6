"""Modelling, as tasks."""

from mixplan.history import History
from mixplan.pipeline import jobs, model
from mixplan.pipeline.each import Each
from mixplan.pipeline.model import Decomposed
from mixplan.pipeline.run import Progress, Run
from mixplan.tasks.artifacts import show_backtest, show_carryover
from mixplan.tasks.running import timed_task
from mixplan.tasks.workers import workers


@timed_task
def decompose(run: Run, histories: Progress[History], each: Each) -> Progress[Decomposed]:
    """Split each market's KPI into trend, season and holidays with Prophet."""
    return model.decompose_markets(histories, run.journal, each)


@timed_task
def fit(run: Run, decomposed: Progress[Decomposed], each: Each) -> Progress[int]:
    """Fit and store each market's model."""
    return model.fit_markets(decomposed, run.project.settings, run.models, run.id, each)


@timed_task
def check(run: Run, fitted: Progress[int], decomposed: Progress[Decomposed], each: Each) -> Progress[int]:
    """Reject a model that fails a check, try to break the others, and write each one's tables and verdict."""
    return model.check_markets(run, fitted, decomposed, each)


@timed_task
def score_unseen_weeks(run: Run, folds: int, weeks: int) -> None:
    """Backtest the latest models, and show the result."""
    show_backtest(run.project, jobs.backtest(run, folds, weeks, workers).published)


@timed_task
def find_carryover(run: Run, channel: str, max_lag: int | None) -> None:
    """Discover one channel's carry-over, and show the result."""
    show_carryover(run.project, jobs.carryover(run, channel, max_lag, workers).published)

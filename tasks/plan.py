"""Planning, as tasks."""

from typing import Any

from mixplan.pipeline import jobs
from mixplan.pipeline.each import Each
from mixplan.pipeline.finance import write_books
from mixplan.pipeline.plan import Planning
from mixplan.pipeline.run import Progress, Run
from mixplan.schemas.outcomes import Outcomes
from mixplan.tasks.artifacts import show_scenario
from mixplan.tasks.running import timed_task


@timed_task
def plan(run: Run, accepted: Progress[int], each: Each, follows_last_plan: bool) -> Outcomes:
    """Plan every scenario of the settings."""
    return Planning(run, accepted, each, follows_last_plan).outcomes(run.project.settings.scenarios)


@timed_task
def account(run: Run, outcomes: Outcomes, each: Each) -> Outcomes:
    """Work out ROI by period, why the KPI moved, and how past plans did."""
    return write_books(run, outcomes, each)


@timed_task
def add_scenario(run: Run, request: dict[str, Any], replace: bool) -> None:
    """Plan one more scenario on the latest models, and show it."""
    done = jobs.plan(run, request, replace)
    show_scenario(run.project, done.published, done.scenario)

"""Publishing, as tasks."""

from mixplan.pipeline import jobs
from mixplan.pipeline.publish import publish_outcomes, report_run
from mixplan.pipeline.run import Run
from mixplan.schemas.outcomes import Outcomes
from mixplan.tasks.artifacts import show_restore, show_weekly
from mixplan.tasks.running import timed_task

SHOWN_NOTES = 12


@timed_task
def publish(run: Run, outcomes: Outcomes) -> None:
    """Replace the published file, in one step."""
    publish_outcomes(run, outcomes)


@timed_task
def report(run: Run, notes: list[str]) -> None:
    """Write the page, and show in the UI what the run did. The `notes` are about its data."""
    show_weekly(run.project, report_run(run.project, run.id), notes[:SHOWN_NOTES])


@timed_task
def restore_run(run: Run, run_id: int) -> None:
    """Make an earlier run the latest, and show it."""
    show_restore(run.project, jobs.restore(run, run_id).published)

"""Loading, as tasks."""

from mixplan.history import History
from mixplan.ingest.intake import Consent, Intake
from mixplan.pipeline import load
from mixplan.pipeline.run import Progress, Run
from mixplan.tasks.running import timed_task


@timed_task
def ingest(run: Run, consent: Consent) -> Intake:
    """Read the source, and lay it over the stored weeks."""
    return load.stage_source(run.project.settings, consent, run.database, run.journal)


@timed_task
def validate(run: Run, intake: Intake) -> Progress[History]:
    """Store the markets whose weeks are valid, and hold or refuse the others."""
    return load.accept_valid(intake, run.database, run.journal)

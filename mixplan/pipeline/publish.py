"""End a run: the snapshot first, since it is the record, and then the page that is made from it."""

import logging

from mixplan.pipeline.run import Run
from mixplan.project import Project
from mixplan.report.page import write_report
from mixplan.schemas.outcomes import Outcomes, Status, fault_of
from mixplan.warehouse.reads import Published, read_run

log = logging.getLogger(__name__)


def publish_outcomes(run: Run, outcomes: Outcomes) -> None:
    """Bad or held input in every market publishes nothing, and raises its fault."""
    _keep_tracebacks(run, outcomes)
    is_all_refused = all(outcome.status in (Status.INVALID, Status.HELD) for outcome in outcomes.values())
    if is_all_refused and (fault := fault_of(outcomes)):
        run.journal.give_up(outcomes)
        raise fault
    run.journal.publish(outcomes)
    run.models.prune(run.project.settings.publish.keep_models)


def report_run(project: Project, run_id: int) -> Published:
    published = read_run(project, run_id)
    write_report(project, published, newest=True)
    return published


def _keep_tracebacks(run: Run, outcomes: Outcomes) -> None:
    """In the log, and in a file for runs whose log nobody saw."""
    markets = {outcome.traceback: market for market, outcome in outcomes.items() if outcome.traceback}
    for traceback, market in markets.items():
        entry = f"Run {run.id}, market {market}:\n{traceback}"
        log.error(entry)
        with (run.project.state / "errors.log").open("a", encoding="utf-8") as file:
            print(entry, file=file)

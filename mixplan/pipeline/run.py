"""An open run, and how far its markets have come."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import duckdb

from mixplan.pipeline.elsewhere import copy_elsewhere
from mixplan.project import Project
from mixplan.report.page import write_newest_report
from mixplan.schemas.outcomes import Outcome, Outcomes, Status, fault_of
from mixplan.schemas.problems import ALL, InputError, MixplanError, OutageError
from mixplan.warehouse.connection import Database
from mixplan.warehouse.database import mark_crashed, working_database
from mixplan.warehouse.journal import Journal
from mixplan.warehouse.models import ModelStore
from mixplan.warehouse.recovery import is_behind


@dataclass(frozen=True, eq=False)
class Progress[Value]:
    """What a stage returns. One market's fault never stops the others."""

    ready: Mapping[str, Value]  # by market, what the next stage needs
    ended: Outcomes = field(default_factory=dict)  # the markets that go no further


@dataclass(frozen=True, eq=False)
class Run:
    project: Project
    database: Database
    journal: Journal
    models: ModelStore

    @property
    def id(self) -> int:
        return int(self.journal.run_id)


@contextmanager
def open_run(project: Project, job: str, flow_run_id: str | None = None) -> Iterator[Run]:
    """Holds the project's lock. At its end, raises whatever went wrong in any market."""
    with project.naming_a_full_disk(), working_database(project) as database:
        journal = Journal(project, database, job, flow_run_id)
        try:
            yield Run(project, database, journal, ModelStore(database))
        except BaseException as error:
            with suppress(duckdb.Error):  # on a full disk, the next run settles this one
                _record_failure(error, project, database, journal)
            if job == "weekly" or journal.has_published:
                with suppress(MixplanError, OSError, duckdb.Error):  # the first fault is the one to tell of
                    write_newest_report(project, database)
                    if isinstance(error, Exception):  # and not a request to stop
                        copy_elsewhere(project)
            raise
    faults = [fault for fault in (fault_of(journal.outcomes), copy_elsewhere(project)) if fault]
    if faults:
        raise type(faults[0])("\n".join(map(str, faults)))


def _record_failure(error: BaseException, project: Project, database: Database, journal: Journal) -> None:
    if isinstance(error, InputError | OutageError) and not journal.outcomes:
        status = Status.INVALID if isinstance(error, InputError) else Status.FAILED
        journal.give_up({ALL: Outcome(status, str(error))})
    if not is_behind(database, project):  # if it is, the run has published, and stands
        why = f"{type(error).__name__}: {error}" if isinstance(error, Exception) else "It was interrupted."
        mark_crashed(database, why)

"""Open the working database under its lock, at the current format and no older than what is published."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import duckdb
from filelock import FileLock, Timeout

from mixplan.project import Project
from mixplan.schemas.problems import MixplanError
from mixplan.schemas.tables import RESULTS
from mixplan.warehouse.connection import FILE_ERRORS, OFFLINE, Database, published_database
from mixplan.warehouse.migrations import migrate
from mixplan.warehouse.recovery import is_behind, rebuild_working
from mixplan.warehouse.views import view_statements

LONGEST_WAIT = 6 * 3600  # seconds, for another run to end

log = logging.getLogger(__name__)


@contextmanager
def working_database(project: Project, wait: float = LONGEST_WAIT) -> Iterator[Database]:
    with _locked(project, wait):
        try:
            if not project.working.exists():
                rebuild_working(project)
            database = _open(project)
            try:
                if is_behind(database, project):
                    database.connection.close()
                    rebuild_working(project)
                    database = _open(project)
                mark_crashed(database, "The run stopped before it published.")
                yield database
            finally:
                database.connection.close()
        except FILE_ERRORS as error:
            raise project.disk_fault() or MixplanError(
                f"Could not write to {project.working}, so the last snapshot still stands. DuckDB says: {error}"
            ) from None


@contextmanager
def freshest_database(project: Project) -> Iterator[Database | None]:
    """The working database, which also knows of unpublished runs; or the snapshot while a run holds that."""
    with ExitStack() as stack:
        database = None
        if project.working.exists():
            try:
                database = stack.enter_context(working_database(project, wait=0))
            except Timeout:
                log.info("A run is in progress. This is what has been published so far.")
            except (MixplanError, OSError) as error:
                log.info("Using what has been published. %s", error)
        if database is None and project.snapshot.exists():
            database = stack.enter_context(published_database(project))
        yield database


@contextmanager
def _locked(project: Project, wait: float) -> Iterator[None]:
    project.state.mkdir(0o700, exist_ok=True)
    lock = FileLock(project.state / "run.lock")
    try:
        lock.acquire(0)
    except Timeout:
        if not wait:
            raise
        log.info("Waiting for another run in this project to end")
        lock.acquire(wait)
    try:
        yield
    finally:
        lock.release()


def _open(project: Project) -> Database:
    try:
        database = Database(duckdb.connect(project.working, config=OFFLINE))
    except duckdb.Error:
        raise project.disk_fault() or MixplanError(
            f"Cannot open {project.working}. Close any program that has it open. If it is damaged, move it away, "
            "and the next run recovers the history from the published file."
        ) from None
    try:
        migrate(database)
        database.execute(view_statements(temporary=True))
    except BaseException:
        database.connection.close()
        raise
    return database


def mark_crashed(database: Database, message: str) -> None:
    """Close any run that is still open. Had it published, this database would have been rebuilt from the snapshot."""
    for (run_id,) in database.execute("SELECT run_id FROM runs WHERE status = 'running'"):
        with database.transaction():
            discard_results(database, run_id)
            database.execute("UPDATE runs SET status = 'crashed', message = ? WHERE run_id = ?", message, run_id)


def discard_results(database: Database, run_id: int) -> None:
    for table in [*RESULTS, "models"]:
        database.execute(f"DELETE FROM {table} WHERE run_id = ?", run_id)

"""The published file and the working database each hold the whole history. The newer one restores the other."""

import logging

import duckdb

from mixplan.project import Project
from mixplan.schemas.problems import MixplanError
from mixplan.warehouse.connection import OFFLINE, DamagedSnapshotError, Database, published_database
from mixplan.warehouse.migrations import migrate, require_known_format

log = logging.getLogger(__name__)


def is_behind(working: Database, project: Project) -> bool:
    """Whether a run was published that this database has not finished, as when it has come back from a backup."""
    if not project.snapshot.exists():
        return False
    try:
        with published_database(project) as snapshot:
            published = set(snapshot.execute("SELECT DISTINCT run_id, started_at FROM runs"))
    except DamagedSnapshotError:
        return False  # the next run publishes it afresh
    return not published <= set(working.execute("SELECT run_id, started_at FROM runs WHERE status <> 'running'"))


def rebuild_working(project: Project) -> None:
    """From the published file, if there is one, and with the models that an older working database has for it."""
    draft, replaced = project.state / "working.draft", project.state / "replaced.duckdb"
    for stale in project.state.glob("working.draft*"):
        stale.unlink()
    with duckdb.connect(draft, config=OFFLINE) as connection:
        database = Database(connection)
        migrate(database)
        if project.snapshot.exists():
            _copy_published(database, project)
        if project.working.exists():
            log.info("The published file is newer than %s, so the history is recovered from it.", project.state.name)
            _copy_models(database, project)
        database.execute("CHECKPOINT")
    if project.working.exists():
        project.working.replace(replaced)  # it may hold data that were loaded but never published
    project.working.with_suffix(".duckdb.wal").unlink(missing_ok=True)
    draft.replace(project.working)


def _copy_published(database: Database, project: Project) -> None:
    try:
        with published_database(project) as snapshot:
            require_known_format(snapshot)
            tables = snapshot.execute("SELECT table_name FROM duckdb_tables() WHERE table_name <> 'format_version'")
    except DamagedSnapshotError:
        raise MixplanError(
            f"{project.snapshot} is damaged, and there is no {project.working.name} to publish it again from. "
            "Put one of the two back from a backup, or move the damaged file away to start afresh from the source."
        ) from None
    with database.attached(project.snapshot):
        for (name,) in tables:
            database.execute(f"INSERT INTO {name} BY NAME SELECT * FROM snapshot.{name}")


def _copy_models(database: Database, project: Project) -> None:
    """A run is known by its start as well as its number, which an older database may have given to another."""
    with database.attached(project.working, "older"):
        database.execute(
            "INSERT INTO models BY NAME SELECT * FROM older.models WHERE run_id IN "
            "(SELECT run_id FROM older.runs AS old SEMI JOIN runs AS published USING (run_id, started_at))"
        )

"""Publish: add the new runs to a copy of the file, then rename it over the old one. Readers never see part of a run."""

import os
import shutil
import zlib
from contextlib import suppress
from pathlib import Path

import duckdb
import pandas as pd

from mixplan.project import Project
from mixplan.schemas.problems import MixplanError
from mixplan.schemas.tables import TABLES, conform
from mixplan.warehouse.catalogue import columns_by_object, comment_statements, create_published_objects, definition
from mixplan.warehouse.connection import FILE_ERRORS, OFFLINE, Database, literal
from mixplan.warehouse.views import quoted

# DuckDB 1.x clients cannot open a file in the default format.
STORAGE = "STORAGE_VERSION 'v1.0.0'"


def publish_snapshot(database: Database, project: Project, run_rows: pd.DataFrame) -> None:
    """`run_rows` are the open run's, as they will stand once it is published."""
    draft, seal = project.published / ".draft.duckdb", project.state / "published.seal"
    try:
        project.published.mkdir(exist_ok=True)
        _remove_drafts(project)
        if project.snapshot.exists() and seal.exists():
            shutil.copyfile(project.snapshot, draft)
        # Only the very file that this project last wrote is added to. Any other may be damaged, or of another format.
        if not (draft.exists() and _seal_of(draft) == seal.read_text()):
            _remove_drafts(project)
            _start_empty(draft)
        with database.attached(draft, options="READ_WRITE"):
            _add_new_runs(database, run_rows)
        seal.write_text(_seal_of(draft))
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.chmod(0o444)  # so that no reader takes a write lock
        project.snapshot.with_suffix(".duckdb.wal").unlink(missing_ok=True)  # this format would replay it
        draft.replace(project.snapshot)
    except (OSError, *FILE_ERRORS) as error:
        full = project.disk_fault()  # asked before the drafts are removed
        with suppress(OSError):
            _remove_drafts(project)
        raise full or MixplanError(f"Could not publish, so the last snapshot still stands: {error}") from None


def _seal_of(path: Path) -> str:
    """Changes with the file's bytes, and with the tables and views that this version would give it."""
    checksum = zlib.crc32(definition().encode())
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return f"{path.stat().st_size}-{checksum}"


def _start_empty(draft: Path) -> None:
    with duckdb.connect(config=OFFLINE) as connection:
        snapshot = Database(connection)
        snapshot.execute(f"ATTACH {literal(str(draft))} AS snapshot ({STORAGE}); USE snapshot")
        with snapshot.transaction():
            create_published_objects(snapshot)
            snapshot.execute(";".join(comment_statements(columns_by_object())))
        snapshot.execute("CHECKPOINT snapshot")  # closing would do this too, but hides a failure


def _add_new_runs(database: Database, run_rows: pd.DataFrame) -> None:
    """Rows never change once they are published, except that an observation can be marked as replaced."""
    new = [run_id for (run_id,) in database.execute("SELECT run_id FROM runs EXCEPT SELECT run_id FROM snapshot.runs")]
    is_new = f"run_id >= {min(new)} AND run_id IN ({', '.join(map(str, new))})"
    with database.transaction():
        database.execute(
            "UPDATE snapshot.observations AS old SET replaced_in_run_id = now.replaced_in_run_id "
            "FROM observations AS now WHERE now.replaced_in_run_id >= ? "
            "AND (old.run_id, old.market, old.week, old.variable) = (now.run_id, now.market, now.week, now.variable)",
            min(new),
        )
        for name, table in TABLES.items():
            finished = "AND status <> 'running'" if name == "runs" else ""
            database.execute(
                f"INSERT INTO snapshot.{name} SELECT {quoted(table.columns)} FROM {name} WHERE {is_new} {finished}"
            )
        database.connection.from_df(conform("runs", run_rows)).insert_into("snapshot.main.runs")
    database.execute("CHECKPOINT snapshot")


def _remove_drafts(project: Project) -> None:
    for stale in project.published.glob(".draft.duckdb*"):
        stale.unlink()

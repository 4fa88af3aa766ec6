"""A connection to either of a project's DuckDB files, and the published one opened for reading."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from mixplan.project import Project
from mixplan.schemas.problems import InputError, MixplanError
from mixplan.schemas.tables import conform

OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "threads": 1}
# What DuckDB raises when a file, and not a statement, is at fault.
FILE_ERRORS = (duckdb.IOException, duckdb.FatalException, duckdb.SerializationException, duckdb.TransactionException)


class DamagedSnapshotError(MixplanError):
    """The published file cannot be read."""


class Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    def execute(self, sql: str, *parameters: object) -> list[tuple]:
        return self.connection.execute(sql, parameters).fetchall()

    def frame(self, sql: str, *parameters: object) -> pd.DataFrame:
        return self.connection.execute(sql, parameters).df()

    def write(self, table: str, rows: pd.DataFrame) -> None:
        self.connection.append(table, conform(table, rows), by_name=True)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.connection.begin()
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):  # which would hide the cause
                self.connection.rollback()
            raise
        self.connection.commit()

    @contextmanager
    def attached(self, path: Path, name: str = "snapshot", options: str = "READ_ONLY") -> Iterator[None]:
        self.execute(f"ATTACH {literal(str(path))} AS {name} ({options})")
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):
                self.execute(f"DETACH {name}")
            raise
        self.execute(f"DETACH {name}")


def literal(text: str) -> str:
    """For the few statements that take no parameters."""
    return "'{}'".format(text.replace("'", "''"))


@contextmanager
def published_database(project: Project) -> Iterator[Database]:
    if not project.snapshot.exists():
        raise InputError("Nothing has been published yet. Start with `mixplan run`.")
    damaged = DamagedSnapshotError(
        f"{project.snapshot} is damaged or incomplete. `mixplan run` publishes it again, with nothing lost."
    )
    # Attached, because a process that connects to one path twice gets the file that it opened first.
    with duckdb.connect(config=OFFLINE) as connection:
        try:
            connection.execute(f"ATTACH {literal(str(project.snapshot))} AS published (READ_ONLY); USE published")
            connection.execute("SELECT version FROM format_version")
        except duckdb.Error:
            raise damaged from None
        try:
            yield Database(connection)
        except FILE_ERRORS:  # a file that is cut short may open, and fail at the first table beyond the cut
            raise damaged from None

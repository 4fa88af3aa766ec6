"""Send PostgreSQL the runs of the published file that it lacks, in one transaction."""

lazy from psycopg import Cursor
lazy from psycopg.sql import SQL, Identifier

from mixplan.project import Project
from mixplan.remote.outages import patiently
from mixplan.remote.sql import connected
from mixplan.schemas.address import Address
from mixplan.schemas.problems import InputError
from mixplan.schemas.tables import TABLES
from mixplan.warehouse.connection import Database, published_database
from mixplan.warehouse.migrations import in_current_format
from mixplan.warehouse.postgres.objects import ensure_objects
from mixplan.warehouse.views import quoted

ROWS_AT_ONCE = 20_000
# A change of tables waits for readers, and new readers would queue behind it.
LONGEST_LOCK_WAIT = "20s"


def publish_to_postgres(project: Project, address: Address) -> list[int]:
    """Returns the runs that were sent."""
    return patiently(lambda: _publish(project, address, project.settings.publish.schema_name))


def _publish(project: Project, address: Address, schema: str) -> list[int]:
    with connected(address) as connection:
        if connection.dialect.driver != "psycopg":
            raise InputError(f"Only PostgreSQL can be published to, so {address} should start with postgresql://.")
        with connection.begin():
            cursor: Cursor = connection.connection.cursor()  # type: ignore[assignment]
            _enter(cursor, schema)
            ensure_objects(cursor, schema)
            with published_database(project) as snapshot:
                new = _missing_runs(cursor, snapshot, schema)
                if new:
                    _mark_replaced(cursor, snapshot, new)
                    _copy_rows(cursor, snapshot, new)
    return new


def _enter(cursor: Cursor, schema: str) -> None:
    """Waits for any other publisher to this schema, and creates it only if it is missing, which needs more rights."""
    cursor.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"mixplan {schema}"])
    if not cursor.execute("SELECT FROM pg_namespace WHERE nspname = %s", [schema]).rowcount:
        cursor.execute(SQL("CREATE SCHEMA {}").format(Identifier(schema)))
    cursor.execute(SQL("SET LOCAL search_path = {}").format(Identifier(schema)))
    cursor.execute(f"SET LOCAL lock_timeout = '{LONGEST_LOCK_WAIT}'")


def _missing_runs(cursor: Cursor, snapshot: Database, schema: str) -> list[int]:
    """A run is known by its start as well as its number, which another project gives to other runs."""
    listing = "SELECT DISTINCT run_id, started_at FROM runs"
    here, there = set(snapshot.execute(listing)), set(cursor.execute(listing).fetchall())
    if foreign := there - here:
        raise InputError(
            f"The schema {schema!r} has a run {min(foreign)[0]} that this project does not know, so it is another "
            "project's, or this one has gone back to an older backup. Name another `schema` under [publish]."
        )
    return sorted(run_id for run_id, _ in here - there)


def _mark_replaced(cursor: Cursor, snapshot: Database, new: list[int]) -> None:
    replaced = snapshot.execute(
        "SELECT replaced_in_run_id, run_id, market, week, variable FROM observations "
        "WHERE list_contains($1, replaced_in_run_id) AND NOT list_contains($1, run_id)",
        new,
    )
    cursor.executemany(
        "UPDATE observations SET replaced_in_run_id = %s WHERE (run_id, market, week, variable) = (%s, %s, %s, %s)",
        replaced,
    )


def _copy_rows(cursor: Cursor, snapshot: Database, new: list[int]) -> None:
    for name, query in in_current_format(snapshot).items():
        rows = snapshot.connection.execute(
            f"FROM ({query}) WHERE run_id >= ? AND list_contains(?, run_id)", [new[0], new]
        )
        with cursor.copy(f"COPY {name} ({quoted(TABLES[name].columns)}) FROM STDIN") as copy:
            while batch := rows.fetchmany(ROWS_AT_ONCE):
                for row in batch:
                    copy.write_row(row)
    # Without statistics, the first queries of the views can be slow.
    cursor.execute(f"ANALYZE {', '.join(TABLES)}")

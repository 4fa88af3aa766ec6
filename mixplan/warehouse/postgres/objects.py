"""Create our tables and views in a schema, or bring them up to this version. Nothing is ever dropped.

Dropping would take users' own views and grants with it. PostgreSQL lets a view be replaced only if its columns keep
their order, so new columns go last.
"""

lazy from psycopg import Cursor

from mixplan.schemas.problems import InputError
from mixplan.schemas.tables import TABLES
from mixplan.warehouse.catalogue import column_definition, columns_by_object, comment_statements, definition
from mixplan.warehouse.migrations import FORMAT
from mixplan.warehouse.views import quoted, view_queries
from mixplan.words import listed

REGISTER = "mixplan_objects"  # lists what is ours in the schema


def ensure_objects(cursor: Cursor, schema: str) -> None:
    """In the first schema of the search path."""
    present = _columns_by_object(cursor, schema)
    ours: dict[str, str] = (
        dict(cursor.execute(f"SELECT name, definition FROM {REGISTER}").fetchall()) if REGISTER in present else {}
    )
    wanted = [*columns_by_object(), "format_version"]
    if taken := [name for name in wanted if name in present and name not in ours]:
        raise InputError(
            f"The schema {schema!r} has {listed(taken)} of its own. Name another `schema` under [publish]."
        )
    if all(name in present and ours[name] == definition() for name in wanted):
        return
    if "format_version" in present and cursor.execute(f"SELECT FROM format_version WHERE version > {FORMAT}").rowcount:
        raise InputError(f"The schema {schema!r} was written by a newer mixplan. Upgrade mixplan to publish there.")
    kept = [name for name in TABLES if name in present]
    if kept and any(name in ours and name not in present for name in TABLES):
        # Somebody has dropped one of our tables. With the others emptied, every run is sent again.
        cursor.execute(";".join(f"DELETE FROM {name}" for name in kept))
    statements = [*_table_statements(present), *_view_statements(present), *_register_statements(wanted)]
    cursor.execute(";\n".join([*statements, *comment_statements(columns_by_object())]))


def _columns_by_object(cursor: Cursor, schema: str) -> dict[str, list[str]]:
    rows = cursor.execute(
        "SELECT relname, array_agg(CAST(attname AS TEXT) ORDER BY attnum) FROM pg_class "
        "JOIN pg_namespace ON pg_namespace.oid = relnamespace "
        "LEFT JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped "
        "WHERE nspname = %s GROUP BY relname",
        [schema],
    )
    return dict(rows.fetchall())


def _table_statements(present: dict[str, list[str]]) -> list[str]:
    statements = []
    for name, table in TABLES.items():
        missing = [column_definition(column) for column in table.columns if column not in present.get(name, ())]
        if name in present:
            statements += [f"ALTER TABLE {name} ADD COLUMN {column}" for column in missing]
        else:
            statements.append(f"CREATE TABLE {name} ({', '.join(missing)}, UNIQUE ({quoted(table.keys)}))")
    return statements


def _view_statements(present: dict[str, list[str]]) -> list[str]:
    statements = []
    for name, query in view_queries().items():
        columns = dict.fromkeys([*present.get(name, ()), *columns_by_object()[name]])
        statements.append(f"CREATE OR REPLACE VIEW {name} AS SELECT {quoted(columns)} FROM ({query}) AS defined")
    return statements


def _register_statements(names: list[str]) -> list[str]:
    rows = ", ".join(f"('{name}', '{definition()}')" for name in names)
    return [
        "CREATE TABLE IF NOT EXISTS format_version (version INTEGER)",
        f"DELETE FROM format_version; INSERT INTO format_version VALUES ({FORMAT})",
        f"CREATE TABLE IF NOT EXISTS {REGISTER} (name VARCHAR, definition VARCHAR)",
        f"COMMENT ON TABLE {REGISTER} IS 'The tables and views that mixplan keeps here. It touches no others.'",
        f"DELETE FROM {REGISTER}; INSERT INTO {REGISTER} VALUES {rows}",
    ]

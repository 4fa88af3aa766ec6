"""The published tables and views with their columns and comments, which are the same wherever they are published."""

import zlib
from collections.abc import Mapping
from functools import cache

import duckdb

from mixplan.schemas.tables import GLOSSARY, TABLES, describe
from mixplan.warehouse.connection import OFFLINE, Database, literal
from mixplan.warehouse.migrations import FORMAT
from mixplan.warehouse.views import COMMENTS, view_statements

FORMAT_COMMENTS = [
    "COMMENT ON TABLE format_version IS 'The format of the stored data.'",
    "COMMENT ON COLUMN format_version.version IS 'Rises when a release changes the tables.'",
]


def definition() -> str:
    """Changes whenever a table, a view or a comment does."""
    return f"{FORMAT}-{zlib.crc32(repr((TABLES, GLOSSARY, COMMENTS, view_statements(temporary=False))).encode())}"


def column_definition(column: str) -> str:
    return f'"{column}" {describe(column).sql_type.replace("DOUBLE", "DOUBLE PRECISION")}'


def create_published_objects(database: Database) -> None:
    tables = [
        f"CREATE TABLE {name} ({', '.join(map(column_definition, table.columns))})" for name, table in TABLES.items()
    ]
    database.execute(";".join([f"CREATE TABLE format_version AS SELECT {FORMAT} AS version", *tables]))
    database.execute(view_statements(temporary=False))


@cache
def columns_by_object() -> dict[str, list[str]]:
    """Of every table and view."""
    with duckdb.connect(config=OFFLINE) as connection:
        create_published_objects(empty := Database(connection))
        listed = "SELECT table_name, list(column_name ORDER BY column_index) FROM duckdb_columns() GROUP BY table_name"
        found = dict(empty.execute(listed))
    return {name: found[name] for name in COMMENTS}


def comment_statements(columns: Mapping[str, list[str]]) -> list[str]:
    statements = [*FORMAT_COMMENTS]
    for name, text in COMMENTS.items():
        statements.append(f"COMMENT ON {'TABLE' if name in TABLES else 'VIEW'} {name} IS {literal(text)}")
        statements += [f'COMMENT ON COLUMN {name}."{one}" IS {literal(describe(one).meaning)}' for one in columns[name]]
    return statements

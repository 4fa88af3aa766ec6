"""Bring a database to the current stored format."""

from mixplan.schemas.problems import MixplanError
from mixplan.schemas.tables import TABLES, describe
from mixplan.warehouse.connection import Database

# 1: the first release. 2: stored models carry a version, and there are more tables and columns.
# 3: plans have more columns, and a model with stated ROI ranges also holds a fit without them.
FORMAT = 3
UNPUBLISHED = """
    CREATE TABLE IF NOT EXISTS staged (
        run_id INTEGER, source VARCHAR, source_hash VARCHAR, market VARCHAR, week DATE, variable VARCHAR,
        value DOUBLE, level VARCHAR
    );
    CREATE TABLE IF NOT EXISTS models (run_id INTEGER, market VARCHAR, arrays BLOB);
"""


def require_known_format(database: Database) -> int:
    ((version,),) = database.execute("SELECT version FROM format_version")
    if version > FORMAT:
        raise MixplanError("This project was stored by a newer mixplan. Upgrade mixplan to open it.")
    return int(version)


def migrate(database: Database) -> None:
    """Tables and columns are only ever added. Stored rows stay as they are, with NULL in a column that is new."""
    database.execute("CREATE TABLE IF NOT EXISTS format_version AS SELECT 0 AS version")
    version = require_known_format(database)
    present = _columns(database)
    statements = []
    for name, table in TABLES.items():
        missing = [column for column in table.columns if (name, column) not in present]
        definitions = [f'"{column}" {describe(column).sql_type}' for column in missing]
        if missing == table.columns:
            statements.append(f"CREATE TABLE {name} ({', '.join(definitions)})")
        else:
            statements += [f"ALTER TABLE {name} ADD COLUMN {definition}" for definition in definitions]
    if statements or version < FORMAT:
        with database.transaction():
            database.execute(";".join([*statements, UNPUBLISHED]))
            database.execute("UPDATE format_version SET version = ?", FORMAT)


def in_current_format(snapshot: Database) -> dict[str, str]:
    """A query for each table. A published file stays in its format until the next run, and may lack some."""
    present, queries = _columns(snapshot), {}
    for name, table in TABLES.items():
        columns = [
            f'"{column}"' if (name, column) in present else f'NULL::{describe(column).sql_type} AS "{column}"'
            for column in table.columns
        ]
        rows = f"FROM published.{name}" if (name, "run_id") in present else "LIMIT 0"
        queries[name] = f"SELECT {', '.join(columns)} {rows}"
    return queries


def _columns(database: Database) -> set[tuple]:
    return set(database.execute("SELECT table_name, column_name FROM duckdb_columns() WHERE NOT internal"))

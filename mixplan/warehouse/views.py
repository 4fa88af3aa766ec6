"""Views hold no data, so they are made afresh on every connection and wherever the tables are published."""

import re
from collections.abc import Container, Iterable
from functools import cache
from importlib.resources import files

from mixplan.schemas.tables import TABLES, TOTALLED, VIEWS

LATEST = {
    "model": "JOIN latest_runs USING (run_id, market)",
    "load": "JOIN latest_runs USING (run_id, market)",
    "plan": "JOIN latest_plans USING (run_id, market, scenario)",
    "total": "WHERE run_id = (SELECT max(run_id) FROM runs WHERE status = 'accepted' AND job IN ('weekly', 'restore'))",
    "backtest": "JOIN (SELECT market, max(run_id) AS run_id FROM {table} GROUP BY market) AS newest "
    "USING (run_id, market) WHERE market IN (SELECT market FROM latest_runs)",
    "carryover": "JOIN (SELECT market, channel, max(run_id) AS run_id FROM {table} GROUP BY market, channel) AS newest "
    "USING (run_id, market, channel) WHERE market IN (SELECT market FROM latest_runs)",
}
COMMENTS = {
    **{name: table.comment for name, table in TABLES.items()},
    **{f"latest_{name}": f"{table.comment} The last accepted result only." for name, table in TABLES.items()},
    "latest_observations": "The input of the last accepted run.",
    **VIEWS,
}


@cache
def view_queries() -> dict[str, str]:
    """By name, in an order in which each can be made."""
    written = files(__package__).joinpath("views.sql").read_text("utf-8")
    queries = dict(re.findall(r"^CREATE VIEW (\w+) AS\n(.*?);$", written, re.MULTILINE | re.DOTALL))
    for name, table in TABLES.items():
        chosen = LATEST.get(table.made_by, "").format(table=name)
        columns = "result.*, verdict" if table.made_by == "plan" else "result.*"
        queries.setdefault(f"latest_{name}", f"SELECT {columns} FROM {name} AS result {chosen}")
    for name in TOTALLED:
        columns = quoted(column for column in TABLES[name].columns if column not in ("run_id", "market"))
        queries[f"total_{name}"] = (
            f"SELECT {columns} FROM latest_{name}_totals "
            f"UNION ALL SELECT {columns} FROM latest_{name} WHERE (SELECT count(*) FROM latest_runs) = 1"
        )
    return queries


def view_statements(temporary: bool, as_tables: Container[str] = ()) -> str:
    """A reader of data that cannot change may have the views that all others use worked out once, as tables."""
    create = "CREATE TEMP" if temporary else "CREATE"
    return "\n".join(
        f"{create} {'TABLE' if name in as_tables else 'VIEW'} {name} AS {query};"
        for name, query in view_queries().items()
    )


def quoted(columns: Iterable[str]) -> str:
    return ", ".join(f'"{column}"' for column in columns)

"""The published tables and views as a dbt sources file."""

from pathlib import Path

import yaml

from mixplan.schemas.tables import describe
from mixplan.warehouse.catalogue import columns_by_object
from mixplan.warehouse.views import COMMENTS


def write_sources(path: Path, schema: str) -> None:
    tables = [
        {
            "name": name,
            "description": COMMENTS[name],
            "columns": [{"name": column, "description": describe(column).meaning} for column in columns],
        }
        for name, columns in columns_by_object().items()
    ]
    source = {"name": "mixplan", "schema": schema, "quoting": {"schema": True}, "tables": tables}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump({"version": 2, "sources": [source]}, sort_keys=False, width=120), "utf-8")

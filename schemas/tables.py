"""The published tables. `tables.toml` defines them, and Pandera checks every frame that is written to one."""

import tomllib
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Literal

import pandas as pd
import pandera.pandas as pa

_DEFINED = tomllib.loads(files(__package__).joinpath("tables.toml").read_text("utf-8"))
DTYPES = {"INTEGER": "Int64", "DOUBLE": "float64", "VARCHAR": "str", "BOOLEAN": "bool"}
DTYPES |= dict.fromkeys(("DATE", "TIMESTAMP"), "datetime64[us]")
NOT_NEGATIVE = ("spend", "reference_spend", "budget", "multiplier", "lag", "probability_of_gain")


@dataclass(frozen=True)
class Column:
    sql_type: str
    is_nullable: bool
    meaning: str


@dataclass(frozen=True)
class Table:
    """Besides `run_id` and `market`. A name with a * also has its _low and _high."""

    made_by: Literal["any", "load", "model", "plan", "backtest", "carryover", "total"]
    key: str
    values: str
    comment: str

    @property
    def keys(self) -> list[str]:
        return ["run_id", "market", *self.key.split()]

    @property
    def columns(self) -> list[str]:
        ends = {name: ("", "_low", "_high") if "*" in name else ("",) for name in self.values.split()}
        return [*self.keys, *(name.rstrip("*") + end for name in ends for end in ends[name])]


TABLES = {name: Table(**table) for name, table in _DEFINED["tables"].items()}
# The sums over markets of tables whose draws are not stored. A view named total_ reads each.
TOTALLED = ("period_roi", "group_roi", "due_to", "plan_reviews")
TABLES |= {
    f"{name}_totals": replace(TABLES[name], made_by="total", comment=f"{name} over all markets, if there are several.")
    for name in TOTALLED
}
RESULTS = [name for name, table in TABLES.items() if table.made_by not in ("any", "load")]
VIEWS: dict[str, str] = _DEFINED["views"] | {
    f"total_{name}": f"The latest {name} over all markets." for name in TOTALLED
}
GLOSSARY = {
    name: Column(kind.rstrip("?"), kind.endswith("?"), meaning) for name, (kind, meaning) in _DEFINED["columns"].items()
}


def describe(column: str) -> Column:
    if column in GLOSSARY:
        return GLOSSARY[column]
    name, end = column.rsplit("_", 1)
    side = {"low": "lower", "high": "upper"}[end]
    return replace(GLOSSARY[name], meaning=f"The {side} end of the 90% interval of {name}.")


def conform(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """The frame in the table's columns and types, once Pandera has passed it."""
    dtypes = {column: DTYPES[describe(column).sql_type] for column in TABLES[name].columns}
    if unknown := frame.columns.difference([*dtypes]).tolist():
        raise ValueError(f"{name} has no column {unknown}")
    return _schema(name).validate(
        frame.reindex(columns=[*dtypes]).astype(dtypes).reset_index(drop=True), lazy=True, inplace=True
    )


@cache
def _schema(name: str) -> pa.DataFrameSchema:
    table = TABLES[name]
    numbers = [column for column in table.columns if describe(column).sql_type == "DOUBLE"]
    amounts = [column for column in table.columns if column in NOT_NEGATIVE]
    checks = [
        pa.Check(lambda frame: not frame[numbers].abs().eq(float("inf")).any(axis=None), error="finite"),
        pa.Check(lambda frame: not frame[amounts].lt(0).any(axis=None), error="not negative"),
    ]
    columns = {column: pa.Column(nullable=describe(column).is_nullable) for column in table.columns}
    return pa.DataFrameSchema(columns, checks=checks, unique=table.keys, strict=True, name=name)

"""Read a table or a query from a database by its URL, and change nothing there."""

import hashlib
from datetime import datetime

import pandas as pd
import sqlalchemy

from mixplan.ingest.files.grid import Grid, check_size
from mixplan.remote.outages import patiently
from mixplan.remote.sql import connected
from mixplan.schemas.address import Address
from mixplan.schemas.problems import InputError
from mixplan.schemas.source import Source

ROWS_AT_ONCE = 20_000
READ_ONLY = {"postgresql": "SET TRANSACTION READ ONLY", "sqlite": "PRAGMA query_only = ON"}


def read_database(address: Address, source: Source) -> Grid:
    name = f"table {source.table}" if source.table else f"the query on {address}"
    frame = patiently(lambda: _rows(address, source, name))
    if frame.empty:
        raise InputError(f"There are no rows in {name}. It needs one row a week or a day.")
    # A table has no order, so its rows' order is no part of the hash.
    hashes = pd.util.hash_pandas_object(frame.astype("str"), index=False).sort_values()
    return Grid.of(frame, name, hashlib.sha256(hashes.to_numpy().tobytes()).hexdigest())


def _rows(address: Address, source: Source, name: str) -> pd.DataFrame:
    with connected(address) as connection:
        if read_only := READ_ONLY.get(connection.dialect.name):
            connection.exec_driver_sql(read_only)
        # As a subquery, nothing but one SELECT is valid.
        query = source.query and f"({source.query.strip().removesuffix(';')}\n) AS given"
        streaming = connection.execution_options(stream_results=True, no_parameters=True)
        result = streaming.exec_driver_sql(f"SELECT * FROM {query or _quoted(connection, source.table or '')}")
        columns, parts, count = list(result.keys()), [], 0
        for rows in result.partitions(ROWS_AT_ONCE):
            check_size(name, count := count + len(rows), len(columns))
            parts.append(pd.DataFrame.from_records(rows, columns=columns, coerce_float=True))
            _move_timestamps(parts[-1], source.timezone or "UTC")
    return pd.concat(parts, ignore_index=True).infer_objects() if parts else pd.DataFrame()


def _quoted(connection: sqlalchemy.Connection, table: str) -> str:
    """`sales.weekly` is the table weekly of the schema sales."""
    quote = connection.dialect.identifier_preparer.quote
    return ".".join(quote(part.strip('"')).replace("%%", "%") for part in table.split("."))


def _move_timestamps(frame: pd.DataFrame, zone: str) -> None:
    """Those with a zone come in that of the server's session, which says nothing about the business."""
    for place in range(frame.shape[1]):
        present = frame.iloc[:, place].dropna()
        if len(present) and isinstance(first := present.iloc[0], datetime) and first.tzinfo:
            frame.isetitem(place, pd.to_datetime(frame.iloc[:, place], utc=True).dt.tz_convert(zone))

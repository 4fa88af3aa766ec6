"""Open a file, workbook, database or folder as grids of cells. Nothing here interprets a value."""

import csv
import hashlib
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from bs4 import UnicodeDammit
lazy import duckdb
lazy from pyarrow import ArrowException, parquet

from mixplan.ingest.files.grid import TOP_ROWS, Grid, below_header, check_bytes, check_file_count, check_size, digest_of
from mixplan.ingest.files.workbook import read_workbook
from mixplan.schemas.address import Address
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.problems import InputError
from mixplan.schemas.source import Source
from mixplan.words import listed
lazy from mixplan.ingest.files.database_url import read_database
lazy from mixplan.ingest.files.downloads import download

LAYOUT_CHARACTERS = 2_000_000  # at the start of a file, from which its separator is chosen
SEPARATORS = "\t;|,"  # commas last: they also stand inside numbers

Reader = Callable[[Path, Source, Collection[str]], Grid]


def read_grids(source: Source, wanted: Collection[str] = ()) -> Iterator[Grid]:
    """`wanted` names help to find the header row and the sheet."""
    if source.url:
        yield read_database(source.url, source)
    elif isinstance(source.path, Address):
        with TemporaryDirectory() as folder:
            yield from _read_files(download(source.path, Path(folder), _is_table), source, wanted)
    elif source.path:
        yield from _read_files(source.path, source, wanted)
    else:
        raise InputError("The settings name no source: set `path` or `url`.")


def _read_files(place: Path, source: Source, wanted: Collection[str]) -> Iterator[Grid]:
    paths = _files_in(place)
    _require_database(paths, source)
    for path in paths:
        try:
            grid = READERS.get(path.suffix.lower(), _text)(path, source, wanted)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
        yield replace(grid, is_in_folder=place.is_dir())


def _require_database(paths: list[Path], source: Source) -> None:
    """Reject a `query` or `table` that would be ignored, since the rows that it excludes would then be loaded."""
    plain_files = [path for path in paths if READERS.get(path.suffix.lower()) is not _database]
    if source.query and plain_files:
        raise InputError(
            f"`query` applies only to a database or a DuckDB file, and {plain_files[0].name} is neither. Remove "
            "`query` and export only the rows to model, or import the file into a DuckDB file and set `path` to that."
        )
    if source.table and plain_files == paths:
        raise InputError(
            f"`table` applies only to a database or a DuckDB file, and {paths[0].name} is neither. "
            "Remove `table`. To select a worksheet, set `sheet`."
        )
    if source.query and source.table:
        raise InputError("`table` and `query` are both set. Remove one of them.")


def _is_table(name: str) -> bool:
    return Path(name).suffix.lower() in READERS and name[0] not in ".~"


def _files_in(place: Path) -> list[Path]:
    if not place.exists():
        raise InputError(f"{place} does not exist. Paths are relative to the settings file.")
    paths = [place]
    if place.is_dir():
        tables = (path for path in place.iterdir() if _is_table(path.name))
        paths = sorted(tables, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name))
    check_file_count(place, len(paths))
    check_bytes(place.name, sum(path.stat().st_size for path in paths if READERS.get(path.suffix) is not _database))
    return paths


def _text(path: Path, source: Source, wanted: Collection[str]) -> Grid:
    if source.encoding:  # `read_columns` rejects the replacement character in the columns that are used
        text = path.read_bytes().decode(source.encoding, errors="replace").removeprefix("\ufeff")
    else:
        text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path.name} is not text. Save it as CSV in UTF-8, or set `encoding` to its encoding.")
    lines = max(text.count("\n"), text.count("\r")) + 1
    try:
        separator, width = _layout(text[:LAYOUT_CHARACTERS])
        check_size(path.name, lines, width)
        # One spare column catches rows that an unquoted separator has pushed along.
        options = {"header": None, "names": range(width + 1), "index_col": False, "dtype": str, "na_filter": False}
        rows = pd.read_csv(
            io.BytesIO(text.encode()), sep=separator, skip_blank_lines=False, skipinitialspace=True, **options
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise InputError(f"{path.name} is not a table: {_parser_fault(str(error))}") from None
    return replace(below_header(path.name, digest_of(path), rows, wanted, separator), encoding=source.encoding)


def _parser_fault(message: str) -> str:
    if line := re.search(r"fields in line (\d+)", message):
        return f"row {line[1]} has more cells than the rows above it. Put quotes around values that hold the separator."
    opened = re.search(r"starting at row (\d+)", message)
    return f"a quotation mark{f' in row {int(opened[1]) + 1}' if opened else ''} is never closed. Close or remove it."


def _layout(start: str) -> tuple[str, int]:
    """The separator that gives the most rows of one width, and the widest row."""

    def widths(separator: str) -> list[int]:
        rows = csv.reader(io.StringIO(start, newline=""), delimiter=separator, skipinitialspace=True)
        return [len(row) for row in islice(rows, 4 * TOP_ROWS) if len(row) > 1]

    found = {separator: widths(separator) for separator in SEPARATORS}
    separator = max(found, key=lambda separator: max(Counter(found[separator]).values(), default=0))
    return separator, max(found[separator], default=1)


def _parquet(path: Path, source: Source, wanted: Collection[str]) -> Grid:
    try:
        file = parquet.ParquetFile(path)
        check_size(path.name, file.metadata.num_rows, file.metadata.num_columns)
        return Grid.of(file.read().to_pandas(), path.name, digest_of(path))
    except ArrowException:
        raise InputError(f"{path.name} is not a Parquet file, or is damaged. Export it again.") from None


def _database(path: Path, source: Source, wanted: Collection[str]) -> Grid:
    try:
        database = duckdb.connect(path, read_only=True, config={"autoinstall_known_extensions": False})
    except duckdb.Error as error:
        if "lock" in str(error):
            raise InputError(f"Another program is writing to {path.name}. Try again once it has closed it.") from None
        raise InputError(f"{path.name} is not a DuckDB file, or is damaged. Export it again.") from None
    tables: list[str] = []
    try:
        with database:
            database.execute("SET TimeZone = ?", [source.timezone or "UTC"])  # or else it is the machine's
            tables = [name for (name,) in database.sql("SHOW TABLES").fetchall()]
            if not (source.query or source.table or len(tables) == 1):
                raise InputError(f"{path.name} holds {listed(tables) or 'no table'}. Set `table` or `query`.")
            if source.query and [part.type.name for part in duckdb.extract_statements(source.query)] != ["SELECT"]:
                raise InputError("`query` must be one SELECT.")
            name = source.table or "".join(tables[:1])
            quoted = '"{}"'.format(name.replace('"', '""')) if name in tables else name
            rows = database.sql(source.query) if source.query else database.table(quoted)
            check_size(path.name, rows.limit(10**8).shape[0], len(rows.columns))
            frame = rows.df()
    except duckdb.Error as error:
        if source.query:  # its author needs to know what DuckDB objects to
            raise InputError(f"`query` does not run on {path.name}. Correct it; DuckDB says: {error}") from None
        hint = did_you_mean(source.table, tables) if source.table else ""
        raise InputError(f"{path.name} has no table {source.table!r} that can be read{hint}.") from None
    return Grid.of(frame, path.name, hashlib.sha256(frame.to_csv().encode()).hexdigest())


READERS: dict[str, Reader] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _text),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".parquet", ".pq"), _parquet),
    **dict.fromkeys((".duckdb", ".ddb", ".db"), _database),
}

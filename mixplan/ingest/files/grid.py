"""A table as it arrived: cells under a header, indexed by their row in the file."""

import hashlib
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mixplan.schemas.problems import InputError
from mixplan.words import listed

MAX_FILES, MAX_BYTES = 5000, 500_000_000
MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 5_000_000, 2_000, 50_000_000
TOP_ROWS = 50  # in which the header must stand
UNCALCULATED = "#FORMULA!"  # stands for a formula whose result the workbook does not hold
SPREADSHEET_ERRORS = (
    UNCALCULATED,
    "#N/A",
    "#DIV/0!",
    "#REF!",
    "#VALUE!",
    "#NAME?",
    "#NUM!",
    "#NULL!",
    "#SPILL!",
    "#CALC!",
)


@dataclass(frozen=True, eq=False)
class Grid:
    name: str
    digest: str
    cells: pd.DataFrame
    separator: str | None = None
    date_system: str | None = None  # which a workbook states for its serial numbers
    is_in_folder: bool = False
    encoding: str | None = None  # as stated for a text file; bytes that are invalid in it became U+FFFD

    @classmethod
    def of(cls, frame: pd.DataFrame, name: str = "the frame", digest: str = "") -> Grid:
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"Expected a pandas DataFrame, not {type(frame).__name__}.")
        check_size(name, *frame.shape)
        labelled = any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex)
        cells = frame.reset_index(drop=not labelled or frame.index.name in frame.columns)
        return cls(name, digest, cells.rename(columns=str).set_axis(range(1, len(cells) + 1)))

    def matches(self, names: Collection[str]) -> int:
        return len({*map(fold, names)} & {*map(fold, self.cells.columns)})

    def find(self, name: str) -> list[int]:
        """The positions of the columns that `name` can mean: exactly, or else but for case and spacing."""
        exact = [place for place, column in enumerate(self.cells.columns) if column == name]
        found = exact or [place for place, column in enumerate(self.cells.columns) if fold(column) == fold(name)]
        copies = all(self.cells.iloc[:, place].equals(self.cells.iloc[:, found[0]]) for place in found[1:])
        return found[:1] if copies else found


def fold(name: object) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", str(name))).strip().casefold()


def one_spelling(texts: pd.Series, preferred: Iterable[str] = ()) -> pd.Series:
    """`SALE`, `sale` and `sale.` are one name, as are two Unicode forms of an accent. The commonest stands for all."""
    spellings: dict[str, str] = {}
    distinct = texts.value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    for text in (*preferred, *distinct):
        spellings.setdefault(fold(text).rstrip("."), text)
    return texts.map({text: spellings[fold(text).rstrip(".")] for text in distinct}).astype("str")


def as_text(cells: pd.Series) -> pd.Series:
    """Trimmed text, empty where blank. A workbook's 7.0 is the 7 that it shows."""
    if not isinstance(cells.dtype, pd.StringDtype):
        cells = cells.astype(object).map(lambda cell: int(cell) if isinstance(cell, float) and cell % 1 == 0 else cell)
        cells = cells.map(str, na_action="ignore").astype("str").str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    return cells.fillna("").str.strip()


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_file_count(folder: object, count: int) -> None:
    if not 0 < count <= MAX_FILES:
        raise InputError(f"{folder} holds {count:,} data files. It needs 1 to {MAX_FILES:,}.")


def check_bytes(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} holds {size:,} bytes, and the limit is {MAX_BYTES:,}. Export less, or by week.")


def check_size(name: str, rows: int, columns: int) -> None:
    for size, limit, noun in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if size > limit:
            raise InputError(f"{name} has {size:,} {noun}, and the limit is {limit:,}. Export less, or by week.")


def below_header(
    name: str, digest: str, rows: pd.DataFrame, wanted: Collection[str], separator: str | None = None
) -> Grid:
    """Titles may stand above the header, which is the row with the most wanted names, or else the most words."""
    check_size(name, *rows.shape)
    if len(rows) < 2:
        raise InputError(f"{name} holds no rows. It needs a header, then one row a week or a day.")
    sought, top = {*map(fold, wanted)}, rows.head(TOP_ROWS).fillna("").to_numpy(object)

    def likeness(row: int) -> tuple[int, int]:
        words = {fold(cell) for cell in top[row] if isinstance(cell, str) and re.search(r"[^\W\d]", cell)}
        return len(sought and sought & {*map(fold, top[row])}), len(words)

    header = max(range(len(top)), key=likeness)
    names = [str(cell).strip() for cell in top[header]]
    cells = rows.iloc[header + 1 :].set_axis(range(header + 2, len(rows) + 1))
    width = max((place + 1 for place, column in enumerate(names) if column), default=0)
    if separator and width:
        # R writes row names without a heading for them, so that every row is one cell longer.
        overflow = cells.iloc[:, width:].fillna("").ne("").any(axis=1)
        if len(cells) and overflow.all() and cells.iloc[:, 0].str.fullmatch(r"\d{1,4}").all():
            names, width, overflow = ["", *names], width + 1, ~overflow
        pushed = overflow & cells.iloc[:, min(width, cells.shape[1] - 1)].str.match(r"\d")
        if pushed.any():
            raise InputError(
                f"{name}, row {listed(cells.index[pushed])}: more cells than the header has. "
                f"Put quotes around values that hold {separator!r}, or give the last column a name."
            )
    return Grid(name, digest, cells.iloc[:, :width].set_axis(names[:width], axis=1), separator)

"""Find the table in a workbook, with its errors and uncalculated formulas shown as such and never as blanks."""

import re
import zipfile
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from mixplan.ingest.files.grid import (
    MAX_CELLS,
    TOP_ROWS,
    UNCALCULATED,
    Grid,
    below_header,
    check_bytes,
    digest_of,
    fold,
)
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.problems import InputError
from mixplan.schemas.source import Source
from mixplan.words import listed

TABLE_ROWS = 20  # when no column is asked for by name, a sheet with fewer rows is taken for notes
CELL_REFERENCE = re.compile(r"([A-Z]+)(\d+)")


@dataclass(frozen=True)
class Outline:
    """What the XML of an .xlsx file says and calamine does not. Other formats leave it empty."""

    date_system: str | None = None
    spans: dict[str, int] = field(default_factory=dict)  # by sheet: cells from A1 to the furthest one with content
    uncalculated: dict[str, list[tuple[int, int]]] = field(default_factory=dict)  # by sheet: (row, column) from zero


def read_workbook(path: Path, source: Source, wanted: Collection[str]) -> Grid:
    try:
        outline = _outline(path)
        with CalamineWorkbook.from_path(path) as book:
            sheet = _choose_sheet(book, outline, path, source.sheet, wanted)
            rows = _rows(sheet, outline)
    except CalamineError, zipfile.BadZipFile, ElementTree.ParseError, expat.ExpatError, KeyError:
        raise InputError(
            f"{path.name} is not a workbook that can be read: it is damaged, has a password, or is of another format. "
            "Save it again as .xlsx or CSV."
        ) from None
    return replace(below_header(path.name, digest_of(path), rows, wanted), date_system=outline.date_system)


def _choose_sheet(
    book: CalamineWorkbook, outline: Outline, path: Path, asked: str | None, wanted: Collection[str]
) -> CalamineSheet:
    """The sheet that is asked for, or else the one with most of the wanted columns. A hidden one loses a tie."""
    entries = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    if asked:
        entries = [entry for entry in entries if fold(entry.name) == fold(asked)]
        if not entries:
            raise InputError(f"{path.name} has no sheet {asked!r}{did_you_mean(asked, book.sheet_names)}.")
    too_large = [entry.name for entry in entries if outline.spans.get(entry.name, 0) > MAX_CELLS]
    ranks = {}
    for entry in entries:
        if entry.name not in too_large:
            sheet = book.get_sheet_by_name(entry.name, load_merged_cells=False)
            if sheet.height > 1 and sheet.width > 1:
                ranks[entry.name] = (_fit(sheet, wanted), entry.visible == SheetVisibleEnum.Visible)
    if too_large and not any(fit for fit, _ in ranks.values()):
        raise InputError(
            f"{path.name}, sheet {too_large[0]!r}, spans {outline.spans[too_large[0]]:,} cells, and the limit is "
            f"{MAX_CELLS:,}. Clear any cells far outside the table, or export less."
        )
    if not ranks:
        raise InputError(f"{path.name} holds no table. It needs a header, then one row a week or a day.")
    best = [name for name in ranks if ranks[name] == max(ranks.values())]
    if len(best) > 1:
        raise InputError(f"{path.name} has {len(best)} sheets that could hold the table. Set `sheet`: {listed(best)}.")
    return book.get_sheet_by_name(best[0], load_merged_cells=False)


def _fit(sheet: CalamineSheet, wanted: Collection[str]) -> int:
    """The most wanted names in one of the top rows."""
    if not wanted:
        return 1 if sheet.height > TABLE_ROWS else 0
    sought = set(map(fold, wanted))
    top = sheet.to_python(nrows=TOP_ROWS)
    return max(len(sought & {fold(cell) for cell in row if cell and isinstance(cell, str)}) for row in top)


def _rows(sheet: CalamineSheet, outline: Outline) -> pd.DataFrame:
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = pd.DataFrame(
        [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in cells], dtype=object
    )
    if formulas := outline.uncalculated.get(sheet.name):
        height, width = (
            max(size, max(indices) + 1) for size, indices in zip(rows.shape, zip(*formulas, strict=True), strict=True)
        )
        rows = rows.reindex(index=range(height), columns=range(width), fill_value="").astype(object)
        for row, column in formulas:
            rows.iat[row, column] = UNCALCULATED
    # A note far to the right must not make the table thousands of columns wide.
    return rows.loc[:, (rows.to_numpy() != "").any(axis=0)]


def _outline(path: Path) -> Outline:
    if not zipfile.is_zipfile(path):
        return Outline()
    with zipfile.ZipFile(path) as archive:
        check_bytes(path.name, sum(part.file_size for part in archive.infolist()))
        if "xl/workbook.xml" not in archive.namelist():
            return Outline()
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.get("Id"): "xl/" + link.get("Target", "").lstrip("/").removeprefix("xl/") for link in links}

        def is_on(element: str, option: str) -> bool:
            return any(found.get(option) in ("1", "true") for found in book.iterfind(f"{{*}}{element}"))

        outline = Outline("excel-1904" if is_on("workbookPr", "date1904") else "excel-1900")
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            name, scanner = sheet.get("name", ""), SheetScanner()
            scanner.scan_xml(archive.read(parts[link]))
            outline.spans[name] = scanner.height * scanner.width
            outline.uncalculated[name] = scanner.get_uncalculated_cells(is_on("calcPr", "fullCalcOnLoad"))
    return outline


class SheetScanner:
    """Streams a worksheet's XML to find its extent and its formulas without a cached result.

    calamine holds a sheet as one dense block, so one far cell could take all memory. Cells with only a format do not
    count. Elements may have any namespace prefix, and a row or cell without `r` follows the previous one.
    """

    def __init__(self) -> None:
        self.height = self.width = 0
        self._row = self._column = 0  # of the current cell, from one
        self._is_in_cell = self._is_string = self._has_formula = self._has_nonzero_result = False
        self._value_parts: list[str] | None = None  # None if the current cell has no value element
        self._missing_results: list[tuple[int, int]] = []
        self._zero_results: list[tuple[int, int]] = []
        self._parser = expat.ParserCreate()

    def scan_xml(self, xml: bytes) -> None:
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start_element, self._end_element
        self._parser.Parse(xml, True)

    def get_uncalculated_cells(self, awaits_calculation: bool) -> list[tuple[int, int]]:
        """A program that writes a formula stores no result for it, or stores zero and asks Excel to calculate."""
        has_placeholders = awaits_calculation and not self._has_nonzero_result
        return self._missing_results + (self._zero_results if has_placeholders else [])

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        match name.rpartition(":")[2]:
            case "c":
                if reference := CELL_REFERENCE.fullmatch(attributes.get("r", "").upper()):
                    self._column, self._row = _parse_column_letters(reference[1]), int(reference[2])
                else:
                    self._column += 1
                self._is_in_cell, self._is_string = True, attributes.get("t") in ("str", "inlineStr")
                self._has_formula, self._value_parts = False, None
            case "v" | "is" if self._is_in_cell:
                self._value_parts = []
                if self._has_formula:
                    self._parser.CharacterDataHandler = self._value_parts.append
            case "f" if self._is_in_cell:
                self._has_formula = True
            case "row":
                number = attributes.get("r", "")
                self._row, self._column = int(number) if number.isdecimal() else self._row + 1, 0

    def _end_element(self, name: str) -> None:
        if name.rpartition(":")[2] != "c":
            return
        self._is_in_cell = False
        if self._has_formula or self._value_parts is not None:
            self.height, self.width = max(self.height, self._row), max(self.width, self._column)
        if self._has_formula:
            self._parser.CharacterDataHandler = None
            result, position = "".join(self._value_parts or ()).strip(), (self._row - 1, self._column - 1)
            if self._value_parts is None or not (result or self._is_string):
                self._missing_results.append(position)
            elif result in ("", "0"):
                self._zero_results.append(position)
            else:
                self._has_nonzero_result = True


@cache
def _parse_column_letters(letters: str) -> int:
    """A is 1, and AA is 27."""
    return sum((ord(letter) - ord("A") + 1) * 26**index for index, letter in enumerate(reversed(letters)))

"""The latest results as files for people without SQL."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from mixplan.schemas.problems import InputError

Format = Literal["xlsx", "csv", "parquet"]

SHEET_ROWS = 1_048_575
FORMULA = r"^(?=[=+\-@\t\r])"


def export(tables: Mapping[str, pd.DataFrame], path: Path, kind: Format) -> None:
    """One workbook, or a folder with a file for each table."""
    tables = {name: _with_dates(rows) for name, rows in tables.items()}
    try:
        (path.parent if kind == "xlsx" else path).mkdir(parents=True, exist_ok=True)
        if kind == "xlsx":
            _workbook(tables, path)
        for name, rows in tables.items():
            if kind == "parquet":
                rows.to_parquet(path / f"{name}.parquet", index=False)
            elif kind == "csv":
                # A spreadsheet runs a cell that starts like a formula, unless an apostrophe marks it as text.
                texts = {
                    column: rows[column].str.replace(FORMULA, "'", regex=True) for column in rows.select_dtypes("str")
                }
                rows.assign(**texts).to_csv(path / f"{name}.csv", index=False, encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def _with_dates(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(
        **{name: rows[name].dt.date for name in rows.select_dtypes("datetime") if not name.endswith("_at")}
    )


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> int | None:
    """None leaves an empty text to the library, which writes a blank cell."""
    return sheet.write_string(row, column, text, *style) if text else None


def _workbook(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    if long := [name for name, rows in tables.items() if len(rows) > SHEET_ROWS]:
        raise InputError(f"{long[0]} has more rows than a sheet holds. Export with `--format csv` or `parquet`.")
    options = {"strings_to_formulas": False, "strings_to_urls": False}
    with pd.ExcelWriter(path, engine="xlsxwriter", engine_kwargs={"options": options}) as writer:
        for name, rows in tables.items():
            sheet = writer.book.add_worksheet(name)
            # Otherwise "{=...}" would still be taken for an array formula.
            sheet.add_write_handler(str, _write_text)
            rows.to_excel(writer, sheet_name=name, index=False, freeze_panes=(1, 0))
            sheet.set_column(0, len(rows.columns) - 1, 16)

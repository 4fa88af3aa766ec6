"""Workbooks as Excel and other programs leave them."""

import io
import re
import zipfile

import openpyxl
import pandas as pd
import pytest
from openpyxl.styles import PatternFill
from openpyxl.utils.datetime import MAC_EPOCH

from mixplan import InputError
from tests.ingest.helpers import FRAME, assert_clean, weeks


@pytest.fixture
def book(tmp_path):
    FRAME.to_excel(tmp_path / "book.xlsx", sheet_name="Data", index=False)
    return openpyxl.load_workbook(tmp_path / "book.xlsx")


@pytest.fixture
def read(book, tmp_path):
    def saved_and_read(**data):
        book.save(tmp_path / "book.xlsx")
        return weeks(tmp_path / "book.xlsx", **data)

    return saved_and_read


@pytest.mark.parametrize(
    ("cell", "message"),
    [("#N/A", "'#N/A' is not a number"), ("#DIV/0!", "'#DIV/0!' is not"), ("=1+2", "formula has no stored result")],
)
def test_errors_and_uncalculated_formulas_are_no_blanks(book, read, cell, message):
    book["Data"]["C5"] = cell
    with pytest.raises(InputError, match=f"'tv_S': .*{message}.*2021-01-25"):
        read(blank_spend="zero")


def test_the_zero_that_a_program_stores_for_a_formula_is_no_result(tmp_path):
    frame = FRAME.assign(tv_S=[f"=D{row}/2" for row in range(2, 106)])
    frame.to_excel(tmp_path / "book.xlsx", index=False, engine="xlsxwriter")
    with pytest.raises(InputError, match="'tv_S': a formula has no stored result"):
        weeks(tmp_path / "book.xlsx")


def test_a_formula_with_its_result_is_that_result(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx", engine="xlsxwriter") as writer:
        FRAME.to_excel(writer, index=False)
        for row, spend in enumerate(FRAME["tv_S"], 1):
            writer.sheets["Sheet1"].write_formula(row, 2, f"={spend}", value=spend)
    assert_clean(weeks(tmp_path / "book.xlsx"))


def test_bare_serials_follow_the_workbooks_date_system(book, read):
    book.epoch = MAC_EPOCH
    for row, day in enumerate(FRAME["DATE"], 2):
        book["Data"].cell(row, 1, (day - pd.Timestamp("1904-01-01")).days).number_format = "General"
    assert_clean(read())


def test_far_cells_wide_sheets_and_hidden_sheets_change_nothing(book, read):
    book.copy_worksheet(book["Data"]).sheet_state = "hidden"
    book["Data Copy"]["B2"] = 1
    book["Data"]["XFD9000"].fill = PatternFill("solid", fgColor="FFFF00")
    book["Data"]["XFC3"] = "ask finance"
    wide = book.create_sheet("Wide")
    for _ in range(3):
        wide.append(list(range(3000)))
    book.create_sheet("Far")["XFD1048576"] = 1
    assert_clean(read())
    with pytest.raises(InputError, match="spans 17,179,869,184 cells"):
        read(sheet="Far")


def add_namespace_prefix(xml):
    return re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=")


def remove_references(xml):
    return re.sub(r' r="\w+"', "", xml)


def indent_elements(xml):
    return re.sub(r"<(f|v|c)\b", r"\n  <\1", xml)


def save_rewritten(book, path, rewrite):
    book.save(buffer := io.BytesIO())
    with zipfile.ZipFile(buffer) as original, zipfile.ZipFile(path, "w") as rewritten:
        for name in original.namelist():
            content = original.read(name)
            rewritten.writestr(name, rewrite(content.decode()) if "worksheets/" in name else content)
    return path


@pytest.mark.parametrize("rewrite", [add_namespace_prefix, remove_references, indent_elements])
def test_uncalculated_formula_is_found_in_any_valid_xml(book, tmp_path, rewrite):
    assert_clean(weeks(save_rewritten(book, tmp_path / "clean.xlsx", rewrite)))
    book["Data"]["C5"] = "=1+2"
    with pytest.raises(InputError, match="'tv_S': a formula has no stored result, on 2021-01-25"):
        weeks(save_rewritten(book, tmp_path / "formula.xlsx", rewrite), blank_spend="zero")


def test_last_row_of_uncalculated_formulas_is_not_dropped(book, read):
    book["Data"].append(["=A105+7", "=B105", "=C105", "=D105", "=E105"])
    with pytest.raises(InputError, match="no stored result, in row 106"):
        read()

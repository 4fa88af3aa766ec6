"""Give a grid's columns their types. Data, what-if plans, experiments and holidays are all read here."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

import numpy as np
import pandas as pd

from mixplan.ingest.files.currency import are_mixed, currency_columns, named_currency
from mixplan.ingest.files.dates import DateHints, read_dates
from mixplan.ingest.files.grid import SPREADSHEET_ERRORS, TOP_ROWS, UNCALCULATED, Grid, as_text
from mixplan.ingest.files.numbers import Numbers, read_numbers
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.problems import InputError, Problem
from mixplan.schemas.source import Source
from mixplan.words import listed

Kind = Literal["date", "number", "text", "either"]
TOTAL_WORDS = r"(?:(?:sub)?tota+l[es]?|sum|summ[ae]|somme|suma|gesamt\w*|ergebnis|average|合計|итого)"
TOTAL = rf"(?i)(?:^|[\W_]){TOTAL_WORDS}(?:$|[\W_])"  # anywhere in a text
JUST_TOTAL = rf"(?i)\W*(?:grand )?{TOTAL_WORDS}\W*"  # the whole of a text


@dataclass(eq=False)
class Table:
    """Typed columns under the names that were asked for. An unreadable number is NaN, and is in `unreadable`."""

    grid: Grid
    frame: pd.DataFrame
    unreadable: dict[str, pd.Series] = field(default_factory=dict)  # column -> the text, by row
    signs: dict[str, frozenset[str]] = field(default_factory=dict)  # column -> the currencies written in its cells
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    partial_rows: list[int] = field(default_factory=list)  # left out of `frame`: incomplete weeks at either end

    def complain(self, column: str, found: str, remedy: str) -> None:
        self.problems.append(Problem(f"{self.grid.name}, column {column!r}", found, remedy))

    def whole(self) -> pd.DataFrame:
        """The frame, for a small table in which any fault refuses all of it."""
        for column, texts in self.unreadable.items():
            found, remedy = describe_unreadable(texts, "Give a number.")
            self.complain(column, f"{found}, in row {listed(texts.index)}", remedy)
        if self.partial_rows:
            where = f"{self.grid.name}, row {listed(self.partial_rows)}"
            self.problems.append(Problem(where, "only part of a week", "Give the whole week, or remove the row."))
        if self.problems:
            raise InputError.of(self.problems)
        return self.frame

    def currencies(self, money: Collection[str], ignored: Collection[str]) -> dict[str, str]:
        """Each currency that the `money` columns are said to be in, with the place that says so."""
        money = [name for name in money if name in self.frame]
        stated = {name: {*self.signs.get(name, ()), *filter(None, [named_currency(name)])} for name in money}
        if money and not all(map(named_currency, money)):
            stated |= currency_columns(self.grid, ignored)
        return {currency: f"{self.grid.name}, column {name!r}" for name in stated for currency in sorted(stated[name])}


def require_one_currency(currencies: Mapping[str, str]) -> None:
    """`currencies` are what `Table.currencies` gave for every table of a project."""
    if are_mixed(currencies):
        remedy = (
            "Convert all amounts to one currency. If that has been done, and a column only records the original "
            "currency, list it in `ignore_columns`."
        )
        where = listed(dict.fromkeys(currencies.values()), 4)
        raise InputError.of([Problem(where, f"the amounts mix {listed(sorted(currencies))}", remedy)])


def describe_unreadable(texts: pd.Series, remedy: str) -> tuple[str, str]:
    """What stands in cells that should hold numbers, and what to do about it."""
    if (texts == UNCALCULATED).any():
        return "a formula has no stored result", "Open the workbook in Excel and save it, which stores the results."
    return f"{listed(map(repr, texts.unique()))} is not a number", remedy


def read_columns(
    grid: Grid,
    kinds: Mapping[str, Kind],
    source: Source,
    optional: Collection[str] = (),
    known: Collection[date] = (),
    week_label: str = "start",
) -> Table:
    """The first of `kinds` is the date that each row needs: a row without it must be a total or a remark."""
    table = Table(grid, pd.DataFrame(index=grid.cells.index))
    cells = _select(table, kinds, optional)
    numbers = {name: read_numbers(cells[name]) for name in cells if kinds[name] in ("number", "either")}
    dated = [name for name in cells if kinds[name] == "date"]
    if next(iter(kinds)) not in dated:
        raise InputError.of(table.problems)
    together = pd.concat({name: cells[name] for name in dated})  # one file spells all of its dates alike
    week_day = 7 if week_label == "end" else 1
    dates = read_dates(together, DateHints(source.date_format, known, week_day, source.timezone, grid.date_system))
    if dates.doubt:
        table.complain(dated[0], *dates.doubt)
    columns = {name: dates.values[together.index.get_level_values(0) == name].droplevel(0) for name in dated}
    table.notes.append(f"Dates are written {dates.spelling}.")

    kept = columns[dated[0]].notna()
    _check_decoding(table, cells, kept)
    for name in cells:
        if name in numbers and (kinds[name] == "number" or is_numeric(numbers[name], cells[name], kept)):
            columns[name] = numbers[name].readings[_decimal_mark(table, name, numbers, source)]
            table.signs[name] = numbers[name].currencies
            if (unreadable := columns[name].isna() & ~numbers[name].blank & kept).any():
                table.unreadable[name] = as_text(cells[name][unreadable]).str[:40]
        elif name not in dated:
            columns[name] = as_text(cells[name])
        elif (odd := kept & columns[name].isna() & (as_text(cells[name]) != "")).any():
            table.complain(name, f"{cells[name][odd].iloc[0]!r} in row {listed(odd.index[odd])}", "Give a date.")
    frame = pd.DataFrame(columns)
    _explain_undated(table, frame, cells[dated[0]], dated[0], kept)
    table.frame = frame[kept]
    if dates.ranges is not None:
        _drop_partial_weeks(table, dated[0], dates.ranges[dated[0]][kept])
    return table


def _drop_partial_weeks(table: Table, name: str, ranges: pd.Series) -> None:
    """Each of `ranges` must be a week, or one of its two parts around 1 January. The first and last may be shorter."""
    spans = set(ranges)
    by_first_day = {span.first: span for span in spans}
    partial = {span for span in spans if span.day_count != 7}
    for span in spans:
        second = by_first_day.get(date(span.last.year + 1, 1, 1))
        if second and span.day_count + second.day_count == 7 == (second.last - span.first).days + 1:
            partial -= {span, second}
    first_day, last_day = min(by_first_day), max(span.last for span in spans)
    edges = {span for span in partial if span.day_count < 7 and (span.first == first_day or span.last == last_day)}
    if len(invalid := ranges[ranges.isin(partial - edges)]):
        span = invalid.iloc[0]
        found = f"row {listed(invalid.index)} is not a week: {span.first} to {span.last} has {span.day_count} days"
        table.complain(name, found, "Give one row for each seven days, or one a day.")
    if edges:
        table.partial_rows = list(ranges.index[ranges.isin(edges)])
        table.frame = table.frame.drop(table.partial_rows)
        table.notes.append(f"Row {listed(table.partial_rows)} of {table.grid.name} is left out as an incomplete week.")
    table.unreadable = {
        column: remaining
        for column, texts in table.unreadable.items()
        if len(remaining := texts.drop(table.partial_rows, errors="ignore"))
    }


def is_numeric(numbers: Numbers, cells: pd.Series, rows: pd.Series) -> bool:
    """Mostly numbers; but a lone 0 among names of events is a level like them."""
    values = numbers.readings[numbers.proven_mark or "."][rows & ~numbers.blank]
    errors = as_text(cells[values.index[values.isna()]]).isin(SPREADSHEET_ERRORS)
    if len(values) and len(errors) == len(values) and errors.all():
        return True
    values = values.drop(errors.index[errors])
    return cells.dtype != bool and len(values) > 0 and values.notna().mean() >= (0.5 if values.nunique() > 1 else 1)


def _select(table: Table, kinds: Mapping[str, Kind], optional: Collection[str]) -> dict[str, pd.Series]:
    grid, cells = table.grid, {}
    for name in kinds:
        places = grid.find(name)
        if len(places) == 1:
            cells[name] = grid.cells.iloc[:, places[0]]
        elif places:
            rivals = listed(repr(grid.cells.columns[place]) for place in places)
            table.complain(name, f"it can mean {rivals}, which differ", "Rename or remove all but one.")
        elif name not in optional:
            hint = did_you_mean(name, grid.cells.columns) or f" among {listed(map(repr, grid.cells.columns), 12)}"
            table.complain(name, f"not found{hint}", "Correct the header or the settings.")
    return cells


def _check_decoding(table: Table, cells: Mapping[str, pd.Series], has_date: pd.Series) -> None:
    """An undecodable byte is an error only in a heading or a dated row of a column that is used."""
    if not (encoding := table.grid.encoding):
        return
    for name, column in cells.items():
        is_invalid = has_date & column.str.contains("\ufffd", regex=False)
        if is_invalid.any() or "\ufffd" in name:
            where = (
                f"{column[is_invalid].iloc[0]!r} in row {listed(column.index[is_invalid])}"
                if is_invalid.any()
                else "the heading"
            )
            remedy = "Retype it, or set `encoding` to the file's encoding."
            table.complain(name, f"{where} has a byte that is invalid in encoding {encoding!r}", remedy)


def _decimal_mark(table: Table, name: str, numbers: dict[str, Numbers], source: Source) -> str:
    """From the settings, the column itself, or the rest of the file."""
    column, grid = numbers[name], table.grid
    if are_mixed(column.currencies):
        table.complain(name, f"it mixes {listed(sorted(column.currencies))}", "Convert it to one currency.")
    mark = source.decimal or column.proven_mark
    if not mark and column.doubtful.any():
        marks = {other.proven_mark for other in numbers.values()} - {None}
        if not marks:
            top = grid.cells.head(4 * TOP_ROWS)
            marks = {read_numbers(top.iloc[:, place]).proven_mark for place in range(top.shape[1])} - {None}
        example = str(grid.cells.iloc[:, grid.find(name)[0]][column.doubtful].iloc[0])
        if column.likely_mark or (not marks and grid.separator == "," and "," in example):
            marks.add(column.likely_mark or ".")
        if len(marks) != 1:
            small, large = sorted((reading[column.doubtful].iloc[0] for reading in column.readings.values()), key=abs)
            table.complain(name, f"{example!r} can be {small:g} or {large:.0f}", 'Set `decimal` to "." or ",".')
        mark = marks.pop() if len(marks) == 1 else None
    if mark:
        table.notes.append(f"The decimal mark is {'a point' if mark == '.' else 'a comma'}.")
    return mark or "."


def _explain_undated(table: Table, frame: pd.DataFrame, written: pd.Series, name: str, kept: pd.Series) -> None:
    undated = table.grid.cells[~kept]
    is_formula = as_text(written[~kept]).eq(UNCALCULATED) & (undated.astype("str").fillna("").ne("").sum(axis=1) > 1)
    if is_formula.any():
        found, remedy = describe_unreadable(written[~kept], "")
        table.complain(name, f"{found}, in row {listed(undated.index[is_formula])}", remedy)
    if not kept.any():
        example = listed(map(repr, as_text(written.head(3)))) or "no rows"
        table.complain(name, f"no dates, but {example}", "Give one row a week or a day, or set `date_format`.")
        raise InputError.of(table.problems)
    values = frame.select_dtypes(float)
    loose, text = values[~kept], as_text(written[~kept])
    labels = undated.iloc[:, :3].astype("str").fillna("")
    named = np.any([labels.iloc[:, place].str.contains(TOTAL) for place in range(labels.shape[1])], axis=0)
    adds_up = np.isclose(loose, values[kept].sum(), rtol=1e-3) & (loose != 0).to_numpy(bool)
    # A table without numbers has only its date cell to tell a remark from a mistake.
    has_data = loose.notna().any(axis=1) if values.shape[1] else text.str.match(r"\d")
    totals = has_data & (named | (~text.str.contains(r"\d") & adds_up.any(axis=1)))
    if (lost := has_data & ~totals).any():
        found = f"{listed(map(repr, text[lost].unique()))} in row {listed(text.index[lost])} is not a date"
        table.complain(name, found, "Correct it, remove the row, or set `date_format`.")
    for rows, what in ((totals, "a total"), (~has_data & labels.ne("").any(axis=1), "a remark")):
        if rows.any():
            table.notes.append(f"Row {listed(rows.index[rows])} of {table.grid.name} is left out as {what}.")

"""Numbers as locales write them. The decimal mark is decided for a whole column, never for one cell."""

import unicodedata
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from mixplan.ingest.files.currency import SIGNS, is_currency
from mixplan.ingest.files.grid import as_text

MARKS = {".": ",", ",": "."}  # decimal mark -> thousands mark
# M, T, B and "mil" are absent because their meaning depends on the locale: M$ is thousands in Chile.
MULTIPLIERS = {
    **dict.fromkeys(("K", "TSD", "千"), 1e3),
    "万": 1e4,
    **dict.fromkeys(("MN", "MM", "MIO", "MLN", "MILLION"), 1e6),
    **dict.fromkeys(("BN", "MRD", "MLD"), 1e9),
}
PARTS = r"^(?P<before>[^\d.,]*(?:[^\W\d]\.\s*)?)(?P<digits>[.,]?\d(?:[\d.,' ’]*\d)?(?:[eE][-+]?\d+)?)(?P<after>\D*)$"


def _spelling(decimal: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{MARKS[decimal]}' ’]\d{{2,3}})*[{MARKS[decimal]}' ’]\d{{3}}"
    return rf"(?:{grouped}|\d*)(?:[{decimal}]\d+)?(?:[eE][-+]?\d+)?"


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column read under both decimal marks. What is not a number is NaN."""

    readings: dict[str, pd.Series]
    blank: pd.Series
    currencies: frozenset[str] = frozenset()
    likely_mark: str | None = None  # the decimal mark that the column's look suggests, without proving it

    @property
    def proven_mark(self) -> str | None:
        """The mark under which more cells are numbers."""
        dots, commas = (self.readings[mark].count() for mark in MARKS)
        return None if dots == commas else "." if dots > commas else ","

    @property
    def doubtful(self) -> pd.Series:
        """Cells such as 12.500, which are a number under each mark."""
        dots, commas = self.readings.values()
        return dots.notna() & commas.notna() & (dots != commas)


def read_numbers(cells: pd.Series) -> Numbers:
    if pd.api.types.is_numeric_dtype(cells):
        return Numbers(dict.fromkeys(MARKS, cells.astype(float)), cells.isna())
    typed = pd.Series(np.nan, cells.index)
    if cells.dtype == object:
        is_typed = cells.map(lambda cell: isinstance(cell, int | float | Decimal | np.number)).astype(bool)
        typed, cells = cells.where(is_typed).astype(float), cells.where(~is_typed)
    text = as_text(cells)
    digits, factor, currencies = _split_off_symbols(text)
    readings = {}
    for mark, thousands in MARKS.items():
        valid = digits[digits.str.fullmatch(_spelling(mark)) & (digits != "")]
        plain = valid.str.replace(f"[{thousands}' ’]", "", regex=True).str.replace(mark, ".")
        readings[mark] = typed.fillna(plain.astype("float64[pyarrow]").astype(float) * factor)
    numbers = Numbers(readings, text.isin(["", "-", "–", "—"]) & typed.isna())
    # Three decimals are not how money is written; and a format that keeps the zeros of 12.500 would write 850.000.
    # That does not hold for an amount with a multiplier, such as 1.250 mn€.
    doubtful = digits[numbers.doubtful & (factor.abs() <= 1)]
    grouped = len(doubtful) and (
        currencies or (doubtful.str.endswith("0").any() and digits.str.fullmatch(r"[1-9]\d{0,2}").any())
    )
    return Numbers(readings, numbers.blank, currencies, MARKS[doubtful.iloc[0][-4]] if grouped else None)


def _split_off_symbols(text: pd.Series) -> tuple[pd.Series, pd.Series, frozenset[str]]:
    """Each cell's digits and marks, the factor of its sign, percent or multiplier, and the currencies seen."""
    factor = pd.Series(1.0, text.index)
    decorated = text[~text.str.fullmatch(r"[0-9.,]*")].str.normalize("NFKC").str.replace("[−–]", "-", regex=True)
    if decorated.empty:
        return text, factor, frozenset()
    # An accounting format shows zero as a currency sign and a dash.
    decorated = decorated.str.replace(r"^([A-Z]{0,2}[$€£¥]\s*)-$|^-(\s*[$€£¥])$", r"\g<1>0\2", regex=True)
    parts = decorated.str.extract(PARTS).fillna("")
    symbols = parts["before"] + "|" + parts["after"].str.replace(r"^[.,]-", "", regex=True)
    meanings = {around: _meaning(around) for around in symbols.unique()}
    factor[symbols.index] = symbols.map({around: multiple for around, (multiple, _) in meanings.items()})
    currencies = frozenset(currency for _, currency in meanings.values() if currency)
    return text.mask(text.index.isin(parts.index), parts["digits"]), factor, currencies


def _meaning(symbols: str) -> tuple[float, str]:
    """What the text around a number says: (a factor, or NaN if it is no part of a number; the currency)."""
    sign = -1.0 if "-" in symbols or ("(" in symbols and ")" in symbols) else 1.0
    before, _, after = "".join(letter for letter in symbols if letter not in "+-(). '").upper().partition("|")
    if before + after in ("", "%"):
        return sign * (0.01 if before + after else 1.0), ""
    # The two sides are parsed separately: R1.2m is not in the currency RM.
    if before and after:
        readings = [(MULTIPLIERS.get(after, np.nan), before)]
        readings += [(1.0, code) for code, mark in ((after, before), (before, after)) if code in SIGNS.get(mark, ())]
    else:
        unit = before + after
        readings = [(1.0, unit), *((MULTIPLIERS[key], unit[len(key) :]) for key in MULTIPLIERS if unit.startswith(key))]
    for multiplier, currency in readings:
        is_symbol = len(currency) == 1 and unicodedata.category(currency) == "Sc"
        if (is_symbol or is_currency(currency)) and np.isfinite(multiplier):
            return sign * multiplier, currency
    return np.nan, ""

"""Months, quarters and years. A week belongs to the one in which its label falls, and years may be fiscal."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from mixplan.schemas.problems import InputError

PeriodType = Literal["month", "quarter", "year"]
PERIOD_TYPES: tuple[PeriodType, ...] = ("month", "quarter", "year")


def period_of(weeks: pd.DatetimeIndex, period_type: str, fiscal_year_start: int) -> np.ndarray:
    """Names that sort in the order of time: 2027-01, 2027-Q1 and 2027. FY2028 is the fiscal year that ends in 2028."""
    if period_type not in PERIOD_TYPES:
        raise InputError(f'`by` must be "month", "quarter" or "year", not {period_type!r}.')
    if period_type == "month":
        return np.array(weeks.strftime("%Y-%m"), str)
    shifted = weeks + pd.DateOffset(months=(1 - fiscal_year_start) % 12)
    years = [f"{'' if fiscal_year_start == 1 else 'FY'}{year}" for year in shifted.year]
    quarters = [f"{year}-Q{quarter}" for year, quarter in zip(years, shifted.quarter, strict=True)]
    return np.array(years if period_type == "year" else quarters, str)


def read_period(text: str | int, fiscal_year_start: int) -> str:
    """A period's name as `period_of` gives it, from one as people type it, such as `Q1 2027` or `2027-1`."""
    typed = re.sub(r"^(Q\d)\W*(.+)$", r"\2\1", str(text).strip().upper())
    if month := re.fullmatch(r"(\d{4})[-/.](0?[1-9]|1[0-2])", typed):
        return f"{month[1]}-{month[2]:0>2}"
    if not (found := re.fullmatch(r"(FY)?\W*(\d{4})\W*(Q[1-4])?", typed)):
        raise InputError(f"{text!r} is not a year, quarter or month, such as 2027, 2027-Q1 or 2027-01.")
    prefix = "" if fiscal_year_start == 1 else "FY"
    name = "-".join(filter(None, [prefix + found[2], found[3]]))
    if prefix and not found[1]:
        raise InputError(f"Years are fiscal here, and named by their end. Write {name} if that is what {text!r} means.")
    return name


def year_earlier(period: str) -> str:
    return re.sub(r"\d{4}", lambda year: str(int(year[0]) - 1), period, count=1)

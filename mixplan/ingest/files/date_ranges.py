"""Weeks written as a range of dates, or numbered as GA4 does. Either may cover fewer than seven days."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from mixplan.ingest.files.months import month_named

SEPARATOR = re.compile(r"[-–—~/]|\s(?:to|through|bis|au|al|a|tot|t/m)\s")


@dataclass(frozen=True)
class DateRange:
    """Both ends are inclusive."""

    first: date
    last: date

    @property
    def day_count(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def is_week(self) -> bool:
        """Seven days, or one part of a week that is split at 1 January."""
        is_at_new_year = (self.first.month, self.first.day) == (1, 1) or (self.last.month, self.last.day) == (12, 31)
        return self.day_count == 7 or (self.day_count < 7 and is_at_new_year)


def get_ga4_week(year: int, number: int) -> DateRange | None:
    """Weeks start on Sunday, week 1 holds 1 January, and no week crosses the end of a year."""
    new_year = date(year, 1, 1)
    sunday = new_year + timedelta(7 * (number - 1) - new_year.isoweekday() % 7)
    week = DateRange(max(sunday, new_year), min(sunday + timedelta(6), date(year, 12, 31)))
    return week if week.day_count > 0 else None


def parse_date_range(text: str, order: str) -> DateRange | None:
    """Parse lower-case `text`. `order` is that of numeric dates, such as "dmy". One end may omit year and month."""
    for separator in SEPARATOR.finditer(text):
        with suppress(ValueError, KeyError, OverflowError):
            start, end = (_parse_fields(part, order) for part in (text[: separator.start()], text[separator.end() :]))
            first, last = (date(fields["y"], fields["m"], fields["d"]) for fields in (end | start, start | end))
            if first > last and "m" in start and "m" in end:  # the range crosses the end of a year
                first = first if "y" in start else first.replace(year=first.year - 1)
                last = last if "y" in end else last.replace(year=last.year + 1)
            if first <= last:
                return DateRange(first, last)
    return None


def _parse_fields(text: str, order: str) -> dict[str, int]:
    """Those of "y", "m" and "d" that one end of a range states. Raises ValueError if it has no day."""
    numbers = re.findall(r"\d+", text)
    months = [month for word in re.findall(r"[^\W\d]{3,}", text) if (month := month_named(word))]
    is_year_first, is_year_last = (bool(numbers) and len(numbers[index]) == 4 for index in (0, -1))
    keys: dict[int, str] = (
        {1: "d", 2: "yd" if is_year_first else "dy"}
        if months
        else {1: "d", 2: "dy" if is_year_last else order.replace("y", ""), 3: "ymd" if is_year_first else order}
    )
    digits = dict(zip(keys[len(numbers)], numbers, strict=True))
    if any(len(value) not in ((2, 4) if key == "y" else (1, 2)) for key, value in digits.items()):
        raise ValueError(text)
    fields = {key: int(value) + (2000 if key == "y" and len(value) == 2 else 0) for key, value in digits.items()}
    return fields | ({"m": months[-1]} if months else {})

"""Dates as people write them. Day against month is decided for a whole column, by even spacing."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd

from mixplan.ingest.files.date_ranges import DateRange, get_ga4_week, parse_date_range
from mixplan.ingest.files.grid import TOP_ROWS, as_text
from mixplan.ingest.files.months import month_named

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
TIME = re.compile(r"[t\s,]+\d{1,2}:\d{2}.*$")
UTC_STAMP = r"(?i)\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:z|utc|\+00(?::?00)?)"
ISO_WEEK = re.compile(r"(?P<year>\d{4})\W*(?:w|wk|kw|cw|week)\W*(?P<week>\d\d?)(?:-(?P<day>[1-7]))?")
WEEK_FIRST = re.compile(r"(?:w|wk|kw|cw|week)\W*(\d\d?)\W+(\d{4})")
YEAR_AND_NUMBER = re.compile(r"(\d{4})(\d\d)(?:\.0)?|(\d{4})[-/._ ](\d\d?)|(\d\d?)[-/._ ](\d{4})")  # a week or a month
SERIAL = re.compile(r"[2-6]\d{4}([.,]\d+)?")
# The day before serial 1 in each of Excel's two date systems, under its name as a `date_format`.
EPOCHS = {"excel-1900": date(1899, 12, 30), "excel-1904": date(1904, 1, 1)}
GA4 = "ga4"  # the `date_format` of year and week numbers as GA4 counts them
YEARS = range(1970, 2200)
MAX_DISTINCT = 100_000
TUESDAY = 1

Reading = list[date | None]  # of each distinct text


@dataclass(frozen=True)
class DateHints:
    """What is known about a column of dates besides its cells."""

    date_format: str | None = None
    known: Collection[date] = ()  # dates that the new ones continue
    week_day: int = 1  # the ISO weekday that a week's number stands for
    timezone: str | None = None  # whose days the timestamps count in
    date_system: str | None = None  # of the workbook, as a key of EPOCHS


@dataclass(frozen=True, eq=False)
class Dates:
    values: pd.Series  # NaT where a cell is no date
    spelling: str
    doubt: tuple[str, str] | None = None  # another reading that fits as well, and the setting that decides
    ranges: pd.Series | None = None  # each cell's DateRange or None, if the cells state which days they cover


def read_dates(cells: pd.Series, hints: DateHints) -> Dates:
    codes, distinct = pd.factorize(_written(cells, hints.timezone))
    texts = distinct[:MAX_DISTINCT].tolist()
    ranges = _read_date_ranges(texts, hints) or _read_ga4_weeks(texts, hints)
    readings: dict[str, Reading] = {
        name: [(span.last if hints.week_day == 7 else span.first) if span else None for span in spans]
        for name, spans in ranges.items()
    } or _readings(texts, hints)
    fit = {name: (len(days) - days.count(None), _evenness(days, hints.known)) for name, days in readings.items()}
    best = max(fit, key=lambda name: fit[name])
    chosen = readings[best]
    rivals = (
        (f"{text!r} can be {day} or {other}", 'Set `date_format`, such as "%d/%m/%Y" or "%m/%d/%Y".')
        for name in fit
        if fit[name] == fit[best]
        for text, day, other in zip(texts, chosen, readings[name], strict=True)
        if day != other
    )
    values = pd.DatetimeIndex([*chosen, None], dtype="datetime64[us]")[codes.clip(max=len(texts))]
    example = next((text for text, day in zip(texts, chosen, strict=True) if day), "")
    had_choice = hints.date_format or any(days != chosen for days in readings.values())
    spelling = f"like {example!r}" + (f" ({best})" if had_choice else "")
    doubt = next(rivals, None) or _doubt_serials(example, chosen, hints)
    if not ranges:
        return Dates(pd.Series(values, cells.index), spelling, doubt or _check_week_numbers(example, hints))
    spans = np.array([*ranges[best], None], object)[codes.clip(max=len(texts))]
    return Dates(pd.Series(values, cells.index), spelling, doubt, pd.Series(spans, cells.index))


def _read_date_ranges(texts: list[str], hints: DateHints) -> dict[str, list[DateRange | None]]:
    """By name, the orders of day and month under which most ranges are weeks. Empty unless most texts are weeks."""

    def parse_texts(sample: list[str], order: str) -> list[DateRange | None]:
        spans = (parse_date_range(unicodedata.normalize("NFKC", text[:80]).lower(), order) for text in sample)
        return [span if span and span.first.year in YEARS else None for span in spans]

    stated_order = "".join(re.findall("%-?([dmy])", (hints.date_format or "").lower()))
    sample = [text for text in texts[:TOP_ROWS] if re.search(r"\d", text)]
    week_counts = {
        order: sum(bool(span and span.is_week) for span in parse_texts(sample, order))
        for order in ([stated_order] if stated_order in ORDERS else ORDERS)
    }
    return {
        ORDERS[order]: parse_texts(texts, order)
        for order, week_count in week_counts.items()
        if week_count == max(week_counts.values()) and week_count >= len(sample) / 2 > 0
    }


def _read_ga4_weeks(texts: list[str], hints: DateHints) -> dict[str, list[DateRange | None]]:
    """Empty unless `date_format` names GA4, or the column has a week that GA4 counts and ISO 8601 does not."""
    pairs = [pair if (pair := _year_and_number(text)) and pair[0] in YEARS else None for text in texts]
    spans = [pair and get_ga4_week(*pair) for pair in pairs]
    has_extra_week = any(
        pair and span and pair[1] > date(pair[0], 12, 28).isocalendar().week
        for pair, span in zip(pairs, spans, strict=True)
    )
    is_ga4 = any(spans) if hints.date_format == GA4 else has_extra_week and not hints.date_format
    return {"year and GA4 week": spans} if is_ga4 else {}


def _check_week_numbers(example: str, hints: DateHints) -> tuple[str, str] | None:
    """Week numbers that continue weeks from Sunday to Saturday are unlikely to be ISO weeks."""
    ga4_weekday = 6 if hints.week_day == 7 else 7
    known_count = sum(day.isoweekday() == ga4_weekday for day in hints.known)
    if hints.date_format or not _year_and_number(example) or known_count <= len(hints.known) / 2:
        return None
    remedy = f'Set `date_format` to "{GA4}" for the weeks of GA4, or to a format such as "%G%V" for ISO weeks.'
    return f"{example!r} can be an ISO week, or a week from Sunday as the earlier ones are", remedy


def _written(cells: pd.Series, timezone: str | None) -> pd.Series:
    """The cells as text, with moments in time replaced by the days that they stand for."""
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        return _local_days(cells, timezone)
    text = as_text(cells.astype(str) if cells.dtype.kind == "M" else cells)
    in_utc = text.str.fullmatch(UTC_STAMP)
    if not in_utc.any():
        return text
    stamps = text[in_utc].str.upper().str.replace(r" ?(Z|UTC|\+00(:?00)?)$", "", regex=True)
    moments = pd.to_datetime(stamps, utc=True, format="ISO8601", errors="coerce")
    return text.mask(in_utc, _local_days(moments, timezone))


def _local_days(moments: pd.Series, timezone: str | None) -> pd.Series:
    """A database hands back Monday 00:00 in Berlin as Sunday 23:00 UTC. The machine's zone must play no part."""
    if timezone:
        moments = moments.dt.tz_convert(timezone)
    elif str(moments.dt.tz) == "UTC":
        is_end_of_day = (moments.dropna().dt.second == 59).all()  # as 23:59:59 is
        midnights = moments.dt.floor("s") + pd.Timedelta(seconds=1) if is_end_of_day else moments
        hours = ((midnights - midnights.dt.normalize()) / pd.Timedelta(hours=1)).dropna()
        # Midnight somewhere is on a quarter hour, and summer time moves it by an hour at most.
        if (hours % 0.25 == 0).all() and hours.nunique() <= 2:
            # Zones run from 11 hours behind UTC to 13 ahead. Noon in UTC is a convention of its own.
            is_east = (hours >= 11).all() and not (hours == 12).all()
            moments = midnights + pd.Timedelta(days=1 if is_east else 0) - pd.Timedelta(days=1 if is_end_of_day else 0)
    return moments.dt.strftime("%Y-%m-%d").fillna("")


def _readings(texts: list[str], hints: DateHints) -> dict[str, Reading]:
    """Each way to read the whole column, by its name."""
    if hints.date_format and hints.date_format not in (*EPOCHS, GA4):
        return {hints.date_format: [_formatted(text, hints.date_format, hints.week_day) for text in texts]}
    cleaned = [TIME.sub("", unicodedata.normalize("NFKC", text[:60]).lower()) for text in texts]
    epoch = EPOCHS.get(hints.date_format or "") or EPOCHS[hints.date_system or "excel-1900"]

    def read(spelled: list[str], order: str) -> Reading:
        return [_date(text, order, hints.week_day, epoch) for text in spelled]

    readings = {name: read(cleaned, order) for order, name in ORDERS.items()}
    pairs = [_year_and_number(text) for text in cleaned]
    years, numbers = {pair[0] for pair in pairs if pair}, {pair[1] for pair in pairs if pair}
    # They are months only if they go on into another year without passing 12.
    if numbers and (max(numbers) > 12 or len(years) == 1):
        as_weeks = [f"{pair[0]}w{pair[1]}" if pair else text for pair, text in zip(pairs, cleaned, strict=True)]
        return {"year and ISO week": read(as_weeks, "ymd")}
    return readings


def _doubt_serials(example: str, days: Reading, hints: DateHints) -> tuple[str, str] | None:
    """Outside a workbook, nothing states the date system. Mondays of the 1904 system read as earlier Tuesdays."""
    found = [day for day in days if day]
    if hints.date_format or hints.date_system or not SERIAL.fullmatch(example) or len(found) < 2:
        return None
    offset = EPOCHS["excel-1904"] - EPOCHS["excel-1900"]
    if any(day.weekday() != TUESDAY for day in found) or max(found) + offset > date.today():
        return None
    remedy = 'Set `date_format` to "excel-1900" or "excel-1904", whichever date system the workbook had.'
    return f"{example!r} can be Tuesday {found[0]} or Monday {found[0] + offset}", remedy


def _evenness(found: Reading, known: Collection[date]) -> float:
    """The share of steps that are a day, a week or a month. A month loses a tie."""
    steps = np.diff(sorted({day.toordinal() for day in (*found, *known) if day}))
    if not len(steps):
        return 0
    return float(max((steps == 1).mean(), (steps == 7).mean(), 0.99 * np.isin(steps, range(28, 32)).mean()))


def _formatted(text: str, date_format: str, week_day: int) -> date | None:
    """A workbook's true dates arrive as ISO text, whatever format its other cells have."""
    attempts = [(date_format, text), (date_format, TIME.sub("", text)), ("%Y-%m-%d", text[:10])]
    if re.search("%[UVW]", date_format) and not re.search("%[aAuw]", date_format):
        # strptime ignores a week's number unless it is also given a weekday, and wants ISO years for ISO weeks.
        with_weekday = date_format.replace("%Y", "%G") if "%V" in date_format else date_format
        weekday = (week_day - 2) % 7 + 1 if "%U" in date_format else week_day  # %U weeks start on Sunday
        attempts = [(f"{with_weekday} %u", f"{text} {weekday}")]
    for spelling, part in attempts:
        with suppress(ValueError, re.error):
            return datetime.strptime(part, spelling).date()
    return None


def _date(text: str, order: str, week_day: int, epoch: date) -> date | None:
    try:
        found = _parse(text, order, week_day, epoch)
    except ValueError, OverflowError:
        return None
    return found if found and found.year in YEARS else None


def _parse(text: str, order: str, week_day: int, epoch: date) -> date | None:
    if week := ISO_WEEK.fullmatch(WEEK_FIRST.sub(r"\2w\1", text)):
        return date.fromisocalendar(int(week["year"]), int(week["week"]), int(week["day"] or week_day))
    if SERIAL.fullmatch(text):
        return epoch + timedelta(int(text[:5]))
    if re.fullmatch(r"\d{10}(000)?", text):
        return date(1970, 1, 1) + timedelta(seconds=int(text[:10]))
    if re.fullmatch(r"\d{8}", text):
        return date.fromisoformat(text)
    if year_and_month := _year_and_number(text):
        return date(*year_and_month, 1)
    numbers = re.findall(r"\d+", text)
    # The last word that names a month counts, since a weekday such as Spanish `mar` comes first.
    months = [month for word in re.findall(r"[^\W\d]{3,}", text) if (month := month_named(word))]
    if len(numbers) == 3:
        if months and not re.search(r"\d[./-]\d+[./-]\d", text):  # a range of days, such as Jan 2 - 4, 2023
            return None
        parts = dict(zip("ymd" if len(numbers[0]) == 4 else order, numbers, strict=True))
        return date(_year(parts["y"]), int(parts["m"]), int(parts["d"]))
    if not (numbers and months):
        return None
    if len(numbers) == 1:
        return date(_year(numbers[0]), months[-1], 1)
    day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
    return date(_year(year), months[-1], int(day))


def _year_and_number(text: str) -> tuple[int, int] | None:
    if not (match := YEAR_AND_NUMBER.fullmatch(text)):
        return None
    number, year = sorted(filter(None, match.groups()), key=len)
    return int(year), int(number)


def _year(digits: str) -> int:
    if len(digits) not in (2, 4):
        raise ValueError(digits)
    return int(digits) if len(digits) == 4 else datetime.strptime(digits, "%y").year

"""A table of date, region and KPI, as a grid of days or weeks by regions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixplan.experiments.outliers import get_expected_kpi
from mixplan.experiments.totals import find_total_regions
from mixplan.ingest.files.columns import JUST_TOTAL, Kind, read_columns
from mixplan.ingest.files.grid import Grid, as_text, fold, one_spelling
from mixplan.ingest.files.sources import read_grids
from mixplan.ingest.rates import describe_rate, is_rate_kpi
from mixplan.ingest.weeks import is_daily, open_weekdays
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.problems import ALL, InputError
from mixplan.schemas.regional import RegionalSource
from mixplan.words import listed

MOST_REGIONS, MOST_CELLS = 5000, 5_000_000
COLLAPSE, SURGE = 0.05, 10.0  # times a region's usual day, given how the other regions did that day
COLLAPSED = "a KPI near zero"
CLOSED, MOST_HOLIDAYS = 0.1, 0.05  # of the usual day's KPI in all regions; and of the dates
SMALL_COUNT = 20  # a KPI that is usually below this can be zero by chance


@dataclass(frozen=True, eq=False)
class Panel:
    """Frames are [date, region], and blank where the table has no row."""

    kpi: pd.DataFrame
    spend: pd.DataFrame | None
    step: int  # the days that a row covers
    notes: tuple[str, ...] = ()

    @classmethod
    def read(cls, source: RegionalSource, frame: pd.DataFrame | None = None) -> Panel:
        """Without a column of regions, the whole table is one."""
        columns = [fold(name) for name in (source.date, source.region, source.kpi, source.spend) if name]
        if len(set(columns)) < len(columns):
            raise InputError("The date, the region, the KPI and spend must each name another column.")
        kinds: dict[str, Kind] = {source.date: "date", source.kpi: "number"}
        kinds |= {source.region: "text"} if source.region else {}
        kinds |= {source.spend: "number"} if source.spend else {}
        grids = read_grids(source, kinds) if frame is None else [Grid.of(frame)]
        rows = pd.concat(read_columns(grid, kinds, source).whole() for grid in grids).drop_duplicates()
        regions = one_spelling(rows[source.region]) if source.region else pd.Series(ALL, rows.index)
        is_total = regions.isin([name for name in regions.unique() if pd.Series([name]).str.fullmatch(JUST_TOTAL)[0]])
        rows = rows.set_axis(pd.MultiIndex.from_arrays([rows[source.date], regions], names=["date", "region"]))
        rows = rows[~is_total.to_numpy()]
        _require_one_row_each(rows, source)
        if is_rate_kpi(rows[source.kpi]):
            raise InputError.of([describe_rate(rows[source.kpi], "Use the total behind it, such as conversions.")])
        dates, step = _dates(pd.DatetimeIndex(rows.index.unique("date")).sort_values())
        if len(dates) * regions.nunique() > MOST_CELLS or regions.nunique() > MOST_REGIONS:
            raise InputError(f"A test can have {MOST_REGIONS:,} regions, and {MOST_CELLS:,} dates times regions.")
        kpi, spend = (rows[name].unstack().reindex(dates) if name else None for name in (source.kpi, source.spend))
        assert kpi is not None
        totals = find_total_regions(kpi)
        left_out = [*regions[is_total].unique(), *totals]
        notes = (f"Left out as a total of other regions: {listed(left_out)}.",) if left_out else ()
        return cls(kpi.drop(columns=totals), spend, step, notes)

    def named(self, regions: Iterable[object] | None) -> list[str]:
        """As the table spells them. A text that names no region may list several, with commas."""
        spelt = {fold(name): name for name in self.kpi}
        given = as_text(
            pd.Series(
                [regions] if isinstance(regions, str | int) else [*(() if regions is None else regions)], dtype=object
            )
        )
        names = [name for text in given for name in ([text] if fold(text) in spelt else text.split(","))]
        if unknown := [name.strip() for name in names if fold(name) not in spelt]:
            raise InputError(f"The table has no region {unknown[0]!r}{did_you_mean(unknown[0], self.kpi.columns)}.")
        return list(dict.fromkeys(spelt[fold(name)] for name in names))

    def sound(self, dates: pd.DatetimeIndex, needed: list[str], test_from: pd.Timestamp | None = None) -> Panel:
        """In these dates, without regions that have gaps or that broke. A `needed` one must be sound.

        Days on which all are closed are left out, and before the test also a few on which only some are.
        """
        kpi, notes, left_out = self.kpi.loc[dates], list(self.notes), set[str]()
        if len(missing := dates[kpi.isna().mean(axis=1) > 0.5]):
            raise InputError(f"Most regions have no KPI on {listed(missing)}. Add those rows, with 0 if nothing sold.")
        is_closed = kpi.sum(axis=1) < CLOSED * kpi.sum(axis=1).median()
        is_holiday = _faults(kpi[~is_closed])[COLLAPSED].any(axis=1).reindex(dates, fill_value=False)
        is_holiday &= dates < (test_from or pd.Timestamp.max)
        is_closed |= is_holiday & (is_holiday.mean() <= MOST_HOLIDAYS)
        if is_closed.any():
            kpi = kpi[~is_closed]
            notes.append(f"Left out, since some or all regions sold next to nothing: {listed(dates[is_closed], 4)}.")
        for fault, is_faulty in _faults(kpi).items():
            names = [name for name in kpi.columns[is_faulty.any()] if name not in left_out]
            for name in set(names) & set(needed):
                when = listed(kpi.index[is_faulty[name]], 4)
                raise InputError(f"Region {name!r} has {fault} on {when}. Correct that, or leave the region out.")
            notes += [f"Left out for having {fault} on some dates: region {listed(names)}."] if names else []
            left_out |= set(names)
        kpi = kpi.loc[:, ~kpi.columns.isin(left_out) & (kpi.any() | kpi.columns.isin(needed))]
        if kpi.empty or not kpi.any(axis=None):
            raise InputError(" ".join(["No region has a sound KPI. A day without sales needs a row with 0.", *notes]))
        spend = None if self.spend is None else self.spend.loc[kpi.index, kpi.columns]
        return replace(self, kpi=kpi, spend=spend, notes=tuple(notes))

    def without(self, regions: list[str]) -> Panel:
        return replace(self, kpi=self.kpi.drop(columns=regions))

    def subtract_outliers(self, excess: pd.DataFrame) -> Panel:
        """`excess` is zero except in the cells that are to be replaced by their expected KPI."""
        cells = excess.stack()
        if not (labels := [f"{region} on {date:%Y-%m-%d}" for date, region in cells.index[cells != 0]]):
            return self
        note = f"Outliers are replaced by their expected KPI: region {listed(labels, 4)}."
        return replace(self, kpi=self.kpi - excess.reindex_like(self.kpi).fillna(0), notes=(*self.notes, note))

    def drop_dates(self, dates: pd.DatetimeIndex) -> Panel:
        if dates.empty:
            return self
        note = f"Left out, since the KPI of all regions looks incomplete: {listed(dates, 4)}."
        return replace(self, kpi=self.kpi.drop(dates), notes=(*self.notes, note))


def _faults(kpi: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """By fault, the cells that have it."""
    expected = get_expected_kpi(kpi)
    # A small count can be zero by chance, but not for a week on end.
    is_collapsed = [
        (kpi.rolling(dates).sum() < COLLAPSE * expected.rolling(dates).sum())
        & (expected.rolling(dates).sum() >= SMALL_COUNT)
        for dates in (1, 7)
    ]
    small_days = kpi.median() < SMALL_COUNT
    return {
        "no KPI": kpi.isna(),
        COLLAPSED: is_collapsed[0] | (is_collapsed[1] & small_days),
        "ten times its KPI": kpi > SURGE * expected.clip(lower=kpi.median().clip(lower=SMALL_COUNT / SURGE), axis=1),
    }


def _require_one_row_each(rows: pd.DataFrame, source: RegionalSource) -> None:
    if rows.empty:
        raise InputError("The table has only totals, and no region.")
    if "" in rows.index.unique("region"):
        raise InputError(f"Column {source.region!r} is blank in some rows. Name the region.")
    if rows.index.has_duplicates:
        date, region = rows.index[rows.index.duplicated()][0]
        where, remedy = (
            (f" in region {region!r}", "Add them up.") if source.region else ("", "Name the column of regions.")
        )
        raise InputError(f"The table has several rows for {listed([date])}{where}. {remedy}")
    if np.isinf(rows.select_dtypes(float)).any(axis=None):
        raise InputError("The table has an infinite number.")


def _dates(given: pd.DatetimeIndex) -> tuple[pd.DatetimeIndex, int]:
    """All that should be there, and the days that each covers."""
    if is_daily(given):
        days = pd.date_range(given[0], given[-1], name="date")
        return days[days.day_of_week.isin(open_weekdays(given))], 1
    weeks = pd.date_range(given[0], given[-1], freq="7D", name="date")
    if not given.isin(weeks).all():
        raise InputError("A test needs one row a day, or one a week with every week labelled by the same weekday.")
    return weeks, 7

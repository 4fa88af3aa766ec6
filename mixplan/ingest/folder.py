"""Join the files of a folder that are each laid out like the KPI's table. For a repeated date, the later one wins."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from mixplan.history import WEEK
from mixplan.ingest.spend.gaps import Gap
from mixplan.ingest.spend.repeats import FULL_EXPORT_WEEKS, SAME_AMOUNT
from mixplan.ingest.weeks import chronological, week_of
from mixplan.schemas.problems import InputError, Problem
from mixplan.schemas.settings import Settings

LOOK_BACK = 4 * WEEK  # in which a new export may restate anything


@dataclass(frozen=True, eq=False)
class FileRows:
    name: str
    rows: pd.DataFrame  # one market's, by date


def join_files(files: list[FileRows], market: str, settings: Settings) -> tuple[pd.DataFrame, list[Gap]]:
    """Also gives the dates on which a channel counts as zero because their file lacks its column."""
    if len(files) == 1:
        return files[0].rows, []
    files = [files[place] for place in chronological([pd.DatetimeIndex(file.rows.index) for file in files])]
    for earlier, later in pairwise(files):
        _refuse_parts(earlier, later, settings)
    files = _withdraw_deleted_bookings(files, settings)
    joined = pd.concat([file.rows for file in files], keys=range(len(files)))
    joined = joined[~joined.index.get_level_values(1).duplicated(keep="last")]
    gaps = []
    for name in joined.columns.intersection(settings.activity):
        has_column, file_indices = np.array([name in file.rows for file in files]), joined.index.get_level_values(0)
        is_before = file_indices < has_column.argmax()
        joined.loc[is_before, name] = 0.0
        # A column that a later file drops is otherwise refused as blank.
        is_gap = ~has_column[file_indices] & ~is_before if settings.data.blank_spend == "zero" else is_before
        if is_gap.any():
            dates = joined.index.get_level_values(1)[is_gap]
            gaps.append(Gap(market, name, "", dates.min(), dates.max()))
    return joined.droplevel(0).sort_index(), gaps


def _withdraw_deleted_bookings(files: list[FileRows], settings: Settings) -> list[FileRows]:
    """A full export withdraws the rows that earlier exports have after its end, unless one of them has a KPI."""
    data = settings.data
    if data.export == "increment":
        return files
    kpi_dates = [
        file.rows.index[file.rows[data.kpi].fillna(0) != 0] if data.kpi in file.rows else file.rows.index[:0]
        for file in files
    ]
    files, known = list(files), kpi_dates[0]
    for index in range(1, len(files)):
        last_date = files[index].rows.index.max()
        repeated_weeks = week_of(pd.DatetimeIndex(known.intersection(kpi_dates[index])), settings).nunique()
        if (data.export == "full" or repeated_weeks >= FULL_EXPORT_WEEKS) and not (known > last_date).any():
            for earlier, file in enumerate(files[:index]):
                if data.export == "full" or len(kpi_dates[earlier]):  # a file of bookings alone is no export
                    files[earlier] = FileRows(file.name, file.rows[file.rows.index <= last_date])
        known = known.union(kpi_dates[index])
    return files


def _refuse_parts(earlier: FileRows, later: FileRows, settings: Settings) -> None:
    """Two accounts or product lines have the same dates and other amounts. A new export mostly repeats the old one."""
    dates = earlier.rows.index.intersection(later.rows.index)
    if dates.empty or dates.max() - dates.min() < LOOK_BACK:
        return
    channels = earlier.rows.columns.intersection(later.rows.columns).intersection(settings.data.paid)
    old, new = (file.rows.loc[dates, channels].fillna(0).to_numpy() for file in (earlier, later))
    has_spend = (old != 0) | (new != 0)
    if (~np.isclose(old, new, rtol=SAME_AMOUNT)).sum() > 0.75 * has_spend.sum():
        found = (
            f"both have the dates from {dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}, with other spend throughout"
        )
        remedy = (
            "If one corrects the other, remove the old one. If they are parts of the business, add them up, "
            "or tell them apart with `data.market`, or give their spend as rows in `[data.spend]`."
        )
        raise InputError.of([Problem(f"{earlier.name} and {later.name}", found, remedy)])

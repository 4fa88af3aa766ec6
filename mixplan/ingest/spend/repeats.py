"""Decide which rows of long spend are further money, and which are the same money again.

Rows that an identifying column tells apart add up. A new export of the same rows replaces the old one.
What the data cannot settle is refused, with the setting that does.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from mixplan.history import WEEK
from mixplan.ingest.files.dates import DateHints, read_dates
from mixplan.ingest.files.grid import one_spelling
from mixplan.ingest.spend.extra_columns import ACCOUNT, Roles, roles_of
from mixplan.schemas.problems import InputError, Problem
from mixplan.schemas.settings import LongSpend
from mixplan.words import amount, count, listed

CELL = ["market", "date", "channel"]
SAME_AMOUNT = 0.05  # a new export seldom restates an amount by more than this share
UNFINISHED = 2 * WEEK  # at the end of an export, whose amounts the next one may change freely
FULL_EXPORT_WEEKS = 8  # that a file repeats of earlier ones; an increment looks back on fewer
WIDESPREAD = 0.25  # of all dates and channels: so many have several rows only where that is the table's grain
SET_REPEATS = (
    'Set `data.spend.repeats` to "add" if all such rows count, to "replace" if only the last does, or to '
    '"latest_file" if those of one file add up and a later file replaces them.'
)


def count_once(
    rows: pd.DataFrame, others: pd.DataFrame, source: LongSpend, files: list[str], export: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The `rows` (market, date, channel, spend, file, row) that count, and notes.

    `others` holds the same rows' further columns, as text, and `export` is `data.export`.
    The rows gain the columns `account` and `later_export_end`.
    """
    roles = roles_of(others, rows["date"], source)
    others = others.assign(**{name: one_spelling(others[name]) for name in roles.identifying})
    rows = rows.assign(
        account=others[roles.accounts[0]] if roles.accounts else "",
        accounts=_group_numbers(others[roles.accounts]),
        named=_group_numbers(others[[*roles.accounts, *roles.items]]),
        identity=_group_numbers(others[roles.identifying]),
        details=_group_numbers(others[roles.details]),
        export=_export_numbers(others[roles.stamps], rows["file"]),
    )
    rows["later_export_end"] = _find_later_export_ends(rows, export)
    before = rows
    if source.repeats == "replace":
        rows = rows.sort_values("export", kind="stable").drop_duplicates([*CELL, "identity"], keep="last")
    elif source.repeats is None:
        rows = _without_pasted_dates(rows)
        _refuse_twins(rows, files)
        has_account = bool(source.identify) or any(map(ACCOUNT.search, roles.accounts))
        _refuse_unlike_exports(rows, files, has_account)
    if source.repeats != "add":
        rows = _latest_exports(rows)
        if source.identify is None:
            _refuse_mirrors(rows, roles, files)
    notes = []
    if replaced := before["spend"].drop(rows.index).sum():
        notes.append(
            f"{count(len(before) - len(rows), 'row')} of spend, worth {amount(replaced)}, "
            "came again in a later export or copy, and only that one counts."
        )
    return rows, notes


def _group_numbers(columns: pd.DataFrame) -> pd.Series | int:
    """Equal for rows that are equal in these columns."""
    return columns.groupby(list(columns), sort=False).ngroup() if columns.shape[1] else 0


def _export_numbers(stamps: pd.DataFrame, files: pd.Series) -> pd.Series:
    """Rises with the stamps, and then with the order of the files."""
    keys = []
    for name in stamps:
        days = read_dates(stamps[name], DateHints()).values.fillna(pd.Timestamp("1970"))
        keys += [days, stamps[name].str.len(), stamps[name]]  # by length first, so that v10 follows v9
    return files.groupby([*keys, files]).ngroup()


def _find_later_export_ends(rows: pd.DataFrame, export: str | None) -> pd.Series:
    """For each row, the last date of the latest full export of its account and channel that ends before it, or NaT."""
    ends = pd.Series(pd.NaT, rows.index, rows["date"].dtype)
    if export == "increment" or rows["export"].nunique() == 1:
        return ends
    sources = rows.groupby(["market", "channel", "accounts"]).ngroup()
    cells = rows.groupby([*CELL, "identity"]).ngroup()
    min_span = pd.Timedelta(0) if export == "full" else (FULL_EXPORT_WEEKS - 1) * WEEK
    for number, later in rows.groupby("export"):
        is_older = rows["export"] < number
        repeated = rows[is_older & cells.isin(cells[later.index])].groupby("export")["date"].agg(["min", "max"])
        if len(repeated) and repeated["max"].max() - repeated["min"].min() >= min_span:
            is_covered = rows["export"].isin(repeated.index) & sources.isin(sources[later.index])
            ends[is_covered & (rows["date"] > later["date"].max())] = later["date"].max()
    return ends


def _without_pasted_dates(rows: pd.DataFrame) -> pd.DataFrame:
    """A date on which every row of several channels stands twice was pasted twice. No invoices fall like that."""
    same = [*CELL, "identity", "export", "spend"]
    spent = rows[rows["spend"] != 0]
    by_date = spent.assign(twice=spent.duplicated(same, keep=False)).groupby(["export", "date"])
    pasted = by_date["twice"].transform("all") & (by_date["channel"].transform("nunique") > 1)
    return rows.drop(spent.index[pasted & spent.duplicated(same)])


def _refuse_twins(rows: pd.DataFrame, files: list[str]) -> None:
    """Two rows of one export that nothing tells apart can be two invoices, or one that was entered twice."""
    key, spent = [*CELL, "identity", "export"], rows[rows["spend"] != 0]
    is_twin = spent.duplicated(key)
    if is_twin.sum() >= WIDESPREAD * (~is_twin).sum():
        is_twin = spent.duplicated([*key, "details"])
    if len(twins := spent[is_twin]):
        first = twins.iloc[0]
        where = f"{files[first['file']]}, row {listed(twins['row'][twins['file'] == first['file']])}"
        found = f"{first['channel']!r} has another row on {first['date']:%Y-%m-%d}, and no column tells the two apart"
        raise InputError.of([Problem(where, found, SET_REPEATS)])


def _refuse_unlike_exports(rows: pd.DataFrame, files: list[str], has_account: bool) -> None:
    """A new export mostly repeats the old one's amounts. If it does not, it may be a second account's."""
    key = [*CELL, "identity"]
    later = rows.groupby([*key, "export", "file"], as_index=False)["spend"].sum().sort_values("export")
    earlier = later.groupby(key)[["spend", "file"]].shift()
    pairs = later.assign(
        earlier_file=earlier["file"],
        is_alike=np.isclose(later["spend"], earlier["spend"], rtol=SAME_AMOUNT),
        export_end=later.groupby("export")["date"].transform("max"),
    )[earlier["spend"].notna() & (earlier["spend"] != 0)]
    if has_account:  # the same account's rows in another file are a new export, whatever they hold
        pairs = pairs[pairs["file"] == pairs["earlier_file"]]
    overlaps = pairs.groupby(["export", "channel"], as_index=False).agg(
        alike=("is_alike", "mean"),
        first=("date", "min"),
        last=("date", "max"),
        export_end=("export_end", "max"),
        file=("file", "max"),
        earlier_file=("earlier_file", "max"),
    )
    completes = (overlaps["last"] - overlaps["first"] < UNFINISHED) & (overlaps["export_end"] > overlaps["last"])
    if len(unlike := overlaps[(overlaps["alike"] < 0.5) & ~completes]):
        first = unlike.iloc[0]
        where = listed(dict.fromkeys([files[int(first["earlier_file"])], files[first["file"]]]))
        found = (
            f"{first['channel']!r} has two different amounts on the dates from {first['first']:%Y-%m-%d} to "
            f"{first['last']:%Y-%m-%d}, which can be a second account or a correction"
        )
        remedy = f"Name a column that tells them apart in `data.spend.identify`. Or: {SET_REPEATS}"
        raise InputError.of([Problem(where, found, remedy)])


def _latest_exports(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the rows that a later export has again, or has dropped from the dates that it covers."""
    series = rows.groupby(["market", "channel", "identity"]).ngroup()
    is_replaced = rows["export"] < rows.groupby([series, "date"])["export"].transform("max")
    by_date = np.argsort(rows["date"].to_numpy(), kind="stable")
    dates, exports, series_numbers = (column.to_numpy()[by_date] for column in (rows["date"], rows["export"], series))
    is_dropped = np.zeros(len(rows), bool)
    for _, file_rows in rows.assign(series=series).groupby("file"):
        days = np.unique(file_rows["date"])
        if (np.diff(days) <= WEEK).all():  # a file of scattered corrections says nothing of the dates between them
            span = slice(dates.searchsorted(days[0]), dates.searchsorted(days[-1], "right"))
            is_older = exports[span] < file_rows["export"].min()
            is_dropped[by_date[span]] |= is_older & np.isin(series_numbers[span], file_rows["series"])
    return rows[~is_replaced & ~is_dropped]


def _refuse_mirrors(rows: pd.DataFrame, roles: Roles, files: list[str]) -> None:
    """A column that changes between exports, such as a status or a renamed campaign, identifies nothing."""
    spent = rows[rows["spend"] > 0]
    doubts: list[tuple[list[str], Callable[[pd.DataFrame], pd.DataFrame]]] = [
        (roles.unknown, partial(_mirrored, within="named", part="identity"))
    ]
    if len(files) > 1:
        doubts += [
            ([*roles.items, *roles.unknown], partial(_mirrored, within="accounts", part="file")),
            (roles.unknown, _briefly_shared),
            (roles.accounts, _renamed_accounts),
        ]
    for columns, find in doubts:
        if columns and len(doubtful := find(spent)):
            first = doubtful.iloc[0]
            found = (
                f"rows of {first['channel']!r} on {listed(doubtful['date'].unique(), 3)} differ in "
                f"{listed(map(repr, columns))}, but look like one amount exported twice"
            )
            sure = ", ".join(f'"{name}"' for name in roles.identifying if name not in columns)
            remedy = f"If they are, set `data.spend.identify = [{sure}]`. If both count, add that column to the list."
            raise InputError.of([Problem(listed(files[file] for file in doubtful["file"].unique()), found, remedy)])


def _mirrored(rows: pd.DataFrame, within: str, part: str) -> pd.DataFrame:
    """The rows whose amounts another `part` also has, if they are most of what the parts add to each other."""
    cell = [*CELL, within]
    parts = rows.groupby([*cell, part])["spend"].sum().groupby(cell).agg(["sum", "max", "size"])
    added = parts["sum"] - parts["max"]
    distinct = rows.drop_duplicates([*cell, part, "spend"])
    copied = distinct[distinct.duplicated([*cell, "spend"])].groupby(cell)["spend"].sum().reindex(parts.index)
    # A restated export has other amounts, or other rows, and yet nearly the same total.
    copied = copied.mask((parts["size"] == 2) & np.isclose(added, parts["max"], rtol=SAME_AMOUNT), added).dropna()
    share = copied.groupby("channel").sum() / added.groupby("channel").sum()
    doubtful = copied.index[copied.index.get_level_values("channel").isin(share.index[share >= 0.5])]
    return rows[pd.MultiIndex.from_frame(rows[cell]).isin(doubtful)]


def _renamed_accounts(rows: pd.DataFrame) -> pd.DataFrame:
    """Two accounts with equal budgets run side by side. One that is renamed, or newly named, only overlaps itself."""
    twins = _mirrored(rows.assign(any_account=0), "any_account", "file")
    spans = rows[rows["file"].isin(twins["file"])].groupby("file")["date"].agg(["min", "max"])
    is_side_by_side = (spans.nunique() <= 1).all() and twins["account"].ne("").all()
    return twins[:0] if is_side_by_side else twins


def _briefly_shared(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows on which one file ends and the next begins. Two accounts would run side by side for longer."""
    cell = [*CELL, "named"]
    shared = rows[rows.groupby(cell)["file"].transform("nunique") > 1]
    file_ends = shared["file"].map(rows.groupby("file")["date"].max())
    ending_soon = (file_ends - shared["date"] < UNFINISHED).groupby([shared[key] for key in cell]).transform("any")
    all_end_together = file_ends.nunique() == 1
    return shared if ending_soon.all() and not all_end_together else shared[:0]

"""Find the rows of long spend that add up other rows, as those of SQL's ROLLUP or of a pivot table do."""

import pandas as pd

from mixplan.ingest.files.columns import TOTAL, Table
from mixplan.ingest.spend.extra_columns import roles_of
from mixplan.schemas.settings import LongSpend
from mixplan.words import amount, count, listed

NULL_LABEL = r"(?i)\W*(?:null|none|nan?|n/a|\\N|blank|empty|not set)?\W*"
TOTAL_LABEL = rf"(?i).*{TOTAL.removeprefix('(?i)')}.*|\W*all\b.*"
IDENTICAL, EXACT, CLOSE = 1e-6, 0.01, 0.05  # relative differences between a subtotal and the sum of its parts
MAX_PATTERNS = 64  # combinations of label columns that are blank together


def drop_subtotals(table: Table, others: pd.DataFrame, source: LongSpend, market: str | None) -> None:
    """Remove subtotals from `table.frame`, and record a problem for rows that may or may not be subtotals.

    `others` holds the rows' columns besides date, market, channel and spend, as text.
    """
    frame = table.frame
    dimensions = [name for name in (market, source.channel) if name in frame]
    texts = pd.concat([frame[dimensions], others], axis=1, ignore_index=True)
    is_null = texts.apply(_match_labels, pattern=NULL_LABEL)
    is_total = texts.apply(_match_labels, pattern=TOTAL_LABEL)
    is_wildcard = (is_null | is_total) & (texts.nunique() > 1)
    if not is_wildcard.any(axis=None):
        return
    texts = texts.mask(is_null, "")
    named_others = texts.iloc[:, len(dimensions) :].set_axis(others.columns, axis=1)
    roles = roles_of(named_others, frame[source.date], source.model_copy(update={"identify": None}))
    stamps, labels = (
        [len(dimensions) + others.columns.get_loc(name) for name in names]
        for names in (roles.stamps, roles.identifying)
    )
    keys = [*range(len(dimensions)), *stamps, *labels]
    rows = pd.DataFrame(
        {"spend": frame[source.spend].fillna(0), "channel": frame[source.channel], "is_named": is_total.any(axis=1)}
    )

    # Each combination of wildcard columns is a grouping set. The finest comes first, so that coarser ones add up only
    # detail rows. The last level ignores the labels, which may describe a subtotal row rather than identify it.
    patterns = sorted(is_wildcard[keys].value_counts().index[:MAX_PATTERNS], key=sum)
    levels = [
        (is_wildcard[aggregated].all(axis=1), [key for key in keys if key not in aggregated])
        for pattern in patterns
        if (aggregated := [key for key, is_set in zip(keys, pattern, strict=True) if is_set])
    ]
    levels.append((is_wildcard.iloc[:, len(dimensions) :].any(axis=1), [*range(len(dimensions)), *stamps]))
    doubtful = rows.index[:0]
    for is_candidate, kept in levels:
        groups = texts.groupby([frame[source.date], *(texts[key] for key in kept)]).ngroup()
        subtotals, ambiguous = _classify_rows(rows.assign(group=groups, is_candidate=is_candidate))
        rows, doubtful = rows.drop(subtotals), doubtful.union(ambiguous)

    if len(doubtful := doubtful.intersection(rows.index).sort_values()) and source.repeats != "add":
        found = f"row {listed(doubtful)} has a blank or total label, and may be a subtotal of other rows of its date"
        table.complain(source.spend, found, "Delete such a row if it is a subtotal. If it is spend, give it a name.")
    if len(dropped := frame.index.difference(rows.index)):
        table.notes.append(
            f"{count(len(dropped), 'row')} of {table.grid.name}, worth {amount(frame[source.spend][dropped].sum())}, "
            f"add up other rows, and are left out as subtotals: {listed(dropped, 3)}."
        )
        table.frame = frame.drop(dropped)


def _match_labels(cells: pd.Series, pattern: str) -> pd.Series:
    distinct = pd.Series(cells.unique(), dtype="str")
    return cells.isin(distinct[distinct.str.fullmatch(pattern)])


def _classify_rows(rows: pd.DataFrame) -> tuple[pd.Index, pd.Index]:
    """The subtotals of one grouping set, and the rows that the data cannot settle.

    A real row with a blank label can equal the rest of its group by chance, but not on most dates. So blank rows are
    judged together, by channel.
    """
    # A row's parts are the named rows of its group and the smaller candidates. A larger one may be a coarser total.
    rows = rows[rows["spend"] != 0].sort_values(["is_candidate", "spend"], kind="stable")
    by_group = rows.groupby("group")["spend"]
    rows = rows.assign(error=(by_group.cumsum() / rows["spend"] - 2).abs(), part_count=by_group.cumcount())
    # A group has one subtotal at most, beside any number of real rows with a blank label.
    candidates = rows[rows["is_candidate"] & (rows["part_count"] > 0)].sort_values("error", kind="stable")
    candidates = candidates.drop_duplicates("group")
    is_exact, by_channel = candidates["error"] <= EXACT, candidates["channel"]
    is_systematic = (candidates["error"] <= CLOSE).groupby(by_channel).transform("mean") > 0.5
    # One part with the same amount proves little, unless most of the channel's groups have such a row.
    groups = rows["group"].where(~rows["is_candidate"] | (rows["part_count"] > 0))
    group_counts = groups.groupby(rows["channel"]).transform("nunique")[candidates.index]
    has_parts = candidates["part_count"] > 1
    is_proven = (is_exact & has_parts).groupby(by_channel).transform("any") | (
        is_exact.groupby(by_channel).transform("sum") > group_counts / 2
    )
    is_subtotal = is_exact & (candidates["is_named"] | (is_systematic & is_proven))
    is_suspect = is_systematic | (has_parts & (candidates["error"] <= IDENTICAL))
    return candidates.index[is_subtotal], candidates.index[is_suspect & ~is_subtotal]

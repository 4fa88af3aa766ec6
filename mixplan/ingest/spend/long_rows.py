"""Read spend that comes as rows of date, channel and spend, beside the KPI's table."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from mixplan.history import WEEK, first_days
from mixplan.ingest.files.columns import JUST_TOTAL, Kind, Table, read_columns
from mixplan.ingest.files.currency import currency_columns
from mixplan.ingest.files.grid import as_text, fold, one_spelling
from mixplan.ingest.files.sources import read_grids
from mixplan.ingest.spend.gaps import reporting_days
from mixplan.ingest.spend.repeats import count_once
from mixplan.ingest.spend.subtotals import drop_subtotals
from mixplan.ingest.weeks import chronological, is_daily, week_of
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.problems import ALL, InputError, Problem
from mixplan.schemas.settings import LongSpend, Settings
from mixplan.words import listed

NO_MARKET = ""
WHOLE_NATION = ("", "national", "nation", "nationwide", "all", "all markets", "all regions")
MARKET_HEADINGS = ("market", "geo", "region", "state", "dma", "area", "territory")
MOST_SLIPS = 5  # rows
LEFT_OUT = "is left out, as it is not in `data.paid`."
MONTH = pd.Timedelta(days=31)


@dataclass(frozen=True, eq=False)
class LongRows:
    rows: pd.DataFrame  # as `count_once` returns them
    files: list[tuple[str, str]]  # name and hash
    currencies: dict[str, str]
    notes: list[str]

    @property
    def channels(self) -> list[str]:
        return sorted(self.rows["channel"].unique())

    @cached_property
    def by_market(self) -> dict[str, pd.DataFrame]:
        """[day, channel]; under NO_MARKET if the rows name none."""
        amounts = self.rows.groupby(["market", "date", "channel"])["spend"].sum(skipna=False).unstack(fill_value=0.0)
        return {str(name): spend.droplevel("market") for name, spend in amounts.groupby(level="market")}

    @cached_property
    def regular_rows(self) -> pd.DataFrame:
        """Without monthly invoices."""
        return self.rows[~self.rows["channel"].isin(_monthly_channels(self.rows))]

    @cached_property
    def days(self) -> pd.DatetimeIndex:
        """Every day or week from the first row to the last on which rows are due; none if all are monthly."""
        return reporting_days(pd.DatetimeIndex(self.regular_rows["date"]))

    def withdraw_deleted_bookings(self, last_kpi_week: pd.Timestamp) -> LongRows:
        """Without the rows after the end of a later full export. One that ends before the KPI does is only a patch."""
        is_deleted = self.rows["later_export_end"] >= last_kpi_week
        return replace(self, rows=self.rows[~is_deleted])


def read_long_spend(settings: Settings, source: LongSpend, known: Collection[date]) -> LongRows:
    market = settings.data.market
    kinds: dict[str, Kind] = {source.date: "date", source.channel: "text", source.spend: "number"}
    kinds |= {market: "text"} if market else {}
    parts, extras, notes = [], [], []
    files: list[tuple[str, str]] = []
    currencies: dict[str, str] = {}
    for grid in read_grids(source, kinds):
        table = read_columns(grid, kinds, source, [market] if market else [], known, settings.data.week_label)
        if market and market not in table.frame:
            _refuse_other_market_column(table, market)
        if not {source.channel, source.spend} <= set(table.frame):
            raise InputError.of(table.problems)
        others = _other_columns(table, [*kinds, *source.ignore_columns, *currency_columns(grid, ())])
        drop_subtotals(table, others.loc[table.frame.index], source, market)
        rows = _rows_of_channels(table, settings, source)
        parts.append(rows.assign(file=len(files), row=rows.index))
        extras.append(others.loc[rows.index])
        files.append((grid.name, grid.digest))
        currencies |= table.currencies([source.spend], source.ignore_columns)
        notes += table.notes
    rows = pd.concat(parts, ignore_index=True)
    if rows.empty:
        found = "no row names a channel of `data.paid`"
        raise InputError.of([Problem(f"data.spend, column {source.channel!r}", found, " ".join(notes[-1:]))])
    order = chronological([pd.DatetimeIndex(part["date"]) for part in parts])
    rows["file"], files = np.argsort(order)[rows["file"]], [files[place] for place in order]
    rows["market"] = one_spelling(rows["market"])
    others = pd.concat(extras, ignore_index=True).fillna("")
    rows, repeat_notes = count_once(rows, others, source, [name for name, _ in files], settings.data.export)
    return LongRows(rows, files, currencies, notes + repeat_notes)


def _refuse_other_market_column(table: Table, market: str) -> None:
    """Rows without a market are the nation's, unless their markets stand under another heading."""
    if others := [name for name in table.grid.cells.columns if fold(name) in MARKET_HEADINGS]:
        found = f"not found, but there is {others[0]!r}"
        table.complain(market, found, f"If that names the markets, call it {market!r}. If not, remove it.")


def _monthly_channels(rows: pd.DataFrame) -> list[str]:
    """Their rows are invoices, which may fall on any weekday."""
    dates = rows.drop_duplicates(["channel", "date"]).sort_values("date").groupby("channel")["date"]
    return [
        str(name)
        for name, days in dates
        if len(days) > 2 and days.diff().dt.days.between(28, 31).mean() > 0.6 and days.dt.day_of_week.nunique() > 1
    ]


def _rows_of_channels(table: Table, settings: Settings, source: LongSpend) -> pd.DataFrame:
    """market, date, channel and spend, of the rows whose channel the settings name."""
    frame, channels = table.frame, {fold(name): name for name in settings.media}
    written = frame[source.channel]
    channel = written.map({text: channels.get(fold(text)) for text in written.unique()})
    is_other = channel.isna() & ~written.isin(source.ignore_channels)
    if is_other.any():
        _refuse_slips(table, written[is_other & frame[source.spend].ne(0)], source.channel, settings)
        table.notes.append(f"Spend on {listed(map(repr, written[is_other].unique()))} {LEFT_OUT}")
    used = channel.index[channel.notna()]
    unreadable = {name: texts[texts.index.isin(used)] for name, texts in table.unreadable.items()}
    table.unreadable = {name: texts for name, texts in unreadable.items() if len(texts)}
    table.whole()
    rows = {
        "market": frame.get(settings.data.market, NO_MARKET) if settings.data.market else ALL,
        "date": frame[source.date],
        "channel": channel,
        "spend": frame[source.spend].fillna(0) if settings.data.blank_spend == "zero" else frame[source.spend],
    }
    return pd.DataFrame(rows).loc[used]


def _refuse_slips(table: Table, others: pd.Series, column: str, settings: Settings) -> None:
    """A channel that is left out on purpose has many rows. A few rows under a garbled name, or none, are lost money."""
    for name, rows in others.groupby(others):
        hint = did_you_mean(str(name), settings.media, closeness=0.8)
        is_garbled = hint or any(fold(channel) in fold(name) for channel in settings.media)
        if not name or (is_garbled and len(rows) <= MOST_SLIPS):
            remedy = "Correct it, or list it in `data.spend.ignore_channels`."
            table.complain(column, f"{name!r} in row {listed(rows.index)} is not in `data.paid`{hint}", remedy)


def _other_columns(table: Table, used: list[str]) -> pd.DataFrame:
    """As text, under names that are the same in every file."""
    cells, skipped = table.grid.cells, set(map(fold, used))
    places = {fold(name): place for place, name in enumerate(cells.columns) if fold(name) not in skipped}
    return pd.DataFrame({name: as_text(cells.iloc[:, place]) for name, place in places.items()}, cells.index)


def match_markets(spend: LongRows, markets: Collection[str], settings: Settings) -> dict[str, list[str]]:
    """For each of the KPI's markets, the names under which `spend.by_market` holds its rows. None may be lost."""
    spelled = {fold(market): market for market in markets}
    ignored = set(map(fold, settings.data.ignore_markets))
    matched: dict[str, list[str]] = {market: [] for market in markets}
    problems, regional, nationwide = [], set(), set()
    used = {name: set(amounts.columns[amounts.ne(0).any()]) for name, amounts in spend.by_market.items()}
    places = Counter(channel for channels in used.values() for channel in channels)
    for name, channels in used.items():
        # Rows such as `Total` or `UK` that hold national channels, and that no other rows have, are the nation's.
        holds_the_nations = channels and all(
            channel in settings.national and places[channel] == 1 for channel in channels
        )
        if fold(name) in spelled:
            matched[spelled[fold(name)]].append(name)
            regional |= channels
        elif fold(name) in WHOLE_NATION or holds_the_nations:
            nationwide |= channels
            for names in matched.values():
                names.append(name)
        elif fold(name) not in ignored and not pd.Series([name]).str.fullmatch(JUST_TOTAL).item():
            found = f"market {name!r} has spend but no KPI{did_you_mean(name, markets)}"
            problems.append(
                Problem("data.spend", found, "Spell it alike in both, or list it in `data.ignore_markets`.")
            )
    if undeclared := sorted(nationwide - set(settings.national)):
        found = f"rows of {listed(map(repr, undeclared))} name no market"
        remedy = (
            f"Name each row's market in a column {settings.data.market!r}. If one amount buys all markets, set "
            f"`national = true` under each such channel, as in [channels.{undeclared[0]}]."
        )
        problems.append(Problem("data.spend", found, remedy))
    elif both := sorted(nationwide & regional):
        found = f"{listed(map(repr, both))} has rows for the nation and rows for single markets"
        problems.append(Problem("data.spend", found, "Give the two kinds a channel each."))
    if problems:
        raise InputError.of(problems)
    return matched


def weekly_spend(spend: LongRows, names: list[str], kpi_weeks: pd.Index, settings: Settings) -> pd.DataFrame:
    """[week, channel] of the rows under these market names, in the weeks that the source covers whole."""
    if not names:
        raise InputError.of([Problem("data.spend", "no rows for this market", "Spell markets alike in both sources.")])
    like, daily = kpi_weeks[0], is_daily(spend.days)
    if not daily and len(odd := spend.days[spend.days.day_of_week != like.weekday()]):
        found = f"week {listed(odd)} is not a {like.day_name()}, as the KPI's weeks are"
        raise InputError.of([Problem("data.spend", found, "Give rows by day, or by weeks that are labelled alike.")])
    rows = pd.concat(spend.by_market[name] for name in names)
    summed = rows.groupby(week_of(pd.DatetimeIndex(rows.index), settings, like)).sum(skipna=False)
    if spend.days.empty:
        return summed.reindex(
            kpi_weeks[(rows.index.min() - MONTH <= kpi_weeks) & (kpi_weeks <= rows.index.max() + 2 * MONTH)],
            fill_value=0.0,
        )
    covered = pd.date_range(*week_of(spend.days[[0, -1]], settings, like), freq=WEEK, name="week")
    if daily and settings.data.blank_spend != "zero":
        all_days = pd.date_range(first_days(covered, settings)[0], periods=7 * len(covered))
        unseen = all_days[all_days.day_of_week.isin(spend.days.day_of_week)].difference(spend.days)
        covered = covered.difference(week_of(unseen, settings, like))
    return summed.reindex(covered, fill_value=0.0).rename_axis(columns=None)

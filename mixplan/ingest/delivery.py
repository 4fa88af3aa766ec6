"""Read a project's sources into weeks by market, collecting everything that is wrong on the way."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd

from mixplan.history import BLANK_LEVEL, first_days, first_week_used
from mixplan.ingest.coming import as_multiples
from mixplan.ingest.daily_outliers import DailyOutlier, find_daily_outliers
from mixplan.ingest.files.columns import (
    JUST_TOTAL,
    Kind,
    Table,
    describe_unreadable,
    read_columns,
    require_one_currency,
)
from mixplan.ingest.files.grid import SPREADSHEET_ERRORS, Grid, fold, one_spelling
from mixplan.ingest.files.numbers import read_numbers
from mixplan.ingest.files.sources import read_grids
from mixplan.ingest.folder import FileRows, join_files
from mixplan.ingest.spend.gaps import Gap, find_gaps
from mixplan.ingest.spend.long_rows import (
    LEFT_OUT,
    WHOLE_NATION,
    LongRows,
    match_markets,
    read_long_spend,
    weekly_spend,
)
from mixplan.ingest.spend.national import ROUNDING, market_sizes, split_national
from mixplan.ingest.weeks import to_weeks, without_repeats
from mixplan.schemas.problems import ALL, InputError, Problem
from mixplan.schemas.settings import Settings
from mixplan.words import listed

MAX_MARKETS = 2000


@dataclass(eq=False)
class Delivered:
    """What came for one market. The two sources need not cover the same weeks."""

    weeks: pd.DataFrame  # from the KPI's table
    spend: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(index=pd.DatetimeIndex([])))  # from long spend
    gaps: list[Gap] = field(default_factory=list)

    def table_with(self, name: str) -> pd.DataFrame:
        return self.spend if name in self.spend else self.weeks


@dataclass(eq=False)
class Delivery:
    files: list[tuple[str, str]] = field(default_factory=list)  # name and hash
    markets: dict[str, Delivered] = field(default_factory=dict)
    daily_outliers: dict[str, list[DailyOutlier]] = field(default_factory=dict)  # by market
    ignored: set[str] = field(default_factory=set)  # entries of `ignore_markets` that the source has
    currencies: dict[str, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def source(self) -> str:
        return listed((name for name, _ in self.files), 10)

    @property
    def digest(self) -> str:
        digests = [digest for _, digest in self.files]
        return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()

    @contextmanager
    def blaming(self, market: str) -> Iterator[None]:
        """One market's fault must not stop the others."""
        try:
            yield
        except InputError as error:
            self.problems += [problem.in_market(market) for problem in error.problems]


def read_delivery(
    settings: Settings, stored: Mapping[str, pd.DataFrame], frame: pd.DataFrame | None = None
) -> Delivery:
    """`stored` weeks settle what a short file leaves open: day against month, and number against factor."""
    delivery, spend = Delivery(), None
    if settings.data.spend:
        known = {week.date() for weeks in stored.values() for week in weeks.index}
        spend = read_long_spend(settings, settings.data.spend, known)
        delivery = Delivery(list(spend.files), currencies=dict(spend.currencies), notes=list(spend.notes))
    parts = _read_tables(delivery, settings, stored, frame, spend.channels if spend else [])
    if any(problem.market is None for problem in delivery.problems):
        # A channel that the KPI's table lacks may be in the long spend under another name.
        others = [
            Problem("data.spend", note.removesuffix("."), "") for note in delivery.notes if note.endswith(LEFT_OUT)
        ]
        raise InputError.of(delivery.problems + others)
    require_one_currency(delivery.currencies)

    for market, files in parts.items():
        with delivery.blaming(market):
            rows, gaps = join_files(files, market, settings) if files else (pd.DataFrame(), [])
            weeks, notes = to_weeks(rows, settings, stored.get(market)) if files else (rows, [])
            if len(weeks):
                delivery.markets[market] = Delivered(weeks, gaps=gaps)
                delivery.daily_outliers[market] = find_daily_outliers(rows, settings)
            delivery.notes += notes
    if spend:
        _add_long_spend(delivery, spend, {*parts, *stored}, stored, settings)
    if settings.national and delivery.markets:
        _split_national_channels(delivery, stored, settings)
    return delivery


def _read_tables(
    delivery: Delivery,
    settings: Settings,
    stored: Mapping[str, pd.DataFrame],
    frame: pd.DataFrame | None,
    long_channels: list[str],
) -> dict[str, list[FileRows]]:
    """Each market's dated rows, file by file."""
    data = settings.data
    kinds = {name: kind for name, kind in _kinds(settings, stored).items() if name not in long_channels}
    known = {week.date() for weeks in stored.values() for week in weeks.index}
    once_stored = [name for name in settings.activity if any(name in weeks for weeks in stored.values())]
    new = [name for name in data.paid if settings.channel(name).like and name in kinds]
    costs = list(settings.cost_columns.values())
    kinds |= dict.fromkeys(costs, "text")
    money = [*data.paid, *([data.kpi] if data.kpi_type == "revenue" else [])]
    parts: dict[str, list[FileRows]] = {}
    for grid in read_grids(data, kinds.keys() - {*costs, *new}) if frame is None else [Grid.of(frame)]:
        optional = settings.activity if grid.is_in_folder else once_stored
        table = read_columns(grid, kinds, data, [*optional, *new, *costs], known, data.week_label)
        table.frame = _with_coming_costs(table.frame, costs, settings)
        table.frame = table.frame.assign(**{name: 0.0 for name in new if name not in table.frame})
        delivery.files.append((grid.name, grid.digest))
        delivery.currencies |= table.currencies(money, data.ignore_columns)
        known |= {day.date() for day in table.frame[data.date].unique()}
        # The first file decides for the rest of a folder.
        undecided = [name for name in table.frame if kinds[name] == "either"]
        kinds |= {name: "number" if table.frame[name].dtype == float else "text" for name in undecided}
        for market, rows in _by_market(table, settings, delivery, [*stored, *parts]):
            with delivery.blaming(market):
                parts.setdefault(market, []).append(FileRows(grid.name, without_repeats(rows)))
    return parts


def _with_coming_costs(frame: pd.DataFrame, costs: list[str], settings: Settings) -> pd.DataFrame:
    """Only rows without a KPI tell of coming costs. In the past, a column of such a name may hold anything."""
    present, is_coming = frame.columns.intersection(costs), frame.get(settings.data.kpi, frame.iloc[:, 0]).isna()
    read = {name: read_numbers(frame[name].where(is_coming, "")) for name in present}
    values = {name: found.readings[settings.data.decimal or found.proven_mark or "."] for name, found in read.items()}
    values = {name: as_multiples(cost, frame[name]) for name, cost in values.items()}
    return frame.drop(columns=present).assign(**{name: cost for name, cost in values.items() if cost.notna().any()})


def _kinds(settings: Settings, stored: Mapping[str, pd.DataFrame]) -> dict[str, Kind]:
    data = settings.data
    kinds: dict[str, Kind] = {data.date: "date", **({data.market: "text"} if data.market else {})}
    for name, role in settings.roles:
        was_numeric = [weeks[name].dtype == float for weeks in stored.values() if name in weeks]
        if role != "context" or (any(was_numeric) and name not in data.factors):
            kinds[name] = "number"
        else:
            kinds[name] = "text" if name in data.factors or was_numeric else "either"
    return kinds


def _by_market(
    table: Table, settings: Settings, delivery: Delivery, known_markets: list[str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    data, frame = settings.data, table.frame.copy()
    delivery.problems += table.problems
    delivery.notes += table.notes
    markets = frame.pop(data.market) if data.market in frame else pd.Series(ALL, frame.index)
    if markets.nunique() > MAX_MARKETS:
        found = f"names {markets.nunique():,} markets, and the limit is {MAX_MARKETS:,}"
        raise InputError(f"Column {data.market!r} {found}.")
    markets = one_spelling(markets, known_markets)
    if (markets == "").any():
        found = f"blank in row {listed(frame.index[markets == ''])}"
        delivery.problems.append(Problem(f"{table.grid.name}, column {data.market!r}", found, "Name the market."))
    names = pd.Series(markets.unique())
    totals = _totals(frame, markets, known_markets, settings) if len(names) > 1 else []
    delivery.notes += [f"Market {name!r} is left out as a total." for name in totals]
    ignored = [name for name in names if fold(name) in map(fold, data.ignore_markets)]
    delivery.ignored |= {name for name in data.ignore_markets if fold(name) in map(fold, ignored)}
    used = ~markets.isin([*totals, *ignored]) & (frame[data.date] >= first_week_used(settings))
    _copy_national_amounts(frame, used, markets.isin([*totals, *ignored]), settings)
    for name, texts in table.unreadable.items():
        otherwise = "blank it and list the week in `model.exclude`" if name == data.kpi else "0 for none"
        for market, market_texts in texts[used[texts.index]].groupby(markets):
            found, remedy = describe_unreadable(market_texts, f"Type the number, or {otherwise}.")
            found += f", on {listed(frame[data.date][market_texts.index])}"
            delivery.problems.append(Problem(f"column {name!r}", found, remedy, market))
        frame.loc[texts.index, name] = frame[name].fillna(1).median()  # so that it is not reported again as blank
    for name in frame.select_dtypes("str"):
        if (is_error := used & frame[name].isin(SPREADSHEET_ERRORS)).any():
            errors = frame[is_error]
            found = f"the spreadsheet's error {errors[name].iloc[0]}, on {listed(errors[data.date].unique())}"
            delivery.problems.append(Problem(f"column {name!r}", found, "Type the level, or leave the cell empty."))
        frame[name] = one_spelling(frame[name].replace("", BLANK_LEVEL))
    yield from frame[used].set_index(data.date).rename_axis("week").groupby(markets[used].to_numpy())


def _totals(frame: pd.DataFrame, markets: pd.Series, known_markets: list[str], settings: Settings) -> list[str]:
    """The names in the column of markets that stand for all of them: by their wording, or by their KPI."""
    names = pd.Series(markets.unique())
    totals = set(names[names.str.fullmatch(JUST_TOTAL)])
    if settings.data.kpi in frame:
        kpi = frame[settings.data.kpi].groupby([frame[settings.data.date], markets]).sum().unstack()
        totals |= {name for name in kpi if fold(name) in WHOLE_NATION and name and not kpi[name].any()}
        kpi = kpi.drop(columns=list(totals))
        is_the_rest = (kpi.mul(2).div(kpi.sum(axis=1), axis=0) - 1).abs().max() < ROUNDING
        if kpi.shape[1] > 2:  # in one new week, a large market may be half of the whole by chance
            totals |= set(kpi.columns[is_the_rest]).difference(known_markets)
    return sorted(totals)


def _copy_national_amounts(frame: pd.DataFrame, is_used: pd.Series, is_left_out: pd.Series, settings: Settings) -> None:
    """A national amount that stands only on rows that are left out, such as the total's, must not go with them."""
    dates = frame[settings.data.date]
    for name in frame.columns.intersection(_national_columns(settings)):
        if not frame[name][is_used].any() and frame[name][is_left_out].any():
            frame[name] = dates.map(frame[name][is_left_out].groupby(dates).max())


def _national_columns(settings: Settings) -> list[str]:
    channels = [settings.channel(name) for name in settings.national]
    return [*settings.national, *(name for channel in channels for name in (channel.exposure, channel.reach) if name)]


def _add_long_spend(
    delivery: Delivery, spend: LongRows, markets: set[str], stored: Mapping[str, pd.DataFrame], settings: Settings
) -> None:
    if not delivery.markets:
        return
    kpi = settings.data.kpi
    tables = [*(delivered.weeks for delivered in delivery.markets.values()), *stored.values()]
    kpi_weeks = [week for table in tables if kpi in table and (week := table[kpi].last_valid_index())]
    if kpi_weeks:
        spend = spend.withdraw_deleted_bookings(first_days(pd.DatetimeIndex(kpi_weeks), settings).max())
    spend_gaps = [] if settings.data.blank_spend == "zero" else find_gaps(spend.regular_rows, spend.days)
    spend_names = match_markets(spend, markets, settings)
    for market, delivered in list(delivery.markets.items()):
        del delivery.markets[market]
        with delivery.blaming(market):
            weekly = weekly_spend(spend, spend_names[market], delivered.weeks.index, settings)
            for name in spend_names[market]:
                delivery.daily_outliers[market] += find_daily_outliers(spend.by_market[name], settings)
            # Where all spend is long, a channel with no row in a short file is between two flights.
            if delivered.weeks.columns.intersection(settings.data.paid).empty:
                unnamed = [name for name in settings.data.paid if name not in weekly]
                kept = stored.get(market, weekly).reindex(index=weekly.index, columns=unnamed)
                weekly = weekly.join(kept.fillna(0.0))
            gaps = delivered.gaps + [gap for gap in spend_gaps if gap.market in spend_names[market]]
            delivery.markets[market] = Delivered(
                delivered.weeks, weekly[weekly.index >= first_week_used(settings)], gaps
            )


def _split_national_channels(delivery: Delivery, stored: Mapping[str, pd.DataFrame], settings: Settings) -> None:
    if delivery.problems:  # a market that cannot be read would leave its share to the others
        raise InputError.of(delivery.problems)
    frames = dict(stored)
    for market, delivered in delivery.markets.items():
        frames[market] = delivered.weeks.combine_first(stored[market]) if market in stored else delivered.weeks
    sizes = market_sizes(frames, settings)
    first_weeks = pd.Series({market: frame.index[0] for market, frame in frames.items()})
    for name in _national_columns(settings):
        tables = {market: delivered.table_with(name) for market, delivered in delivery.markets.items()}
        tables = {market: table for market, table in tables.items() if name in table}
        if tables:
            amounts = pd.DataFrame({market: table[name] for market, table in tables.items()})
            parts = split_national(amounts, name, sizes, first_weeks)
            for market, table in tables.items():
                table[name] = parts[market]
    by = repr(settings.data.population) if settings.data.population else "each market's KPI in its first year"
    delivery.notes.append(f"{listed(settings.national)}: national, so counted once and split by {by}.")

"""The files that a scenario may name: a plan of the user's own, and a calendar of what is coming."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from mixplan.history import History
from mixplan.ingest.coming import as_multiples, coming_kinds, with_coming
from mixplan.ingest.files.columns import Kind, read_columns
from mixplan.ingest.files.grid import Grid, as_text, fold
from mixplan.ingest.files.sources import read_grids
from mixplan.ingest.side_files import paid_channel
from mixplan.ingest.weeks import is_daily, week_of, without_repeats
from mixplan.schemas.address import Address
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.problems import ALL, InputError
from mixplan.schemas.scenario import MAX_PLAN_WEEKS, Scenario
from mixplan.schemas.settings import Settings
from mixplan.schemas.source import Source, source_of
from mixplan.schemas.tables import TABLES
from mixplan.words import listed

# Columns that change no plan: remarks, sums, and those that a plan of ours is published with.
HARMLESS = (
    "note",
    "notes",
    "comment",
    "comments",
    "remarks",
    "total",
    "index",
    "is_stale",
    *TABLES["allocations"].columns,
)


@dataclass(frozen=True, eq=False)
class PlanFiles:
    scenario: Scenario  # with the weeks of its what-if, unless it states its own
    what_if: pd.DataFrame | None = None  # market, week, channel, spend
    coming: tuple[tuple[str, pd.DataFrame], ...] = ()  # each file's name, and its rows by market and date

    @classmethod
    def read(
        cls,
        scenario: Scenario,
        settings: Settings,
        last_week: pd.Timestamp,
        what_if: pd.DataFrame | None = None,
        calendar: pd.DataFrame | None = None,
    ) -> PlanFiles:
        """A frame takes the place of the scenario's file."""
        spend, coming = None, []
        if scenario.calendar:
            grid = _grid(scenario.calendar if calendar is None else calendar, settings)
            rows = _rows(grid, settings, last_week, coming_kinds(settings))
            if rows.shape[1] <= len(["market", "week"]):
                raise InputError(f"{grid.name} has no column of context, organic activity or `cost_CHANNEL`.")
            coming.append((grid.name, rows))
        if scenario.file:
            grid = _grid(scenario.file if what_if is None else what_if, settings)
            spend, rest = _what_if(grid, settings, last_week)
            coming.append((grid.name, rest))
            scenario = _with_weeks_of(spend, scenario, last_week)
        return cls(scenario, spend, tuple(coming))

    def laid_over(self, history: History) -> History:
        for name, rows in self.coming:
            history = with_coming(history, rows, name)
        return history

    def require_markets(self, markets: set[str]) -> None:
        for name, rows in self.coming:
            if unknown := sorted(set(rows["market"]) - {*markets, ALL}):
                raise InputError(f"{name}: there is no market {unknown[0]!r}{did_you_mean(unknown[0], markets)}.")

    def without(self, markets: list[str]) -> PlanFiles:
        return (
            self if self.what_if is None else replace(self, what_if=self.what_if[~self.what_if["market"].isin(markets)])
        )


def digests_of(settings: Settings) -> list[str]:
    """Of every scenario's tables. One that cannot be read is refused later, when its scenario is planned."""
    digests = []
    for table in filter(
        None, (table for scenario in settings.scenarios for table in (scenario.file, scenario.calendar))
    ):
        with suppress(InputError):
            digests.append(_grid(table, settings).digest)
    return digests


def _with_weeks_of(spend: pd.DataFrame, scenario: Scenario, last_week: pd.Timestamp) -> Scenario:
    first, last = spend["week"].min(), spend["week"].max()
    if scenario.start or scenario.end:
        return scenario
    weeks = min((last - first).days // 7 + 1, MAX_PLAN_WEEKS)
    update: dict[str, object] = {} if "weeks" in scenario.model_fields_set else {"weeks": weeks}
    if (
        not first <= last_week + pd.Timedelta(days=7) <= last
        or spend.groupby("market")["week"].min().max() <= last_week
    ):
        update["start"] = first.date()
    return scenario.model_copy(update=update)


def _grid(table: Path | Address | Source | pd.DataFrame, settings: Settings) -> Grid:
    if isinstance(table, pd.DataFrame):
        return Grid.of(table)
    wanted = [settings.data.date, "week", "date", "channel", "spend", *settings.data.paid, *coming_kinds(settings)]
    return next(read_grids(source_of(table, **_source(settings).model_dump(exclude_defaults=True)), wanted))


def _source(settings: Settings) -> Source:
    data = settings.data
    return Source(date_format=data.date_format, decimal=data.decimal, encoding=data.encoding, timezone=data.timezone)


def _rows(grid: Grid, settings: Settings, last_week: pd.Timestamp, wanted: dict[str, Kind]) -> pd.DataFrame:
    """market, week (still a day), and the wanted columns that the table has. Any other column is refused."""
    data = settings.data
    date = next((name for name in (data.date, "week", "date", "ds", "index") if grid.find(name)), "week")
    market = data.market if data.market and grid.find(data.market) else "market"
    kinds: dict[str, Kind] = {date: "date", market: "text", **wanted}
    unplanned = [name for name, role in settings.roles if role in ("kpi", "value", "population")]
    known = {place for name in (*kinds, *HARMLESS, *unplanned, *data.ignore_columns) for place in grid.find(name)}
    for place, name in enumerate(grid.cells.columns):
        if place not in known and grid.find(date) and as_text(grid.cells.iloc[:, place]).ne("").any():
            is_spend = fold(name) in map(fold, data.paid)
            hint = " Spend goes in a what-if, or under `committed`." if is_spend else ""
            raise InputError(
                f"{grid.name}: column {name!r} is not one that can be used here{did_you_mean(name, wanted)}. "
                f"Rename or remove it, or list it in `data.ignore_columns`.{hint}"
            )
    rows = read_columns(grid, kinds, _source(settings), {market, *wanted}, [last_week.date()], data.week_label).whole()
    rows = rows.rename(columns={date: "week", market: "market"})
    written = {name: as_text(grid.cells.iloc[:, grid.find(name)[0]])[rows.index] for name in kinds if grid.find(name)}
    if not data.date_format and written[date].str.fullmatch(r"\d{4}-(0[1-9]|1[0-2])").all():
        raise InputError(
            f"{grid.name}: {written[date].iloc[0]} can be a month or a week. Give the date of its first day."
        )
    for name in rows.columns.intersection([*settings.cost_columns.values()]):
        rows[name] = as_multiples(rows[name], written[name])
    return rows.assign(market=rows["market"].replace("", ALL) if data.market and "market" in rows else ALL)


def _what_if(grid: Grid, settings: Settings, last_week: pd.Timestamp) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Its spend as long rows, and whatever else it says of the weeks."""
    data, is_long = settings.data, grid.matches(["channel", "spend"]) == 2
    exposure = {name: column for name in data.paid if (column := settings.channel(name).exposure)}
    amounts = ["spend"] if is_long else [*data.paid, *exposure.values()]
    kinds: dict[str, Kind] = {**coming_kinds(settings), **dict.fromkeys(amounts, "number")}
    rows = _rows(grid, settings, last_week, kinds | ({"channel": "text"} if is_long else {}))
    if is_long:
        channels = {name: paid_channel(name, settings, grid) for name in rows["channel"].unique()}
        spend = rows[["market", "week", "channel", "spend"]].assign(channel=rows["channel"].map(channels))
        rest = rows.drop(columns=["channel", "spend"])
    else:
        spend = rows.filter(["market", "week", *data.paid]).melt(
            ["market", "week"], var_name="channel", value_name="spend"
        )
        rest = rows.drop(columns=[name for name in data.paid if exposure.get(name) not in rows], errors="ignore")
    return _weekly_spend(spend, grid, settings, last_week, is_long), rest


def _weekly_spend(
    rows: pd.DataFrame, grid: Grid, settings: Settings, last_week: pd.Timestamp, is_long: bool
) -> pd.DataFrame:
    rows["spend"] = rows["spend"].fillna(0) if settings.data.blank_spend == "zero" else rows["spend"]
    if rows.empty:
        raise InputError(f"{grid.name} has no spend. Give a column for each channel, or `channel` and `spend`.")
    if len(bad := rows[~rows["spend"].between(0, 1e15)]):
        where = f"{listed(bad['channel'].unique())} in week {listed(bad['week'].unique())}"
        raise InputError(f"{grid.name}: spend is blank, negative or infinite for {where}. Type 0 for none.")
    rows = pd.concat(without_repeats(part.set_index("week")) for _, part in rows.groupby(["market", "channel"]))
    days = pd.DatetimeIndex(rows.index)
    weeks = week_of(days, settings, last_week)
    # Weekly rows that are all labelled by another weekday are not the model's weeks, and are rejected later.
    weeks = weeks if is_daily(days) or (days == weeks)[~days.duplicated()].mean() > 0.5 else days
    spend = rows.groupby(["market", "channel", weeks.rename("week")])["spend"].sum()
    by_market = {}
    for market, part in spend.groupby("market"):
        # As in any long table of spend, a week without a row is a week without spend.
        table = part.droplevel(0).unstack(fill_value=0.0)
        every_week = pd.date_range(table.columns[0], table.columns[-1], freq="7D", name="week").union(table.columns)
        by_market[market] = (table.reindex(columns=every_week, fill_value=0.0) if is_long else table).stack()
    return pd.concat(by_market, names=["market"]).rename("spend").reset_index()

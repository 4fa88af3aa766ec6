"""Propose a role for each column of a file. Where name and values leave a doubt, the user decides."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from mixplan.ingest.files.columns import TOTAL, Kind, read_columns
from mixplan.ingest.files.dates import DateHints, read_dates
from mixplan.ingest.files.grid import TOP_ROWS, Grid, one_spelling
from mixplan.ingest.files.sources import read_grids
from mixplan.ingest.late_context import carried
from mixplan.ingest.rates import is_named_as_rate
from mixplan.ingest.roles import names, values
from mixplan.ingest.roles.names import channel_of, has_word, words_of
from mixplan.ingest.spend.exposure import NEGLIGIBLE, unmatched_shares
from mixplan.ingest.spend.invoices import is_invoiced_monthly
from mixplan.ingest.spend.totals import parts_of
from mixplan.ingest.weeks import is_daily
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.problems import InputError
from mixplan.schemas.source import Source
from mixplan.words import count, listed

MAX_LEVELS = 12
LAST_YEAR = 2200  # no number of a year, a month or a week is larger
LEAVE_OUT = "leave out"
LONG = "If these are rows of spend by channel, give the KPI a table of its own, and name this file in `[data.spend]`."

# Puts a question and its possible answers to the user. Gives None if there is nobody to ask.
Ask = Callable[[str, list[str]], str | None]


@dataclass(eq=False)
class Proposal:
    date: str
    week_label: str = "start"
    kpi: str = ""
    kpi_type: str = "revenue"
    value_per_conversion: str | None = None
    market: str | None = None
    population: str | None = None
    paid: list[str] = field(default_factory=list)
    organic: list[str] = field(default_factory=list)
    context: list[str] = field(default_factory=list)
    exposure: dict[str, str] = field(default_factory=dict)  # by paid channel
    reach: dict[str, tuple[str, str]] = field(default_factory=dict)  # likewise: its reach and its frequency
    undecided: dict[str, str] = field(default_factory=dict)  # column -> the open question
    left_out: dict[str, str] = field(default_factory=dict)  # column -> why
    doubts: list[str] = field(default_factory=list)

    def left_out_by_reason(self) -> dict[str, list[str]]:
        grouped: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            grouped.setdefault(reason, []).append(name)
        return grouped


def propose(source: Source, kpi: str | None = None, paid: Sequence[str] = (), ask: Ask | None = None) -> Proposal:
    """`kpi` and `paid` are what the user has said already. `paid` is then the whole list."""
    ask = ask or (lambda question, answers: None)
    grid = next(read_grids(source, [name for name in (kpi, *paid) if name]))
    kpi, paid = kpi and _heading(grid, kpi), list(dict.fromkeys(_heading(grid, name) for name in paid))
    headings = [name for name in dict.fromkeys(grid.cells.columns) if name and len(grid.find(name)) == 1]
    proposal = Proposal(_date_column(grid, headings))
    if twice := [name for name in dict.fromkeys(grid.cells.columns) if name and name not in headings]:
        raise InputError(f"{grid.name} has different columns under the heading {listed(map(repr, twice))}. Rename one.")
    if len({proposal.date, kpi, *paid}) < len(paid) + 2:
        raise InputError("The date, `--kpi` and `--paid` must each name other columns.")
    if re.search(r"\b(end|ending|weekending|weekend|ended|ende|we|w e)\b", " ".join(words_of(proposal.date))):
        proposal.week_label = "end"
        proposal.doubts.append(f"By its name, {proposal.date!r} is taken for the last day of each week.")
    kinds: dict[str, Kind] = {proposal.date: "date"}
    kinds |= {name: "number" if name in (kpi, *paid) else "either" for name in headings if name != proposal.date}
    table = read_columns(grid, kinds, source)
    proposal.doubts += map(str, table.problems)
    frame = table.frame.sort_values(proposal.date, kind="stable")
    if frame[proposal.date].duplicated().mean() > 0.3:
        proposal.market = _market_column(frame, proposal.date)
        frame = frame.sort_values(proposal.market, kind="stable")
    dates = frame.pop(proposal.date)
    frame = frame.drop(columns=[proposal.market] if proposal.market else [])
    if frame.shape[1] < 2:
        raise InputError(f"{grid.name} needs a column for the KPI and one for each channel's spend, besides its dates.")

    proposal.kpi = kpi or _choose_kpi(proposal, frame.drop(columns=paid), dates, ask)
    if proposal.market and proposal.kpi and frame[proposal.kpi].groupby(dates).nunique().max() == 1:
        raise InputError(f"{proposal.kpi!r} is the same for every {proposal.market!r}, so those are no markets. {LONG}")
    if has_word(proposal.kpi, names.CONVERSIONS) and not has_word(proposal.kpi, names.REVENUE):
        proposal.kpi_type = "conversions"
    placing = Placing(proposal, frame, dates, paid)
    for name in frame.columns.drop([proposal.kpi, *proposal.undecided], errors="ignore"):
        placing.place(name)
    placing.set_totals_aside()
    placing.ask_about_the_undecided(ask)
    placing.pair_reach()
    placing.pair_exposures()
    if not (proposal.paid or proposal.undecided):
        raise InputError(
            f"No column of {grid.name} looks like spend, among {listed(map(repr, frame.columns), 12)}. "
            "Name each channel's with `--paid NAME`."
        )
    if guessed := [
        name for name in proposal.paid if name not in (*paid, *placing.marked) and has_word(name, names.CHANNELS)
    ]:
        proposal.doubts.append(f"Taken for spend, being named like channels: {listed(map(repr, guessed), 20)}.")
    if unsure := [name for name in proposal.context if not {"context", "control"} & {*words_of(name)}]:
        proposal.doubts.append(f"Taken for context: {listed(map(repr, unsure))}. Remove any that media itself drives.")
    return proposal


def _heading(grid: Grid, name: str) -> str:
    if len(places := grid.find(name)) != 1:
        hint = did_you_mean(name, grid.cells.columns) or f", among {listed(map(repr, grid.cells.columns), 12)}"
        raise InputError(f"{grid.name} has no single column {name!r}{hint}.")
    return grid.cells.columns[places[0]]


def _date_column(grid: Grid, headings: list[str]) -> str:
    def likeness(name: str) -> tuple[bool, bool, bool]:
        cells = grid.cells.iloc[: 4 * TOP_ROWS, grid.find(name)[0]]
        days = read_dates(cells, DateHints()).values.dropna()
        steps = days.drop_duplicates().sort_values().diff().dt.days
        is_dated = len(days) > cells.astype(bool).sum() / 2
        return is_dated, steps.isin([1, 7]).mean() > 0.5, bool({"date", "week"} & {*words_of(name)})

    best = max(headings, key=likeness, default=None)
    if best is None or not likeness(best)[0]:
        among = listed(map(repr, headings), 12) or "its columns"
        raise InputError(f"{grid.name} has no column of dates among {among}. It needs one row a week or a day.")
    return best


def _market_column(frame: pd.DataFrame, date: str) -> str:
    for name in sorted(frame.columns.drop(date), key=lambda name: not has_word(name, names.MARKETS)):
        if frame[name].nunique() <= len(frame) / 2 and frame.duplicated([date, name]).mean() < 0.05:
            if "channel" in words_of(name):
                break
            return str(name)
    raise InputError(f"Dates repeat, and no column of markets explains it. {LONG}")


def _choose_kpi(proposal: Proposal, frame: pd.DataFrame, dates: pd.Series, ask: Ask) -> str:
    """Its name, or nothing while the candidates are undecided."""
    numbers = frame.select_dtypes(float)
    possible = [
        name
        for name in numbers
        if not has_word(name, names.SPEND | names.EXPOSURE | names.NOT_THE_KPI)
        and not ("target" in words_of(name) and len(words_of(name)) > 1)
        and numbers[name].nunique() > 2
        and not values.follows_the_calendar(numbers[name], dates)
    ]
    if not possible:
        among = listed(map(repr, frame.columns), 12)
        raise InputError(f"No column looks like a KPI, such as revenue, among {among}. Name it with `--kpi NAME`.")
    tiers = (
        [name for name in possible if has_word(name, words)]
        for words in (names.REVENUE, names.CONVERSIONS, names.TARGET)
    )
    named = next(filter(None, tiers), [])
    # `search_revenue` is what a platform claims for one channel, and no rival of the whole.
    bought = names.CHANNELS & {word for name in numbers if name not in named for word in words_of(name)}
    named = [name for name in named if not has_word(name, bought)] or named
    wholes = [name for name in named if re.search(TOTAL, name) or parts_of(name, numbers[named])]
    if len(chosen := wholes or named) == 1:
        return chosen[0]
    rivals = named or [name for name in possible if not has_word(name, names.CHANNELS | names.CONTEXT)] or possible
    if answer := ask("Which column is the KPI, the one that marketing is to raise?", rivals):
        return answer
    proposal.undecided |= dict.fromkeys(rivals, "the KPI?" if named else "the KPI, spend or context?")
    return ""


def _is_called_a_total(name: str) -> bool:
    """`Total media spend` is one. `Total Criteo spend` is a channel, and `Average price` is context."""
    others = [word for word in channel_of(name) if not re.search(TOTAL, word)]
    return bool(re.search(TOTAL, name)) and set(others) <= {"marketing", "ads", "ad", "advertising", "grand", "all"}


class Placing:
    """Gives each column besides the date, the market and the KPI its place in the proposal."""

    def __init__(self, proposal: Proposal, frame: pd.DataFrame, dates: pd.Series, stated_paid: list[str]) -> None:
        self.proposal, self.frame, self.dates, self.stated_paid = proposal, frame, dates, stated_paid
        self.kpi = frame.get(proposal.kpi)
        self.revenue = self.kpi if proposal.kpi_type == "revenue" else None
        # A file that calls some of its columns spend has said that the others are not.
        self.marked = [name for name in frame if self._is_ours(name, names.SPEND) and not _is_called_a_total(name)]

    def _is_ours(self, name: str, words: frozenset[str]) -> bool:
        return self.frame[name].dtype == float and has_word(name, words) and not has_word(name, names.OF_OTHERS)

    def place(self, name: str) -> None:
        proposal, column, words = self.proposal, self.frame[name], {*words_of(name)}
        is_value = proposal.kpi_type == "conversions" and words & {"revenue", "value"} and "per" in words
        if name in self.stated_paid:
            proposal.paid.append(name)
        elif column.dtype == float and is_value:
            proposal.value_per_conversion = name
        elif column.dtype == float and proposal.market and "population" in words:
            proposal.population = name
        elif reason := self._reason_to_leave(name):
            proposal.left_out[name] = reason
        elif self._is_ours(name, names.EXPOSURE | names.ORGANIC) and name not in self.marked and column.min() >= 0:
            proposal.organic.append(name)
        elif not (role := self._spend_or_context(name)):
            proposal.undecided[name] = "spend, organic activity or context?"
        elif role == "paid" and self.stated_paid:
            proposal.left_out[name] = "spend that `--paid` does not name"
        else:
            getattr(proposal, role).append(name)

    def _spend_or_context(self, name: str) -> str | None:
        """`paid`, `context`, or None where it takes someone who knows the business."""
        column = self.frame[name]
        unsure = "context" if self.stated_paid else None
        if not values.could_be_spend(column):
            return unsure if has_word(name, names.SPEND) and not has_word(name, names.OF_OTHERS) else "context"
        if name in self.marked:
            return unsure if self._is_doubtful_spend(name) else "paid"
        if has_word(name, names.CONTEXT):
            return unsure if has_word(name, names.CHANNELS) and not has_word(name, names.OF_OTHERS) else "context"
        if has_word(name, names.CHANNELS):
            # Beside `tv_spend`, or when larger than revenue, `tv` may count viewers.
            is_too_large = self.revenue is not None and column.mean() > self.revenue.abs().mean()
            if self.marked or is_too_large or has_word(name, names.AUDIENCE):
                return unsure
            return "paid"
        could_be_a_budget = values.swings(column) or values.has_a_budgets_size(column, self.revenue)
        return "context" if len(self.marked) > 1 and not could_be_a_budget else unsure

    def _is_doubtful_spend(self, name: str) -> bool:
        """One of two columns for one channel, or a cost among columns that call themselves spend."""
        others = [other for other in self.marked if other != name]
        is_any_cost = has_word(name, names.ANY_COST) and not has_word(name, names.CHANNELS)
        is_odd_one = is_any_cost and any(not has_word(other, names.ANY_COST) for other in others)
        return is_odd_one or channel_of(name) in map(channel_of, others)

    def _reason_to_leave(self, name: str) -> str | None:
        column, words = self.frame[name], words_of(name)
        is_media = self._is_ours(name, names.SPEND | names.EXPOSURE | names.ORGANIC)
        is_outcome = self._is_ours(name, names.REVENUE | names.CONVERSIONS | {"profit"})
        is_dated = (words or ["id"])[0] in names.CALENDAR and not has_word(name, names.CONTEXT - {"index"})
        if _is_called_a_total(name):
            return "a total"
        if column.nunique() < 2 and name not in self.marked:
            return "constant or empty"
        if is_dated and not is_media and not (column.dtype == float and column.max() > LAST_YEAR):
            return "the calendar, which trend and season cover"
        if column.dtype != float and not has_word(name, names.SPEND):
            return "free text or dates" if one_spelling(column).nunique() > MAX_LEVELS else None
        if column.dtype != float:
            return None
        if name not in self.marked and values.follows_the_calendar(column, self.dates):
            return "the calendar, which trend and season cover"
        if name not in self.marked and self.kpi is not None and values.is_a_copy(column, self.kpi):
            return "a second copy of the KPI"
        if is_outcome and not is_media and not has_word(name, names.NOT_THE_KPI):
            return "an outcome like the KPI, which would absorb media's effect"
        if has_word(name, names.COST_OF_SALES) and has_word(name, names.SPEND | {"cogs"}):
            return "a cost of sales, not of media"
        is_activity_rate = (
            is_media and name not in self.marked and is_named_as_rate(column) and is_daily(pd.DatetimeIndex(self.dates))
        )
        if has_word(name, names.RATIOS) or (is_media and "per" in words) or is_activity_rate:
            return "a ratio of other columns"
        needed = carried(column) if self.kpi is None else carried(column[self.kpi.notna()])
        if not is_media and needed.isna().any() and self._spend_or_context(name) == "context":
            return "partly blank"
        return None

    def set_totals_aside(self) -> None:
        proposal = self.proposal
        for name in [*proposal.paid, *proposal.context, *proposal.undecided]:
            channels = [other for other in proposal.paid or proposal.undecided if other != name]
            if name in self.stated_paid or self.frame[name].dtype != float:
                continue
            is_copy = self.frame[name].any() and any(self.frame[name].equals(self.frame[other]) for other in channels)
            if is_copy or parts_of(name, self.frame[[name, *channels]]):
                proposal.paid = [other for other in proposal.paid if other != name]
                proposal.context = [other for other in proposal.context if other != name]
                proposal.undecided.pop(name, None)
                proposal.left_out[name] = "a total or a copy of other spend"

    def ask_about_the_undecided(self, ask: Ask) -> None:
        for name in list(self.proposal.undecided):
            column = self.frame[name]
            question = f"What is {name!r}, which runs from {column.min()} to {column.max()}?"
            if not (answer := ask(question, ["paid", "organic", "context", LEAVE_OUT])):
                return
            del self.proposal.undecided[name]
            if answer == LEAVE_OUT:
                self.proposal.left_out[name] = "you chose"
            else:
                getattr(self.proposal, answer).append(name)

    def pair_reach(self) -> None:
        """As context, a channel's frequency would absorb its effect."""
        proposal, is_weekly = self.proposal, not is_daily(pd.DatetimeIndex(self.dates))
        channels = {channel_of(name): name for name in proposal.paid}
        for name in [name for name in self.frame.select_dtypes(float) if has_word(name, names.FREQUENCY)]:
            stem = tuple(word for word in channel_of(name) if word not in names.FREQUENCY | {"avg", "average"})
            if not (channel := channels.get(stem)):
                continue
            reach = [other for other in proposal.organic if channel_of(other) == stem and "reach" in words_of(other)]
            proposal.context = [other for other in proposal.context if other != name]
            proposal.undecided.pop(name, None)
            if reach and is_weekly and channel not in proposal.reach:
                proposal.organic.remove(reach[0])
                proposal.left_out.pop(name, None)
                proposal.reach[channel] = reach[0], name
            else:
                proposal.left_out[name] = f"the frequency of {channel!r}, which needs its weekly reach"

    def pair_exposures(self) -> None:
        """Give each exposure to its paid channel, if the two agree on the weeks in which it ran."""
        proposal = self.proposal
        channels = {channel_of(name): name for name in proposal.paid}
        for name in [name for name in proposal.organic if has_word(name, names.EXPOSURE)]:
            if not (channel := channels.get(channel_of(name))):
                if not has_word(name, names.ORGANIC):
                    proposal.doubts.append(f"{name!r} is exposure with no spend beside it, so it is taken for organic.")
                continue
            proposal.organic.remove(name)
            spend, exposure = self.frame[channel], self.frame[name]
            unexposed, unpaid = unmatched_shares(spend, exposure)
            if channel in proposal.exposure or exposure.isna().any() or not exposure.any():
                proposal.left_out[name] = f"a further or incomplete exposure of {channel!r}"
            elif unexposed > NEGLIGIBLE or (unpaid > NEGLIGIBLE and not is_invoiced_monthly(spend.to_numpy())):
                weeks = count(int(((spend > 0) != (exposure > 0)).sum()), "row")
                proposal.left_out[name] = f"at odds with {channel!r}"
                proposal.doubts.append(f"In {weeks}, one of {channel!r} and {name!r} is zero. Spend is modelled alone.")
            else:
                proposal.exposure[channel] = name

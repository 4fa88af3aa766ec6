"""The whole way in: read, merge with what is stored, and validate. `check`, `run` and Python all take it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import pandas as pd

from mixplan.history import BLANK_LEVEL, History, Stored
from mixplan.ingest.coming import coming_kinds, with_coming
from mixplan.ingest.daily_outliers import review_daily_outliers
from mixplan.ingest.delivery import Delivered, read_delivery
from mixplan.ingest.late_context import carry_forward
from mixplan.ingest.merge import Merged, merge
from mixplan.ingest.restatements import review_restatements
from mixplan.ingest.side_files import holidays_of, read_holidays, with_experiments
from mixplan.ingest.spend.exposure import reconcile_exposure
from mixplan.ingest.spend.invoices import spread_invoices
from mixplan.ingest.spend.national import repeated_amounts
from mixplan.ingest.spend.reach import with_impressions
from mixplan.ingest.surprises import review_values
from mixplan.ingest.validate import problems_of, problems_of_shared_tests, warnings_of
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.problems import ACCEPT, ALL, InputError, Problem
from mixplan.schemas.settings import Settings
from mixplan.words import listed


@dataclass(frozen=True)
class Consent:
    """What the user allows one run to do with the data."""

    accept_data: bool = False  # go on although values are unlike anything before
    replace_history: bool = False  # forget all stored weeks
    withdraw_from: date | None = None  # forget the stored weeks from this day on

    @classmethod
    def of(cls, accept_data: bool, replace_history: bool, withdraw_from: str) -> Consent:
        """From a command's options or a form, in which the date is text."""
        try:
            first_day = date.fromisoformat(withdraw_from.strip()) if withdraw_from.strip() else None
        except ValueError:
            raise InputError(f"Weeks are withdrawn from a date such as 2027-01-04, not {withdraw_from!r}.") from None
        return cls(accept_data, replace_history, first_day)


@dataclass(eq=False)
class Intake:
    """Each market's weeks. Until `validate` has passed them, they may hold anything."""

    source: str
    digest: str
    consent: Consent
    problems: list[Problem]
    notes: list[str]
    merged: dict[str, Merged] = field(default_factory=dict)  # as delivered, which is what is stored
    histories: dict[str, History] = field(default_factory=dict)  # as modelled: invoices spread, late context carried
    holds: list[Problem] = field(default_factory=list)
    future_rows: dict[str, pd.DataFrame] = field(
        default_factory=dict
    )  # by market; rows of past weeks may be among them

    @property
    def valid(self) -> list[History]:
        refused = {problem.market for problem in [*self.problems, *self.holds]}
        return [history for market, history in self.histories.items() if market not in refused]

    @property
    def readable(self) -> list[History]:
        """The valid markets, and those that are only held."""
        refused = {problem.market for problem in self.problems}
        return [history for market, history in self.histories.items() if market not in refused]

    def note(self, market: str, notes: list[str]) -> None:
        self.notes += [text if market == ALL else f"{market}: {text}" for text in notes]

    def hold(self, market: str, surprises: list[Problem], questions: list[Problem]) -> None:
        """Accepting the data lifts surprises. Questions need another file or a setting."""
        held = questions if self.consent.accept_data else questions + surprises
        self.holds += [problem.in_market(market) for problem in held]

    def require_all(self) -> list[History]:
        if self.problems or self.holds:
            raise InputError.of([*self.problems, *self.holds])
        return self.valid


def read(
    settings: Settings,
    stored: Mapping[str, Stored] | None = None,
    frame: pd.DataFrame | None = None,
    consent: Consent | None = None,
) -> Intake:
    consent = consent or Consent()
    every_stored = stored or {}
    stored = _still_standing(every_stored, settings, consent)
    settings, calendar = with_experiments(settings), read_holidays(settings)
    delivery = read_delivery(settings, {market: weeks.frame for market, weeks in stored.items()}, frame)
    intake = Intake(delivery.source, delivery.digest, consent, delivery.problems, delivery.notes)
    markets = sorted({*delivery.markets, *stored})
    if not markets:
        raise InputError.of(intake.problems or [Problem(delivery.source, "no whole week", "Give at least 26 weeks.")])
    unread = {problem.market or ALL for problem in intake.problems}
    _check_market_names(settings, {*markets, *unread}, ignored={*delivery.ignored, *every_stored})
    for market in markets:
        intake.merged[market] = merged = merge(delivery.markets.get(market), stored.get(market), settings)
        outliers = delivery.daily_outliers.get(market, [])
        intake.hold(market, review_daily_outliers(outliers, merged.frame, merged.arrived, settings), [])
        history = History(market, _review(intake, market, merged, settings), settings, markets=len({*markets, *unread}))
        intake.histories[market] = replace(history, extra_holidays=holidays_of(calendar, history))
        if market in delivery.markets:
            intake.future_rows[market] = delivery.markets[market].weeks.filter(coming_kinds(settings))
        else:
            intake.hold(market, _left_behind(merged, delivery.markets), [])
    repeated = repeated_amounts({market: merged.frame for market, merged in intake.merged.items()}, settings)
    for market in markets:
        intake.hold(market, [], repeated)
    return intake


def validate(intake: Intake) -> Intake:
    for history in intake.histories.values():
        intake.problems += problems_of(history)
    intake.problems += problems_of_shared_tests(intake.valid, {*intake.histories})
    # A hold in data that are invalid is mostly an echo of that fault.
    invalid = {problem.market for problem in intake.problems}
    intake.holds = [hold for hold in intake.holds if hold.market not in invalid]
    for history in intake.valid:
        intake.note(history.market, warnings_of(history))
        _add_future_rows(intake, history)
    intake.notes = list(dict.fromkeys(intake.notes))
    return intake


def _add_future_rows(intake: Intake, history: History) -> None:
    """Rows of the source after its last spend are a calendar of what is coming."""
    if (rows := intake.future_rows.get(history.market)) is None:
        return
    rows = rows.replace(BLANK_LEVEL, np.nan).rename_axis("week").reset_index().assign(market=history.market)
    for name in rows.columns.drop(["market", "week"]):
        try:
            history = with_coming(history, rows[["market", "week", name]], "Rows after the data")
        except InputError as error:  # the weeks that have passed are sound, so the run goes on
            intake.note(history.market, [f"{error} Until then, that column is left out of them."])
    intake.histories[history.market] = history
    if known := [*history.coming.values, *history.coming.costs.add_prefix("cost_")]:
        intake.note(history.market, [f"Rows after the data give {listed(known)}, which forecasts and plans use."])


def _still_standing(stored: Mapping[str, Stored], settings: Settings, consent: Consent) -> dict[str, Stored]:
    """The stored weeks that these settings can use, and that the user has not withdrawn."""
    data, standing = settings.data, {}
    for market, weeks in stored.items() if not consent.replace_history else ():
        frame = weeks.frame
        if consent.withdraw_from:
            frame = frame[frame.index < pd.Timestamp(consent.withdraw_from)]
        if (market != ALL) == bool(data.market) and market not in data.ignore_markets and data.kpi in frame:
            if frame.empty:
                raise InputError("That would withdraw every stored week. To do so, use `--replace-history`.")
            standing[market] = replace(weeks, frame=frame)
    return standing


def _review(intake: Intake, market: str, merged: Merged, settings: Settings) -> pd.DataFrame:
    """Hold what is doubtful in a market's weeks, and return them as the model needs them."""
    surprises, seams = review_restatements(merged, settings)
    if not (surprises or seams) or intake.consent.accept_data:
        stray_values, steps = review_values(merged, settings)
        surprises, seams = surprises + stray_values, seams or steps
    # What the merge found, such as missing rows, explains any odd values in the same delivery.
    intake.hold(market, [] if seams else merged.holds + surprises, seams)

    frame, invoice_notes, questions = spread_invoices(with_impressions(merged.frame, settings), settings)
    frame, exposure_notes, unpaid = reconcile_exposure(frame, merged.arrived, settings)
    frame, context_notes = carry_forward(frame, settings)
    intake.hold(market, unpaid, questions)
    intake.note(market, merged.notes + invoice_notes + exposure_notes + context_notes)
    if (first := intake.consent.withdraw_from) and len(back := frame.index[frame.index >= pd.Timestamp(first)]):
        intake.note(market, [f"Week {listed(back)} is in the source, so it is loaded again."])
    return with_impressions(frame, settings)


def _left_behind(merged: Merged, delivered: Mapping[str, Delivered]) -> list[Problem]:
    """A market that drops out of the export would otherwise be planned, and counted in totals, for ever."""
    last_week = merged.frame.index.max()
    if not any(other.weeks.index[-1] > last_week for other in delivered.values()):
        return []
    remedy = f"If it has closed, list it in `data.ignore_markets`. {ACCEPT}"
    return [Problem("the source", f"no rows, and its weeks end on {last_week:%Y-%m-%d}", remedy)]


def _check_market_names(settings: Settings, markets: set[str], ignored: set[str]) -> None:
    """`ignored` holds the markets that are, or once were, there to be ignored."""
    country = settings.data.country
    named = {
        "[[experiments]]": [name for test in settings.experiments for name in test.markets],
        "designs": [design.market for design in settings.designs.values() if design.market],
        "data.country": list(country) if isinstance(country, dict) else [],
        "[[scenarios]]": [market for scenario in settings.scenarios for market in scenario.markets],
    }
    problems = [
        Problem(where, f"there is no market {name!r}{did_you_mean(name, markets)}", "Spell it as the data do.")
        for where, names in named.items()
        for name in names
        if name not in markets and name not in settings.data.ignore_markets
    ]
    problems += [
        Problem("data.ignore_markets", f"there is no market {name!r}{hint}", "Spell it as the data do, or remove it.")
        for name in settings.data.ignore_markets
        if name not in ignored and (hint := did_you_mean(name, markets, closeness=0.8))
    ]
    if len(markets) > 1 and settings.model.pooling == "none" and not all(test.markets for test in settings.experiments):
        problems.append(Problem("[[experiments]]", "a test names no market", "Set `market` to where it ran."))
    if problems:
        raise InputError.of(problems)

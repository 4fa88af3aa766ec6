"""A scenario's weeks: those that have passed, those that lead up to the plan, and the plan's own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

import numpy as np
import pandas as pd

from mixplan.history import WEEK, History
from mixplan.periods import period_of
from mixplan.planning.given import Given
from mixplan.planning.reference import Reference, forecast_reference
from mixplan.schemas.problems import InputError
from mixplan.schemas.scenario import MAX_PLAN_WEEKS, Scenario
from mixplan.words import day


@dataclass(frozen=True, eq=False)
class Period:
    """Of one market. All markets of a plan have as many planned weeks, and as many elapsed ones."""

    history: History
    lead_in: np.ndarray  # [paid channel, week]: what is taken to be spent between the data and the plan
    weeks: int  # that are planned
    elapsed: int = 0  # weeks of the period before the first planned one
    frequencies: Mapping[str, float] = field(default_factory=dict)  # by column, where the plan does not keep today's

    @property
    def lead(self) -> int:
        return self.lead_in.shape[1]

    @property
    def planned(self) -> pd.DatetimeIndex:
        return self.history.next_weeks(self.lead + self.weeks)[self.lead :]

    @property
    def whole(self) -> pd.DatetimeIndex:
        """The elapsed weeks and the planned ones."""
        return pd.date_range(end=self.planned[-1], periods=self.elapsed + self.weeks, freq=WEEK, name="week")

    @property
    def before(self) -> np.ndarray:
        """[paid channel, week]: all spend before the first planned week."""
        return np.hstack([self.history.spend, self.lead_in])

    @property
    def spent(self) -> np.ndarray:
        """[paid channel, elapsed week]."""
        return self.before[:, self.before.shape[1] - self.elapsed :]

    def forecast_tail(self, weeks: int) -> np.ndarray:
        """[paid channel, week]: business as usual in the weeks after the plan."""
        return forecast_reference(self.history, self.lead + self.weeks, weeks)

    def frame(self, spend: np.ndarray) -> pd.DataFrame:
        """The history's, continued with this spend from the plan's first week."""
        frame = self.history.continued(np.hstack([self.lead_in, spend]))
        for column, frequency in self.frequencies.items():
            frame.loc[self.planned, column] = frequency
        return frame

    def named(self, weeks: pd.DatetimeIndex, period_type: str) -> np.ndarray:
        return period_of(weeks, period_type, self.history.settings.data.fiscal_year_start)


def has_ended(scenario: Scenario, last_week: pd.Timestamp) -> bool:
    first, count = _span(scenario, last_week)
    return first + count <= 0


def periods_of(histories: list[History], scenario: Scenario, given: Given) -> list[Period]:
    """Without dates, each market's plan starts after its own data. With them, all start after the newest."""
    if not (scenario.start or scenario.end):
        return [Period(history, np.zeros((len(history.paid), 0)), scenario.weeks) for history in histories]
    last = max(history.weeks[-1] for history in histories)
    first, count = _span(scenario, last)
    if has_ended(scenario, last):
        raise InputError(f"its period has ended, since the data reach {day(last)}. Move `start` and `end`.")
    if count < 1:
        raise InputError(f"no week is labelled between `start` and `end`. Weeks are labelled by {last.day_name()}s.")
    lead, elapsed, periods = max(first, 0), max(-first, 0), []
    for history in histories:
        behind = round((last - history.weeks[-1]) / WEEK)
        if behind + first + count > MAX_PLAN_WEEKS:
            furthest = history.next_weeks(MAX_PLAN_WEEKS)[-1]
            raise InputError(
                f"a plan can reach {MAX_PLAN_WEEKS} weeks beyond the data, to the week of {day(furthest)}."
            )
        if elapsed > len(history.weeks) + behind:
            raise InputError(f"`start` lies before the data, which begin on {day(history.weeks[0])}.")
        standing = given.standing if scenario.before == "standing_plan" else None
        periods.append(Period(history, _lead_in(history, behind + lead, standing), count - elapsed, elapsed))
    return periods


def _span(scenario: Scenario, last_week: pd.Timestamp) -> tuple[int, int]:
    """The place of the period's first week, where 0 is the week after `last_week`, and its number of weeks."""

    def place(when: date) -> float:
        return (when - last_week.date()).days / 7 - 1

    if scenario.end and not scenario.start and "weeks" in scenario.model_fields_set:
        return int(np.floor(place(scenario.end))) - scenario.weeks + 1, scenario.weeks
    first = int(np.ceil(place(scenario.start))) if scenario.start else 0
    return first, int(np.floor(place(scenario.end))) - first + 1 if scenario.end else scenario.weeks


def _lead_in(history: History, weeks: int, standing: pd.DataFrame | None) -> np.ndarray:
    """At the standing plan as far as it reaches, and otherwise at the reference."""
    if not weeks:
        return np.zeros((len(history.paid), 0))
    usual = Reference.of([history], weeks).spend
    if standing is None:
        return usual
    rows = standing[standing["market"] == history.market].pivot(index="channel", columns="week", values="spend")
    planned = rows.reindex(index=history.paid, columns=history.next_weeks(weeks)).to_numpy(float)
    return np.where(np.isnan(planned), usual, planned)

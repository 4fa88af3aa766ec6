"""One market's validated weeks: what ingest hands to the model."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from mixplan.schemas.settings import Experiment, Settings

WEEK = pd.Timedelta(days=7)
YEAR = 52  # weeks
QUARTER = 13
MIN_WEEKS, MAX_WEEKS = 26, 1100  # that a model can be fitted to
ALWAYS_ON = 26  # weeks without a pause, after which a pause is a surprise
BLANK_LEVEL = "(blank)"


@dataclass(frozen=True, eq=False)
class Stored:
    """The weeks that earlier runs accepted for one market."""

    frame: pd.DataFrame
    absent: tuple[str, ...] = ()  # channels that the last file no longer had


@dataclass(frozen=True, eq=False)
class Coming:
    """What is known of the weeks after a history's last. Each is by week, and blank where nothing is known."""

    values: pd.DataFrame = field(default_factory=pd.DataFrame)  # context and organic columns
    costs: pd.DataFrame = field(default_factory=pd.DataFrame)  # by paid channel, as multiples of today's price


@dataclass(frozen=True, eq=False)
class History:
    """Consecutive weeks, indexed by their label. The KPI is missing in weeks that only have spend so far."""

    market: str
    frame: pd.DataFrame
    settings: Settings
    extra_holidays: dict[str, list[str]] | None = None  # the user's, as name -> ISO dates
    markets: int = 1  # in the whole project
    coming: Coming = field(default_factory=Coming)

    @property
    def seed(self) -> int:
        """Differs by market, so that separate markets' draws are independent."""
        return (self.settings.model.seed + zlib.crc32(self.market.encode())) % 2**32

    @property
    def weeks(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.frame.index)

    @property
    def kpi(self) -> np.ndarray:
        return self.frame[self.settings.data.kpi].to_numpy(float)

    @property
    def fitted(self) -> np.ndarray:
        """Which weeks' KPI the model is fitted to."""
        return ~np.isnan(self.kpi) & ~excluded(self.weeks, self.settings)

    @property
    def learned_from(self) -> np.ndarray:
        """The fitted weeks, without those whose KPI has entered through a lift test, if enough remain."""
        spans = [(test.start, test.measured_until or test.end) for test in self.experiments if test.exclude_weeks]
        weeks = self.fitted & ~within(self.weeks, self.settings, spans)
        return weeks if weeks.sum() >= MIN_WEEKS else self.fitted

    @property
    def least_kpi(self) -> float:
        """A KPI that has never been negative is taken to be one that cannot be."""
        return 0.0 if (self.kpi[self.fitted] >= 0).all() else -np.inf

    @property
    def paid(self) -> list[str]:
        return sorted(self.settings.data.paid)

    @property
    def spend(self) -> np.ndarray:
        """[paid channel, week], in money."""
        return self.frame[self.paid].to_numpy(float, copy=True).T

    @property
    def kpi_value(self) -> float:
        """Money per unit of the KPI, averaged over the fitted weeks. One where the KPI has no value."""
        value = self.settings.data.value_per_conversion
        if isinstance(value, str):
            return float(np.average(self.frame[value][self.fitted], weights=np.abs(self.kpi[self.fitted])))
        return value or 1.0

    @property
    def experiments(self) -> list[Experiment]:
        return [test for test in self.settings.experiments if self.market in (test.markets or [self.market])]

    @cached_property
    def untried(self) -> list[str]:
        """The channels that have run for under a quarter, and are said to be like another that has run."""
        weeks = self.frame[self.paid][self.fitted].gt(0).sum()
        likes = {name: self.settings.channel(name).like for name in self.paid}
        return [name for name, like in likes.items() if like and weeks[like] and weeks[name] < QUARTER]

    @property
    def newcomers(self) -> list[str]:
        """Those of the untried that have not run at all."""
        return [name for name in self.untried if not self.frame[name][self.fitted].any()]

    def example_for(self, channel: str) -> str:
        """The channel itself, or the one that it is like while it is untried."""
        return (channel in self.untried and self.settings.channel(channel).like) or channel

    def stated_level(self, factor: str) -> str | None:
        """The reference level that the settings give a factor, as the data spell it. None if the data lack it."""
        if (stated := self.settings.model.reference_levels.get(factor)) is None:
            return None
        text = (f"{stated:g}" if isinstance(stated, float) else stated.strip() or BLANK_LEVEL).casefold()
        return next((level for level in self.frame[factor][self.fitted].unique() if level.casefold() == text), None)

    def todays_price(self, channel: str) -> float:
        """Spend over exposure in the last year in which the channel ran. One, if its exposure is its spend."""
        if not (column := self.settings.channel(channel).modelled):
            return 1.0
        spend, bought = self.frame[[channel, column]].dropna().to_numpy(float).T
        if not (spend.any() and bought.any()):
            return 1.0
        recent = slice(max(0, np.flatnonzero(spend)[-1] + 1 - YEAR), None)
        return float(spend[recent].sum() / bought[recent].sum())

    def next_weeks(self, count: int) -> pd.DatetimeIndex:
        return pd.date_range(self.weeks[-1] + WEEK, periods=count, freq=WEEK, name="week")

    def continued(self, spend: np.ndarray) -> pd.DataFrame:
        """The frame with further weeks of spend, [paid channel, week]. What is not known of them is blank."""
        return pd.concat(
            [self.frame, pd.DataFrame(spend.T, self.next_weeks(spend.shape[1]), self.paid).join(self.coming.values)]
        )

    def head(self, weeks: int) -> History:
        """What was known after that many weeks, lift tests included."""
        last_day = (first_days(self.weeks, self.settings)[weeks - 1] + pd.Timedelta(days=6)).date()
        known = tuple(test for test in self.settings.experiments if (test.measured_until or test.end) <= last_day)
        settings = self.settings.model_copy(update={"experiments": known})
        return replace(self, frame=self.frame.iloc[:weeks], settings=settings, coming=Coming())


def first_week_used(settings: Settings) -> pd.Timestamp:
    return pd.Timestamp(settings.data.start or "1970")


def first_days(weeks: pd.DatetimeIndex, settings: Settings) -> pd.DatetimeIndex:
    return weeks - pd.Timedelta(days=6 if settings.data.week_label == "end" else 0)


def overlap(weeks: pd.DatetimeIndex, settings: Settings, first: date, last: date) -> np.ndarray:
    """The share of each week's days that lie between two days, inclusive."""
    starts = first_days(weeks, settings).to_numpy("datetime64[D]")
    days = np.minimum(starts + np.timedelta64(6, "D"), np.datetime64(last)) - np.maximum(starts, np.datetime64(first))
    return (days.astype(int) + 1).clip(0) / 7


def excluded(weeks: pd.DatetimeIndex, settings: Settings) -> np.ndarray:
    return within(weeks, settings, settings.model.exclude)


def within(weeks: pd.DatetimeIndex, settings: Settings, spans: Iterable[tuple[date, date]]) -> np.ndarray:
    """Which weeks have a day in any of the spans."""
    return sum((overlap(weeks, settings, *span) for span in spans), np.zeros(len(weeks))) > 0

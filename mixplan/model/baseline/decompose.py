"""Prophet decomposes the KPI into trend, season and holidays, and provides the terms that they are built from."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from prophet import Prophet

from mixplan.history import WEEK, YEAR, History, first_days
from mixplan.model.baseline.festivals import festival_days, festival_terms
from mixplan.public_holidays import is_known, public_holidays
from mixplan.schemas.scenario import MAX_PLAN_WEEKS

CHANGEPOINT_SPACING = 8  # weeks; a fixed grid, so that one more week of data moves none of them
HARMONICS = 10
# Of priors, as shares of the largest week. Prophet's own 10 would let season and holidays fit noise.
SCALES = {"level": 5, "slope": 5, "bend": 0.05, "season": 0.1, "holidays": 0.1, "festival": 0.03}
PARTS = {"season": "season", "echo": "season", "holidays": "holidays", "festival": "holidays", "demand": "demand"}

for chatty in ("prophet", "prophet.plot", "prophet.models", "cmdstanpy"):
    logging.getLogger(chatty).disabled = True


@dataclass(frozen=True, eq=False)
class Decomposition:
    """Prophet's fit before media, over the history and MAX_PLAN_WEEKS beyond it. KPI = terms @ weights."""

    terms: np.ndarray  # [week, term]
    weights: np.ndarray  # [term], in KPI units
    kinds: np.ndarray  # [term]: level, slope, bend, season, holidays or festival
    scales: np.ndarray  # [term]: the standard deviation of each weight's prior

    def component(self, part: str) -> np.ndarray:
        in_part = self.parts == part
        return self.terms[:, in_part] @ self.weights[in_part]

    @property
    def parts(self) -> np.ndarray:
        return part_of(self.kinds)


def part_of(kinds: np.ndarray) -> np.ndarray:
    """The part of the baseline under which terms of these kinds are shown."""
    return np.array([PARTS.get(kind, "trend") for kind in kinds])


def decompose(history: History) -> Decomposition:
    days = first_days(history.weeks.append(history.next_weeks(MAX_PLAN_WEEKS)), history.settings)
    fitted = np.flatnonzero(history.fitted)
    knots = np.arange(fitted[0] + CHANGEPOINT_SPACING, len(days), CHANGEPOINT_SPACING)
    seen_knots = knots[knots < fitted[-1]]
    years = range(days[0].year - 1, days[-1].year + 2)
    holidays = _holidays(history, years)
    calendar = holiday_weeks(holidays, days, days[fitted])
    festivals = festival_terms(festival_days(holidays, years).values() if holidays else [], days, fitted)
    regressors = pd.DataFrame(festivals).add_prefix("festival")
    prophet = Prophet(
        changepoints=list(days[seen_knots]),
        # With less than a year, a season cannot be told from the trend.
        yearly_seasonality=HARMONICS if len(fitted) >= YEAR else False,
        weekly_seasonality=False,
        daily_seasonality=False,
        holidays=calendar if len(calendar) else None,
        changepoint_prior_scale=SCALES["bend"],
        seasonality_prior_scale=SCALES["season"],
        holidays_prior_scale=SCALES["holidays"],
        uncertainty_samples=0,
    )
    for name in regressors:
        prophet.add_regressor(name, SCALES["festival"], standardize=False)
    kpi, weeks = history.kpi[fitted], regressors.assign(ds=days)
    unit = np.abs(kpi).max()
    # Rounding gives Stan the very same numbers whatever the KPI's units.
    prophet.fit(weeks.iloc[fitted].assign(y=(kpi / unit).round(6)), algorithm="LBFGS", seed=0)

    frame = prophet.setup_dataframe(weeks)
    time = frame["t"].to_numpy()
    features, _, columns, _ = prophet.make_all_seasonality_features(frame)
    kinds = np.where(columns.get("holidays", np.zeros(features.shape[1])), "holidays", "season")
    kinds = np.where(features.columns.isin(regressors.columns), "festival", kinds)
    used = features.columns != "zeros"  # Prophet's stand-in when it has no features
    found = {name: prophet.params[name].ravel() * unit for name in ("m", "k", "delta", "beta")}
    bends = np.pad(found["delta"][: len(seen_knots)], (0, len(knots) - len(seen_knots)))
    kinds = np.array(["level", "slope", *["bend"] * len(knots), *kinds[used]])
    return Decomposition(
        terms=np.column_stack([np.ones_like(time), time, (time[:, None] - time[knots]).clip(0), features.loc[:, used]]),
        weights=np.concatenate([found["m"], found["k"], bends, found["beta"][used]]),
        kinds=kinds,
        scales=unit * np.array([SCALES[kind] for kind in kinds]),
    )


def _holidays(history: History, years: range) -> list[tuple[str, str]]:
    """The user's and the country's, as (ISO date, name)."""
    country = history.settings.data.country_of(history.market)
    named = [(day, name) for name, dates in (history.extra_holidays or {}).items() for day in dates]
    if country and is_known(country):
        stated_days = {day for day, _ in named}
        named += [(str(day), name) for day, name in public_holidays(country, years) if str(day) not in stated_days]
    return named


def holiday_weeks(
    holidays: list[tuple[str, str]], days: pd.DatetimeIndex, fitted_days: pd.DatetimeIndex
) -> pd.DataFrame:
    """Each holiday on the first day of the week that holds it, since Prophet matches exact dates only."""
    calendar = pd.DataFrame(holidays, columns=["ds", "holiday"])
    calendar["ds"] = days[0] + (pd.to_datetime(calendar["ds"]) - days[0]) // WEEK * WEEK
    calendar = calendar[calendar["ds"].isin(days)].drop_duplicates()
    calendar = calendar[calendar["holiday"].isin(calendar["holiday"][calendar["ds"].isin(fitted_days)])]
    # Numbered, because Prophet reserves some names; and in order of date, so that spelling changes nothing.
    calendar = calendar.sort_values(["ds", "holiday"])
    return calendar.assign(holiday=[f"holiday{code:04d}" for code in pd.factorize(calendar["holiday"])[0]])

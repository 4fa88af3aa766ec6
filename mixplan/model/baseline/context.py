"""Context columns as terms of the baseline, and what to assume of them in weeks to come."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixplan.history import BLANK_LEVEL, QUARTER, YEAR, History
from mixplan.schemas.settings import MAX_CONTEXT
from mixplan.words import listed

SIGNS = {"positive": 1.0, "negative": -1.0}
OFF = (BLANK_LEVEL, "na", "n/a", "none", "no", "off", "false", "0", "-")  # levels that mean that nothing is going on
OFTEN_OFF = 0.1  # of the weeks. A number that is zero so often is a promotion or an event
LEVEL_SCALE = 0.5  # the standard deviation of a flag that is on half of the time


@dataclass(frozen=True)
class ContextTerm:
    """A number measured from its mean in standard deviations, or a factor's level against its commonest."""

    column: str
    level: str | None = None
    mean: float = 0.0
    scale: float = 1.0

    def values(self, frame: pd.DataFrame) -> np.ndarray:
        """NaN where the frame does not say."""
        column = frame[self.column]
        raw = column if self.level is None else (column == self.level).where(column.notna())
        return (raw.to_numpy(float) - self.mean) / self.scale


@dataclass(frozen=True, eq=False)
class Assumption:
    values: np.ndarray  # [week], from the history's first on
    error: float  # by which such values typically miss
    rule: str  # in words


def context_terms(history: History) -> list[ContextTerm]:
    """Constant columns give no term. A level that was never fitted acts as the commonest."""
    terms = []
    for name in sorted(history.settings.context):
        column = history.frame[name][history.fitted]
        if column.nunique() < 2:
            continue
        if pd.api.types.is_numeric_dtype(column):
            terms.append(ContextTerm(name, mean=column.mean(), scale=column.std()))
        else:
            terms += [ContextTerm(name, level, scale=LEVEL_SCALE) for level in sorted(set(column) - {column.mode()[0]})]
    return terms


def reference_levels(history: History) -> dict[str, float | str]:
    """By column, the level from which its contribution is counted. It changes no fit."""
    stated, levels = history.settings.model.reference_levels, dict[str, float | str]()
    for name in dict.fromkeys(term.column for term in context_terms(history)):
        column = history.frame[name][history.fitted]
        if pd.api.types.is_numeric_dtype(column):
            is_often_off = set(column) == {0, 1} or column.eq(0).mean() >= OFTEN_OFF
            levels[name] = float(stated.get(name, 0 if is_often_off else column.mean()))
        else:
            commonest_first = column.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
            off = [level for level in commonest_first if level.casefold() in OFF]
            levels[name] = history.stated_level(name) or [*off, *commonest_first][0]
    return levels


def at_reference_levels(history: History) -> np.ndarray:
    """[term]: each one's value in a week in which every column is at its reference level."""
    week = pd.DataFrame([reference_levels(history)])
    return np.array([term.values(week)[0] for term in context_terms(history)])


def context_signs(history: History) -> np.ndarray:
    """[term]: 1 or -1 where the settings require a sign, and otherwise 0."""
    required = history.settings.model.signs
    return np.array(
        [SIGNS[required[term.column]] if term.column in required else 0.0 for term in context_terms(history)]
    )


def context_matrix(history: History, frame: pd.DataFrame) -> np.ndarray:
    """[week, term] for `frame`, which continues the history's weeks. What it leaves open is assumed."""
    columns = []
    for term in context_terms(history):
        given = term.values(frame)
        columns.append(np.where(np.isnan(given), assume(term, history, len(frame)).values, given))
    return np.array(columns).reshape(-1, len(frame)).T


def assume(term: ContextTerm, history: History, weeks: int) -> Assumption:
    """A number follows whichever rule would have forecast it better a quarter ahead."""
    known = term.values(history.frame)
    past = pd.Series(known[: np.flatnonzero(~np.isnan(known))[-1] + 1]).ffill().bfill()
    if term.level is not None:
        return Assumption(np.zeros(weeks), float(np.sqrt(past.pow(2).mean())), "its commonest level")
    recent = past.rolling(QUARTER, min_periods=1).mean()
    recent_error = np.sqrt((past - recent.shift(QUARTER // 2)).pow(2).mean())
    yearly_error = np.sqrt(past.diff(YEAR).pow(2).mean())
    if len(past) >= YEAR + QUARTER and yearly_error < recent_error:
        last_year = past.to_numpy()[-YEAR:]
        return Assumption(last_year[(np.arange(weeks) - len(past)) % YEAR], yearly_error, "its value a year earlier")
    return Assumption(np.full(weeks, recent.iloc[-1]), recent_error, f"its mean over the last {QUARTER} weeks")


def assumptions(history: History, weeks: pd.DatetimeIndex) -> list[str]:
    """What the forecast of each week takes for granted, in words."""
    rules = {term.column: assume(term, history, 1).rule for term in context_terms(history)}
    rules |= dict.fromkeys(history.settings.data.organic, f"its mean over the last {QUARTER} weeks")
    rules |= {
        f"the price of {name}": "its level a year earlier"
        for name in history.paid
        if history.settings.channel(name).modelled
    }
    rules |= {f"the ROI of {name}": "its stated range" for name in history.newcomers}
    coming = [history.coming.values, history.coming.costs.add_prefix("the price of ")]
    is_known = pd.concat([rows.reindex(weeks) for rows in coming], axis=1).notna()
    return [
        _in_words(rules | dict.fromkeys(is_known.columns[row], "its value in the calendar"))
        for row in is_known.to_numpy(bool)
    ]


def _in_words(rules: dict[str, str]) -> str:
    named = {rule: [name for name in rules if rules[name] == rule] for rule in rules.values()}
    stated = [
        f"{listed(names, MAX_CONTEXT)}{' each' if len(names) > 1 else ''} at {rule}" for rule, names in named.items()
    ]
    return "; ".join([*stated, "trend, season and holidays go on"])

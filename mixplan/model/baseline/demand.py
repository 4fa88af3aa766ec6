"""Demand that no column shows, and that spend may follow.

When more people look for a product, its search ads are clicked more and it sells more, with or without the ads. So a
week's surprise in spend is also news about that week's demand, and the baseline may have a term for it. How large that
term is, if it is there at all, is sampled together with the channel's own effect.
"""

import re
from dataclasses import dataclass

import numpy as np

from mixplan.history import YEAR, History
from mixplan.model.baseline.context import context_matrix
from mixplan.model.baseline.decompose import Decomposition
from mixplan.model.inputs import telling_exposure

# The chance, before the KPI is seen, that a channel's spend follows demand. The first name that matches counts.
CHANCE_BY_NAME = {
    r"search|adwords|google|bing|shopping|pmax|affiliat|retarget|remarket|performance|\b(sem|sea|ppc|cpc)\b": 0.35,
    r"social|facebook|insta|tiktok|amazon|programmatic|\b(meta|fb)\b": 0.15,
}
CHANCE_OTHERWISE = 0.04
CHANCE_IF_STATED = 0.95
LEFT_BY_A_COLUMN = 0.3  # of the chance, where a column measures the demand. It seldom measures all of it
CHANCE_OF_ALL_AT_ONCE = 0.1  # that all channels spend more in weeks that are good anyway, as in unrecorded sales
STEADY_SHARE = 0.8  # of its weeks in which a channel must run. Flights are booked ahead, and cannot follow a week
FEWEST_WEEKS = 13
SMOOTHNESS = {"bend": 3.0, "season": 15.0}  # ridge penalties in the regression that finds the expected spend
FURTHEST = 4  # standard deviations; a larger surprise is a decision, not demand


@dataclass(frozen=True, eq=False)
class Followers:
    """The surprise of each paid channel, and then the one that all of them share."""

    surprises: np.ndarray  # [follower, week], in standard deviations. Zero in weeks that are not fitted
    chances: np.ndarray  # [follower]

    @classmethod
    def of(cls, history: History, decomposition: Decomposition) -> Followers:
        exposure, weeks = telling_exposure(history)[: len(history.paid)], len(history.weeks)
        is_smooth = np.isin(decomposition.kinds, ("level", "slope", *SMOOTHNESS))
        context = context_matrix(history, history.frame)
        expected = np.column_stack([decomposition.terms[:weeks, is_smooth], context])
        years = (history.fitted.sum() / YEAR) ** 2  # the squared unit of a bend's time
        smoothness = [
            SMOOTHNESS.get(kind, 0) / (years if kind == "bend" else 1) for kind in decomposition.kinds[is_smooth]
        ]
        penalty = np.pad(smoothness, (0, context.shape[1])) + 1e-6
        surprises = np.array([_surprise(series, history.fitted, expected, penalty) for series in exposure])
        chances = np.array([_chance(history, *pair) for pair in zip(history.paid, exposure, strict=True)])
        could_follow = np.array([history.settings.channel(name).follows_demand is not False for name in history.paid])
        shared = _standardised(surprises[could_follow].sum(0), history.fitted)
        all_at_once = CHANCE_OF_ALL_AT_ONCE if surprises[could_follow].any(1).sum() > 1 else 0
        return cls(np.vstack([surprises, shared]), np.append(np.where(surprises.any(1), chances, 0), all_at_once))


def _chance(history: History, channel: str, exposure: np.ndarray) -> float:
    stated, active = history.settings.channel(channel), np.flatnonzero(exposure)
    if stated.follows_demand is not None:
        return CHANCE_IF_STATED if stated.follows_demand else 0
    if not len(active) or len(active) < STEADY_SHARE * (np.ptp(active) + 1):
        return 0
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", channel).lower()
    chance = next((chance for name, chance in CHANCE_BY_NAME.items() if re.search(name, words)), CHANCE_OTHERWISE)
    return chance * LEFT_BY_A_COLUMN if stated.demand else chance


def _surprise(exposure: np.ndarray, fitted: np.ndarray, expected: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """Log exposure, less what its trend, its season and the context lead one to expect."""
    is_active, surprise = fitted & (exposure > 0), np.zeros(len(exposure))
    if is_active.sum() < FEWEST_WEEKS or np.ptp(exposure[is_active]) == 0:
        return surprise
    logs, terms = np.log(exposure[is_active]), expected[is_active]
    logs -= logs.mean()
    surprise[is_active] = logs - terms @ np.linalg.solve(terms.T @ terms + np.diag(penalty), terms.T @ logs)
    return _standardised(surprise, is_active)


def _standardised(series: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    return (series / (series[is_counted].std() or 1)).clip(-FURTHEST, FURTHEST)

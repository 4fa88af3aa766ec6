"""The terms that one market's baseline is a weighted sum of. The KPI is measured in its standard deviations."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

from mixplan.history import YEAR, History
from mixplan.model.baseline.context import context_matrix, context_signs
from mixplan.model.baseline.decompose import Decomposition
from mixplan.model.baseline.demand import Followers
from mixplan.model.inputs import telling_exposure

DRIFT_SPACING = 4  # weeks from one step of the trend's random walk to the next
LEVEL_RANGE = (0.25, 4)  # of the mean; Prophet's curves are not trusted to scale season and noise beyond it
ROUGH_RETENTION = 0.3  # of exposure from week to week, where the fitted carry-over is not known yet
ECHO_DECAY, ECHO_PENALTY = 1.5, 2.0  # of the ridge regression that finds a channel's season; both favour slow waves


@dataclass(frozen=True, eq=False)
class Terms:
    """Arrays over weeks go on for MAX_PLAN_WEEKS beyond the history."""

    rows: np.ndarray  # the fitted weeks
    centre: float  # the KPI's mean in them
    unit: float  # and its standard deviation
    calendar: np.ndarray  # [week, calendar term]
    context: np.ndarray  # [fitted week, term], of the context whose sign is free
    kinds: np.ndarray  # [calendar term + context term]: Prophet's kinds, and drift, echo or context
    followers: Followers
    log_trend: np.ndarray  # [week], relative to the mean. Season and holidays grow with it
    log_level: np.ndarray  # [week], likewise of Prophet's whole fit. Noise grows with it
    activity: (
        np.ndarray
    )  # [week, channel]: roughly how strongly each is acting, over its usual. Noise grows with it too

    @classmethod
    def of(cls, history: History, decomposition: Decomposition) -> Terms:
        weeks, rows = np.arange(len(decomposition.terms)), np.flatnonzero(history.learned_from)
        kpi, kinds, prophet = history.kpi[rows], decomposition.kinds, decomposition.terms.copy()
        # Prophet's time runs from 0 to 1 over the history. Ours is in years, so that a bend's prior is per year.
        prophet[:, kinds == "bend"] *= (rows[-1] - rows[0]) / YEAR
        knots = np.arange(rows[0], len(weeks), DRIFT_SPACING)
        drift = ((weeks[:, None] - knots) / DRIFT_SPACING).clip(0, 1)
        echoes = _seasons_of_media(history, prophet[:, kinds == "season"], rows)
        context = context_matrix(history, history.frame)[rows][:, context_signs(history) == 0]
        added = {"drift": drift, "echo": echoes, "context": context}
        trend_held_still = decomposition.component("trend")[weeks.clip(rows[0], rows[-1])]
        return cls(
            rows,
            float(kpi.mean()),
            float(kpi.std()),
            calendar=np.column_stack([prophet, drift, echoes]),
            context=context,
            kinds=np.concatenate([kinds, np.repeat(list(added), [terms.shape[1] for terms in added.values()])]),
            followers=Followers.of(history, decomposition),
            log_trend=_log_relative(trend_held_still, kpi),
            log_level=_log_relative(decomposition.terms @ decomposition.weights, kpi),
            activity=_activity(history, len(weeks)),
        )


def _seasons_of_media(history: History, harmonics: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """[week, channel]: each exposure's seasonal part. Marketers spend when demand is high, so season may echo it."""
    exposure = telling_exposure(history).T[rows]
    standardised = (exposure - exposure.mean(0)) / exposure.std(0).clip(np.finfo(float).tiny)
    order = 1 + np.arange(harmonics.shape[1]) // 2  # a sine and a cosine for each
    waves = harmonics / order**ECHO_DECAY
    gram = waves[rows].T @ waves[rows] + ECHO_PENALTY * np.eye(waves.shape[1])
    return waves @ np.linalg.solve(gram, waves[rows].T @ standardised)


def _activity(history: History, weeks: int) -> np.ndarray:
    """No two weeks of a campaign work equally well. In the weeks to come, each channel is taken to be as usual."""
    acting = np.sqrt(lfilter([1], [1, -ROUGH_RETENTION], telling_exposure(history))).T
    usual = np.sqrt(np.mean(acting**2, 0))
    relative = acting / np.where(usual > 0, usual, 1)
    return np.vstack([relative, np.tile(usual > 0, (weeks - len(acting), 1))])


def _log_relative(curve: np.ndarray, kpi: np.ndarray) -> np.ndarray:
    """The log of a curve over the KPI's mean; flat for a KPI that has no level to speak of."""
    has_level = kpi.mean() > kpi.std() / 2
    return np.log((curve / kpi.mean()).clip(*LEVEL_RANGE)) if has_level else np.zeros_like(curve)

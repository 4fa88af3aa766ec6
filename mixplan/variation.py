"""How a history's columns vary, by themselves and together. It takes no model, so that it can be shown before a fit."""

from itertools import combinations
from statistics import NormalDist

import numpy as np
import pandas as pd

from mixplan.history import QUARTER, YEAR, History

HARMONICS = 2
FURTHEST = 3.0  # robust standard deviations, so that a few peaks in which everything rises do not decide
FEWEST_ACTIVE_WEEKS = 5
TOGETHER = 0.9  # a correlation at which two channels can hardly be told apart


def robust_sd(values: np.ndarray) -> np.ndarray:
    """Along the last axis, from the median deviation. Importing scipy.stats for it would slow every command."""
    deviations = np.abs(values - np.median(values, -1, keepdims=True))
    return np.median(deviations, -1) / NormalDist().inv_cdf(0.75)


def trend_and_season(weeks: np.ndarray) -> np.ndarray:
    """[week, term]. The trend can bend every half year, and so follows a change of price or of a rate that is paid."""
    bends = (weeks[:, None] - np.arange(weeks[0], weeks[-1] - QUARTER, 2 * QUARTER)).clip(0) / YEAR
    angles = 2 * np.pi * weeks[:, None] * np.arange(1, HARMONICS + 1) / YEAR
    return np.column_stack([np.ones(len(weeks)), bends, np.sin(angles), np.cos(angles)])


def surprises(series: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """[series, week]: what the terms leave unexplained."""
    return series - (terms @ np.linalg.lstsq(terms, series.T)[0]).T


def tamed_surprises(series: np.ndarray, terms: np.ndarray) -> np.ndarray:
    left = surprises(series, terms)
    furthest = FURTHEST * robust_sd(left)[:, None]
    return left.clip(-furthest, furthest)


def activity(history: History) -> pd.DataFrame:
    """By channel in the fitted weeks: its exposure, or else its own column."""
    settings = history.settings
    columns = {name: history.frame[settings.channel(name).modelled or name] for name in settings.media}
    return pd.DataFrame(columns)[history.fitted]


def correlations(history: History) -> dict[tuple[str, str], float]:
    """Of each pair of channels."""
    likeness = activity(history).corr().fillna(0)
    return {pair: likeness.loc[pair] for pair in combinations(likeness, 2)}


def companions(history: History) -> dict[str, list[str]]:
    """For each channel that moves together with others, those others."""
    found: dict[str, list[str]] = {}
    for (one, other), correlation in correlations(history).items():
        if correlation > TOGETHER:
            found.setdefault(one, []).append(other)
            found.setdefault(other, []).append(one)
    return found

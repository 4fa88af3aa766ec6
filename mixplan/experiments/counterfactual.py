"""What some regions would have sold without the test, from the others.

    treated[date] = a + b x all controls + a little of each control's own movement + weekday + drift + noise

Everything but the noise's size is Gaussian, so a forecast and its covariance have a closed form. That covariance is
then checked on placebos: groups of controls, in the very dates of the test, in which nothing was done.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.linalg import cho_factor, cho_solve
from scipy.stats import t

FLAT = 1e4  # the prior variance of a and b. Like those below, it is in units of the noise's
SINGLES = (0.0, 0.3, 1.0, 3.0, 10.0, 30.0)  # of the controls' own movements, in all
DRIFTS = ((0.0, 1), *product((0.5, 2.0, 8.0), (2, 10, 60)))  # its variance, and the days in which it halves
WEEKDAYS = 0.3
PLACEBOS, TUNING_PLACEBOS = 100, 3
# What is believed before the placebos: errors have 1.5 times the variance that is claimed, as if from 5 regions.
PRIOR_INFLATION, PRIOR_REGIONS = 1.5, 5


@dataclass(frozen=True, eq=False)
class Prediction:
    """Of the dates after those that were learned from."""

    actual: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray
    fitted: np.ndarray  # each learned date as all the others predict it

    @property
    def error(self) -> float:
        return float((self.actual - self.mean).sum())

    @property
    def variance(self) -> float:
        """Of that error."""
        return float(self.covariance.sum())


@dataclass(frozen=True, eq=False)
class Predictor:
    kpi: np.ndarray  # [date, region]
    learned: int  # the leading dates, which lie before the test
    singles: float
    in_time: np.ndarray  # [date, date]: the covariance of level, weekdays, drift and noise

    @classmethod
    def tuned(cls, kpi: pd.DataFrame, learned: int, is_treated: np.ndarray, random: np.random.Generator) -> Predictor:
        """With the variances that best explain the dates before the test."""
        values, days = kpi.to_numpy(float), (kpi.index - kpi.index[0]).days.to_numpy()
        apart = np.abs(np.subtract.outer(days, days))
        steady = FLAT + WEEKDAYS * (apart % 7 == 0) + np.eye(len(days))
        choices = [
            cls(values, learned, singles, steady + size * 0.5 ** (apart / life))
            for singles in SINGLES
            for size, life in DRIFTS
        ]
        groups = [(is_treated, ~is_treated), *placebo_groups(is_treated, TUNING_PLACEBOS, random)]
        parts = [choices[0]._parts(*group) for group in groups]
        return max(choices, key=lambda choice: sum(choice._log_evidence(*part) for part in parts))

    def predict(self, is_treated: np.ndarray, is_control: np.ndarray) -> Prediction:
        actual, of_total, of_singles = self._parts(is_treated, is_control)
        covariance, seen = self.in_time + of_total + self.singles * of_singles, slice(self.learned)
        centre, later = actual[seen].mean(), slice(self.learned, None)
        precision = cho_solve(cho_factor(covariance[seen, seen]), np.eye(self.learned))
        weights, across = precision @ (actual[seen] - centre), covariance[later, seen]
        noise = max((actual[seen] - centre) @ weights / (self.learned - 2), np.finfo(float).eps * centre**2)
        left = covariance[later, later] - across @ precision @ across.T
        fitted = actual[seen] - weights / precision.diagonal()
        return Prediction(actual[later], centre + across @ weights, noise * left, fitted)

    def inflation(self, is_treated: np.ndarray, random: np.random.Generator) -> float:
        """The factor on a claimed variance at which placebos' errors are as large as claimed."""
        found = [self.predict(*group) for group in placebo_groups(is_treated, PLACEBOS, random)]
        ratios = [placebo.error**2 / placebo.variance for placebo in found if placebo.variance > 0]
        controls = int((~is_treated).sum()) - 1 if ratios else 0
        return float((controls * np.mean(ratios or [0]) + PRIOR_REGIONS * PRIOR_INFLATION) / (controls + PRIOR_REGIONS))

    def _parts(self, is_treated: np.ndarray, is_control: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The treated regions' KPI, and the covariances of the controls' total and of their own movements."""
        controls = self.kpi[:, is_control]
        total, sizes = controls.sum(1, keepdims=True), controls[: self.learned].mean(0)
        together, singles = (
            self._standardised(part) for part in (total, controls - total * sizes / (sizes.sum() or 1))
        )
        singles = singles if singles.shape[1] > 1 else np.zeros_like(singles)
        return self.kpi[:, is_treated].sum(1), FLAT * together @ together.T, singles @ singles.T / singles.shape[1]

    def _standardised(self, columns: np.ndarray) -> np.ndarray:
        spread = columns[: self.learned].std(0)
        return (columns - columns[: self.learned].mean(0)) / np.where(spread > 0, spread, np.inf)

    def _log_evidence(self, actual: np.ndarray, of_total: np.ndarray, of_singles: np.ndarray) -> float:
        seen = slice(self.learned)
        factor = cho_factor((self.in_time + of_total + self.singles * of_singles)[seen, seen], check_finite=False)
        centred = actual[seen] - actual[seen].mean()
        squares = centred @ cho_solve(factor, centred, check_finite=False) + np.finfo(float).tiny
        return float(-np.log(factor[0].diagonal()).sum() - (self.learned - 2) / 2 * np.log(squares))


def placebo_groups(
    is_treated: np.ndarray, count: int, random: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Splits of the controls in the proportion of the real split."""
    controls, groups = np.flatnonzero(~is_treated), []
    size = int(np.clip(round(len(controls) * is_treated.mean()), 1, max(len(controls) - 1, 1)))
    for _ in range(count if len(controls) > 1 else 0):
        is_placebo = np.isin(np.arange(len(is_treated)), random.choice(controls, size, replace=False))
        groups.append((is_placebo, ~is_treated & ~is_placebo))
    return groups


def quantile(chance: float, controls: int) -> float:
    """In standard errors. They are estimated from the controls, so few of those make for longer tails."""
    return float(t.ppf(chance, controls + PRIOR_REGIONS))

"""The equation is linear in the ceilings, so each channel's contribution at a ceiling of one is its regressor."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

NEGLIGIBLE = 1e-9  # of the largest singular value, or of the KPI's standard deviation


@dataclass(frozen=True, eq=False)
class Regression:
    """Least squares in which ceilings are penalised and cannot be negative, nor signed context of the wrong sign."""

    terms: np.ndarray  # [week, term]: the baseline's
    signs: np.ndarray  # [term]: 1, -1, or 0 where free
    rows: np.ndarray  # the weeks that are fitted
    inverse: np.ndarray  # of the free terms in those weeks

    @classmethod
    def of(cls, terms: np.ndarray, signs: np.ndarray, rows: np.ndarray) -> Regression:
        return cls(terms, signs, rows, np.linalg.pinv(terms[rows][:, signs == 0], NEGLIGIBLE))

    def solve(self, regressors: np.ndarray, kpi: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Ceilings [channel] and baseline weights [term]. Free terms are regressed out of the bounded problem."""
        is_free, channels, terms = self.signs == 0, regressors.shape[1], self.terms[self.rows]
        signs = self.signs[~is_free]
        columns = np.column_stack([regressors[self.rows], terms[:, ~is_free] * signs, kpi[self.rows]])
        explained = self.inverse @ columns
        unexplained = columns - terms[:, is_free] @ explained
        shrinkage = math.sqrt(penalty * len(self.rows)) * np.eye(channels, columns.shape[1])
        stacked = np.vstack([unexplained, shrinkage])
        bounded, _ = nnls(stacked[:, :-1], stacked[:, -1])
        weights = np.empty(len(is_free))
        weights[is_free] = explained[:, -1] - explained[:, :-1] @ bounded
        weights[~is_free] = bounded[channels:] * signs
        return bounded[:channels], weights

    def unexplained(self, columns: np.ndarray) -> np.ndarray:
        """What the free terms leave of [..., fitted week, column]."""
        return columns - self.terms[self.rows][:, self.signs == 0] @ (self.inverse @ columns)

    def missed(self, regressors: np.ndarray, kpi: np.ndarray, penalty: float, weeks: np.ndarray) -> np.ndarray:
        """The regression's errors in these weeks."""
        coefficients = np.concatenate(self.solve(regressors, kpi, penalty))
        return kpi[weeks] - np.column_stack([regressors[weeks], self.terms[weeks]]) @ coefficients

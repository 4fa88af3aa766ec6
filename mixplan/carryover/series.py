"""Spend and its response, scaled and lined up for the estimators."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import orth
from scipy.optimize import nnls
from torch import Tensor

from mixplan.model.inputs import lagged

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Series:
    """The first `max_lag` periods are not fitted, as part of their past is unknown."""

    spend: Tensor  # [period], in standard deviations
    rows: Tensor  # the fitted periods
    response: Tensor  # [row], in standard deviations of what the controls leave
    controls: Tensor  # [row, control], orthonormal, and including a constant
    max_lag: int
    spend_unit: float
    response_unit: float
    level: float  # the mean response, in its unit; out of reach for a response that can be negative

    @classmethod
    def of(cls, spend: np.ndarray, response: np.ndarray, controls: np.ndarray, max_lag: int) -> Series:
        rows = np.flatnonzero(~np.isnan(response) & (np.arange(len(spend)) >= max_lag))
        given = np.column_stack([np.ones(len(rows)), controls[rows]])
        basis = orth(given / np.abs(given).max(0).clip(1e-300))
        left = response[rows] - basis @ (basis.T @ response[rows])
        unit = float(left.std()) or 1.0
        level = float(response[rows].mean() / unit) if response[rows].min() >= 0 else 1e9
        scaled, fitted, orthonormal = (
            torch.tensor(array, dtype=torch.float32) for array in (spend / spend.std(), left / unit, basis)
        )
        return cls(scaled, torch.tensor(rows), fitted, orthonormal, max_lag, float(spend.std()), unit, level)

    @property
    def lags(self) -> Tensor:
        """[lag, row]."""
        return lagged(self.spend, self.max_lag + 1)[:, self.rows]

    def missed(self, predicted: Tensor) -> Tensor:
        """[..., row]: the error that is left once the controls have taken their share."""
        return self.response - predicted + predicted @ self.controls @ self.controls.T


def held_out_errors(series: Series) -> np.ndarray:
    """[maximum lag, row]: squared errors, on stretches that the fit did not see, up to the series' own lag."""
    controls = series.controls.double().numpy()
    columns = torch.cat([series.lags.T, series.response[:, None]], 1).double().numpy()
    squares = np.zeros((series.max_lag + 1, len(columns)))
    for held in np.array_split(np.arange(len(columns)), FOLDS):
        seen = np.delete(np.arange(len(columns)), held)
        left = columns - controls @ np.linalg.lstsq(controls[seen], columns[seen])[0]
        for lag in range(len(squares)):
            weights = nnls(left[seen, : lag + 1], left[seen, -1])[0]  # a negative weight is no carry-over
            squares[lag, held] = (left[held, -1] - left[held, : lag + 1] @ weights) ** 2
    return squares * series.response_unit**2


def shortest_good_lag(squares: np.ndarray) -> int:
    """The shortest whose held-out error is within a standard error of the best. The very best is often luck."""
    excess = squares - squares[squares.mean(1).argmin()]
    return int(np.argmax(excess.mean(1) <= excess.std(1) / np.sqrt(squares.shape[1])))

"""How close predictions are."""

import numpy as np


def wmape(actual: np.ndarray, predicted: np.ndarray) -> float:
    """Absolute error over the absolute KPI, which a week of zero cannot make infinite."""
    return float(np.abs(actual - predicted).sum() / (np.abs(actual).sum() or np.nan))


def nrmse(actual: np.ndarray, predicted: np.ndarray) -> float:
    """Root mean squared error over the KPI's range."""
    return float(np.sqrt(np.mean((actual - predicted) ** 2)) / (np.ptp(actual) or np.nan))

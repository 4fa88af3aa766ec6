"""Refit on the past alone, Prophet included, and forecast weeks that the fit has not seen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixplan.history import MIN_WEEKS, YEAR, History
from mixplan.judging.scores import nrmse, wmape
from mixplan.model.engines import fit_models
from mixplan.model.fitted import Model
from mixplan.schemas.problems import InputError

Fitter = Callable[[list[History]], list[Model]]


@dataclass(frozen=True, eq=False)
class Backtest:
    weeks: pd.DataFrame  # fold, week, actual, predicted, predicted_low, predicted_high, naive

    @property
    def scores(self) -> pd.DataFrame:
        """One row. The naive forecast is the same week a year earlier, or else the last week seen."""
        actual, predicted, naive = (self.weeks[name].to_numpy() for name in ("actual", "predicted", "naive"))
        scores = {
            "folds": self.weeks["fold"].nunique(),
            "weeks": len(actual),
            "wmape": wmape(actual, predicted),
            "nrmse": nrmse(actual, predicted),
            "coverage": self.weeks["actual"].between(self.weeks["predicted_low"], self.weeks["predicted_high"]).mean(),
            "naive_wmape": wmape(actual, naive),
            "naive_nrmse": nrmse(actual, naive),
        }
        return pd.DataFrame([scores])


def backtest(histories: list[History], folds: int, weeks: int, fit: Fitter = fit_models) -> list[Backtest]:
    """For one market, or for pooled regions. The scored weeks' spend and context are known; their KPI is not."""
    if folds < 1 or not 1 <= weeks <= YEAR:
        raise InputError(f"A backtest needs at least one fold, of 1 to {YEAR} weeks.")
    last = min(history.weeks[history.fitted][-1] for history in histories)
    parts: list[list[pd.DataFrame]] = [[] for _ in histories]
    for fold in range(folds):
        cuts = [int((history.weeks <= last).sum()) - (fold + 1) * weeks for history in histories]
        if any(history.fitted[: max(cut, 0)].sum() < MIN_WEEKS for history, cut in zip(histories, cuts, strict=True)):
            break
        models = fit([history.head(cut) for history, cut in zip(histories, cuts, strict=True)])
        for earlier_folds, history, model in zip(parts, histories, models, strict=True):
            earlier_folds.insert(0, _scored_weeks(history, model, weeks).assign(fold=fold + 1))
    if not parts[0]:
        raise InputError(f"A backtest of {weeks} weeks needs at least {MIN_WEEKS + weeks} weeks of data.")
    return [Backtest(pd.concat(scored, ignore_index=True)) for scored in parts]


def _scored_weeks(history: History, model: Model, weeks: int) -> pd.DataFrame:
    """The weeks after those that the model has seen."""
    cut = len(model.history.weeks)
    frame, scored = history.frame.iloc[: cut + weeks].copy(), np.arange(cut, cut + weeks)
    frame.loc[frame.index[cut:], history.settings.data.kpi] = np.nan
    seen = pd.Series(history.kpi[:cut]).ffill().to_numpy()
    columns = {
        "week": history.weeks[scored],
        "actual": history.kpi[scored],
        **model.forecast(frame).columns("predicted", scored),
        "naive": seen[np.where(scored >= YEAR, scored - YEAR, cut - 1)],
    }
    return pd.DataFrame(columns)[history.fitted[scored]]

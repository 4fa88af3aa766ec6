"""Search each channel's shapes, and the penalty, with Prophet's components as regressors."""

import math

import numpy as np
import optuna
import torch

from mixplan.history import History
from mixplan.model import effects, equation
from mixplan.model.baseline.context import context_matrix, context_signs
from mixplan.model.baseline.decompose import decompose
from mixplan.model.effect import Channel, Media, Parameter, channel_settings
from mixplan.model.follows_sales import follows_sales
from mixplan.model.inputs import Inputs, typical_exposure
from mixplan.model.ridge.regression import Regression
from mixplan.schemas.settings import BASELINE_PARTS

PENALTY = (1e-4, 1.0)  # per week: from next to none, to enough to shrink a channel away
SCORED_SHARE = 1 / 3  # of the fitted weeks at most, over all splits

Trial = dict[str, float]


class ShapeSearch:
    """Scores shapes and a penalty on time-series splits. Each split has its own Prophet, fitted to its past."""

    def __init__(self, history: History) -> None:
        self.inputs, rows = Inputs.of(history, dtype=torch.float64), np.flatnonzero(history.fitted)
        self.kpi = history.kpi / history.kpi[rows].std()
        self.follows_sales = follows_sales(history)
        self.channels = channel_settings(history.settings, "geometric")
        channels = [
            Channel(*pair, len(history.weeks))
            for pair in zip(self.channels, typical_exposure(self.inputs.exposure), strict=True)
        ]
        self.ranges = {"penalty": PENALTY}
        self.parameters: list[Parameter] = []
        for line, channel in enumerate(channels):
            spans = {_key(parameter.name, line): parameter.search(channel) for parameter in effects.parameters()}
            self.ranges |= {key: span for key, span in spans.items() if span}
        for effect in effects.EFFECTS:  # one with nothing to search is left out
            if any(parameter.search(channel) for parameter in effect.parameters for channel in channels):
                self.parameters += effect.parameters

        search = history.settings.model.ridge
        length = max(1, min(search.split_weeks, int(len(rows) * SCORED_SHARE / search.splits)))
        self.splits = []
        for first in range(len(rows) - search.splits * length, len(rows), length):
            past, scored = history.head(int(rows[first - 1]) + 1), rows[first : first + length]
            context = context_matrix(past, history.frame.iloc[: scored[-1] + 1])
            self.splits.append((Regression.of(*_baseline_terms(past, context), rows[:first]), scored))

    def media(self, trial: Trial) -> Media:
        """One draw, with ceilings of one."""
        defaults = {parameter.name: parameter.neutral for parameter in self.parameters} | {"ceiling": 1.0}
        lines = range(len(self.channels))
        values = [[trial.get(_key(name, line), default) for line in lines] for name, default in defaults.items()]
        tensors = torch.tensor(values, dtype=torch.float64)[..., None, None]
        return Media(self.channels, dict(zip(defaults, tensors, strict=True)))

    def regressors(self, trial: Trial) -> np.ndarray:
        """[week, channel]. A channel that follows sales gets no credit."""
        return np.where(self.follows_sales, 0, equation.contributions(self.media(trial), self.inputs)[:, 0].numpy().T)

    def error(self, trial: Trial) -> float:
        """Mean RMSE over the splits, in the KPI's standard deviations."""
        regressors = self.regressors(trial)
        misses = [
            regression.missed(regressors, self.kpi, trial["penalty"], scored) for regression, scored in self.splits
        ]
        errors = [math.sqrt(missed @ missed / len(missed)) for missed in misses]
        return round(sum(errors) / len(errors), 7)  # so that the KPI's units cannot reorder near ties

    def run(self, sampler: optuna.samplers.BaseSampler, trials: int) -> optuna.Study:
        def objective(trial: optuna.Trial) -> float:
            return self.error({name: trial.suggest_float(name, *span, log=True) for name, span in self.ranges.items()})

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=sampler)
        study.optimize(objective, trials)
        return study


def _key(parameter: str, line: int) -> str:
    """Under which Optuna knows one line's parameter."""
    return f"{parameter} {line}"


def _baseline_terms(history: History, context: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The terms [week, term], and the sign that each must have."""
    decomposition = decompose(history)
    parts = [decomposition.component(part)[: len(context)] / np.nanstd(history.kpi) for part in BASELINE_PARTS]
    calendar = np.column_stack([np.ones(len(context)), *parts])
    return np.column_stack([calendar, context]), np.pad(context_signs(history), (calendar.shape[1], 0))

"""Refit the shapes, the ceilings and Prophet's weights on many resamples, so that intervals carry all three.

Prophet's priors enter as further rows of the regression, one for each term, in which a weight is observed to be zero.
A resample adds blocks of the fit's misses to the weeks, and noise of the same size to those rows.
"""

import math

import numpy as np
import optuna
import torch
from scipy.special import expit

from mixplan.history import History
from mixplan.model.baseline.context import context_matrix, context_signs
from mixplan.model.baseline.decompose import Decomposition
from mixplan.model.baseline.fitted import Baseline
from mixplan.model.baseline.prior import MOST_AUTOCORRELATION
from mixplan.model.effect import Media
from mixplan.model.fitted import Evidence, Model
from mixplan.model.ridge.regression import NEGLIGIBLE, Regression
from mixplan.model.ridge.search import ShapeSearch

RESAMPLES, BLOCK = 1000, 8  # weeks in a block
CANDIDATES = 40  # trials of the search, among whose shapes each resample chooses for each channel
SWEEPS = 3  # over the channels, in choosing them
LEAST_CEILING_SD = 1.0  # that the penalty may amount to as a prior, in the KPI's standard deviations
WORKING_LOG_ODDS = math.log(8)  # that a channel does something. The data add to them as Schwarz's criterion says
NOISE_ROUNDS = 3  # in which the noise and the weights are estimated in turn


def fit(histories: list[History], decompositions: list[Decomposition], seed: int) -> list[Model]:
    (history,), (decomposition,) = histories, decompositions
    search = ShapeSearch(history)
    study = search.run(optuna.samplers.CmaEsSampler(seed=seed), history.settings.model.ridge.trials)
    # Early trials range widely and late ones hardly differ, so more of the early ones are kept.
    kept = np.unique((np.linspace(0, 1, CANDIDATES) ** 3 * (len(study.trials) - 1)).astype(int))
    trials = [study.best_params, *(trial.params for trial in np.array(study.trials)[kept])]
    candidates = np.array([search.regressors(trial) for trial in trials])
    refit = Refit(history, decomposition, candidates, study.best_params["penalty"])
    chosen, ceilings, weights = refit.on_resamples(np.random.default_rng(seed))

    shapes, lines = [search.media(trial).parameters for trial in trials], torch.arange(len(search.channels))[:, None]
    draws = {name: torch.cat([shape[name] for shape in shapes], 1)[lines, chosen.T].float() for name in shapes[0]}
    media = Media(search.channels, draws).having(ceiling=torch.tensor(ceilings.T[..., None], dtype=torch.float32))
    memory = np.nan_to_num(np.corrcoef(refit.missed[1:], refit.missed[:-1])[0, 1])
    baseline = Baseline(
        calendar=decomposition.terms.astype(np.float32),
        parts=decomposition.parts,
        mean=weights.mean(0),
        weights=weights.astype(np.float32),
        noise_by_week=np.full(len(decomposition.terms), refit.noise),
        noise_by_draw=np.ones(RESAMPLES),
        autocorrelation=float(np.clip(memory, -MOST_AUTOCORRELATION, MOST_AUTOCORRELATION)),
    )
    return [Model(history, media, baseline, Evidence())]


class Refit:
    """`candidates` are regressors, [candidate, week, channel], and the first is the search's best."""

    def __init__(self, history: History, decomposition: Decomposition, candidates: np.ndarray, penalty: float) -> None:
        context, kpi = context_matrix(history, history.frame), history.kpi[history.fitted]
        terms = np.column_stack([decomposition.terms[: len(context)], context])[history.fitted]
        signs = np.pad(context_signs(history), (len(decomposition.scales), 0))
        prior_rows = np.eye(len(decomposition.scales), terms.shape[1]) / decomposition.scales[:, None]
        self.weeks, self.kpi = len(kpi), np.pad(kpi, (0, len(prior_rows)))
        self.candidates = np.pad(candidates[:, history.fitted], ((0, 0), (0, len(prior_rows)), (0, 0)))
        self.noise = float(kpi.std())
        for _ in range(NOISE_ROUNDS):
            # The search may shrink channels away, which can help a forecast but leaves intervals beside the truth.
            self.penalty = min(penalty * len(kpi), (self.noise / (LEAST_CEILING_SD * kpi.std())) ** 2) / len(self.kpi)
            self.regression = Regression.of(
                np.vstack([terms, self.noise * prior_rows]), signs, np.arange(len(self.kpi))
            )
            missed = self.regression.missed(self.candidates[0], self.kpi, self.penalty, np.arange(len(kpi)))
            # A fit's own misses are too small by the share of the weeks that its terms have used up.
            used = np.trace(self.regression.inverse[:, : len(kpi)] @ terms[:, signs == 0]) + candidates.shape[2]
            self.missed = missed * math.sqrt(len(kpi) / max(len(kpi) - used, 1))
            self.noise = float(self.missed.std() + NEGLIGIBLE * kpi.std())

    def on_resamples(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The chosen candidates and the ceilings, [resample, channel], and the baseline's weights, [resample, term]."""
        starts = random.integers(self.weeks, size=(RESAMPLES // 2, math.ceil(self.weeks / BLOCK), 1))
        blocks = (starts + np.arange(BLOCK)).reshape(len(starts), -1)[:, : self.weeks] % self.weeks
        of_priors = self.noise * random.standard_normal((len(starts), len(self.kpi) - self.weeks))
        shocks = np.column_stack([self.missed[blocks], of_priors])
        resamples = self.kpi + np.stack([shocks, -shocks], 1).reshape(RESAMPLES, -1)  # in pairs, which steadies means
        # Each takes the shapes of another, since shapes that were chosen for its own noise would flatter it.
        chosen, evidence = self._best_shapes(np.roll(resamples, 2, 0))
        works = random.random(chosen.shape) < expit(evidence / 2 - math.log(self.weeks) / 2 + WORKING_LOG_ODDS)
        channels = np.arange(self.candidates.shape[2])
        fits = [
            self.regression.solve(self.candidates[shapes, :, channels].T * is_working, kpi, self.penalty)
            for shapes, is_working, kpi in zip(chosen, works, resamples, strict=True)
        ]
        ceilings, weights = map(np.array, zip(*fits, strict=True))
        return chosen, ceilings, weights

    def _best_shapes(self, resamples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each channel in turn takes the candidate that explains most of what the others leave.

        Returns it and the squares that it explains, over the noise's variance. Both are [resample, channel].
        """
        left = self.regression.unexplained(resamples.T).T
        by_channel = self.regression.unexplained(self.candidates.T).swapaxes(1, 2)  # [channel, candidate, row]
        chosen, explained = np.zeros((len(by_channel), RESAMPLES), int), np.zeros((len(by_channel), RESAMPLES))
        ceilings = np.tile(self.regression.solve(self.candidates[0], self.kpi, self.penalty)[0][:, None], RESAMPLES)
        left -= ceilings[:, 0] @ by_channel[:, 0]
        for channel in [*range(len(by_channel))] * SWEEPS:
            candidates = by_channel[channel]
            left += ceilings[channel, :, None] * candidates[chosen[channel]]
            pull, stiffness = (left @ candidates.T).clip(0), np.square(candidates).sum(1) + self.penalty * len(self.kpi)
            squares = pull**2 / stiffness
            chosen[channel], explained[channel] = squares.argmax(1), squares.max(1)
            ceilings[channel] = (pull / stiffness)[np.arange(RESAMPLES), chosen[channel]]
            left -= ceilings[channel, :, None] * candidates[chosen[channel]]
        return chosen.T, explained.T / self.noise**2

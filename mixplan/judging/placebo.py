"""Does real spend explain the KPI better than the same spend moved in time?

Nothing here has been fitted to the real spend, so that it has no head start: the baseline is learned without media,
and every channel gets the same two shapes. With both baseline and effects Gaussian, the evidence for media is

    log Normal(KPI; terms @ mean, baseline + terms diag(sd^2) terms') - log Normal(KPI; 0, baseline)
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.signal import lfilter
from scipy.special import logsumexp

from mixplan.history import History
from mixplan.model.baseline.decompose import Decomposition
from mixplan.model.baseline.learning import Learned, learn
from mixplan.model.baseline.prior import BaselinePrior
from mixplan.model.baseline.terms import Terms
from mixplan.model.inputs import telling_exposure

MOST_PLACEBOS, LEAST_MOVE = 100, 6  # weeks, by which little of a true effect is left
RETENTIONS = (0.2, 0.6)
MEDIA_SHARES = (0.03, 0.08, 0.2, 0.5)  # of the KPI, each as likely as the others
SPREAD = 1.0  # of a term's weight, over its mean
LEARNING = (15, 8)  # iterations of the baseline's optimiser, in each round


@dataclass(frozen=True)
class Placebo:
    as_good: float  # the share of placebos that explain the KPI as well as the real spend
    log_evidence: float  # for the real spend, against no effect at all
    count: int


def placebo(histories: list[History], decompositions: list[Decomposition]) -> Placebo:
    """All channels, and all pooled regions, move together, which keeps their relation to each other."""
    weeks = min(len(history.weeks) for history in histories)
    moves = np.unique(np.linspace(LEAST_MOVE, weeks - LEAST_MOVE, MOST_PLACEBOS).astype(int))
    by_region = [_log_evidence(*pair, [0, *moves]) for pair in zip(histories, decompositions, strict=True)]
    real, *moved = logsumexp(np.sum(by_region, 0), axis=1) - np.log(len(MEDIA_SHARES))
    return Placebo(float(np.mean(np.array(moved) >= real)), float(real), len(moves))


def _log_evidence(history: History, decomposition: Decomposition, moves: list[int]) -> np.ndarray:
    """[move, media share]."""
    terms = Terms.of(history, decomposition)
    kpi, baseline = (
        torch.tensor((history.kpi[terms.rows] - terms.centre) / terms.unit),
        Learned.start(BaselinePrior(terms)),
    )
    for iterations in LEARNING:
        baseline = learn(baseline, kpi, torch.zeros(()), iterations)
    whitener = baseline.whitener().numpy()
    media = _usual_effects(history) * np.abs(history.kpi[terms.rows]).mean() / terms.unit
    whitened, evidence = kpi.numpy() @ whitener, []
    for move in moves:
        moved = np.roll(media, move, 1)[:, terms.rows]
        moved = (moved - moved.mean(1, keepdims=True)) @ whitener
        # On these axes the weights are independent, so that each adds a term of its own.
        sizes, axes = np.linalg.eigh(moved @ moved.T)
        share = np.array(MEDIA_SHARES)[:, None]
        left = whitened - share * moved.sum(0)
        pull, growth = SPREAD * share * (left @ moved.T @ axes), 1 + (SPREAD * share) ** 2 * sizes.clip(0)
        evidence.append((whitened @ whitened - (left**2).sum(1) + (pull**2 / growth - np.log(growth)).sum(1)) / 2)
    return np.array(evidence)


def _usual_effects(history: History) -> np.ndarray:
    """[term, week]: each paid channel with each retention, as large as its spend. They average one in all."""
    exposure, spend = telling_exposure(history)[: len(history.paid)], history.spend.sum(1)
    effects = np.sqrt([lfilter([1], [1, -retention], exposure) for retention in RETENTIONS])
    effects *= (spend / spend.sum())[:, None] / effects.mean(-1, keepdims=True).clip(np.finfo(float).tiny)
    return np.vstack([*effects]) / len(RETENTIONS)

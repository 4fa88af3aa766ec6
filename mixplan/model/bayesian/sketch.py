"""A quick Gaussian sketch of the posterior, in which the baseline's scales are learned. It uses no random numbers.

About a position, what media leave of the KPI is taken to be linear in the sampled values:

    residual(position + change) = residual + change @ jacobian

Then the best change is that of a least-squares problem, and media's uncertainty is one more covariance. Gauss-Newton
steps for media alternate with learning the baseline, with that uncertainty integrated out.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from mixplan.model.baseline.learning import Learned, learn
from mixplan.model.baseline.prior import BaselinePrior
from mixplan.model.bayesian.likelihood import BATCH, Likelihood
from mixplan.model.inference.posterior import Gaussian, Sites

LEARNING = (15, 10, 8, 8)  # iterations of the baseline's optimiser in each round. Later ones start near their answer
STEPS = 2  # of Gauss-Newton, in each round
STEP_LENGTHS = (1.0, 0.7, 0.5, 0.3, 0.15, 0.05, 0.0)
NUDGE = 0.05  # prior standard deviations on either side, over which slopes are measured


@dataclass(frozen=True, eq=False)
class Linear:
    """Values that are observed to be zero, give or take their noise."""

    residual: Tensor  # [observation]
    jacobian: Tensor  # [dimension, observation]


@dataclass(frozen=True, eq=False)
class Sketch:
    baselines: list[Learned]
    media: Gaussian  # about the most likely position


def sketch(likelihood: Likelihood, priors: list[BaselinePrior], rounds: tuple[int, ...] = LEARNING) -> Sketch:
    problem = LeastSquares(likelihood)
    baselines, position = [Learned.start(prior) for prior in priors], torch.zeros(problem.sites.dimensions).double()
    for iterations in rounds:
        parts = problem.linearised(position)
        baselines = _relearned(baselines, position, parts, iterations)
        whiteners = _whiteners(baselines, parts)
        for step in range(STEPS):
            parts = problem.linearised(position) if step else parts
            change, covariance = _solve(position, parts, whiteners)
            position = problem.best_along(position, change, whiteners)
    return Sketch(baselines, Gaussian(position, covariance))


def refined(likelihood: Likelihood, start: Sketch) -> Tensor:
    """The most likely position under a likelihood with more lift tests, and the same baseline."""
    problem, position = LeastSquares(likelihood), start.media.mean
    for _ in range(STEPS * len(LEARNING)):
        parts = problem.linearised(position)
        whiteners = _whiteners(start.baselines, parts)
        position = problem.best_along(position, _solve(position, parts, whiteners)[0], whiteners)
    return position


def with_typical_weeks(guess: Gaussian, sites: Sites) -> Gaussian:
    """Where chains should start. A national week's effect is a common scale times a value of its own.

    The most likely position has a large scale and tiny values, but nearly all of the posterior has values of the usual
    size. Chains would take long to get there, so size is traded between the two, which leaves every effect as it is.
    """
    if "national_weeks" not in sites.priors:
        return guess
    weeks, scale = sites.places("national_weeks"), sites.places("national_shock")
    stretch = torch.ones_like(guess.mean)
    stretch[weeks] = factor = (guess.mean.square() + guess.covariance.diag())[weeks].mean().rsqrt()
    mean = guess.mean * stretch
    mean[scale] -= factor.log() / sites.priors["national_shock"].scale
    return Gaussian(mean, guess.covariance * stretch.outer(stretch))


class LeastSquares:
    """Its parts are each region's fitted weeks, and then the lift tests."""

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood, self.sites = likelihood, Sites(likelihood.priors.sites)

    def residuals(self, positions: Tensor) -> list[Tensor]:
        """[position, observation] of each part."""
        batches = [self.likelihood.misses(self.sites.values(batch)) for batch in positions.float().split(BATCH)]
        return [torch.cat(part).double() for part in zip(*batches, strict=True)]

    def linearised(self, position: Tensor) -> list[Linear]:
        nudges = NUDGE * torch.eye(len(position))
        found = self.residuals(torch.cat([position[None], position + nudges, position - nudges]))
        parts = (part.split([1, len(position), len(position)]) for part in found)
        return [Linear(here[0], (up - down) / (2 * NUDGE)) for here, up, down in parts]

    def best_along(self, position: Tensor, change: Tensor, whiteners: list[Tensor]) -> Tensor:
        positions = position + torch.tensor(STEP_LENGTHS)[:, None] * change
        whitened = [part @ whitener for part, whitener in zip(self.residuals(positions), whiteners, strict=True)]
        return positions[torch.cat([positions, *whitened], 1).square().sum(1).nan_to_num(torch.inf).argmin()]


def _whiteners(baselines: list[Learned], parts: list[Linear]) -> list[Tensor]:
    """Each times its transpose is the inverse of a part's covariance."""
    return [*(baseline.whitener() for baseline in baselines), torch.eye(len(parts[-1].residual)).double()]


def _solve(position: Tensor, parts: list[Linear], whiteners: list[Tensor]) -> tuple[Tensor, Tensor]:
    """The change that leads to the linear problem's mean, and that problem's covariance."""
    precision, pull = torch.eye(len(position)).double(), -position
    for part, whitener in zip(parts, whiteners, strict=True):
        jacobian = part.jacobian @ whitener
        precision, pull = precision + jacobian @ jacobian.T, pull - jacobian @ (part.residual @ whitener)
    covariance = torch.cholesky_inverse(torch.linalg.cholesky(precision))
    return covariance @ pull, covariance


def _relearned(baselines: list[Learned], position: Tensor, parts: list[Linear], iterations: int) -> list[Learned]:
    """Each from what the prior, the lift tests and the other regions say of its media.

    A region's own weeks are taken out of the posterior again. With `known` the covariance of its residual there:
        unknown  = (identity - known precision)^-1 known
        residual = mean + unknown precision mean
    """
    whiteners, relearned = _whiteners(baselines, parts), []
    change, covariance = _solve(position, parts, whiteners)
    for baseline, part, whitener in zip(baselines, parts, whiteners, strict=False):
        precision, known = whitener @ whitener.T, part.jacobian.T @ covariance @ part.jacobian
        unknown = torch.linalg.solve(torch.eye(len(known)) - known @ precision, known)
        mean = part.residual + change @ part.jacobian
        relearned.append(learn(baseline, mean + unknown @ precision @ mean, (unknown + unknown.T) / 2, iterations))
    return relearned

"""Learn the baseline's hyperparameters, steps and stray weeks from what media leave unexplained."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import Bounds, minimize
from torch import Tensor

from mixplan.model.baseline.gaussian import Conditional, Whitening, surprise_and_gradient
from mixplan.model.baseline.prior import BaselinePrior, Hyper
from mixplan.model.baseline.surprises import Surprises, find_surprises

FURTHEST = 4  # prior standard deviations that a hyperparameter may go
# Roughly how many times narrower than its prior the data make each. The optimiser needs few steps in these units.
SHARPNESS = {
    "noise": 25.0,
    "autocorrelation": 5.0,
    "flexibility": 3.0,
    "season": 5.0,
    "season_decay": 4.0,
    "holidays": 3.0,
}
USUAL_SHARPNESS = 1.5


@dataclass(frozen=True, eq=False)
class Learned:
    """One market's baseline prior, at the hyperparameters and surprises that have been learned so far."""

    prior: BaselinePrior
    position: Tensor
    surprises: Surprises

    @classmethod
    def start(cls, prior: BaselinePrior) -> Learned:
        position = torch.zeros(sum(prior.sizes.values()), dtype=torch.float64)
        return cls(prior, position, Surprises.none(len(prior.terms.rows)))

    @property
    def hyper(self) -> Hyper:
        return self.prior.hyperparameters(self.position)

    def whitener(self) -> Tensor:
        """[fitted week, fitted week]. Times its transpose, it is the inverse of the covariance."""
        factor = torch.linalg.cholesky(self.prior.covariance(self.hyper, self.surprises), upper=True)
        return torch.linalg.solve_triangular(factor, torch.eye(len(factor), dtype=factor.dtype), upper=True)

    def whitening(self) -> Whitening:
        prior, hyper = self.prior, self.hyper
        flexible = (prior.fitted_terms(hyper) * prior.term_scales(hyper))[:, prior.is_flexible]
        return Whitening.of(prior.covariance(hyper, self.surprises, flexibility=0.0), flexible)

    def weights(self, scale: Tensor, flexibility: Tensor) -> Conditional:
        """Of the prior's terms and then of each step, at the sampled scales, which are [draw, 1]."""
        prior, hyper, whitening, has_step = self.prior, self.hyper, self.whitening(), self.surprises.step > 0
        step_sd = self.surprises.step[has_step].sqrt().expand(len(scale), -1)
        return Conditional(
            terms=torch.cat([prior.fitted_terms(hyper), prior.steps[:, has_step]], 1),
            prior_sd=scale * torch.cat([prior.term_scales(hyper, flexibility), step_sd], 1),
            noise_factor=torch.linalg.cholesky(prior.noise_covariance(hyper, self.surprises)),
            scale=scale,
            rotation=whitening.rotation,
            variance=whitening.variance(scale, flexibility),
        )


def sharpness_of(prior: BaselinePrior) -> np.ndarray:
    return np.repeat([SHARPNESS.get(name, USUAL_SHARPNESS) for name in prior.sizes], list(prior.sizes.values()))


def learn(start: Learned, residual: Tensor, unknown: Tensor, iterations: int) -> Learned:
    """From the KPI less media's mean, [fitted week], and from the covariance of media, which is `unknown`."""
    prior, sharpness = start.prior, sharpness_of(start.prior)

    def cost(stretched: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = negative_log_posterior(start, stretched / sharpness, residual, unknown)
        return value, gradient / sharpness

    bounds, options = Bounds(-FURTHEST * sharpness, FURTHEST * sharpness), {"maxiter": iterations, "gtol": 0.1}
    found = minimize(cost, start.position.numpy() * sharpness, jac=True, bounds=bounds, options=options)
    position = torch.tensor(found.x / sharpness)
    hyper = prior.hyperparameters(position)
    unsurprised = prior.covariance(hyper, Surprises.none(len(residual))) + unknown
    noise = prior.noise_scale(hyper)[prior.terms.rows].square()
    return Learned(prior, position, find_surprises(unsurprised, prior.steps, noise, residual, start.surprises))


def negative_log_posterior(
    learned: Learned, position: np.ndarray, residual: Tensor, unknown: Tensor
) -> tuple[float, np.ndarray]:
    """Of a position, with its gradient. Autograd only carries the closed form back from the covariance."""
    free = torch.tensor(position, requires_grad=True)
    covariance = learned.prior.covariance(learned.prior.hyperparameters(free), learned.surprises) + unknown
    value, by_covariance = surprise_and_gradient(covariance.detach(), residual)
    (gradient,) = torch.autograd.grad((covariance * by_covariance).sum(), free)
    return float(value) + position @ position / 2, gradient.numpy() + position

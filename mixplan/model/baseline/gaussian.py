"""The algebra of `residual = terms @ weights + noise` when weights and noise are Gaussian."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


def surprise_and_gradient(covariance: Tensor, residual: Tensor) -> tuple[Tensor, Tensor]:
    """The negative log density of a residual, less a constant, and its gradient in the covariance.

    With precision = covariance^-1, and solved = precision @ residual:
        value    = (log det covariance + residual' solved) / 2
        gradient = (precision - solved solved') / 2
    """
    factor = torch.linalg.cholesky(covariance)
    precision = torch.cholesky_inverse(factor)
    solved = precision @ residual
    return factor.diag().log().sum() + solved @ residual / 2, (precision - torch.outer(solved, solved)) / 2


@dataclass(frozen=True, eq=False)
class Whitening:
    """One rotation that makes a whole family of covariances diagonal, so that two scales are cheap to sample.

    covariance = scale^2 x (rigid + flexibility^2 x flexible flexible')
    rotation covariance rotation' = diag(scale^2 x (1 + flexibility^2 x spectrum))
    """

    rotation: Tensor  # [week, week]
    spectrum: Tensor  # [week]

    @classmethod
    def of(cls, rigid: Tensor, flexible: Tensor) -> Whitening:
        """`flexible` is [week, term]. First make `rigid` the identity, then turn to the axes of what is left."""
        factor = torch.linalg.cholesky(rigid)
        inverse = torch.linalg.solve_triangular(factor, torch.eye(len(factor), dtype=factor.dtype), upper=False)
        whitened = inverse @ flexible
        spectrum, axes = torch.linalg.eigh(whitened @ whitened.T)
        return cls(axes.T @ inverse, spectrum.clamp_min(0))

    def variance(self, scale: Tensor, flexibility: Tensor) -> Tensor:
        """[draw, week] of the rotated residual, from [draw, 1] each."""
        return scale.square() * (1 + flexibility.square() * self.spectrum)


class WhitenedDensity(torch.autograd.Function):
    """The log density of rotated residuals [..., week], less a constant. The two log scales are [..., 1].

        variance = 1 + flexibility^2 x spectrum
        density  = -sum(rotated^2 / variance) / (2 scale^2) - sum(log variance) / 2 - weeks x log scale

    The sampler asks for the gradient a thousand times, and written out it takes a third of autograd's steps.
    """

    @staticmethod
    def forward(
        context: Any, rotated: Tensor, log_scale: Tensor, log_flexibility: Tensor, spectrum: Tensor, weeks: Tensor
    ) -> Tensor:
        flexible = (2 * log_flexibility).exp() * spectrum
        variance = flexible + 1
        solved = (rotated / variance).mul_((-2 * log_scale).exp())
        squares = solved * rotated
        sum_of_squares = squares.sum(-1, keepdim=True)
        by_flexibility = squares.sub_(1).mul_(flexible.div_(variance)).sum(-1, keepdim=True)
        context.save_for_backward(solved, sum_of_squares - weeks, by_flexibility)
        return (-(sum_of_squares + variance.log_().sum(-1, keepdim=True)) / 2 - weeks * log_scale)[..., 0]

    @staticmethod
    def backward(context: Any, by_density: Tensor) -> tuple[Tensor | None, ...]:
        solved, by_scale, by_flexibility = context.saved_tensors
        outer = by_density[..., None]
        return solved * -outer, by_scale * outer, by_flexibility * outer, None, None


@dataclass(frozen=True, eq=False)
class Conditional:
    """The weights, given a residual. Each draw has its own scales."""

    terms: Tensor  # [week, term]
    prior_sd: Tensor  # [draw, term]
    noise_factor: Tensor  # [week, week]; times its transpose and scale^2, the noise's covariance
    scale: Tensor  # [draw, 1]
    rotation: Tensor
    variance: Tensor  # [draw, week], so that covariance^-1 = rotation' diag(1 / variance) rotation

    def mean(self, residuals: Tensor) -> Tensor:
        """[draw, term]: diag(prior_sd^2) terms' covariance^-1 residual."""
        return self.prior_sd.square() * ((residuals @ self.rotation.T / self.variance) @ (self.rotation @ self.terms))

    def draw(self, residuals: Tensor, random: torch.Generator) -> Tensor:
        """Matheron's rule: draw weights and noise from the prior, and correct the weights by what those miss."""
        weights = self.prior_sd * torch.randn(self.prior_sd.shape, generator=random)
        noise = (self.scale * torch.randn(residuals.shape, generator=random)) @ self.noise_factor.T
        return weights + self.mean(residuals - weights @ self.terms.T - noise)

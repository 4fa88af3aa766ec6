"""A posterior, written once as Pyro priors and a likelihood, for either sampler."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyro
import torch
from pyro.distributions import Normal
from torch import Tensor

Values = dict[str, Tensor]  # by site, each [draw, size]


def normal(rows: Sequence[tuple[float, float]]) -> Normal:
    """A site's prior, from the mean and standard deviation of each of its elements."""
    mean, sd = torch.tensor(rows, dtype=torch.float32).reshape(-1, 2).T
    return Normal(mean, sd)


def prior_values(priors: Mapping[str, Normal], draws: int, random: torch.Generator) -> Values:
    return {
        name: prior.loc + prior.scale * torch.randn(draws, len(prior.loc), generator=random)
        for name, prior in priors.items()
    }


@dataclass(frozen=True)
class Sites:
    """Every site is a vector with a Normal prior: constrained quantities are transforms of these."""

    priors: dict[str, Normal]

    @cached_property
    def _joined(self) -> Normal:
        priors = self.priors.values()
        return Normal(torch.cat([prior.loc for prior in priors]), torch.cat([prior.scale for prior in priors]))

    @cached_property
    def _sizes(self) -> list[int]:
        return [len(prior.loc) for prior in self.priors.values()]

    @property
    def dimensions(self) -> int:
        return sum(self._sizes)

    def places(self, name: str) -> Tensor:
        """Of a site's elements in a position."""
        return torch.arange(self.dimensions).split(self._sizes)[[*self.priors].index(name)]

    def values(self, position: Tensor) -> Values:
        """A position is all sites side by side, each standardised by its prior."""
        joined = torch.addcmul(self._joined.loc, self._joined.scale, position)
        return dict(zip(self.priors, joined.split(self._sizes, -1), strict=True))


@dataclass(frozen=True)
class Gaussian:
    """An approximation of a posterior over positions."""

    mean: Tensor  # [dimension]
    covariance: Tensor  # [dimension, dimension]

    @cached_property
    def factor(self) -> Tensor:
        return torch.linalg.cholesky(self.covariance).float()

    def draw(self, count: int, random: torch.Generator) -> Tensor:
        return self.mean.float() + torch.randn(count, len(self.mean), generator=random) @ self.factor.T


@dataclass(frozen=True)
class Posterior(Sites):
    log_likelihood: Callable[[Values], Tensor]
    summaries: Callable[[Values], Tensor]  # [draw, quantity]: the results whose convergence matters
    guess: Gaussian | None = None  # which shortens warm-up
    cells: int = 0  # the size of the largest array that one draw needs

    def pyro_model(self) -> None:
        values = {name: pyro.sample(name, prior.to_event(1))[None] for name, prior in self.priors.items()}
        pyro.factor("observed", self.log_likelihood(values)[0])

    def log_density(self, position: Tensor) -> Tensor:
        return torch.add(self.log_likelihood(self.values(position)), position.square().sum(-1), alpha=-0.5)

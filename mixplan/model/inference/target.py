"""A log density with its gradient, and how the chains that explore it are shared between two cores."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from mixplan.model.equation import CELLS
from mixplan.model.inference.replay import recorded
from mixplan.model.threads import thread_pool

GROUPS = (32, 16, 8, 4)  # chains that move in one batch. The size never depends on the machine, so results do not

LogDensity = Callable[[Tensor], Tensor]  # [chain, dimension] -> [chain]


@dataclass(frozen=True)
class Target:
    evaluate: Callable[[Tensor], tuple[Tensor, ...]]  # a group's positions -> its log densities and gradients
    group: int
    map: Callable[..., Iterator[tuple[Tensor, ...]]] = map

    def by_group(self, work: Callable[..., tuple[Tensor, ...]], *by_chain: Tensor) -> list[Tensor]:
        results = self.map(work, *(tensor.split(self.group) for tensor in by_chain))
        return [torch.cat(parts) for parts in zip(*results, strict=True)]


def with_gradient(density: LogDensity, position: Tensor) -> tuple[Tensor, Tensor]:
    position = position.detach().requires_grad_()
    log_density = density(position)
    (gradient,) = torch.autograd.grad(log_density.sum(), position)
    return log_density.detach(), gradient


@contextmanager
def on_threads(density: LogDensity, dimensions: int, cells: int) -> Iterator[Target]:
    """`cells` is the size of the density's largest array for one chain. A group is as large as stays in the cache."""
    group = next((size for size in GROUPS if size * cells <= CELLS), GROUPS[-1])
    evaluate = recorded(partial(with_gradient, density), torch.zeros(group, dimensions))
    with thread_pool() as pool:
        yield Target(evaluate, group, pool.map)

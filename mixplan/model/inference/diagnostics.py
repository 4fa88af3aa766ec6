"""Draws from a posterior, with the figures that say whether its chains have converged."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from arviz_stats.base import array_stats

from mixplan.model.inference.hmc import SUPERCHAINS
from mixplan.model.inference.posterior import Posterior, Values
from mixplan.model.threads import side_by_side

GOOD_RHAT, GOOD_ESS, GOOD_TAIL_ESS, GOOD_DIVERGENT = 1.01, 1000, 400, 0.02


@dataclass(frozen=True)
class Draws:
    values: Values  # each [draw, size], shuffled so that any leading part is a fair sample
    ess: np.ndarray  # of each summary
    tail_ess: float  # the least over summaries, for the two ends of the 90% interval
    rhat: float  # the worst over summaries and sites
    divergent: float

    @property
    def converged(self) -> bool:
        return has_converged(self.rhat, float(np.nanmin(self.ess)), self.tail_ess, self.divergent)

    def mixed_with(self, other: Draws) -> Draws:
        """Draws of two posteriors in turn, with the worse diagnostics of the two."""
        count = min(len(next(iter(draws.values.values()))) for draws in (self, other))  # a slow fit takes more draws
        pairs = {
            name: torch.stack([draws[:count], other.values[name][:count]], 1) for name, draws in self.values.items()
        }
        return Draws(
            {name: pair.flatten(0, 1)[: len(pair)] for name, pair in pairs.items()},
            np.minimum(self.ess, other.ess),
            min(self.tail_ess, other.tail_ess),
            max(self.rhat, other.rhat),
            max(self.divergent, other.divergent),
        )


def has_converged(rhat: float, ess: float, tail_ess: float, divergent: float) -> bool:
    return rhat < GOOD_RHAT and ess >= GOOD_ESS and tail_ess >= GOOD_TAIL_ESS and divergent < GOOD_DIVERGENT


def diagnose(posterior: Posterior, iterations: list[Values], divergent: float, random: torch.Generator) -> Draws:
    """Each of `iterations` holds all chains. arviz takes [quantity, chain, iteration]."""
    summaries = torch.stack(side_by_side(posterior.summaries, iterations)).permute(2, 1, 0).double().numpy()
    sites = torch.stack([torch.cat([*values.values()], 1) for values in iterations]).permute(2, 1, 0).double().numpy()
    varies = np.ptp(summaries, axis=(1, 2)) > 0  # a channel without spend has nothing to converge to
    watched, chains = np.concatenate([summaries[varies], sites]), sites.shape[1]
    superchains = np.arange(chains) // max(chains // SUPERCHAINS, 1)
    rhat_of = partial(array_stats.rhat_nested, superchain_ids=superchains) if chains > SUPERCHAINS else array_stats.rhat
    rhat = np.concatenate(side_by_side(rhat_of, np.array_split(watched, 2)))
    ess = np.full(len(summaries), np.nan)
    ess[varies] = effective_draws(summaries[varies])
    tail_ess = array_stats.ess(summaries[varies], method="tail", prob=(0.05, 0.95))
    order = torch.randperm(chains * len(iterations), generator=random)
    shuffled = {name: torch.cat([values[name] for values in iterations])[order] for name in posterior.priors}
    return Draws(shuffled, ess, float(tail_ess.min()), float(rhat.max()), divergent)


def effective_draws(draws: np.ndarray) -> np.ndarray:
    """Of [quantity, chain, iteration]: the bulk ESS, or less if the chains' means differ by more than that allows.

    Our chains swing to and fro, which flatters the bulk ESS of a skewed ROI. Many chains show the true error.
    """
    bulk, chains = array_stats.ess(draws), draws.shape[1]
    if chains <= SUPERCHAINS:
        return bulk
    return np.minimum(bulk, chains * draws.var((1, 2)) / draws.mean(2).var(1, ddof=1))

"""The two samplers. Both take the same posterior: ours for speed, and Pyro's NUTS as a reference."""

from functools import partial

import torch
from pyro.infer import MCMC, NUTS

from mixplan.model.inference import hmc
from mixplan.model.inference.diagnostics import GOOD_DIVERGENT, Draws, diagnose
from mixplan.model.inference.posterior import Posterior, Values
from mixplan.model.inference.replay import Function, recorded
from mixplan.model.inference.target import Target, on_threads, with_gradient

DRAWS = 80  # for each batched chain
EXTENSIONS, PLAIN_EXTENSIONS = 3, 2  # in all, and before warm-up is repeated
START_SPREAD = 0.7  # of the prior's; its far tails are slow to leave, and wider than R-hat needs
NUTS_CHAINS, NUTS_WARM_UP, NUTS_DRAWS = 4, 300, 2000
NUTS_DEPTH = 6  # 63 steps, several times what the batched chains need in the same axes


def sample_batched(posterior: Posterior, seed: int) -> Draws:
    """Sample, and double the run while the chains have not converged. Thinning keeps the number of draws."""
    with on_threads(posterior.log_density, posterior.dimensions, posterior.cells) as target:
        return _until_converged(posterior, target, torch.Generator().manual_seed(seed))


def _until_converged(posterior: Posterior, target: Target, random: torch.Generator) -> Draws:
    state, tuning = _warm_up(posterior, target, random)
    positions, divergent = torch.empty(0, *state.position.shape), 0.0
    for extension in range(EXTENSIONS + 1):
        if extension > PLAIN_EXTENSIONS or divergent >= GOOD_DIVERGENT:  # more draws alone are often enough
            state, tuning = hmc.try_harder(target, state, tuning, random)
        kept = positions[1::2] if divergent < GOOD_DIVERGENT else positions[:0]
        state, more, divergent = hmc.draw(target, state, tuning, DRAWS - len(kept), 2**extension, random)
        positions = torch.cat([kept, more])
        draws = diagnose(posterior, [posterior.values(position) for position in positions], divergent, random)
        if draws.converged:
            break
    return draws


def sample_nuts(posterior: Posterior, seed: int) -> Draws:
    """Pyro's own NUTS, one chain after another.

    One chain's warm-up has too few draws to learn a dense metric, so it moves in the axes that the batch has learned.
    """
    random = torch.Generator().manual_seed(seed)
    with on_threads(posterior.log_density, posterior.dimensions, posterior.cells) as target:
        warmed_up, tuning = _warm_up(posterior, target, random)
    evaluate = recorded(partial(with_gradient, posterior.log_density), torch.zeros(1, posterior.dimensions))
    starts, chains, divergent = warmed_up.position[:: hmc.CHAINS // NUTS_CHAINS], [], 0
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        for start in starts[:NUTS_CHAINS]:

            def potential(moved: Values, start: torch.Tensor = start) -> torch.Tensor:
                return -_with_known_gradient(evaluate, start + tuning.factor @ moved["by"])

            kernel = NUTS(potential_fn=potential, adapt_mass_matrix=False, max_tree_depth=NUTS_DEPTH)
            at_start = {"by": torch.zeros_like(start)}
            run = MCMC(kernel, NUTS_DRAWS, NUTS_WARM_UP, initial_params=at_start, disable_progbar=True)
            run.run()
            chains.append(start + run.get_samples()["by"] @ tuning.factor.T)
            divergent += len(run.diagnostics()["divergences"]["chain 0"])
    iterations = [posterior.values(positions) for positions in torch.stack(chains, 1)]
    return diagnose(posterior, iterations, divergent / (NUTS_CHAINS * NUTS_DRAWS), random)


def _with_known_gradient(evaluate: Function, position: torch.Tensor) -> torch.Tensor:
    """The log density. Pyro asks autograd for its gradient, so a term that is zero carries the replayed one."""
    (log_density,), (gradient,) = evaluate(position.detach()[None])
    return log_density + gradient @ (position - position.detach())


def _warm_up(posterior: Posterior, target: Target, random: torch.Generator) -> tuple[hmc.State, hmc.Tuning]:
    guess = posterior.guess
    if guess:
        start = guess.draw(hmc.SUPERCHAINS, random)
    else:
        start = torch.randn(hmc.SUPERCHAINS, posterior.dimensions, generator=random) * START_SPREAD
    start = start.repeat_interleave(hmc.CHAINS // hmc.SUPERCHAINS, 0)
    return hmc.warm_up(target, start, guess.factor if guess else None, random)


SAMPLERS = {"batched": sample_batched, "nuts": sample_nuts}

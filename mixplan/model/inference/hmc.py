"""Hamiltonian Monte Carlo with many chains in each batch.

Much of torch's cost on these models is per operation, not per element, so 32 chains cost about as much as two.
Many chains also let warm-up learn a dense metric in a few iterations.
"""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from mixplan.model.inference.target import Target

CHAINS = 64
SUPERCHAINS = 8  # groups of chains that start from one point, for nested R-hat
WINDOWS: tuple[int, ...] = (10, 12, 16, 10)  # warm-up iterations between changes of metric
WINDOWS_WITHOUT_GUESS = (8, 8, 8)  # that come first
TRAJECTORY = 3.0  # in posterior standard deviations
ACCEPTANCE = 0.88  # above the usual 0.8: smaller steps get chains through narrow parts, which more than pays for them
MAX_STEPS = 40
EARLY_STEPS = 6  # while the metric is still poor, long trajectories are wasted
FIRST_STEP_SIZE = 0.2
SHORTEST_JITTER = 0.4  # steps are drawn from this share of the step size up to one more
ADAPTATION_RATE = 0.8  # how far the log step size follows one iteration's surplus of acceptance
RIDGE = 1e-3  # of its diagonal, added to a covariance that is estimated from few draws
RETUNING = (30, 15)  # iterations before and after a new metric, when chains have not converged
DIVERGENT_ENERGY = 1000.0  # as in Stan


@dataclass(frozen=True)
class State:
    position: Tensor
    log_density: Tensor
    gradient: Tensor


@dataclass(frozen=True)
class Tuning:
    factor: Tensor  # times its transpose, the posterior covariance
    step_size: Tensor  # [chain, 1]
    acceptance: float = ACCEPTANCE
    trajectory: float = TRAJECTORY

    def steps(self, most: int) -> int:
        return min(most, max(2, math.ceil(self.trajectory / float(self.step_size.median()))))


def evaluate(target: Target, position: Tensor) -> State:
    return State(position, *target.by_group(target.evaluate, position))


def transition(
    target: Target, start: State, tuning: Tuning, steps: int, random: torch.Generator
) -> tuple[State, Tensor]:
    """One HMC iteration. Returns the new state and each chain's energy error."""
    # Jitter breaks up periodic orbits, and its small steps free a chain from a tight corner.
    step = tuning.step_size * (SHORTEST_JITTER + torch.rand(tuning.step_size.shape, generator=random))
    first_momentum = torch.randn(start.position.shape, generator=random)

    def leapfrog(position: Tensor, gradient: Tensor, momentum: Tensor, step: Tensor) -> tuple[Tensor, ...]:
        for kick in [step / 2] + [step] * (steps - 1):
            momentum = torch.addcmul(momentum, kick, gradient @ tuning.factor)
            position = torch.addcmul(position, step, momentum @ tuning.factor.T)
            log_density, gradient = target.evaluate(position)
        return position, log_density, gradient, momentum + step / 2 * (gradient @ tuning.factor)

    *end, momentum = target.by_group(leapfrog, start.position, start.gradient, first_momentum, step)
    state = State(*end)
    kinetic = (momentum.square() - first_momentum.square()).sum(1) / 2
    error = (kinetic + start.log_density - state.log_density).nan_to_num(math.inf, math.inf, math.inf)
    moved = torch.rand(error.shape, generator=random).log() < -error
    return State(
        torch.where(moved[:, None], state.position, start.position),
        torch.where(moved, state.log_density, start.log_density),
        torch.where(moved[:, None], state.gradient, start.gradient),
    ), error


def learn_factor(states: list[State]) -> Tensor:
    """The geometric mean of the positions' covariance and the inverse of the gradients'.

    For a Gaussian this is the exact covariance even before the chains have mixed, which the positions
    alone never give. With S the first and G the second covariance, the factor is G^-1/2 (G^1/2 S G^1/2)^1/4.
    """

    def covariance(draws: Tensor) -> Tensor:
        full = torch.atleast_2d(draws.double().T.cov())
        return full + torch.diag(full.diag() * RIDGE + 1e-12)

    def power(matrix: Tensor, exponent: float) -> Tensor:
        values, vectors = torch.linalg.eigh(matrix)
        return vectors * values.clamp_min(1e-30) ** exponent @ vectors.T

    spread = covariance(torch.cat([state.position for state in states]))
    root = power(covariance(torch.cat([state.gradient for state in states])), 0.5)
    return torch.linalg.solve(root, power(root @ spread @ root, 0.25)).float()


def adapt(
    target: Target, state: State, tuning: Tuning, iterations: int, most_steps: int, random: torch.Generator
) -> tuple[list[State], Tuning]:
    """Run while each chain tunes its own step size, so that none is left behind."""
    states = []
    for _ in range(iterations):
        state, error = transition(target, state, tuning, tuning.steps(most_steps), random)
        surplus = (-error).exp().clamp_max(1)[:, None] - tuning.acceptance
        tuning = replace(tuning, step_size=tuning.step_size * (surplus * ADAPTATION_RATE).exp())
        states.append(state)
    return states, tuning


def warm_up(target: Target, start: Tensor, factor: Tensor | None, random: torch.Generator) -> tuple[State, Tuning]:
    """Bring chains from `start` to the posterior. A guess at the metric's `factor` saves the first windows."""
    state, windows = evaluate(target, start), WINDOWS
    if factor is None:
        factor = torch.diag(state.gradient.square().mean(0).nan_to_num(1.0).clamp_min(1) ** -0.25)
        windows = WINDOWS_WITHOUT_GUESS + WINDOWS
    tuning = Tuning(factor, torch.full((len(start), 1), FIRST_STEP_SIZE))
    for window, iterations in enumerate(windows):
        settled = window >= len(windows) - 2
        states, tuning = adapt(target, state, tuning, iterations, MAX_STEPS if settled else EARLY_STEPS, random)
        state = states[-1]
        if window < len(windows) - 1:
            tuning = replace(tuning, factor=learn_factor(states[iterations // 3 :]))
    return state, shared_step(tuning)


def shared_step(tuning: Tuning) -> Tuning:
    return replace(tuning, step_size=tuning.step_size.median().expand_as(tuning.step_size))


def try_harder(target: Target, state: State, tuning: Tuning, random: torch.Generator) -> tuple[State, Tuning]:
    """Warm up again, for smaller steps and longer trajectories."""
    tuning = replace(tuning, acceptance=(1 + tuning.acceptance) / 2, trajectory=tuning.trajectory * 1.5)
    before, after = RETUNING
    states, tuning = adapt(target, state, tuning, before, MAX_STEPS, random)
    states, tuning = adapt(target, states[-1], replace(tuning, factor=learn_factor(states)), after, MAX_STEPS, random)
    return states[-1], shared_step(tuning)


def draw(
    target: Target, state: State, tuning: Tuning, count: int, thin: int, random: torch.Generator
) -> tuple[State, Tensor, float]:
    """Returns the last state, positions [draw, chain, dimension], and the share of divergent trajectories."""
    positions, divergent = [], 0.0
    for _ in range(count):
        for _ in range(thin):
            state, error = transition(target, state, tuning, tuning.steps(MAX_STEPS), random)
            divergent += float((error > DIVERGENT_ENERGY).float().mean())
        positions.append(state.position)
    return state, torch.stack(positions), divergent / (count * thin)

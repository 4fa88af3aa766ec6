"""The engine beside a slow fit of the same model that learns nothing beforehand, and so has no need of tempering.

That fit takes turns at three things: media by HMC, the baseline's hyperparameters by HMC, and each stray week and
step by Gibbs sampling.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import torch
from arviz_stats.base import array_stats
from torch import Tensor

import mixplan
from benchmarks.accuracy import FRESH
from benchmarks.common import ROBYN, main, reference, settings, show
from mixplan.model.baseline import surprises as rules
from mixplan.model.baseline.decompose import decompose
from mixplan.model.baseline.gaussian import surprise_and_gradient
from mixplan.model.baseline.learning import Learned, sharpness_of
from mixplan.model.baseline.surprises import Surprises
from mixplan.model.bayesian.engine import Fit
from mixplan.model.inference import hmc
from mixplan.model.inference.target import LogDensity, Target, with_gradient
from mixplan.model.threads import one_thread
from mixplan.simulator import kind_of, simulate, varied_recipe

CHAINS, WARM_UP, DRAWS = 8, 60, 200
NEW_METRIC = (20, 40)  # iterations after which it is learned
MEDIA_STEPS, HYPER_STEPS = 30, 6  # of a trajectory, at most


class Chain:
    """The stray weeks and steps of one chain, which starts without any."""

    def __init__(self, start: Learned, seed: int) -> None:
        self.prior, self.random, weeks = start.prior, np.random.default_rng(seed), len(start.prior.steps)
        self.stray_size = np.zeros(weeks, int)  # its place among STRAY_SIZES
        self.steps = torch.zeros(rules.MOST_STEPS, weeks, dtype=torch.float64)  # each has a variance in one week
        solved = torch.linalg.solve(self.prior.covariance(start.hyper, Surprises.none(weeks)), self.prior.steps)
        self.step_sizes = torch.tensor(rules.STEP_SIZES)[:, None].square() / (solved * self.prior.steps).sum(0)

    def stray_sizes(self, position: Tensor) -> Tensor:
        """[size, week], as variances."""
        noise = self.prior.noise_scale(self.prior.hyperparameters(position))[self.prior.terms.rows]
        return (torch.tensor(rules.STRAY_SIZES)[:, None] * noise).square()

    def covariance(self, position: Tensor) -> Tensor:
        stray = self.stray_sizes(position)[self.stray_size, np.arange(len(self.stray_size))]
        return self.prior.covariance(self.prior.hyperparameters(position), Surprises(self.steps.sum(0), stray))

    def log_likelihood(self, position: Tensor, residual: Tensor) -> Tensor:
        covariance = self.covariance(position.double())
        value, by_covariance = surprise_and_gradient(covariance.detach(), residual)
        return -value - ((covariance - covariance.detach()) * by_covariance).sum()

    def choose(self, log_odds: np.ndarray) -> int:
        return int((log_odds + self.random.gumbel(size=log_odds.shape)).argmax())

    def draw_strays(self, position: Tensor, residual: np.ndarray) -> None:
        sizes, precision = self.stray_sizes(position).numpy(), self.covariance(position).inverse().numpy()
        counts = np.bincount(self.stray_size, minlength=len(sizes))
        chances = self.random.dirichlet(rules.STRAY_PRIOR_WEEKS * np.array(rules.STRAY_CHANCES) + counts)
        for week, before in enumerate(self.stray_size):
            change, column = sizes[:, week] - sizes[before, week], precision[week]
            growth = 1 + change * column[week]  # of the covariance's determinant
            evidence = (change * (column @ residual) ** 2 / growth - np.log(growth)) / 2
            after = self.stray_size[week] = self.choose(np.log(chances + np.finfo(float).tiny) + evidence)
            if after != before:
                precision = precision - np.outer(column, column) * change[after] / growth[after]

    def draw_steps(self, position: Tensor, residual: Tensor) -> None:
        starts = torch.arange(rules.STEP_MARGIN, len(residual) - rules.STEP_MARGIN + 1)
        shapes, sizes = self.prior.steps[:, starts], self.step_sizes[:, starts]
        chances = torch.tensor(rules.STEP_CHANCES)[:, None] / rules.MOST_STEPS
        for step in self.steps:
            step.zero_()
            solved = torch.linalg.solve(self.covariance(position), shapes)
            growth = 1 + sizes * (solved * shapes).sum(0)
            log_odds = (sizes * (residual @ solved).square() / growth - growth.log()) / 2
            log_odds += (chances / len(starts) / (1 - chances.sum())).log()
            chosen = self.choose(np.append(log_odds.numpy(), 0))  # the last is no step
            if chosen < sizes.numel():
                step[starts[chosen % len(starts)]] = sizes.flatten()[chosen]


class Block:
    """Positions that HMC moves together, under a density that changes between turns."""

    def __init__(self, position: Tensor, factor: Tensor, most_steps: int) -> None:
        self.position, self.most_steps, self.states = position, most_steps, []
        self.tuning = hmc.Tuning(factor, torch.full((CHAINS, 1), hmc.FIRST_STEP_SIZE))

    def move(self, density: LogDensity, iteration: int, random: torch.Generator) -> None:
        if iteration in NEW_METRIC:
            self.tuning = hmc.Tuning(hmc.learn_factor(self.states[iteration // 4 :]), self.tuning.step_size)
        if iteration == WARM_UP:
            self.tuning = hmc.shared_step(self.tuning)
        target = Target(partial(with_gradient, density), CHAINS)
        states, tuning = hmc.adapt(target, hmc.evaluate(target, self.position), self.tuning, 1, self.most_steps, random)
        self.position, self.tuning = states[0].position, tuning if iteration < WARM_UP else self.tuning
        self.states += states


def fully_sampled(fit: Fit) -> np.ndarray:
    """[channel, chain, draw]: each channel's contribution, in the KPI's standard deviations."""
    random, sites, (start,) = torch.Generator().manual_seed(0), fit.posterior(), fit.sketch.baselines
    chains, totals = [Chain(start, seed) for seed in range(CHAINS)], []
    media = Block(fit.sketch.media.draw(CHAINS, random), fit.sketch.media.factor, MEDIA_STEPS)
    scales = torch.tensor(1 / sharpness_of(start.prior)).float()
    hyper = Block(start.position.float().expand(CHAINS, -1), scales.diag(), HYPER_STEPS)

    def of_media(position: Tensor, precisions: Tensor) -> Tensor:
        residuals = fit.likelihood.misses(sites.values(position))[0].double()
        return (
            -((residuals[:, None] @ precisions @ residuals[..., None]).flatten().float() + position.square().sum(1)) / 2
        )

    def of_hyper(position: Tensor, residuals: Tensor) -> Tensor:
        likelihood = torch.stack([*map(Chain.log_likelihood, chains, position, residuals, strict=True)])
        return likelihood.float() - position.square().sum(1) / 2

    for iteration in range(WARM_UP + DRAWS):
        residuals = fit.likelihood.misses(sites.values(media.position))[0].double()
        for chain, position, residual in zip(chains, hyper.position.double(), residuals, strict=True):
            chain.draw_strays(position, residual.numpy())
            chain.draw_steps(position, residual)
        hyper.move(partial(of_hyper, residuals=residuals), iteration, random)
        precisions = torch.stack([*map(Chain.covariance, chains, hyper.position.double(), strict=True)]).inverse()
        media.move(partial(of_media, precisions=precisions), iteration, random)
        totals.append(fit.likelihood.summaries(sites.values(media.position)))
    return torch.stack(totals[WARM_UP:]).permute(2, 1, 0).numpy()


def compared(seed: int | None) -> dict[str, str | float]:
    """Of a simulated world, or without a seed of Robyn's file."""
    if seed is None:
        model = mixplan.fit(settings(ROBYN | {"path": reference("data/robyn_weekly.csv")}))
    else:
        world = simulate(seed, varied_recipe(seed))
        model = mixplan.fit(settings(world.data_settings()), world.frame, accept_data=True)
    with one_thread():
        fit = Fit([model.history], [decompose(model.history)])
        draws = fully_sampled(fit)[: len(model.history.paid)] * float(fit.observed.unit[0])
    quick, full = model.contribution_draws, draws.reshape(len(draws), -1)
    quick_width, full_width = (np.ptp(np.quantile(fitted, [0.05, 0.95], axis=1), axis=0) for fitted in (quick, full))
    widths = pd.Series(quick_width / full_width)
    return {
        "Data": "Robyn's file" if seed is None else kind_of(seed),
        "Width, least": widths.min(),
        "Width, median": widths.median(),
        "Width, most": widths.max(),
        "Largest shift": np.max(np.abs(quick.mean(1) - full.mean(1)) / full_width),
        "Its least ESS": array_stats.ess(draws).min(),
    }


def comparison() -> None:
    with ProcessPoolExecutor() as pool:
        rows = [*pool.map(compared, [None, *FRESH[:11:2]])]
    show("The engine's ROI intervals over the fully sampled ones, and its means' distance in those widths", rows)


if __name__ == "__main__":
    main(comparison)

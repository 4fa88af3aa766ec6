"""Lasting steps and stray weeks. Each gets a variance that grows smoothly with the evidence for it.

Nothing is switched on at a threshold, so a little more data changes the result only a little. For a shape (a step, or
one week alone), with solved = covariance^-1 shape:

    estimate = solved' residual / (solved' shape),    with the error variance 1 / (solved' shape)

If the shape's true size has the variance `size`, the share of the estimate that is believed is size / (size + error).
That share is averaged over the possible sizes, none included, and turned back into one variance.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

MOST_STEPS = 3
STEP_SIZES = (3.0, 10.0, 40.0)  # standard deviations of a step, in those of its estimate
STEP_CHANCES = (0.1, 0.05, 0.02)  # that there is one more step of each size, in whichever week
STEP_MARGIN = 3  # weeks. A step at either end of the data is only a stray week or two
NEGLIGIBLE_SHARE = 0.02
STRAY_SIZES = (0.0, 3.0, 10.0, 40.0)  # standard deviations of a stray week, in those of the noise
STRAY_CHANCES = (0.985, 0.01, 0.004, 0.001)  # before the data
STRAY_PRIOR_WEEKS = 100  # that these chances count for. Some businesses have many more stray weeks than others
STRAY_ITERATIONS = 6


@dataclass(frozen=True, eq=False)
class Surprises:
    """Variances, by fitted week, of a lasting step that starts in it and of that week alone."""

    step: Tensor
    stray: Tensor

    @classmethod
    def none(cls, weeks: int) -> Surprises:
        return cls(torch.zeros(weeks, dtype=torch.float64), torch.zeros(weeks, dtype=torch.float64))


def find_surprises(covariance: Tensor, steps: Tensor, noise: Tensor, residual: Tensor, before: Surprises) -> Surprises:
    """`covariance` is without any surprises, and `noise` is the variance of each week's noise."""
    stray = _strays(covariance + steps * before.step @ steps.T, noise, residual, before.stray)
    step = _steps(covariance + torch.diag(stray), steps, residual)
    return Surprises(step, _strays(covariance + steps * step @ steps.T, noise, residual, stray))


def _strays(covariance: Tensor, noise: Tensor, residual: Tensor, stray: Tensor) -> Tensor:
    sizes = torch.tensor(STRAY_SIZES)[:, None].square() * noise
    chances = before_data = torch.tensor(STRAY_CHANCES)[:, None]
    for _ in range(STRAY_ITERATIONS):
        precision = torch.cholesky_inverse(torch.linalg.cholesky(covariance + torch.diag(stray)))
        estimate, error = precision @ residual / precision.diag(), 1 / precision.diag() - stray
        odds = (chances.log() + _log_evidence(estimate, error, sizes)).softmax(0)
        believed = (odds * sizes / (sizes + error)).sum(0)
        # Half of the way, on the log scale, or two neighbours would take turns at explaining each other.
        stray = ((error + stray) * error / (1 - believed)).sqrt() - error
        chances = (STRAY_PRIOR_WEEKS * before_data + odds.sum(1, keepdim=True)) / (STRAY_PRIOR_WEEKS + len(stray))
    return stray.clamp_min(0)


def _steps(covariance: Tensor, steps: Tensor, residual: Tensor) -> Tensor:
    """The most evident first, each in its most likely week."""
    variances, solved = torch.zeros_like(residual), torch.linalg.solve(covariance, steps)
    starts = torch.arange(STEP_MARGIN, len(residual) - STEP_MARGIN + 1)
    relative_sizes, chances = torch.tensor(STEP_SIZES).double()[:, None].square(), torch.tensor(STEP_CHANCES)[:, None]
    for _ in range(MOST_STEPS):
        error = 1 / (solved * steps).sum(0)
        evidence = _log_evidence(residual @ solved * error, error, relative_sizes * error)[:, starts]
        log_odds = evidence + (chances / len(starts)).log()  # [size, start], against there being no more steps
        odds = (log_odds - torch.logaddexp(log_odds.logsumexp((0, 1)), (1 - chances.sum()).log())).exp()
        best = starts[odds.sum(0).argmax()]
        believed = (odds * relative_sizes / (relative_sizes + 1))[:, (starts - best).abs() <= STEP_MARGIN].sum()
        if believed < NEGLIGIBLE_SHARE:
            break
        variances[best] += error[best] * believed / (1 - believed)
        # Sherman-Morrison: `solved` for the covariance with this variance added.
        solved = solved - torch.outer(solved[:, best], steps[:, best] @ solved) * error[best] * believed
    return variances


def _log_evidence(estimate: Tensor, error: Tensor, sizes: Tensor) -> Tensor:
    """[size, shape]: how much more likely the estimate is under that size than under none."""
    return (estimate.square() * sizes / (error * (sizes + error)) - (sizes / error).log1p()) / 2

"""How likely the KPI and the lift tests are, with the baseline's weights integrated out."""

from collections.abc import Sequence

import torch
from torch import Tensor

from mixplan.model import equation
from mixplan.model.baseline.gaussian import WhitenedDensity
from mixplan.model.bayesian.lift_tests import LiftTest
from mixplan.model.bayesian.priors import Priors
from mixplan.model.bayesian.tuning import Tuned
from mixplan.model.inference.posterior import Values

# Learning the baseline's scales and then holding them still makes the data seem surer than they are. So the
# likelihood of n weeks is raised to the power n / (n + WEEKS_USED_IN_TUNING), which gives
# intervals the width that they have when everything is sampled (benchmarks/fully_sampled.py).
WEEKS_USED_IN_TUNING = 30
BATCH = 128  # draws evaluated at once


class Likelihood:
    def __init__(self, priors: Priors, tests: Sequence[LiftTest] = ()) -> None:
        self.priors, self.observed, self.tests = priors, priors.observed, tests
        self._any_follow_sales = bool(self.observed.follows_sales.any())
        self._weeks = self.observed.is_fitted.sum(-1, keepdim=True).float()
        self._power = (self._weeks / (self._weeks + WEEKS_USED_IN_TUNING)).flatten()

    def residuals(self, values: Values, contributions: Tensor) -> Tensor:
        """[region, draw, week]: what is left for the integrated baseline and the noise."""
        baseline = self.priors.sampled_baseline(values)
        if self._any_follow_sales:  # such a line keeps its level, but may explain none of the KPI's movements
            is_fitted = self.observed.is_fitted.repeat(len(self.observed.channels), 1, 1)
            level = contributions.where(is_fitted, 0).sum(-1, keepdim=True) / is_fitted.sum(-1, keepdim=True)
            contributions = torch.where(self.observed.follows_sales[:, None, None], level, contributions)
        return self.observed.kpi - equation.expected_kpi(baseline, self.observed.by_channel(contributions))

    def misses(self, values: Values) -> list[Tensor]:
        """Each region's residuals, [draw, fitted week], and then the lift tests' misses, [draw, test]."""
        media, contributions = self.priors.media(values)
        regions = zip(self.residuals(values, contributions), self.observed.is_fitted[:, 0], strict=True)
        tests = torch.column_stack([torch.empty(media.draws, 0), *(test.miss(media) for test in self.tests)])
        return [*(residuals[:, is_fitted] for residuals, is_fitted in regions), tests]

    def log_density(self, values: Values, tuned: Tuned) -> Tensor:
        """[draw]."""
        media, contributions = self.priors.media(values)
        rotated = self.residuals(values, contributions) @ tuned.rotation
        log_noise, log_flexibility = values["noise"].T[..., None], values["flexibility"].T[..., None]
        by_region = WhitenedDensity.apply(rotated, log_noise, log_flexibility, tuned.spectrum, self._weeks)
        total = self._power @ by_region
        return sum((-0.5 * test.miss(media).square() for test in self.tests), total)

    def summaries(self, values: Values) -> Tensor:
        """[draw, line], and then [draw, channel] for a nation: ROI over the fitted weeks, up to a constant."""
        observed, (_, contributions) = self.observed, self.priors.media(values)
        totals = observed.by_channel(contributions).where(observed.is_fitted, 0).sum(-1)
        national = (totals * observed.unit.float()[:, None]).sum(1)
        return (torch.cat([totals.flatten(0, 1), national]) if observed.regions > 1 else totals[:, 0]).T

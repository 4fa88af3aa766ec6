"""Sample media with the baseline integrated out, then draw the baseline."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mixplan.history import History
from mixplan.model.baseline.decompose import Decomposition
from mixplan.model.baseline.prior import BaselinePrior
from mixplan.model.baseline.terms import Terms
from mixplan.model.bayesian.baseline_draws import BASELINE_DRAWS, draw_baseline
from mixplan.model.bayesian.data import Observed
from mixplan.model.bayesian.lift_tests import LiftTest
from mixplan.model.bayesian.likelihood import BATCH, Likelihood
from mixplan.model.bayesian.priors import Priors
from mixplan.model.bayesian.roi_ranges import is_clash, list_ranged_channels, remove_ranges
from mixplan.model.bayesian.sketch import LEARNING, refined, sketch, with_typical_weeks
from mixplan.model.bayesian.tuning import Tuned
from mixplan.model.effect import Media
from mixplan.model.fitted import DataOnlyFit, Evidence, HistoryAlone, Model
from mixplan.model.inference.diagnostics import Draws
from mixplan.model.inference.posterior import Posterior, Sites, Values, prior_values
from mixplan.model.inference.samplers import SAMPLERS

PRIOR_DRAWS = 4000  # which give the prior's 90% interval to a few per cent
CLASH = 0.005  # a test clashes if history gives a result so far to one side less than this chance
LEVEL_LEARNED = 0.6  # the data must shrink the prior's interval for log ROI to this share of its width


class Fit:
    """The posterior of one market or of pooled regions. The baseline's scales are learned from history alone."""

    def __init__(
        self,
        histories: list[History],
        decompositions: list[Decomposition],
        prior_width: float = 1.0,
        rounds: tuple[int, ...] = LEARNING,
    ) -> None:
        terms = [Terms.of(*pair) for pair in zip(histories, decompositions, strict=True)]
        self.decompositions = decompositions
        self.observed = Observed.of(histories, terms)
        self.priors = Priors(self.observed, prior_width)
        self.likelihood, self.tests = Likelihood(self.priors), LiftTest.all_of(self.observed)
        self.sketch = sketch(self.likelihood, [BaselinePrior(region_terms) for region_terms in terms], rounds)
        self.tuned = Tuned.of(self.sketch.baselines, self.observed.kpi.shape[-1])

    def posterior(self, tests: Sequence[LiftTest] = ()) -> Posterior:
        log_likelihood = partial(Likelihood(self.priors, tests).log_density, tuned=self.tuned)
        guess = None if tests else with_typical_weeks(self.sketch.media, Sites(self.priors.sites))
        return Posterior(
            self.priors.sites, log_likelihood, self.likelihood.summaries, guess, self.observed.inputs.spend.numel()
        )

    def sampled(self, seed: int) -> list[Model]:
        """Where a lift test or a stated ROI range clashes with history, only half of the draws believe it."""
        draws, evidence = self._sample_with_tests(seed)
        ranged = sorted({name for history in self.observed.histories for name in list_ranged_channels(history)})
        if not ranged:
            return self._models(draws.values, evidence, seed)
        other = self._refit_without_ranges(ranged)
        other_draws, other_evidence = other._sample_with_tests(seed)
        clashes = self._find_range_clashes(ranged, other, other_draws.values, seed)
        data_only = [
            DataOnlyFit(model.media, model.evidence.level_is_known, clashes)
            for model in other._models(_leading(other_draws.values), other_evidence, seed)
        ]
        if clashes:
            if len(clashes) < len(ranged):
                other = self._refit_without_ranges(clashes)
                other_draws, _ = other._sample_with_tests(seed)
            converted = self.priors.convert_values(other_draws.values, other.priors)
            draws = draws.mixed_with(replace(other_draws, values=converted))
        evidence = [
            replace(found, **_summarize_diagnostics(self.observed, draws, region), data_only=data_only[region])
            for region, found in enumerate(evidence)
        ]
        return self._models(draws.values, evidence, seed)

    def _refit_without_ranges(self, names: Collection[str]) -> Fit:
        return Fit([remove_ranges(history, names) for history in self.observed.histories], self.decompositions)

    def _find_range_clashes(self, ranged: list[str], other: Fit, values: Values, seed: int) -> dict[str, list[float]]:
        """By channel whose range the `other` fit's draws contradict, their 90% interval of its national ROI."""
        history, priors, clashes = self.observed.histories[0], other.priors, {}
        before_data = prior_values(priors.sites, PRIOR_DRAWS, torch.Generator().manual_seed(seed))
        prior, posterior = (
            priors.compute_national_roi(each).numpy() * priors.money_unit for each in (before_data, values)
        )
        for index, name in enumerate(history.paid):
            stated = history.settings.channel(name).roi
            if stated and name in ranged and is_clash(stated, prior[index], posterior[index]):
                clashes[name] = np.quantile(posterior[index], [0.05, 0.95]).tolist()
        return clashes

    def _sample_with_tests(self, seed: int) -> tuple[Draws, list[Evidence]]:
        sample = partial(SAMPLERS[self.observed.histories[0].settings.model.sampler], seed=seed)
        draws, by_history = sample(self.posterior()), {}
        if self.tests:
            media, _ = _evaluate(self, draws.values)
            by_history = {test: _what_history_says(test, media) for test in self.tests}
            history_roi = [
                model.roi()["roi"].tolist()
                for model in self._models(_leading(draws.values), [Evidence()] * self.observed.regions, seed)
            ]
            agreeing = [test for test in self.tests if not by_history[test].clashes]
            draws = sample(self.posterior(agreeing)) if agreeing else draws
            if len(agreeing) < len(self.tests):
                draws = draws.mixed_with(sample(self.posterior(self.tests)))
        before_data = prior_values(self.priors.sites, PRIOR_DRAWS, torch.Generator().manual_seed(seed))
        regions = range(self.observed.regions)
        evidence = [_evidence(self.priors, draws, before_data, by_history, region) for region in regions]
        if self.tests:
            evidence = [replace(found, history_roi=roi) for found, roi in zip(evidence, history_roi, strict=True)]
        return draws, evidence

    def most_likely(self) -> list[Model]:
        """Models of one draw, from the sketch. They take no sampling, and have no intervals."""
        position = self.sketch.media.mean
        if self.tests:
            position = refined(Likelihood(self.priors, self.tests), self.sketch)
        values = Sites(self.priors.sites).values(position.float()[None])
        values["flexibility"] = torch.cat([baseline.hyper["flexibility"] for baseline in self.sketch.baselines])[None]
        return self._models(values, [Evidence()] * self.observed.regions, seed=0)

    def _models(self, values: Values, evidence: list[Evidence], seed: int) -> list[Model]:
        (media, residuals), random, models = _evaluate(self, values), torch.Generator().manual_seed(seed), []
        for region, history in enumerate(self.observed.histories):
            regional = media.select(self.observed.lines_of(region))
            in_kpi_units = regional.having(ceiling=regional["ceiling"] * float(self.observed.unit[region]))
            learned = self.sketch.baselines[region]
            baseline = draw_baseline(self.priors, learned, values, residuals[region], region, random)
            models.append(Model(history, in_kpi_units, baseline, evidence[region]))
        return models


def fit(histories: list[History], decompositions: list[Decomposition], seed: int) -> list[Model]:
    return Fit(histories, decompositions).sampled(seed)


def _leading(values: Values) -> Values:
    return {name: draws[:BASELINE_DRAWS] for name, draws in values.items()}


def _what_history_says(test: LiftTest, media: Media) -> HistoryAlone:
    lift = test.modelled(media).numpy()
    low, high = np.quantile(lift, [0.05, 0.95]).tolist()
    return HistoryAlone(float(lift.mean()), low, high, clashes=test.agreement(media) < CLASH)


def _evaluate(fitting: Fit, values: Values) -> tuple[Media, Tensor]:
    """The media and the residuals of every draw."""
    batches, residuals = [], []
    for start in range(0, len(values["roi"]), BATCH):
        batch = {name: value[start : start + BATCH] for name, value in values.items()}
        media, contributions = fitting.priors.media(batch)
        batches.append(media)
        residuals.append(fitting.likelihood.residuals(batch, contributions))
    parameters = {name: torch.cat([batch[name] for batch in batches], 1) for name in batches[0].parameters}
    return Media(batches[0].channels, parameters), torch.cat(residuals, 1)


def _summarize_diagnostics(observed: Observed, draws: Draws, region: int) -> dict[str, Any]:
    """The fields of `Evidence` that describe the sampler's convergence."""
    return {
        "ess": draws.ess[observed.lines_of(region)[: observed.paid]].tolist(),
        "tail_ess": draws.tail_ess,
        "rhat": draws.rhat,
        "divergent": draws.divergent,
        "national_ess": draws.ess[-len(observed.channels) :][: observed.paid].tolist(),
    }


def _evidence(
    priors: Priors, draws: Draws, before_data: Values, by_history: dict[LiftTest, HistoryAlone], region: int
) -> Evidence:
    observed, paid, spend = priors.observed, priors.observed.paid, priors.observed.spend.numpy()
    before, after = (observed.by_channel(priors.roi(values))[:paid].numpy() for values in (before_data, draws.values))

    def level_width(roi: np.ndarray) -> float:
        """Of the interval for the log of all paid media's contribution."""
        low, high = np.quantile(np.log(np.einsum("crd,cr->d", roi, spend)), [0.05, 0.95])
        return float(high - low)

    is_stated = spend[priors.has_range[:paid].numpy()].sum() > spend.sum() / 2
    in_money = priors.roi_unit * observed.histories[region].kpi_value
    return Evidence(
        **_summarize_diagnostics(observed, draws, region),
        prior_roi=(np.quantile(before[:, region], [0.05, 0.5, 0.95], axis=1).T * in_money).tolist(),
        prior_mean=(before[:, region].mean(1) * in_money).tolist(),
        level_is_known=bool(is_stated or level_width(after) < LEVEL_LEARNED * level_width(before)),
        by_history=[
            found for test, found in by_history.items() if test.experiment in observed.histories[region].experiments
        ],
    )

"""The baseline that goes with each draw of media, as it is stored."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mixplan.model.baseline.context import context_signs
from mixplan.model.baseline.decompose import part_of
from mixplan.model.baseline.fitted import Baseline
from mixplan.model.baseline.learning import Learned
from mixplan.model.baseline.prior import autocorrelation
from mixplan.model.bayesian.priors import Priors
from mixplan.model.inference.posterior import Values

BASELINE_DRAWS = 1000  # that are stored; a week's interval needs fewer than an ROI's


@dataclass(frozen=True, eq=False)
class Sampled:
    """One region's part of the baseline that the sampler drew. Weights are [draw, term]."""

    demand: np.ndarray  # [week, term], zero in the weeks to come
    demand_weights: np.ndarray
    signed_weights: np.ndarray
    national_shock: float

    @classmethod
    def of(cls, priors: Priors, values: Values, region: int, weeks: int) -> Sampled:
        observed, nothing = priors.observed, torch.empty(len(values["roi"]), 0)
        demand = observed.demand.values[region].numpy().T[:weeks]
        signed = priors.signed_weights(values) if "signed" in values else nothing
        return cls(
            np.pad(demand, ((0, weeks - len(demand)), (0, 0))),
            (priors.demand_weights(values) if "demand" in values else nothing).numpy(),
            signed[:, observed.signed.region == region].numpy(),
            float(priors.national_shock(values)[region].mean()) if "national_shock" in values else 0.0,
        )


def draw_baseline(
    priors: Priors, learned: Learned, values: Values, residuals: Tensor, region: int, random: torch.Generator
) -> Baseline:
    """`residuals` are the region's, [draw, week]."""
    prior, terms, hyper = learned.prior, learned.prior.terms, learned.hyper
    scale, flexibility = (values[name][:, region, None].double().exp() for name in ("noise", "flexibility"))
    residuals, stored = residuals[:, terms.rows].double(), slice(BASELINE_DRAWS)
    calendar = prior.calendar(hyper)
    weeks = np.arange(len(calendar))
    steps = weeks[:, None] >= terms.rows[learned.surprises.step.numpy() > 0]
    sampled = Sampled.of(priors, values, region, len(weeks))
    is_free = context_signs(priors.observed.histories[region]) == 0

    def as_stored(weights: Tensor) -> np.ndarray:
        """From [calendar, free context, steps] to [calendar, steps, demand, all context], in KPI units."""
        of_calendar, of_context, of_steps = weights.split([calendar.shape[1], is_free.sum(), steps.shape[1]], 1)
        context = np.zeros((len(weights), len(is_free)))
        context[:, is_free], context[:, ~is_free] = of_context.numpy(), sampled.signed_weights[: len(weights)]
        arranged = np.column_stack([of_calendar, of_steps, sampled.demand_weights[: len(weights)], context])
        arranged[:, 0] += terms.centre / terms.unit  # the first term is the level
        return arranged * terms.unit

    drawn = learned.weights(scale[stored], flexibility[stored]).draw(residuals[stored], random)
    kinds = [*terms.kinds[: calendar.shape[1]], *["step"] * steps.shape[1], *["demand"] * sampled.demand.shape[1]]
    # Past spend tells of past demand. In the weeks to come, that demand is more noise.
    demand = np.sqrt(np.mean((sampled.demand[terms.rows] @ sampled.demand_weights[stored].T) ** 2))
    unforeseen = np.hypot(sampled.national_shock, np.where(weeks > terms.rows[-1], demand, 0))
    return Baseline(
        calendar=np.column_stack([calendar, steps, sampled.demand]).astype(np.float32),
        parts=part_of(np.array(kinds)),
        mean=as_stored(learned.weights(scale, flexibility).mean(residuals)).mean(0),
        weights=as_stored(drawn).astype(np.float32),
        noise_by_week=np.hypot(prior.noise_scale(hyper).numpy(), unforeseen) * terms.unit,
        noise_by_draw=scale[stored, 0].numpy(),
        autocorrelation=float(autocorrelation(hyper)),
    )

"""HMC's parts on targets with known answers, and the traced gradient against finite differences."""

import numpy as np
import pytest
import torch
from scipy import stats

from mixplan.model.baseline.decompose import decompose
from mixplan.model.bayesian.engine import Fit
from mixplan.model.inference import hmc
from mixplan.model.inference.posterior import Posterior, normal
from mixplan.model.inference.samplers import sample_batched
from mixplan.model.inference.target import on_threads


def test_the_mass_matrix_of_a_gaussian_is_exact_before_the_chains_have_mixed(monkeypatch):
    monkeypatch.setattr(hmc, "RIDGE", 0)
    covariance = torch.tensor([[4.0, 1.5], [1.5, 1.0]])
    positions = torch.randn(64, 2, generator=torch.Generator().manual_seed(0)) * torch.tensor([0.3, 0.5])
    factor = hmc.learn_factor([hmc.State(positions, torch.zeros(64), -positions @ covariance.inverse())])
    torch.testing.assert_close(factor @ factor.T, covariance, rtol=1e-3, atol=0)


@pytest.mark.parametrize(("step_size", "expected_share"), [(0.5, 0), (10.0, 1)])
def test_steps_past_the_leapfrogs_stability_limit_diverge_and_are_rejected(step_size, expected_share):
    """On a standard Normal, the limit is a step size of 2."""
    generator = torch.Generator().manual_seed(0)
    tuning = hmc.Tuning(torch.eye(3), torch.full((64, 1), step_size), trajectory=10 * step_size)
    with on_threads(lambda position: -position.square().sum(1) / 2, 3, 3) as target:
        start = hmc.evaluate(target, torch.randn(64, 3, generator=generator))
        end, _, divergent_share = hmc.draw(target, start, tuning, 3, 1, generator)
    assert divergent_share == expected_share
    assert torch.equal(end.position, start.position) == bool(expected_share)


def test_quantiles_of_a_skewed_target_are_within_monte_carlo_error():
    """The log of a Gamma(2) variable. The likelihood cancels the site's standard Normal prior."""
    posterior = Posterior(
        {"x": normal([(0.0, 1.0)])},
        lambda values: (2 * values["x"] - values["x"].exp() + values["x"].square() / 2).sum(1),
        lambda values: values["x"],
    )
    draws, levels = sample_batched(posterior, 0), np.array([0.05, 0.5, 0.95])
    shares = (draws.values["x"].numpy() < stats.loggamma(2).ppf(levels)).mean(0)
    assert (np.abs(shares - levels) < 4 * np.sqrt(levels * (1 - levels) / draws.tail_ess)).all()


def test_the_traced_gradient_of_the_model_matches_finite_differences(small):
    """The differences use the untraced log density, so they share neither the trace nor a hand-written gradient."""
    posterior = Fit([small.history], [decompose(small.history)], rounds=(5,)).posterior()
    with on_threads(posterior.log_density, posterior.dimensions, posterior.cells) as target:
        positions = posterior.guess.draw(target.group, torch.Generator().manual_seed(0))
        _, gradients = target.evaluate(positions)
    step = 0.01
    offsets = step * torch.eye(posterior.dimensions)
    above, below = (posterior.log_density(positions[0] + sign * offsets) for sign in (1, -1))
    torch.testing.assert_close(gradients[0], (above - below) / (2 * step), rtol=0.01, atol=0.02)

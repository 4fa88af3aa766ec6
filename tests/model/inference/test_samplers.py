"""The batched sampler against a known answer, and against Pyro's NUTS."""

from functools import partial

import numpy as np
import pytest
import torch
from scipy.signal import lfilter

import mixplan
from mixplan.model.effects.saturation import hill
from mixplan.model.inference.diagnostics import effective_draws
from mixplan.model.inference.posterior import Posterior, normal
from mixplan.model.inference.replay import recorded
from mixplan.model.inference.samplers import sample_batched
from mixplan.model.inference.target import with_gradient
from tests.helpers import settings, world


def test_the_sampler_finds_a_badly_scaled_gaussian():
    random = np.random.default_rng(0)
    design = random.normal(size=(30, 8)) @ np.diag(np.logspace(-1, 2, 8)) @ random.normal(size=(8, 8)) / 3
    observed = design @ random.normal(size=8) + random.normal(size=30)
    covariance = np.linalg.inv(design.T @ design + np.eye(8))
    mean, sd = covariance @ design.T @ observed, np.sqrt(covariance.diagonal())
    x, y = torch.tensor(design).float(), torch.tensor(observed).float()
    posterior = Posterior(
        {"w": normal([(0.0, 1.0)] * 8)}, lambda v: -(v["w"] @ x.T - y).square().sum(1) / 2, lambda v: v["w"]
    )
    draws = sample_batched(posterior, 0)
    found = draws.values["w"].numpy()
    assert draws.converged
    assert (np.abs(found.mean(0) - mean) < 4 * sd / np.sqrt(draws.ess)).all()
    assert (np.abs(found.std(0) / sd - 1) < 4 / np.sqrt(1000)).all()


def test_effective_draws_match_the_error_of_a_skewed_mean():
    """In 200 repeats of chains that swing to and fro, where the bulk ESS claims about three times too much."""
    shocks = np.random.default_rng(0).normal(size=(200, 64, 100))
    draws = np.exp(0.8 * lfilter([0.8], [1, 0.6], shocks)[..., 20:])
    truth = draws.var() / draws.mean((1, 2)).var(ddof=1)
    assert effective_draws(draws).mean() == pytest.approx(truth, rel=0.25)


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_batched_sampler_agrees_with_pyros_nuts(monkeypatch):
    monkeypatch.setattr("mixplan.model.inference.samplers.NUTS_WARM_UP", 150)
    frame = world(channels=2, roi=4).frame
    batched, nuts = (
        mixplan.fit(settings({"paid": ["tv_S", "search_S"]}, model={"sampler": name}), frame)
        for name in ("batched", "nuts")
    )
    error = np.sqrt(1 / np.array(batched.evidence.ess) + 1 / np.array(nuts.evidence.ess))
    ours, theirs = batched.contribution_draws, nuts.contribution_draws
    assert nuts.evidence.rhat < 1.02
    assert (np.abs(ours.mean(1) - theirs.mean(1)) < 4 * error * theirs.std(1)).all()
    for share in (0.05, 0.5, 0.95):
        below = (ours < np.quantile(theirs, share, axis=1, keepdims=True)).mean(1)
        assert (np.abs(below - share) < 4 * error * np.sqrt(share * (1 - share))).all()


def test_a_replay_gives_the_gradient_at_other_positions_and_refuses_a_branch():
    def density(position):
        return hill(position.exp(), position[:, :1].exp(), torch.full((2, 1), 1.5)).sum(1) - position.square().sum(1)

    replay, elsewhere = (
        recorded(partial(with_gradient, density), torch.zeros(2, 3)),
        torch.linspace(-1, 2, 6).view(2, 3),
    )
    torch.testing.assert_close(replay(elsewhere), with_gradient(density, elsewhere))
    with pytest.raises(TypeError, match="cannot read a tensor's value"):
        recorded(lambda position: (position if position.sum() > 0 else -position,), torch.zeros(2))


def test_draws_do_not_depend_on_the_number_of_threads(monkeypatch, small):
    monkeypatch.setattr("mixplan.model.threads.THREADS", 1)
    np.testing.assert_array_equal(mixplan.fit(settings(), world().frame).contribution_draws, small.contribution_draws)

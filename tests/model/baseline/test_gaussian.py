"""The baseline's algebra against finite differences and dense Gaussian formulas. NUTS shares it, so proves nothing."""

import numpy as np
import pytest
import torch
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from mixplan.model.baseline.decompose import decompose
from mixplan.model.baseline.gaussian import WhitenedDensity
from mixplan.model.baseline.learning import Learned, negative_log_posterior
from mixplan.model.baseline.prior import BaselinePrior
from mixplan.model.baseline.surprises import Surprises, find_surprises
from mixplan.model.baseline.terms import Terms
from tests.ingest.helpers import FRAME, intake

WEEKS = 60
RANDOM = np.random.default_rng(0)
RESIDUALS = torch.tensor(RANDOM.normal(size=(3, WEEKS - 1)))
SCALE, FLEXIBILITY = 1.3, 0.6


@pytest.fixture(scope="module")
def learned():
    """With a week left out, a step and a stray week."""
    (history,) = intake(FRAME[:WEEKS], sections={"model": {"exclude": ["2021-05-05"]}}, country="US").valid
    prior, surprises = BaselinePrior(Terms.of(history, decompose(history))), Surprises.none(WEEKS - 1)
    surprises.step[20], surprises.stray[40] = 0.8, 2.0
    return Learned(prior, torch.tensor(RANDOM.normal(0, 0.5, sum(prior.sizes.values()))), surprises)


def dense(learned, scale=SCALE, flexibility=FLEXIBILITY):
    """Terms, the weights' prior covariance and the noise's, built entry by entry."""
    prior, hyper, rows = learned.prior, learned.hyper, learned.prior.terms.rows
    terms = np.column_stack([prior.fitted_terms(hyper), rows >= rows[20]])
    sd = [*(prior.term_scales(hyper).numpy() * np.where(prior.is_flexible, flexibility, 1)), np.sqrt(0.8)]
    size, memory = prior.noise_scale(hyper).numpy(), 0.95 * np.tanh(float(hyper["autocorrelation"]))
    noise = np.array([[size[i] * size[j] * memory ** abs(i - j) for i in rows] for j in rows]) + 1e-6 * np.eye(
        len(rows)
    )
    noise[40, 40] += 2.0
    return terms, scale**2 * np.diag(sd) ** 2, scale**2 * noise


def test_the_closed_form_gradient_against_finite_differences(learned):
    def value(position):
        return negative_log_posterior(learned, position, RESIDUALS[0], 0.0)[0]

    position = learned.position.numpy()
    _, gradient = negative_log_posterior(learned, position, RESIDUALS[0], 0.0)
    central = (approx_fprime(position, value, 1e-5) + approx_fprime(position, value, -1e-5)) / 2
    np.testing.assert_allclose(gradient, central, rtol=1e-4, atol=1e-5)

    terms, weights, noise = dense(learned, 1, float(learned.hyper["flexibility"].exp()))
    log_density = multivariate_normal(cov=terms @ weights @ terms.T + noise).logpdf(RESIDUALS[0])
    assert value(position) - position @ position / 2 == pytest.approx(
        -log_density - (WEEKS - 1) * np.log(2 * np.pi) / 2
    )


@pytest.mark.parametrize(("scale", "flexibility"), [(1.0, 1.0), (0.7, 5.0), (2.0, 0.1)])
def test_whitening_diagonalises_the_covariance_at_any_two_scales(learned, scale, flexibility):
    terms, weights, noise = dense(learned, scale, flexibility)
    whitening = learned.whitening()
    rotated = whitening.rotation.numpy() @ (terms @ weights @ terms.T + noise) @ whitening.rotation.numpy().T
    variance = whitening.variance(torch.tensor(scale), torch.tensor(flexibility))
    np.testing.assert_allclose(rotated, np.diag(variance), rtol=1e-5, atol=1e-5)


def test_the_whitened_density_is_the_dense_one_with_its_gradient(learned):
    whitening, weeks = learned.whitening(), torch.tensor(WEEKS - 1.0)

    def density(residuals, log_scale, log_flexibility):
        rotated = residuals @ whitening.rotation.T
        return WhitenedDensity.apply(rotated, log_scale, log_flexibility, whitening.spectrum, weeks)

    scales = np.array([[1, 1], [0.7, 5], [2, 0.1]])
    expected = []
    for residual, (scale, flexibility) in zip(RESIDUALS, scales, strict=True):
        terms, weights, noise = dense(learned, scale, flexibility)
        expected.append(multivariate_normal(cov=terms @ weights @ terms.T + noise).logpdf(residual))
    arguments = [part.clone().requires_grad_() for part in (RESIDUALS, *torch.tensor(scales).log().split(1, 1))]
    np.testing.assert_allclose(np.diff(density(*arguments).detach()), np.diff(expected), rtol=1e-6)
    assert torch.autograd.gradcheck(density, arguments)


def test_drawn_weights_have_the_dense_posteriors_mean_and_covariance(learned):
    draws = 20_000
    terms, weights, noise = dense(learned)
    covariance = np.linalg.inv(np.linalg.inv(weights) + terms.T @ np.linalg.solve(noise, terms))
    mean, sd = covariance @ terms.T @ np.linalg.solve(noise, RESIDUALS[0].numpy()), np.sqrt(covariance.diagonal())

    conditional = learned.weights(
        *(torch.full((draws, 1), value, dtype=torch.float64) for value in (SCALE, FLEXIBILITY))
    )
    residuals = RESIDUALS[0].expand(draws, -1)
    drawn = conditional.draw(residuals, torch.Generator().manual_seed(0)).numpy()
    np.testing.assert_allclose(conditional.mean(residuals)[0], mean, rtol=1e-4, atol=1e-7)
    assert np.abs((drawn.mean(0) - mean) / sd).max() < 4.5 / np.sqrt(draws)
    assert np.abs((np.cov(drawn.T) - covariance) / np.outer(sd, sd)).max() < 5 * np.sqrt(2 / draws)


def planted(step, stray):
    weeks, noise = torch.arange(100), torch.tensor(np.random.default_rng(1).normal(size=100))
    residual = noise + step * (weeks >= 30) + stray * (weeks == 70)
    steps, found = (weeks[:, None] >= weeks).double(), Surprises.none(100)
    for _ in range(3):
        found = find_surprises(torch.eye(100).double() + 100, steps, torch.ones(100).double(), residual, found)
    return found


def test_a_planted_step_and_a_stray_week_are_found_and_set_free():
    found = planted(step=6.0, stray=12.0)
    assert (found.step.argmax(), found.stray.argmax()) == (30, 70)
    assert found.step.max().sqrt() > 3
    assert found.stray.max().sqrt() > 6
    assert found.stray.sort().values[-2] < 1


def test_a_stray_week_loses_its_weight_smoothly():
    weights = [1 / (1 + float(planted(step=0.0, stray=size).stray[70])) for size in np.arange(0, 8, 0.1)]
    assert weights[0] > 0.9
    assert weights[-1] < 0.1
    assert np.abs(np.diff(weights)).max() < 0.1


def test_there_are_never_more_steps_than_stated():
    weeks = torch.arange(200)
    stairs = torch.tensor(RANDOM.normal(size=200)) + 8.0 * (weeks // 20)
    steps, found = (weeks[:, None] >= weeks).double(), Surprises.none(200)
    for _ in range(4):
        found = find_surprises(torch.eye(200).double() + 100, steps, torch.ones(200).double(), stairs, found)
    assert found.step.count_nonzero() == 3

"""Each shape against answers that do not come from its code: SciPy's distributions, and what its settings promise."""

import numpy as np
import pytest
import torch
from scipy.stats import fisk, geom, norm, weibull_min

from mixplan.model import equation
from mixplan.model.effects import carry_over, saturation
from tests.model.helpers import inputs_of, media_of

LAGS, HALF_LIFE, FORM = np.arange(9.0), 2.5, 1.4
DECAY = geom.pmf(LAGS + 1, 1 - 0.5 ** (1 / HALF_LIFE))
CDF_SCALE = (HALF_LIFE + 0.5) ** (1 + 1 / FORM) / (np.log(2) * (FORM + 1)) ** (1 / FORM)
KERNELS = {
    "geometric": DECAY,
    "peaked": DECAY * (1 + LAGS) ** FORM,
    "delayed": norm.pdf(LAGS, FORM, HALF_LIFE / np.sqrt(np.log(4))),  # a bell that halves one half-life from its peak
    "weibull_cdf": np.cumprod(weibull_min.sf(LAGS, FORM, scale=CDF_SCALE)),
    "weibull_pdf": weibull_min.pdf(LAGS + 1, FORM, scale=HALF_LIFE / weibull_min.median(FORM)),
}
CURVES = {
    "hill": lambda x: fisk.cdf(x, 1.7, scale=30),
    "logistic": lambda x: np.interp(x, [0, 30, 60], [0, 0.5, 0.8], right=np.nan),  # known at these points only
    "none": lambda x: x / 60,
}


def test_a_mix_of_shapes_gives_each_channel_its_own_response():
    kinds = zip(KERNELS, (8, 8, 4, 8, 6), ("hill", "none", "none", "hill", "hill"), strict=True)
    channels = [{"adstock": adstock, "max_lag": max_lag, "saturation": curve} for adstock, max_lag, curve in kinds]
    media = media_of(channels, half_life=HALF_LIFE, form=FORM, half_saturation=30, slope=1.7, ceiling=100)
    spend = np.random.default_rng(0).exponential(40, (len(channels), 50))
    found = equation.contributions(media, inputs_of(spend))[:, 0]
    for line, channel in enumerate(channels):
        kernel = KERNELS[channel["adstock"]][: channel["max_lag"] + 1]
        adstock = np.convolve(spend[line], kernel / kernel.sum())[:50]
        np.testing.assert_allclose(found[line], 100 * CURVES[channel["saturation"]](adstock), rtol=1e-8)


def test_the_logistic_curve_reaches_a_half_and_then_four_fifths():
    spend = torch.tensor([0.0, 30, 60])
    np.testing.assert_allclose(
        saturation.logistic(spend, torch.tensor(30.0), None), CURVES["logistic"](spend), rtol=1e-6
    )


@pytest.mark.parametrize("adstock", ["geometric", "weibull_cdf"])
def test_the_effect_halves_at_the_half_life(adstock):
    weights = carry_over.weights(media_of([{"adstock": adstock}], half_life=4, form=0.7))[0, 0]
    assert weights[4] / weights[0] == pytest.approx(0.5, abs=0.01)


def test_hills_written_gradient_against_finite_differences():
    random = torch.Generator().manual_seed(0)
    sizes = [(2, 3, 5), (2, 3, 1), (2, 3, 1)]
    arguments = [(torch.rand(size, generator=random).double() + 0.3).requires_grad_() for size in sizes]
    assert torch.autograd.gradcheck(saturation.hill, arguments)


@pytest.mark.parametrize("name", saturation.SHAPES)
def test_no_spend_gives_exactly_no_response_and_finite_gradients(name):
    adstock, slope = torch.tensor([0.0, 1e-30, 1.0, 1e9], requires_grad=True), torch.tensor(0.3, requires_grad=True)
    response = saturation.SHAPES[name](adstock, torch.tensor(1.0), slope)
    (response.sum() + 0 * slope).backward()
    assert response[0] == 0
    assert response[2].item() == pytest.approx(0.5)
    assert torch.isfinite(adstock.grad).all()
    assert torch.isfinite(slope.grad)

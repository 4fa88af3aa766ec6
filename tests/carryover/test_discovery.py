"""Carry-over discovery, on the published experiment and on a project."""

import numpy as np
import pytest

import mixplan
from benchmarks.methods import KERNEL, tutorial
from mixplan.carryover.discovery import channel_carryover
from tests.helpers import settings, world


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_tutorials_experiment():
    estimates = []
    for spend, linear, saturated in map(tutorial, range(5)):
        kernels = mixplan.discover_carryover(spend, linear, 10).kernels.pivot(index="lag", columns="method")["weight"]
        for method in ("linear", "conv1d", "free_form"):
            assert np.sqrt(np.mean((kernels[method] - KERNEL) ** 2)) <= 0.02
        estimates.append(
            mixplan.discover_carryover(spend + 1, saturated, 10).parameters.set_index("parameter")["value"]
        )
    found = sum(estimates) / len(estimates)  # a single seed's noise can move retention by more than 0.03
    assert found["retention"] == pytest.approx(0.9, abs=0.03)
    assert found["delay"] == pytest.approx(2, abs=0.3)
    assert found["half_saturation"] == pytest.approx(1.6, abs=0.1)
    assert 8 <= found["slope"] <= 11
    assert found["ceiling"] == pytest.approx(1.5, rel=0.1)


def test_the_lag_is_chosen_by_held_out_fit_and_the_advice_follows_the_shape():
    spend, linear, _ = tutorial(0)
    found = mixplan.discover_carryover(spend, linear)
    assert 5 <= found.max_lag <= 10  # later weights are under 4%
    assert '"delayed"' in found.advice
    noise = np.random.default_rng(1).normal(0, 0.1, len(spend))
    assert (
        '"geometric"' in mixplan.discover_carryover(spend, np.convolve(spend, 0.5 ** np.arange(9))[:365] + noise).advice
    )
    assert "No clear effect" in mixplan.discover_carryover(spend, noise).advice


@pytest.mark.slow
def test_on_project_data_the_baseline_and_other_channels_are_accounted_for():
    business = world(3, weeks=208, noise=0.004, roi=4)
    found = channel_carryover(mixplan.fit(settings({"country": "US"}), business.frame), "search_S", 6)
    weights = found.kernels.query("method == 'parametric'")["weight"].to_numpy()
    assert np.abs(weights - business.channels["search_S"].kernel[:7]).max() < 0.1


@pytest.mark.parametrize("spend", [[1.0] * 50, [-1.0, 1.0] * 25, [1.0, 2.0]])
def test_unusable_series_are_refused(spend):
    with pytest.raises(mixplan.InputError):
        mixplan.discover_carryover(spend, np.arange(50.0))

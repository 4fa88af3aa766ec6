"""Four ways to find the kernel: two one-layer networks, free-form Bayesian weights, and a parametric curve."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from mixplan.carryover.series import Series
from mixplan.model.effects.carry_over import delayed
from mixplan.model.effects.saturation import hill
from mixplan.model.inference.posterior import Posterior, Values, normal

NOISE = (math.log(0.5), 1.5)  # log, in the response's standard deviations


def linear(series: Series) -> Tensor:
    layer, lags = nn.Linear(series.max_lag + 1, 1, bias=False), series.lags.T
    return _train(layer, lambda: layer(lags)[:, 0], series)[0]


def conv1d(series: Series) -> Tensor:
    """A convolution's weights run from the oldest period to the newest, so they are reversed."""
    layer = nn.Conv1d(1, 1, series.max_lag + 1, bias=False)
    return _train(layer, lambda: layer(series.spend[None])[0, series.rows - series.max_lag], series)[0, 0].flip(0)


def _train(layer: nn.Linear | nn.Conv1d, predict: Callable[[], Tensor], series: Series) -> Tensor:
    nn.init.zeros_(layer.weight)
    optimizer = torch.optim.LBFGS(layer.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = series.missed(predict()).square().mean()
        value.backward()
        return value

    optimizer.step(loss)
    return layer.weight.detach()


def free_form(series: Series) -> Posterior:
    lags = series.lags
    priors = {"weights": normal([(0.0, 1.0)] * len(lags)), "noise": normal([NOISE])}
    return Posterior(priors, lambda v: _likelihood(series, v["weights"] @ lags, v["noise"]), lambda v: v["weights"])


def parametric(series: Series) -> Posterior:
    """ceiling x Hill(delayed adstock). Every site is a log."""
    lags, longest = series.lags, max(series.max_lag, 1)
    sites = {
        "half_life": (math.log(longest / 4), 0.8),
        "delay": (math.log(longest / 8), 1.2),
        "half_saturation": (math.log(float(series.spend[series.spend > 0].mean())), 0.7),
        "slope": (math.log(2), 1.0),
        "ceiling": (math.log(3), 1.2),
        "noise": NOISE,
    }

    def log_likelihood(values: Values) -> Tensor:
        adstock = kernel(values, series.max_lag) @ lags
        predicted = values["ceiling"].exp() * hill(adstock, values["half_saturation"].exp(), values["slope"].exp())
        # Spend cannot bring more than the whole response. Above zero, the base level may be of any order of size.
        base = (series.level - predicted.mean(-1)) * math.sqrt(len(series.rows)) / values["noise"][:, 0].exp()
        base_prior = torch.special.log_ndtr(base.clamp_max(10)) - softplus(base).log1p()
        return _likelihood(series, predicted, values["noise"]) + base_prior

    priors = {name: normal([prior]) for name, prior in sites.items()}
    return Posterior(priors, log_likelihood, lambda values: torch.cat([values[name] for name in sites][:-1], 1))


def kernel(values: Values, max_lag: int) -> Tensor:
    """[draw, lag] of the parametric model."""
    return delayed(torch.arange(max_lag + 1.0), values["half_life"].exp(), values["delay"].exp()).softmax(-1)


def _likelihood(series: Series, predicted: Tensor, log_noise: Tensor) -> Tensor:
    freedom = len(series.rows) - series.controls.shape[1]
    squares = series.missed(predicted).square().sum(-1) + 1e-6 * freedom  # a floor, for a series without noise
    return -freedom * log_noise[:, 0] - squares * (-2 * log_noise[:, 0]).exp() / 2

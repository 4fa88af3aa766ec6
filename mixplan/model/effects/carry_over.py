"""Carry-over: a week's exposure goes on working in the weeks after it.

    adstock[week] = sum over lags of weight[lag] x exposure[week - lag]

The weights sum to one. Each shape gives their logs up to a constant, and its second parameter is called its form.
"""

import math
from functools import cache

import torch
from torch import Tensor

from mixplan.model.effect import Channel, Effect, Media, Parameter, Prior, Span, Stage, by_kind, from_range
from mixplan.model.inputs import Inputs, lagged

LOG_HALF = math.log(0.5)


def peaked(lags: Tensor, half_life: Tensor, peak: Tensor) -> Tensor:
    """retention^lag x (1 + lag)^peak: plain decay, or a delayed peak."""
    return torch.addcmul(geometric(lags, half_life, peak), peak, lags.log1p())


def geometric(lags: Tensor, half_life: Tensor, _: Tensor) -> Tensor:
    """retention^lag, with retention = 0.5^(1 / half-life)."""
    return (LOG_HALF * lags) / half_life


def delayed(lags: Tensor, half_life: Tensor, delay: Tensor) -> Tensor:
    """retention^((lag - delay)^2), which has halved one half-life after the delay."""
    return LOG_HALF * ((lags - delay) / half_life).square()


def weibull_cdf(lags: Tensor, half_life: Tensor, shape: Tensor) -> Tensor:
    """w[lag] = w[lag - 1] x exp(-(lag / scale)^shape), with the scale that halves w near the half-life."""
    steps = lags.clamp_min(1) ** shape * lags.sign()
    return LOG_HALF * steps.cumsum(-1) * (shape + 1) / (half_life + 0.5) ** (shape + 1)


def weibull_pdf(lags: Tensor, half_life: Tensor, shape: Tensor) -> Tensor:
    """The Weibull density at lag + 1, with the half-life as its median."""
    return (shape - 1) * lags.log1p() + LOG_HALF * ((lags + 1) / half_life) ** shape


SHAPES = {shape.__name__: shape for shape in (peaked, geometric, delayed, weibull_cdf, weibull_pdf)}

# Priors of the logs, by shape. All of them put most of an effect in the first three weeks.
USUAL_HALF_LIFE = (math.log(0.9), 0.8)
HALF_LIFE = {"delayed": (math.log(1.5), 0.7), "weibull_pdf": (math.log(2.0), 0.6)}
FORM = {
    "peaked": (math.log(0.4), 1.1),
    "geometric": (0.0, 1.0),  # which this shape does not read
    "delayed": (0.0, 0.8),
    "weibull_cdf": (math.log(0.7), 0.7),
    "weibull_pdf": (math.log(1.5), 0.45),
}
EARLIER = (0.0, 8.0)  # logit of the share of the guessed exposure that ran before the data: nearly all or none
SEARCHED_HALF_LIFE = (0.2, 4.0)  # weeks


def _half_life_prior(channel: Channel) -> list[Prior]:
    return [from_range(channel.settings.half_life, HALF_LIFE.get(str(channel.settings.adstock), USUAL_HALF_LIFE))]


def _searched_form(channel: Channel) -> Span | None:
    mean, sd = FORM[str(channel.settings.adstock)]
    return None if channel.settings.adstock == "geometric" else (math.exp(mean - 2 * sd), math.exp(mean + 2 * sd))


@cache
def _lags(count: int, lines: int, dtype: torch.dtype) -> Tensor:
    return torch.arange(count, dtype=dtype).expand(lines, 1, -1)


def weights(media: Media) -> Tensor:
    """[line, draw, lag]."""
    lags = _lags(media.lags, len(media.channels), media["half_life"].dtype)
    kinds = [str(channel.adstock) for channel in media.channels]
    log_weights = by_kind(kinds, SHAPES, lags, media["half_life"], media["form"])
    max_lags = [channel.max_lag for channel in media.channels]
    if len(set(max_lags)) > 1:
        log_weights = log_weights.masked_fill(lags > torch.tensor(max_lags)[:, None, None], -math.inf)
    return log_weights.softmax(-1)


def carry_over(signal: Tensor, media: Media, inputs: Inputs) -> Tensor:
    """Exposure is mostly the same in every draw, and the inputs keep it by lag. Only what differs from it is added."""
    known = weights(media)
    adstock = torch.cat([known, known * media["earlier"]], -1) @ inputs.past(media.lags)
    if not (lines := media.lines_with_reach):
        return adstock
    by_lag = lagged(signal[lines] - inputs.exposure[lines, None], media.lags)[..., inputs.wanted]
    return adstock.index_add(0, torch.tensor(lines), (known[lines, :, None] @ by_lag)[:, :, 0])


EFFECT = Effect(
    Stage.CARRY_OVER,
    (
        Parameter(
            "half_life", _half_life_prior, 1, search=lambda channel: channel.settings.half_life or SEARCHED_HALF_LIFE
        ),
        Parameter("form", lambda channel: [FORM[str(channel.settings.adstock)]], 1, search=_searched_form),
        Parameter("earlier", lambda channel: [EARLIER], 0, constrain=torch.sigmoid, is_shared=True),
    ),
    carry_over,
)

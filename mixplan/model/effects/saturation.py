"""Saturation: more exposure brings less and less. Each shape gives one half at the half-saturation."""

import math
from typing import Any

import torch
from torch import Tensor

from mixplan.model.effect import Channel, Effect, Media, Parameter, Prior, Span, Stage, by_kind, from_range
from mixplan.model.inputs import Inputs

TINY = 1e-20  # keeps the log of no exposure, and its gradient, finite in single precision


class Hill(torch.autograd.Function):
    """share = 1 / (1 + (adstock / half)^-slope) = sigmoid(slope x distance), with distance = log(adstock / half).

    A fit spends more time here than anywhere else, so the gradient is written out and arrays are reused.
    """

    @staticmethod
    def forward(context: Any, adstock: Tensor, half: Tensor, slope: Tensor) -> Tensor:
        positive = adstock + TINY
        distance = positive.log().sub_(half.log())
        share = (distance * slope).sigmoid_().mul_(adstock.sign())  # no exposure brings exactly nothing
        context.save_for_backward(positive, distance, share, half, slope)
        return share

    @staticmethod
    def backward(context: Any, by_share: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        positive, distance, share, half, slope = context.saved_tensors
        by_logit = torch.ops.aten.sigmoid_backward(by_share, share)  # by_share x share x (1 - share)
        by_half = by_logit.sum_to_size(half.shape) * (-slope / half)
        by_slope = (by_logit * distance).sum_to_size(slope.shape)
        return by_logit.mul_(slope).div_(positive), by_half, by_slope


def hill(adstock: Tensor, half: Tensor, slope: Tensor) -> Tensor:
    """`half` and `slope` have one shape, which broadcasts to that of `adstock`."""
    return Hill.apply(adstock, half, slope)


def logistic(adstock: Tensor, half: Tensor, _: Tensor) -> Tensor:
    """(1 - 3^-x) / (1 + 3^-x), with x = adstock / half: concave everywhere."""
    return torch.tanh(adstock * (math.log(3) / 2 / half))


def linear(adstock: Tensor, half: Tensor, _: Tensor) -> Tensor:
    return adstock / (2 * half)


SHAPES = {"hill": hill, "logistic": logistic, "none": linear}

# Priors of the logs. A channel usually runs near the bend of a curve that is concave or mildly S-shaped.
HALF_SATURATION = (0.1, 0.6)  # over the channel's typical exposure
SLOPE = (0.26, 0.35)
# One more shift moves both in all channels, so that channels with rising returns make that likelier in the others.
COMMON_HALF_SATURATION, COMMON_SLOPE = 0.4, 0.23
SEARCHED_HALF_SATURATION = (0.4, 4.0)  # likewise
SEARCHED_SLOPE = (0.5, 3.0)


def _half_saturation_prior(channel: Channel) -> list[Prior]:
    mean, sd = HALF_SATURATION
    return [from_range(channel.settings.half_saturation, (mean + math.log(channel.typical_exposure), sd))]


def _searched_half_saturation(channel: Channel) -> Span:
    least, most = (factor * channel.typical_exposure for factor in SEARCHED_HALF_SATURATION)
    return channel.settings.half_saturation or (least, most)


def saturate(adstock: Tensor, media: Media, _: Inputs) -> Tensor:
    """The share of its ceiling that each line reaches."""
    kinds = [channel.saturation for channel in media.channels]
    return by_kind(kinds, SHAPES, adstock, media["half_saturation"], media["slope"])


EFFECT = Effect(
    Stage.SATURATION,
    (
        Parameter(
            "half_saturation",
            _half_saturation_prior,
            1,
            search=_searched_half_saturation,
            in_common=lambda channel: 0 if channel.settings.half_saturation else COMMON_HALF_SATURATION,
            is_exposure=True,
        ),
        Parameter(
            "slope",
            lambda channel: [from_range(channel.settings.slope, SLOPE)],
            1,
            search=lambda channel: channel.settings.slope or SEARCHED_SLOPE,
            in_common=lambda channel: 0 if channel.settings.slope else COMMON_SLOPE,
        ),
    ),
    saturate,
)

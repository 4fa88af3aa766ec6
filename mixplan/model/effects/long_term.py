"""Long term: each week's response also builds a stock, such as memory of a brand, which pays out over months.

    stock[week] = retention x stock[week - 1] + (1 - retention) x response[week - 1]
    signal      = response + strength x stock

So in the end, the long term adds `strength` times the short term. If media ran before the data, the stock starts full.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad, softplus

from mixplan.history import QUARTER
from mixplan.model.effect import Effect, Media, Parameter, Stage
from mixplan.model.inputs import Inputs

# The strength is about the part of a Normal that lies above zero, so that a channel may well have none.
STRENGTH, SHARPNESS = (0.3, 1.3), 4
HALF_LIFE, SHORTEST = (math.log(20), 0.5), 4.0  # log of the weeks beyond the shortest


def strength_of(unconstrained: Tensor) -> Tensor:
    return softplus(unconstrained, SHARPNESS)


def long_term(signal: Tensor, media: Media, inputs: Inputs) -> Tensor:
    if not (lines := [line for line, channel in enumerate(media.channels) if channel.long_term]):
        return signal
    response, decay = signal[lines], math.log(2) / media["long_half_life"][lines]
    # A running sum of response / retention^week gives the stock in one pass. It needs the range of double precision.
    growth = (decay.double() * torch.arange(signal.shape[-1])).exp()
    built = pad((response * growth).cumsum(-1)[..., :-1], (1, 0)) * decay.expm1()
    if inputs.has_beginning:
        built = built + media["earlier"][lines] * response[..., :QUARTER].mean(-1, keepdim=True)
    return signal.index_add(0, torch.tensor(lines), media["long_strength"][lines] * (built / growth).to(signal.dtype))


def short_term_only(media: Media) -> Media:
    return media.without("long_strength", "long_half_life")


def brought_forward(media: Media) -> Media:
    """With the whole long term arriving at once, which is exact for sums over all weeks to come."""
    if "long_strength" not in media.parameters:
        return media
    return short_term_only(media).having(ceiling=media["ceiling"] * (1 + media["long_strength"]))


EFFECT = Effect(
    Stage.LONG_TERM,
    (
        Parameter("long_strength", lambda _: [STRENGTH], 0, strength_of, is_for=lambda channel: channel.long_term),
        Parameter(
            "long_half_life",
            lambda _: [HALF_LIFE],
            SHORTEST,
            lambda log_weeks: SHORTEST + log_weeks.exp(),
            is_for=lambda channel: channel.long_term,
        ),
    ),
    long_term,
)

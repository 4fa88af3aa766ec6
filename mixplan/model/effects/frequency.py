"""Frequency: an ad's effect grows with the people that it reaches, and saturates in how often each one sees it.

    effective exposure = reach x Hill(frequency) = impressions x Hill(frequency) / frequency

An impression is therefore worth most at one frequency, which is the parameter. The worth is one at today's frequency.
"""

import math

import torch
from torch import Tensor

from mixplan.model.effect import Effect, Media, Parameter, Stage
from mixplan.model.inputs import Inputs

BEST = (math.log(2.5), 0.7)  # log of the frequency at which an impression is worth most
STEEPNESS = (0.0, 0.6)  # log of Hill's slope less one


def worth(frequency: Tensor, best: Tensor, steepness: Tensor) -> Tensor:
    """Hill(frequency) / frequency, up to a constant, for the half-saturation that puts its peak at `best`."""
    ratio = frequency / best
    return 1 / (ratio**-steepness + steepness * ratio)


def by_frequency(signal: Tensor, media: Media, inputs: Inputs) -> Tensor:
    """[line, draw, week], in all weeks, since carry-over comes next."""
    if not (lines := media.lines_with_reach):
        return signal
    shape = media["best_frequency"][lines], media["frequency_steepness"][lines]
    relative = worth(inputs.frequency[lines, None], *shape) / worth(inputs.usual_frequency[lines, None, :1], *shape)
    return signal.expand(-1, relative.shape[1], -1).index_copy(0, torch.tensor(lines), signal[lines] * relative)


EFFECT = Effect(
    Stage.EXPOSURE,
    (
        Parameter("best_frequency", lambda _: [BEST], 1, is_for=lambda channel: bool(channel.reach)),
        Parameter("frequency_steepness", lambda _: [STEEPNESS], 1, is_for=lambda channel: bool(channel.reach)),
    ),
    by_frequency,
)

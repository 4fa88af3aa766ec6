"""Drift: a channel works better or worse over time, as creative wears out, prices move or targeting improves.

    log effectiveness[week] = volatility x sum over ramps of step[ramp] x sqrt(its years) x the share of it passed

This is a random walk that runs back from the last week of the data, in which effectiveness is one. So `ceiling` is
today's, and so is the response to any plan.
"""

import math

import numpy as np
import torch
from torch import Tensor

from mixplan.history import MAX_WEEKS, YEAR
from mixplan.model.effect import Channel, Effect, Media, Parameter, Prior, Stage
from mixplan.model.inputs import Inputs

# Ages in weeks. The walk is straight between them, and coarser in the distant past, which bears less on a plan.
KNOTS = (0, 26, 52, 78, 104, 156, 208, 312, 520, MAX_WEEKS)
VOLATILITY = (math.log(0.12), 1.0)  # log of the sd of a year's change. Most channels are steady, and some are not


def _steps(channel: Channel) -> list[Prior]:
    return [(0.0, 1.0) for knot in KNOTS[:-1] if knot < channel.weeks]


def _ramps(age: Tensor) -> Tensor:
    """[line, ramp, week]."""
    knots = torch.tensor(KNOTS)[:, None]
    lengths = knots.diff(dim=0)
    return ((age[:, None] - knots[:-1]) / lengths).clamp(0, 1) * (lengths / YEAR).sqrt()


def effectiveness(media: Media, inputs: Inputs) -> Tensor:
    """[line, draw, wanted week], over today's."""
    steps = media["volatility"] * media["drift"]
    return (steps @ inputs.by_age(_ramps)[:, : steps.shape[-1]]).exp()


def further_change(media: Media, weeks: int, seed: int) -> np.ndarray:
    """[line, draw, week after the last]: the walk, continued, with a mean of one."""
    weekly = media["volatility"].numpy() / math.sqrt(YEAR)
    shocks = np.random.default_rng([seed, YEAR]).standard_normal((weeks, *weekly.shape[:2])).transpose(1, 2, 0)
    return np.exp(np.cumsum(weekly * shocks - weekly**2 / 2, -1))


def drift(signal: Tensor, media: Media, inputs: Inputs) -> Tensor:
    return signal * effectiveness(media, inputs) if inputs.reaches_back else signal


EFFECT = Effect(
    Stage.EFFECTIVENESS,
    (
        Parameter("drift", _steps, 0, constrain=lambda steps: steps),
        Parameter("volatility", lambda channel: [VOLATILITY], 0),
    ),
    drift,
)

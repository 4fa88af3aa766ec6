"""Media and inputs written by hand."""

from dataclasses import replace

import torch

from mixplan.model.effect import Media
from mixplan.model.inputs import Inputs
from mixplan.schemas.settings import ChannelSettings

PLAIN = {"half_life": 1, "form": 1, "earlier": 0, "half_saturation": 1, "slope": 1, "ceiling": 1}


def media_of(channels, dtype=torch.float64, **values):
    """One draw, with the same values in every channel."""
    parameters = {
        name: torch.full((len(channels), 1, 1), value, dtype=dtype) for name, value in (PLAIN | values).items()
    }
    return Media(tuple(ChannelSettings(**channel) for channel in channels), parameters)


def inputs_of(spend):
    spend = torch.tensor(spend)
    ones = torch.ones_like(spend)
    return Inputs(spend, ones, spend, torch.arange(spend.shape[1]).expand_as(spend), ones, ones)


def without_drift(model):
    """Every week of it is as effective as today."""
    return replace(model, media=model.media.having(volatility=model.media["volatility"] * 0))

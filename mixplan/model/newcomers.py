"""A channel that has never run takes the shapes of the one that it is `like`, and the ROI that is stated for it."""

from dataclasses import replace

import numpy as np
import torch
from scipy.special import ndtri

from mixplan.model import effects, equation
from mixplan.model.effect import Media, from_range
from mixplan.model.fitted import Model


def with_newcomers(model: Model) -> Model:
    """The stated ROI holds at the other channel's spend, and at today's effectiveness."""
    history, media = model.history, model.media
    if not history.newcomers:
        return model
    names = history.settings.media
    examples = [names.index(history.example_for(name) if name in history.newcomers else name) for name in names]
    media = media.select(examples)
    parameters = {name: tensor.clone() for name, tensor in media.parameters.items()}
    for name in history.newcomers:
        line = history.paid.index(name)
        example = examples[line]
        mean, sd = from_range(history.settings.channel(name).roi, (0, 1))
        evenly = ndtri((np.random.default_rng([history.seed, line]).permutation(media.draws) + 0.5) / media.draws)
        totals = np.exp(mean + sd * evenly) * model.fitted_spend[example] / history.kpi_value
        as_run = model.inputs.select([example]).only(history.fitted).as_if_today()
        calibrated, _ = equation.calibrated(media.select([line]), as_run, torch.tensor(totals).float()[None, :, None])
        parameters["ceiling"][line] = calibrated["ceiling"][0]
        for parameter in effects.parameters():
            if parameter.is_exposure and parameter.name in parameters:
                parameters[parameter.name][line] *= history.todays_price(history.paid[example]) / history.todays_price(
                    name
                )
    return replace(model, media=Media(media.channels, parameters))

"""The model. The likelihood, ROI, curves, lift tests, forecasts and plans all ask this file, and none repeats it.

    KPI[week] = baseline[week] + sum over channels of ceiling x effects(exposure)[week]

The effects act one after the other, in the order of their stages. Tensors are [line, draw, week].
"""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from mixplan.model import effects
from mixplan.model.effect import Media, Stage
from mixplan.model.inputs import Inputs

CELLS = 200_000  # lines x draws x weeks evaluated at once, which keeps the work in the processor's cache


def expected_kpi(baseline: Tensor, by_channel: Tensor) -> Tensor:
    """`by_channel` are one market's `contributions`, or several markets' as [channel, market, draw, week]."""
    return baseline + by_channel.sum(0, dtype=baseline.dtype)


def contributions(media: Media, inputs: Inputs, adstock: Tensor | None = None) -> Tensor:
    """What each line adds to the KPI. A caller that has the inputs' `carried` exposure at hand may pass it."""
    return media["ceiling"] * _share_of_ceiling(media, inputs, adstock)


def lift(media: Media, changed: Inputs, unchanged: Inputs) -> Tensor:
    """What a change of spend adds to the KPI."""
    return contributions(media, changed) - contributions(media, unchanged)


def carried(media: Media, inputs: Inputs) -> Tensor:
    """Exposure after carry-over. It is linear, so that of two inputs can be scaled and added."""
    return _apply(media, _as_needed(media, inputs), inputs.exposure[:, None], Stage.EXPOSURE, Stage.CARRY_OVER)


def effective_exposure(media: Media, inputs: Inputs) -> Tensor:
    """In all weeks, as carry-over takes it."""
    return _apply(media, inputs, inputs.exposure[:, None], Stage.EXPOSURE, Stage.EXPOSURE)


def calibrated(media: Media, inputs: Inputs, totals: Tensor) -> tuple[Media, Tensor]:
    """The media with the ceilings at which contributions add up to `totals` [line, draw, 1], and those contributions.

    People know more about a channel's ROI than about its ceiling, so priors are set on totals.
    """
    shares = _share_of_ceiling(media, inputs)
    ceiling = totals / (shares.sum(-1, keepdim=True) + 1e-12)  # a line that never ran has a total of zero
    return media.having(ceiling=ceiling), ceiling * shares


def in_batches(media: Media, inputs: Inputs) -> Iterator[Media]:
    """The draws, a few at a time."""
    step = max(1, CELLS // _as_needed(media, inputs).wanted_ages.numel())
    return (media.select(draws=slice(start, start + step)) for start in range(0, media.draws, step))


def joined(parts: Sequence[Media]) -> Media:
    """The lines of several models, each with its own shapes. An effect that one was fitted without is neutral there."""
    draws = min(part.draws for part in parts)
    parameters = {"ceiling": torch.cat([part["ceiling"][:, :draws] for part in parts])}
    for parameter in effects.parameters():
        absent = [part["ceiling"].new_empty(len(part.channels), draws, 0) for part in parts]
        tensors = [
            part.parameters.get(parameter.name, empty)[:, :draws] for part, empty in zip(parts, absent, strict=True)
        ]
        if size := max(tensor.shape[-1] for tensor in tensors):
            padded = [pad(tensor, (0, size - tensor.shape[-1]), value=parameter.neutral) for tensor in tensors]
            parameters[parameter.name] = torch.cat(padded)
    return Media(tuple(channel for part in parts for channel in part.channels), parameters)


def _share_of_ceiling(media: Media, inputs: Inputs, adstock: Tensor | None = None) -> Tensor:
    needed = _as_needed(media, inputs)
    share = _apply(media, needed, carried(media, needed) if adstock is None else adstock, Stage.SATURATION, max(Stage))
    return share if needed is inputs else share[..., inputs.wanted]


def _as_needed(media: Media, inputs: Inputs) -> Inputs:
    """A long term needs the response of every week, and not only of those that are wanted."""
    has_long_term = "long_strength" in media.parameters and any(channel.long_term for channel in media.channels)
    return inputs.in_all_weeks if has_long_term else inputs


def _apply(media: Media, inputs: Inputs, signal: Tensor, first: Stage, last: Stage) -> Tensor:
    """A model has the effects whose parameters it holds, so one that was stored before an effect existed goes on."""
    for effect in effects.EFFECTS:
        if first <= effect.stage <= last and all(part.name in media.parameters for part in effect.parameters):
            signal = effect.apply(signal, media, inputs)
    return signal

"""What a file in `effects/` provides, and the draws of the parameters that the effects read."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import torch
from torch import Tensor

from mixplan.model.inputs import Inputs
from mixplan.schemas.defaults import Z90
from mixplan.schemas.settings import ChannelSettings, Settings

Prior = tuple[float, float]  # the mean and standard deviation of a Normal
Span = tuple[float, float]  # least and most


@dataclass(frozen=True)
class Channel:
    """What is known of a channel when its priors are set."""

    settings: ChannelSettings
    typical_exposure: float  # in the mean week in which it ran
    weeks: int  # of the history


@dataclass(frozen=True)
class Parameter:
    """A quantity that every line has, as a tensor of [line, draw, size]."""

    name: str
    priors: Callable[[Channel], list[Prior]]  # one for each element, on the scale that `constrain` starts from
    neutral: float  # its value where it is not estimated
    constrain: Callable[[Tensor], Tensor] = torch.exp
    search: Callable[[Channel], Span | None] = lambda channel: None  # the Ridge engine's range
    is_shared: bool = False  # by all channels
    in_common: Callable[[Channel], float] = lambda channel: 0.0  # the size of a shift of its prior that channels share
    is_exposure: bool = False  # so that it grows with the size of a pooled region
    is_for: Callable[[ChannelSettings], bool] = lambda channel: True  # the other channels have its neutral value


class Stage(IntEnum):
    """The order in which effects act. Those of one stage act in the order of their files' names."""

    EXPOSURE = 0  # a factor on each week's exposure. Its signal has all weeks, and stays linear in exposure
    CARRY_OVER = 1  # of carry_over.py alone. It is linear in exposure, which the planner relies on
    SATURATION = 2
    EFFECTIVENESS = 3  # a factor on the response, which may vary by week
    LONG_TERM = 4  # of long_term.py alone. It needs the response of all earlier weeks


@dataclass(frozen=True)
class Effect:
    """One step from exposure to KPI. It takes the last step's signal, [line, draw, wanted week], and gives the next."""

    stage: Stage
    parameters: tuple[Parameter, ...]
    apply: Callable[[Tensor, Media, Inputs], Tensor]


@dataclass(frozen=True, eq=False)
class Media:
    """Draws of every effect's parameters, and of `ceiling`, which turns the last signal into KPI."""

    channels: tuple[ChannelSettings, ...]  # of each line
    parameters: Mapping[str, Tensor]

    def __getitem__(self, name: str) -> Tensor:
        return self.parameters[name]

    @property
    def draws(self) -> int:
        return self["ceiling"].shape[1]

    @property
    def lags(self) -> int:
        """The weeks in which one week's spend acts, its own included."""
        return max(channel.max_lag for channel in self.channels) + 1

    def having(self, **parameters: Tensor) -> Media:
        return replace(self, parameters={**self.parameters, **parameters})

    def without(self, *names: str) -> Media:
        return replace(self, parameters={name: tensor for name, tensor in self.parameters.items() if name not in names})

    @property
    def lines_with_reach(self) -> list[int]:
        return [line for line, channel in enumerate(self.channels) if channel.reach]

    def select(self, lines: Sequence[int] | None = None, draws: slice = slice(None)) -> Media:
        chosen = slice(None) if lines is None else list(lines)
        channels = self.channels if lines is None else tuple(self.channels[line] for line in lines)
        return Media(channels, {name: tensor[:, draws][chosen] for name, tensor in self.parameters.items()})

    def double(self) -> Media:
        return replace(self, parameters={name: tensor.double() for name, tensor in self.parameters.items()})


def channel_settings(settings: Settings, default_adstock: str) -> tuple[ChannelSettings, ...]:
    """Of the paid and then the organic channels, with the engine's choice where the user made none."""
    stated = map(settings.channel, settings.media)
    return tuple(channel.model_copy(update={"adstock": channel.adstock or default_adstock}) for channel in stated)


def from_range(bounds: Span | None, default: Prior, unit: float = 1) -> Prior:
    """The Normal on the log scale whose 90% interval is `bounds` over `unit`."""
    if bounds is None:
        return default
    low, high = (math.log(bound / unit) for bound in bounds)
    return (low + high) / 2, (high - low) / (2 * Z90)


def by_kind(kinds: Sequence[str], shapes: Mapping[str, Callable[..., Tensor]], *arguments: Tensor) -> Tensor:
    """Apply to each line the shape that it names, in one call for each shape."""
    if len(set(kinds)) == 1:
        return shapes[kinds[0]](*arguments)
    lines = {kind: [line for line, named in enumerate(kinds) if named == kind] for kind in kinds}
    parts = [shapes[kind](*(argument[chosen] for argument in arguments)) for kind, chosen in lines.items()]
    return torch.cat(parts)[torch.tensor([line for chosen in lines.values() for line in chosen]).argsort()]

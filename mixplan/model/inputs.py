"""What the equation is evaluated on: spend, unit cost, exposure and context by week, past and future alike.

A line is one channel in one market. A market's lines are its paid channels and then its organic ones.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import pad

from mixplan.history import QUARTER, YEAR, History
from mixplan.model.baseline.context import context_matrix
from mixplan.model.follows_sales import follows_sales
from mixplan.model.prices import prices

BY_LINE = ("spend", "unit_cost", "exposure", "age", "frequency", "usual_frequency")


@dataclass(frozen=True, eq=False)
class Inputs:
    spend: Tensor  # [line, week], in money. Zero for an organic channel
    unit_cost: Tensor  # [line, week]: what one more unit of exposure costs
    exposure: Tensor  # [line, week]: impressions, clicks or organic activity; the spend itself if there are none
    age: Tensor  # [line, week]: how many weeks before the last of the market's history. Negative in the future
    frequency: Tensor  # [line, week]: how often each person who was reached saw the ad. One if that is not known
    usual_frequency: Tensor  # [line, week]: that of the last year, in every week
    has_beginning: bool = True  # whether the first week is the data's
    context: np.ndarray | None = None  # [week, term], for the baseline of a single market
    wanted: slice | np.ndarray = field(default_factory=lambda: slice(None))  # the weeks to evaluate
    _kept: dict[object, Tensor] = field(default_factory=dict, init=False, repr=False)  # what a fit asks for often

    @classmethod
    def of(cls, history: History, frame: pd.DataFrame | None = None, dtype: torch.dtype = torch.float32) -> Inputs:
        """Of the history's weeks, or of a frame that continues or rewrites them. What it leaves blank is assumed."""
        frame = history.frame if frame is None else frame
        exposure, organic = exposure_of(history, frame), len(history.settings.data.organic)
        spend = np.pad(frame[history.paid].to_numpy(float).T, ((0, organic), (0, 0)))
        unit_cost = np.pad(prices(history, len(frame)), ((0, organic), (0, 0)), constant_values=1)
        frequency, usual = _frequencies(history, frame)
        return cls(
            spend=torch.tensor(spend, dtype=dtype),
            unit_cost=torch.tensor(unit_cost, dtype=dtype),
            exposure=torch.tensor(exposure, dtype=dtype),
            age=(len(history.weeks) - 1 - torch.arange(len(frame))).expand(len(spend), -1),
            frequency=torch.tensor(frequency, dtype=dtype),
            usual_frequency=torch.tensor(usual, dtype=dtype).expand(-1, len(frame)),
            context=context_matrix(history, frame),
        )

    @classmethod
    def joined(cls, parts: Sequence[Inputs]) -> Inputs:
        """The lines of several markets, each over the same number of weeks."""
        lines = {name: torch.cat([getattr(part, name) for part in parts]) for name in BY_LINE}
        return cls(**lines, has_beginning=parts[0].has_beginning)

    @property
    def wanted_ages(self) -> Tensor:
        """[line, wanted week]."""
        return self.age[:, self.wanted]

    @cached_property
    def reaches_back(self) -> bool:
        """Whether any wanted week lies before the history's last. None of a plan's does."""
        return bool((self.wanted_ages > 0).any())

    @cached_property
    def in_all_weeks(self) -> Inputs:
        return self if isinstance(self.wanted, slice) and self.wanted == slice(None) else self.only(slice(None))

    def by_age(self, terms: Callable[[Tensor], Tensor]) -> Tensor:
        """What a function makes of the wanted ages, for an effect that varies over time."""
        if terms not in self._kept:
            self._kept[terms] = terms(self.wanted_ages).to(self.spend.dtype)
        return self._kept[terms]

    def as_if_today(self) -> Inputs:
        """With every week as effective as the history's last."""
        return replace(self, age=torch.zeros_like(self.age))

    def select(self, lines: Sequence[int]) -> Inputs:
        return replace(self, **{name: getattr(self, name)[list(lines)] for name in BY_LINE})

    def only(self, weeks: slice | np.ndarray) -> Inputs:
        """Evaluated in these weeks alone. Earlier ones still carry over into them."""
        return replace(self, wanted=weeks)

    def between(self, first: int, end: int) -> Inputs:
        """The weeks from `first` up to `end`. In those outside the data nothing runs, and prices stay as they were."""
        week = torch.arange(first, end)
        nearest = week.clamp(0, self.spend.shape[1] - 1)
        is_known = nearest == week
        return Inputs(
            spend=self.spend[:, nearest].where(is_known, 0),
            unit_cost=self.unit_cost[:, nearest],
            exposure=self.exposure[:, nearest].where(is_known, 0),
            age=self.age[:, :1] - week,
            frequency=torch.where(is_known, self.frequency[:, nearest], self.usual_frequency[:, nearest]),
            usual_frequency=self.usual_frequency[:, nearest],
            has_beginning=self.has_beginning and first == 0,
        )

    def scaled(self, factor: Tensor | float) -> Inputs:
        """With spend and its exposure multiplied, in all weeks or by a factor for each."""
        return replace(self, spend=self.spend * factor, exposure=self.exposure * factor)

    def adding(self, spend: Tensor) -> Inputs:
        """With more spend, [line, week], which buys exposure at each week's unit cost."""
        return replace(self, spend=self.spend + spend, exposure=self.exposure + spend / self.unit_cost)

    def towards(self, other: Inputs, factor: float) -> Inputs:
        """With so many times the change that leads to the other's spend and exposure, but never below nothing."""
        spend, exposure = self.spend.lerp(other.spend, factor), self.exposure.lerp(other.exposure, factor)
        return replace(self, spend=spend.clamp_min(0), exposure=exposure.clamp_min(0))

    def having_spent(self, spend: Tensor, first: int) -> Inputs:
        """With other spend from the week `first` on, at the prices that were really paid where that is known."""
        weeks, all_spend, exposure = slice(first, first + spend.shape[1]), self.spend.clone(), self.exposure.clone()
        paid = torch.where(self.spend * self.exposure > 0, self.spend / self.exposure, self.unit_cost)
        all_spend[:, weeks], exposure[:, weeks] = spend, spend / paid[:, weeks]
        return replace(self, spend=all_spend, exposure=exposure)

    def past(self, lags: int) -> Tensor:
        """[line, 2 x lag, wanted week]: each week's exposure at every lag, then a guess at it before the first week.

        The guess is the first week's exposure, or the first quarter's mean if that is less.
        """
        if lags not in self._kept:
            exposure = self.exposure
            guess = torch.minimum(exposure[:, :1], exposure[:, :QUARTER].mean(1, keepdim=True))[..., None]
            is_before = torch.arange(lags)[:, None] > torch.arange(exposure.shape[1])
            self._kept[lags] = torch.cat([lagged(exposure, lags), guess.where(is_before, 0)], 1)[
                ..., self.wanted
            ].contiguous()
        return self._kept[lags]


def typical_exposure(exposure: Tensor) -> list[float]:
    """[channel, week] -> each channel's mean in the weeks in which it ran, or one if it never did."""
    return (exposure.sum(1) / exposure.count_nonzero(1)).nan_to_num(1.0).tolist()


def lagged(series: Tensor, lags: int) -> Tensor:
    """[..., week] -> [..., lag, week], where lag 1 holds the week before. Earlier weeks are zero."""
    return pad(series, (lags - 1, 0)).unfold(-1, series.shape[-1], 1).flip(-2)


def exposure_of(history: History, frame: pd.DataFrame | None = None) -> np.ndarray:
    """[channel, week]. Blank exposure is what its spend buys, and blank organic activity goes on at its recent mean."""
    frame = history.frame if frame is None else frame
    columns = _exposure_columns(history)
    exposure = frame[columns].to_numpy(float, copy=True).T
    is_spend = np.isin(columns, history.paid)
    exposure[is_spend, len(history.weeks) :] = np.nan  # in the weeks to come, the same money may buy more or less
    if not np.isnan(exposure).any():
        return exposure
    bought = frame[history.paid].to_numpy(float).T / prices(history, len(frame))
    organic = history.frame[columns[len(history.paid) :]].dropna().tail(QUARTER).mean().to_numpy()
    assumed = np.concatenate([bought, np.tile(organic[:, None], len(frame))])
    return np.where(np.isnan(exposure), assumed, exposure)


def telling_exposure(history: History) -> np.ndarray:
    """[channel, week]. That of a channel which follows sales tells nothing of their causes, and is left out."""
    return np.where(follows_sales(history)[:, None], 0, exposure_of(history))


def _frequencies(history: History, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """[channel, week], and the usual one [channel, 1], which stands in wherever a week has none."""
    media = history.settings.media
    frequency, usual = np.ones((len(media), len(frame))), np.ones((len(media), 1))
    for line, channel in enumerate(map(history.settings.channel, media)):
        if channel.reach and len(ran := history.frame[history.frame[channel.modelled] > 0].tail(YEAR)):
            usual[line] = ran[channel.modelled].sum() / ran[channel.reach].sum()
            frequency[line] = frame[channel.frequency].where(frame[channel.frequency] > 0, usual[line, 0])
    return frequency, usual


def _exposure_columns(history: History) -> list[str]:
    return [history.settings.channel(name).modelled or name for name in history.settings.media]

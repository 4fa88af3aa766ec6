"""The histories as tensors. One market is the case of a single region.

Lines run through the regions of the first channel, then of the second. A region's KPI is in its standard deviations.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mixplan.history import History
from mixplan.model.baseline.context import context_matrix, context_signs
from mixplan.model.baseline.terms import Terms
from mixplan.model.effect import Channel, channel_settings
from mixplan.model.follows_sales import follows_sales
from mixplan.model.inputs import Inputs, typical_exposure


@dataclass(frozen=True, eq=False)
class SignedContext:
    """The context terms with a required sign, which cannot be integrated out with the rest of the baseline."""

    region: Tensor  # [term]
    sign: Tensor  # [term]
    values: Tensor  # [region, term, week], zero in other regions than the term's


@dataclass(frozen=True, eq=False)
class HiddenDemand:
    """The surprises in spend that may be news of demand. Regions share the weight of each."""

    follower: np.ndarray  # [term]: its place among a market's Followers
    chance: Tensor  # [term]
    values: Tensor  # [region, term, week], scaled so that a weight is a share of the KPI


@dataclass(frozen=True, eq=False)
class Observed:
    """Weeks go on after the longest history, to hold the last spend's tail, which belongs to its ROI."""

    histories: list[History]
    channels: list[Channel]
    inputs: Inputs
    kpi: Tensor  # [region, 1, week], zero in weeks without one
    is_fitted: Tensor  # [region, 1, week]
    unit: Tensor  # [region]: the standard deviation of its KPI
    mean_kpi: Tensor  # [region], absolute and in the KPI's own units
    size: Tensor  # [region], over the regions' mean
    national_week: Tensor  # [region, week], counted from the first week of any region
    follows_sales: Tensor  # [line]
    signed: SignedContext
    demand: HiddenDemand

    @classmethod
    def of(cls, histories: list[History], baselines: list[Terms]) -> Observed:
        settings = channel_settings(histories[0].settings, "peaked")
        longest = max(len(history.weeks) for history in histories)
        weeks = longest + max(channel.max_lag for channel in settings)
        by_region = Inputs.joined([Inputs.of(history).between(0, weeks) for history in histories])
        inputs = by_region.select(np.arange(len(by_region.spend)).reshape(len(histories), -1).T.ravel().tolist())

        mean_kpi = torch.tensor([np.abs(history.kpi[history.fitted]).mean() for history in histories])
        population = histories[0].settings.data.population
        size = torch.tensor([history.frame[population].mean() for history in histories]) if population else mean_kpi
        size = size / size.mean()
        per_size = inputs.exposure.unflatten(0, (len(settings), -1)) / size[:, None]
        typical = typical_exposure(per_size.flatten(1))

        first = min(history.weeks[0] for history in histories)
        starts = torch.tensor([(history.weeks[0] - first).days // 7 for history in histories])
        last = max(history.weeks[-1] - first for history in histories).days // 7
        standardised = [
            np.where(history.learned_from, (history.kpi - terms.centre) / terms.unit, 0)
            for history, terms in zip(histories, baselines, strict=True)
        ]
        return cls(
            histories,
            [Channel(*pair, longest) for pair in zip(settings, typical, strict=True)],
            inputs,
            kpi=_by_region(standardised, weeks),
            is_fitted=_by_region([history.learned_from for history in histories], weeks).bool(),
            unit=torch.tensor([terms.unit for terms in baselines], dtype=torch.float64),
            mean_kpi=mean_kpi,
            size=size.float(),
            national_week=(starts[:, None] + torch.arange(weeks)).clamp_max(last),
            follows_sales=torch.tensor(np.array([*map(follows_sales, histories)]).T.ravel()),
            signed=_signed_context(histories, weeks),
            demand=_hidden_demand(baselines, mean_kpi, weeks),
        )

    @property
    def regions(self) -> int:
        return len(self.histories)

    @property
    def paid(self) -> int:
        """How many of the channels, which come first, are paid."""
        return len(self.histories[0].paid)

    @property
    def spend(self) -> Tensor:
        """[paid channel, region], in all."""
        return self.by_channel(self.inputs.spend.double().sum(1))[: self.paid]

    def by_channel(self, by_line: Tensor) -> Tensor:
        """[line, ...] -> [channel, region, ...]."""
        return by_line.unflatten(0, (-1, self.regions))

    def lines_of(self, region: int) -> range:
        return range(region, len(self.inputs.spend), self.regions)


def _by_region(series: list[np.ndarray], weeks: int) -> Tensor:
    """[region, 1, week], padded with zeros."""
    padded = np.array([np.pad(values, (0, weeks - len(values))) for values in series])
    return torch.tensor(padded, dtype=torch.float32)[:, None]


def _hidden_demand(baselines: list[Terms], mean_kpi: Tensor, weeks: int) -> HiddenDemand:
    chances = np.mean([terms.followers.chances for terms in baselines], 0)
    follower, values = np.flatnonzero(chances), []
    for terms, level in zip(baselines, mean_kpi.tolist(), strict=True):
        surprises = terms.followers.surprises[follower]
        grown = surprises * np.exp(terms.log_trend[: surprises.shape[1]]) * level / terms.unit
        values.append(np.pad(grown, ((0, 0), (0, weeks - surprises.shape[1]))))
    return HiddenDemand(follower, torch.tensor(chances[follower]).float(), torch.tensor(np.array(values)).float())


def _signed_context(histories: list[History], weeks: int) -> SignedContext:
    found = [
        (region, sign, values)
        for region, history in enumerate(histories)
        for sign, values in zip(context_signs(history), context_matrix(history, history.frame).T, strict=True)
        if sign
    ]
    by_region = torch.zeros(len(histories), len(found), weeks)
    for term, (region, _, values) in enumerate(found):
        by_region[region, term, : len(values)] = torch.tensor(values)
    return SignedContext(
        region=torch.tensor([region for region, _, _ in found], dtype=torch.long),
        sign=torch.tensor([sign for _, sign, _ in found], dtype=torch.float32),
        values=by_region,
    )

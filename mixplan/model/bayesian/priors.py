"""What is believed before the data, and how sampled values become the equation's parameters.

Every sampled site has a Normal prior. Each effect brings those of its own parameters; the others are here.
Nothing depends on the units of spend or KPI.
"""

import math

import numpy as np
import torch
from pyro.distributions import Normal
from torch import Tensor
from torch.nn.functional import softplus

from mixplan.model import effects, equation
from mixplan.model.baseline.prior import FLEXIBILITY_SD
from mixplan.model.bayesian.data import Observed
from mixplan.model.effect import Media, Prior, from_range
from mixplan.model.effects.long_term import strength_of
from mixplan.model.inference.posterior import Values, normal

# Each is (mean, sd) of a Normal, on the scale named.
STANDARD = (0.0, 1.0)
MEDIA_SHARE = (-1.9, 1.0)  # logit of paid media's share of the KPI: 13%, and 90% sure of 3% to 44%
STRENGTH = (-0.2, 0.7)  # log of a channel's ROI over the typical ROI
REGIONAL_SPREAD = (math.log(0.45), 0.3)  # log of the sd of regional log ROI
NATIONAL_SHOCK = (math.log(0.01), 1.2)  # log of the sd of what a week does to all regions, as a share of the KPI
# Logit of the share of exposure that ran before the data, in place of one market's "nearly all or none". Many regions
# show the first weeks so sharply that chains could seldom cross between two such ends.
POOLED_EARLIER = (0.0, 2.0)
NOISE = (0.0, 0.3)  # log of a factor on the covariance that the sketch learned

# A channel may do nothing. Below this many prior standard deviations, which is one channel in nine, its ROI fades out.
IDLE_BELOW, IDLE_SHARPNESS = -1.25, 6
HIDDEN_DEMAND = 0.025  # the mean share of the KPI that goes with a usual surprise in spend, if spend follows demand
DEMAND_SHARPNESS = 4

# The shift that channels share is the part of this that lies above zero, so most businesses have next to none.
IN_COMMON, IN_COMMON_SHARPNESS = (-1.0, 1.5), 2

ORGANIC_SHARE = 0.02  # of the KPI, for a typical organic channel
SIGNED_SCALE = 0.3  # of a signed context weight, as for one of free sign
SIGNED_SHARPNESS = 4  # of the softplus that keeps it positive, which is then close to a half-Normal


class Priors:
    """Pooled regions share each channel's shapes, and draw their ROI about a national ROI."""

    def __init__(self, observed: Observed, width: float = 1.0) -> None:
        """`width` stretches the priors of ROI, stated or not, to see how much rests on them."""
        self._width = width
        self.observed = observed
        whole_kpi = observed.mean_kpi * torch.tensor([len(history.weeks) for history in observed.histories])
        # ROI is sampled in this unit, at which paid media would be the whole KPI.
        self.roi_unit = float(whole_kpi.sum() / observed.spend.sum())
        self.money_unit = self.roi_unit * float(np.mean([history.kpi_value for history in observed.histories]))
        organic = whole_kpi.expand(len(observed.channels) - observed.paid, -1)
        has_run = observed.by_channel(observed.inputs.exposure.any(1))
        totals = torch.cat([observed.spend * self.roi_unit, organic]).where(has_run, 0) / observed.unit
        self._total_at_unit_roi = totals.float().reshape(-1, 1, 1)
        self.has_range = torch.tensor([channel.settings.roi is not None for channel in observed.channels])
        self._follows_share = (torch.arange(len(observed.channels)) < observed.paid) & ~self.has_range
        self._otherwise_typical = torch.where(self.has_range, 1.0, ORGANIC_SHARE)
        self._settings = tuple(channel.settings for channel in observed.channels for _ in observed.histories)
        self._line_size = observed.size.repeat(len(observed.channels))[:, None, None]
        # A weight is the part of a Normal that lies above zero. Its place gives that part its chance.
        self._demand_place = torch.special.ndtri(observed.demand.chance)
        mean_above_zero = (
            self._demand_place + Normal(0.0, 1.0).log_prob(self._demand_place).exp() / observed.demand.chance
        )
        self._demand_scale = HIDDEN_DEMAND / mean_above_zero
        mean, sd = STRENGTH
        self._idle_below = torch.where(self.has_range, -torch.inf, mean + IDLE_BELOW * sd)
        shifts = {part.name: torch.tensor([*map(part.in_common, observed.channels)]) for part in effects.parameters()}
        self._in_common = {name: shift for name, shift in shifts.items() if shift.any()}
        self._owners = {
            part.name: torch.tensor([line for line, one in enumerate(observed.channels) if part.is_for(one.settings)])
            for part in effects.parameters()
        }
        self.sites: dict[str, Normal] = {name: normal(rows) for name, rows in self._rows().items() if rows}

    def _rows(self) -> dict[str, list[Prior]]:
        observed, channels = self.observed, self.observed.channels
        rows = {
            "media_share": [self._widen_prior(MEDIA_SHARE)],
            "roi": [
                self._widen_prior(from_range(channel.settings.roi, STRENGTH, self.money_unit)) for channel in channels
            ],
            "signed": [STANDARD] * len(observed.signed.sign),
            "demand": [(float(place), 1.0) for place in self._demand_place],
            "in_common": [IN_COMMON] if self._in_common else [],
            "noise": [NOISE] * observed.regions,
            "flexibility": [(0.0, FLEXIBILITY_SD)] * observed.regions,
        }
        for parameter in effects.parameters():
            owners = (
                channels[:1] if parameter.is_shared else [one for one in channels if parameter.is_for(one.settings)]
            )
            rows[parameter.name] = [prior for channel in owners for prior in parameter.priors(channel)]
        if observed.regions > 1:
            rows["earlier"] = [POOLED_EARLIER]
            rows["regional_spread"] = [REGIONAL_SPREAD]
            rows["regional_roi"] = [STANDARD] * (len(channels) * observed.regions)
            # A good or bad week is often so everywhere. Taken for independent noise, it would pass for strong evidence.
            rows["national_shock"] = [NATIONAL_SHOCK]
            rows["national_weeks"] = [STANDARD] * (int(observed.national_week.max()) + 1)
        return rows

    def _widen_prior(self, prior: Prior) -> Prior:
        """Twice a narrow range would still be narrow, so a stretched prior is first made as wide as the default."""
        mean, sd = prior
        return prior if self._width == 1 else (mean, max(sd, STRENGTH[1]) * self._width)

    def convert_values(self, values: Values, source: Priors) -> Values:
        """Draws under priors with fewer stated ranges, as the values that give the same ROI under these."""
        log_roi = source.compute_national_roi(values).T.clamp_min(torch.finfo().tiny).log()
        return values | {"roi": torch.where(self.has_range, log_roi, values["roi"])}

    def compute_national_roi(self, values: Values) -> Tensor:
        """[channel, draw], in `roi_unit` and with the tail. For an organic channel, its share of the KPI."""
        typical = torch.where(self._follows_share, values["media_share"].sigmoid(), self._otherwise_typical)
        works = ((values["roi"] - self._idle_below) * (IDLE_SHARPNESS / STRENGTH[1])).sigmoid()
        national = (typical * values["roi"].exp() * works).T
        if "long_strength" in values:  # channels are alike in the short term, but a stated range is of the total
            owners = self._owners["long_strength"]
            beyond = strength_of(values["long_strength"]).T.where(~self.has_range[owners, None], 0)
            national = national.index_add(0, owners, national[owners] * beyond)
        return national

    def roi(self, values: Values) -> Tensor:
        """[line, draw], likewise."""
        national = self.compute_national_roi(values)
        if self.observed.regions == 1:
            return national
        regional = (values["regional_spread"].exp() * values["regional_roi"]).exp().T
        return national.repeat_interleave(self.observed.regions, 0) * regional

    def media(self, values: Values) -> tuple[Media, Tensor]:
        """The equation's parameters, and each line's contributions in its region's standard deviations."""
        channels, regions, parameters = len(self.observed.channels), self.observed.regions, {}
        for parameter in effects.parameters():
            if parameter.name not in values:
                continue
            draws = values[parameter.name]
            if parameter.name in self._in_common:
                draws = torch.addcmul(
                    draws, softplus(values["in_common"], IN_COMMON_SHARPNESS), self._in_common[parameter.name]
                )
            draws = parameter.constrain(draws)
            if parameter.is_shared:
                by_line = draws.expand(len(self._settings), -1, -1)
            else:
                owners = self._owners[parameter.name]
                by_line = draws.view(len(draws), len(owners), -1).transpose(0, 1)
                if len(owners) < channels:
                    by_line = by_line.new_full((channels, *by_line.shape[1:]), parameter.neutral).index_copy(
                        0, owners, by_line
                    )
                if regions > 1:
                    by_line = by_line.repeat_interleave(regions, 0)
            parameters[parameter.name] = by_line * self._line_size if parameter.is_exposure and regions > 1 else by_line
        totals = self.roi(values)[..., None] * self._total_at_unit_roi
        return equation.calibrated(Media(self._settings, parameters), self.observed.inputs, totals)

    def signed_weights(self, values: Values) -> Tensor:
        """[draw, signed term]."""
        return self.observed.signed.sign * SIGNED_SCALE * softplus(values["signed"], beta=SIGNED_SHARPNESS)

    def demand_weights(self, values: Values) -> Tensor:
        """[draw, term of hidden demand]."""
        return self._demand_scale * softplus(values["demand"], beta=DEMAND_SHARPNESS)

    def national_shock(self, values: Values) -> Tensor:
        """[region, draw, 1]: the standard deviation of what a week does to all regions, in each region's own."""
        return values["national_shock"].exp() * (self.observed.mean_kpi / self.observed.unit).float()[:, None, None]

    def sampled_baseline(self, values: Values) -> Tensor:
        """[region, draw, week]: the part of the baseline that is not integrated out."""
        baseline = torch.zeros(())
        if "signed" in values:
            baseline = baseline + self.signed_weights(values) @ self.observed.signed.values
        if "demand" in values:
            baseline = baseline + self.demand_weights(values) @ self.observed.demand.values
        if "national_weeks" in values:
            by_region = values["national_weeks"][:, self.observed.national_week].transpose(0, 1)
            baseline = baseline + self.national_shock(values) * by_region
        return baseline

"""Lift tests as observations: the model's own response with the test's spend, minus that without it.

A test in a `share` of a market changes spend there by more than it changes the market's. Since returns diminish, its
lift is that share of what the whole market would have shown, had all of it been treated alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mixplan.history import YEAR, History, overlap
from mixplan.model import equation
from mixplan.model.bayesian.data import Observed
from mixplan.model.effect import Media
from mixplan.model.inputs import Inputs
from mixplan.schemas.settings import Experiment


@dataclass(frozen=True, eq=False)
class Part:
    """Of a test: one channel in one market."""

    region: int
    channel: int
    treated: Inputs  # of that line, in the weeks that were measured
    untested: Inputs  # as they would have been without the test
    counted: Tensor  # [measured week]: the share of its days and of the market that the lift counts

    @classmethod
    def of(cls, experiment: Experiment, history: History, region: int, channel: int, change: float) -> Part:
        weeks, settings = history.weeks, history.settings
        counted = overlap(weeks, settings, experiment.start, experiment.measured_until or experiment.end)
        during = torch.tensor(overlap(weeks, settings, experiment.start, experiment.end), dtype=torch.float32)
        as_run = Inputs.of(history).select([channel]).only(counted > 0)
        if change > 0:  # added spend is taken back in proportion to what ran
            untested = as_run.scaled((1 - during * change / (as_run.spend @ during)).clamp_min(0))
        else:  # withheld spend is put back evenly over the test's days
            untested = as_run.adding(-change * during / during.sum())
        treated = untested.towards(as_run, 1 / experiment.share)
        return cls(region, channel, treated, untested, torch.tensor(counted[counted > 0] * experiment.share).float())

    def modelled(self, line: Media) -> Tensor:
        return equation.lift(line, self.treated, self.untested)[0] @ self.counted


def parts_of(experiment: Experiment, histories: Sequence[History]) -> list[Part]:
    """Added money is shared as it was spent in the test, and withheld money as it was in the year before."""
    lines, sizes = [], []
    for region, history in enumerate(histories):
        during = overlap(history.weeks, history.settings, experiment.start, experiment.end)
        first = int(np.argmax(during > 0))
        for channel in map(history.paid.index, experiment.channels) if experiment in history.experiments else ():
            spend = history.spend[channel]
            lines.append((history, region, channel))
            sizes.append(spend @ during if experiment.spend_change > 0 else spend[max(first - YEAR, 0) : first].sum())
    shares = np.divide(sizes, sum(sizes)) if any(sizes) else np.full(len(sizes), 1 / len(sizes))
    return [
        Part.of(experiment, *line, float(share * experiment.spend_change))
        for line, share in zip(lines, shares, strict=True)
        if share
    ]


@dataclass(frozen=True, eq=False)
class LiftTest:
    experiment: Experiment
    parts: list[Part]
    lines: list[int]  # of each part, among those of the fit
    units: list[float]  # likewise, the KPI in a unit of the line's ceiling

    @classmethod
    def all_of(cls, observed: Observed) -> list[LiftTest]:
        histories, tests = observed.histories, []
        for experiment in histories[0].settings.experiments:
            if any(experiment in history.experiments for history in histories):
                parts = parts_of(experiment, histories)
                lines = [observed.lines_of(part.region)[part.channel] for part in parts]
                tests.append(cls(experiment, parts, lines, [float(observed.unit[part.region]) for part in parts]))
        return tests

    def modelled(self, media: Media) -> Tensor:
        """[draw]: the lift that the test would have measured."""
        parts = zip(self.parts, self.lines, self.units, strict=True)
        return torch.stack([part.modelled(media.select([line])) * unit for part, line, unit in parts]).sum(0)

    def agreement(self, media: Media) -> float:
        """The chance that a test would miss these draws by as much as this one does, on the same side."""
        chance = float(torch.special.ndtr(self.miss(media)).mean())
        return min(chance, 1 - chance)

    def miss(self, media: Media) -> Tensor:
        """[draw], in standard errors."""
        return (self.modelled(media) - self.experiment.lift) / self.experiment.standard_error

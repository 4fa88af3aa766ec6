"""What has been learned of each region's baseline, in the form in which the likelihood uses it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mixplan.model.baseline.learning import Learned


@dataclass(frozen=True, eq=False)
class Tuned:
    """The regions' whitenings, padded to one shape. A week that is not fitted rotates to nothing."""

    baselines: list[Learned]
    rotation: Tensor  # [region, week, rotated week]
    spectrum: Tensor  # [region, 1, rotated week]

    @classmethod
    def of(cls, baselines: list[Learned], weeks: int) -> Tuned:
        most = max(len(baseline.prior.terms.rows) for baseline in baselines)
        rotation, spectrum = torch.zeros(len(baselines), weeks, most), torch.zeros(len(baselines), 1, most)
        for region, baseline in enumerate(baselines):
            whitening, rows = baseline.whitening(), baseline.prior.terms.rows
            rotation[region, rows, : len(rows)] = whitening.rotation.T.float()
            spectrum[region, 0, : len(rows)] = whitening.spectrum.float()
        return cls(baselines, rotation, spectrum)

"""What a search maximises: an aim, on one number that sums up the draws of the response."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor

CAUTIOUS_SHARE = 0.2
ROUNDING = 1e-9  # of a response

Score = Callable[[Tensor], Tensor]  # response [line, draw] -> one number


@dataclass(frozen=True)
class Aim:
    """Maximise per_response x response + per_spend x spend, keeping response >= floor + floor_per_spend x spend."""

    per_response: float = 1.0
    per_spend: float = 0.0
    floor: float | None = None
    floor_per_spend: float = 0.0

    def worth(self, response: float, spend: float) -> float:
        if self.floor is not None and response < self.floor + self.floor_per_spend * spend - ROUNDING * abs(response):
            return -np.inf
        return self.per_response * response + self.per_spend * spend


def expected(response: Tensor) -> Tensor:
    return response.sum(0).mean()


def cautious(reference: Tensor) -> Score:
    """The reference's mean response, plus the mean of the worst fifth of gains over it."""

    def score(response: Tensor) -> Tensor:
        before = reference[:, : response.shape[1]].sum(0)
        worst = (response.sum(0) - before).topk(max(1, round(CAUTIOUS_SHARE * len(before))), largest=False)
        return before.mean() + worst.values.mean()

    return score

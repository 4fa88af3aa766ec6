"""What a plan decides. A line is one channel in one market, and is usually bought by itself.

A national channel's lines are one purchase, which is split among them in fixed shares.
"""

from dataclasses import dataclass

import numpy as np

from mixplan.history import History
from mixplan.schemas.problems import ALL

Line = tuple[str, str]  # market, channel


@dataclass(frozen=True, eq=False)
class Purchases:
    lines: list[Line]
    names: list[str]  # of the purchases
    of_line: np.ndarray  # [line]: the purchase that it is part of
    share: np.ndarray  # [line]: of that purchase

    @classmethod
    def of(cls, histories: list[History], reference: np.ndarray) -> Purchases:
        """A national amount is split as its `reference` [line] is, or as all of its past spend was."""
        lines = [(history.market, channel) for history in histories for channel in history.paid]
        national = {channel for history in histories for channel in history.settings.national}
        keys = [(ALL, channel) if channel in national else (market, channel) for market, channel in lines]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        of_line = np.array([numbers[key] for key in keys])
        past = np.concatenate([history.spend.sum(1) for history in histories])
        has_reference, has_past = (np.bincount(of_line, spend)[of_line] > 0 for spend in (reference, past))
        size = np.select([has_reference, has_past], [reference, past], default=1.0)
        names = [channel if market == ALL else f"{channel} in {market}" for market, channel in numbers]
        return cls(lines, names, of_line, size / np.bincount(of_line, size)[of_line])

    def split(self, amounts: np.ndarray) -> np.ndarray:
        """[purchase, ...] -> [line, ...]."""
        return (amounts[self.of_line].T * self.share).T

    def added(self, by_line: np.ndarray) -> np.ndarray:
        """[line, ...] -> [purchase, ...]."""
        sums = np.zeros((len(self.names), *by_line.shape[1:]))
        np.add.at(sums, self.of_line, by_line)
        return sums

    def weights(self, is_counted: np.ndarray) -> np.ndarray:
        """[purchase]: the share of each that goes to these lines."""
        return self.added(np.where(is_counted, self.share, 0))

    def cap(self, caps: np.ndarray) -> np.ndarray:
        """[purchase, ...]: the most of each at which none of its lines passes its cap."""
        has_share, tightest = self.share > 0, np.full((len(self.names), *caps.shape[1:]), np.inf)
        np.minimum.at(tightest, self.of_line[has_share], (caps[has_share].T / self.share[has_share]).T)
        return tightest

    def floor(self, floors: np.ndarray) -> np.ndarray:
        """Likewise, the least."""
        return -self.cap(-floors)

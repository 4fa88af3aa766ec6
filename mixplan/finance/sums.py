"""Amounts with their draws. Intervals do not add up over weeks, channels or markets, but these do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

DRAWS = 1000  # as many as a baseline keeps


@dataclass(frozen=True, eq=False)
class Sums:
    """Both frames are indexed by the same keys."""

    amounts: pd.DataFrame  # means, and amounts that are known
    draws: pd.DataFrame  # of one of those amounts, with a column for each draw

    @classmethod
    def of(cls, keys: pd.DataFrame, draws: np.ndarray, **amounts: np.ndarray | float) -> Sums:
        index = pd.MultiIndex.from_frame(keys)
        return cls(pd.DataFrame(amounts, index), pd.DataFrame(draws[:, :DRAWS], index))

    @classmethod
    def stacked(cls, parts: Sequence[Sums]) -> Sums:
        return cls(pd.concat(part.amounts for part in parts), pd.concat([part.draws for part in parts], join="inner"))

    @classmethod
    def total(cls, parts: Sequence[Sums]) -> Sums:
        """With the rows of equal keys added up."""
        stacked = cls.stacked(parts)
        return stacked.by(stacked.keys)

    @property
    def keys(self) -> pd.DataFrame:
        return self.amounts.index.to_frame(index=False)

    def by(self, keys: pd.DataFrame) -> Sums:
        """Added up under other keys, one for each row."""
        index, levels = pd.MultiIndex.from_frame(keys), list(keys)
        amounts, draws = (
            rows.set_axis(index).groupby(level=levels, sort=False).sum() for rows in (self.amounts, self.draws)
        )
        return Sums(amounts, draws)

    def interval(self, name: str) -> pd.DataFrame:
        """The keys and amounts, with the ends of the drawn one's interval under `name`."""
        low, high = np.quantile(self.draws.to_numpy(float), [0.05, 0.95], axis=1)
        return self.amounts.assign(**{f"{name}_low": low, f"{name}_high": high}).reset_index()

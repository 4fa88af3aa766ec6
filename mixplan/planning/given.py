"""What a scenario may refer to besides the models."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import pandas as pd

from mixplan.planning.purchases import Line


@dataclass(frozen=True)
class Given:
    last_plan: Mapping[Line, float] = field(default_factory=dict)  # mean weekly spend
    pinned: Mapping[Line, float] = field(default_factory=dict)  # likewise, of markets that keep their last plan
    standing: pd.DataFrame | None = None  # the plan that is being followed: market, week, channel, spend
    what_if: pd.DataFrame | None = None  # in the same columns
    keeps_market_budgets: bool = False  # whether each market keeps its reference's share of the budget
    distrusted: Collection[str] = ()  # the markets whose model is not to be relied on, and which keep their split
    is_trial: bool = False  # of one market's model by itself, in which its share of a national channel may move too

"""What the data alone say about how well they can be modelled."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixplan.history import History
from mixplan.variation import FEWEST_ACTIVE_WEEKS, activity, companions, robust_sd, surprises, trend_and_season
from mixplan.words import amount, count, day, listed, percent

STRAY = 5.0  # robust standard deviations from trend and season, on a log scale where that is possible
FEWEST_TO_JUDGE = 20  # weeks in which a column is not zero
TOO_STEADY = 0.1  # variation around trend and season, over the mean
MOST_STRAYS = 40


@dataclass(frozen=True, eq=False)
class DataReview:
    history: History
    series: pd.DataFrame  # column, role, rank, week, value, usual, is_stray

    @classmethod
    def of(cls, history: History) -> DataReview:
        numbers = [(name, role) for name, role in history.settings.roles if history.frame[name].dtype == float]
        series = [
            _with_strays(history.frame[name], role).assign(column=name, role=role, rank=rank)
            for rank, (name, role) in enumerate(dict(numbers).items())
        ]
        return cls(history, pd.concat(series, ignore_index=True))

    @property
    def unit_costs(self) -> pd.DataFrame:
        """channel, rank, week, cost: for a thousand units, of the channels that have exposure."""
        history, frames = self.history, []
        for rank, name in enumerate(history.paid):
            if exposure := history.settings.channel(name).modelled:
                cost = 1000 * history.frame[name] / history.frame[exposure].where(history.frame[exposure] > 0)
                frames.append(pd.DataFrame({"channel": name, "rank": rank, "week": history.weeks, "cost": cost.values}))
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    @property
    def channels(self) -> pd.DataFrame:
        """For people: whether each channel varies enough, and by itself, to be measured."""
        active = activity(self.history).fillna(0)
        left = surprises(active.to_numpy().T, trend_and_season(np.flatnonzero(self.history.fitted)))
        together, rows = companions(self.history), []
        for (name, values), spread in zip(active.items(), left.std(1), strict=True):
            weeks, variation = int((values > 0).sum()), spread / (values.mean() or np.nan)
            if weeks < FEWEST_ACTIVE_WEEKS:
                outlook = f"No: it ran in {count(weeks, 'week')}."
            elif variation < TOO_STEADY:
                outlook = "No: it varies too little."
            else:
                outlook = f"Only together with {listed(together[name])}." if name in together else "Yes."
            rows.append((name, weeks, percent(variation), outlook))
        return pd.DataFrame(rows, columns=["Channel", "Weeks active", "Variation", "Enough to be measured"])

    @property
    def strays(self) -> pd.DataFrame:
        """For people: the newest ones."""
        rows = self.series[self.series["is_stray"]].sort_values("week", ascending=False).head(MOST_STRAYS)
        table = {"Column": rows["column"], "Week": [*map(day, rows["week"])]}
        return pd.DataFrame(table | {"Value": rows["value"].map(amount), "Usual": rows["usual"].map(amount)})


def _with_strays(column: pd.Series, role: str) -> pd.DataFrame:
    """A week with little or no activity is a pause, and no stray."""
    values, usual = column.to_numpy(), np.full(len(column), np.nan)
    weeks, is_stray = np.flatnonzero(np.isfinite(values) & (values != 0)), np.zeros(len(column), bool)
    if len(weeks) >= FEWEST_TO_JUDGE and len(np.unique(values[weeks])) >= FEWEST_TO_JUDGE:
        is_positive = (values[weeks] > 0).all()
        scaled = np.log(values[weeks]) if is_positive else values[weeks]
        left = surprises(scaled, trend_and_season(weeks))
        spread = max(float(robust_sd(left)), scaled.std() / STRAY)
        distance = (left - np.median(left)) / spread
        is_stray[weeks] = (distance if role in ("paid", "organic", "exposure") else np.abs(distance)) > STRAY
        usual[weeks] = np.exp(scaled - left) if is_positive else scaled - left
    return pd.DataFrame({"week": column.index, "value": values, "usual": usual, "is_stray": is_stray})

"""The KPI over a plan's whole period: what has been reached so far, and what is to come."""

from dataclasses import dataclass

import numpy as np

from mixplan.model.fitted import Forecast, Model
from mixplan.planning.period import Period


@dataclass(frozen=True, eq=False)
class Progress:
    """Each is by week of the whole period."""

    forecast: Forecast  # which is the actual KPI wherever that is known
    actual: np.ndarray  # NaN where it is not

    @classmethod
    def of(cls, model: Model, period: Period, spend: np.ndarray) -> Progress:
        frame, weeks = period.frame(spend), slice(-len(period.whole), None)
        forecast, actual = model.forecast(frame), frame[model.history.settings.data.kpi].to_numpy(float)[weeks]
        mean, draws = (np.where(np.isnan(actual), kpi[..., weeks], actual) for kpi in (forecast.mean, forecast.draws))
        return cls(Forecast(mean, draws), actual)

    def total(self, name: str, weeks: np.ndarray | slice = slice(None)) -> dict[str, float]:
        """The sum over some weeks with its interval, as columns."""
        low, high = np.quantile(self.forecast.draws[:, weeks].sum(1), [0.05, 0.95])
        return {name: self.forecast.mean[weeks].sum(), f"{name}_low": low, f"{name}_high": high}


def chance_of_reaching(target: float, markets: list[Progress]) -> float:
    draws = min(len(market.forecast.draws) for market in markets)
    return float(np.mean(sum(market.forecast.draws[:draws].sum(1) for market in markets) >= target))

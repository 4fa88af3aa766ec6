"""Each goal as an aim for the search. A new goal is one entry in `aim_of`."""

import numpy as np

from mixplan.model.fitted import Model
from mixplan.planning.aim import Aim
from mixplan.planning.period import Period
from mixplan.planning.progress import Progress
from mixplan.schemas.problems import InputError
from mixplan.schemas.scenario import Scenario


def aim_of(scenario: Scenario, models: list[Model], periods: list[Period], value: float, without_spend: float) -> Aim:
    """Response is in units of the KPI worth `value` each. With no planned spend it is `without_spend`."""
    if scenario.sizes_budget and not all(model.evidence.level_is_known for model in models):
        raise InputError(
            f"goal {scenario.goal!r} sizes the budget, but the overall level of ROI rests on the default prior, "
            "not on data. Give a budget, or add a lift test or ROI ranges for the largest channels."
        )
    target = scenario.target or 0.0
    match scenario.goal:
        case "max_profit":
            return Aim(per_response=(scenario.margin or 0) * value, per_spend=-1)
        case "target_marginal_roi":
            return Aim(per_response=value / target, per_spend=-1)
        case "target_roi":
            return Aim(per_response=0, per_spend=1, floor=without_spend, floor_per_spend=target / value)
        case "target_cost_per_conversion":
            if models[0].history.settings.data.kpi_type != "conversions":
                raise InputError('a cost per conversion needs `kpi_type = "conversions"`.')
            return Aim(per_response=0, per_spend=1, floor=without_spend, floor_per_spend=1 / target)
        case "target_kpi":
            lacking = target - kpi_without_spend(models, periods)
            return Aim(per_response=0, per_spend=-1, floor=without_spend + lacking)
    return Aim()


def kpi_without_spend(models: list[Model], periods: list[Period]) -> float:
    """Over the whole period, with nothing spent in its planned weeks."""
    nothing = [np.zeros((len(period.history.paid), period.weeks)) for period in periods]
    return float(
        sum(progress.forecast.mean.sum() for progress in map(Progress.of, models, periods, nothing, strict=True))
    )

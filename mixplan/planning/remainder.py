"""A scenario as it stands for the planned weeks: amounts in money, and with what has been spent deducted."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixplan.history import QUARTER, WEEK
from mixplan.planning.limits import TOLERANCE
from mixplan.planning.period import Period
from mixplan.planning.reference import Reference, forecast_reference
from mixplan.planning.timetable import Quarter
from mixplan.schemas.defaults import MAX_SHARE, MIN_SHARE
from mixplan.schemas.problems import InputError
from mixplan.schemas.scenario import Bounds, Scenario
from mixplan.words import amount, listed

ROOM = (MIN_SHARE / 0.8, MAX_SHARE / 1.2)  # around the budget, so that bounds widen beyond a change of 20%


def quarters_of(scenario: Scenario, periods: list[Period], pinned_weekly: float) -> tuple[Quarter, ...]:
    """A quarter's budget is for all of its weeks. Those before the plan count as spent, and those after it pro rata."""
    period, quarters = periods[0], []
    around = pd.date_range(period.planned[0] - QUARTER * WEEK, period.planned[-1] + QUARTER * WEEK, freq=WEEK)
    names, planned_names = period.named(around, "quarter"), period.named(period.planned, "quarter")
    for name, budget in scenario.quarters.items():
        weeks = planned_names == name
        if not weeks.any():
            known = dict.fromkeys(period.named(period.whole, "quarter"))
            if name not in known and (
                scenario.start or scenario.end or name.startswith("FY") != planned_names[0].startswith("FY")
            ):
                raise InputError(f"`quarters` names {name}, but the plan's quarters are {listed(known, 9)}.")
            continue
        earlier, in_all = int((names[:QUARTER] == name).sum()), int((names == name).sum())
        spent = sum(each.before[:, each.before.shape[1] - earlier :].sum() for each in periods) + pinned_weekly * in_all
        quarters.append(Quarter(name, weeks, max(budget - spent, 0) * weeks.sum() / (in_all - earlier)))
    return tuple(quarters)


def limit_quarters(
    scenario: Scenario, periods: list[Period], quarters: tuple[Quarter, ...], pinned: float
) -> tuple[Quarter, ...]:
    """Midway, the period's budget outranks its quarters', which are scaled down to what is left of it."""
    budget, stated = _budget(scenario, periods, pinned), sum(quarter.budget for quarter in quarters)
    if budget is None or not periods[0].elapsed or stated <= budget:
        return quarters
    return tuple(replace(quarter, budget=quarter.budget * budget / stated, is_cut=True) for quarter in quarters)


def remaining(
    scenario: Scenario, periods: list[Period], reference: Reference, quarters: tuple[Quarter, ...], pinned: float
) -> Scenario:
    """Its `budget` is that of the planned markets. `pinned` is what the others have for the whole period."""
    spent = pd.Series(
        {
            (period.history.market, channel): money
            for period in periods
            for channel, money in zip(period.history.paid, period.spent.sum(1), strict=True)
        }
    )
    by_market, by_channel = (spent.groupby(level=level).sum() for level in (0, 1))
    budget = _with_quarters(_budget(scenario, periods, pinned), periods[0], reference, quarters)
    update = {
        "weeks": periods[0].weeks,
        "budget": budget,
        "channels": {name: _less(bounds, by_channel.get(name, 0)) for name, bounds in scenario.channels.items()},
        "markets": {name: _less(bounds, by_market.get(name, 0)) for name, bounds in scenario.markets.items()},
        "groups": {
            name: _less(group, by_channel.filter(group.channels).sum()) for name, group in scenario.groups.items()
        },
    }
    if budget is not None and (periods[0].elapsed or isinstance(scenario.budget, str) or quarters):
        update |= _shares_with_room(scenario, budget, periods, reference)
    return scenario.model_copy(update=update)


def _shares_with_room(
    scenario: Scenario, budget: float, periods: list[Period], reference: Reference
) -> dict[str, float]:
    """For an amount that the user has not typed, the default bounds widen so that money can still be moved."""
    frozen = [name for name, bounds in scenario.channels.items() if bounds.frozen]
    is_frozen = np.isin([name for period in periods for name in period.history.paid], frozen)
    growth = max(budget - reference.totals[is_frozen].sum(), 0) / (reference.totals[~is_frozen].sum() or np.inf)
    least, most = ROOM
    shares = {"min_share": min(MIN_SHARE, least * growth), "max_share": max(MAX_SHARE, most * growth)}
    stated = scenario.model_fields_set if budget else set()  # which would go on spending a budget that is used up
    return {key: share for key, share in shares.items() if key not in stated}


def with_other_weeks(quarters: tuple[Quarter, ...], budget: float) -> tuple[Quarter, ...]:
    """The weeks whose quarter has no budget have what is left."""
    if not quarters or (is_taken := np.any([quarter.weeks for quarter in quarters], 0)).all():
        return quarters
    return (
        *quarters,
        Quarter("the other weeks", ~is_taken, max(budget - sum(quarter.budget for quarter in quarters), 0)),
    )


def _budget(scenario: Scenario, periods: list[Period], pinned: float) -> float | None:
    spent = sum(period.spent.sum() for period in periods)
    if scenario.budget is None:
        return None
    if isinstance(scenario.budget, str):
        usual = sum(map(_get_initial_reference, periods))
        change = float(scenario.budget.rstrip("%")) * (usual / 100 if scenario.budget.endswith("%") else 1)
        if usual + change < -TOLERANCE * usual:
            raise InputError(f"`budget` cuts {amount(-change)}, but business as usual spends only {amount(usual)}.")
        return max(usual + change - spent, 0)
    return max(scenario.budget - spent - pinned, 0) if periods[0].elapsed else scenario.budget - pinned


def _get_initial_reference(period: Period) -> float:
    """The whole period's reference as of its start, so that a relative budget stays the same as its weeks pass."""
    start = period.before.shape[1] - period.elapsed
    known_weeks = min(max(start, 1), len(period.history.weeks))
    lead = max(start - known_weeks, 0)
    return float(forecast_reference(period.history.head(known_weeks), lead, len(period.whole)).sum())


def _with_quarters(
    budget: float | None, period: Period, reference: Reference, quarters: tuple[Quarter, ...]
) -> float | None:
    """Weeks whose quarter has no budget get what is left, or by default their reference."""
    if not quarters:
        return budget
    stated, is_free = sum(quarter.budget for quarter in quarters), ~np.any([quarter.weeks for quarter in quarters], 0)
    if budget is None:
        return stated + reference.spend[:, is_free].sum()
    if is_free.any() and budget >= stated:
        return budget
    if not (period.elapsed or np.isclose(budget, stated)):
        raise InputError(f"the quarters' budgets come to {amount(stated)}, but `budget` is {amount(budget)}.")
    return stated


def _less[Bounded: Bounds](bounds: Bounded, spent: float) -> Bounded:
    amounts = {"min": bounds.min, "max": bounds.max}
    return bounds.model_copy(update={key: max(money - spent, 0) for key, money in amounts.items() if money is not None})

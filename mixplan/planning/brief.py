"""All that a scenario asks for, as numbers. It takes no model, so `mixplan check` can tell if a plan is possible."""

from dataclasses import dataclass, replace

import numpy as np

from mixplan.history import History
from mixplan.model.follows_sales import held_channels
from mixplan.planning.constraints import limits_of, market_budgets
from mixplan.planning.given import Given
from mixplan.planning.limits import TOLERANCE, Limits
from mixplan.planning.line_requests import Habits, requests_of
from mixplan.planning.period import Period, periods_of
from mixplan.planning.purchases import Purchases
from mixplan.planning.reference import Reference
from mixplan.planning.remainder import limit_quarters, quarters_of, remaining, with_other_weeks
from mixplan.planning.timetable import Timetable
from mixplan.schemas.problems import InputError
from mixplan.schemas.scenario import Scenario
from mixplan.words import amount


@dataclass(frozen=True, eq=False)
class Setting:
    """What a plan is made in, and compared with."""

    periods: list[Period]  # of each market
    reference: Reference
    purchases: Purchases

    @classmethod
    def of(cls, histories: list[History], scenario: Scenario, given: Given) -> Setting:
        periods = periods_of(histories, scenario, given)
        reference = Reference.of(histories, periods[0].weeks, [period.lead for period in periods])
        return cls(periods, reference, Purchases.of(histories, reference.totals))


@dataclass(frozen=True, eq=False)
class Brief:
    scenario: Scenario  # for the planned weeks alone
    limits: Limits  # as stated, apart from the budget
    allowed: Limits  # with the budget, and with what the verdict holds
    timetable: Timetable

    @classmethod
    def of(cls, setting: Setting, scenario: Scenario, given: Given, habits: Habits) -> Brief:
        periods, reference, purchases = setting.periods, setting.reference, setting.purchases
        pinned = {line: weekly * len(periods[0].whole) for line, weekly in given.pinned.items()}
        quarters = quarters_of(scenario, periods, sum(given.pinned.values()))
        quarters = limit_quarters(scenario, periods, quarters, sum(pinned.values()))
        scenario = remaining(scenario, periods, reference, quarters, sum(pinned.values()))
        quarters = with_other_weeks(quarters, float(scenario.budget or 0))
        requests = requests_of(periods, scenario, given, reference, habits)
        limits, timetable = limits_of(requests, scenario, reference, purchases, pinned, quarters)
        allowed = _with_budget(limits, scenario, given, setting, sum(pinned.values()))
        return cls(scenario, limits, _keeping(allowed, scenario, given, setting), timetable)


def require_possible(setting: Setting, scenario: Scenario, given: Given) -> None:
    """Raises what planning would, unless it takes a model to find out."""
    brief = Brief.of(setting, scenario, given, Habits.NONE)
    totals = brief.allowed.nearest(setting.purchases.added(setting.reference.totals))
    rules = brief.timetable.rules
    brief.timetable.fitted(brief.timetable.spend(totals), brief.allowed, rules.committed, rules.cap)


def _keeping(limits: Limits, scenario: Scenario, given: Given, setting: Setting) -> Limits:
    """A channel that follows sales stays at its reference. A distrusted market keeps its split of any budget."""
    histories, purchases = [period.history for period in setting.periods], setting.purchases
    following = {(history.market, name) for history in histories for name in held_channels(history)}
    is_following = purchases.added(np.array([line in following for line in purchases.lines])) > 0
    is_distrusted = purchases.added(np.array([market in given.distrusted for market, _ in purchases.lines])) > 0
    usual = purchases.added(setting.reference.totals)
    if is_following.any() and not is_distrusted.all():
        limits = limits.holding(is_following, usual)
    if is_distrusted.any():
        budget = usual.sum() if scenario.sizes_budget else limits.budget_range()[0]
        limits = limits.holding(is_distrusted, usual * budget / (usual.sum() or 1))
    return limits


def _with_budget(limits: Limits, scenario: Scenario, given: Given, setting: Setting, pinned: float) -> Limits:
    least, most = limits.budget_range()  # refuses limits that contradict each other
    if scenario.sizes_budget:
        return limits
    usual, spent = setting.reference.totals.sum(), sum(period.spent.sum() for period in setting.periods)
    budget = usual if scenario.budget is None else float(scenario.budget)
    # The bounds of a distrusted plan may be meant for a goal that sizes the budget. A used-up one must keep bookings.
    if (given.distrusted and scenario.budget is None) or (spent and not budget):
        budget = float(np.clip(budget, least, most))
    if scenario.budget is None and scenario.max_move is not None and given.last_plan:
        # Where the reference has moved further than `max_move` allows, the budget follows it in steps.
        last_budget = scenario.weeks * sum(given.last_plan.get(line, 0) for line in setting.purchases.lines)
        budget = float(np.median([budget, np.clip(budget, least, most), last_budget]))
    if not least - TOLERANCE * budget <= budget <= most + TOLERANCE * budget:
        elsewhere, so_far = pinned + spent, f" with the {amount(spent)} that is spent" if spent else ""
        raise InputError(
            f"a budget of {amount(budget + elsewhere)} is outside what the bounds allow, which is "
            f"{amount(least + elsewhere)} to {amount(most + elsewhere)}{so_far}. "
            "Change `budget`, or widen `min_share` and `max_share`."
        )
    if given.keeps_market_budgets:
        budgets = market_budgets(setting.purchases, setting.reference.totals * budget / (usual or 1))
        limits = replace(limits, sums=limits.sums + budgets)
    limits = limits.spending(float(np.clip(budget, least, most)))
    if given.keeps_market_budgets and not limits.can_hold:
        raise InputError(
            "within these bounds, the markets cannot each keep their budget. Widen the other channels' "
            "`min_share` and `max_share`, or set `across_markets`."
        )
    return limits

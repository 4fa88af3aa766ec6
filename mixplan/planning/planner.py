"""From models and a scenario to a plan that has been verified against its constraints."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from mixplan.model.brand import best_frequencies
from mixplan.model.fitted import Model
from mixplan.model.threads import one_thread
from mixplan.planning.brief import Brief, Setting
from mixplan.planning.given import Given
from mixplan.planning.line_requests import Habits
from mixplan.planning.period import Period
from mixplan.planning.plan import Plan
from mixplan.planning.response import Response
from mixplan.planning.search import OutOfReachError, Search
from mixplan.planning.what_if import spend_as_given
from mixplan.schemas.problems import InputError, MixplanError
from mixplan.schemas.scenario import KEPT, Scenario
from mixplan.schemas.settings import Data
from mixplan.words import listed, percent

BEYOND_REACH = "the best split of the usual budget, since the target has moved out of reach"


def make_plan(models: list[Model], scenario: Scenario, given: Given) -> Plan:
    try:
        with one_thread():
            scenario = _completed(scenario, models[0].history.settings.data)
            return _plan(models, scenario, given)
    except InputError as error:
        raise InputError(f"Scenario {scenario.name!r}: {error}") from None


def _completed(scenario: Scenario, data: Data) -> Scenario:
    margin = scenario.margin or data.margin
    if scenario.goal == "max_profit" and not margin:
        raise InputError("goal 'max_profit' needs `margin`, here or under [data].")
    if (margin or 0) > 1 and data.kpi_is_money:
        raise InputError("`margin` is a share of revenue, such as 0.4 for 40%.")
    if scenario.horizon == "short" and scenario.goal == "target_kpi":
        raise InputError("a KPI target counts all that arrives in its weeks, so leave `horizon` out.")
    kpi_target = scenario.kpi_target or (scenario.target if scenario.goal == "target_kpi" else None)
    return scenario.model_copy(update={"margin": margin, "kpi_target": kpi_target})


def _plan(models: list[Model], scenario: Scenario, given: Given) -> Plan:
    setting = Setting.of([model.history for model in models], scenario, given)
    if scenario.frequency == "best":
        periods = [
            period if period.history.market in given.distrusted else _at_best_frequency(period, model)
            for period, model in zip(setting.periods, models, strict=True)
        ]
        setting = replace(setting, periods=periods)
    response = Response.of(models, setting.periods, scenario.horizon)
    usual = Plan(models, scenario, given, setting, response, setting.reference.spend, "")
    if given.what_if is not None:
        return replace(usual, spend=spend_as_given(given.what_if, setting), outcome="as given")

    is_distrusted = [model.history.market in given.distrusted for model in models]
    if any(is_distrusted) and scenario.timing == "optimized":
        scenario = scenario.model_copy(update={"timing": "reference"})
    if all(is_distrusted):
        return replace(_optimised(usual, _with_usual_budget(scenario)), outcome=KEPT)
    try:
        return _optimised(usual, scenario)
    except InputError as refusal:
        if isinstance(refusal, OutOfReachError) and scenario.goal == "target_kpi" and setting.periods[0].elapsed:
            return replace(_optimised(usual, _with_usual_budget(scenario)), outcome=BEYOND_REACH)
        if scenario.max_move is None or not given.last_plan:
            raise
        unheld = _optimised(usual, scenario.model_copy(update={"max_move": None}))  # refused too, if for another cause
        raise InputError(f"{_held_back(unheld, scenario.max_move, given)} With it, {refusal}") from None


def _at_best_frequency(period: Period, model: Model) -> Period:
    best, settings = best_frequencies(model).set_index("channel")["best_frequency"], model.history.settings
    return replace(period, frequencies={str(settings.channel(name).frequency): value for name, value in best.items()})


def _with_usual_budget(scenario: Scenario) -> Scenario:
    """Unless it states one."""
    return scenario.model_copy(update={"goal": "max_kpi", "target": None})


def _optimised(usual: Plan, scenario: Scenario) -> Plan:
    """The habits of buying are defaults, and give way where they would make a scenario impossible."""
    for habits in (Habits.ALL, Habits.SMALLEST_WEEKS):
        with suppress(InputError):
            plan = _as_briefed(usual, Brief.of(usual.setting, scenario, usual.given, habits))
            return replace(plan, outcome=plan.outcome + habits.value)
    plan = _as_briefed(usual, Brief.of(usual.setting, scenario, usual.given, Habits.NONE))
    return replace(plan, outcome=plan.outcome + Habits.NONE.value)


def _as_briefed(usual: Plan, brief: Brief) -> Plan:
    scenario, timetable, purchases = brief.scenario, brief.timetable, usual.setting.purchases
    reference = purchases.added(usual.spend)
    search = Search(usual.models, usual.periods, scenario, usual.response, purchases, timetable, reference)

    def best_spend(search: Search) -> tuple[np.ndarray, str]:
        best = search.best_totals(brief.allowed)
        allowed = brief.allowed.spending(best.totals.sum()) if scenario.sizes_budget else brief.allowed
        return timetable.buyable(search.timetable.spend(best.totals), allowed), best.outcome

    spend, outcome = best_spend(search)
    if search.aim.floor is not None and not np.allclose(spend, timetable.spend(spend.sum(1))):
        spend, outcome = best_spend(replace(search, timetable=timetable.like(spend)))  # so that the target still holds
    allowed = brief.allowed.spending(spend.sum()) if scenario.sizes_budget else brief.allowed
    if scenario.timing == "optimized":
        spend = search.best_weeks(allowed, spend)
    if not (allowed.hold(spend.sum(1)) and timetable.allows(spend)):
        raise MixplanError(f"The solver's plan for {scenario.name!r} broke a constraint, so it was not kept.")
    spend = purchases.split(spend)
    return replace(usual, scenario=scenario, spend=spend, outcome=outcome, search=search, limits=brief.limits)


def _held_back(unheld: Plan, max_move: float, given: Given) -> str:
    """Which channels `max_move` keeps from where they would have to go."""
    last = given.last_plan
    moved = [
        channel
        for (market, channel), spend in unheld.weekly_spend.items()
        if abs(spend - last.get((market, channel), spend)) > max_move * last.get((market, channel), spend)
    ]
    return (
        f"`max_move` keeps {listed(dict.fromkeys(moved))} within {percent(max_move)} of the last plan. "
        "Raise it or leave it out, and the plan can be made."
    )

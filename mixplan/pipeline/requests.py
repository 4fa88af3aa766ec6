"""What planning needs besides a model. It is free of torch, so that `mixplan check` can try each scenario."""

from dataclasses import replace

from mixplan.history import History
from mixplan.ingest.plan_files import PlanFiles
from mixplan.pipeline.each import Markets
from mixplan.planning.brief import Setting, require_possible
from mixplan.planning.given import Given
from mixplan.planning.period import has_ended
from mixplan.planning.what_if import spend_as_given
from mixplan.schemas.problems import InputError
from mixplan.schemas.scenario import Scenario
from mixplan.schemas.settings import Settings
lazy from mixplan.model.fitted import Model


def plan_groups(markets: list[str], scenario: Scenario, settings: Settings) -> list[Markets]:
    """A national channel is one amount, so it ties the markets together even if no money moves between them."""
    is_joint = scenario.joins_markets or not set(settings.national).isdisjoint(settings.data.paid)
    return [tuple(markets)] if is_joint and markets else [(market,) for market in markets]


def with_todays_settings(model: Model, settings: Settings) -> Model:
    """A stored model with today's margin, fiscal year and designed tests, which no fit depends on."""
    stored = model.history.settings
    data = stored.data.model_copy(update=settings.data.model_dump(include={"margin", "fiscal_year_start"}))
    return replace(
        model,
        history=replace(model.history, settings=stored.model_copy(update={"data": data, "designs": settings.designs})),
    )


def impossible_scenarios(histories: list[History]) -> list[str]:
    """Why the weekly run would refuse any of them, as far as that shows without a model."""
    settings, last_week, refusals = histories[0].settings, max(history.weeks[-1] for history in histories), []
    for place, scenario in enumerate(settings.scenarios):
        try:
            files = PlanFiles.read(scenario, settings, last_week)
            if not (place and has_ended(files.scenario, last_week)):
                _try_out(files, histories)
        except InputError as error:
            refusals.append(f"Scenario {scenario.name!r}: {error}")
    return refusals


def _try_out(files: PlanFiles, histories: list[History]) -> None:
    by_market, scenario = {history.market: files.laid_over(history) for history in histories}, files.scenario
    files.require_markets(set(by_market))
    given = Given(keeps_market_budgets=scenario.keeps_market_budgets)
    for group in plan_groups(list(by_market), scenario, histories[0].settings):
        setting = Setting.of([by_market[market] for market in group], scenario, given)
        if files.what_if is None:
            require_possible(setting, scenario, given)
        else:
            spend_as_given(files.what_if, setting)

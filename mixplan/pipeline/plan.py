"""Plan scenarios on accepted models."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from mixplan.ingest.plan_files import PlanFiles
from mixplan.model.storage import load_model
from mixplan.pipeline.each import Each, Markets, succeeded
from mixplan.pipeline.requests import plan_groups, with_todays_settings
from mixplan.pipeline.run import Progress, Run
from mixplan.planning.given import Given
from mixplan.planning.period import has_ended
from mixplan.planning.planner import make_plan
from mixplan.planning.purchases import Line
from mixplan.schemas.outcomes import Outcome, Outcomes, Status
from mixplan.schemas.problems import InputError
from mixplan.schemas.scenario import Scenario
from mixplan.schemas.settings import Settings
from mixplan.tables import Tables, plan_tables
from mixplan.warehouse import standing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Planning:
    run: Run
    models: Progress[int]
    each: Each
    follows_last_plan: bool = True  # not once the history has been replaced, whose units may have been others

    def outcomes(self, scenarios: Sequence[Scenario]) -> Outcomes:
        """A refused scenario stops no other, but a market that would lose its main plan keeps its last run."""
        if not self.models.ready:
            return self.models.ended
        main, scenarios = scenarios[0].name, self._still_open(scenarios)
        has_main_plan = {market for market, _ in self._last_plan(main)}
        failures = {scenario.name: self._write_plans(scenario) for scenario in scenarios}
        outcomes = dict(self.models.ended)
        for market, model_run_id in self.models.ready.items():
            failed = [by_market[market] for by_market in failures.values() if market in by_market]
            messages = tuple(failure.message for failure in failed)
            traceback = "".join(failure.traceback for failure in failed)
            if len(failed) == len(scenarios) or (market in failures[main] and market in has_main_plan):
                outcomes[market] = Outcome(failed[0].status, "\n".join(messages), traceback=traceback)
            else:
                outcomes[market] = Outcome(Status.ACCEPTED, "\n".join(messages), model_run_id, messages, traceback)
        return outcomes

    def _still_open(self, scenarios: Sequence[Scenario]) -> list[Scenario]:
        """Without those whose period has ended. The first stays, to be refused, since people rely on its plan."""
        last_week = standing.last_week(self.run.database)
        ended = [scenario for scenario in scenarios[1:] if has_ended(scenario, last_week)]
        for scenario in ended:
            log.info("The period of scenario %r has ended, so it is no longer planned.", scenario.name)
        return [scenario for scenario in scenarios if scenario not in ended]

    def _last_plan(self, scenario: str, with_spent: bool = False) -> dict[Line, float]:
        run, first = self.run, self.run.project.settings.scenarios[0].name
        return standing.last_plan(run.database, scenario, first, run.id, with_spent) if self.follows_last_plan else {}

    def _write_plans(self, scenario: Scenario) -> Outcomes:
        """Returns the markets in which the scenario could not be planned."""
        run, settings, ready = self.run, self.run.project.settings, self.models.ready
        left_out = list(self.models.ended) if scenario.joins_markets else []
        try:
            files = PlanFiles.read(scenario, settings, standing.last_week(run.database)).without(left_out)
            files.require_markets({*ready, *self.models.ended})
        except InputError as error:
            return dict.fromkeys(ready, Outcome(Status.INVALID, f"Scenario {scenario.name!r}: {error}"))
        last_plan, whole_periods = self._last_plan(scenario.name), self._last_plan(scenario.name, with_spent=True)
        distrusted = standing.distrusted_markets(run.database, run.id)  # none in a run that only adds a plan
        followed = None
        if scenario.before == "standing_plan":
            followed = standing.newest_allocations(run.database, settings.scenarios[0].name, run.id)

        def job(group: Markets) -> partial[Tables]:
            given = Given(
                last_plan=_in_markets(last_plan, group),
                pinned=_in_markets(whole_periods, left_out),
                standing=None if followed is None else followed[followed["market"].isin(group)],
                what_if=files.what_if,
                keeps_market_budgets=scenario.keeps_market_budgets,
                distrusted=[market for market in group if market in distrusted],
            )
            model_runs = {market: ready[market] for market in group}
            stored = [run.models.get(run_id, market) for market, run_id in model_runs.items()]
            return partial(_tables_of, stored, model_runs, settings, files, given)

        groups = plan_groups(list(ready), scenario, settings)
        failed: dict[str, Outcome] = {}
        for _, tables in succeeded(self.each((group, job(group)) for group in groups), failed):
            run.journal.write(tables)
        return failed


def _in_markets(by_line: dict[Line, float], markets: Collection[str]) -> dict[Line, float]:
    return {(market, channel): spend for (market, channel), spend in by_line.items() if market in markets}


def _tables_of(
    stored: list[bytes], model_runs: Mapping[str, int], settings: Settings, files: PlanFiles, given: Given
) -> Tables:
    models = [with_todays_settings(load_model(model), settings) for model in stored]
    models = [replace(model, history=files.laid_over(model.history)) for model in models]
    tables = plan_tables(make_plan(models, files.scenario, given))
    tables["plans"]["model_run_id"] = tables["plans"]["market"].map(model_runs)
    return tables

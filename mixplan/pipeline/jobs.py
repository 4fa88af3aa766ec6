"""The jobs on stored models, from their first step to their report. Commands and flows both call these.

Each imports its own numerical work, since loading torch takes longer than a restore.
"""

from dataclasses import dataclass
from typing import Any

from mixplan.pipeline.each import Workers, in_turn
from mixplan.pipeline.publish import publish_outcomes, report_run
from mixplan.pipeline.run import Progress, Run
from mixplan.schemas.outcomes import Outcome, Outcomes, Status
from mixplan.schemas.problems import ALL, InputError
from mixplan.schemas.scenario import DEFAULT_SCENARIO, Scenario
from mixplan.warehouse import standing
from mixplan.warehouse.reads import Published
lazy from mixplan.pipeline.finance import write_books
lazy from mixplan.pipeline.plan import Planning
lazy from mixplan.pipeline.studies import backtest_markets, carryover_of_markets


@dataclass(frozen=True, eq=False)
class Done:
    published: Published
    scenario: str | None = None  # that the job has added


def plan(run: Run, request: dict[str, Any], replace: bool = False) -> Done:
    """A scenario of the settings is asked for by its name alone."""
    name = request.get("name", "").strip() or f"adhoc-{run.id}"
    configured = {scenario.name: scenario for scenario in run.project.settings.scenarios}.get(name)
    if name == DEFAULT_SCENARIO or (configured and request.keys() - {"name"}):
        raise InputError(f"The weekly run makes the plan named {name!r}. Give this one a name of its own.")
    if not (configured or replace) and standing.has_plan(run.database, name):
        raise InputError(f"There is a plan named {name!r} already. Give this one another name, or use `--replace`.")
    scenario = configured or Scenario.parse(request | {"name": name}, "plan", run.project.config.parent)
    return _finish(run, Planning(run, _latest_models(run), in_turn).outcomes([scenario]), name)


def backtest(run: Run, folds: int, weeks: int, workers: Workers) -> Done:
    models = _latest_models(run)
    with workers(run.project.settings, len(models.ready)) as each:
        outcomes = backtest_markets(run, models.ready, folds, weeks, each)
    return _finish(run, outcomes)


def carryover(run: Run, channel: str, max_lag: int | None, workers: Workers) -> Done:
    models = _latest_models(run)
    with workers(run.project.settings, len(models.ready)) as each:
        outcomes = carryover_of_markets(run, models.ready, channel, max_lag, each)
    return _finish(run, outcomes)


def restore(run: Run, run_id: int) -> Done:
    restored, latest = standing.accepted_markets(run.database, run_id), standing.latest_models(run.database)
    if not restored:
        raise InputError(f"Run {run_id} is not an accepted weekly run. `mixplan status` lists the recent runs.")
    outcomes = dict.fromkeys(restored, Outcome(Status.ACCEPTED, f"Restored run {run_id}.", run_id))
    if ALL not in {*latest, *restored}:  # or else the project has changed between having markets and having none
        message = f"Run {run_id} has no model of this market, which keeps its latest."
        outcomes |= {market: Outcome(Status.SKIPPED, message, latest[market]) for market in latest.keys() - restored}
    if set(outcomes) == set(restored) == standing.markets_of(run.database, run_id):
        run.journal.write(standing.totals_of(run.database, run_id))
    elif len(outcomes) > 1:  # the totals are of models that have not been added up before
        write_books(run, outcomes, in_turn)
    return _finish(run, outcomes)


def _latest_models(run: Run) -> Progress[int]:
    if not (latest := standing.latest_models(run.database)):
        raise InputError("There is no accepted model yet. Start with `mixplan run`.")
    return Progress(latest)


def _finish(run: Run, outcomes: Outcomes, scenario: str | None = None) -> Done:
    publish_outcomes(run, outcomes)
    return Done(report_run(run.project, run.id), scenario)

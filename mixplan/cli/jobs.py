"""Commands that add a run to the project."""

import logging
import signal
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from mixplan.cli.terminal import (
    DEFAULT,
    AcceptData,
    Config,
    ReplaceHistory,
    WithdrawFrom,
    open_project,
    show_result,
    show_table,
)
from mixplan.schemas.defaults import BACKTEST_FOLDS, BACKTEST_WEEKS, MAX_SHARE, MIN_SHARE, PLAN_WEEKS
from mixplan.schemas.problems import InputError
lazy from mixplan.deployments import schedules
lazy from mixplan.deployments.server import prefect_server
lazy from mixplan.pipeline import jobs
lazy from mixplan.pipeline.alerts import alert
lazy from mixplan.pipeline.run import open_run
lazy from mixplan.schemas.base import Section
lazy from mixplan.schemas.request import Amount, Flight, QuarterBudget, scenario_request
lazy from mixplan.tasks.workers import workers
lazy from mixplan.warehouse.reads import read_run

log = logging.getLogger(__name__)


def run(
    accept_data: AcceptData = False,
    replace_history: ReplaceHistory = False,
    withdraw_from: WithdrawFrom = "",
    config: Config = DEFAULT,
) -> None:
    """The weekly run: load, validate, fit, check, plan and publish."""
    with ExitStack() as stack:
        try:
            project = open_project(config)
            stack.enter_context(project.naming_a_full_disk())
            wait_for_server = stack.enter_context(prefect_server(project))
            log.info("Starting")
            # Imported here and now, while the server is still starting.
            from mixplan.flows.weekly import weekly

            import_module("prophet")
            wait_for_server()
        except Exception as error:  # from here on, the flow itself alerts
            alert(config, None, {}, error)
            raise
        run_id = weekly(accept_data, str(project.config), replace_history, withdraw_from)
        show_result(project, read_run(project, run_id))


def plan(
    name: Annotated[str, Option(help="What to call it. A scenario of the settings needs only this.")] = "",
    weeks: Annotated[int | None, Option(help=f"How many weeks to plan.  [default: {PLAN_WEEKS}]")] = None,
    start: Annotated[
        str | None, Option("--from", metavar="DATE", help="The period's first day.  [default: after the data]")
    ] = None,
    end: Annotated[str | None, Option("--to", metavar="DATE", help="Its last day.")] = None,
    before: Annotated[str | None, Option(help="What is spent until then: reference or standing_plan.")] = None,
    budget: Annotated[
        str | None, Option(help="Total over the period, or a change such as +20% or -50000.  [default: as usual]")
    ] = None,
    quarter: Annotated[list[str] | None, Option(metavar="2027-Q1=MONEY", help="A quarter's own budget.")] = None,
    calendar: Annotated[str | None, Option(metavar="FILE", help="Coming context, organic activity and costs.")] = None,
    kpi_target: Annotated[float | None, Option(help="Say how likely the period is to reach this KPI.")] = None,
    goal: Annotated[
        str | None,
        Option(help="max_kpi, max_profit, target_roi, target_marginal_roi, target_cost_per_conversion or target_kpi."),
    ] = None,
    target: Annotated[float | None, Option(help="What a target_ goal must hold.")] = None,
    margin: Annotated[float | None, Option(help="Profit per unit of revenue.  [default: data.margin]")] = None,
    min_share: Annotated[
        float | None, Option(help=f"Least spend of a channel, over its usual spend.  [default: {MIN_SHARE}]")
    ] = None,
    max_share: Annotated[
        float | None, Option(help=f"Most spend of a channel, over its usual spend.  [default: {MAX_SHARE}]")
    ] = None,
    freeze: Annotated[list[str] | None, Option(metavar="CHANNEL", help="Keep its usual spend.")] = None,
    floor: Annotated[list[str] | None, Option(metavar="CHANNEL=MONEY", help="The least that it gets.")] = None,
    cap: Annotated[list[str] | None, Option(metavar="CHANNEL=MONEY", help="The most that it gets.")] = None,
    weekly_min: Annotated[
        list[str] | None, Option(metavar="CHANNEL=MONEY", help="Nothing in a week, or this much.")
    ] = None,
    min_flight: Annotated[list[str] | None, Option(metavar="CHANNEL=WEEKS", help="The fewest weeks in a row.")] = None,
    max_move: Annotated[float | None, Option(help="Largest move from the last plan: 0.1 is 10%.")] = None,
    timing: Annotated[str | None, Option(help="reference, even or optimized.")] = None,
    risk: Annotated[str | None, Option(help="expected or cautious.")] = None,
    optimizer: Annotated[str | None, Option(help="model or curves.")] = None,
    horizon: Annotated[str | None, Option(help="total, or short to leave out the long term.")] = None,
    frequency: Annotated[str | None, Option(help="today or best, for channels with reach.")] = None,
    across_markets: Annotated[bool, Option("--across-markets", help="Let money move between markets.")] = False,
    what_if: Annotated[str | None, Option(metavar="FILE", help="Judge this plan of yours instead.")] = None,
    by: Annotated[Literal["month", "quarter"] | None, Option(help="Also show the plan by month or quarter.")] = None,
    replace: Annotated[bool, Option("--replace", help="Replace the plan that has this name.")] = False,
    config: Config = DEFAULT,
) -> None:
    """Add a scenario from the stored model, without refitting. Of a list of choices, the first is the default."""
    project = open_project(config)
    request = scenario_request(
        name=name,
        weeks=weeks,
        start=start,
        end=end,
        before=before,
        budget=budget,
        quarters=_parse_rows(QuarterBudget, quarter, "2027-Q1=400000"),
        calendar=_from_here(calendar),
        kpi_target=kpi_target,
        goal=goal,
        target=target,
        margin=margin,
        min_share=min_share,
        max_share=max_share,
        freeze=freeze or (),
        floor=_parse_rows(Amount, floor, "tv_S=50000"),
        cap=_parse_rows(Amount, cap, "tv_S=50000"),
        weekly_min=_parse_rows(Amount, weekly_min, "tv_S=5000"),
        min_flight=_parse_rows(Flight, min_flight, "tv_S=3"),
        max_move=max_move,
        timing=timing,
        risk=risk,
        optimizer=optimizer,
        horizon=horizon,
        frequency=frequency,
        across_markets=across_markets or None,
        what_if=_from_here(what_if),
    )
    with open_run(project, "plan") as opened:
        done = jobs.plan(opened, request, replace)
    show_result(project, done.published, done.scenario, by)
    if not name.strip():
        print(f"This plan is called {done.scenario}. `--name` gives the next one a name of your own.")


def _from_here(place: str | None) -> str | None:
    """A path on the command line is relative to the current folder, and not to the settings."""
    return str(Path(place).absolute()) if place and "://" not in place else place


def _parse_rows[Row: Section](row_type: type[Row], texts: list[str] | None, example: str) -> list[Row]:
    """Options of the form NAME=NUMBER, as rows whose two fields are the name and the number."""
    rows = []
    for text in texts or ():
        name, _, number = text.rpartition("=")
        if not name:
            raise InputError(f"{text!r} should be a name and a number, such as {example}.")
        rows.append(row_type.parse(dict(zip(row_type.model_fields, (name, number), strict=True)), text))
    return rows


def backtest(
    folds: Annotated[int, Option(help="How many times to refit, each time further back.")] = BACKTEST_FOLDS,
    weeks: Annotated[int, Option(help="How many weeks each refit forecasts.")] = BACKTEST_WEEKS,
    config: Config = DEFAULT,
) -> None:
    """Score the model on weeks that it has not seen."""
    project = open_project(config)
    with open_run(project, "backtest") as opened:
        tables = jobs.backtest(opened, folds, weeks, workers).published.tables
    show_table(tables["backtests"].drop(columns="run_id").round(3).rename(columns={"market": "Market"}))
    print(f"Report: {project.report}")


def carryover(
    channel: Annotated[str, Argument(help="A paid or organic channel.")],
    max_lag: Annotated[int | None, Option(help="The most weeks to look back.  [default: by held-out fit]")] = None,
    config: Config = DEFAULT,
) -> None:
    """Find how long a channel's spend goes on working."""
    project = open_project(config)
    with open_run(project, "carryover") as opened:
        tables = jobs.carryover(opened, channel, max_lag, workers).published.tables
    kernels, advice = (
        rows[rows["channel"] == channel] for rows in (tables["carryover_kernels"], tables["carryover_advice"])
    )
    for market, text in zip(advice["market"], advice["advice"], strict=True):
        weights = kernels[kernels["market"] == market].pivot(index="lag", columns="method", values="weight")
        show_table(weights.round(3).reset_index())
        print(text if len(advice) == 1 else f"{market}: {text}")
    print(f"Report: {project.report}")


def restore(run_id: Annotated[int, Argument(help="An accepted weekly run.")], config: Config = DEFAULT) -> None:
    """Make an earlier run the latest again."""
    project = open_project(config)
    with open_run(project, "restore") as opened:
        done = jobs.restore(opened, run_id)
    show_result(project, done.published)


def serve(config: Config = DEFAULT) -> None:
    """Run the Prefect server, its UI and the weekly schedule until stopped."""
    project = open_project(config)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), prefect_server(project, lasting=True) as wait_for_server:
        wait_for_server()
        if pool := project.settings.server.work_pool:
            schedules.register(project)
            typer.echo(f"Registered with work pool {pool!r}, whose workers run the flows.")
        else:
            schedules.serve(project)

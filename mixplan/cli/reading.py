"""Commands that change no result. None needs torch or a Prefect server."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option
lazy import pandas as pd

from mixplan.cli.terminal import (
    DEFAULT,
    AcceptData,
    Config,
    ReplaceHistory,
    WithdrawFrom,
    open_project,
    read_as_a_run,
    show_table,
)
from mixplan.schemas.problems import InputError
from mixplan.words import amount, count, day, listed, percent
lazy from mixplan.deployments import cron
lazy from mixplan.history import WEEK, first_days
lazy from mixplan.ingest.intake import Intake
lazy from mixplan.pipeline.elsewhere import copy_elsewhere
lazy from mixplan.pipeline.requests import impossible_scenarios
lazy from mixplan.project import Project
lazy from mixplan.remote.alerts import service_of
lazy from mixplan.report.data_page import write_data_report
lazy from mixplan.report.export import export as write_export
lazy from mixplan.report.page import write_report
lazy from mixplan.report.story import Story
lazy from mixplan.warehouse.database import freshest_database
lazy from mixplan.warehouse.dbt import write_sources
lazy from mixplan.warehouse.reads import latest_results, read_run, recent_runs, track_record

SHOWN_RUNS, SHOWN_NOTES = 8, 30


def check(
    accept_data: AcceptData = False,
    replace_history: ReplaceHistory = False,
    withdraw_from: WithdrawFrom = "",
    report: Annotated[bool, Option("--report", help="Also draw the data, in data-report.html.")] = False,
    config: Config = DEFAULT,
) -> None:
    """Read and validate the data, and show how a run with these options would understand them."""
    project = open_project(config)
    _check_operations(project)
    intake = read_as_a_run(project, accept_data, replace_history, withdraw_from)
    if intake.valid:
        _describe(project, intake)
    for note in intake.notes[:SHOWN_NOTES]:
        print(f"- {note}")
    if len(intake.notes) > SHOWN_NOTES:
        print(f"- And {len(intake.notes) - SHOWN_NOTES} more notes.")
    if report and intake.readable:
        faults = [str(problem) for problem in [*intake.problems, *intake.holds]]
        print(f"Report: {write_data_report(project, intake.readable, faults[:SHOWN_NOTES])}")
    histories = intake.require_all()
    print("The data are valid.")
    if any(scenario.model_fields_set - {"name"} for scenario in project.settings.scenarios):
        if refusals := impossible_scenarios(histories):
            raise InputError("\n".join(refusals))
        print("Every scenario's constraints can be met.")


def _check_operations(project: Project) -> None:
    settings = project.settings
    if "cron" in settings.schedule.model_fields_set:
        print(cron.in_words(settings.schedule))
    if settings.alerts.urls:
        for number, url in enumerate(settings.alerts.urls, 1):
            service_of(url, number)


def _describe(project: Project, intake: Intake) -> None:
    frame = pd.concat(history.frame for history in intake.valid)
    weeks = pd.DatetimeIndex(frame.index.unique().sort_values())
    first = first_days(weeks, project.settings)[-1]
    markets = f" in {count(len(intake.valid), 'market')}" if project.settings.data.market else ""
    print(f"{intake.source}: {count(len(weeks), 'week')}{markets}, labelled {day(weeks[0])} to {day(weeks[-1])}.")
    print(
        f"The last week runs from {first:%A} {day(first)} to {(last := first + pd.Timedelta(days=6)):%A} {day(last)}."
    )
    rows = []
    for name, role in project.settings.roles:
        column = frame[name]
        if column.dtype == float:
            total = amount(column.sum()) if role in ("kpi", "paid", "organic", "exposure") else ""
            rows.append((name, role, total, amount(column.min()), amount(column.max()), (column.abs() > 0).sum()))
        else:
            rows.append((name, f"factor: {listed(sorted(column.dropna().unique()), 4)}", "", "", "", ""))
    show_table(pd.DataFrame(rows, columns=["Column", "Role", "Total", "Least", "Most", "Weeks not zero"]))


def status(config: Config = DEFAULT) -> None:
    """Recent runs, the age of the data, what changed, and how past plans turned out."""
    project = open_project(config)
    with freshest_database(project) as database:
        runs = recent_runs(database, SHOWN_RUNS) if database else pd.DataFrame()
    if runs.empty:
        print("No run has finished yet. `mixplan run` starts one.")
        return
    table = {"Run": runs["run_id"], "Started (UTC)": runs["started_at"].dt.strftime("%Y-%m-%d %H:%M")}
    table |= {"Job": runs["job"], "Status": runs["status"]}
    table |= {"Market": runs["markets"].map(lambda names: listed(names, 3))} if project.settings.data.market else {}
    show_table(pd.DataFrame(table | {"Message": runs["message"].str[:200]}))
    if project.snapshot.exists():
        _latest(project)


def _latest(project: Project) -> None:
    story = Story.of(read_run(project))
    models = story.published.tables["runs"]
    if not story.scenario:
        print("No plan has been published yet.")
        return
    oldest = first_days(pd.DatetimeIndex(models["last_week"]), project.settings).min() + WEEK
    age = (project.settings.schedule.now().date() - oldest.date()).days + 1
    print(f"The latest plan, {story.scenario!r}, is from run {listed(sorted(set(models['run_id'])))}.", end=" ")
    print(f"Its data end on {day(oldest - pd.Timedelta(days=1))}, {count(age, 'day')} ago.")
    for heading, text in story.answers.items():
        print(f"{heading}: {text}")
    record = track_record(project, story.scenario)
    if record["weeks"]:
        print(
            f"Past forecasts: over {count(int(record['weeks']), 'week')} they missed by {record['wmape']:.1%}, "
            f"and the 90% interval held {percent(record['coverage'])} of them.\n"
            f"Past plans: {amount(record['planned'])} was planned and {amount(record['spent'])} spent. "
            f"By channel and week, the differences add up to {amount(record['missed'])}."
        )


def report(
    run: Annotated[int | None, Option(help="Its number.  [default: the newest]")] = None,
    market: Annotated[str | None, Option(help="Give this market a view of its own.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Where to write it.")] = None,
    config: Config = DEFAULT,
) -> None:
    """Build a run's HTML page again from the stored tables."""
    project = open_project(config)
    with freshest_database(project) as database:
        published = read_run(project, run, market, working=None if run else database)
    print(write_report(project, published, newest=run is None and not market, path=output))


def export(
    path: Annotated[Path | None, Option("--output", "-o", help="A file, or for CSV and Parquet a folder.")] = None,
    kind: Annotated[Literal["xlsx", "csv", "parquet", "dbt"], Option("--format", help="The kind of file.")] = "xlsx",
    config: Config = DEFAULT,
) -> None:
    """Write the latest results as an Excel workbook, CSV or Parquet, or describe the tables as dbt sources."""
    project = open_project(config)
    path = path or project.published / {"xlsx": "mixplan.xlsx", "dbt": "mixplan_sources.yml"}.get(kind, kind)
    if kind == "dbt":
        write_sources(path, project.settings.publish.schema_name if project.settings.publish.url else "main")
    else:
        write_export(latest_results(project), path, kind)
    print(path)


def publish(config: Config = DEFAULT) -> None:
    """Bring the database and the folder of [publish] up to date now. Every run does that too."""
    project = open_project(config)
    if not (project.settings.publish.url or project.settings.publish.path):
        raise InputError("The settings name nowhere to publish to. Set `url` or `path` under [publish].")
    if not project.snapshot.exists():
        raise InputError("Nothing has been published yet. Start with `mixplan run`.")
    if fault := copy_elsewhere(project):
        raise fault

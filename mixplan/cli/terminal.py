"""What the commands share: the settings option, progress and tables. Users' text is never read as markup."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
lazy import pandas as pd
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Column, Table

lazy from mixplan.ingest.intake import Consent, Intake, read, validate
lazy from mixplan.project import Project
lazy from mixplan.report import short_tables
lazy from mixplan.report.story import Story
lazy from mixplan.warehouse.database import freshest_database
lazy from mixplan.warehouse.observations import stored_weeks
lazy from mixplan.warehouse.reads import Published

Config = Annotated[Path, typer.Option("--config", "-c", help="The settings file.")]
AcceptData = Annotated[bool, typer.Option("--accept-data", help="Go on with values that were held as surprising.")]
ReplaceHistory = Annotated[
    bool, typer.Option("--replace-history", help="Forget the stored weeks, and keep only the source's.")
]
WithdrawFrom = Annotated[str, typer.Option(metavar="DATE", help="Forget the stored weeks from this date on.")]
DEFAULT = Path("mixplan.toml")
TEXT_COLUMNS = (
    *("Channel", "Market", "Message", "Grade", "Job", "Status", "Role", "Column", "Parameter"),
    *("Test", "Allows", "Evidence", "Reason", "Result", "Due to", "Plan", "Period"),
)


def open_project(config: Path) -> Project:
    """Also turns on the progress lines, and keeps any state of Prefect inside the project."""
    logger, project = logging.getLogger("mixplan"), Project.load(config)
    logger.handlers, logger.propagate = [logging.StreamHandler(sys.stderr)], False
    logger.setLevel(logging.INFO)
    os.environ["PREFECT_HOME"] = str(project.state / "prefect")
    return project


def read_as_a_run(project: Project, accept_data: bool, replace_history: bool, withdraw_from: str = "") -> Intake:
    """The source laid over the stored weeks, and validated. Nothing is stored."""
    stored = {}
    if project.snapshot.exists() or project.working.exists():
        with freshest_database(project) as database:
            stored = stored_weeks(database)
    return validate(read(project.settings, stored, consent=Consent.of(accept_data, replace_history, withdraw_from)))


def show_table(rows: pd.DataFrame) -> None:
    columns = [Column(name, justify="left" if name in TEXT_COLUMNS else "right", overflow="fold") for name in rows]
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows.itertuples(index=False):
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 120).print(table)


def show_result(project: Project, published: Published, scenario: str | None = None, by: str | None = None) -> None:
    story = Story.of(published, scenario=scenario)
    if story.scenario:
        print(f"\nScenario: {story.scenario}")
        show_table(short_tables.plan(story))
        print(f"Constraints: {story.constraints}")
        if by:
            show_table(short_tables.by_period(story, by))
    for heading, text in story.answers.items():
        print(f"{heading}: {text}")
    print(f"\nTables: {project.snapshot}\nReport: {project.report}")

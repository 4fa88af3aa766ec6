"""Fit the forms of the Prefect UI to the project: its channels, its usual budget, and the runs that can be restored."""

from contextlib import suppress
from copy import deepcopy
from typing import Any

from prefect import Flow
from prefect.utilities.callables import parameter_schema

from mixplan.project import Project
from mixplan.schemas.problems import MixplanError
from mixplan.warehouse.reads import restorable_runs, usual_weekly_budget
from mixplan.words import amount, day

LISTED_RUNS = 13

Schema = dict[str, Any]


def form_of(flow: Flow, project: Project) -> Schema:
    form = deepcopy(parameter_schema(flow.fn).model_dump_for_openapi())
    fields, rows = form["properties"], form.get("definitions", {}).values()
    for field in (*fields.values(), *(field for row in rows for field in row.get("properties", {}).values())):
        if field.get("default", "") is None:  # the form would send that null, and then refuse it
            del field["default"]
    paid = sorted(project.settings.data.paid)
    for row in rows:
        if "channel" in row.get("properties", {}):
            row["properties"]["channel"]["enum"] = paid
    if "freeze" in fields:
        fields["freeze"]["items"]["enum"] = paid
    if "channel" in fields:
        fields["channel"]["enum"] = project.settings.media
    with suppress(MixplanError):  # nothing has been published yet
        if "budget" in fields:
            _add_usual_budget(fields["budget"], project)
        if "run_id" in fields:
            _add_runs(fields["run_id"], project)
    return form


def _add_usual_budget(field: Schema, project: Project) -> None:
    if weekly := usual_weekly_budget(project):
        field["description"] += f" The usual is {amount(weekly)} a week, or {amount(13 * weekly)} in a quarter."


def _add_runs(field: Schema, project: Project) -> None:
    runs = restorable_runs(project).head(LISTED_RUNS)
    listed = [
        f"{run.run_id} ({day(run.started_at)}, with data up to {day(run.last_week)})" for run in runs.itertuples()
    ]
    field["description"] += f" The newest are: {', '.join(listed)}." if listed else ""

"""Register the project's flows with Prefect, and run what its schedule and its forms ask for."""

import asyncio
import logging
import threading
from datetime import UTC, datetime
from functools import partial
from typing import cast
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.deployments.runner import DeploymentApplyError, EntrypointType, RunnerDeployment
from prefect.runner import Runner
from prefect.schedules import Cron
from prefect.states import Crashed
from prefect.utilities.callables import ParameterSchema

from mixplan.deployments import cron
from mixplan.deployments.forms import form_of
from mixplan.deployments.housekeeping import keep_house
from mixplan.deployments.naming import deployment_name, tag_of
from mixplan.deployments.server import how_to_sign_in
from mixplan.flows.on_request import backtest, carryover, plan, restore
from mixplan.flows.weekly import weekly
from mixplan.project import Project
from mixplan.schemas.problems import InputError
from mixplan.warehouse.database import freshest_database
from mixplan.warehouse.reads import last_weekly_start

POLL_SECONDS = 2
FLOWS: tuple[Flow, ...] = (weekly, plan, backtest, carryover, restore)

log = logging.getLogger(__name__)


def deployments(project: Project) -> list[RunnerDeployment]:
    """In the order of FLOWS."""
    schedule, name, made = project.settings.schedule, deployment_name(project), []
    log.info(cron.in_words(schedule))
    for flow in FLOWS:
        deployment = RunnerDeployment.from_flow(
            flow,
            name=name,
            schedule=Cron(schedule.cron, timezone=schedule.timezone) if flow is weekly else None,
            paused=False,
            parameters={"config": str(project.config)},
            description=(flow.description or "").split("\n")[0],
            tags=[tag_of(project)] if project.settings.server.api_url else [],
            enforce_parameter_schema=False,  # the flows check what they get, and pass over a blank row
            work_pool_name=project.settings.server.work_pool,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        deployment._parameter_openapi_schema = ParameterSchema(**form_of(flow, project))
        made.append(deployment)
    return made


def register(project: Project) -> None:
    """With a work pool, whose workers then run the flows."""
    wanted = deployments(project)
    try:
        ids = [deployment.apply() for deployment in wanted]
    except (DeploymentApplyError, ValueError) as error:
        raise InputError(f"Cannot use work pool {project.settings.server.work_pool!r}: {error}") from None
    _catch_up(project, cast(UUID, ids[0]))


def serve(project: Project) -> None:
    """Until SIGTERM or Ctrl-C."""
    runner = Runner(name="mixplan", limit=1, query_seconds=POLL_SECONDS, prefetch_seconds=POLL_SECONDS)
    if not project.settings.server.api_url:
        _bury_dead_runs()
    ids = [cast(UUID, runner.add_deployment(deployment)) for deployment in deployments(project)]
    _catch_up(project, ids[0])
    threading.Thread(target=keep_house, args=[project, partial(_refresh_forms, ids)], daemon=True).start()
    log.info("Serving. %s Ctrl-C stops it.", how_to_sign_in(project))
    asyncio.run(runner.start())


def _refresh_forms(ids: list[UUID], project: Project) -> None:
    with get_client(sync_client=True) as client:
        for deployment, flow in zip(ids, FLOWS, strict=True):
            client.update_deployment(deployment, DeploymentUpdate(parameter_openapi_schema=form_of(flow, project)))


def _catch_up(project: Project, deployment: UUID) -> None:
    """One run makes up for any number that fell due.

    After a clean stop Prefect has forgotten them. After a kill it still has them, as late runs.
    """
    now = datetime.now(UTC)
    with freshest_database(project) as database:
        last = database and last_weekly_start(database)
    is_due = not last or cron.due_after(project.settings.schedule, last.replace(tzinfo=UTC))[0] <= now
    unfinished = {
        "deployment_id": {"any_": [deployment]},
        "state": {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING"]}},
        "expected_start_time": {"before_": now},
    }
    with get_client(sync_client=True) as client:
        waiting = client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(unfinished))
        late = [run for run in waiting if run.auto_scheduled and run.state and run.state.is_scheduled()]
        for run in late[1:] if is_due else late:
            client.delete_flow_run(run.id)
        # A run on another's server may be stuck as running, long after its process has gone.
        if is_due and not any(run.state and run.state.is_scheduled() for run in waiting):
            log.info("A weekly run is due, and starts now")
            client.create_flow_run_from_deployment(deployment)


def _bury_dead_runs() -> None:
    """The project's own server has only just started, so nothing can be running on it."""
    with get_client(sync_client=True) as client:
        unfinished = FlowRunFilter.model_validate({"state": {"type": {"any_": ["RUNNING", "PENDING", "CANCELLING"]}}})
        for run in client.read_flow_runs(flow_run_filter=unfinished):
            client.set_flow_run_state(run.id, Crashed(message="Its process was gone."), force=True)

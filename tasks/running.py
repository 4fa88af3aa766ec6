"""What every task and flow shares: timed tasks, a run that announces its outcomes, and plain errors."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import pandas as pd
from prefect import Flow, State, task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun
from prefect.logging.handlers import APILogHandler
from prefect.runtime import deployment, flow_run
from prefect.states import Completed

from mixplan.pipeline.alerts import alert
from mixplan.pipeline.load import SKIPPED
from mixplan.pipeline.run import Run, open_run
from mixplan.project import SETTINGS_FILE, Project
from mixplan.report.script import prepare_in_background
from mixplan.schemas.outcomes import Status
from mixplan.schemas.problems import MixplanError
from mixplan.tasks.artifacts import show_problems
from mixplan.tasks.events import emit_events
from mixplan.tasks.form_words import in_form_words
from mixplan.tasks.states import settle_states
from mixplan.warehouse.standing import judged_channels

log = logging.getLogger(__name__)


def timed_task[**Arguments, Result](work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Prefect's @task. Never cached, since a run's input is in files that Prefect cannot see."""

    @wraps(work)
    def timed(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        start = time.perf_counter()
        result = work(*arguments, **named)
        log.info("%s: done in %.1f s", work.__name__.replace("_", " ").capitalize(), time.perf_counter() - start)
        return result

    return task(name=work.__name__, cache_policy=NO_CACHE, persist_result=False)(timed)


@contextmanager
def running(config: str, job: str) -> Iterator[Run]:
    """Opens the run. Whatever went wrong in any market fails the flow at its end, and every outcome is announced."""
    _send_log_to_prefect()
    project = run = judged = None
    try:
        project = Project.load(config)
        with open_run(project, job, flow_run.id) as run:
            _name_flow_run(f"{job}-{run.id}")
            if project.settings.server.work_pool:  # where no `serve` is there to do it
                settle_states(project)
            prepare_in_background(project.state)
            yield run
            judged = judged_channels(run.database, run.id)
    except Exception as error:
        if isinstance(error, MixplanError) and deployment.id:
            error.args = (in_form_words(str(error)),)
        _announce(config, job, run, judged, error)
        if isinstance(error, MixplanError):
            show_problems(project, str(error), is_published=bool(run and run.journal.has_published))
        raise
    _announce(config, job, run, judged, None)


def _announce(config: str, job: str, run: Run | None, judged: pd.DataFrame | None, error: Exception | None) -> None:
    if job == "weekly":  # other jobs have somebody waiting for them
        alert(config, run.id if run else None, run.journal.outcomes if run else {}, error)
    emit_events(config, job, run, judged, error)


def alert_a_crash(flow: Flow, flow_run: FlowRun, state: State) -> None:
    """Prefect calls this when a run's process is stopped or dies, as for want of memory."""
    alert(flow_run.parameters.get("config", SETTINGS_FILE), None, {}, MixplanError(f"The run crashed. {state.message}"))


def result_of(run: Run) -> Any:
    """The run's number. A skipped run's state is named for that, so that the UI does not show it as any other."""
    if all(outcome.status == Status.SKIPPED for outcome in run.journal.outcomes.values()):
        return Completed(name="Skipped", message=SKIPPED, data=run.id)
    return run.id


def _name_flow_run(name: str) -> None:
    if flow_run.id:
        with get_client(sync_client=True) as client:
            client.set_flow_run_name(flow_run.id, name)


def _send_log_to_prefect() -> None:
    """The process of a deployment has imported Prefect before it knew of this package."""
    logger = logging.getLogger("mixplan")
    logger.setLevel(logger.level or logging.INFO)
    if not any(isinstance(handler, APILogHandler) for handler in logger.handlers):
        logger.addHandler(APILogHandler())


def _without_traceback(record: logging.LogRecord) -> bool:
    """An expected error is its message."""
    _, error, _ = record.exc_info or (None, None, None)
    if isinstance(error, MixplanError):
        record.msg, record.args, record.exc_info = str(error), None, None
    return True


for name in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(name).addFilter(_without_traceback)

"""Keep the state of a flow run true to what the run has published."""

from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.states import Completed, Failed

from mixplan.project import Project
from mixplan.schemas.outcomes import FAULTS
from mixplan.warehouse.connection import published_database

RECENT_RUNS = 20


def settle_states(project: Project) -> None:
    """A run that was cancelled or killed after it had published stands, whatever Prefect has made of it."""
    if not project.snapshot.exists():
        return
    with published_database(project) as database:
        published = database.execute(
            "SELECT flow_run_id, run_id, list(status) FROM runs WHERE finished_at IS NOT NULL AND flow_run_id <> '' "
            "GROUP BY ALL HAVING bool_or(status IN ('accepted', 'skipped', 'rejected')) ORDER BY run_id DESC LIMIT ?",
            RECENT_RUNS,
        )
    runs = {UUID(flow_run_id): (run_id, statuses) for flow_run_id, run_id, statuses in published}
    if not runs:
        return
    stopped = {"id": {"any_": [*runs]}, "state": {"type": {"any_": ["CANCELLED", "CRASHED"]}}}
    with get_client(sync_client=True) as client:
        for flow_run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(stopped)):
            run_id, statuses = runs[flow_run.id]
            state = Failed if FAULTS.keys() & set(statuses) else Completed
            message = f"It was stopped too late: run {run_id} had been published. A restore brings back an earlier one."
            client.set_flow_run_state(flow_run.id, state(message=message), force=True)

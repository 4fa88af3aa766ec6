"""Spread separate markets over Dask. Workers get and return plain data, and see no file, database or Prefect server."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from mixplan.pipeline.each import Each, Jobs, Markets, attempt, in_turn
from mixplan.schemas.outcomes import Outcome, Status
from mixplan.schemas.problems import InputError, OutageError
from mixplan.schemas.settings import Settings

LOOK_EVERY = 0.1  # seconds
JOBS_A_THREAD = 2  # in flight at once, which keeps memory flat however many markets there are


@contextmanager
def workers(settings: Settings, markets: int) -> Iterator[Each]:
    dask = settings.dask
    if markets < 2 or not (dask.address or dask.workers > 1):
        yield in_turn
        return
    try:
        from dask import config
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError("[dask] needs the optional extra. Install mixplan as `mixplan[dask]`.") from None
    # Dask would have workers hand memory back after every tensor, which makes a fit twice as slow.
    config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    local = {
        "n_workers": min(dask.workers, markets),
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with DaskTaskRunner(address=dask.address) if dask.address else DaskTaskRunner(cluster_kwargs=local) as runner:
        try:
            runner.client.wait_for_workers(1, timeout=dask.wait_seconds)
        except OSError as error:
            raise OutageError(f"No Dask worker answers at {dask.address or 'this machine'}: {error}") from None
        yield partial(_on_cluster, runner.client, dask.wait_seconds)


def _on_cluster(client: Any, patience: int, jobs: Jobs) -> Iterator[tuple[Markets, Any]]:
    waiting, running = iter(jobs), dict[Any, Markets]()

    def top_up() -> None:
        room = JOBS_A_THREAD * max(1, _threads(client)) - len(running)
        for markets, work in islice(waiting, max(room, 0)):
            # Bound beforehand, so that Dask does not search the arguments for tasks of its own.
            running[client.submit(partial(attempt, work), pure=False)] = markets

    top_up()
    while running:
        future = _next_done(client, patience, [*running])
        markets = running.pop(future)
        top_up()
        try:
            outcome = future.result()
        except Exception as error:  # such as a job that kills every worker that it is given to
            outcome = Outcome(Status.FAILED, f"Dask could not run a job: {error}")
        yield markets, outcome


def _next_done(client: Any, patience: int, futures: list[Any]) -> Any:
    """Waits for as long as there is a worker, and for `patience` seconds beyond."""
    last_seen = time.monotonic()
    while not (done := [future for future in futures if future.done()]):
        time.sleep(LOOK_EVERY)
        if _threads(client):
            last_seen = time.monotonic()
        elif time.monotonic() - last_seen > patience:
            raise OutageError(f"Every Dask worker has gone, and none came back in {patience} s. The last plan stands.")
    return done[0]


def _threads(client: Any) -> int:
    try:
        return sum(client.nthreads().values())
    except OSError, AttributeError:  # the scheduler has gone too
        raise OutageError("The Dask scheduler no longer answers. The last plan stands.") from None

"""Faults, each with real processes: kills, a full disk, two runs at once, readers, and a dying Dask worker."""

import resource
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import duckdb
import pytest
from pandas.testing import assert_frame_equal

from mixplan.schemas.tables import RESULTS
from tests.helpers import (
    MIXPLAN,
    command,
    environment,
    eventually,
    make_project,
    mark_exhaustive,
    on_older_python,
    query,
    regions,
    value,
    world,
)

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("processes")]
FRAME = world(weeks=130).frame
# Runs the real command, but dies by SIGKILL once one function has done its work.
KILLED_AFTER = """
import os, pkgutil, sys
from mixplan.cli import main
owner, name = sys.argv.pop(1).rsplit(".", 1)
real = getattr(owner := pkgutil.resolve_name(owner), name)
def dying(*arguments, **named):
    result = real(*arguments, **named)
    os.kill(os.getpid(), 9)
    return result
setattr(owner, name, dying)
main()
"""


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    config = make_project(tmp_path_factory.mktemp("first"), FRAME.head(104))
    command(config.parent, "run")
    return config


@pytest.fixture
def config(first_run, tmp_path):
    """With one more week waiting."""
    return make_project(shutil.copytree(first_run.parent, tmp_path / "project"), FRAME.iloc[[104]])


def statuses(config):
    return list(query(config, "SELECT status FROM runs ORDER BY run_id")["status"])


def assert_whole(config, run_id, weeks):
    assert value(config, "SELECT run_id FROM latest_runs") == run_id
    assert value(config, "SELECT count(*) FROM latest_allocations") == 39
    assert value(config, "SELECT count(DISTINCT week) FROM latest_observations") == weeks
    for table in RESULTS:
        assert value(config, f"SELECT count(*) FROM {table} JOIN runs USING (run_id) WHERE status <> 'accepted'") == 0


@pytest.mark.parametrize(
    "step",
    [
        "warehouse.snapshot._add_new_runs",
        *map(
            mark_exhaustive,
            ("pipeline.load.accept_valid", "pipeline.model.fit_markets", "pipeline.plan.Planning.outcomes"),
        ),
    ],
)
def test_a_run_that_is_killed_before_it_publishes_is_marked_crashed(config, weekly, step):
    command(config.parent, "-c", KILLED_AFTER, f"mixplan.{step}", "run", program=sys.executable, code=-9)
    assert_whole(config, 1, 104)
    weekly(config)
    assert statuses(config) == ["accepted", "crashed", "accepted"]
    assert_whole(config, 3, 105)


@pytest.mark.parametrize("step", ["warehouse.journal.publish_snapshot", mark_exhaustive("report.page.render")])
def test_a_run_that_is_killed_after_it_publishes_stands(config, step):
    command(config.parent, "-c", KILLED_AFTER, f"mixplan.{step}", "run", program=sys.executable, code=-9)
    assert_whole(config, 2, 105)
    command(config.parent, "run")
    assert statuses(config) == ["accepted", "accepted", "skipped"]
    assert "to 2 Jan 2023" in (config.parent / "published" / "report.html").read_text()


@pytest.mark.parametrize(
    "step", ["plan.Planning.outcomes", *map(mark_exhaustive, ("load.stage_source", "model.decompose_markets"))]
)
def test_a_full_disk_loses_nothing(config, weekly, step):
    """From the moment that a step ends, no file can grow past 1 kB."""
    full = KILLED_AFTER.replace(
        "os.kill(os.getpid(), 9)", f"__import__('resource').setrlimit({resource.RLIMIT_FSIZE}, (1000, 1000))"
    )
    output = command(config.parent, "-c", full, f"mixplan.pipeline.{step}", "run", program=sys.executable, code=1)
    assert "the last snapshot still stands" in output
    assert_whole(config, 1, 104)
    assert not list((config.parent / "published").glob(".*"))
    weekly(config)
    assert statuses(config) == ["accepted", "crashed", "accepted"]
    assert_whole(config, 3, 105)


def test_two_runs_at_once_under_readers(config):
    snapshot, seen, done = config.parent / "published" / "mixplan.duckdb", set(), threading.Event()
    whole = (
        "SELECT run_id, (SELECT count(*) FROM s.latest_allocations a WHERE a.run_id = r.run_id) FROM s.latest_runs r"
    )

    def keep_reading():
        while not done.wait(0.05):
            fresh = [sys.executable, "-c", "import duckdb, sys; print(duckdb.execute(sys.argv[1]).fetchall())"]
            seen.add(
                subprocess.run(
                    [*fresh, f"ATTACH '{snapshot}' AS s (READ_ONLY); {whole}"], capture_output=True, text=True
                ).stdout
            )

    with duckdb.connect(snapshot, read_only=True) as held:
        (reader := threading.Thread(target=keep_reading)).start()
        runs = [subprocess.Popen([MIXPLAN, "run"], cwd=config.parent, env=environment()) for _ in range(2)]
        codes = [run.wait(300) for run in runs]
        done.set()
        reader.join()
        assert held.execute("SELECT run_id FROM latest_runs").fetchall() == [(1,)]
    assert codes == [0, 0]
    assert seen == {"[(1, 39)]\n", "[(2, 39)]\n"}
    assert statuses(config) == ["accepted", "accepted", "skipped"]


@pytest.mark.parametrize("version", ["1.1.3", "1.4.*"])
def test_a_duckdb_1_client_reads_every_view(first_run, tmp_path, version):
    python = on_older_python(tmp_path, f"duckdb=={version}") / "python"
    program = """
import duckdb
database = duckdb.connect("published/mixplan.duckdb", read_only=True)
views = [name for (name,) in database.execute("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall()]
print(duckdb.__version__[0], {view: len(database.execute(f"FROM {view}").fetchall()) for view in views})
"""
    old, new = (
        command(first_run.parent, "-c", program, program=interpreter) for interpreter in (python, sys.executable)
    )
    assert (old[0], old[1:]) == ("1", new[1:])


@pytest.mark.exhaustive
def test_dask_gives_the_serial_results_though_a_worker_dies(tmp_path):
    from distributed import Client

    frame, dask = regions(5), Path(MIXPLAN).with_name("dask")
    file, elsewhere = tmp_path / "scheduler.json", tmp_path / "elsewhere"
    elsewhere.mkdir()
    shared = ["--host", "127.0.0.1", "--scheduler-file", file, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    kinds = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    cluster = [subprocess.Popen([dask, *kind, *shared], cwd=elsewhere, env=environment()) for kind in kinds]
    try:
        with Client(scheduler_file=str(file)) as client:
            client.wait_for_workers(2)
            sections = {"serial": {}, "local": {"workers": 2}, "cluster": {"address": client.scheduler.address}}
            configs = {
                name: make_project(tmp_path / name, frame, {"market": "region"}, model={}, dask=section)
                for name, section in sections.items()
            }
            with subprocess.Popen(
                [MIXPLAN, "run"], cwd=tmp_path / "cluster", env=environment(), stderr=subprocess.PIPE, text=True
            ) as run:
                next(line for line in run.stderr if "Decompose: done" in line)
                eventually(lambda: all(client.processing().values()))
                cluster[-1].send_signal(signal.SIGKILL)
                assert run.wait(600) == 0, run.stderr.read()
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    for name in ("serial", "local"):
        command(tmp_path / name, "run")
    for table in RESULTS:
        serial, *spread = (query(config, f"SELECT * FROM {table} ORDER BY ALL") for config in configs.values())
        for rows in spread:
            assert_frame_equal(rows, serial, check_exact=True)
    assert value(configs["cluster"], "SELECT count(*) FROM latest_plans") == 5


def test_a_run_fails_and_frees_the_lock_when_every_dask_worker_dies(tmp_path):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=1, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options) as cluster:
        dask = {"address": cluster.scheduler_address, "wait_seconds": 2}
        make_project(tmp_path, regions(3), {"market": "region"}, model={}, dask=dask)
        with subprocess.Popen(
            [MIXPLAN, "run"], cwd=tmp_path, env=environment(), stderr=subprocess.PIPE, text=True
        ) as run:
            next(line for line in run.stderr if "Decompose: done" in line)
            cluster.scale(0)
            assert run.wait(60) == 1
            assert "Every Dask worker has gone" in run.stderr.read()
    assert "failed" in command(tmp_path, "status")

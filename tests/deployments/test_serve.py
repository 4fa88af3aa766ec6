"""`mixplan serve`, with its real server and scheduler, and on an outside server."""

import json
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil
import pytest

from tests.deployments.helpers import Api, runs
from tests.helpers import (
    MIXPLAN,
    command,
    environment,
    eventually,
    free_port,
    make_project,
    serving,
    world,
)

pytestmark = pytest.mark.slow
FRAME = world().frame
JOB_TEMPLATE = """
import json
from prefect.workers.process import ProcessWorker
print(json.dumps(ProcessWorker.get_default_base_job_template()))
"""


@pytest.mark.exhaustive
def test_the_schedule_fires_and_a_kill_across_the_due_time_gives_one_run(tmp_path):
    every_minute = {"cron": "* * * * *", "timezone": "Asia/Tokyo"}
    config = make_project(tmp_path, FRAME, server={"port": free_port()}, schedule=every_minute)
    with subprocess.Popen(
        [MIXPLAN, "serve"], cwd=tmp_path, env=environment(), stderr=subprocess.PIPE, text=True
    ) as killed:
        next(line for line in killed.stderr if "Serving" in line)
        api = Api(config)
        eventually(lambda: [run for run in api.runs() if run["auto_scheduled"] and run["state_name"] == "Skipped"], 600)
        eventually(lambda: {run["state_type"] for run in api.runs()} == {"COMPLETED", "SCHEDULED"})
        for process in (*psutil.Process(killed.pid).children(recursive=True), killed):
            process.kill()
    before, killed_at = len(runs(config)), datetime.now(UTC)
    time.sleep(61 - killed_at.second)
    make_project(tmp_path, server={"port": free_port()}, schedule=every_minute)
    with serving(config):
        api, back_at = Api(config), datetime.now(UTC)
        made_up = [
            run for run in api.runs() if killed_at < datetime.fromisoformat(run["expected_start_time"]) < back_at
        ]
        assert len(made_up) == 1
        assert eventually(lambda: runs(config)[before:])[0] == "skipped"
        eventually(lambda: "RUNNING" not in {run["state_type"] for run in api.runs()})
    with pytest.raises(httpx.ConnectError):
        api.runs()


def test_another_address_needs_a_password(tmp_path):
    make_project(tmp_path, FRAME, server={"host": "0.0.0.0", "port": free_port()})
    assert "needs a password" in command(tmp_path, "serve", code=2)


@pytest.mark.exhaustive
def test_an_outside_server_keeps_projects_of_one_name_apart_and_runs_a_work_pool(tmp_path):
    port, prefect = free_port(), Path(sys.executable).with_name("prefect")
    url, password = f"http://127.0.0.1:{port}/api", {"PREFECT_API_AUTH_STRING": "user:secret"}
    env = environment(PREFECT_API_URL=url, PREFECT_HOME=str(tmp_path / "home"), DO_NOT_TRACK="1", **password)
    own = {"PREFECT_SERVER_API_AUTH_STRING": "user:secret", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
    start = [prefect, "server", "start", "--no-ui", "--port", str(port)]
    with subprocess.Popen(start, env=env | own, stdout=subprocess.DEVNULL) as outside:
        try:
            api = httpx.Client(base_url=url, auth=("user", "secret"), transport=httpx.HTTPTransport(retries=9))
            api.get("/health")
            served = make_project(tmp_path / "a" / "shop", FRAME, server={"api_url": url})
            pooled = make_project(tmp_path / "b" / "shop", FRAME, server={"api_url": url, "work_pool": "pool"})
            assert "PREFECT_API_AUTH_STRING" in command(pooled.parent, "serve", code=2)
            assert "Cannot use work pool" in command(pooled.parent, "serve", code=2, env=env)
            with serving(served, **password):
                assert eventually(lambda: runs(served)) == ["accepted"]
            template = json.loads(command(tmp_path, "-c", JOB_TEMPLATE, program=sys.executable, env=env))
            api.post("/work_pools/", json={"name": "pool", "type": "process", "base_job_template": template})
            for _ in range(2):  # as a supervisor would restart it
                assert "Registered" in command(pooled.parent, "serve", env=env)
            subprocess.run([prefect, "worker", "start", "--pool", "pool", "--run-once"], env=env, check=True)
            assert runs(pooled) == ["accepted"]
            weekly = api.post("/deployments/filter", json={"flows": {"name": {"any_": ["mixplan-weekly"]}}}).json()
            assert {one["parameters"]["config"] for one in weekly if one["schedules"]} == {str(served), str(pooled)}
        finally:
            outside.terminate()


def test_serve_ends_when_its_server_dies(tmp_path):
    make_project(tmp_path, server={"port": free_port()})
    with subprocess.Popen(
        [MIXPLAN, "serve"], cwd=tmp_path, env=environment(), stderr=subprocess.PIPE, text=True
    ) as serve:
        next(line for line in serve.stderr if "Serving" in line)
        next(
            child for child in psutil.Process(serve.pid).children() if "mixplan.deployments.app" in child.cmdline()
        ).kill()
        assert serve.wait(30) == 1

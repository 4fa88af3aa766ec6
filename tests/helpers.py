"""Small projects, and ways to run and query them."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import pytest
import tomli_w

from mixplan.schemas.settings import Settings
from mixplan.simulator import Recipe, simulate, simulate_regions

ROOT = Path(__file__).parent.parent
MIXPLAN = str(Path(sys.executable).with_name("mixplan"))
QUICK = {"engine": "ridge", "ridge": {"trials": 20, "splits": 1}}  # for tests of everything but the estimates
ROLES = {"date": "DATE", "kpi": "revenue", "paid": ["tv_S", "search_S", "social_S"], "context": ["price_B", "events"]}


def mark_exhaustive(*values):
    """A further case of a test whose first case runs in `make test-slow`."""
    return pytest.param(*values, marks=pytest.mark.exhaustive)


def reference(name):
    if "MIXPLAN_REFERENCE_DATA" not in os.environ:
        pytest.skip("MIXPLAN_REFERENCE_DATA does not name the folder of public data")
    return Path(os.environ["MIXPLAN_REFERENCE_DATA"]) / name


def chromium():
    return shutil.which("chromium") or pytest.skip("chromium is not on PATH")


def world(seed=1, **recipe):
    return simulate(seed, Recipe(**{"weeks": 104, "channels": 3, "useless": 0, "noise": 0.015} | recipe))


def regions(count=3, weeks=104, seed=1):
    worlds = simulate_regions(seed, count, Recipe(weeks=weeks, channels=3, useless=0, noise=0.015))
    return pd.concat([region.frame.assign(region=name) for name, region in worlds.items()], ignore_index=True)


def settings(data=None, **sections):
    return Settings.parse({"data": ROLES | (data or {}), **sections}, "test")


def make_project(folder, frame=None, data=None, **sections):
    """Writes the settings, and the data if there is a frame. Returns the settings' path."""
    folder.mkdir(parents=True, exist_ok=True)
    if frame is not None:
        frame.to_csv(folder / "weekly.csv", index=False)
    values = {"data": {"path": "weekly.csv"} | ROLES | (data or {}), "model": QUICK} | sections
    (folder / "mixplan.toml").write_text(tomli_w.dumps(values), "utf-8")
    return folder / "mixplan.toml"


def query(config, sql, *parameters):
    with duckdb.connect(config.parent / "published" / "mixplan.duckdb", read_only=True) as database:
        return database.execute(sql, parameters).df()


def value(config, sql, *parameters):
    return query(config, sql, *parameters).iloc[0, 0]


def environment(**more):
    """Without what the tests' own Prefect server has set."""
    return {key: text for key, text in os.environ.items() if not key.startswith("PREFECT_")} | more


def command(folder, *arguments, code=0, program=MIXPLAN, **options):
    options = {"env": environment(), "capture_output": True, "text": True, "timeout": 600} | options
    done = subprocess.run([program, *map(str, arguments)], cwd=folder, check=False, **options)
    output = done.stdout + done.stderr
    assert done.returncode == code, output
    assert "Traceback" not in output, output
    return output


def eventually(condition, seconds=400):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.25)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def password_of(config):
    return (config.parent / ".mixplan" / "password").read_text().strip()


@contextmanager
def serving(config, program=MIXPLAN, **variables):
    """Runs `mixplan serve`, gives its origin, and requires it to stop cleanly."""
    log = config.with_name("serve.log")
    with log.open("w") as output:
        process = subprocess.Popen(
            [program, "serve"], cwd=config.parent, env=environment(**variables), stdout=output, stderr=output
        )
    try:
        eventually(lambda: "Serving" in log.read_text() or process.poll() is not None, 300)
        assert process.poll() is None, log.read_text()
        yield f"http://127.0.0.1:{Settings.load(config).server.port}"
    finally:
        process.terminate()
        assert process.wait(90) == 0, log.read_text()
    assert "Traceback" not in log.read_text()


def on_older_python(folder, *requirements):
    """Installs other people's clients, which are not built for our Python, on the system's. Gives their bin folder."""
    python = shutil.which("python3", path=os.defpath)
    if not python or subprocess.run([python, "-c", "import sys; sys.exit(sys.version_info >= (3, 14))"]).returncode:
        pytest.skip("needs a system Python up to 3.13")
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    install = ["install", "-q", "--no-compile", "--only-binary", ":all:", *requirements]
    subprocess.run([sys.executable, "-m", "pip", "--python", folder, *install], check=True)
    return folder / "bin"

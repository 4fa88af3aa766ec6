"""The commands, as a new user meets them."""

import os

import pytest

from tests.helpers import QUICK, command, make_project, value, world

FRAME = world(weeks=110).frame


@pytest.mark.slow
def test_the_commands_from_an_empty_folder(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "PREFECT_API_URL": "http://127.0.0.1:9/api"}
    output = command(tmp_path, "demo", env=env)
    assert all(part in output for part in ("Fit: done", "90% interval", "Expected gain", "published/mixplan.duckdb"))
    assert value(tmp_path / "demo" / "mixplan.toml", "SELECT count(*) FROM latest_allocations") == 65
    assert not list(home.rglob("*prefect*"))
    assert "Cannot read" in command(tmp_path, "run", code=2)


def test_check_needs_no_torch_prefect_or_database(tmp_path):
    make_project(tmp_path, FRAME.head(60), model=QUICK)
    output = command(tmp_path, "check", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert not {"torch", "prefect", "duckdb"} & {line.split("|")[-1].strip() for line in output.splitlines()}
    assert all(part in output for part in ("60 weeks", "Monday 21 Feb 2022 to Sunday", "Thin data"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mixplan.toml", "weekly.csv"]

"""Weeks leave the store when they should, and no backup or damaged file loses a run."""

import shutil

import numpy as np
import pandas as pd
import pytest

from mixplan import InputError
from tests.helpers import command, make_project, query, value, world

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("recovery")]

FRAME = world(weeks=110).frame


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, weekly):
    config = make_project(tmp_path_factory.mktemp("first"), FRAME.head(104))
    weekly(config)
    return config


@pytest.fixture
def config(first_run, tmp_path):
    return shutil.copytree(first_run.parent, tmp_path / "project") / "mixplan.toml"


def assert_stored(config, frame):
    standing = "SELECT week, value FROM observations WHERE replaced_in_run_id IS NULL AND variable = ? ORDER BY week"
    for name in ("revenue", "tv_S"):
        expected, found = frame.dropna(subset=name), query(config, standing, name)
        assert list(found["week"]) == list(expected["DATE"])
        np.testing.assert_allclose(found["value"], expected[name])
    assert value(config, "SELECT last_week FROM latest_runs") == frame["DATE"].max()


def test_withdrawn_weeks_leave_the_store_and_stay_in_their_runs(config, weekly):
    booked = FRAME.assign(revenue=FRAME["revenue"].where(FRAME.index < 105))
    weekly(make_project(config.parent, booked))
    weekly(make_project(config.parent, FRAME.head(106)))
    assert_stored(config, FRAME.head(106))
    weekly(make_project(config.parent, FRAME[100:101]), withdraw_from=str(FRAME["DATE"][102].date()))
    assert_stored(config, FRAME.head(102))
    assert value(config, "SELECT count(DISTINCT week) FROM run_inputs WHERE run_id = 2") == 110


def test_replacing_the_history_keeps_only_the_source(config, weekly):
    thousands = FRAME[50:].assign(**FRAME.select_dtypes(float).drop(columns="price_B") / 1000)
    make_project(config.parent, thousands, scenarios=[{"max_move": 0.1}])
    with pytest.raises(InputError, match="--replace-history"):
        weekly(config, accept_data=True)
    assert "The data are valid" in command(config.parent, "check", "--replace-history")
    weekly(config, replace_history=True)
    assert_stored(config, thousands)
    assert value(config, "SELECT count(DISTINCT week) FROM run_inputs WHERE run_id = 1") == 104


def test_last_weeks_backup_of_the_working_folder_erases_nothing(config, weekly, flows, tmp_path):
    state = config.parent / ".mixplan"
    shutil.copytree(state, tmp_path / "backup")
    weekly(make_project(config.parent, FRAME[104:105]))
    second = query(config, "SELECT * FROM channel_roi WHERE run_id = 2")
    shutil.rmtree(state)
    shutil.copytree(tmp_path / "backup", state)

    assert weekly(make_project(config.parent, FRAME[105:106])) == 3
    assert_stored(config, FRAME.head(106))
    pd.testing.assert_frame_equal(query(config, "SELECT * FROM channel_roi WHERE run_id = 2"), second)
    flows.restore(1, str(config))
    flows.plan(name="on the model of the backup", config=str(config))
    assert value(config, "SELECT max(model_run_id) FROM latest_plans") == 1


@pytest.mark.parametrize("share", [0, 0.5, 0.97])
def test_a_truncated_published_file_is_named_and_published_again(config, weekly, share):
    snapshot = config.parent / "published" / "mixplan.duckdb"
    whole = snapshot.read_bytes()
    snapshot.chmod(0o644)
    snapshot.write_bytes(whole[: int(len(whole) * share)])
    for name in ("status", "export"):
        assert "is damaged or incomplete. `mixplan run`" in command(config.parent, name, code=1)
    weekly(config)
    assert value(config, "SELECT count(*) FROM latest_allocations") == 39

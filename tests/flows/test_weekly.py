"""The flows, on a real Prefect server and a real DuckDB, read back through SQL."""

import os
import shutil

import httpx
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mixplan
from mixplan import InputError
from mixplan.schemas.problems import ModelRejectedError
from mixplan.schemas.tables import TABLES
from tests.helpers import ROLES, command, eventually, make_project, query, value, world

FRAME = world(weeks=110).frame
SCENARIOS = [{}, {"name": "short", "weeks": 4, "timing": "even"}]


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, weekly):
    config = make_project(tmp_path_factory.mktemp("first"), FRAME.head(104), scenarios=SCENARIOS)
    weekly(config)
    return config


@pytest.fixture
def config(first_run, tmp_path):
    return shutil.copytree(first_run.parent, tmp_path / "project") / "mixplan.toml"


def deliver(config, frame):
    frame.to_csv(config.with_name("weekly.csv"), index=False)


def snapshot(config):
    return (config.parent / "published" / "mixplan.duckdb").read_bytes()


def events(status):
    asked = {"filter": {"event": {"name": [f"mixplan.weekly.{status}"]}}}
    user, password = os.environ["PREFECT_API_AUTH_STRING"].split(":")
    url = f"{os.environ['PREFECT_API_URL']}/events/filter"
    return httpx.post(url, json=asked, auth=(user, password)).json()["events"]


def latest(config):
    return value(config, "SELECT run_id FROM latest_runs")


def test_sql_gives_what_python_gives(first_run):
    model = mixplan.fit(first_run)
    roi = query(first_run, "SELECT * FROM latest_channel_roi ORDER BY channel")
    assert_frame_equal(roi[list(model.roi())], model.roi(), check_exact=True)
    rows = query(first_run, "SELECT * FROM latest_allocations WHERE scenario = 'default' ORDER BY week, channel")
    np.testing.assert_array_equal(rows["spend"], mixplan.optimize(model).allocations["spend"])
    assert set(rows["market"]) == {"all"}
    assert value(first_run, "SELECT source || length(source_hash) FROM latest_runs") == "weekly.csv64"


def test_every_table_has_its_columns_a_latest_view_and_comments(first_run):
    for name, table in TABLES.items():
        assert list(query(first_run, f"SELECT * FROM {name}")) == table.columns
        assert query(first_run, f"SELECT * FROM latest_{name}").empty == (
            table.made_by in ("backtest", "carryover", "total")
            or name.startswith(
                (
                    "effectiveness",
                    "lift_tests",
                    "horizon_roi",
                    "best_frequencies",
                    "test_designs",
                    "group_roi",
                    "plan_reviews",
                )
            )
        )
    for listing in ("duckdb_tables()", "duckdb_views()", "duckdb_columns()"):
        assert value(first_run, f"SELECT count(*) FROM {listing} WHERE NOT internal AND comment IS NULL") == 0


def test_the_same_data_saved_another_way_is_skipped(config, weekly):
    FRAME.head(104).iloc[::-1].to_csv(config.with_name("weekly.csv"), sep=";", decimal=",")
    weekly(config)
    assert list(query(config, "SELECT status FROM runs ORDER BY run_id")["status"]) == ["accepted", "skipped"]
    assert value(config, "SELECT max(run_id) FROM observations") == latest(config) == 1
    assert "days ago" in command(config.parent, "status")


def test_new_and_restated_weeks_are_versioned_and_explained(config, weekly):
    news = FRAME.iloc[103:106].copy()
    news.loc[103, "revenue"] += 1000
    deliver(config, news)
    weekly(config)
    for run_id, expected in ((1, FRAME.head(104)), (2, pd.concat([FRAME.head(103), news]))):
        seen = query(config, "SELECT value FROM run_inputs WHERE run_id = ? AND role = 'kpi' ORDER BY week", run_id)
        np.testing.assert_array_equal(seen["value"], expected["revenue"])
    restated = query(config, "SELECT variable, value - previous_value FROM input_changes WHERE change = 'restated'")
    assert restated.to_numpy().tolist() == [["revenue", pytest.approx(1000)]]
    assert value(config, "SELECT count(*) FROM roi_changes WHERE previous_roi IS NOT NULL") == 3
    assert value(config, "SELECT count(*) FROM plan_changes WHERE previous_weekly_spend IS NOT NULL") == 6
    judged = query(config, "SELECT actual FROM forecast_accuracy WHERE scenario = 'default' ORDER BY weeks_ahead")
    assert list(judged["actual"]) == list(FRAME["revenue"][104:106])
    spent = value(config, "SELECT sum(actual_spend) FROM spend_against_plan WHERE scenario = 'default'")
    assert spent == pytest.approx(FRAME[ROLES["paid"]][104:106].sum(axis=None))
    status = command(config.parent, "status")
    assert "2 new weeks and 1 restated value" in status
    assert "Past forecasts: over 2 weeks" in status


def test_bad_input_changes_nothing_and_enters_no_history(config, weekly):
    before = snapshot(config)
    deliver(config, FRAME.head(105).assign(tv_S=FRAME["tv_S"].mask(FRAME.index == 7, -3)))
    with pytest.raises(InputError, match="negative in week 2021-02-22"):
        weekly(config)
    assert snapshot(config) == before
    deliver(config, FRAME.head(104))
    weekly(config)
    assert list(query(config, "SELECT status FROM runs ORDER BY run_id")["status"]) == [
        "accepted",
        "invalid",
        "skipped",
    ]


def test_a_week_unlike_any_before_is_held_until_accepted(config, weekly):
    deliver(config, FRAME.iloc[[104]].assign(revenue=FRAME["revenue"][104] * 100))
    with pytest.raises(InputError, match="--accept-data"):
        weekly(config)
    assert "held" in command(config.parent, "status")
    assert "unlike its history" in command(config.parent, "check", code=2)
    weekly(config, accept_data=True)
    assert value(config, "SELECT max(value) FROM latest_observations") == FRAME["revenue"][104] * 100


def test_a_channel_may_appear_and_stop(config, weekly):
    deliver(config, FRAME.iloc[104:107].assign(radio_S=5000.0).drop(columns="tv_S"))
    make_project(config.parent, data={"paid": [*ROLES["paid"], "radio_S"]})
    with pytest.raises(InputError, match="'tv_S': missing"):
        weekly(config)
    weekly(config, accept_data=True)
    spend = query(config, "SELECT channel, spend FROM latest_channel_roi").set_index("channel")["spend"]
    assert (spend["radio_S"], spend["tv_S"]) == (15_000, pytest.approx(FRAME["tv_S"][:104].sum()))


def test_a_rejected_model_keeps_the_last_plan_and_emits_an_event(config, weekly, flows, monkeypatch):
    from prefect.client.orchestration import get_client

    monkeypatch.setattr("mixplan.judging.checks.FAILED_R_SQUARED", 1)  # which no model reaches
    make_project(config.parent, channels={"tv_S": {"saturation": "none"}})
    with pytest.raises(ModelRejectedError, match="rejected"):
        weekly(config)
    assert value(config, "SELECT status FROM runs WHERE run_id = 2") == "rejected"
    assert value(config, "SELECT max(run_id) FROM allocations") == latest(config) == 1
    page = (config.parent / "published" / "report.html").read_text().split("<footer>")[0]
    assert "had its model rejected" in page
    assert "The model of run 1" in page
    assert "Planned spend" in page
    assert "is from run 1" in command(config.parent, "status")
    with get_client(sync_client=True) as client:
        assert client.read_flow_run(value(config, "SELECT flow_run_id FROM runs WHERE run_id = 2")).state.is_failed()
    assert eventually(lambda: events("rejected"))
    flows.plan(config=str(config))
    assert "had its model rejected" in (config.parent / "published" / "report.html").read_text()


def test_an_earlier_run_is_restored_and_stays(config, weekly, flows):
    before = query(config, "SELECT * FROM latest_allocations ORDER BY ALL")
    deliver(config, FRAME.head(106))
    weekly(config)
    flows.restore(1, str(config))
    weekly(config)
    assert_frame_equal(query(config, "SELECT * FROM latest_allocations ORDER BY ALL"), before)
    with pytest.raises(InputError, match="not an accepted weekly run"):
        flows.restore(3, str(config))


@pytest.mark.slow
def test_an_ad_hoc_scenario_displaces_none_and_leaves_with_its_model(config, weekly, flows):
    def scenarios():
        return dict(query(config, "SELECT scenario, run_id FROM latest_plans").to_numpy())

    flows.plan(name="it's mine", weeks=8, cap=[{"channel": "tv_S", "spend": 0}], max_share=9, config=str(config))
    command(config.parent, "plan", "--freeze", "tv_S")
    assert scenarios() == {"default": 1, "short": 1, "it's mine": 2, "adhoc-3": 3}
    assert value(config, "SELECT sum(spend) FROM allocations WHERE run_id = 2 AND channel = 'tv_S'") == 0
    before = snapshot(config)
    for request, message in (({"name": "default"}, "a name of its own"), ({"budget": 1}, "outside what the bounds")):
        with pytest.raises(InputError, match=message):
            flows.plan(**request, config=str(config))
    assert snapshot(config) == before
    deliver(config, FRAME.head(105))
    weekly(config)
    assert set(scenarios()) == {"default", "short"}


def test_an_option_that_equals_its_default_still_counts(config, flows):
    assert "a name of its own" in command(config.parent, "plan", "--name", "short", "--weeks", 13, code=2)
    with pytest.raises(InputError, match="a name of its own"):
        flows.plan(name="short", weeks=13, config=str(config))
    flows.plan(name="short", config=str(config))
    assert value(config, "SELECT weeks FROM latest_plans WHERE scenario = 'short' AND run_id = 4") == 4


def test_an_impossible_scenario_does_not_stop_the_others(config, weekly):
    make_project(config.parent, scenarios=[{}, {"name": "dream", "budget": 1e12}])
    for run_id in (2, 3):  # and is not forgotten by skipping
        with pytest.raises(InputError, match="Scenario 'dream'"):
            weekly(config)
        assert query(config, "SELECT scenario, run_id FROM latest_plans").to_numpy().tolist() == [["default", run_id]]


def test_backtest_and_carryover_flows_store_their_tables_and_artifacts(config, flows):
    from prefect.artifacts import Artifact

    flows.backtest(2, 6, str(config))
    flows.carryover("tv_S", 4, str(config))
    assert value(config, "SELECT weeks FROM latest_backtests") == 12
    sums = query(config, "SELECT sum(weight) AS total FROM latest_carryover_kernels GROUP BY method")
    np.testing.assert_allclose(sums["total"], [1] * 4, rtol=1e-5)
    assert latest(config) == 1
    assert "](data:image/svg+xml" in Artifact.get("chart").data
    assert all("tv_S" in Artifact.get(key).data for key in ("roi", "plan"))


def test_history_survives_the_loss_of_the_working_folder(config, weekly):
    (config.parent / ".mixplan" / "working.duckdb").unlink()
    deliver(config, FRAME.iloc[[104]])
    assert weekly(config) == 2
    assert value(config, "SELECT count(DISTINCT week) FROM latest_observations") == 105


def test_the_main_plan_is_not_lost_to_its_own_refusal(config, weekly):
    make_project(config.parent, scenarios=[{"budget": 1e12}, {"name": "other"}])
    with pytest.raises(InputError, match="Scenario 'default'"):
        weekly(config)
    assert value(config, "SELECT run_id FROM latest_plans WHERE scenario = 'default'") == 1


def test_a_column_that_was_sorted_by_itself_is_held(config, weekly):
    deliver(config, FRAME.head(104).assign(tv_S=sorted(FRAME["tv_S"][:104])))
    with pytest.raises(InputError, match="'tv_S': its past weeks no longer resemble"):
        weekly(config)


def test_a_missing_source_emits_an_event(config, weekly):
    config.with_name("weekly.csv").unlink()
    with pytest.raises(InputError, match="does not exist"):
        weekly(config)
    assert eventually(lambda: [event for event in events("invalid") if "does not exist" in event["payload"]["message"]])


def test_a_damaged_working_file_gets_a_remedy(config):
    (config.parent / ".mixplan" / "working.duckdb").write_bytes(b"x" * 20_000)
    assert "is from run 1" in command(config.parent, "status")
    assert "move it away" in command(config.parent, "restore", 1, code=1)

"""Reading from a real PostgreSQL and publishing to it, through outages and kills."""

import json
import subprocess
import threading
from datetime import date

import pandas as pd
import pytest
import sqlalchemy
from pandas.testing import assert_frame_equal

from mixplan.ingest.intake import read, validate
from mixplan.pipeline.elsewhere import copy_elsewhere
from mixplan.project import Project
from mixplan.schemas.problems import InputError, MixplanError, OutageError
from mixplan.warehouse.catalogue import columns_by_object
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
    settings,
    world,
)
from tests.remote.conftest import PASSWORD

pytestmark = pytest.mark.slow
FRAME = world(weeks=110).frame


def load(postgres, table, frame, **types):
    engine = sqlalchemy.create_engine("postgresql+psycopg://", creator=postgres.connect, poolclass=sqlalchemy.NullPool)
    frame.to_sql(table, engine, index=False, if_exists="replace", dtype=types)


def weeks_of(frame=None, **data):
    return validate(read(settings(data), frame=frame)).require_all()[0].frame


def assert_no_secret(folder, *texts):
    files = [path for path in folder.rglob("*") if path.is_file()]
    contents = [*(path.read_bytes() for path in files), *(text.encode() for text in texts)]
    assert not any(secret in content for content in contents for secret in (b"s3cr", b"pass:word"))


def assert_same_as_published(postgres, config, schema):
    for name in columns_by_object():
        here = query(config, f"FROM {name}")
        there = pd.DataFrame(postgres.rows(f'SELECT * FROM "{schema}".{name}'), columns=here.columns)
        keys = [column for column in here if here[column].dtype != float]
        here, there = (rows.sort_values(keys, ignore_index=True) for rows in (here, there.astype(here.dtypes)))
        assert_frame_equal(there.fillna(here.where(here.isna())), here, obj=name, rtol=1e-9, atol=1e-9)


def test_a_table_and_a_query_give_the_frames_weeks(postgres):
    shuffled = FRAME.sample(frac=1, random_state=0)
    load(postgres, "Weekly Sales", shuffled, revenue=sqlalchemy.Numeric, DATE=sqlalchemy.Date)
    load(postgres, "stamped", FRAME.assign(DATE=FRAME["DATE"].dt.tz_localize("Europe/Berlin")))
    expected, everything = weeks_of(FRAME), "SELECT * FROM \"Weekly Sales\" WHERE 'a:b' LIKE '%b' -- all"
    assert_frame_equal(weeks_of(url=postgres.url, table="public.Weekly Sales"), expected)
    assert_frame_equal(weeks_of(url=postgres.url, query=everything), expected)
    assert_frame_equal(weeks_of(url=postgres.url, table="stamped", timezone="Europe/Berlin"), expected)
    typed_in = postgres.url.replace("${WAREHOUSE_PASSWORD}", PASSWORD)
    assert_frame_equal(weeks_of(url=typed_in, table="Weekly Sales"), expected)


@pytest.mark.parametrize(
    "sql", ["DELETE FROM kept RETURNING *", "SELECT nextval('counter')", "SELECT 1) AS a; COMMIT; DROP TABLE kept; --"]
)
def test_reading_changes_nothing(postgres, sql):
    load(postgres, "kept", FRAME)
    postgres.rows("CREATE SEQUENCE IF NOT EXISTS counter")
    with pytest.raises(InputError, match="refuses"):
        weeks_of(url=postgres.url, query=sql)
    assert postgres.rows("SELECT count(*), (SELECT is_called FROM counter) FROM kept") == [(len(FRAME), False)]


def test_refusals_come_at_once_and_without_the_password(postgres, monkeypatch):
    monkeypatch.setattr("tenacity.nap.time.sleep", lambda _: pytest.fail("a refusal was tried again"))
    with pytest.raises(InputError, match='"nothing" does not exist'):
        weeks_of(url=postgres.url, table="nothing")
    with pytest.raises(InputError, match="authentication failed") as raised:
        weeks_of(url=postgres.url.replace("${WAREHOUSE_PASSWORD}", "s3cr@t-not"), table="nothing")
    assert "s3cr" not in str(raised.value)


def test_a_passing_outage_is_waited_out(postgres):
    load(postgres, "weekly", FRAME)
    postgres.kill()
    (restart := threading.Timer(2, postgres.start)).start()
    assert len(weeks_of(url=postgres.url, table="weekly")) == len(FRAME)
    restart.join()


def test_every_source_can_be_a_table_and_a_lasting_outage_leaves_the_plan(postgres, tmp_path, weekly, impatient):
    paid, coming = ["tv_S", "search_S", "social_S"], FRAME["DATE"].max() + pd.Timedelta(weeks=1)
    load(postgres, "kpi", FRAME.drop(columns=paid))
    load(postgres, "spend", FRAME.melt("DATE", paid, "channel", "spend").rename(columns={"DATE": "date"}))
    load(postgres, "coming", pd.DataFrame({"week": [coming], "cost_tv_S": [2.0]}))
    at = lambda table: {"url": postgres.url.replace("${WAREHOUSE_PASSWORD}", PASSWORD), "table": table}  # noqa: E731
    config = make_project(tmp_path, None, at("kpi") | {"spend": at("spend")}, scenarios=[{"calendar": at("coming")}])
    config.write_text(config.read_text().replace('path = "weekly.csv"\n', ""))
    weekly(config)
    weekly(config)
    postgres.rows('UPDATE coming SET "cost_tv_S" = 3')
    weekly(config)
    postgres.kill()
    try:
        with pytest.raises(OutageError, match="is not available") as raised:
            weekly(config)
    finally:
        postgres.start()
    weekly(config)
    assert list(query(config, "SELECT status FROM runs ORDER BY run_id")["status"]) == [
        *("accepted", "skipped", "accepted", "failed", "skipped")
    ]
    config.unlink()
    assert_no_secret(tmp_path, str(raised.value))


def test_lift_tests_come_from_a_table(postgres):
    test = {"channel": "tv_S", "start": date(2022, 1, 3), "end": date(2022, 1, 30), "spend_change": 1e4, "lift": 2e4}
    load(postgres, "tests", pd.DataFrame([test | {"standard_error": 5e3}]))
    given = settings(experiment_file={"url": postgres.url, "table": "tests"})
    (found,) = read(given, frame=FRAME).histories["all"].settings.experiments
    assert (found.start, found.lift) == (test["start"], 2e4)


def test_postgres_gets_what_the_file_has_and_catches_up(postgres, tmp_path, weekly, flows, impatient, monkeypatch):
    frame, schema = regions(2, 107), "Mix plan"
    weeks = lambda count: frame[frame["DATE"].isin(frame["DATE"].unique()[:count])]  # noqa: E731
    project = lambda rows: make_project(  # noqa: E731
        tmp_path, rows, {"market": "region"}, publish={"url": postgres.url, "schema": schema}
    )
    postgres.rows(f'CREATE SCHEMA "{schema}"; CREATE TABLE "{schema}".theirs AS SELECT 1 AS one')
    weekly(config := project(weeks(104)))
    postgres.rows(
        f'CREATE VIEW board AS SELECT sum(spend) FROM "{schema}".latest_allocations; CREATE ROLE viewer; '
        f'GRANT SELECT ON "{schema}".latest_plans TO viewer'
    )
    postgres.kill()
    try:
        with pytest.raises(MixplanError, match="not yet everywhere"):
            weekly(project(weeks(105).assign(revenue=lambda rows: rows["revenue"] + (rows.index == 100))))
    finally:
        postgres.start()
    assert postgres.rows(f'SELECT DISTINCT run_id FROM "{schema}".runs') == [(1,)]
    monkeypatch.setattr("mixplan.warehouse.postgres.objects.definition", lambda: "as after an upgrade")
    weekly(project(weeks(107)))
    flows.plan("It's 100%", config=str(config))
    flows.backtest(1, 4, str(config))
    assert_same_as_published(postgres, config, schema)
    assert postgres.rows("SELECT * FROM board")[0][0] > 0
    assert postgres.rows("SELECT has_table_privilege('viewer', %s, 'SELECT')", f'"{schema}".latest_plans') == [(True,)]
    assert postgres.rows(f'SELECT one FROM "{schema}".theirs') == [(1,)]
    assert postgres.rows("SELECT col_description(%s::regclass, 2)", f'"{schema}".latest_plans')[0][0].startswith(
        "The ma"
    )
    assert_no_secret(tmp_path)

    postgres.rows(f'DROP TABLE "{schema}".frontiers CASCADE')
    assert "Sent 5 runs" in command(tmp_path, "publish")
    assert_same_as_published(postgres, config, schema)


def test_anothers_tables_and_runs_are_refused(postgres, tmp_path, weekly):
    postgres.rows("CREATE SCHEMA taken; CREATE TABLE taken.plans AS SELECT 1 AS one")
    publishing = lambda name, schema: make_project(  # noqa: E731
        tmp_path / name, FRAME, publish={"url": postgres.url, "schema": schema}
    )
    with pytest.raises(MixplanError, match="has plans of its own"):
        weekly(publishing("one", "taken"))
    assert postgres.rows("SELECT count(*) FROM pg_tables WHERE schemaname = 'taken'") == [(1,)]
    assert copy_elsewhere(Project.load(publishing("one", "shared"))) is None
    with pytest.raises(MixplanError, match="another project's"):
        weekly(publishing("two", "shared"))


@pytest.mark.parametrize("victim", ["run", mark_exhaustive("server")])
def test_a_kill_midway_shows_no_part_of_a_run(postgres, tmp_path, weekly, victim):
    """A lock on a late table holds the publisher in the middle of its transaction."""
    config = make_project(tmp_path, FRAME.head(104), publish={"url": postgres.url, "schema": victim})
    weekly(config)
    weekly(make_project(tmp_path, FRAME))
    make_project(tmp_path, FRAME, publish={"url": postgres.url, "schema": victim})
    seen = f"SELECT max(run_id), (SELECT max(run_id) FROM {victim}.allocations) FROM {victim}.latest_runs"
    blocker = postgres.connect()
    blocker.execute(f"LOCK {victim}.gain_draws IN SHARE MODE")
    with subprocess.Popen([MIXPLAN, "publish"], cwd=tmp_path, env=environment()) as publisher:
        eventually(lambda: postgres.rows("SELECT 1 FROM pg_locks WHERE NOT granted"))
        assert postgres.rows(seen) == [(1, 1)]
        if victim == "run":
            publisher.kill()
            blocker.rollback()
            assert postgres.rows(seen) == [(1, 1)]
            command(tmp_path, "publish")
        else:
            postgres.kill()
            postgres.start()
            assert publisher.wait(60) == 0
    blocker.close()
    assert_same_as_published(postgres, config, victim)


def test_dbt_builds_on_the_sources_file(postgres, tmp_path, weekly):
    weekly(config := make_project(tmp_path, FRAME, publish={"url": postgres.url, "schema": "For dbt"}))
    command(tmp_path, "export", "--format", "dbt", "-o", "models/sources.yml")
    (tmp_path / "models/budget.sql").write_text("select sum(spend) from {{ source('mixplan', 'latest_allocations') }}")
    target = {"type": "postgres", "host": "127.0.0.1", "port": postgres.port, "user": "owner", "password": PASSWORD}
    profile = {"target": "it", "outputs": {"it": target | {"dbname": "postgres", "schema": "built"}}}
    (tmp_path / "profiles.yml").write_text(json.dumps({"shop": profile}))
    (tmp_path / "dbt_project.yml").write_text(json.dumps({"name": "shop", "profile": "shop"}))
    dbt = on_older_python(tmp_path / "dbt", "dbt-core==1.11.*", "dbt-postgres<2") / "dbt"
    for step in (["run"], ["docs", "generate"]):
        command(tmp_path, *step, program=dbt, env=environment(DO_NOT_TRACK="1"))
    budget = query(config, "SELECT budget FROM latest_plans")["budget"][0]
    assert postgres.rows("SELECT * FROM built.budget") == [(pytest.approx(budget),)]
    found = json.loads((tmp_path / "target/catalog.json").read_text())["sources"].values()
    assert {source["metadata"]["name"]: [*source["columns"]] for source in found} == columns_by_object()

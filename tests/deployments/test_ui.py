"""One served project, as somebody without a terminal uses it. The tests run in order."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from filelock import FileLock

from tests.deployments.helpers import Api, runs
from tests.helpers import command, eventually, free_port, make_project, password_of, query, serving, value, world

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("ui")]
FRAME = world(weeks=106).frame


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    config = make_project(tmp_path_factory.mktemp("shop"), FRAME.head(104), server={"port": free_port()})
    with serving(config):
        assert eventually(lambda: runs(config)) == ["accepted"]  # it catches up at once
        yield Api(config)


def text_of(artifact):
    return artifact["data"].replace("\\", "")


def test_only_the_owners_password_and_origin_are_answered(api):
    password = api.config.parent / ".mixplan" / "password"
    assert password.stat().st_mode & 0o077 == 0
    assert password_of(api.config) not in api.config.with_name("serve.log").read_text()
    assert httpx.post(f"{api.origin}/api/flow_runs/filter").status_code == 401
    assert httpx.get(f"{api.origin}/report", auth=("mixplan", "guess")).status_code == 401
    assert "Marketing plan" in eventually(lambda: api.get(f"{api.origin}/report/1").raise_for_status().text)
    assert api.get(f"{api.origin}/report/99").status_code == 404
    assert api.get("/hello", headers={"origin": api.origin}).status_code == 200
    for foreign in ({"origin": "http://localhost:1"}, {"host": "rebound.invalid"}):
        assert api.get("/hello", headers=foreign).status_code == 403
    assert "already running" in command(api.config.parent, "serve", code=2)
    command(api.config.parent, "run")
    assert value(api.config, "SELECT arg_max(flow_run_id, run_id) FROM runs") in {run["id"] for run in api.runs()}


def test_a_marketer_plans_from_the_form(api, page):
    elsewhere = []
    page.route(
        lambda url: not url.startswith(api.origin), lambda route: (elsewhere.append(route.request.url), route.abort())
    )
    page.goto(api.origin)
    page.fill("input[type=password]", password_of(api.config))
    page.keyboard.press("Enter")
    page.wait_for_selector("text=Logout")
    usual = value(api.config, "SELECT reference_budget FROM latest_plans")
    eventually(lambda: f"{usual:,.0f}" in str(api.deployment("plan")))
    page.goto(f"{api.origin}/v2/deployments/deployment/{api.deployment('plan')['id']}/run")
    page.get_by_label("name (Optional)").fill("Spring push")
    page.get_by_label("budget (Optional)").fill("+20%")
    page.locator("button", has_text="Select").nth(1).click()  # that of `freeze`, after that of `goal`
    page.get_by_role("option", name="tv_S").click()
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Add item").first.click()  # and leave it blank
    with page.expect_response("**/create_flow_run") as started:
        page.get_by_role("button", name="Submit").click()
    run, artifacts = api.ended(started.value)
    plans = query(api.config, "FROM latest_plans WHERE scenario = 'Spring push'")
    assert (run["name"], plans["budget"][0]) == (f"plan-{plans['run_id'][0]}", pytest.approx(1.2 * usual))
    shown = {"summary": "text=tv_S: its usual spend", "plan": "text=tv_S", "chart": "img[src^=data]"}
    for key, expected in shown.items():
        page.goto(f"{api.origin}/v2/artifacts/artifact/{artifacts[key]['id']}")
        page.wait_for_selector(expected)
        assert "base64" not in page.inner_text("body")
    for path, expected in {"blocks/catalog": "AWS Credentials", "work-pools/create": "Process"}.items():
        page.goto(f"{api.origin}/v2/{path}")
        page.wait_for_selector(f"text={expected}")
    assert elsewhere == []


def test_every_run_says_what_it_did_in_the_forms_words(api):
    run, artifacts = api.ended(api.start("weekly"))
    logs = lambda: str(api.post("/logs/filter", json={"logs": {"flow_run_id": {"any_": [run["id"]]}}}).json())  # noqa: E731
    assert run["state_name"] == "Skipped"
    assert "The plan of run 1 stands" in text_of(artifacts["summary"])
    eventually(lambda: "Validate: done" in logs(), 10)

    FRAME.head(105).assign(revenue=[*FRAME["revenue"][:104], 2e7]).to_csv(
        api.config.with_name("weekly.csv"), index=False
    )
    run, artifacts = api.ended(api.start("weekly"))
    for text in (run["state"]["message"], text_of(artifacts["problems"])):
        assert "`accept_data` switched on" in text
        assert "mixplan run" not in text
    _, artifacts = api.ended(api.start("plan", floor=[{"channel": "tv_S", "spend": -1}]))
    assert "`floor` of tv_S" in text_of(artifacts["problems"])
    _, artifacts = api.ended(api.start("backtest", folds=1, weeks=4))
    assert "for repeating last year" in text_of(artifacts["summary"])


def test_a_run_that_is_cancelled_after_it_has_published_is_completed(api):
    FRAME.to_csv(api.config.with_name("weekly.csv"), index=False)
    before, lock = len(runs(api.config, "status = 'accepted'")), api.config.parent / ".mixplan" / "charts.lock"
    with FileLock(lock):  # which the last step waits for
        started = api.start("weekly")
        eventually(lambda: len(runs(api.config, "status = 'accepted'")) > before)
        api.post(f"/flow_runs/{started.json()['id']}/set_state", json={"state": {"type": "CANCELLING"}})
        time.sleep(3)
    eventually(lambda: "stopped too late" in str(api.ended(started)[0]["state"]["message"]))
    assert api.ended(started)[0]["state_type"] == "COMPLETED"
    assert "2 new weeks" in (api.config.parent / "published" / "report.html").read_text()


def test_no_submission_is_lost_under_load(api):
    path, later = (
        f"/deployments/{api.deployment('plan')['id']}/create_flow_run",
        {"scheduled_time": "2100-01-01T00:00Z"},
    )
    body = {"state": {"type": "SCHEDULED", "state_details": later}}
    with ThreadPoolExecutor(14) as pool:
        answers = [*pool.map(lambda _: api.post(path, json=body).status_code, range(140))]
    assert answers == [201] * 140
    assert (
        api.post(
            "/flow_runs/count", json={"flow_runs": {"expected_start_time": {"after_": "2099-01-01T00:00Z"}}}
        ).json()
        == 140
    )

import gc
import shutil

import hypothesis
import pytest

import mixplan
from mixplan.cli import RARE_COLLECTION
from mixplan.deployments.server import prefect_server
from mixplan.project import Project
from mixplan.report.script import chart_script
from tests.helpers import ROOT, chromium, make_project, settings, world

gc.set_threshold(*RARE_COLLECTION)
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sample():
    return mixplan.fit(ROOT / "data" / "mixplan.toml")


@pytest.fixture(scope="session")
def small():
    return mixplan.fit(settings(), world().frame)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A real Prefect server. Prefect must not be imported before this has run."""
    with prefect_server(Project.load(make_project(tmp_path_factory.mktemp("server")))) as wait:
        wait()
        yield


@pytest.fixture(scope="session")
def weekly(server, tmp_path_factory):
    """Runs the weekly flow. Its projects share one copy of the charting script, which takes seconds to assemble."""
    from mixplan.flows.weekly import weekly

    chart_script(cache_directory := tmp_path_factory.mktemp("charts"))

    def run_weekly(config, **parameters):
        if config.exists():
            shutil.copytree(cache_directory, config.parent / ".mixplan", dirs_exist_ok=True)
        return weekly(config=str(config), **parameters)

    return run_weekly


@pytest.fixture(scope="session")
def flows(server):
    from mixplan.flows import on_request

    return on_request


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = playwright.chromium.launch(executable_path=chromium(), args=quiet)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    return browser.new_page(viewport={"width": 1280, "height": 900}, timezone_id="America/Los_Angeles")

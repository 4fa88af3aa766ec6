"""The docs' commands, code, settings and queries run, and a stored project of each format still opens."""

import re
import runpy
import shlex
import shutil
import tomllib

import duckdb
import pandas as pd
import pytest

import mixplan
from mixplan.schemas.problems import MixplanError
from mixplan.simulator.__main__ import write_sample
from tests.helpers import ROOT, command, query, value

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"), key=lambda page: (page.stem != "quickstart", page))]


TUTORIAL = ROOT / "docs" / "tutorial.md"


def blocks(language, pages=tuple(page for page in PAGES if page != TUTORIAL)):
    return [block for page in pages for block in re.findall(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_references_are_those_of_the_schemas():
    for path, text in runpy.run_path(ROOT / "docs" / "references.py")["pages"]().items():
        assert path.read_text() == text, "run docs/references.py"


def test_links_lead_somewhere():
    for page in PAGES:
        for name, heading in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            assert not heading or heading in anchors(target), (page, name, heading)


def test_the_sample_is_what_the_simulator_writes(tmp_path):
    write_sample(tmp_path)
    pd.testing.assert_frame_equal(*(pd.read_csv(folder / "weekly.csv") for folder in (tmp_path, ROOT / "data")))


@pytest.mark.slow
def test_the_example_settings_fit_and_plan():
    values = {key: entry for block in blocks("toml") for key, entry in tomllib.loads(block).items()}
    settings = mixplan.Settings.parse(values, "docs", ROOT / "data")
    model = mixplan.fit(settings)
    assert [len(mixplan.optimize(model, scenario=scenario).forecast) for scenario in settings.scenarios] == [13, 26]


@pytest.mark.slow
def test_commands_code_and_queries(tmp_path, monkeypatch):
    shutil.copy(ROOT / "data" / "weekly.csv", tmp_path)
    for line in "".join(blocks("sh")).splitlines():
        command(tmp_path, *shlex.split(line)[1:])
    for statement in "".join(blocks("sql")).split(";")[:-1]:
        assert len(query(tmp_path / "mixplan.toml", statement)), statement
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("python")), {})


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_tutorial_runs_and_finds_what_it_says(tmp_path):
    shutil.copy(ROOT / "docs" / "tutorial" / "export.csv", tmp_path)
    config = tmp_path / "mixplan.toml"
    first, *others = (shlex.split(line)[1:] for line in "".join(blocks("sh", [TUTORIAL])).splitlines())
    assert blocks("text", [TUTORIAL])[0] in command(tmp_path, *first)
    config.write_text(config.read_text().replace("[data]\n", "[data]\n" + blocks("toml", [TUTORIAL])[0]))
    for arguments in others:
        command(tmp_path, *arguments)
    assert len(query(config, blocks("sql", [TUTORIAL])[0])) == 5 * 13
    assert value(config, "SELECT verdict FROM latest_runs") == "rely"
    plans = query(config, "FROM latest_plans").set_index("scenario")
    assert plans["gain"].to_dict() == pytest.approx({"default": 130_000, "Ten per cent less": -140_000}, rel=0.15)
    assert plans["profit_gain"]["Ten per cent less"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("archive", sorted((ROOT / "tests" / "stored").glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_stored_project_opens_whole_and_goes_on(tmp_path, archive, weekly, flows):
    shutil.unpack_archive(archive, tmp_path)
    config = tmp_path / "mixplan.toml"
    names = query(config, "SELECT table_name FROM duckdb_tables() WHERE table_name <> 'format_version'")["table_name"]
    before = {name: query(config, f"SELECT * FROM {name} ORDER BY ALL") for name in names}
    last, forecast = before["runs"]["run_id"].max(), value(config, "SELECT sum(predicted) FROM latest_forecasts")
    assert mixplan.published_figures(config)["roi"].svg()
    for reading in ("status", "export"):
        command(tmp_path, reading)

    query(config, "FROM latest_allocations").to_csv(tmp_path / "published.csv", index=False)
    flows.plan(name="again", what_if="published.csv", config=str(config))
    again = value(config, "SELECT sum(predicted) FROM latest_forecasts WHERE scenario = 'again'")
    assert again == pytest.approx(forecast, rel=1e-6)
    config.with_name("next.csv").replace(config.with_name("weekly.csv"))
    assert weekly(config) == value(config, "SELECT run_id FROM latest_runs")
    for name, rows in before.items():
        kept = query(config, f"SELECT {', '.join(rows)} FROM {name} WHERE run_id <= {last} ORDER BY ALL")
        pd.testing.assert_frame_equal(kept, rows)


def test_a_project_of_a_later_format_is_left_alone(tmp_path, weekly):
    shutil.unpack_archive(ROOT / "tests" / "stored" / "format-1.tar.xz", tmp_path)
    with duckdb.connect(tmp_path / ".mixplan" / "working.duckdb") as database:
        database.execute("UPDATE format_version SET version = 99")
    with pytest.raises(MixplanError, match="newer mixplan"):
        weekly(tmp_path / "mixplan.toml")

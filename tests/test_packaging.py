"""The product as it installs, and the tools that read its tree."""

import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.helpers import (
    ROOT,
    command,
    environment,
    eventually,
    free_port,
    make_project,
    mark_exhaustive,
    query,
    serving,
    world,
)

BIN = Path(sys.executable).parent
TOP_LEVEL = ("flows", "tasks", "schemas", "deployments", "data")


def run(*arguments, **options):
    return subprocess.run(list(map(str, arguments)), check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture
def source(tmp_path):
    """The working tree as it is now, committed in a repository of its own."""
    folder = tmp_path / "source"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    run("git", "init", folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Tree", cwd=folder)
    return folder


def packaged_files(source):
    """What must be installed: every tracked file of the package and of the folders that go inside it."""
    tracked = run("git", "ls-files", "mixplan", *TOP_LEVEL, cwd=source).splitlines()
    names = {name if name.startswith("mixplan/") else f"mixplan/{name}" for name in tracked}
    return names - {f"mixplan/{name}" for name in TOP_LEVEL}


@pytest.mark.slow
@pytest.mark.parametrize("has_links", [True, mark_exhaustive(False)], ids=["links", "a clone on Windows"])
def test_the_wheel_and_the_sdist_are_whole(source, has_links):
    for name in TOP_LEVEL if not has_links else ():
        (source / "mixplan" / name).unlink()
        (source / "mixplan" / name).write_text(f"../{name}")
    run(sys.executable, "-m", "build", "--outdir", source / "from-sdist", source)  # the sdist, and a wheel from it
    run(sys.executable, "-m", "build", "--wheel", "--outdir", source / "from-tree", source)
    for wheel in (next(source.glob(f"{folder}/*.whl")) for folder in ("from-sdist", "from-tree")):
        with zipfile.ZipFile(wheel) as archive:
            assert {name for name in archive.namelist() if "dist-info" not in name} == packaged_files(source)
    with tarfile.open(next(source.glob("from-sdist/*.tar.gz"))) as archive:
        assert not any(member.issym() for member in archive)


@pytest.mark.slow
@pytest.mark.exhaustive
def test_installed_from_a_git_url_it_runs_beside_a_users_own_tasks_and_schemas(source, tmp_path):
    home, folder = tmp_path / "venv", tmp_path / "work"
    run(sys.executable, "-m", "venv", home)
    run(home / "bin/pip", "install", "--no-deps", f"git+file://{source}")
    # The dependencies come from this environment; its editable mixplan does not, as its .pth files are not read.
    (next(home.glob("lib/*/site-packages")) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    config = make_project(folder, world().frame, server={"port": free_port()})
    for name in TOP_LEVEL:
        (folder / f"{name}.py").write_text("raise SystemExit('shadowed')")
    program, python = home / "bin/mixplan", home / "bin/python"
    assert str(home) in command(folder, "-c", "import mixplan.data as m; print(m.__file__)", program=python)
    assert "Expected gain" in command(folder, "demo", program=program)
    with serving(config, program):
        eventually((folder / "published" / "report.html").exists)
    assert len(query(config, "FROM latest_allocations")) == 39


@pytest.mark.slow
def test_a_planted_type_error_and_a_backward_import_are_caught(source):
    if (ROOT / ".mypy_cache").exists():  # from `make lint`; without it mypy reads every library again
        shutil.copytree(ROOT / ".mypy_cache", source / ".mypy_cache")
    with (source / "flows/weekly.py").open("a") as file:
        file.write("planted: int = SETTINGS_FILE\n")
    with (source / "mixplan/model/equation.py").open("a") as file:
        file.write("import mixplan.ingest.intake\n")
    assert "mixplan/flows/weekly.py" in command(source, "-p", "mixplan", program=BIN / "mypy", code=1)
    assert "mixplan.model is not allowed to import mixplan.ingest" in command(
        source, program=BIN / "lint-imports", code=1
    )


def test_importing_a_flow_leaves_prefects_home_alone(tmp_path):
    program = "import os, mixplan.flows.weekly, mixplan.flows.on_request; print(os.environ.get('PREFECT_HOME'))"
    assert (
        command(tmp_path, "-c", program, program=sys.executable, env=environment(HOME=str(tmp_path))).strip() == "None"
    )
    assert not (tmp_path / ".mixplan").exists()

"""What the benchmarks share: public data, the peers' environments, and printing."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import tomli_w

from mixplan.schemas.settings import Settings
from mixplan.simulator import Recipe, simulate_regions

HERE = Path(__file__).parent
MIXPLAN = str(Path(sys.executable).with_name("mixplan"))
RELEASE = "398bc9c"  # the commit of version 0.1.0
PEERS = {
    "pymc": ["pymc-marketing==1.3.0", "nutpie", "arviz-stats<1.4"],
    "meridian": ["google-meridian==2.1.0"],
    "geox": ["meridian-geox==1.0.1", "numpy<2.4"],
}
ROBYN = {
    "date": "DATE",
    "kpi": "revenue",
    "paid": ["tv_S", "ooh_S", "print_S", "facebook_S", "search_S"],
    "organic": ["newsletter"],
    "context": ["competitor_sales_B", "events"],
    "country": "DE",
}


def reference(name: str) -> Path:
    if "MIXPLAN_REFERENCE_DATA" not in os.environ:
        sys.exit("Skipped: MIXPLAN_REFERENCE_DATA does not name the folder of public data.")
    return Path(os.environ["MIXPLAN_REFERENCE_DATA"]).absolute() / name


def settings(data: dict[str, Any], **sections: Any) -> Settings:
    return Settings.parse({"data": data, **sections}, "benchmark")


class Timed(NamedTuple):
    result: Any
    seconds: float


class Measured(NamedTuple):
    output: str
    seconds: float
    megabytes: float  # at the peak of the process or of its largest child


def timed(work: Callable[[], Any]) -> Timed:
    start = time.perf_counter()
    return Timed(work(), time.perf_counter() - start)


@cache
def _release() -> Path:
    """A checkout of the last release, laid out as it is installed."""
    folder = _temporary_folder()
    subprocess.run(["git", "archive", "-o", folder / "release.tar", RELEASE], cwd=HERE.parent, check=True)
    shutil.unpack_archive(folder / "release.tar", folder)
    for name in ("data", "deployments", "flows", "schemas", "tasks"):
        (folder / name).rename(folder / "mixplan" / name)
    return folder


def measured(command: list[Any], folder: Path | None = None, released: bool = False) -> Measured:
    environment = os.environ | ({"PYTHONPATH": str(_release())} if released else {})
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or every start would compile its imports again
    start = time.perf_counter()
    process = subprocess.Popen(
        [*map(str, command)], cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{output}")
    return Measured(output, time.perf_counter() - start, usage.ru_maxrss / 1024)


def as_process(command: list[Any], released: bool = False) -> dict[str, float]:
    """For a program that prints a line of JSON."""
    output, seconds, memory = measured(command, released=released)
    line = next(line for line in output.splitlines()[::-1] if line.startswith('{"'))
    return json.loads(line) | {"process": seconds, "memory": memory}


def peer(name: str, *arguments: Any) -> dict[str, float]:
    """Run a peer in an environment of its own, made by the Python that PEER_PYTHON names."""
    tool = name.partition("_")[0]
    home = HERE / ".peers" / tool
    if not (home / "installed").exists():
        subprocess.run([os.environ.get("PEER_PYTHON", "python3.12"), "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "-q", *PEERS[tool]], check=True)
        (home / "installed").touch()
    return as_process([home / "bin" / "python", HERE / "peers" / f"with_{name}.py", *arguments])


def show(title: str, rows: Iterable[dict[str, Any]]) -> None:
    table = pd.DataFrame(rows).map(
        lambda cell: cell if isinstance(cell, str) else f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
    )
    lines = [table.columns, ["---"] * table.shape[1], *table.replace("nan", "").to_numpy()]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def main(*parts: Callable[[], None]) -> None:
    """Run the parts that the command line names, or all of them."""
    for part in parts:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()


def _temporary_folder() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="mixplan-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def project(frame: pd.DataFrame, data: dict[str, Any], **sections: Any) -> Path:
    """In a folder that is removed at exit. Returns the settings' path."""
    folder = _temporary_folder()
    frame.to_csv(folder / "weekly.csv", index=False)
    (folder / "mixplan.toml").write_text(tomli_w.dumps({"data": data | {"path": "weekly.csv"}, **sections}))
    return folder / "mixplan.toml"


def markets(count: int, weeks: int, channels: int = 5) -> tuple[pd.DataFrame, dict[str, Any]]:
    worlds = simulate_regions(2000, count, Recipe(weeks=weeks, channels=channels, start="2015-01-05"))
    frame = pd.concat(world.frame.assign(market=name) for name, world in worlds.items())
    return frame, worlds["region00"].data_settings() | {"market": "market"}

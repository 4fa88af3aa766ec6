"""The charting script that every page embeds. It takes seconds to assemble, so a project keeps it."""

import subprocess
import sys
import threading
from importlib.metadata import version
from pathlib import Path

import vl_convert
from filelock import FileLock


def chart_script(folder: Path) -> str:
    path = _path(folder)
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "charts.lock"):
        if not path.exists():
            path.with_suffix(".draft").write_text(vl_convert.javascript_bundle(), "utf-8")  # type: ignore[call-arg]
            path.with_suffix(".draft").replace(path)
    return path.read_text("utf-8")


def prepare_in_background(folder: Path) -> None:
    """In a process, since assembling it would hold up every thread of this one."""
    if not _path(folder).exists():
        command = [sys.executable, "-P", "-m", __name__, str(folder)]
        threading.Thread(target=subprocess.run, args=[command], kwargs={"capture_output": True}).start()


def _path(folder: Path) -> Path:
    return folder / f"charts-{version('vl-convert-python')}.js"


if __name__ == "__main__":
    chart_script(Path(sys.argv[1]))

"""A project folder: its settings, its private state and what it publishes."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import gettempdir

from mixplan.schemas.problems import MixplanError
from mixplan.schemas.settings import Settings

SETTINGS_FILE = "mixplan.toml"
FULL_DISK = 20_000_000  # free bytes; a small project's run writes about as much


def settings_path(config: str | Path) -> Path:
    """Of a settings file, or of the folder that has one."""
    path = Path(config).expanduser().absolute()
    return path / SETTINGS_FILE if path.is_dir() else path


@dataclass(frozen=True)
class Project:
    config: Path
    settings: Settings

    @classmethod
    def load(cls, config: str | Path = SETTINGS_FILE) -> Project:
        path = settings_path(config)
        return cls(path, Settings.load(path))

    def disk_fault(self) -> MixplanError | None:
        """A full disk shows as a different error in every library, so the disk itself is asked."""
        for folder in filter(Path.exists, (self.config.parent, self.state, self.published, Path(gettempdir()))):
            if (free := shutil.disk_usage(folder).free) < FULL_DISK:
                return MixplanError(
                    f"The disk that holds {folder} is full, with {free / 1e6:.0f} MB left. Make room and run again. "
                    "Nothing is lost, and the last snapshot still stands."
                )
        return None

    @contextmanager
    def naming_a_full_disk(self) -> Iterator[None]:
        """Refuses to start on a full disk, and blames one for any error that comes while it is full."""
        if fault := self.disk_fault():
            raise fault
        try:
            yield
        except Exception:
            if fault := self.disk_fault():
                raise fault from None
            raise

    @property
    def state(self) -> Path:
        return self.config.parent / ".mixplan"

    @property
    def working(self) -> Path:
        return self.state / "working.duckdb"

    @property
    def password(self) -> Path:
        return self.state / "password"

    @property
    def unsent(self) -> Path:
        """Exists while the places of `[publish]` may lack something."""
        return self.state / "unsent"

    @property
    def published(self) -> Path:
        return self.config.parent / "published"

    @property
    def report(self) -> Path:
        return self.published / "report.html"

    def report_of(self, run_id: int) -> Path:
        return self.published / "reports" / f"run-{run_id}.html"

    @property
    def data_report(self) -> Path:
        """Not among what is published, since it may show data that no run has accepted."""
        return self.config.parent / "data-report.html"

    @property
    def snapshot(self) -> Path:
        return self.published / "mixplan.duckdb"

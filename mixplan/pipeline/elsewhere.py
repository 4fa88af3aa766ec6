"""Copy what is published to the places of `[publish]`. Each gets all that it lacks, so one that was down catches up."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from mixplan.project import Project
from mixplan.report.export import export
from mixplan.schemas.address import Address
from mixplan.schemas.problems import MixplanError
from mixplan.warehouse.reads import latest_results
from mixplan.words import count
lazy from mixplan.remote.storage import upload
lazy from mixplan.warehouse.postgres.runs import publish_to_postgres

log = logging.getLogger(__name__)


def copy_elsewhere(project: Project) -> MixplanError | None:
    """Returns what went wrong, since the run itself stands."""
    places, copies = project.settings.publish, list[Callable[[], None]]()
    if places.url:
        copies.append(partial(_to_database, project, places.url))
    if places.path:
        copies.append(partial(_to_folder, project, places.path))
    if not (copies and project.snapshot.exists()):
        return None
    faults = []
    project.state.mkdir(0o700, exist_ok=True)
    with FileLock(project.state / "unsent.lock"):
        project.unsent.touch()
        for copy in copies:
            try:
                copy()
            except (MixplanError, OSError) as error:
                faults.append(str(error))
        if not faults:
            project.unsent.unlink()
            return None
    remedy = "Nothing is lost: the next run catches up, and so does `mixplan publish`."
    return MixplanError(
        "\n".join([f"The results are in {project.published}, but not yet everywhere.", *faults, remedy])
    )


def _to_database(project: Project, address: Address) -> None:
    sent = publish_to_postgres(project, address)
    log.info("Sent %s to %s", count(len(sent), "run"), address)


def _to_folder(project: Project, place: Path | Address) -> None:
    with TemporaryDirectory() as folder:
        export(latest_results(project), Path(folder), "parquet")
        files = {f"parquet/{path.name}": path for path in sorted(Path(folder).iterdir())}
        files |= {"report.html": project.report} if project.report.exists() else {}
        upload(files, place if isinstance(place, Address) else Address(place.as_posix()))
    log.info("Copied the report and the Parquet files to %s", place)

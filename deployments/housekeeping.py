"""What `serve` looks after between runs."""

import logging
import time
from collections.abc import Callable

from mixplan.pipeline.elsewhere import copy_elsewhere
from mixplan.project import Project
from mixplan.tasks.states import settle_states

PAUSE, RESEND_AFTER = 3, 300  # seconds

log = logging.getLogger(__name__)


def keep_house(served: Project, refresh_forms: Callable[[Project], None]) -> None:
    """Never returns, and a fault in one round does not stop the next."""
    seen, last_sent = _changed_at(served), time.monotonic()
    while True:
        time.sleep(PAUSE)
        try:
            if (changed := _changed_at(served)) != seen:
                seen = changed
                refresh_forms(Project.load(served.config))
            settle_states(served)
            if time.monotonic() - last_sent > RESEND_AFTER:
                last_sent = time.monotonic()
                if served.unsent.exists():
                    copy_elsewhere(Project.load(served.config))
        except Exception as error:
            log.debug("Housekeeping failed: %s", error)


def _changed_at(project: Project) -> list[float]:
    return [path.stat().st_mtime for path in (project.config, project.snapshot) if path.exists()]

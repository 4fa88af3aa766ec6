"""Prefect's server as a process of the project's own, which ends when the process that started it does."""

import gc
import sys
import threading
from pathlib import Path

import uvicorn

from mixplan.deployments.guards import own_origin_only, patient_with_a_busy_database, without_outside_requests
from mixplan.deployments.reports import with_reports


def main(host: str, port: str, kind: str, config: str) -> None:
    gc.disable()  # collecting would take a third of the start
    from prefect.server.api.server import create_app

    app = patient_with_a_busy_database(create_app(ephemeral=kind == "temporary"))
    app = own_origin_only(with_reports(without_outside_requests(app), Path(config)), host)
    gc.freeze()
    gc.enable()
    server = uvicorn.Server(uvicorn.Config(app, host, int(port), log_level="warning", timeout_graceful_shutdown=5))

    def follow_parent() -> None:
        sys.stdin.read()  # returns once the parent has closed the pipe, or has been killed
        server.should_exit = True

    threading.Thread(target=follow_parent, daemon=True).start()
    server.run()
    gc.freeze()


if __name__ == "__main__":
    main(*sys.argv[1:])

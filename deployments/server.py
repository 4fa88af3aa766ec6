"""Find or start the project's Prefect server. This imports no Prefect, so a server starts while the rest imports."""

import ipaddress
import logging
import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module

from filelock import FileLock, Timeout
lazy import httpx
lazy from prefect.client.orchestration import get_client
lazy from prefect.events.worker import EventsWorker
lazy from prefect.logging.handlers import APILogWorker

from mixplan.project import Project
from mixplan.schemas.problems import InputError, MixplanError

START_SECONDS, STOP_SECONDS = 300, 30
USER = "mixplan"
AUTH = "PREFECT_SERVER_API_AUTH_STRING"

log = logging.getLogger(__name__)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


@contextmanager
def prefect_server(project: Project, lasting: bool = False) -> Iterator[Callable[[], None]]:
    """Point Prefect at the server of the settings, the one that `serve` runs, or a new one.

    Gives a function that waits until the server answers. A `lasting` one has the UI and the scheduler.
    """
    home = project.state / "prefect"
    project.state.mkdir(0o700, exist_ok=True)
    home.mkdir(exist_ok=True)
    lock, address = FileLock(home / "server.lock"), home / "server.url"
    url, waited = project.settings.server.api_url, False
    while not url and not _acquired(lock):
        if address.exists() and lasting:
            raise InputError(f"`mixplan serve` is already running for this project, at {address.read_text()}.")
        with suppress(FileNotFoundError):
            url = address.read_text()
        if not url and not waited:
            log.info("Waiting for another run in this project to end")
        waited = True
    if url:
        _point_at(project, url)
        yield partial(_wait_for_api, url)
        return
    try:
        address.unlink(missing_ok=True)
        with _own_server(project, lasting) as (url, wait):
            if lasting:
                address.with_suffix(".draft").write_text(url)
                address.with_suffix(".draft").replace(address)
            yield wait
    finally:
        address.unlink(missing_ok=True)
        lock.release()


def _password(project: Project) -> str:
    """As `user:password`: that of the environment, or else one that is made once and that only its owner can read."""
    if os.environ.get(AUTH):
        return os.environ[AUTH]
    with FileLock(project.state / "password.lock"):
        if not (project.password.exists() and project.password.read_text().strip()):
            project.password.touch(0o600)
            project.password.write_text(f"{USER}:{secrets.token_urlsafe(18)}\n")
        project.password.chmod(0o600)  # which a copy of the folder may have lost
    return project.password.read_text().strip()


def how_to_sign_in(project: Project) -> str:
    """Only a terminal is shown the password itself, since other output ends up in logs."""
    where = f"The UI is at {os.environ['PREFECT_API_URL'].removesuffix('/api')}"
    if project.settings.server.api_url:
        return f"{where}."
    if os.environ.get(AUTH):
        return f"{where}, with the password in {AUTH}."
    shown = f"with {_password(project)}, which is kept" if sys.stderr.isatty() else "with the password"
    return f"{where}, and the report at /report. Sign in {shown} in {project.password}."


def _acquired(lock: FileLock) -> bool:
    with suppress(Timeout):
        return bool(lock.acquire(0.05))
    return False


def _point_at(project: Project, url: str) -> None:
    os.environ.update(PREFECT_HOME=str(project.state / "prefect"), PREFECT_API_URL=url)
    if not project.settings.server.api_url:
        os.environ.pop("PREFECT_API_KEY", None)
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"127.0.0.1,localhost,{os.environ.get('no_proxy', '')}"
        os.environ["PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED"] = "false"
        os.environ["PREFECT_API_AUTH_STRING"] = _password(project)
    import_module("mixplan.tasks")  # turns analytics off


@contextmanager
def _own_server(project: Project, lasting: bool) -> Iterator[tuple[str, Callable[[], None]]]:
    home, settings = project.state / "prefect", project.settings.server
    host, port = (settings.host, settings.port) if lasting else ("127.0.0.1", 0)
    if not is_loopback(host) and ":" not in os.environ.get(AUTH, "").strip(":"):
        raise InputError(f"Others could reach {host}, so it needs a password. Set {AUTH} to `user:password`.")
    port = _free_port(host, port)
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    origin = f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"
    _point_at(project, f"{origin}/api")
    environment = os.environ | {
        AUTH: _password(project),
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": origin,
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": str(lasting),  # automations use them to notify
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": str(lasting),
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "15",
    }
    command = [sys.executable, "-P", "-m", "mixplan.deployments.app", host, str(port)]
    with (home / "server.log").open("w") as output:
        # In a session of its own, so that Ctrl-C leaves it up for the last records of the run.
        process = subprocess.Popen(
            [*command, "lasting" if lasting else "temporary", str(project.config)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment,
            start_new_session=True,
        )

    def wait() -> None:
        _wait_for_api(f"{origin}/api", lambda: process.poll() is None, f" {home / 'server.log'} says why.")

    def end_with_server() -> None:
        """Without its server, `serve` would stay up and run nothing. Ending lets a supervisor restart it."""
        process.wait()
        if not stopping.is_set():
            log.error("Error: the Prefect server has stopped. See %s.", home / "server.log")
            os._exit(1)

    stopping = threading.Event()
    if lasting:
        threading.Thread(target=end_with_server, daemon=True).start()
    try:
        yield f"{origin}/api", wait
    finally:
        stopping.set()
        _send_last_records()
        try:
            process.communicate(timeout=STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()


def _free_port(host: str, port: int) -> int:
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return probe.getsockname()[1]
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Change them in [server].") from None


def _wait_for_api(url: str, starting: Callable[[], bool] | None = None, hint: str = "") -> None:
    deadline = time.monotonic() + (START_SECONDS if starting else 30)
    with get_client(sync_client=True) as client:
        while True:
            try:
                client.hello()
                return
            except httpx.HTTPStatusError as error:
                raise InputError(
                    f"The Prefect server at {url} says {error.response.status_code}. "
                    f"Set its `user:password` in PREFECT_API_AUTH_STRING, or for the project's own server in {AUTH}."
                ) from None
            except httpx.TransportError:
                if time.monotonic() > deadline or (starting and not starting()):
                    raise MixplanError(f"The Prefect server at {url} does not answer.{hint}") from None
                time.sleep(0.1)


def _send_last_records() -> None:
    for worker in (EventsWorker, APILogWorker):
        worker.drain_all(timeout=10)

"""The project's reports on its server, behind the password of the Prefect UI."""

import base64
import hmac
import os
import re
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mixplan.deployments.server import AUTH
from mixplan.project import Project
from mixplan.schemas.problems import MixplanError
lazy from mixplan.report.page import write_report
lazy from mixplan.warehouse.reads import read_run

PAGE = re.compile(r"/report(?:/(\d{1,9}))?/?")  # the newest, or that of one run


def with_reports(app: ASGIApp, config: Path) -> ASGIApp:
    async def serving(scope: Scope, receive: Receive, send: Send) -> None:
        asked = PAGE.fullmatch(scope["path"]) if scope["type"] == "http" else None
        if not asked:
            return await app(scope, receive, send)
        response: Response = PlainTextResponse("Unauthorized", 401, {"WWW-Authenticate": 'Basic realm="mixplan"'})
        if _knows_the_password(Headers(scope=scope)):
            response = await run_in_threadpool(_page, config, int(asked[1]) if asked[1] else None)
        return await response(scope, receive, send)

    return serving


def _knows_the_password(headers: Headers) -> bool:
    expected = b"Basic " + base64.b64encode(os.environ[AUTH].encode())
    return hmac.compare_digest(headers.get("authorization", "").encode(), expected)


def _page(config: Path, run_id: int | None) -> Response:
    """An old page that is no longer kept is built again."""
    try:
        project = Project.load(config)
        path = project.report if run_id is None else project.report_of(run_id)
        if not path.exists():
            path = write_report(project, read_run(project, run_id), newest=run_id is None)
    except MixplanError as error:
        return PlainTextResponse(str(error), 404)
    return HTMLResponse(path.read_bytes(), headers={"Cache-Control": "no-cache"})

"""What the project's server changes in Prefect's: whom it answers, what it fetches, and its patience."""

import asyncio
import json
from importlib.resources import files
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from mixplan.deployments.server import is_loopback

# With this, the browser loads nothing from any other host, such as the logos of Prefect's block catalogue.
OWN_CONTENT = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'"
PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)  # seconds


def own_origin_only(app: ASGIApp, host: str) -> ASGIApp:
    """CORS alone would let another site's page send a request, and a rebound name read the answer."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope) if "headers" in scope else Headers()
        addressed = headers.get("host", host)
        foreign_page = "origin" in headers and urlsplit(headers["origin"]).netloc != addressed
        foreign_name = is_loopback(host) and not is_loopback(urlsplit(f"//{addressed}").hostname or host)
        refusal: Any = WebSocketClose(1008) if scope["type"] == "websocket" else PlainTextResponse("Forbidden", 403)
        await (refusal if foreign_page or foreign_name else app)(scope, receive, send)

    return guarded


def without_outside_requests(app: ASGIApp) -> ASGIApp:
    """Prefect fetches its lists of collections from GitHub. Here they come from the copy that it is installed with."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("Content-Security-Policy", OWN_CONTENT)
            await send(message)

        if scope["type"] == "http" and scope["path"].startswith("/api/collections/"):
            await _installed_list(scope["path"].rpartition("/")[2])(scope, receive, send)
        else:
            await app(scope, receive, send_with_policy)

    return guarded


def _installed_list(name: str) -> JSONResponse:
    lists = {file.name: file for file in files("prefect.server.api").joinpath("collections_data/views").iterdir()}
    return JSONResponse(json.loads(lists[f"{name}.json"].read_bytes()) if f"{name}.json" in lists else {})


def patient_with_a_busy_database(app: ASGIApp) -> ASGIApp:
    """SQLite refuses a transaction that has read, and wants to write after another has. Prefect then answers 503.

    The transaction is undone, so the request can be made again. Prefect's own client does that, but its UI does not.
    Submissions also take turns, so that they cannot refuse each other.
    """
    turn = asyncio.Lock()

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].endswith("/create_flow_run"):
            return await app(scope, receive, send)
        body = await Request(scope, receive).body()
        for pause in chain(PAUSES, [0]):
            async with turn:
                answer = await _answer_to(app, dict(scope), body)
            if answer[0]["status"] != 503:
                break
            await asyncio.sleep(pause)
        for message in answer:
            await send(message)
        return None

    return guarded


async def _answer_to(app: ASGIApp, scope: Scope, body: bytes) -> list[Message]:
    incoming, answer = asyncio.Queue[Message](), list[Message]()
    incoming.put_nowait({"type": "http.request", "body": body})

    async def keep(message: Message) -> None:
        answer.append(message)

    try:
        await app(scope, incoming.get, keep)
    except Exception:  # Starlette raises the error again after it has answered
        if not answer or answer[0]["status"] != 503:
            raise
    return answer

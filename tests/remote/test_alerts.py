"""Alerts, as a real web server and a mail server on loopback receive them."""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from aiosmtpd.controller import Controller

from mixplan.schemas.problems import InputError
from tests.helpers import command, environment, free_port, make_project, world

FRAME = world(weeks=105).frame


@pytest.fixture
def chat(monkeypatch):
    """The messages that the webhook ${CHAT} has got."""
    messages = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        monkeypatch.setenv("CHAT", f"http://127.0.0.1:{server.server_port}/hooks/hunter2")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever).start()
        yield messages
        server.shutdown()


def test_trouble_is_told_and_a_failing_alert_fails_no_run(tmp_path, weekly, chat, caplog):
    alerts = {"urls": [f"json://127.0.0.1:{free_port()}/hunter2", "${UNSET}", "nonsense://hunter2", "${CHAT}"]}
    noise = FRAME.assign(revenue=np.random.default_rng(0).normal(1e6, 1e5, len(FRAME)))
    weekly(make_project(tmp_path, noise.head(104), alerts=alerts))
    assert "run 1: do_not_rely and stale" in chat.pop()
    with pytest.raises(InputError):
        weekly(make_project(tmp_path, noise.assign(revenue=[*noise["revenue"][:-1], 1e9]), alerts=alerts))
    assert "run 2: held" in (held := chat.pop())
    assert "revenue" in held
    weekly(make_project(tmp_path, noise.head(104), alerts=alerts | {"on": ["held"]}))
    assert chat == []
    assert "no. 3 of [alerts]" in caplog.text
    assert "hunter2" not in caplog.text


def test_bad_settings_are_told_from_plain_cron(tmp_path, chat):
    make_project(tmp_path, FRAME, {"kpi_typo": 1}, alerts={"urls": "${CHAT}"})
    command(tmp_path, "run", code=2, env=environment())
    (message,) = chat
    assert ": invalid" in message
    assert "kpi_typo" in message


@pytest.mark.slow
def test_the_summary_comes_by_email_with_names_as_text(tmp_path):
    mails = []

    class Mailbox:
        async def handle_DATA(self, server, session, envelope):
            mails.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    (server := Controller(Mailbox(), hostname="127.0.0.1", port=free_port())).start()
    url = f"mailto://127.0.0.1:{server.port}?from=mixplan@example.com&to=team@example.com&mode=insecure"
    frame = FRAME.rename(columns={"revenue": "<b>sales"})
    make_project(tmp_path, frame, {"kpi": "<b>sales"}, alerts={"urls": [url], "on": [], "summary": True})
    try:
        command(tmp_path, "run")
        command(tmp_path, "alert")
    finally:
        server.stop()
    assert [mail["Subject"].rpartition(": ")[2] for mail in mails] == ["the weekly summary", "a trial"]
    assert mails[0].get_body().get_content_type() == "text/plain"
    assert "<b>sales" in mails[0].get_body().get_content()

"""The page of `mixplan check --report`."""

import numpy as np

from tests.helpers import ROLES, command, make_project, world

MARKUP = "<img src=x onerror=alert(1)>"


def test_held_data_are_drawn_with_what_is_wrong_with_them(tmp_path, page):
    frame = world().frame
    frame[MARKUP] = np.random.default_rng(0).normal(5000, 50, len(frame))
    frame["radio_S"], frame["search_I"] = 0.3 * frame["tv_S"], 40 * frame["search_S"]
    frame.loc[30, "revenue"] *= 100
    data = {"paid": [*ROLES["paid"], "radio_S", MARKUP]}
    make_project(tmp_path, frame, data, channels={"search_S": {"exposure": "search_I"}})
    assert "data-report.html" in command(tmp_path, "check", "--report", code=2)

    page.goto((tmp_path / "data-report.html").as_uri())
    page.wait_for_selector("body[data-drawn=yes]")
    assert "revenue" in page.inner_text(".notice")
    rows = [row.locator("td").all_inner_texts() for row in page.locator(".checks tbody tr").all()]
    outlooks = {channel: outlook for channel, *_, outlook in rows}
    assert outlooks[MARKUP] == "No: it varies too little."
    assert (outlooks["radio_S"], outlooks["search_S"]) == ("Only together with tv_S.", "Yes.")
    assert page.locator(".strays tbody tr td").all_inner_texts()[:2] == ["revenue", "2 Aug 2021"]
    assert (page.locator("figure svg").count(), page.locator("img").count()) == (3, 0)
    assert not (tmp_path / "published").exists()

"""Take a delivery in as a run would, without a database or a model."""

import numpy as np
import pandas as pd

from mixplan.history import Stored
from mixplan.ingest.intake import Consent, read, validate
from tests.helpers import ROLES, settings, world

FRAME = world().frame
NUMBERS = ["revenue", *ROLES["paid"], "price_B"]


def intake(source, after=None, consent=None, sections=None, **data):
    """`source` is a frame or a path, and `after` an earlier intake, whose weeks are then the stored ones."""
    stored = {market: Stored(merged.frame) for market, merged in after.merged.items()} if after else {}
    is_frame = isinstance(source, pd.DataFrame)
    chosen = settings(data if is_frame else {"path": source} | data, **(sections or {}))
    return validate(read(chosen, stored, source if is_frame else None, Consent(**(consent or {}))))


def weeks(source, *arguments, **options):
    (history,) = intake(source, *arguments, **options).require_all()
    return history.frame


def assert_clean(frame, expected=FRAME):
    expected = expected.set_index("DATE")
    assert list(frame.index) == list(expected.index)
    np.testing.assert_allclose(frame[NUMBERS], expected[NUMBERS], rtol=1e-12)
    assert list(frame["events"]) == list(expected["events"])


def daily(frame):
    days = frame.loc[frame.index.repeat(7)].reset_index(drop=True)
    days["DATE"] += pd.to_timedelta(days.index % 7, "D")
    return days.assign(**{name: days[name] / 7 for name in NUMBERS[:-1]})


def changed(frame, name, rows, values):
    frame = frame.copy()
    frame.loc[rows, name] = values
    return frame

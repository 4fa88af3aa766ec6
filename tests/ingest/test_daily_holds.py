"""A faulty day holds the run, whichever source it is in."""

import pandas as pd
import pytest

from tests.helpers import ROLES
from tests.ingest.helpers import FRAME, daily, intake

DAYS = daily(FRAME)
ROW = DAYS["social_S"].tail(7).index[2]
FAULTY = DAYS.assign(social_S=DAYS["social_S"].mask(DAYS.index == ROW, 100 * DAYS["social_S"]))


def assert_day_is_held(result):
    assert not result.valid
    assert any(hold.where == "column 'social_S'" and f"{DAYS['DATE'][ROW]:%F}" in hold.found for hold in result.holds)


def test_faulty_day_is_held_until_it_is_accepted():
    assert_day_is_held(intake(FAULTY))
    accepted = intake(FAULTY, consent={"accept_data": True})
    assert accepted.require_all()[0].frame["social_S"].sum() == pytest.approx(FAULTY["social_S"].sum())
    assert intake(FAULTY, accepted).holds == []


def test_faulty_day_is_held_in_an_increment():
    assert_day_is_held(intake(FAULTY.tail(7), intake(DAYS.iloc[:-7])))


def test_faulty_day_is_held_in_long_spend(tmp_path):
    rows = FAULTY.melt("DATE", ROLES["paid"], "channel", "spend")
    rows.to_csv(tmp_path / "spend.csv", index=False)
    assert_day_is_held(intake(FRAME.drop(columns=ROLES["paid"]), spend={"path": tmp_path / "spend.csv"}))


def test_weekly_mailing_is_not_held_in_an_increment():
    is_tuesday = pd.DatetimeIndex(DAYS["DATE"]).day_of_week == 1
    days = DAYS.assign(newsletter=100.0 + 10_000 * is_tuesday)
    stored = intake(days.iloc[:-7], organic=["newsletter"])
    assert stored.holds == intake(days.tail(7), stored, organic=["newsletter"]).holds == []

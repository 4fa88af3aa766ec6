"""Columns that vanish or are wiped, and bookings that a later export deletes."""

import numpy as np
import pytest

from mixplan.history import History
from mixplan.ingest.intake import Consent
from mixplan.pipeline.load import accept_valid, stage_source
from mixplan.project import Project
from mixplan.schemas.outcomes import Outcome, Status
from mixplan.warehouse.database import working_database
from mixplan.warehouse.journal import Journal
from tests.helpers import ROLES, make_project
from tests.ingest.helpers import FRAME, assert_clean, changed, daily, intake, weeks

ACCEPT = {"accept_data": True}
RENAMED = FRAME.rename(columns={"tv_S": "Television"})
BOOKED = changed(FRAME, "revenue", slice(100, None), np.nan)


def load_frame(directory, frame, accept_data=False):
    """Run the load stage against the project's database. Returns the history, or the outcome that ended the run."""
    project = Project.load(make_project(directory, frame))
    with working_database(project) as database:
        journal = Journal(project, database, "weekly", None)
        progress = accept_valid(
            stage_source(project.settings, Consent(accept_data), database, journal), database, journal
        )
        journal.give_up(progress.ended or {"all": Outcome(Status.SKIPPED, "")})
    return progress.ended["all"].status if progress.ended else progress.ready["all"]


def mark_undelivered(directory, run_id):
    """Reproduce a stored project in which a run without new weeks recorded the column as absent."""
    with working_database(Project.load(directory / "mixplan.toml")) as database:
        database.execute("UPDATE run_variables SET delivered = false WHERE variable = 'tv_S' AND run_id = ?", run_id)


@pytest.mark.parametrize("is_marked", [False, True])
def test_run_without_new_weeks_does_not_accept_missing_column(tmp_path, is_marked):
    load_frame(tmp_path, FRAME[:98])
    assert isinstance(load_frame(tmp_path, RENAMED[:98]), History)
    if is_marked:
        mark_undelivered(tmp_path, 2)
    assert load_frame(tmp_path, RENAMED[:100]) == Status.HELD
    load_frame(tmp_path, RENAMED[:100], accept_data=True)
    assert load_frame(tmp_path, RENAMED[:101]).frame["tv_S"].tail(3).tolist() == [0, 0, 0]


def test_missing_column_is_accepted_once(tmp_path):
    load_frame(tmp_path, FRAME[:98])
    load_frame(tmp_path, RENAMED[:99], accept_data=True)
    load_frame(tmp_path, RENAMED[:99])
    assert len(load_frame(tmp_path, RENAMED[:100]).frame) == 100


def test_project_that_already_stored_unconfirmed_zeros_is_held(tmp_path):
    load_frame(tmp_path, FRAME[:98])
    load_frame(tmp_path, RENAMED[:98])
    load_frame(tmp_path, RENAMED[:100], accept_data=True)
    mark_undelivered(tmp_path, 2)
    assert load_frame(tmp_path, RENAMED[:101]) == Status.HELD
    assert_clean(load_frame(tmp_path, FRAME[:101]).frame, FRAME[:101])


def test_bookings_do_not_stand_in_for_missing_column():
    assert [hold.where for hold in intake(RENAMED, intake(BOOKED)).holds] == ["column 'tv_S'"]


EVENTS = FRAME.assign(events=np.where(FRAME.index % 9 == 4, "sale", "na"))
DAMAGED_EVENTS = {
    "blank": EVENTS.assign(events=""),
    "one level": EVENTS.assign(events="na"),
    "blank in a window": EVENTS.assign(events="")[60:],
    "blank in new weeks": EVENTS.assign(events="")[100:],
    "shifted": EVENTS.assign(events=np.roll(EVENTS["events"], 1)),
    "renamed in a window": EVENTS.replace("sale", "promotion")[60:],
}


@pytest.mark.parametrize("case", DAMAGED_EVENTS)
def test_text_column_that_loses_its_levels_is_held_once(case):
    frame, stored = DAMAGED_EVENTS[case], intake(EVENTS[:100])
    assert [hold.where for hold in intake(frame, stored).holds] == ["column 'events'"]
    assert intake(frame, intake(frame, stored, ACCEPT)).valid


@pytest.mark.parametrize(
    "frame",
    [EVENTS.replace("sale", "promotion"), EVENTS.replace("na", ""), changed(EVENTS, "events", [4, 5], ["na", "sale"])],
    ids=["renamed", "default level blank", "corrected"],
)
def test_edited_text_column_passes(frame):
    assert intake(frame, intake(EVENTS[:100])).valid


def write_exports(directory, *frames):
    for index, frame in enumerate(frames):
        frame.to_csv(directory / f"{index}.csv", index=False)
    return directory


DIRECTORIES = {
    "full export": ([BOOKED, FRAME[:101]], None, 101),
    "rolling window": ([BOOKED, FRAME[40:101]], None, 101),
    "increment, then full export": ([FRAME[:99], BOOKED[99:], FRAME[:101]], None, 101),
    "full export, then increment": ([BOOKED, FRAME[:100], FRAME[100:101]], None, 101),
    "declared full": ([BOOKED, FRAME[99:101]], "full", 101),
    "increment": ([BOOKED, FRAME[99:101]], None, 104),
    "declared increment": ([BOOKED, FRAME[:101]], "increment", 104),
    "patch to the past": ([BOOKED, FRAME[10:50]], None, 104),
    "file of bookings": ([BOOKED[100:], FRAME[:99], FRAME[:100]], None, 104),
}


@pytest.mark.parametrize("case", DIRECTORIES)
def test_later_full_export_withdraws_bookings(tmp_path, case):
    frames, export, week_count = DIRECTORIES[case]
    directory = write_exports(tmp_path, *frames)
    for stored in (None, intake(BOOKED)):
        np.testing.assert_allclose(weeks(directory, stored, export=export)["social_S"], FRAME["social_S"][:week_count])


def test_daily_export_withdraws_bookings(tmp_path):
    assert len(weeks(write_exports(tmp_path, daily(BOOKED), daily(FRAME[:101])))) == 101


@pytest.mark.parametrize(
    ("rows", "export", "week_count"),
    [(slice(100), None, 100), (slice(100), "increment", 104), (slice(98, 100), None, 104), (slice(10, 50), None, 104)],
    ids=["full export", "declared increment", "increment", "patch to the past"],
)
def test_later_full_export_of_long_spend_withdraws_bookings(tmp_path, rows, export, week_count):
    exports = [frame.melt("DATE", ROLES["paid"], "channel", "spend") for frame in (FRAME, FRAME[rows])]
    spend = {"path": write_exports(tmp_path, *exports), "date": "DATE"}
    result = weeks(FRAME[:100].drop(columns=ROLES["paid"]), spend=spend, export=export)
    np.testing.assert_allclose(result[ROLES["paid"]], FRAME[ROLES["paid"]][:week_count])

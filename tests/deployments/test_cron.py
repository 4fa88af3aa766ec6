from datetime import UTC, datetime

import pytest

from mixplan.schemas.operations import Schedule
from mixplan.schemas.problems import InputError

MONDAY_NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)


@pytest.fixture
def due(server):
    from mixplan.deployments.cron import due_after

    return lambda cron: due_after(Schedule(cron=cron, timezone="Europe/Berlin"), MONDAY_NOON)[0]


@pytest.mark.parametrize(("cron", "expected"), [("0 6 * * 1", "2027-01-11 06:00"), ("@weekly", "2027-01-10 00:00")])
def test_the_next_run_is_the_one_that_prefect_schedules(due, cron, expected):
    assert f"{due(cron):%Y-%m-%d %H:%M}" == expected


@pytest.mark.parametrize("cron", ["weekly", "0 0 6 * * 1", "0 6 30 2 *", "0 6 * * 1L", ""])
def test_what_prefect_would_misread_or_never_run_is_refused(due, cron):
    with pytest.raises(InputError, match="not a cron expression"):
        due(cron)

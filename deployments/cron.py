"""When the weekly run is due. Prefect runs the schedule, so Prefect's reader is the only one that is asked."""

import asyncio
from datetime import datetime

lazy from prefect.server.schemas.schedules import CronSchedule

import mixplan.tasks  # noqa: F401 (it turns analytics off before Prefect is imported)
from mixplan.schemas.operations import Schedule
from mixplan.schemas.problems import InputError


def due_after(schedule: Schedule, moment: datetime, count: int = 1) -> list[datetime]:
    refused = f"[schedule]: {schedule.cron!r} is not a cron expression such as '0 6 * * 1'"
    if len(schedule.cron.split()) > 5:  # Prefect takes the last for seconds, where most other programs take the first
        raise InputError(f"{refused}. Give five fields: minute, hour, day, month and weekday.")
    try:
        return [*asyncio.run(CronSchedule(cron=schedule.cron, timezone=schedule.timezone).get_dates(count, moment))]
    except ValueError:
        raise InputError(f"{refused}, or never comes in the time zone {schedule.timezone}.") from None


def in_words(schedule: Schedule) -> str:
    times = [f"{due:%a} {due.day} {due:%b %Y at %H:%M}" for due in due_after(schedule, schedule.now(), 3)]
    return f"The next weekly runs are on {', '.join(times)} ({schedule.timezone})."

"""Tell people how a weekly run ended. An alert that fails is logged, and changes nothing else."""

import logging
from pathlib import Path

import pandas as pd

from mixplan.project import Project, settings_path
from mixplan.report.story import Story
from mixplan.schemas.operations import Alerts
from mixplan.schemas.outcomes import FAULTS, Outcomes, Status, statuses_of
from mixplan.schemas.problems import InputError, MixplanError
from mixplan.schemas.settings import read_toml
from mixplan.schemas.verdict import Verdict
from mixplan.warehouse.reads import read_run
from mixplan.words import day, listed
lazy from mixplan.remote.alerts import send

# From the label of the last week. A week that has just ended is up to 7 days old, and its data may be a week late.
OLD_DATA = pd.Timedelta(days=21)

log = logging.getLogger(__name__)


def alert(config: str | Path, run_id: int | None, outcomes: Outcomes, error: BaseException | None) -> None:
    try:
        path = settings_path(config)
        # Read by itself, so that a slip elsewhere in the settings can be told of.
        alerts = Alerts.parse(read_toml(path).get("alerts", {}), f"{path.name} alerts")
        if not alerts.urls:
            return
        troubles = {str(status): _described(error) for status in statuses_of(outcomes, error) & FAULTS.keys()}
        story = _story(path, run_id, outcomes)
        is_new = any(outcome.status == Status.ACCEPTED for outcome in outcomes.values())
        troubles |= _doubts(story, is_new) if story else {}
        told = {trouble: text for trouble, text in sorted(troubles.items()) if trouble in alerts.on}
        paragraphs = [*told.values()]
        if story and is_new and alerts.summary:
            paragraphs += [f"{heading}: {text}" for heading, text in story.answers.items()]
        if paragraphs:
            subject = f"mixplan, {path.parent.name}{f', run {run_id}' if run_id else ''}"
            _send(alerts, f"{subject}: {listed(told) or 'the weekly summary'}", paragraphs, is_trouble=bool(told))
    except Exception as fault:
        if not (isinstance(fault, InputError) and isinstance(error, InputError)):  # the run tells of bad settings
            log.warning(
                "No alert could be sent. %s", fault if isinstance(fault, MixplanError) else type(fault).__name__
            )


def _described(error: BaseException | None) -> str:
    return str(error) if isinstance(error, MixplanError) else f"An unexpected {type(error).__name__}: {error}"


def _story(config: Path, run_id: int | None, outcomes: Outcomes) -> Story | None:
    has_plan = any(outcome.status in (Status.ACCEPTED, Status.SKIPPED) for outcome in outcomes.values())
    return Story.of(read_run(Project.load(config), run_id)) if has_plan else None


def _doubts(story: Story, is_new: bool) -> dict[str, str]:
    doubts, last_week = {}, story.published.tables["runs"]["last_week"].min()
    if story.tables["plans"]["is_stale"].any():
        doubts["stale"] = (
            f"The plan is stale: most of its weeks have passed. The last week of data is {day(last_week)}."
        )
    elif not is_new and pd.Timestamp.now() - last_week > OLD_DATA:
        doubts["stale"] = f"The source has stopped updating. Its last week is that of {day(last_week)}."
    if is_new and story.verdict == Verdict.DO_NOT_RELY:
        doubts["do_not_rely"] = "\n\n".join(f"{heading}: {text}" for heading, text in story.trust.items())
    return doubts


def _send(alerts: Alerts, title: str, paragraphs: list[str], is_trouble: bool) -> None:
    text = "\n\n".join(dict.fromkeys("\n\n".join(paragraphs).split("\n\n")))  # each thing once
    for fault in send(alerts.urls, title, text, is_trouble):
        log.warning("An alert was not sent. %s", fault)

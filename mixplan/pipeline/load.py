"""From the source to accepted observations."""

import hashlib
import logging
from importlib.metadata import version

import pandas as pd

from mixplan.experiments.learning import with_finished_tests
from mixplan.history import History
from mixplan.ingest.intake import Consent, Intake, read, validate
from mixplan.ingest.plan_files import digests_of
from mixplan.pipeline.run import Progress
from mixplan.schemas.outcomes import Outcome, Status
from mixplan.schemas.problems import ALL, InputError, Problem
from mixplan.schemas.settings import Settings
from mixplan.warehouse import observations, standing
from mixplan.warehouse.connection import Database
from mixplan.warehouse.journal import Journal
from mixplan.words import count

SKIPPED = "Skipped: data, settings and version are those of the last accepted run."

log = logging.getLogger(__name__)


def stage_source(settings: Settings, consent: Consent, database: Database, journal: Journal) -> Intake:
    intake = read(settings, observations.stored_weeks(database), consent=consent)
    journal.record_source(intake.source, intake.digest)
    observations.stage(database, journal.run_id, intake)
    return intake


def accept_valid(intake: Intake, database: Database, journal: Journal) -> Progress[History]:
    """No market is ready if nothing has changed since the last accepted run."""
    histories = {history.market: history for history in validate(intake).valid}
    ended = _outcomes(Status.HELD, intake.holds) | _outcomes(Status.INVALID, intake.problems)
    if not histories:
        return Progress({}, ended)
    for note in intake.notes:
        log.info(note)
    if restated := observations.accept(database, journal.run_id, intake):
        log.info("%s restated or withdrawn. The table observations has every version.", count(restated, "value"))
    with_tests, designs = with_finished_tests([*histories.values()])
    histories = {history.market: history for history in with_tests}
    for name, message in zip(designs["design"], designs["message"], strict=True):
        log.info("Test %s: %s", name, message)
    fingerprint = _fingerprint(with_tests, designs)
    journal.record_input([*histories.values()], fingerprint)
    if ended or not standing.is_unchanged(database, fingerprint, histories):
        journal.write({"test_designs": designs})
        return Progress(histories, ended)
    log.info(SKIPPED)
    latest = standing.latest_models(database)
    return Progress({}, {market: Outcome(Status.SKIPPED, SKIPPED, latest[market]) for market in histories})


def _outcomes(status: Status, problems: list[Problem]) -> dict[str, Outcome]:
    by_market: dict[str, list[Problem]] = {}
    for problem in problems:
        by_market.setdefault(problem.market or ALL, []).append(problem.in_market(ALL))
    return {market: Outcome(status, str(InputError.of(found))) for market, found in by_market.items()}


def _fingerprint(histories: list[History], designs: pd.DataFrame) -> str:
    """A hash of the data, settings and version. A run with an unchanged hash is skipped."""
    settings = histories[0].settings
    digest = hashlib.sha256((version("mixplan") + settings.essentials() + designs.to_csv()).encode())
    for history in histories:
        tables = [table.to_csv() for table in (history.frame, history.coming.values, history.coming.costs)]
        digest.update(f"{history.market!r}{history.extra_holidays}{tables}".encode())
    digest.update("".join(digests_of(settings)).encode())
    return digest.hexdigest()

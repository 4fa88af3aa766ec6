"""Finance's tables for each market's new model, and for all of the latest models together."""

from functools import partial

import pandas as pd

from mixplan.finance.books import Books
from mixplan.finance.due_to import explained
from mixplan.model.storage import load_model
from mixplan.pipeline.each import Each, succeeded
from mixplan.pipeline.requests import with_todays_settings
from mixplan.pipeline.run import Run
from mixplan.project import Project
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.outcomes import Outcome, Outcomes, Status
from mixplan.schemas.problems import ALL, InputError
from mixplan.schemas.settings import Settings
from mixplan.warehouse import standing
from mixplan.warehouse.database import working_database
from mixplan.warehouse.models import ModelStore


def write_books(run: Run, outcomes: Outcomes, each: Each) -> Outcomes:
    """A market without a new model counts in the totals with its latest. If that is lost, there are no totals."""
    accepted = {market: found.model_run_id for market, found in outcomes.items() if found.status == Status.ACCEPTED}
    latest = {market: run_id for market, run_id in standing.latest_models(run.database).items() if market in outcomes}
    model_runs = {market: run_id for market, run_id in sorted((latest | accepted).items()) if run_id}
    if not accepted:
        return outcomes
    at_hand = {market: run_id for market, run_id in model_runs.items() if run.models.has(run_id, market)}
    settings, failed = run.project.settings, dict[str, Outcome]()

    def job(market: str, run_id: int) -> partial[Books]:
        return partial(
            _books, run.models.get(run_id, market), settings, standing.plans_to_review(run.database, market, run_id)
        )

    total: Books | None = None
    for (market,), books in succeeded(each(((market,), job(market, at_hand[market])) for market in at_hand), failed):
        if at_hand[market] == run.id:
            run.journal.write({name: rows.assign(market=market) for name, rows in books.tables(settings).items()})
        total = total.plus(books) if total else books
    if total and total.markets == len(model_runs) > 1:
        run.journal.write({f"{name}_totals": rows.assign(market=ALL) for name, rows in total.tables(settings).items()})
    return {**outcomes, **{market: failure for market, failure in failed.items() if at_hand[market] == run.id}}


def _books(stored: bytes, settings: Settings, past_plans: pd.DataFrame) -> Books:
    return Books.of(with_todays_settings(load_model(stored), settings), past_plans)


def explain_latest(project: Project, period: str, against: str | None, market: str | None) -> pd.DataFrame:
    """From the stored models: of one market, or of all together."""
    if not (project.working.exists() or project.snapshot.exists()):
        raise InputError("There is no accepted model yet. Start with `mixplan run`.")
    with working_database(project) as database:
        latest = standing.latest_models(database)
        if not latest or (market and market not in latest):
            raise InputError(f"There is no model of {market or 'any market'!r}{did_you_mean(market or '', latest)}.")
        stored = (ModelStore(database).get(latest[name], name) for name in ([market] if market else latest))
        return explained(
            (with_todays_settings(load_model(model), project.settings) for model in stored), period, against
        )

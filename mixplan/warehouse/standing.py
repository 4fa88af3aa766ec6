"""What a new run needs to know of the earlier ones."""

from collections.abc import Collection

import pandas as pd

from mixplan.history import QUARTER
from mixplan.schemas.tables import TOTALLED
from mixplan.schemas.verdict import Verdict
from mixplan.warehouse.connection import Database


def latest_models(database: Database) -> dict[str, int]:
    """By market, the run whose model is the latest."""
    return dict(database.execute("SELECT market, run_id FROM latest_runs ORDER BY market"))


def accepted_markets(database: Database, run_id: int) -> list[str]:
    """Those in which a weekly run's model was accepted."""
    sql = "SELECT market FROM runs WHERE run_id = ? AND job = 'weekly' AND status = 'accepted' ORDER BY market"
    return [market for (market,) in database.execute(sql, run_id)]


def markets_of(database: Database, run_id: int) -> set[str]:
    return {market for (market,) in database.execute("SELECT market FROM runs WHERE run_id = ?", run_id)}


def totals_of(database: Database, run_id: int) -> dict[str, pd.DataFrame]:
    """The tables in which a run has added up its markets."""
    return {f"{name}_totals": database.frame(f"FROM {name}_totals WHERE run_id = ?", run_id) for name in TOTALLED}


def is_unchanged(database: Database, fingerprint: str, markets: Collection[str]) -> bool:
    """Whether the last accepted run had this fingerprint, and each market's latest model is still at hand."""
    last = database.execute(
        "SELECT fingerprint FROM runs WHERE job = 'weekly' AND status = 'accepted' ORDER BY run_id DESC LIMIT 1"
    )
    at_hand = database.execute("SELECT market FROM latest_runs SEMI JOIN models USING (run_id, market)")
    return last == [(fingerprint,)] and {market for (market,) in at_hand} == set(markets)


def last_plan(
    database: Database, scenario: str, otherwise: str, before_run: int, with_spent: bool = False
) -> dict[tuple[str, str], float]:
    """Mean weekly spend by market and channel in a scenario's latest plan, or where it has none, in another's.

    A channel with neither spend nor a reference was not decided on, and is left out unless `with_spent`.
    """
    over_period = "(spend + coalesce(channels.spent, 0)) / (weeks + coalesce(elapsed_weeks, 0))"
    rows = database.execute(
        f"SELECT market, channel, {over_period if with_spent else 'spend / weeks'} "
        "FROM latest_plan_channels AS channels JOIN latest_plans USING (run_id, market, scenario) "
        "WHERE scenario IN ($1, $2) AND run_id < $3 "
        "QUALIFY row_number() OVER (PARTITION BY market, channel ORDER BY scenario <> $1) = 1 "
        "AND ($4 OR spend > 0 OR reference_spend > 0)",
        scenario,
        otherwise,
        before_run,
        with_spent,
    )
    return {(market, channel): spend for market, channel, spend in rows}


def newest_allocations(database: Database, scenario: str, open_run: int) -> pd.DataFrame:
    """A scenario's plan: that of the open run if it has made one, and otherwise the latest."""
    return database.frame(
        "SELECT market, week, channel, spend FROM allocations WHERE scenario = $1 "
        "AND (run_id = $2 OR (run_id, market) IN (SELECT (run_id, market) FROM latest_plans WHERE scenario = $1)) "
        "QUALIFY run_id = max(run_id) OVER (PARTITION BY market)",
        scenario,
        open_run,
    )


def plans_to_review(database: Database, market: str, model_run_id: int) -> pd.DataFrame:
    """The allocations of earlier plans for the same KPI. One that ended long ago keeps its last review."""
    return database.frame(
        "WITH made AS (SELECT run_id, scenario, gain, plans.first_week + 7 * weeks AS ends "
        "  FROM plans JOIN runs USING (run_id, market) WHERE market = $1 AND run_id < $2 AND status = 'accepted' "
        "  AND kpi = (SELECT any_value(kpi) FROM runs WHERE run_id = $2)), "
        "reviewed AS (SELECT plan_run_id AS run_id, scenario FROM plan_reviews "
        "  WHERE market = $1 AND observed_weeks = weeks) "
        "SELECT run_id AS plan_run_id, scenario, week, channel, spend, reference_spend, gain AS promised_gain "
        "FROM allocations JOIN made USING (run_id, scenario) WHERE market = $1 AND ("
        "  (run_id, scenario) NOT IN (SELECT (run_id, scenario) FROM reviewed) "
        f"  OR ends + 7 * {QUARTER} > (SELECT max(week) FROM fitted_kpi WHERE run_id = $2))",
        market,
        model_run_id,
    )


def has_plan(database: Database, scenario: str) -> bool:
    return bool(database.execute("SELECT 1 FROM latest_plans WHERE scenario = ?", scenario))


def verdicts(database: Database, run_id: int) -> dict[str, str]:
    """By market, of the models that a run has fitted."""
    return dict(database.execute("SELECT market, verdict FROM verdicts WHERE run_id = ?", run_id))


def distrusted_markets(database: Database, run_id: int) -> set[str]:
    return {market for market, verdict in verdicts(database, run_id).items() if verdict == Verdict.DO_NOT_RELY}


def judged_channels(database: Database, run_id: int) -> pd.DataFrame:
    """The verdicts and evidence of the models that a run has used, and whether their plans are stale."""
    return database.frame(
        "SELECT market, verdicts.verdict, reasons, next_step, channel, evidence, "
        "market IN (SELECT market FROM latest_plans WHERE is_stale) AS is_stale "
        "FROM verdicts SEMI JOIN (SELECT model_run_id AS run_id, market FROM runs WHERE run_id = ?) "
        "USING (run_id, market) LEFT JOIN channel_roi USING (run_id, market) ORDER BY market, channel",
        run_id,
    )


def last_week(database: Database) -> pd.Timestamp:
    ((week,),) = database.execute("SELECT max(week) FROM observations WHERE replaced_in_run_id IS NULL")
    return pd.Timestamp(week)

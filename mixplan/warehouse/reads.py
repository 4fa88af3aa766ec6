"""Read what was published, as the `latest_` views gave it after any run."""

from dataclasses import dataclass

import pandas as pd

from mixplan.project import Project
from mixplan.schemas.problems import InputError
from mixplan.schemas.tables import TOTALLED
from mixplan.warehouse.connection import Database, published_database
from mixplan.warehouse.migrations import in_current_format
from mixplan.warehouse.views import view_statements

DETAILED_MARKETS = 20
PAST_RUNS = 52
FOR_EVERY_MARKET = (
    *("runs", "plans", "plan_channels", "channel_roi", "model_checks", "backtests", "carryover_advice"),
    *("effectiveness_changes", "verdicts", "plan_periods", "test_designs", "horizon_roi", "best_frequencies"),
)
FOR_DETAILED_MARKETS = (
    *("allocations", "plan_curves", "frontiers", "forecasts", "contributions", "fitted_kpi", "adstock_weights"),
    *("backtest_weeks", "carryover_kernels", "carryover_parameters", "effectiveness"),
    *("stress_tests", "lift_tests", "context_levels", *TOTALLED),
)
EXPORTED = (
    *("allocations", "plans", "plan_channels", "channel_roi", "forecasts", "response_curves", "contributions"),
    *("prophet_components", "effectiveness", "effectiveness_changes", "model_checks", "observations", "runs"),
    *(
        "verdicts",
        "stress_tests",
        "lift_tests",
        "test_designs",
        "horizon_roi",
        "best_frequencies",
        "plan_periods",
        "context_levels",
        *TOTALLED,
    ),
)
TOTALS = ("total_plans", "total_allocations", "total_channel_roi", *(f"total_{name}" for name in TOTALLED))
SINCE_PREVIOUS_RUN = """AS past
    JOIN latest_runs AS latest ON latest.previous_run_id = past.run_id AND latest.market = past.market
    JOIN latest_observations AS seen ON seen.market = past.market AND seen.week = past.week"""
DERIVED = {
    "roi_changes": "SELECT changes.* FROM roi_changes AS changes JOIN latest_runs USING (run_id, market)",
    # The plans of the latest weekly run, beside those of the one before it.
    "money_moves": """
        WITH weekly AS (
            SELECT run_id, market, scenario, channel, spend / weeks AS spend, reference_spend / weeks AS usual
            FROM plan_channels JOIN plans USING (run_id, market, scenario)
        )
        SELECT latest.market, later.scenario, later.channel, later.spend AS now, earlier.spend AS before,
            later.usual AS usual_now, earlier.usual AS usual_before
        FROM latest_runs AS latest JOIN weekly AS later USING (run_id, market)
        LEFT JOIN weekly AS earlier ON earlier.run_id = latest.previous_run_id AND earlier.market = latest.market
            AND earlier.scenario = later.scenario AND earlier.channel = later.channel
        WHERE (latest.previous_run_id, latest.market) IN (SELECT (run_id, market) FROM plans)""",
    "forecast_record": f"SELECT past.*, seen.value AS actual FROM forecasts {SINCE_PREVIOUS_RUN} AND seen.role = 'kpi'",
    "spend_record": f"""
        SELECT past.*, seen.value AS actual_spend FROM allocations {SINCE_PREVIOUS_RUN}
        AND seen.variable = past.channel""",
    "input_changes": """
        SELECT market, count(DISTINCT week) FILTER (change = 'new' AND week > earlier.last_week) AS new_weeks,
            count(*) FILTER (change = 'restated') AS restated, latest.settings <> earlier.settings AS new_settings
        FROM latest_runs AS latest
        JOIN (SELECT run_id AS previous_run_id, market, last_week, settings FROM runs) AS earlier
            USING (previous_run_id, market)
        LEFT JOIN input_changes USING (run_id, market) GROUP BY ALL""",
    "roi_history": f"""
        SELECT run_id, market, last_week, channel, roi, roi_low, roi_high
        FROM channel_roi JOIN runs USING (run_id, market)
        WHERE status = 'accepted' AND market IN (SELECT market FROM detailed)
        QUALIFY dense_rank() OVER (PARTITION BY market ORDER BY run_id DESC) <= {PAST_RUNS}""",
}
# Each week is judged against the last plan that the weekly run made for it.
TRACK_RECORD = """
    WITH weekly AS (SELECT run_id, market FROM runs WHERE job = 'weekly' AND status = 'accepted'),
    forecast AS (
        SELECT * FROM forecast_accuracy JOIN weekly USING (run_id, market) WHERE scenario = $1
        QUALIFY run_id = max(run_id) OVER (PARTITION BY market, week)
    ),
    spent AS (
        SELECT * FROM spend_against_plan JOIN weekly USING (run_id, market) WHERE scenario = $1
        QUALIFY run_id = max(run_id) OVER (PARTITION BY market, week)
    )
    SELECT * FROM (
        SELECT count(DISTINCT week) AS weeks, sum(abs(actual - predicted)) / sum(abs(actual)) AS wmape,
            avg(CAST(covered AS DOUBLE)) AS coverage FROM forecast
    ), (SELECT sum(spend) AS planned, sum(actual_spend) AS spent, sum(abs(actual_spend - spend)) AS missed FROM spent)
"""


@dataclass(frozen=True, eq=False)
class Published:
    """`tables` are named without `latest_`. Those with a row a week hold the `detailed` markets only."""

    run: pd.DataFrame  # the run's own rows
    standing: pd.DataFrame  # those of the last weekly run or restore up to it, whose faults still apply
    rejected: bool  # if so, no model stands, and `tables` describe the rejected ones, which have no plans
    detailed: list[str]
    tables: dict[str, pd.DataFrame]

    @property
    def run_id(self) -> int:
        return int(self.run["run_id"].iloc[0])

    def of(self, market: str) -> dict[str, pd.DataFrame]:
        return {name: rows[rows["market"] == market] for name, rows in self.tables.items() if "market" in rows}


def read_run(
    project: Project, run_id: int | None = None, market: str | None = None, working: Database | None = None
) -> Published:
    """By default the newest run, with its largest markets in detail.

    The `working` database knows of weekly runs that were stopped since, and published nothing.
    """
    with published_database(project) as database:
        run = database.frame(
            "SELECT * FROM runs WHERE run_id = coalesce(?, (SELECT max(run_id) FROM runs)) ORDER BY market", run_id
        )
        if run.empty:
            raise InputError(f"Run {run_id} has not been published. `mixplan status` lists the recent runs.")
        run_id = int(run["run_id"].iloc[0])
        standing = (working or database).frame(
            "SELECT * FROM runs WHERE job IN ('weekly', 'restore') AND (run_id <= ? OR ?) AND status <> 'running' "
            "QUALIFY run_id = max(run_id) OVER () ORDER BY market",
            run_id,
            working is not None,
        )
        has_model = database.execute("SELECT 1 FROM runs WHERE status = 'accepted' AND run_id <= ?", run_id)
        rejected = "rejected" in set(run["status"]) and not has_model
        _rewind(database, run_id, rejected)
        database.execute(
            "CREATE TEMP TABLE detailed AS SELECT market, sum(spend) AS size FROM latest_runs "
            "LEFT JOIN latest_channel_roi USING (market) WHERE market = coalesce(?, market) "
            f"GROUP BY market ORDER BY size DESC, market LIMIT {DETAILED_MARKETS}",
            market,
        )
        detailed = [name for (name,) in database.execute("SELECT market FROM detailed ORDER BY size DESC, market")]
        if market and not detailed:
            raise InputError(f"There is no model of a market named {market!r}.")
        queries = {
            **{name: f"SELECT * FROM latest_{name}" for name in FOR_EVERY_MARKET},
            **{name: f"SELECT * FROM latest_{name} SEMI JOIN detailed USING (market)" for name in FOR_DETAILED_MARKETS},
            **{name: f"SELECT * FROM {name}" for name in TOTALS},
            **DERIVED,
        }
        tables = {name: database.frame(f"SELECT * FROM ({sql}) ORDER BY ALL") for name, sql in queries.items()}
    return Published(run, standing, rejected, detailed, tables)


def _rewind(database: Database, run_id: int, rejected: bool) -> None:
    """Hide later runs behind temporary views of the same names. A rejected run is shown as if it were the latest."""
    for name, rows in in_current_format(database).items():
        if name == "runs" and rejected:
            rows = (
                f"SELECT * REPLACE ('accepted' AS status) FROM ({rows}) WHERE run_id = {run_id} AND status = 'rejected'"
            )
        database.execute(f"CREATE TEMP VIEW {name} AS FROM ({rows}) WHERE run_id <= {run_id}")
    database.execute(view_statements(temporary=True, as_tables=("latest_runs", "latest_plans")))


def latest_results(project: Project) -> dict[str, pd.DataFrame]:
    with published_database(project) as database:
        ((newest,),) = database.execute("SELECT max(run_id) FROM runs")
        _rewind(database, newest, rejected=False)
        views = {name: f"latest_{name}" for name in EXPORTED}
        if len(database.execute("SELECT market FROM latest_runs")) > 1:
            views |= dict(zip(TOTALS, TOTALS, strict=True))
        return {name: database.frame(f"SELECT * FROM {view} ORDER BY ALL") for name, view in views.items()}


def recent_runs(database: Database, count: int) -> pd.DataFrame:
    """A row for each run and status."""
    return database.frame(
        "SELECT run_id, job, status, min(started_at) AS started_at, list(market ORDER BY market) AS markets, "
        "arg_min(message, market) AS message FROM runs GROUP BY run_id, job, status "
        "QUALIFY dense_rank() OVER (ORDER BY run_id DESC) <= ? ORDER BY run_id, status",
        count,
    )


def last_weekly_start(database: Database) -> pd.Timestamp | None:
    """In UTC, of the last weekly run that came to an end."""
    sql = "SELECT max(started_at) FROM runs WHERE job = 'weekly' AND status NOT IN ('crashed', 'running')"
    ((started_at,),) = database.execute(sql)
    return started_at


def track_record(project: Project, scenario: str) -> pd.Series:
    with published_database(project) as database:
        return database.frame(TRACK_RECORD, scenario).iloc[0]


def restorable_runs(project: Project) -> pd.DataFrame:
    """The accepted weekly runs, from the newest."""
    with published_database(project) as database:
        return database.frame(
            "SELECT run_id, min(started_at) AS started_at, max(last_week) AS last_week FROM runs "
            "WHERE job = 'weekly' AND status = 'accepted' GROUP BY run_id ORDER BY run_id DESC"
        )


def usual_weekly_budget(project: Project) -> float | None:
    with published_database(project) as database:
        by_market = "SELECT max(reference_budget / weeks) AS usual FROM latest_plans GROUP BY market"
        ((usual,),) = database.execute(f"SELECT sum(usual) FROM ({by_market})")
    return usual

"""The history of observations: staged first, accepted once valid, and never overwritten."""

from datetime import date

import pandas as pd

from mixplan.history import Stored
from mixplan.ingest.intake import Intake
from mixplan.warehouse.connection import Database

# A stored value ends when the run's weeks no longer have it, or the user has withdrawn it. Columns that the
# settings do not use, and weeks before `data.start`, stay for when they are wanted again.
REPLACE_OBSERVATIONS = """
    UPDATE observations AS old SET replaced_in_run_id = $1
    WHERE old.replaced_in_run_id IS NULL
        AND (
            old.week >= CAST($3 AS DATE[])[list_position($2, old.market)]
                AND (
                    old.variable IN (SELECT variable FROM run_variables WHERE run_id = $1)
                    OR old.week NOT IN (SELECT week FROM staged WHERE staged.market = old.market)
                )
            OR old.week >= $4 AND NOT list_contains(CAST($5 AS VARCHAR[]), old.market)
        )
        AND NOT EXISTS (
            SELECT 1 FROM staged AS new
            WHERE (new.market, new.week, new.variable) = (old.market, old.week, old.variable)
                AND new.value IS NOT DISTINCT FROM old.value AND new.level IS NOT DISTINCT FROM old.level
        )
"""

# The columns that the source has lacked since some run, and whose absence the user has accepted. That run must have
# added a week, since only then is a run held. Stored projects may have one that added none, such as a skipped run,
# and then the absence counts as accepted only once a run has been held.
STOPPED_VARIABLES = """
    WITH last_delivered AS (
        SELECT market, variable, coalesce(max(run_id) FILTER (delivered IS NOT FALSE), 0) AS run_id
        FROM run_variables GROUP BY ALL
    ), absences AS (
        SELECT market, variable, min(used.run_id) AS first_run_id, max(used.run_id) AS last_run_id
        FROM run_variables AS used JOIN last_delivered USING (market, variable)
        WHERE used.run_id > last_delivered.run_id GROUP BY ALL
    ), additions AS (
        SELECT market, variable, week, min(run_id) AS run_id FROM observations SEMI JOIN absences USING (market)
        GROUP BY ALL
    )
    SELECT market, variable FROM absences
    WHERE EXISTS (
        SELECT 1 FROM additions JOIN runs USING (run_id, market)
        WHERE market = absences.market AND run_id = first_run_id AND additions.variable IN (absences.variable, runs.kpi)
    ) OR EXISTS (
        SELECT 1 FROM runs
        WHERE runs.market = absences.market AND status = 'held' AND run_id BETWEEN first_run_id AND last_run_id
    )
"""


def stored_weeks(database: Database | None) -> dict[str, Stored]:
    if database is None:
        return {}
    rows = database.frame(
        "SELECT market, week, variable, value, level FROM observations WHERE replaced_in_run_id IS NULL"
    )
    absent = database.frame(STOPPED_VARIABLES)
    stored = {}
    for market, market_rows in rows.groupby("market"):
        numbers, levels = (
            market_rows.dropna(subset=name).pivot(index="week", columns="variable", values=name)
            for name in ("value", "level")
        )
        frame = numbers.join(levels.drop(columns=numbers.columns, errors="ignore").astype("str"), how="outer")
        stored[str(market)] = Stored(
            frame.rename_axis(columns=None), tuple(absent["variable"][absent["market"] == market])
        )
    return stored


def stage(database: Database, run_id: int, intake: Intake) -> None:
    """Keeps only the last run's rows, which stay for a look if they were refused."""
    rows = pd.concat([_long(merged.frame).assign(market=market) for market, merged in intake.merged.items()])
    with database.transaction():
        database.execute("DELETE FROM staged")
        database.connection.append(
            "staged", rows.assign(run_id=run_id, source=intake.source, source_hash=intake.digest), by_name=True
        )


def _long(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.rename_axis("\0")  # a name that no column has
    parts = {"value": frame.select_dtypes(float), "level": frame.select_dtypes(exclude=float)}
    long = [
        part.stack().dropna().rename_axis(["week", "variable"]).rename(name).reset_index()
        for name, part in parts.items()
    ]
    return pd.concat(long).astype({"value": float, "level": "str"})


def accept(database: Database, run_id: int, intake: Intake) -> int:
    """Move the valid markets' staged rows into the history. Returns how many values they restate or withdraw."""
    valid = {history.market: intake.merged[history.market] for history in intake.valid}
    variables = [
        {
            "market": history.market,
            "variable": name,
            "role": role,
            "delivered": name not in valid[history.market].absent,
        }
        for history in intake.valid
        for name, role in history.settings.roles
    ]
    refused = [problem.market for problem in [*intake.problems, *intake.holds]]
    consent = intake.consent
    forgotten_from = date.min if consent.replace_history else consent.withdraw_from or date.max
    with database.transaction():
        database.write("run_variables", pd.DataFrame(variables).assign(run_id=run_id))
        ((restated,),) = database.execute(
            REPLACE_OBSERVATIONS,
            run_id,
            list(valid),
            [merged.first_replaced.date() for merged in valid.values()],
            forgotten_from,
            refused,
        )
        arrived = database.frame(
            "SELECT run_id, market, week, variable, value, level FROM staged "
            "ANTI JOIN (SELECT * FROM observations WHERE replaced_in_run_id IS NULL) USING (market, week, variable) "
            "WHERE list_contains(?, market) ORDER BY ALL",
            list(valid),
        )
        database.write("observations", arrived)
    return int(restated)

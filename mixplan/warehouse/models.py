"""The stored models, as bytes by run and market. They are never published."""

from mixplan.schemas.problems import InputError
from mixplan.warehouse.connection import Database


class ModelStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, run_id: int, market: str, model: bytes) -> None:
        self._database.execute("INSERT INTO models VALUES (?, ?, ?)", run_id, market, model)

    def prune(self, kept_runs: int) -> None:
        """Keep each market's latest model, and its models of the last `kept_runs` accepted weekly runs."""
        self._database.execute(
            "DELETE FROM models WHERE (run_id, market) NOT IN (SELECT (run_id, market) FROM latest_runs) "
            "AND (run_id, market) NOT IN (SELECT (run_id, market) FROM runs WHERE job = 'weekly' "
            "AND status = 'accepted' QUALIFY row_number() OVER (PARTITION BY market ORDER BY run_id DESC) <= ?)",
            kept_runs,
        )

    def has(self, run_id: int, market: str) -> bool:
        return bool(self._database.execute("SELECT 1 FROM models WHERE run_id = ? AND market = ?", run_id, market))

    def get(self, run_id: int, market: str) -> bytes:
        found = self._database.execute("SELECT arrays FROM models WHERE run_id = ? AND market = ?", run_id, market)
        if not found:
            raise InputError(
                f"The model of run {run_id} is no longer stored, though its results are. `mixplan run` fits a new one."
            )
        ((model,),) = found
        return bytes(model)

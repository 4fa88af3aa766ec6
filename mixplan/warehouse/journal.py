"""One run's entry in `runs`: it opens, takes results, and either publishes whole or leaves no result behind."""

from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pandas as pd

from mixplan.history import History
from mixplan.project import Project
from mixplan.schemas.outcomes import Outcomes, fault_of
from mixplan.schemas.problems import ALL
from mixplan.warehouse.connection import Database
from mixplan.warehouse.database import discard_results
from mixplan.warehouse.snapshot import publish_snapshot
from mixplan.warehouse.standing import latest_models, verdicts


class Journal:
    def __init__(self, project: Project, database: Database, job: str, flow_run_id: str | None) -> None:
        self._project, self._database, settings = project, database, project.settings
        ((self.run_id,),) = database.execute("SELECT coalesce(max(run_id), 0) + 1 FROM runs")
        self.outcomes: Outcomes = {}  # until the run has ended
        self.has_published = False
        self._previous = latest_models(database) if job == "weekly" else {}
        self._weeks: dict[str, dict[str, pd.Timestamp]] = {}
        self._columns: dict[str, Any] = {
            "run_id": self.run_id,
            "job": job,
            "started_at": _now(),
            "settings": settings.essentials(),
            "version": version("mixplan"),
            "flow_run_id": flow_run_id,
            "kpi": settings.data.kpi,
            "kpi_type": settings.data.kpi_type,
        }
        database.write("runs", pd.DataFrame([self._columns | {"market": ALL, "status": "running", "message": ""}]))

    def record_source(self, names: str, digest: str) -> None:
        self._columns |= {"source": names, "source_hash": digest}

    def record_input(self, histories: list[History], fingerprint: str) -> None:
        self._columns["fingerprint"] = fingerprint
        for history in histories:
            self._weeks[history.market] = {"first_week": history.weeks[0], "last_week": history.weeks[-1]}

    def write(self, tables: Mapping[str, pd.DataFrame]) -> None:
        with self._database.transaction():
            for name, rows in tables.items():
                self._database.write(name, rows.assign(run_id=self.run_id))

    def publish(self, outcomes: Outcomes) -> None:
        rows = self._rows(outcomes)
        publish_snapshot(self._database, self._project, rows)
        self.has_published = True
        self._close(rows, outcomes)

    def give_up(self, outcomes: Outcomes) -> None:
        """Record why, and leave what was published as it was."""
        discard_results(self._database, self.run_id)
        self._close(self._rows(outcomes), outcomes)

    def _rows(self, outcomes: Outcomes) -> pd.DataFrame:
        columns = self._columns | {"finished_at": _now()}
        if fault_of(outcomes):
            columns["fingerprint"] = None  # so that the same input is tried again, and not skipped
        model_runs = {outcome.model_run_id for outcome in outcomes.values()}
        judged = {run_id: verdicts(self._database, run_id) if run_id else {} for run_id in model_runs}
        rows = [
            {
                **columns,
                **self._weeks.get(market, {}),
                "market": market,
                "status": str(outcome.status),
                "message": outcome.message,
                "model_run_id": outcome.model_run_id,
                "verdict": judged[outcome.model_run_id].get(market),
                "previous_run_id": self._previous.get(market),
            }
            for market, outcome in outcomes.items()
        ]
        return pd.DataFrame(rows)

    def _close(self, rows: pd.DataFrame, outcomes: Outcomes) -> None:
        with self._database.transaction():
            self._database.execute("DELETE FROM runs WHERE run_id = ?", self.run_id)
            self._database.write("runs", rows)
        self.outcomes = outcomes


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)

"""Announce how a run ended: one Prefect event for each status that its markets have."""

from pathlib import Path
from typing import Any

import pandas as pd
from prefect.events import emit_event

from mixplan.pipeline.run import Run
from mixplan.report.trust import worst
from mixplan.schemas.outcomes import statuses_of

MOST_MARKETS, MOST_CHARACTERS = 100, 2000  # in an event, whose size Prefect limits


def emit_events(config: str, job: str, run: Run | None, judged: pd.DataFrame | None, error: Exception | None) -> None:
    outcomes = run.journal.outcomes if run else {}
    markets = {
        status: [market for market, outcome in outcomes.items() if outcome.status == status]
        for status in sorted(statuses_of(outcomes, error))
    }
    resource = {"prefect.resource.id": f"mixplan.project.{Path(config).absolute().parent.name}"}
    message = str(error or "")[:MOST_CHARACTERS]
    for status, names in markets.items():
        payload = {"run_id": run and run.id, "markets": names[:MOST_MARKETS], "message": message}
        if judged is not None and len(rows := judged[judged["market"].isin(names)]):
            payload |= _verdict(rows)
        emit_event(f"mixplan.{job}.{status}", resource, payload=payload)


def _verdict(rows: pd.DataFrame) -> dict[str, Any]:
    """The worst of the markets' verdicts, with the reasons and evidence of the first market that has it."""
    first = rows[rows["verdict"] == worst(rows)].iloc[0]
    channels = rows[rows["market"] == first["market"]].dropna(subset="channel")
    return {
        "verdict": first["verdict"],
        "reasons": first["reasons"][:MOST_CHARACTERS].splitlines(),
        "next_step": first["next_step"],
        "evidence": dict(zip(channels["channel"], channels["evidence"], strict=True)),
        "verdicts": rows.groupby("market")["verdict"].first().head(MOST_MARKETS).to_dict(),
        "is_stale": bool(rows["is_stale"].any()),
    }

"""Real brands: how well business as usual foresees their spend, and the weekly run on each."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from benchmarks.common import main, project, reference, settings, show
from mixplan.deployments.server import prefect_server
from mixplan.history import QUARTER, YEAR, History
from mixplan.planning.reference import forecast_reference
from mixplan.project import Project
lazy from mixplan.flows.weekly import weekly  # which must not import Prefect before its server has started

Forecaster = Callable[[History], np.ndarray]  # next quarter's totals, [paid channel]
FORECASTERS: dict[str, Forecaster] = {
    "Business as usual": lambda history: forecast_reference(history, 0, QUARTER).sum(1),
    "The last year's mean": lambda history: QUARTER * history.spend[:, -YEAR:].mean(1),
    "The last 8 weeks' mean": lambda history: QUARTER * history.spend[:, -8:].mean(1),
}


def read_brand(path: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Its weeks without the planted channel, and its settings under [data]."""
    frame = pd.read_csv(path, parse_dates=["date"])
    paid = [name for name in frame if name.endswith("_spend") and name != "planted_spend"]
    country = json.loads(path.with_suffix(".json").read_text())["country"]
    data = {"date": "date", "kpi": "revenue", "paid": paid, "context": ["discount_rate"]}
    data |= {"country": country} if country else {}
    return frame[["date", "revenue", *paid, "discount_rate"]], data


def score_reference() -> None:
    brands = map(read_brand, sorted(reference("brands").glob("*.csv")))
    histories = [History("all", frame.set_index("date"), settings(data)) for frame, data in brands]
    rows = []
    for name, forecast in FORECASTERS.items():
        errors, moves = [], []
        for history in histories:
            ends = len(history.weeks) - QUARTER - np.arange(YEAR)
            totals = np.array([forecast(history.head(end)) for end in ends])
            actual = np.array([history.spend[:, end : end + QUARTER].sum(1) for end in ends])
            errors.append(np.abs(totals - actual).sum(1) / actual.sum(1))
            moves.append(np.abs(np.diff(totals, axis=0)).sum(1) / totals[1:].sum(1))
        last_quarters = np.array(errors)[:, : 3 * QUARTER : QUARTER]
        medians = {"Last three quarters": last_quarters, "From each of 52 weeks": errors, "A week's move": moves}
        rows.append({"Forecast": name, **{title: np.median(values) for title, values in medians.items()}})
    show(f"Misplaced share of next quarter's spend in {len(histories)} brands, at the median", rows)


def run_brands() -> None:
    """The flow of `mixplan run`, with one Prefect server for all brands."""
    brands = {path.stem: read_brand(path) for path in sorted(reference("brands").glob("*.csv"))}
    with prefect_server(Project.load(project(*next(iter(brands.values()))))) as wait_for_server:
        wait_for_server()
        show(
            "The default plan of each brand", [{"Brand": name, **_run_brand(*brand)} for name, brand in brands.items()]
        )


def _run_brand(frame: pd.DataFrame, data: dict[str, Any]) -> dict[str, Any]:
    weekly(config=str(config := project(frame, data)))
    with duckdb.connect(config.parent / "published" / "mixplan.duckdb", read_only=True) as database:
        plan = database.execute("SELECT channel, spend, verdict FROM latest_plan_channels").df().set_index("channel")
    last_quarter = frame[plan.index].tail(QUARTER).sum()
    return {
        "Verdict": plan["verdict"].iloc[0],
        "Budget over last quarter's": plan["spend"].sum() / last_quarter.sum(),
        "Share on stopped channels": plan["spend"][last_quarter == 0].sum() / plan["spend"].sum(),
    }


if __name__ == "__main__":
    main(score_reference, run_brands)

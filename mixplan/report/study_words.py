"""Backtests and carry-over discovery in sentences, by heading."""

import pandas as pd

from mixplan.schemas.problems import ALL
from mixplan.words import count

MOST_MARKETS = 20


def backtest(scores: pd.Series) -> str:
    naive = f", against {scores['naive_wmape']:.1%} for repeating last year" if pd.notna(scores["naive_wmape"]) else ""
    return (
        f"Forecasts of {count(scores['weeks'], 'unseen week')} miss by {scores['wmape']:.1%}{naive}. "
        f"The 90% interval holds {scores['coverage']:.0%} of them."
    )


def backtests(rows: pd.DataFrame) -> dict[str, str]:
    return {_heading("Backtest", row): backtest(row) for _, row in rows.head(MOST_MARKETS).iterrows()}


def carryover(rows: pd.DataFrame) -> dict[str, str]:
    return {
        _heading(f"Carry-over of {row['channel']}", row): row["advice"] for _, row in rows.head(MOST_MARKETS).iterrows()
    }


def _heading(subject: str, row: pd.Series) -> str:
    return subject if row["market"] == ALL else f"{subject} in {row['market']}"

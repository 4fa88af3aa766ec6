"""A plan's exact numbers: the weekly table, and the data from which the page copies it and tries other splits."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from mixplan.history import QUARTER
from mixplan.report.story import Story
from mixplan.schemas.problems import ALL


@dataclass(frozen=True, eq=False)
class Block:
    """Up to a quarter of the plan, which is as many weeks as a page is wide. Rows are channels."""

    spend: pd.DataFrame
    is_beyond_seen: pd.DataFrame


def blocks(story: Story) -> list[Block]:
    spend, beyond = (_by_channel_and_week(story, name) for name in ("spend", "beyond_seen"))
    quarters = [slice(first, first + QUARTER) for first in range(0, spend.shape[1], QUARTER)]
    return [Block(spend.iloc[:, weeks], beyond.iloc[:, weeks]) for weeks in quarters]


def can_try_splits(story: Story) -> bool:
    """Curves are stored by market, and are worth no more than their model."""
    return bool(story.market) and not story.is_distrusted and len(story.tables["plan_curves"]) > 0


def data(story: Story) -> dict[str, Any]:
    look, spend = story.look, _by_channel_and_week(story, "spend")
    usual = _by_channel_and_week(story, "reference_spend")
    curves = dict([*story.tables["plan_curves"].groupby("channel")]) if can_try_splits(story) else {}
    channels = [
        {
            "label": label,
            "name": look.column_of(label),
            "spend": spend.loc[label].round(2).tolist(),
            "usual": usual.loc[label].round(2).tolist(),
            "curve": curves[label].sort_values("step")[["spend", "response"]].to_numpy().tolist()
            if label in curves
            else [],
        }
        for label in spend.index
    ]
    return {
        "scenario": story.scenario,
        "market": None if story.market == ALL else story.market,
        "weeks": [f"{week:%Y-%m-%d}" for week in spend.columns],
        "channels": channels,
        "currency": look.symbol,
        "kpiCurrency": look.symbol if look.kpi_is_revenue else "",
    }


def _by_channel_and_week(story: Story, name: str) -> pd.DataFrame:
    rows = story.look.ranked(story.tables["allocations"])
    return (
        rows.pivot(index="channel", columns="week", values=name).loc[rows["channel"].unique()].astype(float).fillna(0)
    )

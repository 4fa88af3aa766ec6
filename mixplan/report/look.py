"""What all pages and charts of a project share: its channels' labels and colours, and how its amounts are written."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mixplan.report.shown import as_costs, labelled
from mixplan.words import amount, rounded

Tables = Mapping[str, pd.DataFrame]

# Paul Tol's muted scheme, which readers with any kind of colour blindness can tell apart.
PALETTE = ("#332288", "#CC6677", "#117733", "#DDCC77", "#88CCEE", "#882255", "#44AA99", "#999933", "#AA4499")
SMALL_CHANNEL, INK, GREY, MUTED = "#9AA5B1", "#1F2933", "#7B8794", "#52606D"
OTHERS = "(other channels)"
COST_AXIS = 3  # times a high cost among the channels


@dataclass(frozen=True)
class Look:
    kpi: str
    kpi_is_revenue: bool
    roi_is_money: bool
    symbol: str  # of the currency, or empty
    labels: dict[str, str]  # by column, of the channels that have one
    channels: list[str]  # by their labels: paid ones by their spend, then organic ones
    national: list[str]

    @classmethod
    def of(cls, tables: Tables, settings: Mapping[str, Any]) -> Look:
        """`settings` are as a run stores them."""
        data, by_channel = settings["data"], settings.get("channels", {})
        spend = tables["channel_roi"].groupby("channel")["spend"].sum().sort_values(ascending=False, kind="stable")
        labels = {name: channel["label"] for name, channel in by_channel.items() if channel.get("label")}
        is_revenue, symbol = data.get("kpi_type", "revenue") == "revenue", data.get("currency") or ""
        return cls(
            kpi=data["kpi"],
            kpi_is_revenue=is_revenue,
            roi_is_money=is_revenue or bool(data.get("value_per_conversion")),
            symbol=symbol + ("\N{NO-BREAK SPACE}" if symbol[-1:].isalpha() else ""),
            labels=labels,
            channels=[labels.get(name, name) for name in (*spend.index, *data.get("organic", ()))],
            national=[labels.get(name, name) for name, channel in by_channel.items() if channel.get("national")],
        )

    def shown(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Every table passes through here before it is worded or drawn."""
        return labelled(rows if self.roi_is_money else as_costs(rows), self.labels)

    def column_of(self, label: str) -> str:
        return next((name for name, other in self.labels.items() if other == label), label)

    @property
    def roi(self) -> str:
        return "ROI" if self.roi_is_money else "Cost per conversion"

    def money(self, value: float) -> str:
        return self._with_symbol(amount(value))

    def about(self, money: float, signed: bool = False) -> str:
        return self._with_symbol(rounded(money, signed))

    def of_kpi(self, value: float, signed: bool = False) -> str:
        """An estimate. Conversions are whole."""
        if self.kpi_is_revenue:
            return self.about(value, signed)
        return rounded(value, signed) if abs(value) >= 100 else amount(float(np.round(value)) + 0, signed)

    def exact_kpi(self, value: float) -> str:
        return self.money(value) if self.kpi_is_revenue else amount(float(np.round(value)))

    def of_roi(self, value: float) -> str:
        return rounded(value) if self.roi_is_money else self.about(value)

    def roi_scale(self, rows: pd.DataFrame) -> dict[str, Any]:
        """A channel that may do nothing has no highest cost, so an axis of costs stops short of it."""
        edge = COST_AXIS * rows["roi"].quantile(0.9)
        return {"domainMax": edge, "clamp": True} if not self.roi_is_money and rows["roi_high"].max() > edge else {}

    def _with_symbol(self, number: str) -> str:
        return re.sub(r"(?=\d)", lambda _: self.symbol, number, count=1)

    @property
    def colours(self) -> dict[str, str]:
        """More hues than these could not be told apart, so small channels share one and are known by their labels."""
        return dict.fromkeys([*self.channels, OTHERS], SMALL_CHANNEL) | dict(zip(self.channels, PALETTE, strict=False))

    def colour(self, shown: pd.Series | None = None) -> dict[str, Any]:
        """The encoding of the field `channel`, with a legend of the names that are `shown`."""
        colours = {name: colour for name, colour in self.colours.items() if shown is None or name in set(shown)}
        scale = {"domain": [*colours], "range": [*colours.values()]}
        return {"field": "channel", "type": "nominal", "scale": scale, "title": None} | (
            {"legend": None} if shown is None else {}
        )

    def ranked(self, rows: pd.DataFrame) -> pd.DataFrame:
        """In the channels' order, with that `rank`."""
        ranks = {name: rank for rank, name in enumerate(self.colours)}
        return rows.assign(rank=rows["channel"].map(ranks)).sort_values("rank", kind="stable")

    def stacked(self, rows: pd.DataFrame, by: str, value: str) -> pd.DataFrame:
        """With the channels that share a colour added up."""
        channel = rows["channel"].where(rows["channel"].isin(self.channels[: len(PALETTE)]), OTHERS)
        return self.ranked(rows.groupby([rows[by], channel], sort=False)[value].sum().reset_index())

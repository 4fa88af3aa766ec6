"""The few Vega-Lite patterns that the charts are built from. Users' names appear in data only, never in code."""

import json
import re
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import pandas as pd
import vl_convert

from mixplan.report.look import INK, MUTED

Spec = dict[str, Any]

WIDTH = 640
AMOUNT = "abs(datum.value) >= 1000 ? replace(format(datum.value, '~s'), 'G', 'B') : format(datum.value, '~g')"
LABELS = {"labelColor": INK, "labelFontSize": 13, "labelLimit": 0, "titleColor": MUTED, "titleFontWeight": "normal"}
NAME_WIDTH, LINE_HEIGHT = 24, 15  # characters, and pixels
EXACT = ("spend", "reference_spend", "budget", "actual")  # as against estimates, which bear three figures
CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "text": {"fontSize": 12},
    "axis": LABELS | {"gridColor": "#EDF0F2", "domainColor": "#CBD2D9", "tickColor": "#CBD2D9", "titleFontSize": 13},
    "axisTemporal": {"grid": False, "tickCount": 6, "labelOverlap": True, "labelSeparation": 8},
    "axisQuantitative": {"tickCount": 4, "labelOverlap": True, "labelSeparation": 6},
    "axisBand": {"ticks": False, "domain": False, "labelPadding": 6},
    "legend": LABELS | {"orient": "bottom", "columns": 2, "symbolOpacity": 1},
    "header": {"labelColor": INK, "labelFontSize": 13, "labelFontWeight": "bold", "labelAnchor": "start"},
}


@dataclass(frozen=True, eq=False)
class Figure:
    title: str
    caption: str
    spec: Spec

    def svg(self) -> str:
        """With room at its edges, since the reader's font may be wider than the one that it is measured in."""
        return vl_convert.vegalite_to_svg(self.spec | {"padding": 24}, allowed_base_urls=[])

    def _repr_svg_(self) -> str:
        return self.svg()


def chart(rows: pd.DataFrame, *layers: Spec, step: int = 0, **shared: Spec) -> Spec:
    """With a `step`, it is that tall for each name on its y axis."""
    height = 260
    if step:
        shown = rows[shared["y"]["field"]].drop_duplicates()
        height = max(step, _most_lines(shown) * LINE_HEIGHT + 8) * len(shown)
    return _top(rows) | {"width": WIDTH, "height": height, "layer": _with_shared_titles(layers), "encoding": shared}


def panels(rows: pd.DataFrame, by: str, *layers: Spec, width: int = 200, own_scales: str = "xy") -> Spec:
    """A small chart for each value of `by`, in the order of `rank`."""
    # Every heading gets as many lines, or the panels of a row would not line up with their shared axis.
    lines = wrapped("datum.value", NAME_WIDTH)
    blank = f"pad('', {_most_lines(rows[by].unique())} - length({lines}), '\\n')"
    heading = f"split({blank} + join({lines}, '\\n'), '\\n')"
    return _top(rows) | {
        "facet": {
            "field": by,
            "type": "nominal",
            "title": None,
            "sort": {"field": "rank", "op": "min"},
            "header": {"labelExpr": heading, "labelLimit": 0},
        },
        "columns": max(1, WIDTH // width),
        "spec": {"width": width, "height": 130, "layer": _with_shared_titles(layers)},
        "resolve": {"scale": dict.fromkeys(own_scales, "independent")},
    }


def _with_shared_titles(layers: Sequence[Spec]) -> list[Spec]:
    """Layers share their axes, and one that gives an axis no title would hide that of another."""
    titled = deepcopy([*layers])
    for axis in "xy":
        fields = [found for one in titled if "field" in (found := one["encoding"].get(axis) or {})]
        title = next((field["title"] for field in fields if field.get("title")), None)
        for field in fields:
            field["title"] = title
    return titled


def _top(rows: pd.DataFrame) -> Spec:
    """Dates go as local midnights, so that no time zone moves them to another day."""
    days = {name: rows[name].dt.strftime("%Y-%m-%dT00:00") for name in rows.select_dtypes("datetime")}
    numbers = {name: rows[name].map(lambda value: float(f"{value:.7g}")) for name in rows.select_dtypes(float)}
    values = rows.assign(**days, **numbers).to_json(orient="records", double_precision=15)
    return {"data": {"values": json.loads(values)}, "config": CONFIG}


def layer(mark: str | Spec, only: str | None = None, /, **encoding: Any) -> Spec:
    """`only` keeps the rows in which that field has a value."""
    return {"mark": mark, "encoding": encoding} | (
        {"transform": [{"filter": f"isValid(datum.{only})"}]} if only else {}
    )


def number(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, "axis": {"labelExpr": AMOUNT}} | more


def week(field: str = "week", **more: Any) -> Spec:
    return {"field": field, "type": "temporal", "title": None} | more


def names(field: str) -> Spec:
    """In the order of the rows."""
    lines = wrapped("datum.value", NAME_WIDTH)
    centred = {"expr": f"(1 - length({lines})) * {LINE_HEIGHT / 2}"}
    axis = {"labelExpr": lines, "labelOffset": centred, "labelLineHeight": LINE_HEIGHT, "maxExtent": 400}
    return {"field": field, "type": "nominal", "title": None, "sort": None, "axis": axis}


def whole_numbers(field: str, rows: pd.DataFrame, title: str | None = None) -> Spec:
    """With a few ticks that are all whole, so that no two read alike."""
    first, last = int(rows[field].min()), int(rows[field].max())
    ticks = [*range(first, last + 1, max(1, -(-(last - first) // 4)))]
    return number(field, title, scale={"zero": False, "nice": False}, axis={"values": ticks, "format": "d"})


def channel_legend(colour: Spec) -> Spec:
    return colour | {"legend": {"labelExpr": wrapped("datum.value", 36), "rowPadding": 5}}


def wrapped(text: str, width: int) -> str:
    """An expression that breaks a name into lines, between its words where it can. No name is ever cut short."""
    return f"split(trim(replace(toString({text}), regexp('({_line(width)})', 'g'), '$1\\n')), '\\n')"


def _most_lines(names: Iterable[object]) -> int:
    return max((len(re.findall(_line(NAME_WIDTH), str(name))) for name in names), default=1)


def _line(width: int) -> str:
    return f".{{1,{width}}}$|.{{1,{width}}}[ _/-]|.{{{width}}}"


def band(x: Spec, field: str, colour: Spec, opacity: float = 0.18, **scale: Any) -> Spec:
    mark = {"type": "area", "opacity": opacity}
    return layer(
        mark, f"{field}_low", x=x, y=number(f"{field}_low", **scale), y2={"field": f"{field}_high"}, color=colour
    )


def line(x: Spec, field: str, colour: Spec, title: str | None = None, **mark: Any) -> Spec:
    return layer({"type": "line", "strokeWidth": 2} | mark, field, x=x, y=number(field, title), color=colour)


def hover(x: Spec, field: str, tooltip: list[Spec]) -> Spec:
    """Unseen points that give a thin line something to point at."""
    return layer({"type": "circle", "size": 150, "opacity": 0}, field, x=x, y=number(field), tooltip=tooltip)


def whiskers(field: str, title: str, colour: Spec, tooltip: list[Spec], **scale: Any) -> list[Spec]:
    """A dot at `field`, and its interval."""
    span = {"x": number(f"{field}_low", title, scale={"zero": True, **scale}), "x2": {"field": f"{field}_high"}}
    return [
        layer({"type": "rule", "strokeWidth": 5, "opacity": 0.55}, **span, color=colour, tooltip=tooltip),
        layer({"type": "circle", "size": 150, "opacity": 1}, x=number(field, title), color=colour, tooltip=tooltip),
    ]


def tips(label: str, **numbers: str) -> list[Spec]:
    first = (
        week(label, title="Week", format="%-d %b %Y") if "week" in label else {"field": label, "title": label.title()}
    )
    formats = {field: ",.0f" if field in EXACT else ",.3~r" for field in numbers}
    return [first, *({"field": field, "title": title, "format": formats[field]} for field, title in numbers.items())]


def with_interval(field: str, title: str) -> dict[str, str]:
    return {field: title, f"{field}_low": "90% interval from", f"{field}_high": "to"}

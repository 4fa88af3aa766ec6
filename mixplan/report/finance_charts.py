"""Charts of ROI over time, and of why the KPI moved."""

import pandas as pd

from mixplan.report import finance_tables
from mixplan.report.look import GREY, INK, Look, Tables
from mixplan.report.vega import Figure, chart, layer, names, number, panels, tips, with_interval

RECENT_QUARTERS = 12
MOST_STEPS = 22
UP, DOWN, TOTAL = "#117733", "#BA2525", "#52606D"


def roi_by_quarter(tables: Tables, look: Look) -> Figure | None:
    rows = tables["period_roi"].query("period_type == 'quarter'").dropna(subset="roi")
    rows = rows[rows["period"].isin(sorted(set(rows["period"]))[-RECENT_QUARTERS:])]
    if rows.empty:
        return None
    rows = look.ranked(rows.sort_values("period").filter(regex="^period$|channel|roi"))
    x = {"field": "period", "type": "ordinal", "title": None, "axis": {"labelOverlap": True, "labelAngle": -45}}
    tooltip = tips("period", **with_interval("roi", look.roi))
    marks = [
        layer(
            {"type": "rule", "strokeWidth": 4, "opacity": 0.45},
            x=x,
            y=number("roi_low", scale=look.roi_scale(rows)),
            y2={"field": "roi_high"},
            color=look.colour(),
        ),
        layer({"type": "circle", "size": 50, "opacity": 1}, x=x, y=number("roi"), color=look.colour(), tooltip=tooltip),
    ]
    caption = f"With 90% intervals. {finance_tables.CARRY_OVER_RULE}"
    if "break_even_roi" in rows.dropna(axis=1):
        marks.append(layer({"type": "rule", "color": GREY, "strokeDash": [4, 3]}, y=number("break_even_roi")))
        caption += f" {'Above' if look.roi_is_money else 'Below'} the dashed line, a channel makes a profit."
    return Figure(f"{look.roi} by quarter", caption, panels(rows, "channel", *marks, width=260, own_scales="y"))


def last_quarter_explained(tables: Tables, look: Look) -> Figure | None:
    return _latest_waterfall(tables["due_to"], r"-Q\d$", look)


def last_year_explained(tables: Tables, look: Look) -> Figure | None:
    return _latest_waterfall(tables["due_to"], r"\d{4}$", look)


def _latest_waterfall(rows: pd.DataFrame, pattern: str, look: Look) -> Figure | None:
    """Against a year earlier, if the data have that."""
    rows = rows[rows["period"].str.contains(pattern)]
    rows = rows[rows["period"] == rows["period"].max()]
    return waterfall(rows[rows["against"] == rows["against"].min()], look) if len(rows) else None


def waterfall(changes: pd.DataFrame, look: Look) -> Figure:
    """Of one comparison's rows."""
    rows = finance_tables.steps(changes)[["label", "kpi_change", "kpi_change_low", "kpi_change_high"]].reset_index(
        drop=True
    )
    is_small = rows["kpi_change"].abs().rank(ascending=False, method="first") > MOST_STEPS
    rest = [{"label": "(all else)", "kpi_change": rows["kpi_change"][is_small].sum()}] if is_small.any() else []
    rows = pd.concat(
        [rows[~is_small], pd.DataFrame([*rest, {"label": "(whole change)", "kpi_change": rows["kpi_change"].sum()}])],
        ignore_index=True,
    )
    is_total = rows.index == len(rows) - 1
    start = (rows["kpi_change"].cumsum() - rows["kpi_change"]).mask(is_total, 0)
    rows = rows.assign(
        start=start,
        end=start + rows["kpi_change"],
        least=start + rows["kpi_change_low"],
        most=start + rows["kpi_change_high"],
        colour=rows["kpi_change"].gt(0).map({True: UP, False: DOWN}).mask(is_total, TOTAL),
        text=rows["kpi_change"].map(lambda change: look.of_kpi(change, signed=True)),
    )
    rows["right"] = rows[["start", "end", "most"]].max(axis=1)
    bars = layer(
        {"type": "bar", "opacity": 0.8},
        x=number("start", look.kpi),
        x2={"field": "end"},
        color={"field": "colour", "type": "nominal", "scale": None},
        tooltip=tips("label", **with_interval("kpi_change", "Change")),
    )
    whiskers = layer({"type": "rule", "color": INK}, "least", x=number("least", look.kpi), x2={"field": "most"})
    labels = layer({"type": "text", "align": "left", "dx": 4}, x=number("right", look.kpi), text={"field": "text"})
    title = f"{changes['period'].iloc[0]} against {changes['against'].iloc[0]}"
    caption = f"{finance_tables.change_in_words(changes, look)} Thin lines are 90% intervals."
    spec = chart(rows, bars, whiskers, labels, step=22, y=names("label"))
    return Figure(title, caption, spec | {"padding": {"left": 5, "right": 40}})  # for the labels beside the bars

"""Charts of the data, before any fit."""

import pandas as pd

from mixplan.report.data_review import DataReview
from mixplan.report.look import INK
from mixplan.report.vega import Figure, chart, hover, layer, line, names, number, panels, tips, week
from mixplan.variation import activity

BLUE, RED = "#2F6FAD", "#BA2525"
MOST_COMPARED = 25  # columns, beyond which only those that move most with another are shown


def series(review: DataReview) -> Figure:
    rows = review.series[["column", "rank", "week", "value", "is_stray"]]
    shown = {"condition": {"test": "datum.is_stray", "value": 1}, "value": 0}
    dots = layer({"type": "circle", "size": 70, "color": RED}, x=week(), y=number("value"), opacity=shown)
    values = line(week(), "value", {"value": INK}, strokeWidth=1.2)
    spec = panels(rows, "column", values, dots, hover(week(), "value", tips("week", value="Value")), width=260)
    return Figure("Each series", "A red dot is a value that lies far from its column's trend and season.", spec)


def unit_costs(review: DataReview) -> Figure | None:
    if (rows := review.unit_costs).empty:
        return None
    dots = layer(
        {"type": "circle", "size": 18, "color": BLUE},
        "cost",
        x=week(),
        y=number("cost"),
        tooltip=tips("week", cost="Cost"),
    )
    caption = "Spend for a thousand units of exposure. A step may be a new price, or a change in how they are counted."
    return Figure("Cost per unit", caption, panels(rows, "channel", dots, width=260))


def together(review: DataReview) -> Figure:
    history = review.history
    others = history.frame[[history.settings.data.kpi, *history.settings.context]].select_dtypes(float)
    likeness = pd.concat([activity(history), others[history.fitted]], axis=1).corr().fillna(0)
    strongest = likeness.abs().apply(lambda values: values.drop(values.name).max()).nlargest(MOST_COMPARED).index
    shown = [name for name in likeness if name in strongest]
    rows = likeness.loc[shown, shown].stack().rename_axis(["column", "other"]).reset_index(name="correlation")
    scale = {"domain": [-1, 0, 1], "range": [RED, "white", BLUE], "interpolate": "rgb"}
    cells = layer(
        {"type": "rect", "opacity": 0.7},
        color={"field": "correlation", "type": "quantitative", "scale": scale, "legend": None},
        tooltip=[*tips("column"), *tips("other", correlation="Correlation")],
    )
    labels = layer({"type": "text", "fontSize": 10, "color": INK}, text={"field": "correlation", "format": ".2f"})
    spec = chart(rows, cells, labels, step=28, x=names("other") | {"axis": {"labelAngle": -40}}, y=names("column"))
    caption = "Correlations over the weeks. Near 1 or -1, a model cannot tell two causes apart."
    return Figure("What moves together", caption, spec)


def draw_data(review: DataReview) -> dict[str, Figure]:
    return {draw.__name__: figure for draw in (together, unit_costs, series) if (figure := draw(review))}

"""Charts of what the model found."""

from textwrap import shorten

import pandas as pd

from mixplan.report import study_words
from mixplan.report.look import GREY, INK, Look, Tables
from mixplan.report.vega import (
    Figure,
    Spec,
    band,
    channel_legend,
    chart,
    hover,
    layer,
    line,
    names,
    number,
    panels,
    tips,
    week,
    whiskers,
    whole_numbers,
    with_interval,
)

ROI = ["channel", "roi", "roi_low", "roi_high"]
MODEL = {"value": "#2F6FAD"}  # no channel has this colour
METHODS = {"linear": "Linear", "conv1d": "Convolution", "free_form": "Free form", "parametric": "Parametric"}


def roi(tables: Tables, look: Look) -> Figure | None:
    rows = tables["channel_roi"][ROI].dropna(subset="roi").sort_values("roi", ascending=not look.roi_is_money)
    if rows.empty:
        return None
    rows["roi_high"] = rows["roi_high"].fillna(rows[["roi", "roi_high"]].max(axis=None))  # a cost without a limit
    dots = whiskers(
        "roi", look.roi, look.colour(), tips("channel", **with_interval("roi", look.roi)), **look.roi_scale(rows)
    )
    label = {"type": "text", "dy": -13, "color": INK}
    dots.append(layer(label, x=number("roi", look.roi), text={"field": "label"}))
    even = layer({"type": "rule", "color": GREY, "strokeDash": [4, 3]}, x={"datum": 1}, y=None)
    caption = "Over all fitted weeks, with 90% intervals."
    caption += " At the dashed line, a channel brings in as much as it costs." * look.roi_is_money
    caption += " A bar that reaches the edge goes on beyond it." if look.roi_scale(rows) else ""
    rows["label"] = rows["roi"].map(look.of_roi)
    spec = chart(rows, *[even] * look.roi_is_money, *dots, step=36, y=names("channel"))
    return Figure(f"{look.roi} by channel", caption, spec)


def shares(tables: Tables, look: Look) -> Figure:
    totals = tables["channel_roi"].set_index("channel")[["spend", "contribution"]]
    totals = (totals / totals.sum()).set_axis(["Spend", "Effect"], axis=1).reset_index()
    kind = {"field": "of", "title": None, "sort": ["Spend", "Effect"]}
    bars = layer(
        "bar",
        x=number("share", "Share", axis={"format": "%"}),
        yOffset=kind,
        color=look.colour(),
        opacity=kind | {"scale": {"domain": ["Spend", "Effect"], "range": [0.35, 1]}, "legend": None},
        tooltip=[*tips("channel"), {"field": "of", "title": "Of"}, {"field": "share", "format": ".1%"}],
    )
    rows = look.ranked(totals.melt("channel", var_name="of", value_name="share"))
    spec = chart(rows, bars, step=34, y=names("channel"))
    caption = "Pale bars are spend, and solid bars effect. A longer solid bar marks a better than average channel."
    return Figure("Share of spend against share of effect", caption, spec)


def effectiveness(tables: Tables, look: Look) -> Figure:
    rows = look.ranked(tables["effectiveness"].filter(regex="channel|week|effectiveness"))
    x = _weeks_of_panel(rows)
    spec = panels(
        rows,
        "channel",
        band(x, "effectiveness", look.colour()),
        line(x, "effectiveness", look.colour()),
        hover(x, "effectiveness", tips("week", **with_interval("effectiveness", "Effectiveness"))),
        own_scales="x",
    )
    caption = "What the same exposure brought in each week, over the channel's mean. Plans use the last week's."
    return Figure("Effectiveness over time", caption, spec)


def contributions(tables: Tables, look: Look) -> Figure:
    media = tables["contributions"].query("kind in ('paid', 'organic')").rename(columns={"component": "channel"})
    rows = look.stacked(media, "week", "contribution")
    areas = layer(
        "area",
        x=week(),
        y=number("contribution", look.kpi),
        color=channel_legend(look.colour(rows["channel"])),
        order={"field": "rank"},
        tooltip=[*tips("week"), *tips("channel", contribution="Contribution")],
    )
    return Figure("What media brought each week", "On top of the baseline.", chart(rows, areas))


def waterfall(tables: Tables, look: Look) -> Figure:
    parts = tables["contributions"]
    is_media = parts["kind"].isin(["paid", "organic"])
    media = parts[is_media].groupby("component")["contribution"].sum().sort_values(ascending=False)
    steps = pd.concat([pd.Series({"(baseline)": parts["contribution"][~is_media].sum()}), media])
    rows = pd.DataFrame({"channel": steps.index, "contribution": steps, "end": steps.cumsum()})
    rows.loc["(total)"] = ["(total)", steps.sum(), steps.sum()]
    rows["start"] = rows["end"] - rows["contribution"]
    rows["colour"] = rows["channel"].map(look.colours).fillna("#CBD2D9")
    rows["label"] = (rows["contribution"] / (steps.sum() or 1)).map("{:.1%}".format)
    bars = layer(
        "bar",
        x=number("start", look.kpi),
        x2={"field": "end"},
        color={"field": "colour", "type": "nominal", "scale": None},
        tooltip=tips("channel", contribution="Contribution"),
    )
    labels = layer({"type": "text", "align": "left", "dx": 4}, x=number("end", look.kpi), text={"field": "label"})
    caption = "Over all fitted weeks. The baseline is what would remain without media."
    return Figure("From baseline to total", caption, chart(rows, bars, labels, step=26, y=names("channel")))


def baseline(tables: Tables, look: Look) -> Figure:
    parts = tables["contributions"].query("kind == 'baseline'")
    rank = parts["component"].map({"trend": 0, "season": 1, "holidays": 2, "demand": 3})
    rows = parts.filter(regex="week|component|contribution").assign(rank=rank)
    rows = rows[rows.groupby("component")["contribution"].transform("any")]
    x = _weeks_of_panel(rows)
    spec = panels(
        rows,
        "component",
        band(x, "contribution", {"value": GREY}, 0.25, scale={"zero": False}),
        line(x, "contribution", {"value": INK}, strokeWidth=1.2),
        hover(x, "contribution", tips("week", **with_interval("contribution", "Contribution"))),
        width=260,
    )
    caption = "As estimated together with media, with 90% intervals."
    if "demand" in set(rows["component"]):
        caption += " Demand is the part of the KPI that spend may have followed, and not caused."
    return Figure("Trend, season and holidays", caption, spec)


def _weeks_of_panel(rows: pd.DataFrame) -> Spec:
    return week(axis={"tickCount": "year"}) if rows["week"].nunique() > 100 else week()


def fit(tables: Tables, look: Look) -> Figure:
    past = tables["fitted_kpi"].filter(regex="week|actual|fitted")
    ahead = tables.get("forecasts", pd.DataFrame())
    rows = pd.concat([past, ahead.filter(regex="week|predicted")])
    layers = _against_actual("fitted", "Model", look)
    caption = "Dots are the data. The line is the model, with its 90% interval."
    if len(ahead):
        forecast = tips("week", **with_interval("predicted", "Forecast"))
        layers += [band(week(), "predicted", MODEL), line(week(), "predicted", MODEL, strokeDash=[4, 2])]
        layers.append(hover(week(), "predicted", forecast))
        assumed = shorten(ahead["assumptions"].iloc[0], 220, placeholder=" and more, as the table of forecasts says")
        caption += f" Its dashed end is the forecast under the plan, which assumes: {assumed}."
    return Figure("Fit and forecast", caption, chart(rows, *layers))


def backtest(tables: Tables, look: Look) -> Figure:
    rows, scores = tables["backtest_weeks"].filter(regex="week|actual|predicted"), tables["backtests"].iloc[0]
    caption = study_words.backtest(scores)
    return Figure("Backtest", caption, chart(rows, *_against_actual("predicted", "Forecast", look)))


def _against_actual(field: str, title: str, look: Look) -> list[Spec]:
    tooltip = tips("week", actual="Actual", **with_interval(field, title))
    dots = {"type": "circle", "size": 14, "color": INK, "opacity": 0.8}
    return [
        band(week(), field, MODEL, scale={"zero": False}),
        line(week(title="Week"), field, MODEL, look.kpi, strokeWidth=1.4),
        layer(dots, "actual", x=week(), y=number("actual")),
        hover(week(), "actual", tooltip),
    ]


def carryover(tables: Tables, look: Look) -> Figure:
    rows = look.ranked(tables["adstock_weights"].filter(regex="channel|lag|weight"))
    rows[["weight", "weight_low", "weight_high"]] *= 100
    x = whole_numbers("lag", rows, "Weeks after the spend")
    spec = panels(
        rows,
        "channel",
        band(x, "weight", look.colour()),
        line(x, "weight", look.colour(), "% of the effect"),
        hover(x, "weight", tips("lag", **with_interval("weight", "Percent"))),
        own_scales="x",
    )
    return Figure(
        "Carry-over by channel", "The percentage of the effect that comes so many weeks after the spend.", spec
    )


def discovered_carryover(tables: Tables, look: Look) -> Figure:
    rows = look.ranked(tables["carryover_kernels"].filter(regex="channel|method|lag|weight"))
    rows["method"] = rows["method"].map(METHODS)
    x, method = whole_numbers("lag", rows, "Weeks after the spend"), {"field": "method", "title": None}
    colour = method | {"scale": {"domain": [*METHODS.values()], "range": [GREY, INK, MODEL["value"], "#EE7733"]}}
    lines = line(x, "weight", colour, "Share of the effect", point=True)
    lines["encoding"] |= {"tooltip": tips("method", lag="Lag", weight="Share")}
    advice = " ".join(f"{row.channel}: {row.advice}" for row in tables["carryover_advice"].itertuples())
    spec = panels(rows, "channel", band(x, "weight", colour, 0.12), lines, width=400)
    return Figure("Carry-over as four estimators find it", advice, spec)


def prior_and_posterior(tables: Tables, look: Look) -> Figure | None:
    rows = look.ranked(tables["channel_roi"].reindex(columns=[*ROI, "prior_roi", "prior_roi_low", "prior_roi_high"]))
    rows = rows.dropna()
    if rows.empty:
        return None
    prior = layer(
        {"type": "rule", "strokeWidth": 16, "color": "#E4E7EB"},
        x=number("prior_roi_low", look.roi),
        x2={"field": "prior_roi_high"},
        tooltip=tips("channel", **with_interval("prior_roi", "Before the data")),
    )
    dots = whiskers(
        "roi",
        look.roi,
        look.colour(),
        tips("channel", **with_interval("roi", "After the data")),
        **look.roi_scale(rows),
    )
    caption = "Grey is what was believed before the data. Where colour fills most of it, the data have said little."
    return Figure("Prior against posterior", caption, chart(rows, prior, *dots, step=28, y=names("channel")))


def roi_history(tables: Tables, look: Look) -> Figure | None:
    rows = look.ranked(tables["roi_history"][["run_id", "last_week", *ROI]].dropna())
    if rows["run_id"].nunique() < 2:
        return None
    x = whole_numbers("run_id", rows, "Run")
    spec = panels(
        rows,
        "channel",
        band(x, "roi", look.colour(), scale=look.roi_scale(rows)),
        line(x, "roi", look.colour(), point=True),
        hover(x, "roi", tips("last_week", **with_interval("roi", look.roi))),
    )
    return Figure(f"{look.roi} across past runs", "A steady line is a story that new weeks have not changed.", spec)

"""Charts of a plan. Except for `scenarios`, each is given one scenario's rows."""

import pandas as pd

from mixplan.report.look import GREY, INK, Look, Tables
from mixplan.report.vega import (
    Figure,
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
    with_interval,
)
from mixplan.schemas.verdict import Verdict


def plan_by_week(tables: Tables, look: Look) -> Figure:
    allocations = tables["allocations"]
    rows = look.stacked(allocations, "week", "spend")
    usual = allocations.groupby("week", as_index=False)["reference_spend"].sum()
    x = week(
        title="Week",
        type="ordinal",
        timeUnit="yearmonthdate",
        axis={"format": "%-d %b", "labelAngle": 0, "labelOverlap": True},
    )
    bars = layer(
        "bar",
        "spend",
        y=number("spend", "Spend"),
        color=channel_legend(look.colour(rows["channel"])),
        order={"field": "rank"},
        tooltip=[*tips("week"), *tips("channel", spend="Spend")],
    )
    ticks = layer(
        {"type": "tick", "color": INK, "thickness": 2},
        "reference_spend",
        y=number("reference_spend", "Spend"),
        tooltip=tips("week", reference_spend="Business as usual"),
    )
    caption = "Each dark line marks the week's total under business as usual."
    return Figure("The plan by week", caption, chart(pd.concat([rows, usual]), bars, ticks, x=x))


def response_curves(tables: Tables, look: Look) -> Figure:
    curves, channels = tables["plan_curves"], tables["plan_channels"]
    reach = channels["channel"].map(curves.groupby("channel")["spend"].max())
    seen = channels[["channel"]].assign(**{end: channels[end].clip(upper=reach) for end in ("least_seen", "most_seen")})
    marks = [
        channels[["channel"]].assign(mark=mark, spend=channels[f"{prefix}spend"], marked=channels[f"{prefix}response"])
        for mark, prefix in (("Today", "reference_"), ("Plan", ""))
    ]
    rows = pd.concat([curves[["channel", "spend", "response", "response_low", "response_high"]], seen, *marks])
    rows = look.ranked(rows[rows["channel"].isin(channels["channel"][reach > 0])])
    x, kinds = number("spend", "Spend"), {"field": "mark", "title": None}
    spec = panels(
        rows,
        "channel",
        layer({"type": "rect", "color": "#F0F2F4"}, "most_seen", x=number("least_seen"), x2={"field": "most_seen"}),
        band(x, "response", look.colour()),
        line(x, "response", look.colour(), look.kpi),
        hover(x, "response", tips("channel", spend="Spend", **with_interval("response", "Response"))),
        layer(
            {"type": "point", "size": 70, "stroke": INK, "opacity": 1},
            "marked",
            x=x,
            y=number("marked"),
            fill=kinds | {"scale": {"domain": ["Today", "Plan"], "range": ["white", INK]}},
            tooltip=tips("mark", spend="Spend", marked="Response"),
        ),
    )
    caption = (
        f"Spend over the plan's weeks (across) and the {look.kpi} that it brings (up). "
        "The grey ground is the range of spend that the data have seen."
    )
    return Figure("Response curves", caption, spec)


def frontier(tables: Tables, look: Look) -> Figure | None:
    points, plan = tables["frontiers"], tables["plans"].iloc[0]
    if len(points) < 2 or plan["verdict"] == Verdict.DO_NOT_RELY:
        return None
    marks = pd.DataFrame(
        {
            "mark": ["Today", "Plan"],
            "budget": [plan["reference_budget"], plan["budget"]],
            "marked": [plan["reference_response"], plan["response"]],
        }
    )
    x, colour = number("budget", "Budget", scale={"zero": False}), {"value": GREY}
    fill = {"field": "mark", "title": None, "scale": {"domain": ["Today", "Plan"], "range": ["white", INK]}}
    spec = chart(
        pd.concat([points[["budget", "response", "response_low", "response_high"]], marks]),
        band(x, "response", colour, scale={"zero": False}),
        line(x, "response", colour, look.kpi),
        hover(x, "response", tips("mark", budget="Budget", **with_interval("response", "Response"))[1:]),
        layer(
            {"type": "point", "size": 90, "stroke": INK, "opacity": 1},
            "marked",
            x=x,
            y=number("marked"),
            fill=fill,
            tooltip=tips("mark", budget="Budget", marked="Response"),
        ),
    )
    return Figure("The budget frontier", "What each budget brings when it is split as well as the bounds allow.", spec)


def scenarios(tables: Tables, look: Look) -> Figure | None:
    plans = tables["all_plans"]
    if len(plans) < 2 or plans["verdict"].eq(Verdict.DO_NOT_RELY).any():
        return None
    plans = plans[["scenario"]].join(plans[["budget", "gain", "gain_low", "gain_high"]].div(plans["weeks"], axis=0))
    tooltip = tips("scenario", budget="Budget a week", **with_interval("gain", "Gain a week"))
    dots = whiskers("gain", f"Gain in {look.kpi} a week", {"value": INK}, tooltip)
    caption = "Each plan's gain over business as usual, divided by its number of weeks, with the 90% interval."
    return Figure("Scenarios side by side", caption, chart(plans, *dots, step=34, y=names("scenario")))


def scenario_spend(tables: Tables, look: Look) -> Figure | None:
    if len(tables["all_plans"]) < 2:
        return None
    rows = look.stacked(tables["all_plan_channels"], "scenario", "spend")
    rows["spend"] /= rows["scenario"].map(tables["all_plans"].set_index("scenario")["weeks"])
    bars = layer(
        "bar",
        x=number("spend", "Spend a week"),
        color=channel_legend(look.colour(rows["channel"])),
        order={"field": "rank"},
        tooltip=tips("channel", spend="Spend"),
    )
    spec = chart(rows, bars, step=34, y=names("scenario"))
    return Figure("What each scenario spends", "In an average week of each plan.", spec)

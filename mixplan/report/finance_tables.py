"""Finance's answers as short tables and sentences."""

import pandas as pd

from mixplan.report.look import Look, Tables
from mixplan.report.short_tables import intervals
from mixplan.words import percent, rounded

CARRY_OVER_RULE = (
    "An effect counts for the period whose spend caused it. The latest spend has not had all of its effect yet."
)
AN_ESTIMATE = (
    "Gains are against business as usual. They are what today's model estimates, and no experiment has measured them. "
    "Followed is the share of the plan's moves of money that were made."
)
PARTS = {"spending": "{}: spend", "working": "{}: effectiveness"}
KINDS = ("paid", "organic", "context", "baseline", "unexplained")
LISTED_REVIEWS = 15
UNNOTICED = 1e-6  # of the largest change


def roi(rows: pd.DataFrame, look: Look) -> pd.DataFrame:
    rows = rows.sort_values(["period", "spend"], ascending=False)
    table = {"Period": rows["period"], "Channel": rows["channel"], "Spend": rows["spend"].map(look.money)}
    table |= {look.roi: rows["roi"].map(look.of_roi), "90% interval": intervals(rows, "roi")}
    if rows["profit"].notna().any():
        table |= {"Break-even": rows["break_even_roi"].map(rounded), "Profit": rows["profit"].map(look.about)}
        table["Its interval"] = intervals(rows, "profit")
    to_come = rows["contribution_to_come"] / rows["contribution"].where(rows["contribution"] > 0)
    return pd.DataFrame(
        table | {"Still to come": to_come.map(lambda share: percent(share, True) if share >= 0.01 else "")}
    )


def yearly(tables: Tables) -> dict[str, pd.DataFrame]:
    """By title, the rows that the report lists."""
    titled = {"Channels by year": tables["period_roi"], "Groups of channels": tables["group_roi"]}
    return {title: rows[rows["period_type"].isin(["year", "all"])] for title, rows in titled.items() if len(rows)}


def steps(rows: pd.DataFrame) -> pd.DataFrame:
    """One comparison's changes that are not nothing, each with its `label`, from media to what is unexplained."""
    rows = rows[rows["kpi_change"].abs() > UNNOTICED * rows["kpi_change"].abs().max()]
    labels = [PARTS.get(part, "{}").format(name) for name, part in zip(rows["component"], rows["part"], strict=True)]
    order = rows["kind"].map(KINDS.index)
    return rows.assign(label=labels, order=order).sort_values(["order", "component", "part"])


def due_to(rows: pd.DataFrame, look: Look) -> pd.DataFrame:
    rows = steps(rows)
    change = rows["kpi_change"].map(lambda value: look.of_kpi(value, signed=True))
    return pd.DataFrame(
        {"Due to": rows["label"], "Change": change, "90% interval": intervals(rows, "kpi_change", look.of_kpi)}
    )


def change_in_words(rows: pd.DataFrame, look: Look) -> str:
    period, against, change = rows["period"].iloc[0], rows["against"].iloc[0], rows["kpi_change"].sum()
    difference = f"{look.exact_kpi(abs(change))} {'higher' if change >= 0 else 'lower'}"
    text = f"In {period}, {look.kpi} was {difference} than in {against}."
    if weeks := rows.query("kind == 'baseline' and component == 'number of weeks'")["kpi_change"].sum():
        change_of_weeks = look.of_kpi(weeks, signed=True)
        text += f" The data have {'more' if weeks > 0 else 'fewer'} weeks of it, which alone makes {change_of_weeks}."
    return text


def reviews(rows: pd.DataFrame, look: Look) -> pd.DataFrame:
    rows = rows.sort_values(["plan_run_id", "scenario"], ascending=[False, True])
    table = {
        "Plan": rows["scenario"] + ", run " + rows["plan_run_id"].astype("str"),
        "Weeks so far": rows["observed_weeks"].astype("str") + " of " + rows["weeks"].astype("str"),
        "Planned": rows["spend"].map(look.money),
        "Spent": rows["actual_spend"].map(look.money),
        "Followed": rows["followed"].map(percent),
    }
    gains = {
        "Promised in all": "promised_gain",
        "So far, if followed": "gain_if_followed",
        "So far, as spent": "estimated_gain",
    }
    table |= {title: rows[name].map(lambda gain: look.of_kpi(gain, signed=True)) for title, name in gains.items()}
    return pd.DataFrame(table | {"90% interval": intervals(rows, "estimated_gain", look.of_kpi)})

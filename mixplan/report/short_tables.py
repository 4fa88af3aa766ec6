"""A story's tables, worded and rounded for people."""

from collections.abc import Callable

import pandas as pd

from mixplan.history import QUARTER
from mixplan.report.plan_words import is_judged_on_payback
from mixplan.report.story import Story
from mixplan.schemas.verdict import Verdict
from mixplan.words import chance, day, percent, rounded


def roi(story: Story) -> pd.DataFrame:
    rows, look = story.look.ranked(story.tables["channel_roi"]), story.look
    table = {"Channel": rows["channel"], look.roi: rows["roi"].map(look.of_roi), "90% interval": intervals(rows, "roi")}
    return pd.DataFrame(table).join(evidence(story).filter(["Evidence"]))


def evidence(story: Story) -> pd.DataFrame:
    """Of one market, and without any column for a model that was stored without a verdict."""
    rows = story.look.ranked(story.tables["channel_roi"])
    if not (story.market and story.verdict):
        return pd.DataFrame()
    return pd.DataFrame({"Channel": rows["channel"], "Evidence": _spaced(rows["evidence"]), "Reason": rows["reason"]})


def plan(story: Story) -> pd.DataFrame:
    """With each channel's ROI beside it."""
    rows = story.look.ranked(story.tables["plan_channels"])
    change = rows["spend"] / rows["reference_spend"].where(rows["reference_spend"] > 0) - 1
    table = {
        "Channel": rows["channel"],
        "Usual spend": rows["reference_spend"].map(story.look.money),
        "Planned spend": rows["spend"].map(story.look.money),
        "Change": change.map(lambda share: percent(share, signed=True)),
    }
    return pd.DataFrame(table).astype("str").merge(roi(story), on="Channel")


def by_period(story: Story, period_type: str) -> pd.DataFrame:
    """Planned spend, with a column for each month or quarter. Plans of stored format 1 have none."""
    rows = story.tables["allocations"].dropna(subset=period_type)
    if rows.empty:
        return pd.DataFrame()
    spend = rows.pivot_table("spend", "channel", period_type, "sum")
    spend = spend.loc[story.look.ranked(spend.reset_index())["channel"]]
    kpi = story.tables["plan_periods"].query("period_type == @period_type").groupby("period")["predicted"].sum()
    sums = {
        "(all channels)": spend.sum().map(story.look.money),
        f"(expected {story.look.kpi})": kpi[spend.columns].map(story.look.of_kpi),
    }
    return pd.concat([spend.map(story.look.money), pd.DataFrame(sums).T]).reset_index(names="Channel")


def quarters(story: Story) -> pd.DataFrame:
    """For a plan that is longer than one."""
    return by_period(story, "quarter") if story.tables["plans"]["weeks"].gt(QUARTER).any() else pd.DataFrame()


def markets(story: Story) -> pd.DataFrame:
    plans = story.tables["market_plans"].sort_values("budget", ascending=False)
    gains = plans["gain"].mask(plans["verdict"] == Verdict.DO_NOT_RELY)
    table = {
        "Market": plans["market"],
        "Verdict": plans["verdict"].fillna("–"),
        "Usual spend": plans["reference_budget"].map(story.look.money),
        "Planned spend": plans["budget"].map(story.look.money),
        "Gain": gains.map(lambda gain: story.look.of_kpi(gain, signed=True)),
        "90% interval": intervals(plans, "gain", story.look.of_kpi),
        "From run": plans["run_id"],
    }
    return pd.DataFrame(table)


def scenarios(story: Story) -> pd.DataFrame:
    """Plans of different lengths can be compared by their gain a week."""
    look = story.look
    plans = story.tables["all_plans"].set_index("scenario").loc[story.scenarios].reset_index()
    table = {"Scenario": plans["scenario"], "From": plans["first_week"].map(day), "Weeks": plans["weeks"]}
    table["Budget"] = plans["budget"].map(look.money)
    if story.verdict != Verdict.DO_NOT_RELY:
        table["Gain"] = plans["gain"].map(lambda gain: look.of_kpi(gain, signed=True))
        table["Gain a week"] = (plans["gain"] / plans["weeks"]).map(lambda gain: look.of_kpi(gain, signed=True))
        has_extra = plans.apply(is_judged_on_payback, axis=1)
        table["Chance of a gain"] = plans["probability_of_gain"].mask(has_extra | plans["gain"].eq(0)).map(chance)
        if has_extra.any():
            table["Extra spend"] = plans["extra_spend"].where(has_extra).map(look.money)
            table[f"{look.roi} of it"] = plans["extra_roi"].where(has_extra).map(look.of_roi)
            table["Chance that it pays back"] = plans["probability_of_payback"].where(has_extra).map(chance)
    return pd.DataFrame(table)


def checks(story: Story) -> pd.DataFrame:
    """For all markets together, only what does not pass."""
    rows = story.tables["model_checks"].sort_values("grade", key=lambda grade: grade.map({"fail": 0, "review": 1}))
    rows = rows.drop(columns="market") if story.market else rows[rows["grade"] != "pass"]
    return rows.filter(["market", "grade", "message"]).rename(columns=str.capitalize)


def stress_tests(story: Story) -> pd.DataFrame:
    if not story.market:
        return pd.DataFrame()
    doubt = {verdict: verdict.doubt for verdict in Verdict}
    rows = story.tables["stress_tests"].sort_values("allows", key=lambda allows: -allows.map(doubt), kind="stable")
    return rows[["allows", "message"]].rename(columns=str.capitalize)


def lift_tests(story: Story) -> pd.DataFrame:
    if not story.market:
        return pd.DataFrame()
    rows = story.tables["lift_tests"]
    table = {
        "Channel": rows["channel"],
        "From": [*map(day, rows["first_day"])],
        "Measured": rows["lift"].map(rounded),
        "Standard error": rows["standard_error"].map(rounded),
        "History alone": intervals(rows, "history_lift"),
        "Final model": intervals(rows, "fitted_lift"),
        "They": rows["clashes"].map({True: "clash", False: "agree"}),
        f"{story.look.roi} without tests": rows["history_roi"].map(rounded),
        "With them": rows["channel"].map(story.tables["channel_roi"].set_index("channel")["roi"]).map(rounded),
    }
    return pd.DataFrame(table)


def horizons(story: Story) -> pd.DataFrame:
    rows = story.tables["horizon_roi"].sort_values(
        ["market", "channel", "horizon"], key=lambda names: names.replace("long", "tail")
    )
    table = {"Channel": rows["channel"], "Term": rows["horizon"], story.look.roi: rows["roi"].map(rounded)}
    table |= {"90% interval": intervals(rows, "roi"), "Rests on its prior": rows["from_prior"].map(percent)}
    return _with_markets(story, rows, table | {"Half-life in weeks": rows["half_life"].map(rounded)})


def frequencies(story: Story) -> pd.DataFrame:
    rows = story.tables["best_frequencies"]
    table = {"Channel": rows["channel"], "Today": rows["frequency"].map(rounded)}
    table |= {"Best": rows["best_frequency"].map(rounded), "90% interval": intervals(rows, "best_frequency")}
    gain = {f"A year's gain in {story.look.kpi}": rows["frequency_gain"].map(rounded)}
    return _with_markets(story, rows, table | gain | {"Its interval": intervals(rows, "frequency_gain")})


def _with_markets(story: Story, rows: pd.DataFrame, table: dict) -> pd.DataFrame:
    return pd.DataFrame(table if story.market else {"Market": rows["market"], **table})


def designs(story: Story) -> pd.DataFrame:
    titles = {"design": "Test", "channel": "Channel", "test_status": "Status", "message": "Message"}
    return story.tables["test_designs"][[*titles]].rename(columns=titles)


def intervals(rows: pd.DataFrame, field: str, written: Callable[[float], str] = rounded) -> list[str]:
    pairs = zip(rows[f"{field}_low"], rows[f"{field}_high"], strict=True)
    return [
        "–" if pd.isna(low) else f"{written(low)} or more" if pd.isna(high) else f"{written(low)} to {written(high)}"
        for low, high in pairs
    ]


def _spaced(names: pd.Series) -> pd.Series:
    return names.str.replace("_", " ")

"""A plan in sentences."""

import pandas as pd

from mixplan.report.look import Look, Tables
from mixplan.words import chance, count, day, listed, percent

NOTICEABLE = 0.005  # of the budget
NOTICEABLE_IN_CHANNEL = 0.05  # of its usual spend
WORTH_RETIMING = 0.002  # of what the plan's spend brings


def spend(tables: Tables, look: Look) -> str:
    plan = tables["plans"].iloc[0]
    larger = plan["budget"] / plan["reference_budget"] - 1 if plan["reference_budget"] else 0
    size = (
        f"{percent(abs(larger))} {'more' if larger > 0 else 'less'} than" if abs(larger) > NOTICEABLE else "as much as"
    )
    weeks = f"{count(plan['weeks'], 'week')} from {day(plan['first_week'])}"
    text = f"{look.money(plan['budget'])} in the {weeks}, {size} usual."
    if (latest := plan.get("latest_start", plan["first_week"])) > plan["first_week"]:
        text += f" Markets with newer data start later, up to {day(latest)}."
    if has_begun(plan):
        elapsed = count(int(plan["elapsed_weeks"]), "week")
        text += f" That is after the {look.money(plan['spent'])} spent in the period's first {elapsed}."
        text += "" if plan["budget"] else " The period's budget is used up."
    text += f" {_shifts(tables['plan_channels'], plan['reference_budget'])}"
    channels = tables["plan_channels"]
    new = list(channels["channel"][channels["is_assumed"].eq(True) & channels["spend"].gt(0)])
    if beyond := [name for name in tables["allocations"].query("beyond_seen")["channel"].unique() if name not in new]:
        text += f" In some weeks, {listed(beyond, 4)} would spend more than the data have ever seen."
    if "frequency" in channels and len(chosen := channels.dropna(subset="frequency")):
        buys = [f"{row.channel} at a frequency of {row.frequency:.1f}" for row in chosen.itertuples()]
        text += f" Buy {listed(buys, 4)}."
    if new:
        text += f" The return of {listed(new, 4)} is an assumption, since the data have little or none of it."
    return text


def has_begun(plan: pd.Series) -> bool:
    return bool(pd.notna(plan["elapsed_weeks"]) and plan["elapsed_weeks"])


def _shifts(channels: pd.DataFrame, budget: float) -> str:
    channels = channels.set_index("channel")
    moves = channels["spend"] - channels["reference_spend"]
    least = (NOTICEABLE_IN_CHANNEL * channels["reference_spend"]).clip(upper=NOTICEABLE * budget)
    moves = moves[moves.abs() > least].sort_values()
    sides = {"more": moves.index[moves > 0][::-1], "less": moves.index[moves < 0]}
    shifts = ", and ".join(f"{side} on {listed(names, 4)}" for side, names in sides.items() if len(names))
    return f"Spend {shifts}." if shifts else "Keep the usual split."


def is_judged_on_payback(plan: pd.Series) -> bool:
    """More money nearly always brings more KPI, so the chance of that says nothing. A profit goal counts the cost."""
    return bool(plan["extra_spend"] > 0 and plan["goal"] != "max_profit")


def get_chance_of_success(plan: pd.Series) -> float:
    """That the extra money pays back, or else that the plan gains. NaN if there is nothing to gain or to judge."""
    if is_judged_on_payback(plan):
        return plan["probability_of_payback"]
    return float("nan") if plan["gain_low"] == plan["gain_high"] == 0 else plan["probability_of_gain"]


def _describe_extra_spend(plan: pd.Series, look: Look) -> str:
    low, high = (look.of_roi(plan[f"extra_roi_{end}"]) for end in ("low", "high"))
    returned = "has an ROI of" if look.roi_is_money else "buys each conversion for"
    text = (
        f"The extra {look.money(plan['extra_spend'])} {returned} {look.of_roi(plan['extra_roi'])}, "
        f"90% likely to lie between {low} and {high}."
    )
    if pd.isna(odds := plan["probability_of_payback"]):
        return text
    measure = "revenue, before any margin," if pd.isna(plan["profit_gain"]) else "profit"
    return f"{text} The chance that it pays back in {measure} is {chance(odds)}."


def promise(plan: pd.Series, look: Look) -> dict[str, str]:
    """By label. What the plan is judged on comes first."""
    figures = {f"gain in {name}": _signed(plan, field, look) for field, name in _measures(plan, look)}
    if is_judged_on_payback(plan):
        lead = {
            f"{'ROI of' if look.roi_is_money else 'a conversion from'} the extra money": look.of_roi(plan["extra_roi"])
        }
        if pd.notna(plan["probability_of_payback"]):
            lead["chance that it pays back"] = chance(plan["probability_of_payback"])
        return lead | figures
    return figures | {"chance of a gain": chance(plan["probability_of_gain"])}


def gain(plan: pd.Series, look: Look) -> str:
    (field, name), *others = _measures(plan, look)
    text = (
        f"{_signed(plan, field, look)} in {name} against business as usual, 90% likely to lie between "
        f"{_between(plan, field, look)}."
    )
    if is_judged_on_payback(plan):
        text = f"{_describe_extra_spend(plan, look)} In all, the plan brings {text}"
    else:
        text += f" The chance that the plan does better is {chance(plan['probability_of_gain'])}."
    for field, name in others:
        text += f" In {name}, that is {_signed(plan, field, look)} (between {_between(plan, field, look)})."
    return text


def _measures(plan: pd.Series, look: Look) -> list[tuple[str, str]]:
    if pd.isna(plan["profit_gain"]):
        return [("gain", look.kpi)]
    measures = [("gain", look.kpi), ("profit_gain", "profit")]
    return measures[::-1] if plan["goal"] == "max_profit" else measures


def _between(plan: pd.Series, field: str, look: Look) -> str:
    return " and ".join(_signed(plan, f"{field}_{end}", look) for end in ("low", "high"))


def _signed(plan: pd.Series, field: str, look: Look) -> str:
    return (look.about if field.startswith("profit") else look.of_kpi)(plan[field], signed=True)


def target(plan: pd.Series, look: Look) -> str | None:
    if pd.isna(plan["probability_of_target"]):
        return None
    odds = plan["probability_of_target"]
    outlook = "should" if odds >= 0.5 else "will probably not"
    so_far = f", of which {look.of_kpi(plan['kpi_so_far'])} is in" if has_begun(plan) else ""
    return (
        f"The target of {look.exact_kpi(plan['kpi_target'])} in {look.kpi} {outlook} "
        f"be met: its chance is {chance(odds)}. The period should bring {look.of_kpi(plan['period_kpi'])}{so_far}."
    )


def better_timing(plan: pd.Series, look: Look) -> str | None:
    odds = plan["probability_of_better_timing"]
    if not (plan["budget"] and plan["better_timing_gain"] > WORTH_RETIMING * plan["response"] and pd.notna(odds)):
        return None
    return (
        f"The same money in other weeks would add about {look.of_kpi(plan['better_timing_gain'])} in {look.kpi}, "
        f"90% likely to lie between {_between(plan, 'better_timing_gain', look)}. "
        f"The chance that it adds anything is {chance(odds)}. To plan that, set the timing to optimized."
    )

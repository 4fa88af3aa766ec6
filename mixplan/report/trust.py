"""Verdicts and stale plans in words, for one market or for all together."""

import pandas as pd

from mixplan.report.plan_words import get_chance_of_success, is_judged_on_payback
from mixplan.schemas.verdict import LIKELY_GAIN, Verdict
from mixplan.words import chance, day, listed

ANSWERS = {
    Verdict.RELY: "Yes, rely on it",
    Verdict.CAREFUL: "Be careful",
    Verdict.DO_NOT_RELY: "No, do not rely on it",
}
HEADLINES = {
    Verdict.RELY: "You can rely on this plan",
    Verdict.CAREFUL: "Be careful with this plan",
    Verdict.DO_NOT_RELY: "Do not rely on this model",
}
MOST_REASONS = 4
STALE, STALE_DOUBT = "This plan is stale", "this plan is stale"


def worst(verdicts: pd.DataFrame) -> Verdict | None:
    return max(map(Verdict, verdicts["verdict"]), key=lambda verdict: verdict.doubt, default=None)


def in_words(verdicts: pd.DataFrame, plan_doubt: str = "") -> str:
    if verdicts.empty:
        return "This model was stored without a verdict. `mixplan run` gives it one."
    if worst(verdicts) == Verdict.RELY and plan_doubt:
        return " ".join([f"{headline(verdicts, plan_doubt)}.", *(reasons(verdicts) if len(verdicts) == 1 else ())])
    if len(verdicts) == 1:
        only = verdicts.iloc[0]
        return " ".join([f"{ANSWERS[only['verdict']]}.", *reasons(verdicts)])
    markets = verdicts.groupby("verdict")["market"].agg(list)
    if len(markets) == 1:
        return f"{ANSWERS[markets.index[0]]}, in every market. Each market's view has its reasons."
    answers = [f"{ANSWERS[verdict]} in {listed(markets[verdict])}." for verdict in Verdict if verdict in markets]
    return " ".join([*answers[::-1], "Each market's view has its reasons."])


def describe_plan_doubt(plan: pd.Series) -> str:
    """Why a plan is not to be followed as it stands, even if its model is sound. Empty if nothing speaks against it."""
    if plan["is_stale"]:
        return STALE_DOUBT
    if not (odds := get_chance_of_success(plan)) < LIKELY_GAIN:
        return ""
    event = "the extra money pays back" if is_judged_on_payback(plan) else "this plan beats business as usual"
    return f"the chance that {event} is {chance(odds)}"


def headline(verdicts: pd.DataFrame, plan_doubt: str = "") -> str:
    """Of several markets, the worst."""
    if not (verdict := worst(verdicts)):
        return "No verdict"
    if verdict == Verdict.RELY and plan_doubt:
        return f"The model is sound, but {plan_doubt}"
    return HEADLINES[verdict] + ("" if verdicts["verdict"].nunique() == 1 else " in some markets")


def reasons(verdicts: pd.DataFrame) -> list[str]:
    return verdicts["reasons"].iloc[0].splitlines()[:MOST_REASONS] if len(verdicts) == 1 else [in_words(verdicts)]


def next_step(verdicts: pd.DataFrame) -> str:
    """For several markets, the step that most of those with the worst verdict need."""
    gravest = verdicts[verdicts["verdict"] == worst(verdicts)]
    step = gravest["next_step"].mode().iloc[0]
    markets = gravest["market"][gravest["next_step"] == step]
    return step if len(markets) == len(verdicts) else f"In {listed(markets)}: {step}"


def stale(plan: pd.Series) -> str:
    return (
        f"Most of its weeks, which began with that of {day(plan['first_week'])}, have passed. "
        "Load newer data and run again before you act on it."
    )

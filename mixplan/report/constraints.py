"""What a scenario asked for, in words."""

from mixplan.schemas.scenario import Bounds, ChannelBounds, Scenario
from mixplan.schemas.settings import Settings
from mixplan.words import amount, count, listed, percent

GOALS = {
    "max_kpi": "The most KPI for the budget",
    "max_profit": "The most profit",
    "target_roi": "The largest budget with an ROI of {target}",
    "target_marginal_roi": "The largest budget with a marginal ROI of {target}",
    "target_cost_per_conversion": "The largest budget with a cost per conversion of {target}",
    "target_kpi": "The smallest budget that reaches a KPI of {target}",
    "what_if": "A plan of your own, judged as it is",
}
CHOICES = {
    ("timing", "even"): "Spend is even over the weeks",
    ("timing", "optimized"): "The weeks are optimised too",
    ("risk", "cautious"): "It guards against a bad outcome",
    ("horizon", "short"): "Only the short term counts",
    ("frequency", "best"): "Reach is bought at the best frequency",
    ("across_markets", True): "Money may move between markets",
    ("before", "standing_plan"): "The standing plan is followed until it starts",
}


def in_words(scenario: Scenario, settings: Settings) -> str:
    sentences = [GOALS[scenario.goal].format(target=amount(scenario.target or 0))]
    if scenario.goal != "what_if":
        sentences.append(
            f"A channel gets {percent(scenario.min_share)} to {percent(scenario.max_share)} of its usual spend"
            + (", unless it has limits of its own" if scenario.channels else "")
        )
    channels = [(settings.cite_channel(name), bounds) for name, bounds in scenario.channels.items()]
    for name, bounds in [*channels, *scenario.groups.items(), *scenario.markets.items()]:
        sentences += [f"{name}: {listed(limits, 9)}"] if (limits := _limits(bounds)) else []
    sentences += [f"{quarter} has {amount(budget)}" for quarter, budget in scenario.quarters.items()]
    if scenario.max_move is not None:
        sentences.append(f"No channel moves by more than {percent(scenario.max_move)} from the last plan")
    if scenario.blackout:
        sentences.append(f"Nothing is spent in the week of {listed(scenario.blackout)}")
    if scenario.calendar:
        sentences.append("It uses a calendar of its own")
    if scenario.forbids_market_moves and settings.data.market:
        sentences.append("Each market keeps its share of the budget")
    sentences += [text for (key, value), text in CHOICES.items() if getattr(scenario, key) == value]
    return " ".join(f"{sentence}." for sentence in sentences)


def _limits(bounds: Bounds) -> list[str]:
    limits = [
        f"{side} {amount(money)}"
        for side, money in (("at least", bounds.min), ("at most", bounds.max))
        if money is not None
    ]
    shares = (("at least", bounds.min_share), ("at most", bounds.max_share))
    limits += [f"{side} {percent(share)} of the usual" for side, share in shares if share is not None]
    if isinstance(bounds, ChannelBounds):
        stated = {
            "its usual spend": bounds.frozen,
            f"nothing or at least {amount(bounds.weekly_min or 0)} a week": bounds.weekly_min,
            f"at most {amount(bounds.weekly_max or 0)} a week": bounds.weekly_max is not None,
            f"flights of at least {count(bounds.min_flight or 0, 'week')}": bounds.min_flight,
            f"{amount(sum(bounds.committed.values()))} already booked": bounds.committed,
            f"nothing in the week of {listed(bounds.blackout)}": bounds.blackout,
        }
        limits += [text for text, applies in stated.items() if applies]
    return limits

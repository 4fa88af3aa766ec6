"""What stands behind each channel's ROI."""

import pandas as pd

from mixplan.judging.checks import find_uninformed_channels
from mixplan.judging.stress import Stress
from mixplan.model.fitted import Model
from mixplan.model.follows_sales import held_channels
from mixplan.variation import companions
from mixplan.words import rounded

SENSITIVE = 2.0  # the factor on an ROI from which a variant's result is worth quoting


def channel_evidence(stress: Stress, has_something_to_go_on: bool) -> pd.DataFrame:
    """channel, evidence, reason. The first account that applies to a channel counts."""
    paid = stress.model.history.paid
    held = "Its spend is a share of the same week's sales, so history cannot show what it causes. Plans hold it."
    otherwise = (
        ("measured", "Its spend has varied enough, and by itself, for the data to show its ROI.")
        if has_something_to_go_on
        else ("assumed", "The data do not show that any spend moves the KPI.")
    )
    accounts = [
        dict.fromkeys(held_channels(stress.model.history), ("follows_sales", held)),
        _tested(stress),
        {name: ("assumed", reason) for name, reason in _assumed(stress).items()},
        dict.fromkeys(paid, otherwise),
    ]
    caveats, rows = _caveats(stress), []
    for name in paid:
        evidence, reason = next(account[name] for account in accounts if name in account)
        rows.append((name, evidence, f"{reason} {caveats.get(name, '')}".strip()))
    return pd.DataFrame(rows, columns=["channel", "evidence", "reason"])


def describe_range_clash(model: Model, channel: str) -> str:
    """Empty if the data allow its stated range."""
    data_only, settings = model.evidence.data_only, model.history.settings
    if not (data_only and channel in data_only.clashes):
        return ""
    stated, found = (
        " to ".join(map(rounded, ends or ())) for ends in (settings.channel(channel).roi, data_only.clashes[channel])
    )
    return (
        f"The stated ROI of {settings.cite_channel(channel)} is {stated}, but without it the data say {found}. "
        "The ROI's interval spans both accounts."
    )


def _tested(stress: Stress) -> dict[str, tuple[str, str]]:
    """A clash is the test that is quoted, if there is one."""
    quoted = stress.lift_tests.sort_values(["clashes", "last_day"]).groupby("channel")["message"].last()
    return {channel: ("tested", message) for channel, message in quoted.items()}


def _assumed(stress: Stress) -> dict[str, str]:
    """Of several reasons, the later is the plainer."""
    history = stress.model.history
    reasons: dict[str, str] = {}
    for varied in stress.varied:
        if varied.variant.test == "prior":
            reversed_channels = varied.channels.query("is_reversed")["channel"]
            reasons |= dict.fromkeys(reversed_channels, "Under a wider prior, the plan would move it the other way.")
    resting, borrowing = find_uninformed_channels(stress.model)
    reasons |= dict.fromkeys(resting, "The data say little, so its ROI rests on the prior.")
    reasons |= dict.fromkeys(borrowing, "The data say little about it, so its ROI follows the other channels' level.")
    together = companions(history)
    for name, spend in zip(history.paid, stress.model.fitted_spend, strict=True):
        if name in together:
            reasons[name] = f"It moves with {stress.cite_channels(together[name])}, so the data cannot tell them apart."
        if history.settings.channel(name).roi:
            reasons[name] = (
                describe_range_clash(stress.model, name) or "Its ROI starts from the range that the settings state."
            )
        if name in history.newcomers:
            example = history.settings.cite_channel(history.example_for(name))
            reasons[name] = f"It has never run. It has the ROI that you stated, and the curve of {example}."
        elif not spend:
            reasons[name] = (
                "It has never run, so it has no ROI and gets no money. To plan it, give it `like` and `roi`."
            )
    return reasons


def _caveats(stress: Stress) -> dict[str, str]:
    """By channel, the variant that moves its ROI most, if that is far or sends its money the other way."""
    rows = pd.concat(varied.channels.assign(variant=varied.variant.phrase) for varied in stress.varied)
    rows["moved"] = (rows["varied_roi"] - rows["roi"]).abs()
    is_far = rows["moved"] > (SENSITIVE - 1) * rows["roi"].clip(lower=rows["roi"].median())
    notable = rows[is_far | rows["is_reversed"]].sort_values("moved").groupby("channel").last()
    measure = "ROI"
    if not stress.model.history.settings.data.kpi_is_money:
        measure, returns = "cost per conversion", notable[["roi", "varied_roi"]]
        notable[["roi", "varied_roi"]] = 1 / returns.where(returns > 0)
    return {
        channel: f"Its {measure} of {rounded(row['roi'])} would be {rounded(row['varied_roi'])} {row['variant']}."
        for channel, row in notable.iterrows()
    }

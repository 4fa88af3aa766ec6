"""What has happened since the previous weekly run: the new weeks, and whose money moved and why."""

import pandas as pd

from mixplan.report.look import Look, Tables
from mixplan.words import count, day, listed, percent, rounded

NOTICEABLE_BUDGET = 0.005
NOTICEABLE = 0.02  # a change in a channel's spend or its return


def in_words(tables: Tables, look: Look) -> str:
    inputs, roi, moves = tables["input_changes"], tables["roi_changes"].dropna(subset="roi_change"), _moves(tables)
    if inputs.empty:
        return "This is the first run."
    news = {
        count(inputs["new_weeks"].max(), "new week"): inputs["new_weeks"].any(),
        count(inputs["restated"].sum(), "restated value"): inputs["restated"].any(),
        "new settings": inputs["new_settings"].any(),
    }
    text = f"Since the previous run: {listed(item for item, applies in news.items() if applies) or 'no new data'}."
    if len(roi):
        most = roi.loc[roi["roi_change"].abs().idxmax()]
        where = f" in {most['market']}" if roi["market"].nunique() > 1 else ""
        moved = roi["roi_change"].abs() @ roi["spend"] / roi["spend"].sum()
        text += f" {look.roi} moved by {moved:.1%} on average, most for {most['channel']}{where}"
        text += f" ({look.of_roi(most['previous_roi'])} to {look.of_roi(most['roi'])})."
    if moves["before"].any() and moves["now"].any():
        growth = moves["now"].sum() / moves["before"].sum() - 1
        if abs(growth) > NOTICEABLE_BUDGET:
            text += f" The budget of a week {'rose' if growth > 0 else 'fell'} by {percent(abs(growth))}."
        shifted = (moves["now"] / moves["now"].sum() - moves["before"] / moves["before"].sum()).abs().sum() / 2
        text += f" {shifted:.1%} of the budget moved between channels."
    return text


def forecasts(tables: Tables, look: Look) -> pd.DataFrame:
    """Intervals cannot be added up, so several markets together have none."""
    rows = tables["forecast_record"]
    weeks = rows.groupby("week", as_index=False)[["predicted", "predicted_low", "predicted_high", "actual"]].sum()
    table = {"Week": [*map(day, weeks["week"])], "Forecast": weeks["predicted"].map(look.of_kpi)}
    if rows["market"].nunique() == 1:
        ends = zip(weeks["predicted_low"], weeks["predicted_high"], strict=True)
        table["90% interval"] = [f"{look.of_kpi(low)} to {look.of_kpi(high)}" for low, high in ends]
    table["Actual"] = weeks["actual"].map(look.exact_kpi)
    return pd.DataFrame(table | {"Off by": _changes(weeks["actual"], weeks["predicted"])})


def spending(tables: Tables, look: Look) -> pd.DataFrame:
    rows = look.ranked(tables["spend_record"].groupby("channel", as_index=False)[["spend", "actual_spend"]].sum())
    table = {
        "Channel": rows["channel"],
        "Planned": rows["spend"].map(look.money),
        "Spent": rows["actual_spend"].map(look.money),
    }
    return pd.DataFrame(table | {"Off by": _changes(rows["actual_spend"], rows["spend"])})


def moved_money(tables: Tables, look: Look) -> pd.DataFrame:
    moves = _moves(tables)
    if not (moves["before"].any() and moves["now"].any()):
        return pd.DataFrame()
    totals = moves.sum(numeric_only=True)
    moves = moves[(moves["now"] - moves["before"]).abs() > NOTICEABLE * moves["before"]]
    roi, has_new_settings = tables["roi_changes"], tables["input_changes"]["new_settings"].any()
    table = {
        "Channel": moves["channel"],
        "A week, before": moves["before"].map(look.money),
        "Now": moves["now"].map(look.money),
        "Change": _changes(moves["now"], moves["before"]),
        "Likely reason": [
            _reason(move, totals, roi[roi["channel"] == move["channel"]], has_new_settings, look)
            for _, move in moves.iterrows()
        ],
    }
    return pd.DataFrame(table)


def _moves(tables: Tables) -> pd.DataFrame:
    """By channel, the spend of an average week now and before: in the plan, and as usual."""
    rows = (
        tables["money_moves"].groupby("channel", as_index=False)[["now", "before", "usual_now", "usual_before"]].sum()
    )
    return rows.iloc[(rows["now"] - rows["before"]).abs().argsort()[::-1]]


def _reason(move: pd.Series, totals: pd.Series, roi: pd.DataFrame, has_new_settings: bool, look: Look) -> str:
    growth = totals["now"] / totals["before"]
    reasons = [f"The whole budget {'rose' if growth > 1 else 'fell'}."] if abs(growth - 1) > NOTICEABLE else []
    beyond_budget = move["now"] - growth * move["before"]
    if abs(beyond_budget) <= NOTICEABLE * move["before"]:
        return " ".join(reasons) or "Several small changes add up."
    direction = 1 if beyond_budget > 0 else -1
    usual_growth = totals["usual_now"] / totals["usual_before"] if totals["usual_before"] else 1
    own = []
    if direction * (move["usual_now"] - usual_growth * move["usual_before"]) > NOTICEABLE * move["usual_before"]:
        own.append(f"Its usual spend {'rose' if direction > 0 else 'fell'}, and its limits with it.")
    if len(roi) == 1 and direction * roi["roi_change"].iloc[0] > NOTICEABLE:
        before, now = (rounded(roi[name].iloc[0]) for name in ("previous_roi", "roi"))
        own.append(f"It is now thought to work {'better' if direction > 0 else 'worse'}: from {before} to {now}.")
    own += ["The settings changed."] if has_new_settings else []
    return " ".join([*reasons, *(own or ["Other channels' estimates, the verdict or the weeks ahead changed."])])


def _changes(new: pd.Series, old: pd.Series) -> pd.Series:
    return (new / old.where(old > 0) - 1).map(lambda share: percent(share, signed=True))

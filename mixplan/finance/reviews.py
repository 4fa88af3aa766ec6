"""Whether a past plan was followed, and what today's model says came of it. No experiment stands behind this."""

import numpy as np
import pandas as pd
import torch

from mixplan.finance.sums import DRAWS, Sums
from mixplan.history import YEAR, History
from mixplan.model import equation
from mixplan.model.effects.long_term import brought_forward
from mixplan.model.fitted import Model
from mixplan.model.inputs import Inputs
from mixplan.planning.reference import forecast_reference

KEYS = ["plan_run_id", "scenario"]
OTHER_UNITS = 3.0  # the factor between a plan's reference and the spend before it that no business explains
NOTICEABLE = 1e-6  # of a plan's spend, below which it has moved no money


def review(model: Model, plans: pd.DataFrame) -> Sums | None:
    """By plan, over its weeks that the data have by now. None if there are none. The draws are of `estimated_gain`.

    `plans` has the keys, week, channel, spend and reference_spend, and each plan's `promised_gain` on all of its rows.
    """
    history = model.history
    known = history.weeks[: np.flatnonzero(history.fitted)[-1] + 1]
    keys, amounts, draws = [], [], []
    for key, plan in plans.groupby(KEYS):
        rows = plan[plan["week"].isin(known)]
        if rows.empty or not set(rows["channel"]) <= set(history.paid):
            continue
        weeks = known[known.isin(rows["week"])]
        planned, usual = (
            rows.pivot(index="channel", columns="week", values=name).reindex(history.paid, fill_value=0).to_numpy()
            for name in ("spend", "reference_spend")
        )
        if not _is_in_todays_units(plan, history, known.get_loc(weeks[0])):
            continue
        spent = history.frame.loc[weeks, history.paid].to_numpy(float).T
        as_usual, as_planned, as_spent = _responses(model, known.get_loc(weeks[0]), usual, planned, spent)
        asked, made = (planned - usual).sum(1), (spent - usual).sum(1)
        asked = np.where(np.abs(asked) > NOTICEABLE * planned.sum(), asked, 0)
        keys.append(key)
        draws.append(as_spent - as_usual)
        amounts.append(
            {
                "markets": 1,
                "weeks": plan["week"].nunique(),
                "observed_weeks": len(weeks),
                "spend": planned.sum(),
                "reference_spend": usual.sum(),
                "actual_spend": spent.sum(),
                "moves_asked": np.abs(asked).sum(),
                "moves_made": np.abs(asked).sum() - np.abs(made - asked).sum(),
                "promised_gain": plan["promised_gain"].iloc[0],
                "gain_if_followed": (as_planned - as_usual).mean(),
                "estimated_gain": draws[-1].mean(),
            }
        )
    if not keys:
        return None
    columns = {name: values.to_numpy() for name, values in pd.DataFrame(amounts).items()}
    return Sums.of(pd.DataFrame(keys, columns=KEYS), np.array(draws), **columns)


def _is_in_todays_units(plan: pd.DataFrame, history: History, first_index: int) -> bool:
    """It is not, if the history has since been replaced by one in other units.

    Its reference is then unlike both the mean of the year before it, and business as usual as of its first week.
    """
    if not first_index:
        return False
    stored, earlier = plan.groupby("week")["reference_spend"].sum(), history.head(first_index)
    rates = earlier.spend[:, -YEAR:].sum(0).mean(), forecast_reference(earlier, 0, len(stored)).sum(0).mean()
    return any(rate / OTHER_UNITS <= stored.mean() <= rate * OTHER_UNITS for rate in rates)


def review_table(reviews: Sums, of_markets: int = 1) -> pd.DataFrame:
    """Of the plans that all of so many markets have."""
    rows = reviews.interval("estimated_gain")
    rows = rows[rows["markets"] == of_markets].reset_index(drop=True)
    markets, asked = rows.pop("markets"), rows.pop("moves_asked")
    weeks = {name: (rows[name] / markets).astype(int) for name in ("weeks", "observed_weeks")}
    followed = (rows.pop("moves_made") / asked.where(asked > 0)).clip(0)
    return rows.assign(**weeks, followed=followed)


def _responses(model: Model, first: int, *spends: np.ndarray) -> list[np.ndarray]:
    """[draw] for each spend: what media bring from week `first`, with its tail.

    All other weeks stay as they were, and after the data business goes on as usual, as it does after a plan.
    """
    paid = range(len(model.history.paid))
    media, weeks = brought_forward(model.media.select(paid, slice(DRAWS))), spends[0].shape[1]
    frame = model.history.continued(forecast_reference(model.history, 0, media.lags))
    as_run = (
        Inputs.of(model.history, frame)
        .select(paid)
        .between(first - media.lags, first + weeks + media.lags - 1)
        .only(slice(media.lags, None))
    )
    responses = []
    for spend in spends:
        inputs = as_run.having_spent(torch.tensor(spend, dtype=as_run.spend.dtype), media.lags)
        batches = equation.in_batches(media, inputs)
        responses.append(
            torch.cat([equation.contributions(batch, inputs).double().sum((0, 2)) for batch in batches]).numpy()
        )
    return responses

"""ROI by month, quarter and year. An effect counts for the week whose spend caused it, whenever it arrives.

Each week's contribution is shared among the weeks before it as they make up its carried-over exposure:

    credit[week] = exposure[week] x sum over lags of weight[lag] x contribution[week + lag] / carried[week + lag]

The long term, and what spend from before the data brings, are shared out in proportion to these credits. So the periods
add up to the whole, and a short first period is not credited with earlier spend.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mixplan.finance.sums import Sums
from mixplan.model import equation
from mixplan.model.effects import carry_over, long_term
from mixplan.model.fitted import Model, with_returns
from mixplan.model.threads import side_by_side
from mixplan.periods import period_of
from mixplan.schemas.settings import Data

WHOLE = "all"  # the type and the name of the period that has every week


def by_month(model: Model) -> Sums:
    """By month and paid channel. The draws are of `worth`, which is contribution in money."""
    history = model.history
    last = int(np.flatnonzero(history.fitted)[-1]) + 1
    first = int(np.flatnonzero(history.fitted)[0])
    months, places = np.unique(period_of(history.weeks[first:last], "month", 1), return_inverse=True)
    in_month = np.eye(len(months), dtype=np.float32)[np.pad(places, (first, 0))]
    credit = partial(_credit, model, in_month=torch.tensor(in_month), totals=model.contribution_draws)
    credits = side_by_side(credit, range(len(history.paid)))
    arrived, to_come = (np.concatenate(parts) for parts in zip(*credits, strict=True))
    contribution = arrived.mean(1, dtype=float)
    return Sums.of(
        pd.DataFrame({"month": np.tile(months, len(history.paid)), "channel": np.repeat(history.paid, len(months))}),
        arrived * history.kpi_value,
        spend=((history.spend * history.fitted)[:, :last] @ in_month.astype(float)).ravel(),
        contribution=contribution,
        worth=contribution * history.kpi_value,
        contribution_to_come=to_come.mean(1, dtype=float),
    )


def _credit(model: Model, line: int, in_month: Tensor, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each is [month, draw]: what has arrived in the fitted weeks, and what will after the last."""
    media, weeks = long_term.short_term_only(model.media.select([line])), len(in_month)
    inputs = model.inputs.select([line]).between(0, weeks).between(0, weeks + media.lags - 1)
    is_counted = torch.tensor(np.pad(model.history.fitted[:weeks], (0, media.lags - 1)))
    is_later = torch.arange(len(is_counted)) >= weeks
    arrived, to_come = [], []
    for batch in equation.in_batches(media, inputs):
        carried, weights = equation.carried(batch, inputs), carry_over.weights(batch)[0]
        contributions = equation.contributions(batch, inputs, carried)[0]
        per_exposure = torch.where(carried[0] > 0, contributions / carried[0], 0)
        exposure = equation.effective_exposure(batch, inputs)[0, :, :weeks]
        arrived.append(_over_lags(per_exposure * is_counted, weights) * exposure @ in_month)
        to_come.append(_over_lags(per_exposure * is_later, weights) * exposure @ in_month)
    credits = torch.cat(arrived).T.numpy()
    shares = credits / credits.sum(0).clip(np.finfo(np.float32).tiny)
    return shares * totals[line], torch.cat(to_come).T.numpy()


def _over_lags(rates: Tensor, weights: Tensor) -> Tensor:
    """[draw, week]: the rates of each week and of those after it, weighted by their lag."""
    weeks = rates.shape[1] - weights.shape[1] + 1
    total = torch.zeros(len(rates), weeks)
    for lag, weight in enumerate(weights.T):
        total.addcmul_(weight[:, None], rates[:, lag : lag + weeks])
    return total


def roi_table(
    months: Sums, data: Data, period_types: Sequence[str], groups: Mapping[str, Sequence[str]] | None = None
) -> pd.DataFrame:
    """period_type, period, channel, and ROI. A group stands in the place of its channels."""
    keys, tables = months.keys, []
    channels = keys["channel"].replace(
        {channel: name for name, members in (groups or {}).items() for channel in members}
    )
    for period_type in period_types:
        periods = (
            WHOLE
            if period_type == WHOLE
            else period_of(pd.DatetimeIndex(keys["month"]), period_type, data.fiscal_year_start)
        )
        tables.append(months.by(pd.DataFrame({"period_type": period_type, "period": periods, "channel": channels})))
    rows = Sums.stacked(tables).interval("worth")
    per_spend = 1 / rows["spend"].where(rows["spend"] > 0)
    value = rows["worth"] / rows["contribution"].where(rows["contribution"] > 0)
    worth = {end: rows.pop(f"worth{end}") for end in ("", "_low", "_high")}
    rows = with_returns(rows.assign(**{f"roi{end}": worth[end] * per_spend for end in worth}), data, value)
    if data.margin:  # also in a period without spend, which has no ROI
        rows = rows.assign(**{f"profit{end}": data.margin * worth[end] - rows["spend"] for end in worth})
    return rows.sort_values(["period_type", "period", "channel"], ignore_index=True)

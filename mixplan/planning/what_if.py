"""A plan that the user has written, laid over the reference."""

import numpy as np
import pandas as pd

from mixplan.planning.brief import Setting
from mixplan.schemas.problems import ALL, InputError
from mixplan.words import listed


def spend_as_given(rows: pd.DataFrame, setting: Setting) -> np.ndarray:
    """[line, week], from rows of market, week, channel and spend. A line without rows keeps its reference."""
    reference, purchases, histories = (
        setting.reference,
        setting.purchases,
        [period.history for period in setting.periods],
    )
    by_market = {period.history.market: period for period in setting.periods}
    national = histories[0].settings.national if len(histories) >= histories[0].markets > 1 else []
    spend, is_given = reference.spend, np.zeros(len(purchases.lines), bool)
    for (market, channel), line_rows in rows.groupby(["market", "channel"]):
        if market == ALL and channel in national:
            market = histories[0].market  # a national amount may stand on any one market's row
        if (market, channel) not in purchases.lines:
            where = "no market" if market == ALL else f"market {market!r}, which has no model of it"
            raise InputError(f"the plan gives {channel!r} in {where}.")
        planned = by_market[market].planned
        given = pd.DatetimeIndex(line_rows["week"]).difference(by_market[market].whole[: -len(planned)])
        if len(odd := planned.symmetric_difference(given)):
            raise InputError(
                f"the plan must give {channel!r} exactly the {len(planned)} weeks from {planned[0]:%Y-%m-%d}, "
                f"but differs in {listed(odd)}."
            )
        line = purchases.lines.index((market, channel))
        spend[line], is_given[line] = line_rows.set_index("week")["spend"][planned], True
    for name in national:
        lines = np.array([channel == name for _, channel in purchases.lines])
        if is_given[lines].any():
            nation = _national_amount(spend[lines & is_given], purchases.share[lines], reference.totals[lines].sum())
            spend[lines] = spend[lines] if nation is None else np.outer(purchases.share[lines], nation)
    return spend


def _national_amount(amounts: np.ndarray, shares: np.ndarray, usual: float) -> np.ndarray | None:
    """[week], if it stands on one market's rows or on each one's. None if the markets have their own parts."""
    given = amounts[amounts.any(1)]
    if len(given) <= 1:
        return amounts.sum(0)
    if not np.allclose(given, given[0]):
        return None
    # Markets of one size have equal parts too. The reading that is nearer the usual spend is meant.
    are_parts = np.allclose(shares, shares[0]) and given[0].sum() * given.sum() < usual**2
    return None if are_parts else given[0]

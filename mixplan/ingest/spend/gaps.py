"""In long spend, a date without a row means no spend, unless rows that always come have stopped coming."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixplan.history import ALWAYS_ON, WEEK
from mixplan.ingest.weeks import is_daily, open_weekdays

FEW_PAUSES = 2  # each of so few is a surprise. Of more, only one that is far longer than the usual ones
FAR_LONGER = 2
# The least share of dates with a row, from a channel's first to its last, with few pauses and with more.
PRESENCE = (0.75, 0.9)


@dataclass(frozen=True)
class Gap:
    """Dates, inclusive, without the rows of one channel, of one of its accounts, or of any channel."""

    market: str
    channel: str | None
    account: str
    first: pd.Timestamp
    last: pd.Timestamp

    def __str__(self) -> str:
        who = f"account {self.account!r} of {self.channel!r}" if self.account else repr(self.channel)
        dates = f"from {self.first:%Y-%m-%d} to {self.last:%Y-%m-%d}"
        if self.channel is None:
            return f"no channel has a row {dates}"
        return f"{who} has no rows {dates}, though it has at other times"


def reporting_days(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """The dates on which rows are due: each open day of a daily source, and each week of a weekly one."""
    dates = dates.unique().sort_values()
    if dates.empty:
        return dates
    if not is_daily(dates):
        return pd.date_range(dates[0], dates[-1], freq=WEEK).union(dates)
    days = pd.date_range(dates[0], dates[-1])
    return days[days.day_of_week.isin(open_weekdays(dates))]


def find_gaps(rows: pd.DataFrame, days: pd.DatetimeIndex) -> list[Gap]:
    """`rows` have market, channel, account and date."""
    rows = rows.assign(period=days.get_indexer(pd.DatetimeIndex(rows["date"])))
    half_a_year = ALWAYS_ON * days.day_of_week.nunique()
    gaps = _gaps_of(rows.assign(channel="", account=""), days, 1)
    gaps += _gaps_of(rows.assign(account=""), days, half_a_year)
    gaps += _gaps_of(rows[rows["account"] != ""], days, half_a_year)
    # Of gaps on the same dates, the widest explains the others.
    found: dict[tuple, Gap] = {}
    for gap in gaps:
        if (gap.market, None, gap.first, gap.last) not in found:
            found.setdefault((gap.market, gap.channel, gap.first, gap.last), gap)
    return list(found.values())


def _gaps_of(rows: pd.DataFrame, days: pd.DatetimeIndex, fewest_periods: int) -> list[Gap]:
    series = ["market", "channel", "account"]
    gaps = []
    for (market, channel, account), present in rows.groupby(series)["period"]:
        periods = np.unique(present)
        pauses = np.sort(np.diff(periods) - 1)[::-1]
        usual_pause = pauses[FEW_PAUSES] if len(pauses) > FEW_PAUSES else 0
        with_few, with_more = PRESENCE
        if len(periods) < max(fewest_periods, (with_more if usual_pause else with_few) * (np.ptp(periods) + 1)):
            continue
        edges = np.concatenate([[-1], periods, [len(days)]])
        gaps += [
            Gap(market, channel or None, account, days[edges[step] + 1], days[edges[step + 1] - 1])
            for step in np.flatnonzero(np.diff(edges) - 1 > FAR_LONGER * usual_pause)
        ]
    return gaps

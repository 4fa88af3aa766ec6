"""Spend that is booked once a month ran in all of that month's weeks, and is spread over them."""

import numpy as np
import pandas as pd

from mixplan.schemas.problems import Problem
from mixplan.schemas.settings import Settings
from mixplan.words import amount

MONTH = (4, 5)  # weeks from one invoice to the next
FEWEST_MONTHS = 5  # in a row, before a pattern counts as monthly
QUIET_WEEKS = 2  # without spend on each side of an invoice
SMALL_CHANGE = 0.05  # of an invoice
UNBILLED = 0.3  # the share of exposure outside the weeks of spend that shows the two to be apart
LATEST_INVOICE = 9  # weeks after the last one; exposure that goes on for longer is not waiting for its invoice
PART_MONTH = 1.5  # a first invoice so many times dearer than usual also paid for weeks before the data


def spread_invoices(frame: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, list[str], list[Problem]]:
    """The frame with monthly amounts spread, notes, and a hold for each channel that only its user can explain."""
    frame, notes, holds = frame.copy(), [], []
    for name in settings.data.paid:
        channel, spend = settings.channel(name), _without_small_change(frame[name].to_numpy(float))
        invoices = _lone_amounts(spend)
        is_declared = channel.invoiced in ("month_end", "month_start")
        if is_declared and not len(invoices):
            notes.append(f"{name!r} is set to be invoiced monthly, but no amount stands alone, so none is spread.")
        if channel.invoiced == "weekly" or not len(invoices) or not (is_declared or is_invoiced_monthly(spend)):
            continue
        column = channel.exposure or channel.modelled
        exposure = frame[column].fillna(0).to_numpy(float) if column else None
        if exposure is None and not is_declared:
            if max(MONTH) in np.diff(invoices):  # a pulse every four weeks follows no calendar of invoices
                holds.append(_ask(name))
            continue
        if exposure is not None and not is_declared and exposure[spend == 0].sum() <= UNBILLED * exposure.sum():
            continue
        options = {"month_end": _spread_back(spend, exposure)}
        options["month_start"] = _spread_back(spend[::-1], None if exposure is None else exposure[::-1])[::-1]
        booked: str = channel.invoiced or min(options, key=lambda option: _price_swings(options[option], exposure))
        frame[name] += options[booked] - spend
        how = f"by {column!r}" if column else "evenly"
        notes.append(f"{name!r} is invoiced monthly, so each amount is spread over its weeks {how}.")
        if abs(difference := np.nansum(options[booked] - spend)) > 1:
            notes.append(
                f"The months at the edges of {name!r} are incomplete, so their weeks are estimated from the nearest "
                f"invoices. That changes its total by {amount(difference, signed=True)}."
            )
    return frame, notes, holds


def _ask(name: str) -> Problem:
    remedy = (
        f'If these are invoices, set `invoiced = "month_end"` or `"month_start"` under [channels.{name}], which '
        'spreads each over the month that it ends or starts. If it really ran in those weeks alone, set `"weekly"`.'
    )
    return Problem(f"column {name!r}", "its spend comes in one week of each month", remedy)


def _without_small_change(spend: np.ndarray) -> np.ndarray:
    """Fees may trickle in between the invoices. They stay where they are."""
    invoice = np.quantile(np.nan_to_num(spend, posinf=0), 0.9) if len(spend) else 0  # a fifth of the weeks have one
    return np.where((spend > 0) & (spend < SMALL_CHANGE * invoice), 0, spend)


def _lone_amounts(spend: np.ndarray) -> np.ndarray:
    """The places of weeks with spend that have none near them."""
    weeks = np.flatnonzero(spend > 0)
    is_apart = np.diff(weeks, prepend=-np.inf, append=np.inf) > QUIET_WEEKS
    return weeks[is_apart[:-1] & is_apart[1:]]


def is_invoiced_monthly(spend: np.ndarray) -> bool:
    is_month = np.isin(np.diff(_lone_amounts(_without_small_change(spend))), MONTH)
    return len(is_month) >= FEWEST_MONTHS and np.convolve(is_month, np.ones(FEWEST_MONTHS)).max() == FEWEST_MONTHS


def _spread_back(spend: np.ndarray, exposure: np.ndarray | None) -> np.ndarray:
    """Each lone amount over the weeks since the one before it, in proportion to their exposure."""
    weights = np.ones(len(spend)) if exposure is None else exposure
    spread, invoices, spent = spend.copy(), _lone_amounts(spend), np.flatnonzero(spend > 0)
    months = []
    for week in invoices:
        month = slice(max(week + 1 - max(MONTH), spent[spent < week].max(initial=-1) + 1), week + 1)
        shares = weights[month] if weights[month].sum() > 0 else np.ones(month.stop - month.start)
        spread[month] = spend[week] * shares / shares.sum()
        months.append(month)

    def price(months: list[slice]) -> float:
        bought = sum(weights[month].sum() for month in months)
        return sum(spread[month].sum() for month in months) / bought if bought else 0.0

    first, usual_price = months[0], price(months[1:4])
    if first.stop < min(MONTH) and 0 < PART_MONTH * usual_price < price([first]):
        spread[first] = weights[first] * usual_price
    waiting = slice(spent[-1] + 1, len(spend))
    longest_wait = max(MONTH) - 1 if exposure is None else LATEST_INVOICE
    if spent[-1] == invoices[-1] and waiting.stop - waiting.start <= longest_wait:
        spread[waiting] = weights[waiting] * price(months[-3:])
    return np.where(np.isnan(spend) | (spend < 0), spend, spread)  # these are still to be refused


def _price_swings(spend: np.ndarray, exposure: np.ndarray | None) -> float:
    """Amounts that are laid on the wrong month make the cost of a unit jump about."""
    assert exposure is not None
    both = (spend > 0) & (exposure > 0)
    log_prices = np.log(spend[both] / exposure[both])
    return float(log_prices.std()) if both.any() else np.inf

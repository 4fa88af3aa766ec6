"""Spend that is a share of the same week's sales, such as commission. It would explain the KPI without causing any.

Around trend and season, such spend rises by 1% when the KPI does. Spend that causes sales moves far more than they do,
because it is behind only a part of them.
"""

import re

import numpy as np

from mixplan.history import History
from mixplan.variation import tamed_surprises, trend_and_season

ELASTICITY = (0.6, 1.45)  # of spend to the KPI, between which it counts as a share
CLEAR, CLEAR_BY_NAME = 6.5, 3.0  # standard errors by which the elasticity must lie above zero
NAMES = r"affiliat|commission|provision|cash.?back|referral|rev.*share|voucher|coupon|(?<![a-z])cp[aso](?![a-z])"
IMPLAUSIBLE_ROI, IMPLAUSIBLE_ROI_BY_NAME = 5.0, 2.0  # that the spend would need to have, to be the cause
STEADY_SHARE, FEWEST_WEEKS = 0.8, 20  # of the weeks since its start, in which it must have run
PLAIN_SHARE = 0.95  # of the spend's variation. Where the KPI explains this much, no other account is weighed
SPELLS = 0.25  # a correlation from one week to the next


def follows_sales(history: History) -> np.ndarray:
    """[channel]: of the paid and then the organic ones."""
    return np.array([name in history.paid and _tracks_kpi(history, name) for name in history.settings.media])


def held_channels(history: History) -> list[str]:
    """Those that follow sales, and of which no test and no stated ROI says more."""
    tested = {name for test in history.experiments for name in test.channels}
    following = (name for name, follows in zip(history.settings.media, follows_sales(history), strict=True) if follows)
    return [name for name in following if name not in tested and not history.settings.channel(name).roi]


def _tracks_kpi(history: History, channel: str) -> bool:
    stated = history.settings.channel(channel)
    exposure = history.frame[stated.modelled or channel].to_numpy(float)
    weeks = np.flatnonzero(history.fitted & (exposure > 0) & (history.kpi > 0))
    if stated.follows_demand is False or len(weeks) < FEWEST_WEEKS:
        return False
    if len(weeks) < STEADY_SHARE * history.fitted[weeks[0] : weeks[-1] + 1].sum():
        return False
    smooth = trend_and_season(weeks)
    spend, kpi = tamed_surprises(np.log([exposure[weeks], history.kpi[weeks]]), smooth)
    if not (spend.any() and kpi.any()):
        return False
    elasticity, explained = spend @ kpi / (kpi @ kpi), _explained(spend, kpi)
    clarity = np.sqrt(explained * (len(weeks) - smooth.shape[1]) / max(1 - explained, np.finfo(float).eps))
    is_named = bool(re.search(NAMES, channel.lower()))
    if not (ELASTICITY[0] < elasticity < ELASTICITY[1] and clarity > (CLEAR_BY_NAME if is_named else CLEAR)):
        return False
    if explained < PLAIN_SHARE and not is_named:
        # Spend that people decide runs in spells, and often comes from one budget with other channels.
        rate, others = spend - kpi, history.spend[np.array(history.paid) != channel][:, weeks]
        with_others = [_explained(spend, other) for other in tamed_surprises(np.sqrt(others), smooth)]
        if rate[1:] @ rate[:-1] > SPELLS * (rate @ rate) or max(with_others, default=0) > explained:
            return False
    data = history.settings.data
    if data.kpi_type == "conversions" and not data.value_per_conversion:
        return True
    worth, cost = history.kpi[weeks].sum() * history.kpi_value, history.frame[channel].to_numpy()[weeks].sum()
    return bool(explained / elasticity * worth > (IMPLAUSIBLE_ROI_BY_NAME if is_named else IMPLAUSIBLE_ROI) * cost)


def _explained(series: np.ndarray, other: np.ndarray) -> float:
    return float((series @ other) ** 2 / ((series @ series) * (other @ other) or 1))

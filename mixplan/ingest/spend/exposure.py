"""A channel that is modelled on its exposure is only as right as that column agrees with its spend."""

import numpy as np
import pandas as pd

from mixplan.schemas.problems import ACCEPT, Problem
from mixplan.schemas.settings import ChannelSettings, Settings
from mixplan.words import count, listed, percent

NEGLIGIBLE = 0.01  # of a channel's spend or exposure: late clicks and small fees
MAX_UNMATCHED = 0.1  # of its exposure without spend, or of its spend without reach


def unmatched_shares(spend: pd.Series, exposure: pd.Series) -> tuple[float, float]:
    """The share of spend in weeks without exposure, and the share of exposure in weeks without spend."""
    return (
        float(spend[exposure == 0].sum() / (spend.sum() or 1)),
        float(exposure[spend == 0].sum() / (exposure.sum() or 1)),
    )


def name_exposure_keys(channel: ChannelSettings) -> str:
    """The settings to remove so that the channel is modelled on its spend."""
    return listed(f"`{key}`" for key in ("exposure", "reach", "frequency") if getattr(channel, key))


def reconcile_exposure(
    frame: pd.DataFrame, arrived: pd.DataFrame, settings: Settings
) -> tuple[pd.DataFrame, list[str], list[Problem]]:
    """Money that was spent bought something, so missing exposure is filled in. Missing money cannot be."""
    frame, notes, holds = frame.copy(), [], []
    for name in settings.data.paid:
        channel = settings.channel(name)
        remedy = f"Removing {name_exposure_keys(channel)} models spend alone. {ACCEPT}"
        for column in filter(None, (channel.exposure, channel.reach)):
            spend, exposure, is_new = frame[name], frame[column], arrived[name] | arrived[column]
            if not ((spend > 0) & (exposure > 0)).any():
                if spend.any() and exposure.any() and is_new.any():
                    holds.append(Problem(f"column {name!r}", f"it and {column!r} never run in the same week", remedy))
                continue
            unexposed, unpaid = (spend > 0) & (exposure == 0), (spend == 0) & (exposure > 0)
            if unexposed.any():
                found = (
                    f"has spend but no {column!r} in {count(unexposed.sum(), 'week')}: "
                    f"{listed(frame.index[unexposed], 3)}. Their exposure is estimated from the prices of nearby weeks"
                )
                notes.append(f"{name!r} {found}. To model spend instead, remove {name_exposure_keys(channel)}.")
                if column == channel.exposure:
                    frame[column] = exposure.mask(unexposed, spend * _get_nearby_median(exposure / spend))
                else:
                    _estimate_reach(frame, name, unexposed, settings)
                    if _is_over_limit(spend, unexposed, is_new):
                        holds.append(Problem(f"column {name!r}", f"it {found}", remedy))
            if channel.reach and column != channel.reach:  # only the modelled column can inflate the ROI
                continue
            share = unmatched_shares(spend, exposure)[1]
            found = (
                f"{percent(share)} of its {column!r} comes in weeks without spend: {listed(frame.index[unpaid], 3)}. "
                "That makes its ROI look higher"
            )
            if _is_over_limit(exposure, unpaid, is_new):
                holds.append(Problem(f"column {name!r}", found, remedy))
            elif share > NEGLIGIBLE:
                notes.append(f"{name!r}: {found}.")
    return frame, notes, holds


def _is_over_limit(amounts: pd.Series, is_unmatched: pd.Series, is_new: pd.Series) -> bool:
    """Whether the new weeks take the unmatched share past `MAX_UNMATCHED`, or exceed it by themselves."""

    def exceeds(is_counted: pd.Series, total: float) -> bool:
        return bool(amounts[is_counted].sum() > MAX_UNMATCHED * total)

    was_accepted = exceeds(is_unmatched & ~is_new, amounts[~is_new].sum())
    return exceeds(is_unmatched & is_new if was_accepted else is_unmatched, amounts.sum())


def _get_nearby_median(values: pd.Series) -> pd.Series:
    """For every week, the median of the nine nearest positive, finite values."""
    known = values[(values > 0) & np.isfinite(values)]
    return known.rolling(9, center=True, min_periods=1).median().reindex(values.index, method="nearest")


def _estimate_reach(frame: pd.DataFrame, name: str, is_missing: pd.Series, settings: Settings) -> None:
    """Fill in reach and frequency, in place. A week with a frequency and no reach is left for validation to refuse."""
    channel = settings.channel(name)
    reach, frequency, bought = frame[channel.reach], frame[channel.frequency], frame[channel.exposure or name]
    is_missing = is_missing & ~(frequency > 0)
    estimate = bought * _get_nearby_median(reach / bought)
    if population := settings.data.population:
        estimate = estimate.clip(upper=frame[population])
    frame[channel.reach] = reach.mask(is_missing, estimate)
    frame[channel.frequency] = frequency.mask(is_missing, _get_nearby_median(frequency.where(reach > 0)))

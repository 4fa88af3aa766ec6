"""Channels that are modelled on reach and frequency."""

import pandas as pd

from mixplan.history import History
from mixplan.schemas.problems import Problem
from mixplan.schemas.settings import Settings
from mixplan.words import listed

ROUNDING = 1.001
AGREEMENT = 2.0  # the factor within which reach times frequency must match the impressions


def with_impressions(frame: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """With reach times frequency, as the column that each such channel is modelled on."""
    channels = [channel for channel in settings.channels.values() if channel.reach]
    impressions = {
        str(channel.modelled): frame[channel.reach] * frame[channel.frequency].mask(frame[channel.reach] == 0, 0)
        for channel in channels
    }
    return frame.assign(**impressions)


def reach_problems(history: History) -> list[Problem]:
    frame, settings, problems = history.frame, history.settings, []
    for name, channel in settings.channels.items():
        if not channel.reach:
            continue
        reach, frequency, has_kpi = frame[channel.reach], frame[channel.frequency], frame[settings.data.kpi].notna()
        faults = {
            f"{channel.frequency!r} is under one, or blank, where there is reach": (reach > 0)
            & ~(frequency * ROUNDING >= 1),
            f"{channel.reach!r} is zero where there is frequency and spend": reach.eq(0)
            & frequency.gt(0)
            & frame[name].gt(0),
        }
        for limit in filter(None, (channel.exposure, settings.data.population)):
            faults[f"{channel.reach!r} is above {limit!r}"] = reach > ROUNDING * frame[limit]
        if channel.exposure:
            ratio = frame[channel.modelled] / frame[channel.exposure].where(reach > 0)
            faults[f"reach times frequency is far from {channel.exposure!r}"] = (ratio > AGREEMENT) | (
                ratio < 1 / AGREEMENT
            )
        remedy = "Reach counts the people who saw the ad in the week, and frequency how often each did on average."
        found = [
            f"{fault}, in week {listed(frame.index[weeks & has_kpi])}"
            for fault, weeks in faults.items()
            if (weeks & has_kpi).any()
        ]
        problems += [Problem(f"channel {name!r}", fault, remedy) for fault in found[:2]]
    return problems

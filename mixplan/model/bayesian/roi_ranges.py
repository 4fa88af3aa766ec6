"""Stated ROI ranges, compared with the posterior of a fit that has none.

A range is a belief and not an observation, so the verdict reads what the data show from that fit.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from mixplan.history import History
from mixplan.model.effect import Span

MIN_BAYES_FACTOR = 2.0  # by which the data must have lowered the chance of reaching a range, for it to clash


def list_ranged_channels(history: History) -> list[str]:
    """The paid channels with a stated range, but for those that have never run, of which the data say nothing."""
    has_run = history.spend[:, history.fitted].any(1)
    return [
        name for name, runs in zip(history.paid, has_run, strict=True) if runs and history.settings.channel(name).roi
    ]


def remove_ranges(history: History, names: Collection[str]) -> History:
    channels = history.settings.channels
    cleared = {name: channels[name].model_copy(update={"roi": None}) for name in names}
    return replace(history, settings=history.settings.model_copy(update={"channels": channels | cleared}))


def is_clash(stated: Span, prior_draws: np.ndarray, posterior_draws: np.ndarray) -> bool:
    """Whether the range lies outside the 90% interval of ROI without it, because of the data.

    A range that only differs from the default prior is what ranges are for, and is no clash.
    """
    draws = (prior_draws, posterior_draws)
    for prior_chance, chance in (
        [np.mean(roi >= stated[0]) for roi in draws],
        [np.mean(roi <= stated[1]) for roi in draws],
    ):
        if chance < 0.05 and chance * MIN_BAYES_FACTOR < prior_chance:
            return True
    return False

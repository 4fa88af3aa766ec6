"""A column that adds up other channels is no channel: as one, it would double the budget."""

import re

import numpy as np
import pandas as pd

from mixplan.ingest.files.columns import TOTAL

ROUNDING = 2e-3  # of the column, in all
IN_STEP = 0.999  # parts that correlate so closely are a fixed split of one budget, which proves nothing
FEWEST_AMOUNTS = 6  # with fewer, any column can be made from the others


def parts_of(name: str, channels: pd.DataFrame) -> list[str]:
    """The other columns that this one is the total of, perhaps with a fee on top or with unlisted spend in it."""
    values, is_total = np.nan_to_num(channels.to_numpy(float), posinf=0, neginf=0), channels.columns == name
    total = values[:, is_total][:, 0]
    could_be_part = ~is_total & values.any(0) & (values <= total[:, None] * (1 + ROUNDING) + 1).all(0)
    if could_be_part.sum() < 2:
        return []
    others = pd.DataFrame(values, columns=channels.columns).loc[:, could_be_part]
    is_named = re.search(TOTAL, name) or re.match(r"(?i)all[\W_]", name)
    holds_all = (
        could_be_part.sum() == values.any(0).sum() - 1 and (others.sum(axis=1) <= total * (1 + ROUNDING) + 1).all()
    )
    if is_named and holds_all:
        return list(others)
    if len(np.unique(total[total > 0])) < FEWEST_AMOUNTS:
        return []
    weights, *_ = np.linalg.lstsq(others.to_numpy(), total)
    parts = others.loc[:, weights > 0.5]
    if parts.shape[1] < 2 or (not is_named and np.nanmin(parts.corr().fillna(0)) > IN_STEP):
        return []
    summed = parts.sum(axis=1)
    missed = (total - summed * total.sum() / summed.sum()).abs().sum()
    return list(parts) if missed <= ROUNDING * total.sum() else []

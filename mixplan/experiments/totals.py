"""Find national totals and subtotals among regions. As a control, one would hold the treated regions' lift."""

import numpy as np
import pandas as pd

from mixplan.ingest.spend.national import ROUNDING
from mixplan.variation import robust_sd

MIN_PART_COUNT = 3
UNASSIGNED_RANGE = (1 - ROUNDING, 1.25)  # of total / sum of regions, if the total also has sales without a region
MIN_PARTS_FOR_RANGE = 6  # among fewer, a real region is often about as large as the others together
MAX_DATE_COUNT, SPARE_DATE_COUNT = 366, 10  # rows of the regression; and how many more than its columns it needs


def find_total_regions(kpi: pd.DataFrame) -> list[str]:
    """`kpi` is [date, region]."""
    kpi = kpi.loc[:, kpi.any()]
    subtotals = _find_exact_sums(kpi.tail(MAX_DATE_COUNT).fillna(0))
    sizes = kpi.drop(columns=subtotals).mean().sort_values()
    is_largest = sizes > 0.9 * sizes.max()  # the same total may be there under two names
    parts = kpi[sizes.index[~is_largest]]
    return subtotals + [name for name in sizes.index[is_largest] if _is_total(kpi[name], parts)]


def _find_exact_sums(kpi: pd.DataFrame) -> list[str]:
    """Regress each region on the smaller ones. A sum of several has coefficients of 0 and 1, and no residual."""
    if not MIN_PART_COUNT < kpi.shape[1] <= len(kpi) - SPARE_DATE_COUNT:
        return []
    parts, totals = list[str](), list[str]()
    for name in kpi.sum().sort_values().index:
        values, smaller = kpi[name].to_numpy(), kpi[parts].to_numpy()
        is_part = np.linalg.lstsq(smaller, values)[0] > 0.5
        is_sum = is_part.sum() > 1 and np.allclose(smaller[:, is_part].sum(1), values, rtol=ROUNDING, atol=0)
        (totals if is_sum else parts).append(name)
    return totals


def _is_total(candidate: pd.Series, parts: pd.DataFrame) -> bool:
    """A real region has noise of its own, so its ratio to the others varies at least as much as their sum does."""
    halves = [parts.iloc[:, offset::2].sum(axis=1) for offset in (0, 1)]
    is_open = (candidate > 0) & (halves[0] > 0) & (halves[1] > 0)
    if parts.shape[1] < MIN_PART_COUNT or is_open.sum() < SPARE_DATE_COUNT:
        return False
    ratios = (candidate / sum(halves))[is_open]
    noise, sum_noise = (robust_sd(np.diff(np.log(series))) for series in (ratios, (halves[0] / halves[1])[is_open]))
    is_proportional = ratios.median() > 0.8 and noise < sum_noise / 4  # the sum has half the noise of that ratio
    is_in_range = parts.shape[1] >= MIN_PARTS_FOR_RANGE and ratios.between(*UNASSIGNED_RANGE).mean() > 0.98
    return bool(is_proportional or is_in_range or (ratios - 1).abs().max() < ROUNDING)

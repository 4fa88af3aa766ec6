"""A nation's KPI as a table of regions, for tests of some of them against the rest."""

import numpy as np
import pandas as pd

from mixplan.simulator.baseline import wander

NOISE, DRIFT, CLIMATES = 0.03, 0.02, 0.02  # of a region of typical size


def split_into_regions(kpi: pd.Series, regions: int, seed: int) -> pd.DataFrame:
    """date, region, kpi. Each region has noise and drift of its own, and leans towards a few shared climates."""
    random, dates = np.random.default_rng([seed, 4]), len(kpi)
    sizes = random.lognormal(0, 0.7, regions)
    climates = random.normal(size=(regions, 3)) @ np.array([wander(random, dates, 0.9) for _ in range(3)]) / np.sqrt(3)
    drift = np.array([wander(random, dates, 0.95) for _ in range(regions)])
    noise = random.normal(size=(regions, dates)) / np.sqrt(sizes)[:, None]
    shares = sizes[:, None] * np.exp(NOISE * noise + DRIFT * drift + CLIMATES * climates)
    table = pd.DataFrame((shares / shares.sum(0)).T * kpi.to_numpy()[:, None], kpi.index.rename("date"))
    return table.add_prefix("region").melt(var_name="region", value_name="kpi", ignore_index=False).reset_index()

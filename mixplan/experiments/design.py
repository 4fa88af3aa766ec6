"""Choose the regions of a test, and measure how small a lift it can find on dates that had no part in the choice."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.stats import norm
from threadpoolctl import threadpool_limits

from mixplan.experiments.analysis import FEWEST, MOST_LEARNED, estimate
from mixplan.experiments.outliers import find_cell_outliers, find_incomplete_dates
from mixplan.experiments.panel import Panel
from mixplan.schemas.defaults import Z90
from mixplan.schemas.problems import InputError
from mixplan.words import count, listed, percent

CANDIDATES = 1000
FEWEST_HELD_OUT = {1: 14, 7: 4}  # dates, by the days that a row covers
HELD_OUT_WEIGHT = 0.5  # of the treated regions' own misses in those few dates, beside all that the placebos show
LATER_ERROR = 0.35  # the spread of the log of a test's standard error around that of its design
BLOCK = 14  # days that a national test stays on or off. Carry-over would blur shorter ones
ON_AND_OFF = (True, False, False, True)  # so that a steady trend cancels


def standard_errors_for(power: float) -> float:
    """The lift that is found with this chance, given that the test's own standard error will not be the design's."""
    luck = np.exp(LATER_ERROR * norm.ppf(np.linspace(0.005, 0.995, 100)))
    return brentq(lambda lift: norm.cdf(lift / luck - Z90).mean() - power, 0, 100)


@dataclass(frozen=True, eq=False)
class Design:
    treated: list[str]  # empty for a test of the whole nation
    share: float  # of the KPI that they have
    days: int
    power: float  # the chance that the 90% interval excludes zero, if the lift is the detectable one
    detectable_lift: float  # as a share of the treated regions' KPI, or of the nation's in the days that are on
    notes: tuple[str, ...]
    schedule: pd.DataFrame | None = field(default=None, repr=False)  # of a national test: first_day, last_day, is_on
    growth: float = field(default=0.0, repr=False)  # the power of the length by which the detectable lift changes

    def relative_error(self, days: float) -> float:
        """The standard error of a test of so many days, as a share of its KPI."""
        return self.detectable_lift / standard_errors_for(self.power) * (days / self.days) ** self.growth

    @property
    def summary(self) -> list[str]:
        """In sentences."""
        finds = f"In {count(self.days, 'day')}, it has a chance of {percent(self.power)} to find a lift of "
        finds += f"{self.detectable_lift:.1%}"
        if not self.treated:
            return [f"Switch spend on and off. {finds} between the two.", *self.notes]
        regions = count(len(self.treated), "region")
        treat = f"The test treats {regions}, with {percent(self.share)} of the KPI: {', '.join(self.treated)}."
        return [treat, f"{finds} in those regions.", *self.notes]


def design_regions(
    panel: Panel, days: int, max_share: float, power: float, include: list[str], exclude: list[str]
) -> Design:
    """`exclude` keeps regions out of the treated ones. They are still controls."""
    panel = panel.drop_dates(find_incomplete_dates(panel.kpi))
    rows_a_week, unit = panel.kpi.index.day_of_week.nunique(), "day" if panel.step == 1 else "week"
    length = math.ceil(days * rows_a_week / 7)
    held_out = max(length, FEWEST_HELD_OUT[panel.step])
    if len(panel.kpi) < FEWEST[panel.step] + held_out:
        needed = count(FEWEST[panel.step] + held_out, unit)
        raise InputError(f"To design a test of {days} days, the table needs {needed}, and it has {len(panel.kpi)}.")
    if both := set(include) & set(exclude):
        raise InputError(f"Region {listed(sorted(both))} is both included and excluded.")
    panel = panel.sound(panel.kpi.index[-(MOST_LEARNED[panel.step] + held_out) :], include)
    outliers = find_cell_outliers(panel.kpi, len(panel.kpi), [])
    panel = panel.subtract_outliers(outliers.select_material(panel.kpi.columns))
    kpi, learned = panel.kpi, len(panel.kpi) - held_out
    sizes = np.maximum(*(rows.sum() / rows.sum(axis=None) for rows in (kpi, kpi.iloc[:learned]))).to_numpy()
    with threadpool_limits(1):
        is_treated = _best_group(
            kpi.iloc[:learned], length, sizes, max_share, kpi.columns.isin(include), kpi.columns.isin(exclude)
        )

    found, margins = estimate(kpi, learned, is_treated)
    # The choice flatters the dates that it was made on. The held-out ones show by how much.
    claimed = found.covariance - found.covariance.mean(0) - found.covariance.mean(1)[:, None] + found.covariance.mean()
    flattery = ((found.actual - found.mean).var() / claimed.diagonal().mean()) ** (HELD_OUT_WEIGHT / 2)
    relative = max(flattery, np.finfo(float).eps) * margins.cumulative / Z90 / found.mean.cumsum()
    growth = np.log(relative[-1] / relative[held_out // 2 - 1]) / np.log(held_out / (held_out // 2))
    return Design(
        treated=list(kpi.columns[is_treated]),
        share=float(kpi.loc[:, is_treated].sum(axis=None) / kpi.sum(axis=None)),
        days=days if panel.step == 1 else 7 * length,
        power=power,
        detectable_lift=float(standard_errors_for(power) * relative[length - 1]),
        notes=panel.notes,
        growth=float(np.clip(np.nan_to_num(growth), -0.5, 0)),
    )


def _best_group(
    kpi: pd.DataFrame, length: int, sizes: np.ndarray, max_share: float, is_in: np.ndarray, is_out: np.ndarray
) -> np.ndarray:
    """[region]. Of random groups that fill the share, the one whose KPI is the steadiest part of the others'."""
    if is_out.all() or len(sizes) < 2:
        raise InputError("A test needs a region that may be treated, and another to compare it with.")
    if sizes[is_in].sum() > max_share or not (sizes[~is_out] <= max_share).any():
        least = sizes[is_in].sum() or sizes[~is_out].min(initial=1)
        raise InputError(
            f"The fewest regions that could be treated have {percent(least)} of the KPI, which is over `max_share`."
        )
    random, candidates = np.random.default_rng(0), np.tile(is_in, (CANDIDATES, 1))
    room, rows = np.full(CANDIDATES, max_share - sizes[is_in].sum()), np.arange(CANDIDATES)
    for regions in random.permuted(np.tile(np.flatnonzero(~(is_in | is_out)), (CANDIDATES, 1)), axis=1).T:
        candidates[rows, regions] = fits = sizes[regions] <= room
        room -= sizes[regions] * fits
    # Smoothed, since a day's noise averages out over a test, and drift does not.
    smoothed = kpi.rolling(int(np.clip(length // 2, 2, len(kpi) // 4))).mean().dropna().to_numpy()
    treated = smoothed @ candidates.T
    ratios = treated / (smoothed.sum(1, keepdims=True) - treated).clip(np.finfo(float).eps)
    return candidates[np.argmin(ratios.std(0) / ratios.mean(0).clip(np.finfo(float).eps))]


def design_nation(panel: Panel, days: int, power: float) -> Design:
    """The same contrast of days on and off, taken at every earlier date, shows how far it strays by chance."""
    if days < len(ON_AND_OFF) * 7:
        raise InputError("A test of the whole nation needs at least 28 days, to be on and off in turn.")
    rounds = max(days // (len(ON_AND_OFF) * BLOCK), 1)
    block = days // (rounds * len(ON_AND_OFF) * 7) * 7
    is_on = np.tile(ON_AND_OFF, rounds)
    panel.sound(panel.kpi.index, list(panel.kpi))
    kpi = panel.kpi.iloc[:, 0]  # with its closed days, which a test would have too
    weekly = kpi.resample("7D").sum().to_numpy()[: None if panel.step > 1 else -1]
    contrast = np.repeat(np.where(is_on, 1.0, -1.0), block // 7)
    if len(weekly) < 3 * len(contrast):
        raise InputError(f"To design a national test of {days} days, the table needs {3 * len(contrast)} weeks.")
    windows = np.lib.stride_tricks.sliding_window_view(weekly, len(contrast))
    strays = 2 * (windows @ contrast) / windows.sum(1)
    first_days = np.arange(len(is_on)) * block + 1
    weak = (
        "Without regions to compare with, this test is weak: whatever else happens in those weeks counts as the "
        "effect, and carry-over blurs on into off. Run it as a schedule of spend, which the weekly model learns from."
    )
    return Design(
        treated=[],
        share=1.0,
        days=len(is_on) * block,
        power=power,
        detectable_lift=float(standard_errors_for(power) * np.sqrt(np.mean(strays**2))),
        notes=(weak,),
        schedule=pd.DataFrame({"first_day": first_days, "last_day": first_days + block - 1, "is_on": is_on}),
        growth=-0.25,
    )

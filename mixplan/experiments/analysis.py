"""Read a finished test of some regions against the rest."""

from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from mixplan.experiments.counterfactual import Prediction, Predictor, quantile
from mixplan.experiments.outliers import find_cell_outliers, find_incomplete_dates, get_low_date_scales
from mixplan.experiments.panel import Panel
from mixplan.schemas.defaults import Z90
from mixplan.schemas.problems import InputError
from mixplan.variation import robust_sd
from mixplan.words import count, day, listed, percent, rounded

FEWEST = {1: 28, 7: 12}  # by the days that a row covers: the dates to learn from
MOST_LEARNED = {1: 182, 7: 156}  # older ones say little about today's regions
UNCHANGED = 0.01  # of spend, within which a test has not changed it
UNFILLED = 3  # closed dates at the end of a test, which no holiday explains
MOST_TESTED = 366
MAX_OUTLIER_EFFECT = 0.5  # standard errors by which outliers in the treated regions may move the lift
MIN_CONTROLS = 5
JUMP, JUMP_SPREADS = 0.25, 8.0  # a control that changes by both, against all the others, has a story of its own


@dataclass(frozen=True, eq=False)
class Analysis:
    """Lift is in units of the KPI, over the whole test. Intervals are 90%."""

    lift: float
    lift_low: float
    lift_high: float
    standard_error: float
    relative_lift: float  # over what the treated regions would have had
    share: float  # of all regions' KPI that the treated ones had before
    spend_change: float  # NaN if spend is not known, as are the next three
    roi: float
    roi_low: float
    roi_high: float
    placebo: tuple[float, float, float] | None  # lift, low and high in as many dates just before the test
    notes: tuple[str, ...]
    series: pd.DataFrame = field(repr=False)  # date, actual, counterfactual and cumulative lift, with their intervals

    @property
    def summary(self) -> list[str]:
        """In sentences."""
        low, lift, high = (rounded(value, signed=True) for value in (self.lift_low, self.lift, self.lift_high))
        lines = [f"The lift is {lift} ({low} to {high}), or {self.relative_lift:+.1%} in the treated regions."]
        if self.lift_low <= 0 <= self.lift_high:
            lines.append("Its interval holds zero, so the test does not show an effect.")
        if np.isfinite(self.roi):
            ends = f"{rounded(self.roi_low)} to {rounded(self.roi_high)}"
            lines.append(
                f"Spend changed by {rounded(self.spend_change, True)}, so a unit brought {rounded(self.roi)} ({ends})."
            )
        elif self.spend_change == 0:
            lines.append("Spend did not change in the treated regions, so there is no ROI.")
        if self.placebo is None:
            lines.append("The history is too short for a placebo before the test.")
        else:
            found, least, most = self.placebo
            meaning = "as it should" if least <= 0 <= most else "which it should not, so treat the result with care"
            holds = "holds zero" if least <= 0 <= most else "finds a lift"
            ends = f"{rounded(least, True)} to {rounded(most, True)}"
            lines.append(
                f"A placebo just before the test gives {rounded(found, True)} ({ends}). It {holds}, {meaning}."
            )
        return [*lines, *self.notes]


def analyse(panel: Panel, treated: list[str], start: date, end: date, spend_change: float | None = None) -> Analysis:
    """`spend_change` takes the place of the panel's spend."""
    before, during = _dates(panel, start, end)
    incomplete = find_incomplete_dates(panel.kpi.drop(columns=treated))
    panel = panel.sound(before.append(during), treated, during[0])
    if len(during) > UNFILLED and not during[-UNFILLED:].isin(panel.kpi.index).any():
        raise InputError(
            f"The KPI is next to nothing up to {day(during[-1])}, as if those days were not filled in yet."
        )
    before, during = (dates[dates.isin(panel.kpi.index)] for dates in (before, during))
    if during.empty or len(before) < FEWEST[panel.step] // 2:
        raise InputError("The regions sold next to nothing during the test, or before it.")
    if len(incomplete := incomplete.intersection(during)):
        raise InputError(
            f"The KPI of the control regions is far below its usual level on {listed(incomplete)}, at the end of the "
            f"table, as if it were not fully loaded. Export it again with later dates, or end the test before "
            f"{listed(incomplete[:1])}."
        )
    outliers = find_cell_outliers(panel.kpi, len(before), treated)
    control_excess = outliers.select_material(panel.kpi.columns.drop(treated))
    treated_excess = outliers.select_material(pd.Index(treated)).loc[before]
    panel = panel.subtract_outliers(control_excess.join(treated_excess).fillna(0))
    panel = _without_jumps(panel, treated, len(before))
    is_treated = panel.kpi.columns.isin(treated)
    if not is_treated.any() or is_treated.all():
        raise InputError("A test needs at least one treated region, and one sound region that was not treated.")
    if not (share := panel.kpi.loc[before, treated].sum(axis=None) / panel.kpi.loc[before].sum(axis=None)) > 0:
        raise InputError("The treated regions have no KPI before the test.")
    panel = _drop_dominant_control(panel, treated)
    is_treated = panel.kpi.columns.isin(treated)
    found, margins = estimate(panel.kpi, len(before), is_treated)
    _reject_treated_outliers(outliers.excess.loc[during, treated], panel.kpi, float(margins.cumulative[-1]) / Z90)
    change = _spend_change(panel, before, during, is_treated) if spend_change is None else spend_change
    ends = np.array([found.error - margins.cumulative[-1], found.error + margins.cumulative[-1]])
    roi_low, roi_high = np.sort(ends / (change or np.nan)).tolist()
    notes = panel.notes
    if (controls := int((~is_treated).sum())) < MIN_CONTROLS:
        notes += (f"With only {count(controls, 'control region')}, the interval is rough.",)
    return Analysis(
        lift=found.error,
        lift_low=float(ends[0]),
        lift_high=float(ends[1]),
        standard_error=float(margins.cumulative[-1]) / Z90,
        relative_lift=found.error / float(found.mean.sum()),
        share=float(share),
        spend_change=change,
        roi=found.error / (change or np.nan),
        roi_low=roi_low,
        roi_high=roi_high,
        placebo=_placebo(panel, len(before), len(during), is_treated),
        notes=notes,
        series=_series(panel.kpi.loc[:, is_treated].sum(axis=1), found, margins),
    )


@dataclass(frozen=True, eq=False)
class Margins:
    """Half of the 90% interval, by date of the test."""

    each: np.ndarray
    cumulative: np.ndarray


def estimate(kpi: pd.DataFrame, learned: int, is_treated: np.ndarray) -> tuple[Prediction, Margins]:
    random = np.random.default_rng(0)
    # The regression has an intercept, so it extrapolates badly to a tested date on which all regions are low.
    # Such a date is predicted at the usual level, and the prediction is scaled back.
    scales = get_low_date_scales(kpi.loc[:, ~is_treated]).to_numpy()[learned:]
    with threadpool_limits(1):
        predictor = Predictor.tuned(kpi.div(np.r_[np.ones(learned), scales], axis=0), learned, is_treated, random)
        found, inflation = predictor.predict(is_treated, ~is_treated), predictor.inflation(is_treated, random)
    covariance = found.covariance * np.outer(scales, scales)
    found = replace(found, actual=found.actual * scales, mean=found.mean * scales, covariance=covariance)
    scale, so_far = quantile(0.95, int((~is_treated).sum())) * np.sqrt(inflation), found.covariance.cumsum(0).cumsum(1)
    return found, Margins(*(scale * np.sqrt(matrix.diagonal().clip(0)) for matrix in (found.covariance, so_far)))


def _dates(panel: Panel, start: date, end: date) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """Those before the test, and those of it. A week counts if it has a day of the test."""
    dates, (first, last), unit = panel.kpi.index, map(pd.Timestamp, (start, end)), "day" if panel.step == 1 else "week"
    if first > last:
        raise InputError("The test ends before it starts.")
    reach = dates[-1] + pd.Timedelta(days=panel.step - 1 if panel.step > 1 else 2 * (dates.day_of_week.nunique() < 7))
    if last > reach or not len(during := dates[(first - pd.Timedelta(days=panel.step) < dates) & (dates <= last)]):
        raise InputError(f"The table has not all of the test: its dates run from {day(dates[0])} to {day(dates[-1])}.")
    if len(during) > MOST_TESTED:
        raise InputError(f"A test can have at most {MOST_TESTED} dates.")
    before = dates[dates <= first - pd.Timedelta(days=panel.step)][-MOST_LEARNED[panel.step] :]
    if len(before) < FEWEST[panel.step]:
        raise InputError(f"The table has {count(len(before), unit)} before the test, and needs {FEWEST[panel.step]}.")
    return before, during


def _without_jumps(panel: Panel, treated: list[str], learned: int) -> Panel:
    """A control that jumps while the test runs, as when a shop opens, would pass for an effect."""
    controls = panel.kpi.drop(columns=treated)
    growth = controls.iloc[learned:].mean() / controls.iloc[max(learned - len(controls[learned:]), 0) : learned].mean()
    growth = (growth / growth.median() - 1).dropna()
    limit = max(JUMP, JUMP_SPREADS * float(robust_sd(np.asarray(growth)))) if len(growth) >= 5 else np.inf
    if not (jumped := list(growth.index[growth.abs() > limit])):
        return panel
    note = f"Region {listed(jumped)} changed by over {percent(limit)} against the other controls, and is left out."
    return replace(panel.without(jumped), notes=(*panel.notes, note))


def _drop_dominant_control(panel: Panel, treated: list[str]) -> Panel:
    """A control as large as all other regions together may be a total of more regions than the table lists."""
    sizes = panel.kpi.sum()
    controls = sizes.drop(treated)
    if len(controls) <= MIN_CONTROLS or controls.max() < 0.9 * (sizes.sum() - controls.max()):
        return panel
    note = f"Region {controls.idxmax()} is no control, since it is as large as all others together and may hold them."
    return replace(panel.without([controls.idxmax()]), notes=(*panel.notes, note))


def _reject_treated_outliers(excess: pd.DataFrame, kpi: pd.DataFrame, standard_error: float) -> None:
    """`excess` is [tested date, treated region]. It counts in the lift, so it cannot be replaced unasked."""
    cells = excess.stack()
    if abs(cells.sum()) <= MAX_OUTLIER_EFFECT * standard_error:
        return
    when, region = cells.abs().idxmax()
    actual, dates = kpi.loc[when, region], excess.index[excess[region] != 0]
    raise InputError(
        f"Treated region {region!r} has an outlier on {listed(dates, 4)}: a KPI of {rounded(actual)}, where "
        f"{rounded(actual - cells[when, region])} is expected. Outliers move the lift by {rounded(cells.sum(), True)}, "
        f"and its standard error is {rounded(standard_error)}. Correct the table, or leave the region out with "
        "`--exclude`."
    )


def _spend_change(panel: Panel, before: pd.DatetimeIndex, during: pd.DatetimeIndex, is_treated: np.ndarray) -> float:
    """Against the treated regions' earlier spend, scaled as the controls' has changed."""
    if panel.spend is None:
        return float("nan")
    spend = panel.spend[panel.kpi.columns]
    before = before[spend.loc[before].notna().all(axis=1)]
    if before.empty or spend.loc[during].isna().any(axis=None):
        raise InputError(f"Spend is blank in region {listed(spend.columns[spend.isna().any()])}. Type 0 for none.")
    (treated_before, treated), (controls_before, controls) = (
        (spend.loc[before, group].sum(axis=1).mean(), spend.loc[during, group].sum(axis=1).mean())
        for group in (is_treated, ~is_treated)
    )
    share = (
        treated_before / controls_before
        if controls_before
        else panel.kpi.loc[before, is_treated].sum(axis=None) / panel.kpi.loc[before, ~is_treated].sum(axis=None)
    )
    usual = controls * share if controls_before or controls else treated_before
    return 0.0 if np.isclose(treated, usual, rtol=UNCHANGED) else float((treated - usual) * len(during))


def _placebo(panel: Panel, learned: int, tested: int, is_treated: np.ndarray) -> tuple[float, float, float] | None:
    if (length := min(tested, learned - FEWEST[panel.step])) < max(tested // 4, 1):
        return None
    found, margins = estimate(panel.kpi.iloc[:learned], learned - length, is_treated)
    return found.error, found.error - float(margins.cumulative[-1]), found.error + float(margins.cumulative[-1])


def _series(actual: pd.Series, found: Prediction, margins: Margins) -> pd.DataFrame:
    cumulative, columns = np.cumsum(found.actual - found.mean), dict[str, np.ndarray]()
    for name, values, margin in (
        ("counterfactual", found.mean, margins.each),
        ("cumulative", cumulative, margins.cumulative),
    ):
        columns |= {name: values, f"{name}_low": values - margin, f"{name}_high": values + margin}
    before = pd.DataFrame({"counterfactual": found.fitted})
    rows = pd.concat([before, pd.DataFrame(columns)], ignore_index=True)
    return pd.concat([actual.rename("actual").reset_index(), rows], axis=1)

"""Totals among the regions, faulty cells and half-loaded dates must neither make nor hide a lift."""

import numpy as np
import pandas as pd
import pytest

from mixplan import InputError, analyse_test, design_test
from mixplan.simulator.regional import split_into_regions

COLUMNS = {"date": "date", "region": "region", "kpi": "kpi"}
DAYS = pd.date_range("2026-01-01", periods=100)
NATION = pd.Series(np.random.default_rng(0).lognormal(12, 0.02, 100), DAYS)
NULL = split_into_regions(NATION, 20, seed=1).pivot(index="date", columns="region", values="kpi")
TREATED = [f"region{number}" for number in range(5)]
CONTROLS = list(NULL.columns.drop(TREATED))


def scale_cells(kpi, days, regions, factor):
    kpi = kpi.copy()
    kpi.loc[days, regions] *= factor
    return kpi


LIFTED = scale_cells(NULL, DAYS[-21:], TREATED, 1.1)


def melt_panel(kpi):
    return kpi.melt(var_name="region", value_name="kpi", ignore_index=False).reset_index()


def analyse_panel(kpi, **options):
    test = {"treated": TREATED, "start": DAYS[-21].date(), "end": DAYS[-1].date()}
    return analyse_test(melt_panel(kpi), **COLUMNS, **test | options)


def design_panel(kpi):
    return design_test(melt_panel(kpi), **COLUMNS, days=21)


def assert_same_lift(actual, expected):
    assert actual.lift == pytest.approx(expected.lift, abs=expected.standard_error / 2)
    assert actual.standard_error == pytest.approx(expected.standard_error, rel=0.2)


TOTAL = LIFTED.sum(axis=1)
TOTALS = {
    "with a fixed unassigned share": {"Germany": 1.03 * TOTAL},
    "with a noisy unassigned share": {"Germany": TOTAL * np.random.default_rng(0).uniform(1, 1.1, 100)},
    "net of returns": {"Germany": 0.9 * TOTAL},
    "twice": {"Germany": 1.03 * TOTAL, "DE": 1.03 * TOTAL},
    "with subtotals": {
        "Germany": 1.03 * TOTAL,
        "North": LIFTED.iloc[:, :8].sum(axis=1),
        "South": LIFTED.iloc[:, 8:].sum(axis=1),
    },
}


@pytest.mark.parametrize("form", TOTALS)
def test_totals_change_neither_analysis_nor_design(form):
    with_totals = LIFTED.assign(**TOTALS[form])
    actual, expected = analyse_panel(with_totals), analyse_panel(LIFTED)
    assert (actual.lift, actual.share) == pytest.approx((expected.lift, expected.share))
    assert design_panel(with_totals).detectable_lift == pytest.approx(design_panel(LIFTED).detectable_lift)


def test_dominant_region_is_no_control_but_counts_in_the_share():
    dominant = 2 * TOTAL * np.random.default_rng(0).lognormal(0, 0.03, 100)
    actual, expected = analyse_panel(LIFTED.assign(Capital=dominant)), analyse_panel(LIFTED)
    assert actual.lift == pytest.approx(expected.lift)
    assert actual.share == pytest.approx(expected.share / 3, rel=0.02)


@pytest.mark.parametrize(
    ("days", "regions", "factor"),
    [(DAYS[[-10]], "region0", 8), (DAYS[[-21]], "region0", 4), (DAYS[-2:], TREATED, 0.5)],
)
def test_outlier_in_a_treated_region_is_rejected(days, regions, factor):
    with pytest.raises(InputError, match=f"outlier on {days[0]:%F}"):
        analyse_panel(scale_cells(NULL, days, regions, factor))


def test_excluding_the_faulty_region_gives_a_result():
    faulty = scale_cells(NULL, DAYS[[-10]], "region0", 8)
    assert analyse_panel(faulty, exclude="region0").lift == analyse_panel(NULL, exclude="region0").lift


@pytest.mark.parametrize(
    ("days", "regions", "factor"),
    [(DAYS[[-10]], "region9", 8), (DAYS[[-25]], "region0", 8), (DAYS[-2:], CONTROLS[:4], 0.5)],
)
def test_outlier_in_a_control_or_before_the_test_is_replaced(days, regions, factor):
    assert_same_lift(analyse_panel(scale_cells(LIFTED, days, regions, factor)), analyse_panel(LIFTED))


@pytest.mark.parametrize(("days", "regions"), [(DAYS[[-10]], TREATED), (DAYS[-21:-2], TREATED[:1])])
def test_large_real_lift_is_no_outlier(days, regions):
    lift = analyse_panel(scale_cells(NULL, days, regions, 3)).lift - analyse_panel(NULL).lift
    assert lift == pytest.approx(2 * NULL.loc[days, regions].sum(axis=None))


def test_half_loaded_last_days_are_rejected_until_the_test_ends_before_them():
    half_loaded = scale_cells(NULL, DAYS[-2:], NULL.columns, 0.5)
    with pytest.raises(InputError, match=f"{DAYS[-2]:%F} and {DAYS[-1]:%F}"):
        analyse_panel(half_loaded)
    assert analyse_panel(half_loaded, end=DAYS[-3].date()).lift == analyse_panel(NULL, end=DAYS[-3].date()).lift


def test_low_days_within_the_test_make_no_lift():
    assert_same_lift(analyse_panel(scale_cells(NULL, DAYS[-9:-7], NULL.columns, 0.5)), analyse_panel(NULL))


def test_design_ignores_an_outlier_and_half_loaded_days():
    expected = design_panel(NULL)
    with_outlier = design_panel(scale_cells(NULL, DAYS[[-10]], expected.treated[0], 8))
    assert with_outlier.detectable_lift == pytest.approx(expected.detectable_lift, rel=0.1)
    half_loaded = design_panel(scale_cells(NULL, DAYS[-2:], NULL.columns, 0.5))
    assert half_loaded.detectable_lift == design_panel(NULL.iloc[:-2]).detectable_lift


def test_rate_is_not_summed_over_regions():
    with pytest.raises(InputError, match="cannot be summed"):
        analyse_panel(0.03 * NULL / NULL.mean())

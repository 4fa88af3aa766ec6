"""Designing and reading tests of some regions against the rest."""

import numpy as np
import pandas as pd
import pytest

import mixplan
from benchmarks.lift_tests import GEOX, TREATED
from benchmarks.lift_tests import SIMULATED as COLUMNS
from mixplan import InputError, analyse_test, design_test
from mixplan.simulator.regional import split_into_regions
from tests.helpers import reference

DAYS = pd.date_range("2026-01-01", periods=120)
NATION = pd.Series(np.random.default_rng(0).lognormal(11, 0.1, 120), DAYS)
FRAME = split_into_regions(NATION, 30, seed=0)
TEST = {"treated": [f"region{number}" for number in range(8)], "start": "2026-04-01", "end": "2026-04-28"}
IS_TREATED = FRAME["region"].isin(TEST["treated"]) & FRAME["date"].between(TEST["start"], TEST["end"])


def changed(region, days, factor):
    return FRAME.assign(
        kpi=FRAME["kpi"].mask(FRAME["region"].eq(region) & FRAME["date"].isin(DAYS[days]), FRAME["kpi"] * factor)
    )


def test_a_planted_lift_is_found_with_its_roi():
    planted = FRAME.assign(kpi=FRAME["kpi"] + 300 * IS_TREATED, spend=10.0 + 100 * IS_TREATED)
    found, nothing = analyse_test(planted, **COLUMNS, **TEST, spend="spend"), analyse_test(FRAME, **COLUMNS, **TEST)
    assert found.lift - nothing.lift == pytest.approx(300 * 8 * 28)
    assert found.spend_change == pytest.approx(100 * 8 * 28)
    assert 0 < found.roi_low < 3 < found.roi_high
    assert found.series["cumulative"].iloc[-1] == pytest.approx(found.lift)
    assert all(figure.svg().startswith("<svg") for figure in mixplan.figures(found).values())

    held_out = analyse_test(
        FRAME.assign(kpi=FRAME["kpi"] * np.where(IS_TREATED, 0.9, 1)), **COLUMNS, **TEST, spend=-1e4
    )
    assert held_out.lift_high < 0 < held_out.roi_low < held_out.roi_high


def test_tests_that_never_ran_seldom_find_a_lift():
    tests = [
        analyse_test(
            split_into_regions(NATION.tail(70), 16, seed), **COLUMNS, **TEST | {"treated": TEST["treated"][:5]}
        )
        for seed in range(30)
    ]
    assert sum(not found.lift_low < 0 < found.lift_high for found in tests) <= 7  # which 10% exceeds once in 130 times


def test_the_public_test_agrees_with_its_publishers():
    frame = pd.read_csv(reference("data/geox_holdback.csv"))
    found = analyse_test(frame, **GEOX, treated=TREATED, start="2020-04-01", end="2020-04-30", exclude=[105])
    assert 20_000 < found.lift_low < 32_409 and 30_311 < found.lift_high < 40_000


def test_a_design_keeps_its_limits_and_is_not_chosen_on_the_days_that_measure_it():
    keys = {"days": 21, "max_share": 0.25, "include": ["REGION3"], "exclude": ["region4", "region5"]}
    design = design_test(FRAME, **COLUMNS, **keys)
    assert "region3" in design.treated and not {"region4", "region5"} & set(design.treated)
    assert 0.2 < FRAME["kpi"][FRAME["region"].isin(design.treated)].sum() / FRAME["kpi"].sum() <= 0.25
    shuffled = FRAME["kpi"].mask(
        FRAME["date"] > DAYS[-22],
        FRAME["kpi"]
        .groupby([FRAME["region"], FRAME["date"] > DAYS[-22]])
        .transform(np.random.default_rng(0).permutation),
    )
    noisier = design_test(FRAME.assign(kpi=shuffled), **COLUMNS, **keys)
    assert noisier.treated == design.treated
    assert noisier.detectable_lift > 1.5 * design.detectable_lift


def test_a_nation_gets_a_schedule_and_is_told_that_it_is_weak():
    design = design_test(NATION.rename("kpi").rename_axis("date").reset_index(), date="date", kpi="kpi", days=28)
    assert list(design.schedule["is_on"]) == [True, False, False, True]
    assert design.detectable_lift > 3 * design_test(FRAME, **COLUMNS, days=28).detectable_lift
    assert "weak" in design.summary[-1]


@pytest.mark.parametrize("factor", [0, 1.8, np.nan])
def test_a_control_that_broke_is_left_out_and_named(factor):
    found = analyse_test(changed("region20", slice(95, None), factor), **COLUMNS, **TEST)
    assert found.lift == analyse_test(FRAME, **COLUMNS, **TEST, exclude=["region20"]).lift
    assert "region20" in found.notes[0]


@pytest.mark.parametrize(
    ("frame", "keys", "message"),
    [
        (FRAME[FRAME["date"] != DAYS[100]], {}, "no KPI on 2026-04-11"),
        (changed("region2", slice(100, 103), 0), {}, "'region2' has a KPI near zero on 2026-04-11"),
        (FRAME[FRAME["date"] >= DAYS[80]], {}, "10 days before the test, and needs 28"),
        (FRAME, {"end": "2026-06-01"}, "not all of the test"),
        (FRAME, {"treated": ["regoin2"]}, "did you mean 'region2'"),
        (FRAME, {"treated": []}, "at least one treated"),
        (pd.concat([FRAME, FRAME.head(1).assign(kpi=1.0)]), {}, "several rows for 2026-01-01"),
    ],
)
def test_faulty_tests_get_a_message(frame, keys, message):
    with pytest.raises(InputError, match=message):
        analyse_test(frame, **COLUMNS, **TEST | keys)


def test_closed_days_and_a_national_row_change_nothing():
    closed = FRAME.assign(kpi=FRAME["kpi"].mask(FRAME["date"] == DAYS[50], 0))
    nation = closed.groupby("date", as_index=False)["kpi"].sum().assign(region="Germany")
    found, clean = (analyse_test(frame, **COLUMNS, **TEST) for frame in (pd.concat([closed, nation]), FRAME))
    assert abs(found.lift - clean.lift) < clean.standard_error / 4
    assert found.standard_error == pytest.approx(clean.standard_error, rel=0.2)
    assert len(found.notes) == 2


def test_a_week_counts_if_it_has_a_day_of_the_test():
    weekly = split_into_regions(NATION.set_axis(pd.date_range("2024-01-01", periods=120, freq="7D")), 20, seed=0)
    lifts = [
        analyse_test(weekly, **COLUMNS, treated="region1, region2", start=start, end="2025-12-21").lift
        for start in ("2025-12-01", "2025-12-03")
    ]
    assert lifts[0] == lifts[1]

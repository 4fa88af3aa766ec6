"""The Ridge engine."""

import numpy as np
import pytest
from scipy.optimize import lsq_linear

import mixplan
from mixplan.model.ridge.regression import Regression
from tests.helpers import ROLES, settings, world


def test_the_bounded_ridge_solver_agrees_with_scipy():
    random = np.random.default_rng(0)
    terms, media = random.normal(size=(80, 4)), random.uniform(size=(80, 3))
    kpi = terms @ [1, -2, 3, 1] + media @ [2, -3, 1] + random.normal(size=80)
    ceilings, weights = Regression.of(terms, np.array([0, 0, -1, 1]), np.arange(80)).solve(media, kpi, 0.05)
    design = np.vstack([np.column_stack([media, terms]), 2 * np.eye(3, 7)])
    bounds = [0, 0, 0, -np.inf, -np.inf, -np.inf, 0], [np.inf] * 5 + [0, np.inf]
    expected = lsq_linear(design, np.append(kpi, [0] * 3), bounds, method="bvls").x
    np.testing.assert_allclose([*ceilings, *weights], expected, atol=1e-8)
    assert ceilings[1] == 0


def test_the_ridge_engine_keeps_to_its_ranges_and_adds_up():
    chosen = settings(model={"engine": "ridge", "ridge": {"trials": 150}}, channels={"tv_S": {"half_life": [3, 3.1]}})
    model = mixplan.fit(chosen, world().frame)
    weights = model.carryover().query("channel == 'tv_S'")["weight"].to_numpy()
    assert weights[3] / weights[0] == pytest.approx(0.5, abs=0.015)
    np.testing.assert_allclose(model.contributions().groupby("week")["contribution"].sum(), model.fit()["fitted"])
    assert {"nrmse", "decomp_rssd"} <= set(mixplan.check_model(model)["check_name"])


def test_ridge_promises_nothing_of_unrelated_spend():
    frame, random = world(roi=0).frame, np.random.default_rng(0)
    chosen = settings(model={"engine": "ridge", "ridge": {"trials": 150, "splits": 1}})
    models = [
        mixplan.fit(chosen, frame.assign(**{name: random.gamma(4, 5000, 104) for name in ROLES["paid"]}))
        for _ in range(3)
    ]
    chances = [mixplan.optimize(model).summary["probability_of_gain"].item() for model in models]
    assert max(chances) < 0.98
    assert np.mean(chances) < 0.8
    assert all(model.media["half_life"].std(1).min() > 0 for model in models)

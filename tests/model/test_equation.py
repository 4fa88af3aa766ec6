"""There is one equation: an effect that is added in one place reaches the fit, ROI, forecasts and plans."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import mixplan
from mixplan.model import effects
from mixplan.model.effect import Effect, Parameter, Stage
from mixplan.model.storage import dump_model, load_model
from mixplan.planning.response import Response
from tests.helpers import ROLES, settings, world

CHANGE_WEEK = 52


def after_the_change(signal, media, inputs):
    return signal * torch.where(inputs.wanted_ages[:, None] < 104 - CHANGE_WEEK, media["later"], 1.0)


STEP = Effect(Stage.EFFECTIVENESS, (Parameter("later", lambda channel: [(0.0, 1.0)], neutral=1),), after_the_change)


@pytest.fixture
def with_a_new_effect(monkeypatch):
    monkeypatch.setattr(effects, "EFFECTS", [*effects.EFFECTS, STEP])


def test_a_new_effect_is_fitted_and_stored(monkeypatch):
    without_drift = [effect for effect in effects.EFFECTS if effect.stage != Stage.EFFECTIVENESS]
    monkeypatch.setattr(effects, "EFFECTS", [*without_drift, STEP])
    business = world(roi=6, noise=0.005)
    search = business.channels["search_S"]
    tripled = 2 * search.response(search.spend) * (business.frame.index >= CHANGE_WEEK)
    model = load_model(
        dump_model(mixplan.fit(settings(), business.frame.assign(revenue=business.frame["revenue"] + tripled)))
    )
    later = dict(zip(model.history.paid, model.media["later"].median(1).values[:, 0].tolist(), strict=True))
    assert later["search_S"] > 1.5 * max(later["tv_S"], later["social_S"])
    roi = model.roi().set_index("channel").loc["search_S"]
    assert roi["roi_low"] < (search.total() + tripled.sum()) / roi["spend"] < roi["roi_high"]


def test_a_new_effect_reaches_roi_forecasts_and_plans(small, with_a_new_effect):
    doubled = replace(small, media=small.media.having(later=torch.full_like(small.media["ceiling"], 2)))
    paid = small.contributions().query("kind == 'paid'").pivot(index="week", columns="component")["contribution"]
    np.testing.assert_allclose(doubled.roi()["contribution"], paid.sum() + paid[CHANGE_WEEK:].sum(), rtol=1e-5)
    np.testing.assert_allclose(
        (doubled.fit()["fitted"] - small.fit()["fitted"])[CHANGE_WEEK:], paid[CHANGE_WEEK:].sum(axis=1), rtol=1e-5
    )
    for optimizer in ("model", "curves"):
        before, after = (
            mixplan.optimize(model, optimizer=optimizer).summary["gain"].item() for model in (small, doubled)
        )
        assert after == pytest.approx(2 * before, rel=1e-3)

    # Beside a model from before the effect existed, each keeps its own response.
    spend = np.full((2 * len(ROLES["paid"]), 4), 20_000.0)
    four_weeks = mixplan.optimize(small, 4).periods
    old, new = Response.of([small, doubled], 2 * four_weeks).exact(spend)[0].reshape(2, -1)
    np.testing.assert_allclose(new, 2 * old)


def test_the_planners_fast_path_is_the_equation(small, monkeypatch):
    def crowding(signal, media, inputs):
        return signal / (1 + inputs.spend[:, None, inputs.wanted] / 50_000)

    six_weeks = mixplan.optimize(small, 6).periods
    monkeypatch.setattr(effects, "EFFECTS", [*effects.EFFECTS, Effect(Stage.EFFECTIVENESS, (), crowding)])
    response, random = Response.of([small], six_weeks).thinned(1), np.random.default_rng(0)
    committed, pattern = random.exponential(3000, (3, 6)), random.dirichlet(np.ones(6), 3)
    totals = committed.sum(1) + random.exponential(90_000, 3)
    spend = committed + (totals - committed.sum(1))[:, None] * pattern
    np.testing.assert_allclose(response.along(committed, pattern)(torch.tensor(totals)), response(torch.tensor(spend)))

"""Weak diagnostics, poor forecasts and stated beliefs do not earn trust."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mixplan
from mixplan.judging import findings
from mixplan.judging.backtest import Backtest
from mixplan.judging.checks import find_uninformed_channels
from mixplan.judging.stress import Stress
from mixplan.model.bayesian.roi_ranges import is_clash
from mixplan.model.storage import dump_model, load_model
from tests.helpers import ROLES, settings, world


@pytest.mark.parametrize(
    ("diagnostics", "expected"),
    [
        ({"divergent": 0.24, "ess": [101.0] * 3}, ["careful"]),
        ({"divergent": 0.05}, ["careful"]),
        ({"ess": [101.0, 5000, np.nan]}, ["careful"]),
        ({"tail_ess": 150.0}, ["careful"]),
        ({"rhat": 1.015, "ess": [700.0] * 3}, []),
    ],
)
def test_every_sampler_diagnostic_bears_on_the_verdict(small, diagnostics, expected):
    model = replace(small, evidence=replace(small.evidence, **diagnostics))
    assert [found.allows for found in findings.of_checks(mixplan.check_model(model), model.evidence)] == expected


@pytest.mark.parametrize(("predicted", "expected"), [(15.0, "careful"), (90.0, "rely")])
def test_beating_a_useless_naive_forecast_is_not_enough(predicted, expected):
    weeks = pd.DataFrame({"fold": 1, "actual": [99.0, 101.0], "predicted": predicted, "naive": 1.0})
    unseen = Backtest(weeks.assign(predicted_low=0, predicted_high=200))
    stress = Stress(**dict.fromkeys(Stress.__dataclass_fields__) | {"unseen": unseen})
    assert [found.allows for found in findings.unseen_weeks(stress)] == [expected]


def test_a_channel_that_the_data_moved_does_not_rest_on_its_prior(small):
    vague = np.random.default_rng(0).lognormal(0, 0.8, small.contribution_draws.shape)

    def classify_channels(rois):
        model = replace(small, evidence=replace(small.evidence, prior_roi=[[0.3, 1.0, 3.0]] * 3))
        vars(model)["contribution_draws"] = vague * (np.array(rois) * small.fitted_spend)[:, None]
        return find_uninformed_channels(model)

    assert classify_channels([1, 1, 1]) == (small.history.paid, [])
    assert classify_channels([10, 10, 10]) == ([], small.history.paid)
    assert not any("search_S" in names for names in classify_channels([10, 1, 1]))


def test_a_range_clashes_only_where_the_data_speak_against_it():
    quantiles = np.random.default_rng(0).standard_normal(4000)
    prior, posterior = np.exp(1.1 * quantiles + 0.5), np.exp(0.58 * quantiles)  # the latter from 0.39 to 2.6
    assert is_clash((3.5, 4.5), prior, posterior)
    assert is_clash((0.1, 0.3), prior, posterior)
    assert not is_clash((2, 4), prior, posterior)
    assert not is_clash((20, 30), prior, prior)


@pytest.mark.slow
def test_stated_ranges_do_not_make_noise_reliable():
    frame = world().frame
    frame["revenue"] = np.random.default_rng(0).permutation(frame["revenue"])
    ranges = {name: {"roi": [0.5, 1]} for name in ROLES["paid"]} | {"tv_S": {"roi": [2, 2.2]}}
    assert mixplan.judge(mixplan.fit(settings(channels=ranges), frame, accept_data=True)).verdict == "do_not_rely"


@pytest.mark.slow
def test_a_range_that_history_contradicts_widens_the_roi_and_the_verdict():
    business = world(4)  # in which history says much about search
    truth = {name: channel["roi"] for name, channel in business.truth()["channels"].items()}
    wrong, right = [3 * truth["search_S"], 3.3 * truth["search_S"]], [truth["tv_S"] / 2, truth["tv_S"] * 2]
    channels = {"search_S": {"roi": wrong}, "tv_S": {"roi": right}}
    model = load_model(dump_model(mixplan.fit(settings(channels=channels), business.frame)))
    assert list(model.evidence.data_only.clashes) == ["search_S"]
    roi, judged = model.roi().set_index("channel").loc["search_S"], mixplan.judge(model)
    assert roi["roi_low"] < truth["search_S"] < wrong[0] < roi["roi_high"]
    assert judged.tests.set_index("test_name")["allows"]["roi_ranges"] == judged.verdict == "careful"
    widened = judged.variants.query("test_name == 'prior' and channel == 'search_S'").iloc[0]
    assert widened["varied_roi"] < 0.8 * widened["roi"]

"""Lift tests against numbers worked by hand."""

import numpy as np
import pytest
import torch

from mixplan.model.bayesian.lift_tests import LiftTest, Part
from mixplan.schemas.settings import Experiment
from tests.ingest.helpers import FRAME, changed, intake
from tests.model.helpers import media_of

# Weights are 2/3 in the week and 1/3 in the next, and the response is 1,000 x adstock / (adstock + 300).
MEDIA = media_of([{"adstock": "geometric", "max_lag": 1}], torch.float32, half_saturation=300, ceiling=1000)
STEADY = FRAME.assign(tv_S=300.0)


def modelled(frame, **test):
    (history,) = intake(frame, paid=["tv_S"], consent={"accept_data": True}).valid
    experiment = Experiment(channel="tv_S", start="2021-03-15", end="2021-03-28", lift=0, standard_error=50, **test)
    return LiftTest(experiment, [Part.of(experiment, history, 0, 0, experiment.spend_change)], [0], [1.0])


def test_a_holdout():
    """Two weeks off. Adstock is 100, 0 and 200 in place of 300, and so the response 250, 0 and 400 in place of 500."""
    held_out = changed(STEADY, "tv_S", [10, 11], 0)
    assert modelled(held_out, spend_change=-600).modelled(MEDIA).item() == pytest.approx(-250 - 500)
    test = modelled(held_out, spend_change=-600, measured_until="2021-04-04")
    assert test.modelled(MEDIA).item() == pytest.approx(-250 - 500 - 100)
    assert test.miss(MEDIA).item() == pytest.approx(-850 / 50, rel=1e-5)


def test_a_heavy_up_that_is_measured_for_three_more_days():
    """Two weeks at 900. Adstock is 700, 900 and 500, and so the response 700, 750 and 625."""
    test = modelled(changed(STEADY, "tv_S", [10, 11], 900), spend_change=1200, measured_until="2021-03-31")
    np.testing.assert_allclose(test.modelled(MEDIA), 200 + 250 + 125 * 3 / 7, rtol=1e-5)


def test_a_holdout_in_a_third_of_the_market():
    """The market spends a third less, and that third spends nothing: so a third of the whole market's holdout."""
    test = modelled(changed(STEADY, "tv_S", [10, 11], 200), spend_change=-200, share=1 / 3)
    assert test.modelled(MEDIA).item() == pytest.approx((-250 - 500) / 3, rel=1e-5)

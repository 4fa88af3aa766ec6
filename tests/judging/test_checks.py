"""What fails a model, and what a backtest may see."""

from dataclasses import replace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import mixplan
from mixplan.judging.backtest import backtest
from tests.helpers import QUICK
from tests.ingest.helpers import FRAME, intake


def test_only_these_findings_fail_a_model(small):
    unmixed = replace(small, evidence=replace(small.evidence, rhat=1.3))
    sunk = replace(small, baseline=replace(small.baseline, weights=-small.baseline.weights, mean=-small.baseline.mean))
    broken = replace(small, media=small.media.having(ceiling=small.media["ceiling"] * np.nan))
    for model, names in ((unmixed, ["convergence"]), (sunk, ["negative_baseline", "fit"]), (broken, ["finite"])):
        assert list(mixplan.check_model(model).query("grade == 'fail'")["check_name"]) == names


@pytest.mark.parametrize("model", [{}, QUICK])
def test_a_backtest_never_sees_the_weeks_that_it_scores(model):
    def scored(frame):
        return backtest(
            intake(frame, consent={"accept_data": True}, sections={"model": model}).require_all(), folds=1, weeks=8
        )[0]

    honest, spoilt = scored(FRAME), scored(FRAME.assign(revenue=FRAME["revenue"] * np.where(FRAME.index >= 96, 3, 1)))
    assert_frame_equal(honest.weeks.drop(columns="actual"), spoilt.weeks.drop(columns="actual"), check_exact=True)
    assert list(honest.weeks["naive"]) == list(FRAME["revenue"][44:52])
    missed = (honest.weeks["predicted"] - FRAME["revenue"][96:].to_numpy()).abs().sum() / FRAME["revenue"][96:].sum()
    assert honest.scores["wmape"].item() == pytest.approx(missed)

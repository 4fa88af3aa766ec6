"""What each stress test means for the verdict. A new finding is one function in FINDINGS."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixplan.judging.checks import explained
from mixplan.judging.evidence import describe_range_clash
from mixplan.judging.scores import wmape
from mixplan.judging.stress import Stress
from mixplan.model.fitted import Evidence
from mixplan.model.follows_sales import held_channels
from mixplan.model.inference.diagnostics import GOOD_DIVERGENT
from mixplan.schemas.verdict import LIKELY_GAIN, Verdict
from mixplan.words import chance, percent

RELY, CAREFUL, DO_NOT_RELY = Verdict.RELY, Verdict.CAREFUL, Verdict.DO_NOT_RELY

CLEAR_EVIDENCE, SOME_EVIDENCE = 3.0, 1.5  # logs of the odds for real spend, against no effect
LIKE_A_PLACEBO = 0.1  # the share of placebos that may explain the KPI as well
WORSE_THAN_NAIVE = 1.25  # times its error. One stretch of weeks is a noisy measure, so less could be luck
PROBABLE_GAIN = 0.75  # the chance that the best split wins, from which a model has grounds
# Of the default plan's gain. A model without a real driver is the worse model, so it has to disagree by more.
LEAST_KEPT = {"prior": 0.0, "seed": 0.0, "context": -0.5}
MAX_UNSEEN_ERROR = 0.3  # wMAPE, however badly the naive forecast does
# Within these, and without divergences, slow mixing blurs an interval's ends and changes no plan.
ROUGH_RHAT, ROUGH_ESS = 1.025, 400
TOO_GOOD = 0.005  # a mean miss that the weeks of no real business allow
LEAST_EXPLAINED = 0.5
MIN_TESTED_SHARE, MOST_ASSUMED = 0.5, 0.9  # of the spend

TEST_IT = "Run a lift test on the largest channel, or vary spend on purpose for some weeks."
MAKE_IT_USABLE = (
    "Add what else moves the KPI, such as prices and promotions, as context. If that is not enough, run lift tests "
    "on channels that hold over half of the spend."
)


class Finding(NamedTuple):
    test_name: str
    allows: Verdict  # at best
    value: float
    message: str
    advice: str = ""


def placebo(stress: Stress) -> Iterator[Finding]:
    found = stress.placebo
    outcome = f"{round(found.as_good * found.count) or 'none'} of {found.count} such placebos do as well"
    if found.as_good > LIKE_A_PLACEBO:
        message = f"Real spend explains the KPI hardly better than the same spend moved in time: {outcome}."
    elif found.log_evidence < CLEAR_EVIDENCE:
        message = "Real spend explains the KPI little better than no media at all."
    else:
        message = f"Real spend explains the KPI better than the same spend moved in time: {outcome}."
        yield Finding("placebo", RELY, found.log_evidence, message)
        return
    allows = CAREFUL if has_something_to_go_on(stress) else DO_NOT_RELY
    yield Finding("placebo", allows, found.log_evidence, message, TEST_IT if allows == CAREFUL else MAKE_IT_USABLE)


def has_something_to_go_on(stress: Stress) -> bool:
    """The placebo test is blunt. A model that passes it narrowly or not at all may have other grounds."""
    found, model = stress.placebo, stress.model
    if found.log_evidence >= SOME_EVIDENCE and found.as_good <= LIKE_A_PLACEBO:
        return True
    if _compute_tested_share(stress) > MIN_TESTED_SHARE:
        return True
    if model.history.settings.model.engine == "ridge" or stress.unseen is None:
        return False
    scores, plan = stress.unseen.scores.iloc[0], stress.data_only_plan
    is_sound = scores["wmape"] < min(scores["naive_wmape"], MAX_UNSEEN_ERROR) and explained(model) >= LEAST_EXPLAINED
    is_gain_probable = plan.summary["probability_of_gain"].item() >= PROBABLE_GAIN
    return bool(is_sound and (plan.models[0].evidence.level_is_known or is_gain_probable))


def _compute_tested_share(stress: Stress) -> float:
    """The share of the spend that is on channels with a lift test."""
    is_tested = np.isin(stress.model.history.paid, stress.lift_tests["channel"])
    return float(stress.model.fitted_spend[is_tested].sum() / stress.model.fitted_spend.sum())


def unseen_weeks(stress: Stress) -> Iterator[Finding]:
    if stress.unseen is None:
        message = "The history is too short to keep weeks back and forecast them."
        yield Finding("unseen_weeks", CAREFUL, float("nan"), message, "Load a longer history.")
        return
    scores = stress.unseen.scores.iloc[0]
    message = (
        f"Forecasts of {scores['weeks']:.0f} unseen weeks miss by {scores['wmape']:.1%}, "
        f"and the naive forecast by {scores['naive_wmape']:.1%}."
    )
    if scores["wmape"] > min(WORSE_THAN_NAIVE * scores["naive_wmape"], MAX_UNSEEN_ERROR):
        advice = "Look for what has changed in the last half year, and add it as context."
        yield Finding("unseen_weeks", CAREFUL, scores["wmape"], message, advice)
    else:
        yield Finding("unseen_weeks", RELY, scores["wmape"], message)


def chance_of_gain(stress: Stress) -> Iterator[Finding]:
    plans = pd.concat([stress.plan.summary, stress.data_only_plan.summary])
    plans = plans[plans["gain_low"].ne(0) | plans["gain_high"].ne(0)]
    if plans.empty:  # no money can move
        return
    odds = plans["probability_of_gain"].min()
    if odds < LIKELY_GAIN:
        message = (
            f"The data do not show clearly where money should go: the best split wins with a chance of {chance(odds)}."
        )
        yield Finding("chance_of_gain", CAREFUL, odds, message, "Move money in small steps. " + TEST_IT)
    else:
        yield Finding("chance_of_gain", RELY, odds, f"The best split wins with a chance of {chance(odds)}.")


def variants(stress: Stress) -> Iterator[Finding]:
    advice = {
        "prior": TEST_IT,
        "context": "Keep that column only if media do not drive it. A lift test would settle the matter.",
        "seed": "Look for priors or lift tests that contradict the data.",
    }
    for test in dict.fromkeys(varied.variant.test for varied in stress.varied):
        worst = min((varied for varied in stress.varied if varied.variant.test == test), key=lambda v: v.gain_kept)
        lead = worst.variant.phrase[0].upper() + worst.variant.phrase[1:]
        names = stress.cite_channels(worst.channels.query("is_reversed")["channel"])
        reversals = f", and {names} would move the other way" if names else ""
        if worst.gain_kept < LEAST_KEPT[test]:
            yield Finding(
                test, CAREFUL, worst.gain_kept, f"{lead}, the best split would lose{reversals}.", advice[test]
            )
        else:
            message = f"{lead}, the best split keeps {percent(max(worst.gain_kept, 0))} of its gain{reversals}."
            yield Finding(test, RELY, worst.gain_kept, message)


def follows_sales(stress: Stress) -> Iterator[Finding]:
    if names := held_channels(stress.model.history):
        cited = stress.cite_channels(names)
        message = f"Spend on {cited} follows sales. It takes no credit for them, and plans hold it as it is."
        advice = f"Test {cited}, or state its ROI, to let plans move it."
        yield Finding("follows_sales", RELY, len(names), message, advice)


def too_good_a_fit(stress: Stress) -> Iterator[Finding]:
    weeks = stress.model.fit()
    if (missed := wmape(weeks["actual"].to_numpy(), weeks["fitted"].to_numpy())) < TOO_GOOD:
        message = f"The fit is too good: it misses a week by {missed:.2%}, as if a column were the KPI in other units."
        yield Finding("too_good_a_fit", CAREFUL, missed, message, "Leave out any column that is a result of sales.")


def lift_tests(stress: Stress) -> Iterator[Finding]:
    tests = stress.lift_tests
    if len(clashing := tests[tests["clashes"]]):
        advice = f"Check the entry and the design of the test of {stress.cite_channels(clashing['channel'].unique())}."
        yield Finding("lift_tests", CAREFUL, len(clashing), " ".join(clashing["message"].unique()), advice)
    elif len(tests):
        yield Finding("lift_tests", RELY, 0, "History and the model agree with every lift test.")


def check_roi_ranges(stress: Stress) -> Iterator[Finding]:
    if not (data_only := stress.model.evidence.data_only):
        return
    if not data_only.clashes:
        yield Finding("roi_ranges", RELY, 0, "The data contradict no stated ROI range.")
        return
    message = " ".join(describe_range_clash(stress.model, name) for name in data_only.clashes)
    advice = f"Correct the `roi` of {stress.cite_channels(data_only.clashes)}, or confirm it with a lift test."
    yield Finding("roi_ranges", CAREFUL, len(data_only.clashes), message, advice)


def engine(stress: Stress) -> Iterator[Finding]:
    if stress.model.history.settings.model.engine == "ridge":
        message = "The Ridge engine overstates the chance that a plan gains."
        yield Finding("engine", CAREFUL, float("nan"), message, 'Set `engine = "bayesian"`.')


FINDINGS = (
    lift_tests,
    check_roi_ranges,
    too_good_a_fit,
    placebo,
    unseen_weeks,
    variants,
    chance_of_gain,
    engine,
    follows_sales,
)


def of_checks(checks: pd.DataFrame, diagnostics: Evidence) -> Iterator[Finding]:
    """A failed check rejects the model. Of those that need review, some bear on the whole plan."""
    advice = {
        "convergence": "Look for priors or lift tests that contradict the data, or use fewer channels.",
        "finite": "Look for extreme values with `mixplan check --report`.",
        "negative_baseline": "Check that spend and the KPI are in one currency, and any stated ROI and lift test.",
        "fit": "Add what else moves the KPI, such as prices and promotions, as context.",
    }
    for name, grade, value, message in checks.query("grade != 'pass' and check_name in @advice").to_numpy():
        is_slight = {"fit": value >= LEAST_EXPLAINED, "convergence": _is_mixing_adequate(diagnostics)}.get(name, False)
        if grade == "fail" or not is_slight:
            yield Finding(name, DO_NOT_RELY if grade == "fail" else CAREFUL, value, message, advice[name])


def _is_mixing_adequate(diagnostics: Evidence) -> bool:
    """Divergences bias the draws, however well the chains agree."""
    ess = np.nanmin([*(diagnostics.ess or ()), diagnostics.tail_ess or np.inf])
    return bool(
        (diagnostics.rhat or 1) < ROUGH_RHAT and ess >= ROUGH_ESS and (diagnostics.divergent or 0) < GOOD_DIVERGENT
    )


def of_evidence(stress: Stress, channels: pd.DataFrame) -> Iterator[Finding]:
    """One weak channel among many is no reason to doubt the plan."""
    spend = pd.Series(stress.model.fitted_spend)
    is_assumed = channels["evidence"].eq("assumed") & spend.gt(0)
    if (share := spend[is_assumed].sum() / spend.sum()) > 0:
        names = stress.cite_channels(channels["channel"][is_assumed])
        message = f"The ROI of {names}, {percent(share)} of the spend, is assumed and not measured."
        yield Finding("evidence", CAREFUL if share > MOST_ASSUMED else RELY, share, message, TEST_IT)

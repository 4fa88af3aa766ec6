"""Whether a model is sound. A new check is one function in CHECKS.

Only not converging, results that are not finite, a clearly negative baseline and a fit worse than none fail a model.
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from mixplan.judging.scores import nrmse, wmape
from mixplan.model.bayesian.priors import STRENGTH
from mixplan.model.fitted import Model
from mixplan.model.inference.diagnostics import has_converged
from mixplan.schemas.defaults import Z90
from mixplan.variation import FEWEST_ACTIVE_WEEKS, TOGETHER, correlations
from mixplan.words import listed, percent

FAILED_RHAT, FAILED_ESS, FAILED_DIVERGENT = 1.05, 100, 0.25
DOUBTFUL_BASELINE, FAILED_BASELINE = 0.2, 0.9  # chances that it is negative
GOOD_R_SQUARED, FAILED_R_SQUARED, GOOD_AUTOCORRELATION = 0.7, -0.25, 0.5
PRIOR_WIDTH_KEPT = 0.75  # of the prior's interval for ROI, above which the data have said little
SPREAD_AMONG_CHANNELS = math.exp(STRENGTH[0] + Z90 * STRENGTH[1])  # the prior's interval, over the typical ROI


class Check(NamedTuple):
    check_name: str
    grade: Literal["pass", "review", "fail"]
    value: float
    message: str


def convergence(model: Model) -> Iterator[Check]:
    evidence = model.evidence
    if evidence.rhat is None or evidence.ess is None or evidence.divergent is None:
        return
    ess = float(np.nanmin(evidence.ess))
    tail_ess = ess if evidence.tail_ess is None else evidence.tail_ess  # which a model of format 1 does not have
    figures = (
        f"R-hat {evidence.rhat:.3f}, at least {ess:,.0f} effective draws of each ROI and {tail_ess:,.0f} of its "
        f"interval's ends, {evidence.divergent:.1%} divergent"
    )
    if has_converged(evidence.rhat, ess, tail_ess, evidence.divergent):
        yield Check("convergence", "pass", evidence.rhat, f"The sampler converged ({figures}).")
    elif evidence.rhat < FAILED_RHAT and min(ess, tail_ess) >= FAILED_ESS and evidence.divergent < FAILED_DIVERGENT:
        yield Check(
            "convergence", "review", evidence.rhat, f"The sampler barely converged, so intervals are rough ({figures})."
        )
    else:
        advice = "Look for priors or lift tests that contradict the data, or use fewer channels."
        yield Check("convergence", "fail", evidence.rhat, f"The sampler did not converge ({figures}). {advice}")


def finite(model: Model) -> Iterator[Check]:
    if np.isfinite(model.contribution_draws).all() and np.isfinite(model.baseline.weights).all():
        yield Check("finite", "pass", 1, "Every estimate is a finite number.")
    else:
        yield Check("finite", "fail", 0, "Some estimates are not finite numbers.")


def negative_baseline(model: Model) -> Iterator[Check]:
    history = model.history
    terms = model.baseline.terms(model.inputs)[history.fitted]
    totals, kpi = model.baseline.weights @ terms.sum(0), history.kpi[history.fitted].sum()
    chance = float((totals < 0).mean())
    if chance < DOUBTFUL_BASELINE or kpi <= 0:
        share = f"{percent(totals.mean() / kpi)} of the KPI" if kpi > 0 else "The baseline"
        yield Check("negative_baseline", "pass", chance, f"{share} would remain without media.")
    else:
        message = f"With a chance of {percent(chance)}, media is credited with more than the whole KPI."
        yield Check("negative_baseline", "fail" if chance > FAILED_BASELINE else "review", chance, message)


def explained(model: Model) -> float:
    """The share of the KPI's variation."""
    weeks = model.fit()
    return float(1 - ((weeks["actual"] - weeks["fitted"]) ** 2).mean() / weeks["actual"].var(ddof=0))


def fit(model: Model) -> Iterator[Check]:
    weeks = model.fit()
    actual, fitted = weeks["actual"].to_numpy(), weeks["fitted"].to_numpy()
    share = explained(model)
    message = (
        f"The model explains {percent(share)} of the KPI's variation, "
        f"and misses a week by {wmape(actual, fitted):.1%} on average."
    )
    if share < FAILED_R_SQUARED:
        yield Check("fit", "fail", share, "The model fits the KPI worse than its mean does. Check any stated ROI.")
    elif share < GOOD_R_SQUARED:
        yield Check("fit", "review", share, f"{message} A driver may be missing.")
    else:
        yield Check("fit", "pass", share, message)
    yield Check("nrmse", "pass", value := nrmse(actual, fitted), f"NRMSE in the fitted weeks is {value:.3f}.")
    memory = float(np.nan_to_num(pd.Series(actual - fitted).autocorr()))
    if abs(memory) < GOOD_AUTOCORRELATION:
        yield Check(
            "autocorrelation", "pass", memory, f"One week's miss says little about the next (correlation {memory:.2f})."
        )
    else:
        yield Check(
            "autocorrelation",
            "review",
            memory,
            f"Misses come in runs (correlation {memory:.2f}). A driver may be missing.",
        )


def decomp_rssd(model: Model) -> Iterator[Check]:
    effect, spend = model.contribution_draws.mean(1), model.fitted_spend
    value = float(np.linalg.norm(effect / (effect.sum() or 1) - spend / spend.sum()))
    yield Check(
        "decomp_rssd",
        "pass",
        value,
        f"decomp.RSSD, the distance between shares of effect and of spend, is {value:.3f}.",
    )


def find_uninformed_channels(model: Model) -> tuple[list[str], list[str]]:
    """The paid channels whose own spend says little: those that rest on the prior, and those that the others moved.

    A posterior mean outside the prior's interval has been moved by data, however wide its own interval is. The data
    are the channel's own only if its ROI also stands apart from the level that the other channels share.
    """
    history, prior_roi = model.history, model.evidence.prior_roi
    active = (history.spend[:, history.fitted] > 0).sum(1)
    is_sparse = (active > 0) & (active < FEWEST_ACTIVE_WEEKS)
    is_vague, has_moved = is_sparse, np.zeros(len(active), bool)
    if prior_roi is not None:
        spend = np.where(active > 0, model.fitted_spend, np.nan) / history.kpi_value
        contribution, (prior_low, prior_median, prior_high) = model.contribution_draws.mean(1), np.array(prior_roi).T
        roi, overall = contribution / spend, contribution.sum() / np.nansum(spend)

        def relative_width(low: np.ndarray, middle: np.ndarray, high: np.ndarray) -> np.ndarray:
            """An ROI that the data put near zero is wide for its size, yet the data have spoken."""
            return (high - low) / np.maximum(middle, overall)

        # Other channels teach the overall level, which alone narrows the prior to the spread among channels.
        before = np.minimum(relative_width(prior_low, prior_median, prior_high), SPREAD_AMONG_CHANNELS)
        after = relative_width(*np.quantile(model.contribution_draws, [0.05, 0.5, 0.95], axis=1) / spend)
        has_moved = (roi < prior_low) | (roi > prior_high)
        other_spend = np.nansum(spend) - spend
        others = (contribution.sum() - contribution) / np.where(other_spend > 0, other_spend, np.nan)
        is_like_others = (others / SPREAD_AMONG_CHANNELS < roi) & (roi < others * SPREAD_AMONG_CHANNELS)
        is_vague = is_sparse | ((after > PRIOR_WIDTH_KEPT * before) & (is_like_others | ~has_moved))
    names = np.array(history.paid)
    return names[is_vague & ~has_moved].tolist(), names[is_vague & has_moved].tolist()


def rests_on_prior(model: Model) -> Iterator[Check]:
    evidence, cite = model.evidence, model.history.settings.cite_channel
    resting, borrowing = find_uninformed_channels(model)
    if resting or borrowing:
        sentences = [
            f"The data say little about {listed(map(cite, names), 40)}: the ROI {source}."
            for names, source in ((resting, "rests on its prior"), (borrowing, "follows the other channels' level"))
            if names
        ]
        yield Check(
            "rests_on_prior", "review", len(resting + borrowing), f"{' '.join(sentences)} A lift test would help."
        )
    elif evidence.prior_roi is not None:
        yield Check("rests_on_prior", "pass", 0, "The data inform every channel's ROI.")
    if not evidence.level_is_known:
        message = (
            "The overall level of ROI rests on the default prior: use the model to split a budget, not to size it."
        )
        yield Check("roi_level", "review", 0, message)


def move_together(model: Model) -> Iterator[Check]:
    pairs = correlations(model.history)
    strongest = float(max(pairs.values(), default=0))
    cite = model.history.settings.cite_channel
    if names := [" with ".join(map(cite, pair)) for pair, value in pairs.items() if value > TOGETHER]:
        message = f"Spend moves together, so the data cannot tell these apart: {listed(names, 20)}."
        yield Check("move_together", "review", strongest, message)
    else:
        yield Check("move_together", "pass", strongest, "No two channels move together.")


CHECKS = (convergence, negative_baseline, fit, rests_on_prior, move_together, decomp_rssd)


def run_checks(model: Model) -> pd.DataFrame:
    """check_name, grade, value, message."""
    found = list(finite(model))
    if found[0].grade == "pass":
        found = [*(check for test in CHECKS for check in test(model)), *found]
    return pd.DataFrame(found).astype({"value": float})

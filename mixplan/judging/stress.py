"""Try to break a fitted model, and keep what happened."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from mixplan.history import MIN_WEEKS, QUARTER
from mixplan.judging.backtest import Backtest, backtest
from mixplan.judging.lift_tests import compare_tests
from mixplan.judging.placebo import Placebo, placebo
from mixplan.judging.sensitivity import Outlook, directions
from mixplan.judging.variants import Variant, quick_fit, quick_variants, thorough_variants
from mixplan.model.baseline.decompose import Decomposition, decompose
from mixplan.model.bayesian.roi_ranges import list_ranged_channels, remove_ranges
from mixplan.model.fitted import Model
from mixplan.model.threads import one_thread
from mixplan.planning.given import Given
from mixplan.planning.plan import Plan
from mixplan.planning.planner import make_plan
from mixplan.schemas.defaults import BACKTEST_FOLDS, BACKTEST_WEEKS
from mixplan.schemas.problems import InputError
from mixplan.schemas.scenario import ChannelBounds, Scenario
from mixplan.words import listed

UNSEEN_WEEKS = 2 * QUARTER  # of the quick test, which refits once. Never more than a quarter of the history


@dataclass(frozen=True, eq=False)
class Varied:
    variant: Variant
    channels: pd.DataFrame  # as `directions` gives them
    gain_kept: float  # the share of the default plan's expected gain that remains


@dataclass(frozen=True, eq=False)
class Stress:
    """Of one market."""

    model: Model
    plan: Plan  # the default one, optimised
    data_only_plan: Plan  # the same without any stated ROI range, so that its chance of a gain is the data's
    placebo: Placebo
    unseen: Backtest | None  # which the shortest histories have no room for
    varied: list[Varied]
    lift_tests: pd.DataFrame

    def cite_channels(self, names: Iterable[str]) -> str:
        return listed(map(self.model.history.settings.cite_channel, names))


def stress(
    models: list[Model], wanted: list[Model], decompositions: list[Decomposition] | None, thorough: bool
) -> list[Stress]:
    """For the wanted ones of the models that share a fit. Quick tests refit without sampling, thorough ones in full."""
    histories = [model.history for model in models]
    with one_thread():
        decompositions = decompositions or [decompose(history) for history in histories]
        variants = [*(thorough_variants if thorough else quick_variants)(models, decompositions)]
        moved, unseen, results = placebo(histories, decompositions), _unseen(models, thorough), []
        for model in wanted:
            region = models.index(model)
            plan = make_plan([model], _without_newcomers(model), Given(is_trial=True))
            fitted = Outlook.of(model, plan)
            varied = [_varied(plan, fitted, variant, region) for variant in variants]
            results.append(
                Stress(
                    model, plan, _plan_without_ranges(plan), moved, unseen[region], varied, compare_tests(model, models)
                )
            )
    return results


def _plan_without_ranges(plan: Plan) -> Plan:
    (model,) = plan.models
    if not (data_only := model.evidence.data_only):
        return plan
    history = remove_ranges(model.history, list_ranged_channels(model.history))
    evidence = replace(model.evidence, level_is_known=data_only.level_is_known)
    unranged = Model(history, data_only.media, model.baseline, evidence)
    return make_plan([unranged], _without_newcomers(model), plan.given)


def _without_newcomers(model: Model) -> Scenario:
    """The default scenario. What is only assumed of a new channel must not make a model look sure."""
    return Scenario(channels={name: ChannelBounds(max=0) for name in model.history.newcomers})


def _unseen(models: list[Model], thorough: bool) -> list[Backtest] | list[None]:
    histories = [model.history for model in models]
    fitted = min(int(history.fitted.sum()) for history in histories)
    try:
        if thorough:
            return backtest(histories, BACKTEST_FOLDS, BACKTEST_WEEKS)
        return backtest(histories, 1, min(UNSEEN_WEEKS, fitted // 4, fitted - MIN_WEEKS), quick_fit)
    except InputError:  # too few weeks
        return [None] * len(models)


def _varied(plan: Plan, fitted: Outlook, variant: Variant, region: int) -> Varied:
    varied = fitted.moved(Outlook.of(variant.before[region], plan), Outlook.of(variant.after[region], plan))
    kept = varied.gain.sum() / fitted.gain.sum() if fitted.gain.sum() > 0 else 1.0
    return Varied(variant, directions(plan, fitted, varied), float(kept))

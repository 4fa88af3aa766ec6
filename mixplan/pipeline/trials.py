"""Fit, judge and plan as a weekly run would, and store nothing."""

from dataclasses import dataclass, replace

from mixplan.experiments.learning import with_finished_tests
from mixplan.history import History
from mixplan.ingest.plan_files import PlanFiles
from mixplan.judging.verdict import Judgement, judge
from mixplan.model.engines import fit_groups, fit_models
from mixplan.model.fitted import Model
from mixplan.pipeline.requests import plan_groups
from mixplan.planning.given import Given
from mixplan.planning.plan import Plan
from mixplan.planning.planner import make_plan
from mixplan.schemas.verdict import Verdict


@dataclass(frozen=True, eq=False)
class Trial:
    """Each is by market."""

    models: dict[str, Model]
    judgements: dict[str, Judgement]

    @classmethod
    def of(cls, histories: list[History], thorough: bool = False) -> Trial:
        histories, _ = with_finished_tests(histories)
        by_market, trial = {history.market: history for history in histories}, cls({}, {})
        for group in fit_groups(by_market, histories[0].settings):
            models = fit_models([by_market[market] for market in group])
            trial.models.update(zip(group, models, strict=True))
            trial.judgements.update(zip(group, judge(models, thorough=thorough), strict=True))
        return trial

    def first_plans(self) -> list[Plan]:
        """Of the settings' first scenario, in the markets whose model is not rejected."""
        accepted = [market for market, judgement in self.judgements.items() if not judgement.is_rejected]
        histories = [model.history for model in self.models.values()]
        settings, plans = histories[0].settings, []
        files = PlanFiles.read(settings.scenarios[0], settings, max(history.weeks[-1] for history in histories))
        for group in plan_groups(accepted, files.scenario, settings):
            distrusted = [market for market in group if self.judgements[market].verdict == Verdict.DO_NOT_RELY]
            given = Given(
                what_if=files.what_if, keeps_market_budgets=files.scenario.keeps_market_budgets, distrusted=distrusted
            )
            models = [
                replace(model, history=files.laid_over(model.history)) for model in map(self.models.__getitem__, group)
            ]
            plans.append(make_plan(models, files.scenario, given))
        return plans

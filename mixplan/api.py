"""The Python interface: no server, no database, and nothing written."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

import pandas as pd

from mixplan.experiments import sizing
from mixplan.experiments.analysis import Analysis
from mixplan.experiments.design import Design
from mixplan.experiments.learning import with_finished_tests
from mixplan.finance import period_roi, reviews
from mixplan.finance.books import Books
from mixplan.finance.due_to import explained
from mixplan.finance.sums import Sums
from mixplan.ingest.future import continue_history
from mixplan.ingest.intake import Consent, read, validate
from mixplan.ingest.plan_files import PlanFiles
from mixplan.judging import verdict
from mixplan.judging.checks import run_checks
from mixplan.judging.verdict import Judgement
from mixplan.model import brand, effectiveness, fitted
from mixplan.model.engines import fit_groups, fit_models
from mixplan.planning.given import Given
from mixplan.planning.marginal import build_roi_table
from mixplan.planning.plan import Plan
from mixplan.planning.planner import make_plan
from mixplan.project import Project
from mixplan.report.figures import draw_figures
from mixplan.report.lift_test_page import draw_analysis
from mixplan.report.look import Look
from mixplan.report.vega import Figure
from mixplan.schemas.base import Section
from mixplan.schemas.problems import ACCEPT_COMMAND, ALL, InputError
from mixplan.schemas.scenario import Scenario
from mixplan.schemas.settings import Settings, faults_of_groups
from mixplan.tables import model_tables, plan_tables

Groups = Mapping[str, Sequence[str]]


class Grouping(Section):
    groups: dict[str, tuple[str, ...]]


class Model(fitted.Model):
    """A fitted model of one market, which also reads frames as the data are read."""

    def predict(self, future: pd.DataFrame) -> pd.DataFrame:
        """The KPI in the weeks of `future`, which is laid out like the data. It may also rewrite past weeks."""
        frame, weeks = continue_history(self.history, future)
        return pd.DataFrame({"week": weeks, **self.forecast(frame).columns("predicted", frame.index.isin(weeks))})

    def roi(self, by: str | None = None, groups: Groups | None = None) -> pd.DataFrame:
        """For each paid channel or group of them: over the fitted weeks, or by month, quarter or year."""
        return roi(self, by, groups) if by is not None or groups else build_roi_table(self)

    def explain(self, period: str | int, against: str | int | None = None) -> pd.DataFrame:
        """Why the KPI of a year, quarter or month differs from that of another, by default a year earlier."""
        return explain(self, period, against)

    def review(self, plan: Plan) -> pd.DataFrame:
        """How closely an earlier plan was followed, and what this model says that it gained."""
        return review(self, plan)

    def size_test(self, design: Design, channel: str | None = None) -> pd.DataFrame:
        """Holdouts and heavy-ups in a design's regions, with their power, cost and worth. The best comes first."""
        if not (isinstance(design, Design) and design.treated):
            raise InputError("`size_test` needs what `mixplan.design_test` returns for a table of regions.")
        return sizing.size_test(self, design, channel)

    def roi_by_horizon(self) -> pd.DataFrame:
        """Short-term, long-term and total ROI of the channels with `long_term`, and how far each rests on its prior."""
        return brand.roi_by_horizon(self)

    def best_frequencies(self) -> pd.DataFrame:
        """For the channels with `reach`: today's frequency, the best one, and what it would gain in a year."""
        return brand.best_frequencies(self)

    def effectiveness(self) -> pd.DataFrame:
        """How well each paid channel worked in each week, over its own mean."""
        return effectiveness.by_week(self)

    def effectiveness_changes(self) -> pd.DataFrame:
        """The channels that have clearly got better or worse, since when, and by how much."""
        return effectiveness.changes(self)


def fit(settings: str | Path | Settings, data: pd.DataFrame | None = None, *, accept_data: bool = False) -> Model:
    """Fit a project's model. `data` takes the place of the file that the settings name.

    `accept_data` goes on with values that a run would hold as surprising.
    """
    settings = _loaded(settings)
    if settings.data.market:
        raise InputError("These settings have markets. `mixplan.fit_markets` returns a model for each.")
    (model,) = fit_markets(settings, data, accept_data=accept_data).values()
    return model


def fit_markets(
    settings: str | Path | Settings, data: pd.DataFrame | None = None, *, accept_data: bool = False
) -> dict[str, Model]:
    """A model for each market, fitted separately or pooled as the settings say."""
    try:
        histories = validate(read(_loaded(settings), frame=data, consent=Consent(accept_data))).require_all()
    except InputError as error:
        error.args = (str(error).replace(ACCEPT_COMMAND, "pass `accept_data=True`"),)
        raise
    histories, _ = with_finished_tests(histories)
    by_market = {history.market: history for history in histories}
    return {
        model.history.market: Model(model.history, model.media, model.baseline, model.evidence)
        for group in fit_groups(by_market, histories[0].settings)
        for model in fit_models([by_market[market] for market in group])
    }


def check_model(model: Model) -> pd.DataFrame:
    """check_name, grade, value, message: the checks that a weekly run would store."""
    return run_checks(model)


@overload
def judge(model: Model, *, thorough: bool = False) -> Judgement: ...
@overload
def judge(model: Mapping[str, Model], *, thorough: bool = False) -> dict[str, Judgement]: ...
def judge(model: Model | Mapping[str, Model], *, thorough: bool = False) -> Judgement | dict[str, Judgement]:
    """Try to break a model as a weekly run does, or with `thorough` as `mixplan stress` does."""
    models = {each.history.market: each for each in _models_of(model, "judge")}
    history = next(iter(models.values())).history
    if history.settings.model.pooling == "partial" and len(models) < history.markets:
        raise InputError("Pooled regions are judged together. Pass the whole dict from `mixplan.fit_markets`.")
    judged: dict[str, Judgement] = {}
    for group in fit_groups(models, history.settings):
        judged |= dict(zip(group, verdict.judge([models[market] for market in group], thorough=thorough), strict=True))
    return judged if isinstance(model, Mapping) else judged[history.market]


def optimize(
    model: Model | Mapping[str, Model],
    weeks: int | None = None,
    budget: float | str | None = None,
    *,
    scenario: Scenario | None = None,
    what_if: pd.DataFrame | str | Path | None = None,
    calendar: pd.DataFrame | str | Path | None = None,
    last_plan: Plan | None = None,
    **options: Any,
) -> Plan:
    """Make a plan. `options` are the keys of `[[scenarios]]`; several models share one budget.

    With `across_markets=False`, each market keeps its share of that budget.
    """
    models = _models_of(model, "optimize")
    if not isinstance(last_plan, Plan | None):
        raise InputError("`last_plan` must be a plan that `optimize` returned.")
    stated = {key: value for key, value in {"weeks": weeks, "budget": budget, **options}.items() if value is not None}
    tables = {key: table for key, table in {"file": what_if, "calendar": calendar}.items() if table is not None}
    frames = {key: table for key, table in tables.items() if isinstance(table, pd.DataFrame)}
    stated |= tables | dict.fromkeys(frames, "frame") | ({"goal": "what_if"} if "file" in tables else {})
    scenario = Scenario.parse((scenario.model_dump(exclude_unset=True) if scenario else {}) | stated, "optimize")
    last_week = max(each.history.weeks[-1] for each in models)
    files = PlanFiles.read(scenario, models[0].history.settings, last_week, frames.get("file"), frames.get("calendar"))
    if len(models) == models[0].history.markets:
        files.require_markets({each.history.market for each in models})
    given = Given(what_if=files.what_if, keeps_market_budgets=scenario.forbids_market_moves)
    if last_plan:
        standing = last_plan.allocations.assign(market=last_plan.allocations.get("market", ALL))
        given = replace(given, last_plan=last_plan.weekly_spend, standing=standing)
    elif scenario.before == "standing_plan":
        raise InputError('`before="standing_plan"` needs that plan, as `last_plan`.')
    return make_plan([replace(each, history=files.laid_over(each.history)) for each in models], files.scenario, given)


def roi(model: Model | Mapping[str, Model], by: str | None = None, groups: Groups | None = None) -> pd.DataFrame:
    """As `Model.roi`, and for several markets their total."""
    models = _models_of(model, "roi")
    data, groups = models[0].history.settings.data, Grouping.parse({"groups": groups or {}}, "roi").groups
    if faults := faults_of_groups(groups, data.paid):
        raise InputError(f"roi: {'; '.join(faults)}.")
    months = Sums.total([*map(period_roi.by_month, models)])
    table = period_roi.roi_table(months, data, [period_roi.WHOLE if by is None else by], groups)
    return table.drop(columns=["period_type", "period"] if by is None else "period_type")


def explain(model: Model | Mapping[str, Model], period: str | int, against: str | int | None = None) -> pd.DataFrame:
    """As `Model.explain`, and for several markets their total."""
    table = explained(_models_of(model, "explain"), period, against).drop(columns=["period", "against"])
    return table.rename(columns=lambda name: name.removeprefix("kpi_"))


def review(model: Model | Mapping[str, Model], plan: Plan) -> pd.DataFrame:
    """As `Model.review`, and for several markets their total."""
    if not isinstance(plan, Plan):
        raise InputError("`review` needs a plan that `optimize` returned.")
    promised = plan.summary.assign(market=plan.summary.get("market", ALL)).set_index("market")["gain"]
    tables = plan.allocations.assign(
        market=plan.allocations.get("market", ALL), plan_run_id=0, scenario=plan.scenario.name
    )
    tables["promised_gain"] = tables["market"].map(promised)
    parts = [
        reviews.review(each, tables[tables["market"] == each.history.market]) for each in _models_of(model, "review")
    ]
    if not (found := [part for part in parts if part]):
        raise InputError("The model's data have none of the plan's weeks and channels.")
    return reviews.review_table(Sums.total(found), len(found)).drop(columns="plan_run_id")


def figures(source: Model | Plan | Analysis) -> dict[str, Figure]:
    """The report's charts of a model, a plan with its first model, or a test. Each shows itself in a notebook."""
    if isinstance(source, Analysis):
        return draw_analysis(source)
    model = source.models[0] if isinstance(source, Plan) else source
    tables = model_tables(model)
    if isinstance(source, Plan):
        tables |= {name: rows.assign(verdict=None) for name, rows in plan_tables(source).items()}  # as in the views
    market_tables = {name: rows[rows["market"] == model.history.market] for name, rows in tables.items()}
    market_tables |= Books.of(model, pd.DataFrame(columns=reviews.KEYS)).tables(model.history.settings)
    look = Look.of(market_tables, model.history.settings.model_dump())
    return draw_figures({name: look.shown(rows) for name, rows in market_tables.items()}, look)


def _models_of(model: Model | Mapping[str, Model], caller: str) -> list[fitted.Model]:
    models: list[fitted.Model] = list(model.values()) if isinstance(model, Mapping) else [model]
    if not (models and all(isinstance(given, fitted.Model) for given in models)):
        raise InputError(f"`{caller}` needs a model from `mixplan.fit`, or the dict from `mixplan.fit_markets`.")
    return models


def _loaded(settings: str | Path | Settings) -> Settings:
    if not isinstance(settings, Settings | str | Path):
        raise InputError("Give the path of the settings, or a `mixplan.Settings`. A frame goes in `data=`.")
    return settings if isinstance(settings, Settings) else Project.load(settings).settings

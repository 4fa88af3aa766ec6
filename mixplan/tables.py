"""Models, plans and studies as the rows of the published tables."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mixplan.history import History
from mixplan.model import brand, effectiveness
from mixplan.model.baseline.context import reference_levels
from mixplan.model.baseline.decompose import Decomposition
from mixplan.model.fitted import Model
from mixplan.model.threads import one_thread
from mixplan.periods import PERIOD_TYPES
from mixplan.planning.marginal import build_roi_table
from mixplan.planning.plan import STORED_DRAWS, Plan
from mixplan.report.constraints import in_words
from mixplan.schemas.settings import BASELINE_PARTS
lazy from mixplan.carryover.discovery import Carryover
lazy from mixplan.judging.backtest import Backtest
lazy from mixplan.judging.verdict import Judgement

Tables = dict[str, pd.DataFrame]


def component_tables(history: History, decomposition: Decomposition) -> Tables:
    parts = {part: decomposition.component(part)[: len(history.weeks)] for part in BASELINE_PARTS}
    rows = pd.DataFrame({"week": history.weeks, **parts}).melt("week", var_name="component")
    return {"prophet_components": rows.assign(market=history.market)}


def model_tables(model: Model) -> Tables:
    with one_thread():
        roi, draws = build_roi_table(model), model.contribution_draws[:, :STORED_DRAWS]
        if model.evidence.prior_roi:
            low, _, high = np.array(model.evidence.prior_roi).T
            roi = roi.assign(prior_roi=model.evidence.prior_mean, prior_roi_low=low, prior_roi_high=high)
        channel, draw = np.indices(draws.shape).reshape(2, -1)
        names = np.array(model.history.paid)[channel]
        levels = [
            (name, None, level) if isinstance(level, str) else (name, level, None)
            for name, level in reference_levels(model.history).items()
        ]
        tables = {
            "channel_roi": roi,
            "contribution_draws": pd.DataFrame({"channel": names, "draw": draw, "contribution": draws.ravel()}),
            "contributions": model.contributions(),
            "context_levels": pd.DataFrame(levels, columns=["variable", "value", "level"]),
            "fitted_kpi": model.fit(),
            "response_curves": model.response_curves(),
            "adstock_weights": model.carryover(),
            "horizon_roi": brand.roi_by_horizon(model),
            "best_frequencies": brand.best_frequencies(model),
            "effectiveness": effectiveness.by_week(model),
            "effectiveness_changes": effectiveness.changes(model),
        }
    return _in_market(tables, model.history.market)


def judged_tables(model: Model, judgement: Judgement) -> Tables:
    """The model's tables, with its checks and its verdict."""
    verdict = {"verdict": judgement.verdict, "next_step": judgement.next_step}
    verdict["reasons"] = "\n".join(" ".join(reason.split()) for reason in judgement.reasons)
    tables = {
        "model_checks": judgement.checks,
        "verdicts": pd.DataFrame([verdict]),
        "stress_tests": judgement.tests,
        "channel_variants": judgement.variants,
        "lift_tests": judgement.lift_tests,
    }
    if not judgement.checks.query("check_name == 'finite' and grade == 'fail'").size:
        tables |= model_tables(model)
        tables["channel_roi"] = tables["channel_roi"].merge(judgement.channels, on="channel")
    return _in_market({name: rows for name, rows in tables.items() if len(rows)}, model.history.market)


def plan_tables(plan: Plan) -> Tables:
    """Whether a plan is stale is left to the views, which work it out when they are asked."""
    weeks = pd.DatetimeIndex(plan.allocations["week"])
    named = {kind: plan.periods[0].named(weeks, kind) for kind in ("month", "quarter")}
    with one_thread():
        tables = {
            "plans": plan.summary.drop(columns="is_stale").assign(
                constraints=in_words(plan.scenario, plan.periods[0].history.settings),
                **plan.outlook,
                **plan.better_timing.drop(columns="market", errors="ignore"),
            ),
            "allocations": plan.allocations.assign(**named),
            "plan_periods": pd.concat(plan.forecast_by(kind).assign(period_type=kind) for kind in PERIOD_TYPES),
            "plan_channels": plan.channels,
            "plan_curves": plan.curves,
            "frontiers": plan.frontier,
            "forecasts": plan.forecast,
            "gain_draws": plan.gain_draws,
        }
    if len(plan.models) == 1:
        tables = _in_market(tables, plan.models[0].history.market)
    return {name: rows.assign(scenario=plan.scenario.name) for name, rows in tables.items()}


def backtest_tables(tests: Mapping[str, Backtest]) -> Tables:
    return {
        "backtests": pd.concat(test.scores.assign(market=market) for market, test in tests.items()),
        "backtest_weeks": pd.concat(test.weeks.assign(market=market) for market, test in tests.items()),
    }


def carryover_tables(found: Carryover, market: str, channel: str) -> Tables:
    tables = {
        "carryover_kernels": found.kernels,
        "carryover_parameters": found.parameters,
        "carryover_advice": pd.DataFrame([{"max_lag": found.max_lag, "advice": found.advice}]),
    }
    return _in_market({name: rows.assign(channel=channel) for name, rows in tables.items()}, market)


def _in_market(tables: Tables, market: str) -> Tables:
    return {name: rows.assign(market=market) for name, rows in tables.items()}

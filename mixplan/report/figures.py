"""Every chart by name. The page, the Prefect artifacts and notebooks all draw them from here."""

from collections.abc import Callable, Iterable

from mixplan.report import finance_charts, model_charts, plan_charts
from mixplan.report.look import Look, Tables
from mixplan.report.vega import Figure

OF_A_SCENARIO, OF_ALL_SCENARIOS = "The plan", "The scenarios"
# By section of the page: each chart, and the table without which it cannot be drawn.
SECTIONS: dict[str, list[tuple[Callable[[Tables, Look], Figure | None], str]]] = {
    "What each channel returns": [
        (model_charts.roi, "channel_roi"),
        (model_charts.shares, "channel_roi"),
        (finance_charts.roi_by_quarter, "period_roi"),
        (model_charts.effectiveness, "effectiveness"),
    ],
    OF_A_SCENARIO: [
        (plan_charts.plan_by_week, "allocations"),
        (plan_charts.frontier, "frontiers"),
        (plan_charts.response_curves, "plan_curves"),
    ],
    OF_ALL_SCENARIOS: [
        (plan_charts.scenarios, "all_plans"),
        (plan_charts.scenario_spend, "all_plans"),
    ],
    "Why the results moved": [
        (finance_charts.last_quarter_explained, "due_to"),
        (finance_charts.last_year_explained, "due_to"),
    ],
    "Where the results came from": [
        (model_charts.contributions, "contributions"),
        (model_charts.waterfall, "contributions"),
        (model_charts.baseline, "contributions"),
        (model_charts.carryover, "adstock_weights"),
        (model_charts.discovered_carryover, "carryover_kernels"),
    ],
    "How far to trust the model": [
        (model_charts.fit, "fitted_kpi"),
        (model_charts.prior_and_posterior, "channel_roi"),
        (model_charts.backtest, "backtest_weeks"),
        (model_charts.roi_history, "roi_history"),
    ],
}


def draw_figures(tables: Tables, look: Look, only: Iterable[str] | None = None) -> dict[str, Figure]:
    """Those that one market's tables allow."""
    charts = {draw.__name__: (draw, table) for section in SECTIONS.values() for draw, table in section}
    wanted = [name for name in only or charts if len(tables.get(charts[name][1], ()))]
    return {name: figure for name in wanted if (figure := charts[name][0](tables, look))}

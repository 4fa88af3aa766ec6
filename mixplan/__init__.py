"""A marketing-mix pipeline. Names load when they are first used, so that commands start without torch."""

lazy from mixplan.api import Model, check_model, explain, figures, fit, fit_markets, judge, optimize, review, roi
lazy from mixplan.carryover.discovery import discover_carryover
lazy from mixplan.experiments.calls import analyse_test, design_test
lazy from mixplan.judging.verdict import Judgement
lazy from mixplan.planning.curves import Curve, optimize_curves
lazy from mixplan.planning.plan import Plan
lazy from mixplan.report.page import published_figures
lazy from mixplan.schemas.problems import InputError
lazy from mixplan.schemas.scenario import Scenario
lazy from mixplan.schemas.settings import Settings

__all__ = [
    "Curve",
    "InputError",
    "Judgement",
    "Model",
    "Plan",
    "Scenario",
    "Settings",
    "analyse_test",
    "check_model",
    "design_test",
    "discover_carryover",
    "explain",
    "figures",
    "fit",
    "fit_markets",
    "judge",
    "optimize",
    "optimize_curves",
    "published_figures",
    "review",
    "roi",
]

"""Flows that work on the stored model. Their parameters are the forms of the Prefect UI."""

from datetime import date

from prefect import flow
from pydantic.json_schema import SkipJsonSchema

from mixplan.project import SETTINGS_FILE
from mixplan.schemas.defaults import BACKTEST_FOLDS, BACKTEST_WEEKS
from mixplan.schemas.request import Amount, Empty, Flight, QuarterBudget, filled, scenario_request
from mixplan.schemas.scenario import Before, Frequency, Goal, Horizon, Optimizer, Risk, Timing
from mixplan.tasks.model import find_carryover, score_unseen_weeks
from mixplan.tasks.plan import add_scenario
from mixplan.tasks.publish import restore_run
from mixplan.tasks.running import running


@flow(name="mixplan-plan")
def plan(
    name: str = "",
    weeks: int | Empty = None,
    budget: str | SkipJsonSchema[float] = "",
    goal: Goal | Empty = None,
    target: float = 0,
    margin: float = 0,
    min_share: float | Empty = None,
    max_share: float | Empty = None,
    freeze: tuple[str | Empty, ...] = (),
    floor: tuple[Amount | Empty, ...] = (),
    cap: tuple[Amount | Empty, ...] = (),
    max_move: float = 0,
    timing: Timing | Empty = None,
    risk: Risk | Empty = None,
    optimizer: Optimizer | Empty = None,
    across_markets: bool = False,
    what_if: str = "",
    config: str = SETTINGS_FILE,
    *,
    start: date | Empty = None,
    end: date | Empty = None,
    before: Before | Empty = None,
    quarters: tuple[QuarterBudget | Empty, ...] = (),
    calendar: str = "",
    kpi_target: float = 0,
    weekly_min: tuple[Amount | Empty, ...] = (),
    min_flight: tuple[Flight | Empty, ...] = (),
    horizon: Horizon | Empty = None,
    frequency: Frequency | Empty = None,
    replace: bool = False,
) -> int:
    """Add a scenario from the stored model, without refitting. What is left empty takes its default.

    Args:
        name: What to call this plan, such as "Spring push". It stays until the next weekly model is accepted.
        weeks: How many weeks to plan. Leave it empty for a quarter.
        budget: The total over those weeks, or a change such as +20% or -50000. Leave it empty to spend as usual.
        goal: Leave it empty to get the most from the budget. The other goals find the budget themselves.
        target: For a goal that starts with target_: the ROI, cost per conversion or KPI to hold.
        margin: Profit per unit of revenue, such as 0.4. Leave 0 for that of the settings.
        min_share: The deepest cut of any channel. 0.7 keeps at least 70% of its usual spend.
        max_share: The largest rise of any channel. 1.3 allows 130% of its usual spend.
        freeze: Channels that keep their usual spend.
        floor: The least that a channel must get, in money.
        cap: The most that a channel may get, in money.
        max_move: How far a channel may move from the last plan: 0.1 is 10%. Leave 0 for no limit.
        timing: Spread each channel over the weeks as usual (reference), evenly, or as the optimiser finds best.
        risk: Aim at the best average outcome (expected), or guard against a bad one (cautious).
        optimizer: Leave it empty, unless you want steady weekly curves alone.
        across_markets: Let money move between markets.
        what_if: A file of your own plan, beside the settings, to be judged instead of optimised.
        config: The project's settings file. Leave it as it is.
        start: The period's first day, if it is not the week after the data. What has been spent since is deducted.
        end: The period's last day, in place of a number of weeks.
        before: What is spent between the data and the start: business as usual (reference), or the standing plan.
        quarters: Budgets of single quarters, which are named like 2027-Q1.
        calendar: A file of coming promotions, prices and media costs, beside the settings.
        kpi_target: The KPI that the period is meant to reach. The plan says how likely that is.
        weekly_min: A week of this channel gets nothing, or at least this much.
        min_flight: The fewest weeks in a row for which a channel can be bought.
        horizon: Count the long term of channels that have one (total), or the short term alone (short).
        frequency: Buy channels that have reach at the frequency of today, or at the best.
        replace: Replace the plan that has this name.
    """
    with running(config, "plan") as run:
        request = scenario_request(
            name=name,
            weeks=weeks,
            start=start,
            end=end,
            before=before,
            budget=None if str(budget).strip() in ("", "0", "0.0") else budget,
            quarters=filled("quarters", quarters),
            calendar=calendar or None,
            kpi_target=kpi_target or None,
            weekly_min=filled("weekly_min", weekly_min),
            min_flight=filled("min_flight", min_flight),
            goal=goal,
            target=target or None,
            margin=margin or None,
            min_share=min_share,
            max_share=max_share,
            freeze=filter(None, freeze),
            floor=filled("floor", floor),
            cap=filled("cap", cap),
            max_move=max_move or None,
            timing=timing,
            risk=risk,
            optimizer=optimizer,
            horizon=horizon,
            frequency=frequency,
            across_markets=across_markets or None,
            what_if=what_if,
        )
        add_scenario(run, request, replace)
    return run.id


@flow(name="mixplan-backtest")
def backtest(folds: int = BACKTEST_FOLDS, weeks: int = BACKTEST_WEEKS, config: str = SETTINGS_FILE) -> int:
    """Refit on the past alone, and score the forecasts of weeks that the fit has not seen.

    Args:
        folds: How many times to refit, each time further back.
        weeks: How many weeks each refit forecasts.
        config: The project's settings file. Leave it as it is.
    """
    with running(config, "backtest") as run:
        score_unseen_weeks(run, folds, weeks)
    return run.id


@flow(name="mixplan-carryover")
def carryover(channel: str, max_lag: int = 0, config: str = SETTINGS_FILE) -> int:
    """Find how long one channel's spend goes on working, without assuming the shape.

    Args:
        channel: The channel, named as its column is.
        max_lag: The most weeks to look back. Leave 0 to let the data decide.
        config: The project's settings file. Leave it as it is.
    """
    with running(config, "carryover") as run:
        find_carryover(run, channel, max_lag or None)
    return run.id


@flow(name="mixplan-restore")
def restore(run_id: int, config: str = SETTINGS_FILE) -> int:
    """Make an earlier weekly run the latest again.

    Args:
        run_id: The number of an accepted weekly run.
        config: The project's settings file. Leave it as it is.
    """
    with running(config, "restore") as run:
        restore_run(run, run_id)
    return run.id

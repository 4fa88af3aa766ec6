"""A request for a plan: its goal, its constraints and its timing."""

import math
import re
from datetime import date
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from mixplan.schemas.base import Money, Section, is_signed
from mixplan.schemas.defaults import MAX_SHARE, MIN_SHARE, PLAN_WEEKS
from mixplan.schemas.source import SideTable

MAX_PLAN_WEEKS = 104
DEFAULT_SCENARIO = "default"
KEPT = "the usual split, since the model is not to be relied on"  # the outcome of a plan that was not optimised

Goal = Literal[
    "max_kpi",
    "max_profit",
    "target_roi",
    "target_marginal_roi",
    "target_cost_per_conversion",
    "target_kpi",
    "what_if",
]
Timing = Literal["reference", "even", "optimized"]
Before = Literal["reference", "standing_plan"]
Horizon = Literal["total", "short"]
Frequency = Literal["today", "best"]
Risk = Literal["expected", "cautious"]
Optimizer = Literal["model", "curves"]


class Bounds(Section):
    """Limits on a total over the plan's weeks. Money and shares both hold where both are given."""

    min: Money | None = None
    """Least spend, in money."""
    max: Money | None = None
    """Most spend, in money."""
    min_share: NonNegativeFloat | None = None
    """Least spend as a share of the reference: 0.7 allows a cut of 30%."""
    max_share: NonNegativeFloat | None = None
    """Most spend as a share of the reference: 1.3 allows a rise of 30%."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        for low, high in ((self.min, self.max), (self.min_share, self.max_share)):
            if low is not None and high is not None and low > high:
                raise ValueError(f"the minimum {low:g} is above the maximum {high:g}")
        return self


class ChannelBounds(Bounds):
    frozen: bool = False
    """Spend exactly the reference's money, whatever the budget."""
    weekly_min: Money | None = None
    """A week gets nothing, or at least this. By default, a small week among those that were really bought."""
    min_flight: int | None = Field(None, ge=1, le=MAX_PLAN_WEEKS)
    """The fewest weeks in a row for which the channel can be bought."""
    weekly_max: Money | None = None
    """Most spend in one week. Optimised timing otherwise stays near the usual week, and below the largest seen."""
    committed: dict[date, Money] = Field(default_factory=dict)
    """Money already booked, by a day of its week: `{ 2027-01-04 = 5000 }`."""
    blackout: tuple[date, ...] = ()
    """A day of each week in which the channel spends nothing."""

    @model_validator(mode="after")
    def _weeks_are_possible(self) -> Self:
        if self.weekly_max is not None and (self.weekly_min or 0) > self.weekly_max:
            raise ValueError("`weekly_min` is above `weekly_max`")
        return self


class Group(Bounds):
    channels: tuple[str, ...] = Field(min_length=1)
    """The channels whose spend is added up."""


class Scenario(Section):
    name: str = Field(DEFAULT_SCENARIO, min_length=1, max_length=100)
    """Names the plan in the tables."""
    weeks: int = Field(PLAN_WEEKS, ge=1, le=MAX_PLAN_WEEKS)
    """Length of the plan, unless both `start` and `end` are given."""
    start: date | None = None
    """The first day of the period. By default the plan starts the week after the data end."""
    end: date | None = None
    """Its last day. The period has the weeks whose label lies between the two."""
    before: Before = "reference"
    """What is spent between the data and `start`: business as usual, or the first scenario's latest plan."""
    budget: NonNegativeFloat | str | None = None
    """Total over the period, for `max_kpi`, or a change from the reference such as `"+20%"` or `"-50000"`."""
    quarters: dict[str, Money] = Field(default_factory=dict)
    """Budgets of single quarters, such as `{ 2027-Q1 = 400000 }`, or `FY2028-Q1` in a fiscal year."""
    kpi_target: PositiveFloat | None = None
    """The KPI that the period is meant to reach. The plan says how likely that is."""
    calendar: SideTable | None = None
    """A table of what is coming: a date, context and organic columns, and `cost_CHANNEL`."""
    goal: Goal = "max_kpi"
    """What the plan is for."""
    target: PositiveFloat | None = None
    """The ROI, marginal ROI, cost per conversion or total KPI that a `target_` goal must hold."""
    margin: PositiveFloat | None = None
    """In place of `data.margin`, for this plan alone."""
    file: SideTable | None = None
    """For `what_if`: spend by week and channel. Channels that it leaves out keep their reference."""
    min_share: NonNegativeFloat = MIN_SHARE
    """Least spend of each channel as a share of its reference, unless the channel has bounds of its own."""
    max_share: NonNegativeFloat = MAX_SHARE
    """Most spend of each channel, likewise."""
    max_move: float | None = Field(None, ge=0, le=3)
    """How far a channel's mean weekly spend may move from the last published plan: 0.1 is 10%."""
    blackout: tuple[date, ...] = ()
    """A day of each week in which nothing is spent."""
    timing: Timing = "reference"
    """Spread each channel like its reference, evenly, or as the optimiser finds best."""
    risk: Risk = "expected"
    """Optimise the posterior mean, or the mean of the worst fifth of outcomes."""
    optimizer: Optimizer = "model"
    """Optimise the model over the plan's own weeks, or steady weekly response curves alone."""
    horizon: Horizon = "total"
    """Count the long term of channels that have one, or the short term alone."""
    frequency: Frequency = "today"
    """Buy channels that have reach at today's frequency, or at the best."""
    across_markets: bool = False
    """Let money move between markets. It does in a scenario that states any amount of money, unless this is set."""
    channels: dict[str, ChannelBounds] = Field(default_factory=dict)
    """Constraints by channel name."""
    groups: dict[str, Group] = Field(default_factory=dict)
    """Floors and caps on groups of channels, by a name of your choice."""
    markets: dict[str, Bounds] = Field(default_factory=dict)
    """Floors and caps on each market's total."""

    @field_validator("budget", mode="before")
    @classmethod
    def _amount_or_change(cls, budget: Any) -> Any:
        if isinstance(budget, str):
            budget = re.sub(r"\s", "", budget).replace("−", "-")
            if re.fullmatch(r"[+-]\d+(\.\d+)?%", budget) and float(budget[:-1]) >= -100:
                return budget
        try:
            if is_signed(budget) and math.isfinite(float(budget)):
                return budget
            if budget is None or 0 <= float(budget) < float("inf"):
                return budget if budget is None else float(budget)
        except TypeError, ValueError:
            pass
        raise ValueError(
            f'{budget!r} is not allowed. Give an amount such as 1500000, or a change such as "+20%" or "-50000"'
        )

    @field_validator("quarters")
    @classmethod
    def _named_alike(cls, quarters: dict[str, float]) -> dict[str, float]:
        named = {re.sub(r"[\s-]*Q", "-Q", name.strip().upper()): budget for name, budget in quarters.items()}
        if len(named) < len(quarters) or not all(re.fullmatch(r"(FY)?\d{4}-Q[1-4]", name) for name in named):
            raise ValueError("name each quarter once, and like 2027-Q1, or FY2028-Q1 in a fiscal year")
        return named

    @model_validator(mode="after")
    def _has_one_period(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError("`end` is before `start`")
        if self.start and self.end and "weeks" in self.model_fields_set:
            raise ValueError("`start` and `end` set the length, so leave `weeks` out")
        return self

    @model_validator(mode="after")
    def _suits_its_goal(self) -> Self:
        for key, is_needed in {"target": self.goal.startswith("target_"), "file": self.goal == "what_if"}.items():
            if is_needed != (getattr(self, key) is not None):
                raise ValueError(f"goal {self.goal!r} {'needs' if is_needed else 'does not use'} `{key}`")
        if (self.budget is not None or self.quarters) and self.goal != "max_kpi":
            raise ValueError(f"goal {self.goal!r} does not take a budget, so leave `budget` and `quarters` out")
        if self.min_share > self.max_share:
            raise ValueError("`min_share` is above `max_share`")
        if self.goal == "what_if" and (self.channels or self.groups or self.markets or self.blackout or self.max_move):
            raise ValueError("a what-if spends what its file says, so it takes no constraints")
        if self.optimizer == "curves" and (self.timing == "optimized" or self.goal == "target_kpi"):
            raise ValueError("curves alone know no dates, so optimised timing and a KPI target need the model")
        return self

    @property
    def sizes_budget(self) -> bool:
        return self.goal not in ("max_kpi", "what_if")

    @property
    def states_buying_rules(self) -> bool:
        return any(bounds.weekly_min or bounds.min_flight for bounds in self.channels.values())

    @property
    def joins_markets(self) -> bool:
        """An amount of money is one total for the project, so it ties the markets together."""
        bounds = [*self.channels.values(), *self.groups.values()]
        amounts = [self.budget, self.kpi_target, *(limit for bound in bounds for limit in (bound.min, bound.max))]
        amounts += [limit for bound in self.channels.values() for limit in (bound.weekly_min or None, bound.weekly_max)]
        booked = any(bound.committed for bound in self.channels.values())
        is_money = any(amount is not None and not str(amount).endswith("%") for amount in amounts)
        stated = booked or bool(self.quarters) or is_money
        return self.across_markets or stated or bool(self.markets) or self.goal in ("target_kpi", "what_if")

    @property
    def forbids_market_moves(self) -> bool:
        return "across_markets" in self.model_fields_set and not self.across_markets

    @property
    def keeps_market_budgets(self) -> bool:
        return self.forbids_market_moves or not self.joins_markets

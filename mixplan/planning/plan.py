"""A plan, and the tables that describe it. Gains are in units of the KPI, against the reference."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import minimize_scalar

from mixplan.history import WEEK
from mixplan.model.baseline.context import assumptions
from mixplan.model.fitted import Model, interval
from mixplan.model.threads import one_thread
from mixplan.planning.aim import ROUNDING
from mixplan.planning.brief import Setting
from mixplan.planning.given import Given
from mixplan.planning.limits import Limits
from mixplan.planning.marginal import compute_marginal_roi
from mixplan.planning.period import Period
from mixplan.planning.pieces import Pieces
from mixplan.planning.progress import Progress, chance_of_reaching
from mixplan.planning.purchases import Line
from mixplan.planning.reference import Reference
from mixplan.planning.response import Response
from mixplan.planning.search import Search
from mixplan.schemas.scenario import Scenario
from mixplan.words import amount

FRONTIER_STEPS, FRONTIER_REACH = 7, 1.5  # up to so many times the budget
CURVE_STEPS, CURVE_REACH = 13, 1.6  # up to so many times a channel's spend
STORED_DRAWS = 400  # enough for the 90% interval of a sum over markets
MIN_EXTRA_SHARE = 0.005  # of the reference budget, under which a plan spends no more than usual
AT_CAP = 1 - 1e-6  # of a cap, which the solver reaches only within its tolerance


def _estimate_chance(gains: np.ndarray) -> float:
    """The share of draws above zero, or NaN if the draws are."""
    return np.nan if np.isnan(gains).any() else float((gains > 0).mean())


@dataclass(frozen=True, eq=False)
class Responses:
    """Each is [line, draw]. Each of the first five undoes one more of the plan's changes."""

    plan: np.ndarray
    usual_frequency: np.ndarray  # the plan's spend, at today's frequency
    usual_timing: np.ndarray  # the plan's totals, timed like the reference
    usual_split: np.ndarray  # the plan's budget, split and timed like the reference
    reference: np.ndarray
    nothing: np.ndarray  # of the spend before and after the plan alone
    without_extra: np.ndarray  # the plan, less what it spends beyond the reference's budget


@dataclass(frozen=True, eq=False)
class Plan:
    models: list[Model]
    scenario: Scenario
    given: Given
    setting: Setting
    response: Response
    spend: np.ndarray  # [line, week]
    outcome: str
    search: Search | None = None  # a what-if has neither this nor limits
    limits: Limits | None = None  # apart from the budget

    @property
    def periods(self) -> list[Period]:
        return self.setting.periods

    @property
    def reference(self) -> Reference:
        return self.setting.reference

    @property
    def weeks(self) -> int:
        return self.spend.shape[1]

    @cached_property
    def allocations(self) -> pd.DataFrame:
        """week, channel, spend, reference_spend, and whether a week's spend is beyond any seen."""

        def table(period: Period, lines: slice) -> dict:
            history, spend = period.history, self.spend[lines]
            most_seen = history.spend[:, history.fitted].max(1, keepdims=True)
            return {
                "week": np.repeat(period.planned, len(spend)),
                "channel": np.tile(history.paid, self.weeks),
                "spend": spend.T.ravel(),
                "reference_spend": self.reference.spend[lines].T.ravel(),
                "beyond_seen": (spend > most_seen * (1 + ROUNDING)).T.ravel(),
            }

        return self._by_market(table)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row a market: budget, expected gain with its interval and its sources, and what binds."""
        responses, binding = self._responses, self._binding()

        def table(period: Period, lines: slice) -> dict:
            def gain(after: np.ndarray, before: np.ndarray) -> np.ndarray:
                difference = (after[lines] - before[lines]).sum(0)
                return np.where(np.abs(difference) > ROUNDING * before[lines].sum(0), difference, 0.0)

            budget, weeks = self.spend[lines].sum(), period.planned
            response, gains = gain(responses.plan, responses.nothing).mean(), gain(responses.plan, responses.reference)
            profits = self._profit_gains[lines].sum(0)
            chance_of_profit, extra = _estimate_chance(profits), self._compute_extra_draws(lines)
            extra_spend = self._extra_spend[lines].sum()
            return {
                "goal": [self.scenario.goal],
                "first_week": weeks[0],
                "weeks": len(weeks),
                "elapsed_weeks": period.elapsed,
                "spent": period.spent.sum(),
                "budget": budget,
                "reference_budget": self.reference.spend[lines].sum(),
                "response": response,
                "reference_response": gain(responses.reference, responses.nothing).mean(),
                "roi": response * period.history.kpi_value / budget if budget else np.nan,
                **interval("gain", gains),
                "probability_of_gain": chance_of_profit if self.scenario.goal == "max_profit" else (gains > 0).mean(),
                **interval("profit_gain", profits),
                "probability_of_profit": chance_of_profit,
                "extra_spend": extra_spend,
                **interval("extra_roi", extra["extra_return"] / (extra_spend or np.nan)),
                "probability_of_payback": _estimate_chance(extra["extra_profit"]),
                "gain_from_budget": gain(responses.usual_split, responses.reference).mean(),
                "gain_from_reallocation": gain(responses.usual_timing, responses.usual_split).mean(),
                "gain_from_timing": gain(responses.usual_frequency, responses.usual_timing).mean(),
                "gain_from_frequency": gain(responses.plan, responses.usual_frequency).mean(),
                "outcome": self.outcome,
                "binding": "; ".join(text for concerns, text in binding if concerns[lines].any()),
                "is_stale": weeks[0] + (len(weeks) * WEEK / 2).ceil("D") <= pd.Timestamp.now("UTC").tz_localize(None),
            }

        return self._by_market(table)

    @cached_property
    def channels(self) -> pd.DataFrame:
        """Each channel's totals, its marginal ROI at the plan, and what its uncertainty costs."""
        responses, cost = self._responses, self._uncertainty_cost()
        marginal = compute_marginal_roi(self.models, self.response, self.spend, self.reference)

        def table(period: Period, lines: slice) -> dict:
            history, weeks, past = period.history, self.weeks, period.history.spend
            seen = sliding_window_view(past, min(weeks, past.shape[1]), axis=1).mean(-1) * weeks
            return {
                "channel": period.history.paid,
                "frequency": [
                    period.frequencies.get(history.settings.channel(name).frequency or "", np.nan)
                    for name in history.paid
                ],
                "spent": period.spent.sum(1),
                "spend": self.spend[lines].sum(1),
                "reference_spend": self.reference.spend[lines].sum(1),
                "response": (responses.plan[lines] - responses.nothing[lines]).mean(1),
                "reference_response": (responses.reference[lines] - responses.nothing[lines]).mean(1),
                **interval("gain", responses.plan[lines] - responses.reference[lines]),
                "marginal_roi": marginal[lines],
                "is_assumed": np.isin(history.paid, history.untried),
                "least_seen": seen.min(1),
                "most_seen": seen.max(1),
                "uncertainty_cost": cost[lines],
            }

        return self._by_market(table)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """Each channel's response to totals from zero to well beyond the plan's, in the plan's timing."""
        reach = CURVE_REACH * np.maximum(self.spend.sum(1), self.reference.totals)
        totals = np.outer(reach, np.linspace(0, 1, CURVE_STEPS))
        responses = self.response.exact(*(step[:, None] * self._timing for step in totals.T))
        columns = {"spend": totals} | interval("response", (responses - self._responses.nothing).swapaxes(0, 1))
        return self._by_market(
            lambda period, lines: {
                "channel": np.repeat(period.history.paid, CURVE_STEPS),
                "step": np.tile(np.arange(CURVE_STEPS), len(period.history.paid)),
                **{name: values[lines].ravel() for name, values in columns.items()},
            }
        )

    @cached_property
    def frontier(self) -> pd.DataFrame:
        """The best response at budgets across the range that the bounds allow."""
        spends = [self.spend]
        if self.search and self.limits and self._pieces:
            least, most = self.limits.budget_range()
            budgets = np.unique(np.linspace(least, min(most, self._furthest_budget), FRONTIER_STEPS))
            spends = [*map(self.search.purchases.split, self.search.sketches(self._pieces, self.limits, budgets))]
        responses = self.response.exact(*spends) - self._responses.nothing
        return self._by_market(
            lambda _, lines: {
                "step": np.arange(len(spends)),
                "budget": [spend[lines].sum() for spend in spends],
                **interval("response", responses[:, lines].sum(1)),
            }
        )

    @cached_property
    def forecast(self) -> pd.DataFrame:
        """The whole KPI in each week of the plan."""

        def table(period: Period, lines: slice) -> dict:
            predicted = self._progress[period].forecast.columns("predicted", slice(period.elapsed, None))
            return {"week": period.planned, **predicted, "assumptions": assumptions(period.history, period.planned)}

        return self._by_market(table)

    @cached_property
    def outlook(self) -> pd.DataFrame:
        """One row a market: the KPI of the whole period, and the chance that all markets together reach the target."""
        target = np.nan if self.given.pinned else self.scenario.kpi_target or np.nan
        odds = np.nan if np.isnan(target) else chance_of_reaching(target, [*self._progress.values()])
        return self._by_market(
            lambda period, _: {
                "kpi_so_far": [np.nansum(self._progress[period].actual)],
                **self._progress[period].total("period_kpi"),
                "kpi_target": target,
                "probability_of_target": odds,
            }
        )

    def by(self, period_type: str) -> pd.DataFrame:
        """period, channel, spent, spend, reference_spend: by month, quarter or year, over the whole period."""

        def table(period: Period, lines: slice) -> dict:
            names, places = np.unique(period.named(period.whole, period_type), return_inverse=True)
            in_period, paid = np.eye(len(names))[places], period.history.paid
            past, planned = in_period[: period.elapsed], in_period[period.elapsed :]
            return {
                "period": np.repeat(names, len(paid)),
                "channel": np.tile(paid, len(names)),
                "spent": (period.spent @ past).T.ravel(),
                "spend": (self.spend[lines] @ planned).T.ravel(),
                "reference_spend": (self.reference.spend[lines] @ planned).T.ravel(),
            }

        return self._by_market(table)

    def forecast_by(self, period_type: str) -> pd.DataFrame:
        """period, weeks, and the KPI with its interval. Weeks that have passed count as they were."""

        def table(period: Period, lines: slice) -> dict:
            names, progress = period.named(period.whole, period_type), self._progress[period]
            rows = [
                {"period": name, "weeks": (names == name).sum(), **progress.total("predicted", names == name)}
                for name in np.unique(names)
            ]
            return pd.DataFrame(rows).to_dict("list")

        return self._by_market(table)

    @cached_property
    def better_timing(self) -> pd.DataFrame:
        """One row a market: what the same totals would add in the weeks that suit them best, if that is still open."""

        def build_row(_: Period, lines: slice) -> dict:
            gains = self._timing_gains[lines].sum(0)
            return {**interval("better_timing_gain", gains), "probability_of_better_timing": [_estimate_chance(gains)]}

        return self._by_market(build_row)

    @property
    def gain_draws(self) -> pd.DataFrame:
        """Intervals do not add up across markets, but draws do."""
        gains = {
            "gain": self._responses.plan - self._responses.reference,
            "profit_gain": self._profit_gains,
            "better_timing_gain": self._timing_gains,
        }
        draws = np.arange(min(STORED_DRAWS, self.response.media.draws))

        def build_rows(_: Period, lines: slice) -> dict:
            columns = {name: gain[lines].sum(0) for name, gain in gains.items()} | self._compute_extra_draws(lines)
            return {"draw": draws, **{name: values[draws] for name, values in columns.items()}}

        return self._by_market(build_rows)

    @property
    def weekly_spend(self) -> dict[Line, float]:
        """Without the lines that have neither spend nor a reference, about which the plan has decided nothing."""
        rows = zip(self.setting.purchases.lines, self.spend.mean(1), self.reference.totals, strict=True)
        return {line: spend for line, spend, reference in rows if spend or reference}

    @cached_property
    def _progress(self) -> dict[Period, Progress]:
        spends = np.split(self.spend, np.cumsum([len(model.history.paid) for model in self.models])[:-1])
        return dict(zip(self.periods, map(Progress.of, self.models, self.periods, spends, strict=True), strict=True))

    @cached_property
    def _profit_gains(self) -> np.ndarray:
        """[line, draw]: margin on the KPI that is gained, less the money that is added. NaN without a margin."""
        worth = (self.scenario.margin or np.nan) * self.response.value[:, None]
        added = (self.spend - self.reference.spend).sum(1, keepdims=True)
        return worth * (self._responses.plan - self._responses.reference) - added

    @cached_property
    def _furthest_budget(self) -> float:
        least, _ = self.limits.budget_range() if self.limits else (0, 0)
        return max(least, FRONTIER_REACH * self.spend.sum())

    @cached_property
    def _pieces(self) -> Pieces | None:
        if not (self.search and self.limits):
            return None
        return self.search.pieces(self.limits.spending(0, self._furthest_budget))

    @cached_property
    def _timing(self) -> np.ndarray:
        """[line, week]: shares of each total, or for a line without spend, those that it would have."""
        totals, search = self.spend.sum(1, keepdims=True), self.search
        unfunded = search.timetable.pattern[search.purchases.of_line] if search else self.reference.pattern
        return np.divide(self.spend, totals, out=unfunded.copy(), where=totals > 0)

    @cached_property
    def _extra_spend(self) -> np.ndarray:
        """[line, week]: the budget beyond the reference's, shared in proportion to the plan's increases.

        The rest of the increases is money that was moved, whose gain the extra money does not earn.
        """
        change = self.spend - self.reference.spend
        if change.sum() <= MIN_EXTRA_SHARE * self.reference.totals.sum():
            return np.zeros_like(change)
        return change.clip(0) * change.sum() / change.clip(0).sum()

    def _compute_extra_draws(self, lines: slice) -> dict[str, np.ndarray]:
        """[draw]: what the extra spend returns, and the profit after paying for it. NaN without any.

        Without a margin, revenue is counted whole. Conversions without a value or a margin have no profit.
        """
        responses, extra_spend = self._responses, self._extra_spend[lines].sum()
        returned = self.response.value[lines] @ (responses.plan - responses.without_extra)[lines]
        returned = returned if extra_spend else np.full_like(returned, np.nan)
        margin = self.scenario.margin or (1 if self.periods[0].history.settings.data.kpi_is_money else np.nan)
        return {"extra_return": returned, "extra_profit": margin * returned - extra_spend}

    @cached_property
    def _timing_gains(self) -> np.ndarray:
        """[line, draw]: of the same totals in better weeks. NaN where timing is not left to be chosen."""
        if not self.search or self.scenario.timing == "optimized" or self.given.distrusted:
            return np.full_like(self._responses.plan, np.nan)
        purchases = self.setting.purchases
        with one_thread():
            (retimed,) = self.response.exact(purchases.split(self.search.retimed(purchases.added(self.spend))))
        return retimed - self._responses.plan

    @cached_property
    def _responses(self) -> Responses:
        totals, usual = self.spend.sum(1), self.reference.totals
        # A frozen channel takes no part in a change of the budget.
        is_frozen = np.zeros(len(usual), bool)
        if self.search and self.limits:
            is_fixed = (self.limits.low == self.limits.high)[self.search.purchases.of_line]
            is_frozen = is_fixed & np.isclose(totals, usual, atol=0)
        growth = totals[~is_frozen].sum() / usual[~is_frozen].sum() if usual[~is_frozen].any() else 0
        planned = {"plan": self.spend, "nothing": np.zeros_like(self.spend)}
        if self._extra_spend.any():
            planned["without_extra"] = (self.spend - self._extra_spend).clip(0)
        spends = {
            "usual_timing": self.reference.timed(totals),
            "usual_split": self.reference.timed(usual * np.where(is_frozen, 1, growth)),
            "reference": self.reference.spend,
        }
        responses, today = dict(zip(planned, self.response.exact(*planned.values()), strict=True)), self.response
        responses.setdefault("without_extra", responses["plan"])
        if any(period.frequencies for period in self.periods):
            periods = [replace(period, frequencies={}) for period in self.periods]
            today, spends["usual_frequency"] = Response.of(self.models, periods, self.scenario.horizon), self.spend
        else:
            responses["usual_frequency"] = responses["plan"]
        return Responses(**responses, **dict(zip(spends, today.exact(*spends.values()), strict=True)))

    def _binding(self) -> list[tuple[np.ndarray, str]]:
        """The constraints that the plan touches, each with the lines that it concerns."""
        if not (self.search and self.limits):
            return []
        purchases, cap = self.search.purchases, self.search.timetable.rules.cap
        spend = purchases.added(self.spend)
        binding = [(weights[purchases.of_line] > 0, *bound) for weights, *bound in self.limits.binding(spend.sum(1))]
        capped = np.flatnonzero(((spend >= cap * AT_CAP) & (cap > 0)).any(1))
        binding += [(purchases.of_line == one, purchases.names[one], "at its weekly cap") for one in capped]
        binding += [
            (np.ones(len(self.spend), bool), quarter.name, f"cut to the {amount(quarter.budget)} left of the budget")
            for quarter in self.search.timetable.quarters
            if quarter.is_cut
        ]
        cite = self.periods[0].history.settings.cite_channel
        cited = {channel: cite(channel) for _, channel in purchases.lines}
        cited |= {f"{channel} in {market}": f"{cite(channel)} in {market}" for market, channel in purchases.lines}
        return [(concerns, f"{cited.get(name, name)} {side}") for concerns, name, side in binding]

    def _uncertainty_cost(self) -> np.ndarray:
        """[line]: what knowing its curve would add, if money moved in or out earns the budget's marginal return.

        At that price of money, each purchase can be chosen alone, to maximise net = response - price x spend.
        The cost is the mean of each draw's best net, less the best of the mean net.
        """
        if not (self.search and self._pieces):
            return np.full(len(self.spend), np.nan)
        spend, draws = self._pieces.spend, self._pieces.draws
        mean, lengths = draws.mean(-1), np.diff(spend)
        steepest = float(np.max(np.diff(mean) / np.where(lengths > 0, lengths, np.inf)))

        def dual(share_of_steepest: float) -> float:
            """Least at the price at which the purchases' choices add up to the budget."""
            price = share_of_steepest * steepest
            return float((mean - price * spend).max(1).sum() + price * self.spend.sum())

        net = draws - minimize_scalar(dual, bounds=(0, 1)).x * steepest * spend[..., None]
        return self.search.purchases.split((net.max(1).mean(-1) - net.mean(-1).max(1)).clip(0))

    def _by_market(self, table: Callable[[Period, slice], dict]) -> pd.DataFrame:
        """Markets need not have the same channels. A project without markets gets no column for them."""
        frames, first = [], 0
        for period in self.periods:
            lines = slice(first, first + len(period.history.paid))
            first = lines.stop
            market = {"market": period.history.market} if period.history.settings.data.market else {}
            frames.append(pd.DataFrame(market | table(period, lines)))
        return pd.concat(frames, ignore_index=True)

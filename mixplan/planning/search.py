"""Find one scenario's best spend: globally on pieces, exactly with SLSQP, and week by week if that is asked for."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mixplan.model.fitted import Model
from mixplan.planning.aim import Aim, Score, cautious, expected
from mixplan.planning.flights import better_weeks
from mixplan.planning.goals import aim_of, kpi_without_spend
from mixplan.planning.limits import Limits
from mixplan.planning.period import Period
from mixplan.planning.pieces import Pieces
from mixplan.planning.polish import Candidate, outcome_of, polish
from mixplan.planning.purchases import Purchases
from mixplan.planning.response import Response, Totals
from mixplan.planning.timetable import Timetable
from mixplan.planning.timing import optimize_weeks
from mixplan.schemas.problems import InputError
from mixplan.schemas.scenario import Scenario
from mixplan.words import amount, rounded

# Lines x draws x weeks for each of a search's many evaluations.
PIECES_CELLS, TIMING_CELLS = 40_000, 200_000
SKETCH_SECONDS = 0.5  # for each of the plans that only draw a frontier or state a range
RANGE_STEPS = 9  # budgets that are tried, to tell the user what can be reached
FLIGHT_PASSES = 2  # of choosing the weeks, and then their amounts
TIE = 1e-12  # of the best worth; within it the earlier candidate wins


class OutOfReachError(InputError):
    """No plan within the bounds holds the goal's target."""


@dataclass(frozen=True, eq=False)
class Search:
    """Totals are [purchase], and spend is [purchase, week]."""

    models: list[Model]
    periods: list[Period]
    scenario: Scenario
    response: Response
    purchases: Purchases
    timetable: Timetable
    reference: np.ndarray  # [purchase, week]
    timing_cells: int = TIMING_CELLS

    @property
    def counted(self) -> int | None:
        """A KPI target is for the plan's own weeks. Everything else also counts the tail."""
        return self.scenario.weeks if self.scenario.goal == "target_kpi" else None

    @cached_property
    def score(self) -> Score:
        return cautious(self._responses(self.reference)[0]) if self.scenario.risk == "cautious" else expected

    @cached_property
    def value(self) -> float:
        """Money per unit of the KPI, over the markets."""
        usual = self.purchases.split(self.reference.sum(1))
        return float(np.average(self.response.value, weights=usual if usual.any() else None))

    @cached_property
    def without_spend(self) -> float:
        """The response to earlier spend alone."""
        return float(expected(self._responses(np.zeros_like(self.reference))[0]))

    @cached_property
    def aim(self) -> Aim:
        return aim_of(self.scenario, self.models, self.periods, self.value, self.without_spend)

    def pieces(self, limits: Limits) -> Pieces:
        bend = self.scenario.weeks * self.purchases.added(self.response.half_saturation())
        return Pieces.of(self._totals(self.response.thinned(PIECES_CELLS)), limits, bend)

    def best_totals(self, limits: Limits) -> Candidate:
        aim, pieces, fine = self.aim, self.pieces(limits), self._totals(self.response.thinned())
        every_limit = limits
        # Pieces only approximate the curves, so a target at the very edge gets one more try.
        found = pieces.best(limits, aim) or pieces.best(limits, Aim(per_spend=-aim.floor_per_spend))
        if found is None:
            raise InputError("the constraints contradict each other.")
        usual, is_bought = self.reference.sum(1), found.totals > np.divide(limits.smallest, 2)
        # The pieces have settled which purchases get nothing.
        limits = limits.within(
            np.where(is_bought, np.minimum(limits.smallest, found.totals), 0),
            np.where(pieces.has_gap & ~is_bought, 0, np.inf),
        )
        candidates = [polish(fine, self.score, limits, aim, found.totals)]
        candidates.append(Candidate(found.totals, "optimal on straight-line pieces"))
        if self.scenario.risk == "cautious" and limits.hold(usual):
            candidates.append(polish(fine, self.score, limits, aim, (usual + found.totals) / 2))
        candidates.append(Candidate(usual, "the reference is best"))
        candidates = [candidate for candidate in candidates if limits.hold(candidate.totals)]
        worth = self._worth(*candidates)
        if not np.isfinite(worth).any():
            raise OutOfReachError(self._out_of_reach(pieces, every_limit))
        best = candidates[int(np.argmax(worth >= worth.max() - TIE * abs(worth.max())))]
        if aim.floor_per_spend:  # the budget is settled, but at a cap its split may not be
            split = polish(fine, self.score, limits.spending(best.totals.sum()), Aim(), best.totals)
            if limits.hold(split.totals) and np.isfinite(self._worth(split)).all():
                best = split
        return Candidate(best.totals, outcome_of(found, best.outcome))

    def best_weeks(self, limits: Limits, start: np.ndarray) -> np.ndarray:
        """From `start`, which has the usual timing, and within the weekly bounds of the season."""
        restricted = replace(self, timetable=self.timetable.restrict_to_season(start))
        return restricted._optimize_weeks(limits, start)

    def _optimize_weeks(self, limits: Limits, start: np.ndarray) -> np.ndarray:
        """First as if any amount could be bought in a week, and then in weeks that can be."""
        timetable, rules = self.timetable, self.timetable.rules
        is_kept_on = rules.stays_on[:, None] & ((start > 0) == (rules.cap > 0)).all(1, keepdims=True)
        free = self._timed(limits, start, np.where(is_kept_on & (start > 0), rules.when_on, rules.committed), rules.cap)
        spends = [start]
        if timetable.allows(self.reference) and limits.hold(self.reference.sum(1)):
            spends.append(self.reference)
        with suppress(InputError):  # the weeks that were found cannot hold the money, and the start's can
            spends.append(timetable.buyable(free, limits))
        best = self._best_of(*spends)
        for _ in range(FLIGHT_PASSES if self.scenario.states_buying_rules else 0):
            with suppress(InputError):
                best = self._best_of(best, self._in_better_flights(limits, best))
        return best

    def _best_of(self, *spends: np.ndarray) -> np.ndarray:
        return spends[int(np.argmax(self._scores(*spends)))]

    def retimed(self, spend: np.ndarray) -> np.ndarray:
        """The same totals in the weeks that suit them best, roughly, and with no week larger than any seen."""
        rules, totals = self.timetable.rules, spend.sum(1)
        seen = self.purchases.added(np.concatenate([period.history.spend.max(1) for period in self.periods]))
        cap = np.where(np.isinf(rules.cap), np.maximum(seen[:, None], spend), rules.cap)
        capped = replace(self, timetable=replace(self.timetable, rules=replace(rules, cap=cap)), timing_cells=0)
        return capped.best_weeks(Limits(self.purchases.names, totals, totals), spend)

    def _timed(self, limits: Limits, start: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        thinned, share = self.response.thinned(self.timing_cells), torch.tensor(self.purchases.share)[:, None]

        def score(spend: Tensor) -> Tensor:
            return self.score(thinned(spend[self.purchases.of_line] * share))

        found = optimize_weeks(score, limits, self.timetable.quarters, (lower, upper), start)
        return self.timetable.fitted(found, limits, lower, upper)

    def _in_better_flights(self, limits: Limits, start: np.ndarray) -> np.ndarray:
        thinned = self.response.thinned(PIECES_CELLS)

        def brings(spend: np.ndarray) -> np.ndarray:
            return self.purchases.added(thinned(torch.tensor(self.purchases.split(spend))).mean(1).numpy())

        found = better_weeks(brings, self.timetable.rules, limits, start)
        return self._timed(limits, found, *self.timetable.rules.bounds(found > 0))

    def sketches(self, pieces: Pieces, limits: Limits, budgets: np.ndarray) -> list[np.ndarray]:
        """The spend that is best on the pieces at each budget."""
        found = (pieces.best(limits.spending(budget), Aim(), SKETCH_SECONDS) for budget in budgets)
        return [self.timetable.spend(best.totals) for best in found if best]

    def _totals(self, response: Response) -> Totals:
        purchases, timetable = self.purchases, self.timetable
        if self.scenario.optimizer == "curves":
            by_line = response.steady(self.scenario.weeks)
        else:
            by_line = response.along(
                purchases.split(timetable.rules.committed), timetable.pattern[purchases.of_line], self.counted
            )
        of_line, share = torch.tensor(purchases.of_line), torch.tensor(purchases.share)

        def by_purchase(totals: Tensor) -> Tensor:
            lines = by_line(totals[of_line] * share)
            return lines.new_zeros(len(totals), lines.shape[1]).index_add(0, of_line, lines)

        return by_purchase

    def _responses(self, *spends: np.ndarray) -> Tensor:
        """[spend, line, draw], on the model and all of its draws, whatever the search looked at."""
        return torch.tensor(self.response.exact(*map(self.purchases.split, spends), counted=self.counted))

    def _scores(self, *spends: np.ndarray) -> np.ndarray:
        return np.array([float(self.score(response)) for response in self._responses(*spends)])

    def _worth(self, *candidates: Candidate) -> np.ndarray:
        spends = [self.timetable.spend(candidate.totals) for candidate in candidates]
        return np.array([*map(self.aim.worth, self._scores(*spends), map(np.sum, spends), strict=True)])

    def _out_of_reach(self, pieces: Pieces, limits: Limits) -> str:
        least, most = limits.budget_range()
        spends = self.sketches(pieces, limits, np.linspace(least or most / 100, most, RANGE_STEPS))  # zero has no ROI
        gains, budgets = self._scores(*spends) - self.without_spend, np.sum(spends, axis=(1, 2))
        if self.scenario.goal == "target_kpi":
            reach = gains + kpi_without_spend(self.models, self.periods)
        else:
            reach = gains / budgets * self.value if self.scenario.goal == "target_roi" else budgets / gains
        return (
            f"a target of {amount(self.scenario.target or 0)} is out of reach. Within the bounds, the best plans give "
            f"{rounded(reach.min())} to {rounded(reach.max())}. Change `target`, or widen `min_share` and `max_share`."
        )

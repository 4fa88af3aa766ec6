"""Turn what is asked of each line into limits and a timetable for the purchases."""

from collections.abc import Mapping

import numpy as np

from mixplan.planning.buying import Rules, spread
from mixplan.planning.limits import TOLERANCE, Limits, Sum
from mixplan.planning.line_requests import LineRequest
from mixplan.planning.purchases import Line, Purchases
from mixplan.planning.reference import Reference
from mixplan.planning.timetable import Quarter, Timetable
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.problems import InputError
from mixplan.schemas.scenario import Bounds, Scenario
from mixplan.words import amount

EVEN_PART = 0.01  # of a pattern that quarters reshape, so that a quarter which it leaves empty can be filled
DUST = 1e-10  # a share of a total that is only rounding


def limits_of(
    requests: list[LineRequest],
    scenario: Scenario,
    reference: Reference,
    purchases: Purchases,
    pinned: Mapping[Line, float],
    quarters: tuple[Quarter, ...],
) -> tuple[Limits, Timetable]:
    _check_names(purchases, scenario, pinned)
    rules = _rules(requests, purchases, quarters)
    lows, highs = np.array([request.bounds for request in requests]).T
    low, high, smallest = (
        purchases.floor(lows),
        np.minimum(purchases.cap(highs), rules.cap.sum(1)),
        rules.smallest_totals,
    )
    is_too_small = high * (1 + TOLERANCE) < smallest
    low, high = np.where(low > 0, np.maximum(low, smallest), 0), np.where(is_too_small & (low == 0), 0, high)
    if (is_impossible := low > high * (1 + TOLERANCE)).any():
        first = int(is_impossible.argmax())
        found = f"must spend at least {amount(low[first])}, but may spend at most {amount(high[first])}"
        raise InputError(f"{purchases.names[first]!r} {found}.")

    high = np.maximum(low, high)
    # Without all markets, a national amount stays as it was, as far as what is stated for it allows.
    is_fixed = purchases.added(np.array([request.is_fixed for request in requests])) > 0
    kept = purchases.added(np.array([line.reference if line.last is None else line.last for line in requests]))
    low[is_fixed] = high[is_fixed] = kept.clip(low, high)[is_fixed]
    limits = Limits(purchases.names, low, high, _sums(scenario, purchases, reference.totals, pinned), smallest)

    wanted = purchases.added(reference.pattern * purchases.share[:, None])
    wanted = np.full_like(wanted, 1 / scenario.weeks) if scenario.timing == "even" else wanted
    timetable, usual = Timetable(rules, wanted, quarters), purchases.added(reference.totals)
    has_stated_rules = purchases.added(np.array([request.has_stated_rules for request in requests])) > 0
    if quarters or has_stated_rules.any():
        totals = np.where(usual > 0, usual, high).clip(np.maximum(low, smallest), np.maximum(high, smallest))
        shaped = _as_it_will_be_bought(timetable, totals, float(scenario.budget or 0))
        wanted = np.where((has_stated_rules | bool(quarters))[:, None] & shaped.any(1, keepdims=True), shaped, wanted)
    keeps_floor = purchases.added(np.array([request.keeps_season for request in requests])) > 0
    has_stated_cap = purchases.added(np.array([request.stated.weekly_max is not None for request in requests])) > 0
    return limits, Timetable(
        rules, _pattern(wanted, usual, high, rules), quarters, keeps_floor, keeps_floor & ~has_stated_cap
    )


def market_budgets(purchases: Purchases, totals: np.ndarray) -> tuple[Sum, ...]:
    """Each market at what its lines' totals add up to. The last one's follows from the others' and the budget."""
    markets = np.array([market for market, _ in purchases.lines])
    budgets = [(market, totals[markets == market].sum()) for market in dict.fromkeys(markets)]
    return tuple(
        Sum(f"market {market}", purchases.weights(markets == market), budget, budget) for market, budget in budgets[:-1]
    )


def _rules(requests: list[LineRequest], purchases: Purchases, quarters: tuple[Quarter, ...]) -> Rules:
    committed, cap, floor, flight, stays_on = (
        np.array([getattr(request, name) for request in requests])
        for name in ("committed", "cap", "floor", "flight", "stays_on")
    )
    first_lines = np.unique(purchases.of_line, return_index=True)[1]
    committed, cap = purchases.added(committed), purchases.cap(cap)
    for quarter in quarters:
        if not quarter.budget:
            cap[:, quarter.weeks] = committed[:, quarter.weeks]
    floor = np.minimum(purchases.added(floor), cap.max(1))
    return Rules(committed, cap, floor, flight[first_lines], purchases.added(stays_on) > 0)


def _as_it_will_be_bought(timetable: Timetable, totals: np.ndarray, budget: float) -> np.ndarray:
    """So that the search judges each total in about the weeks that it will get."""
    rules, wanted = timetable.rules, timetable.pattern
    if timetable.quarters:
        totals, wanted = totals * budget / (totals.sum() or 1), wanted + EVEN_PART / wanted.shape[1]
    wanted = timetable.in_quarters(totals, wanted, rules.committed, rules.cap)
    return spread(totals, wanted, *rules.bounds(rules.nearest_weeks(wanted)))


def _pattern(wanted: np.ndarray, usual: np.ndarray, high: np.ndarray, rules: Rules) -> np.ndarray:
    """Shares for uncommitted money, flattened just enough that the largest total keeps within weekly caps."""
    wanted, booked = wanted / wanted.sum(1, keepdims=True), rules.committed.sum(1)
    shape = (wanted * np.maximum(usual, booked)[:, None] - rules.committed).clip(0)
    shape, free = np.where(shape.any(1, keepdims=True), shape, wanted), (high - booked)[:, None]
    spend = spread(free[:, 0], shape, np.zeros_like(shape), rules.cap - rules.committed)
    spend[spend < DUST * free] = 0
    return np.divide(spend, spend.sum(1, keepdims=True), out=wanted, where=(free > 0) & spend.any(1, keepdims=True))


def _sums(scenario: Scenario, purchases: Purchases, usual: np.ndarray, pinned: Mapping[Line, float]) -> tuple[Sum, ...]:
    """Money counts the markets that keep their last plan. Shares are of the planned markets' reference."""
    markets, channels = map(np.array, zip(*purchases.lines, *pinned, strict=True))
    planned, pinned_totals = len(purchases.lines), np.array([*pinned.values()])
    stated: list[tuple[str, Bounds, np.ndarray]] = []
    stated += [(f"group {name}", group, np.isin(channels, group.channels)) for name, group in scenario.groups.items()]
    stated += [(f"market {name}", bounds, markets == name) for name, bounds in scenario.markets.items()]
    for name, channel in scenario.channels.items():
        if len(set(markets)) > 1 and (channel.min is not None or channel.max is not None):
            stated.append((name, Bounds(min=channel.min, max=channel.max), channels == name))
    sums = []
    for name, bounds, is_counted in stated:
        if not is_counted[:planned].any():
            continue
        reference, spent = usual[is_counted[:planned]].sum(), pinned_totals[is_counted[planned:]].sum()
        low = max((bounds.min or 0) - spent, (bounds.min_share or 0) * reference)
        most_in_money = np.inf if bounds.max is None else bounds.max - spent
        most_by_share = np.inf if bounds.max_share is None else bounds.max_share * reference
        weights = purchases.weights(is_counted[:planned])
        sums.append(Sum(name, weights, low, min(most_in_money, most_by_share)))
    return tuple(sums)


def _check_names(purchases: Purchases, scenario: Scenario, pinned: Mapping[Line, float]) -> None:
    named = [*scenario.channels, *(name for group in scenario.groups.values() for name in group.channels)]
    channels = {channel for _, channel in purchases.lines}
    markets = {market for market, _ in [*purchases.lines, *pinned]}
    for names, known, noun in ((named, channels, "paid channel"), (scenario.markets, markets, "market")):
        for name in names:
            if name not in known:
                raise InputError(f"there is no {noun} {name!r}{did_you_mean(name, known)}.")

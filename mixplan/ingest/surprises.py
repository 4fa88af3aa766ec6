"""Values that are unlike the rest of their column: slips of the keyboard, changes of units, and placeholders.

Only cells that have just arrived are held, so what was accepted once is not asked about again.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixplan.history import ALWAYS_ON, QUARTER, WEEK, YEAR, excluded, first_days
from mixplan.ingest.merge import Merged
from mixplan.ingest.units import MIN_CONSECUTIVE_WEEKS, THOUSANDS, Step, find_steps, review_spend_scale
from mixplan.schemas.problems import ACCEPT, REPLACE, Problem
from mixplan.schemas.settings import Settings
from mixplan.words import amount, count, listed

FEWEST_PEERS = 8  # weeks that say what is usual


@dataclass(frozen=True)
class Margin:
    """A surprise lies beyond both what is usual, which is the median nearby, and the record, by these factors."""

    usual: float
    record: float

    def ceiling(self, usual: float, record: float) -> float:
        return max(self.usual * usual, self.record * record)

    def floor(self, usual: float, record: float) -> float:
        return min(usual / self.usual, record / self.record)


NEW_WEEK = Margin(usual=6, record=2)
BLACK_FRIDAY = Margin(usual=12, record=2)  # of the KPI; a shop's first one has no precedent
FIRST_LOAD = Margin(usual=10, record=3)  # among years of spend, some week is always far out
WIDE = Margin(usual=20, record=5)  # for falls, thin histories, and Black Friday's spend
FEW_FLIGHTS = Margin(usual=20, record=20)  # in a first load
STEADY = 10  # the factor below its median that a steady column never falls to
MOST_SLIPS = 3  # in a first load, which would otherwise hide each other
NEARBY_DAYS, SEASON_DAYS = 56, 28
SMALL_COUNT = 20  # a KPI of fewer whole units a week can be zero, or six times the usual, by chance
MOMENTUM, MOMENTUM_WEEKS = 3, 2  # a rise continues by up to this factor on the highest of so many stored weeks
NEGLIGIBLE_SHARE = 0.01  # of the usual weekly spend on all channels
DIP_TOLERANCE, MIN_DIP_SHARE = 10, 0.1  # a dip recurs if this share of the last year was within this factor of it
CONVERT = "Convert the weeks to one unit, or set `data.start` to fit only the later ones."
OTHER_SIZE = 2.5  # outside the stored range, in the KPI and in spend at once


def review_values(merged: Merged, settings: Settings) -> tuple[list[Problem], list[Problem]]:
    """Holds that `--accept-data` lifts, and seams, which it does not."""
    if seams := _other_business(merged, settings):
        return [], seams
    roles = {name: role for name, role in settings.roles if merged.frame[name].dtype == float}
    used = {name: _used_values(merged.frame[name], role, settings) for name, role in roles.items()}
    steps = {
        name: [*find_steps(values)] if roles[name] != "context" or (values > 0).all() else []
        for name, values in used.items()
    }
    step_counts = Counter(step.week for name in settings.data.paid for step in steps[name] if step.size >= THOUSANDS)
    holds, arrived = [], merged.arrived
    stored_spend = merged.before[list(settings.data.paid)].sum(axis=1)
    for name, role in roles.items():
        values, is_new, where = used[name], arrived[name].reindex(used[name].index), f"column {name!r}"
        if discontinuity := next((step for step in steps[name] if _is_discontinuity(step, role)), None):
            remedy = CONVERT if merged.is_delivered[name].all() else REPLACE
            seams.append(Problem(where, str(discontinuity), remedy + _if_real(role)))
        elif new_steps := [step for step in steps[name] if _is_new_step(step, values, is_new, step_counts[step.week])]:
            holds.append(Problem(where, str(new_steps[0]), ACCEPT))
        elif is_new.any() and (stray := _stray_values(values, is_new, role, settings, stored_spend)):
            holds.append(Problem(where, *stray))
    if seams:  # which explain the scale of their columns
        return holds, seams
    scale_holds, refusals = review_spend_scale(merged, settings)
    return scale_holds + holds, refusals


def _used_values(column: pd.Series, role: str, settings: Settings) -> pd.Series:
    is_used = np.isfinite(column.to_numpy())
    if role == "kpi":
        is_used &= ~excluded(pd.DatetimeIndex(column.index), settings)
    return column if is_used.all() else column[is_used]


def _if_real(role: str) -> str:
    if role == "kpi":
        return " If the business was shut, list those weeks in `model.exclude`."
    return " If the small amounts are real, they can be set to 0." if role != "context" else ""


def _is_discontinuity(step: Step, role: str) -> bool:
    """A channel can really jump by any factor, so only its digits prove a change of units. A KPI cannot."""
    shortest = min(len(step.earlier), len(step.later))
    if role == "kpi" and step.is_first_level and step.is_last_level:
        return shortest > 1 or step.size >= THOUSANDS
    return shortest > 1 and step.moves_decimal_point


def _is_new_step(step: Step, values: pd.Series, is_new: pd.Series, channel_count: int) -> bool:
    """Whether the delivery brings a step that may be a change of units. `channel_count` channels step in that week."""
    low, high = step.sides
    if step.is_sustained:
        if len(high) < 2 or not step.resembles_unit_change:  # a single high week is judged as an outlier
            return False
        if step.factor > 1 and _is_after_pause(values, step, QUARTER):  # a relaunch
            return False
        # Accepting the first small weeks does not accept them as the new level.
        stored = low[~is_new[low.index]]
        is_accepted = len(stored) and (replace(step, later=stored) if step.factor < 1 else step).is_sustained
        return bool(is_new[step.week] or not is_accepted)
    if step.size < THOUSANDS or not is_new[low.index[0]]:
        return False
    if step.factor > 1:
        return step.is_first_level and channel_count > 1
    is_abrupt = high.tail(MIN_CONSECUTIVE_WEEKS).median() >= THOUSANDS * low.median()
    is_late_charge = _is_after_pause(values, step, MIN_CONSECUTIVE_WEEKS)
    earlier = values[(values != 0) & (values.index < step.week)].abs().tail(YEAR)
    is_recurring = (earlier <= DIP_TOLERANCE * low.median()).mean() >= MIN_DIP_SHARE
    return step.is_last_level and (channel_count > 1 or (is_abrupt and not is_late_charge and not is_recurring))


def _is_after_pause(values: pd.Series, step: Step, min_weeks: int) -> bool:
    """Whether the channel had stopped before the step, for `min_weeks` and for twice as long as ever before."""
    pauses = np.diff(values.index[(values != 0) & (values.index <= step.week)]) / WEEK - 1
    return bool(pauses[-1] >= max(min_weeks, 2 * pauses[:-1].max(initial=0)))


def _is_steady(values: pd.Series) -> bool:
    """In a column that often falls to almost nothing, one more fall is no surprise."""
    return bool(values.min() > values.abs().median() / STEADY)


def _other_business(merged: Merged, settings: Settings) -> list[Problem]:
    """New weeks that share no week with the stored ones can only be judged by their size."""

    def is_apart(name: str) -> bool:
        new, kept = (merged.frame[name][rows] for rows in (merged.arrived[name], ~merged.is_delivered[name]))
        new, kept = new[new > 0], kept[kept > 0]
        is_outside = new.min() > kept.max() or new.max() < kept.min()
        factor = new.median() / kept.median()
        return len(new) >= 4 and len(kept) >= FEWEST_PEERS and is_outside and max(factor, 1 / factor) >= OTHER_SIZE

    kpi = settings.data.kpi
    if merged.is_delivered[kpi].all() or not (
        is_apart(kpi) and (channels := list(filter(is_apart, settings.data.paid)))
    ):
        return []
    found = f"it and {listed(map(repr, channels))} are of another size in every new week, as another business's are"
    return [Problem(f"column {kpi!r}", found, REPLACE + _if_real("kpi"))]


def _stray_values(
    values: pd.Series, is_new: pd.Series, role: str, settings: Settings, stored_spend: pd.Series
) -> tuple[str, str] | None:
    """What was found, and the remedy."""
    is_first_load = (~is_new).sum() < FEWEST_PEERS
    if role == "kpi" and not ((values % 1 == 0).all() and values.median() < SMALL_COUNT):
        zeros = values.index[values.eq(0)[::-1].cummin()[::-1]]
        if len(zeros) and is_new[zeros[0]] and not _zero_a_year_before(values, zeros[0]):
            found = f"0 in week {listed(zeros)} is unlike its history"
            return found, f"If the KPI is not known yet, leave it blank. {ACCEPT}"
        strays = _stray_kpi(values, is_new, is_first_load, settings)
    elif is_first_load:
        strays = _far_above_the_rest(values)
    else:
        strays = _far_from_the_stored(values, is_new, role, settings, stored_spend)
    if not len(strays):
        return None
    rest = values.drop(strays)
    found = (
        f"{listed(map(amount, values[strays]), 3)} in week {listed(strays)} is unlike its history, which runs from "
        f"{amount(rest.min())} to {amount(rest.max())} over {count(len(rest), 'week')}"
    )
    return found, ACCEPT


def _same_season(weeks: pd.Index, week: pd.Timestamp) -> np.ndarray:
    """The weeks around this one's date in other years."""
    days = np.abs((weeks - week).days.to_numpy())
    return (days > 300) & (np.abs((days + 182) % 365 - 182) <= SEASON_DAYS)


def _zero_a_year_before(values: pd.Series, week: pd.Timestamp) -> bool:
    """As for a business that shuts over Christmas, or often sells nothing."""
    earlier = values[values.index < week]
    return bool((earlier[_same_season(earlier.index, week)] == 0).any() or (earlier == 0).mean() > 0.1)


def _stray_kpi(values: pd.Series, is_new: pd.Series, is_first_load: bool, settings: Settings) -> pd.Index:
    """A peak or a trough is judged against its neighbours and its season: December's record does not excuse March."""
    median = values.abs().median()
    is_plausible = values.abs().between(median / WIDE.usual, median * WIDE.usual)
    peers = values[is_plausible if is_first_load else ~is_new]
    low, high = peers.abs().quantile([0.25, 0.75])
    strays = []
    for week, value in values[is_new & ((values.abs() > 2 * low) | (values < high / 2))].items():
        others = peers[peers.index != week]
        distance = np.abs((others.index - week).days.to_numpy())
        usual = others.iloc[np.argsort(distance)[:ALWAYS_ON]].abs().median()
        if usual / NEW_WEEK.usual <= value <= usual * NEW_WEEK.usual or not usual > 0:
            continue
        seasons = values[_same_season(values.index, week)]
        precedents = pd.concat([others[distance <= NEARBY_DAYS], seasons, others.quantile([0.05, 0.95])])
        above = BLACK_FRIDAY if _holds_black_friday(week, settings) else NEW_WEEK
        below = WIDE if is_first_load else NEW_WEEK
        is_peak = abs(value) > above.ceiling(usual, precedents.abs().max())
        is_trough = precedents.min() > 0 and value < below.floor(usual, precedents.min())
        # A past week of zero or less is a closure or a refund. A slip leaves a small number.
        if is_peak or (is_trough and (value > 0 or not is_first_load)):
            strays.append(week)
    return pd.DatetimeIndex(strays)


def _holds_black_friday(week: pd.Timestamp, settings: Settings) -> bool:
    """Or Cyber Monday."""
    first_day = first_days(pd.DatetimeIndex([week]), settings)[0]
    november = pd.Timestamp(first_day.year, 11, 1)
    friday = november + pd.Timedelta(days=(3 - november.weekday()) % 7 + 22)  # after the fourth Thursday
    return -3 <= (friday - first_day).days <= 6


def _far_above_the_rest(values: pd.Series) -> pd.Index:
    sizes = np.abs(values.to_numpy())
    ranked = np.sort(sizes[sizes > 0])[::-1]
    for slips in range(min(MOST_SLIPS, max(1, len(ranked) // FEWEST_PEERS)), 0, -1):
        rest = ranked[slips:]
        margin = FIRST_LOAD if len(rest) >= FEWEST_PEERS else FEW_FLIGHTS
        if len(rest) > 1 and ranked[slips - 1] > margin.ceiling(np.median(rest), rest.max()):
            return values.index[sizes > rest.max()]
    return values.index[:0]


def _far_from_the_stored(
    values: pd.Series, is_new: pd.Series, role: str, settings: Settings, stored_spend: pd.Series
) -> pd.Index:
    """`stored_spend` is the weekly total of all channels, which gives the scale that a small channel lacks."""
    new, past = values[is_new], values[~is_new]
    past = past[(past != 0).cummax()]  # since it started
    active, negligible = past[past != 0].abs(), 0.0
    if role == "paid" and len(totals := stored_spend[stored_spend > 0]):
        usual_total = totals.tail(ALWAYS_ON).median()
        negligible = NEGLIGIBLE_SHARE * usual_total
        if len(active) < MIN_CONSECUTIVE_WEEKS and (active < negligible).all():  # a launch, perhaps after a trial
            return new.index[new > WIDE.ceiling(usual_total, totals.max())]
    if past.empty:
        return past.index
    usual = active.tail(ALWAYS_ON).median()
    margin = NEW_WEEK if len(active) >= FEWEST_PEERS and role != "kpi" else WIDE
    is_stray = new.abs() > max(margin.usual * usual, negligible)
    for week in new.index[is_stray]:
        week_margin = WIDE if _holds_black_friday(week, settings) else margin
        is_stray[week] = abs(new[week]) > _get_ceiling(active, usual, week, week_margin)
    if len(past) >= ALWAYS_ON and (past.min() > usual / 2 if role in ("context", "kpi") else _is_steady(past)):
        is_stray |= new < WIDE.floor(usual, past.min())
    return new.index[is_stray]


def _get_ceiling(active: pd.Series, usual: float, week: pd.Timestamp, margin: Margin) -> float:
    """The largest plausible value in `week`, given the stored non-zero values of its season and of recent weeks."""
    is_nearby = np.abs((active.index - week).days.to_numpy()) <= NEARBY_DAYS
    record = active[is_nearby | _same_season(active.index, week)].to_numpy().max(initial=active.quantile(0.95))
    latest = active[active.index < week].tail(MOMENTUM_WEEKS).to_numpy().max(initial=0)
    # A rise beyond the margin that has been accepted is the new usual level.
    growth = NEW_WEEK.usual if latest > NEW_WEEK.usual * usual else MOMENTUM
    return max(margin.ceiling(usual, record), growth * latest)

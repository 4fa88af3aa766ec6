"""Compare a delivery's past weeks with the stored ones, and say what has happened to them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixplan.history import ALWAYS_ON, BLANK_LEVEL
from mixplan.ingest.merge import Merged
from mixplan.schemas.problems import ACCEPT, REPLACE, Problem
from mixplan.schemas.settings import Settings
from mixplan.words import amount, count, listed, rounded

FEWEST_WEEKS = 8  # of overlap, to judge a column by its course
MOST_WEEKS_MOVED = 4
FEWEST_LOST_LEVELS = 3  # weeks of a text column; fewer are a correction, unless they are all of its events
MOSTLY = 0.9
STILL_ALIKE = 0.5  # the least rank correlation of a restated column with what is stored
RESCALED = 1.5  # a factor on many past weeks that late data do not explain
OTHER_UNITS = 10  # a factor that is telling even in a few weeks
SAME_FACTOR = 1.01  # between the quartiles of the weeks' factors, if one rate was applied to all
RATE = 1.05  # the least such rate that matters: an exchange rate, a tax, a new base year
UNRELATED = 0.2  # a share by which two businesses' weeks differ, and a restated week seldom does


@dataclass(frozen=True)
class Finding:
    column: str
    found: str
    splices: bool  # whether stored weeks that were not delivered can no longer stand beside the new ones


def review_restatements(merged: Merged, settings: Settings) -> tuple[list[Problem], list[Problem]]:
    """Holds that `--accept-data` lifts, and seams, which it does not."""
    is_restated = (merged.arrived & merged.before.notna()).any()
    text_holds = [
        Problem(f"column {name!r}", found, ACCEPT)
        for name in merged.frame.select_dtypes(exclude=float)
        if (found := _describe_lost_levels(merged, name, settings))
    ]
    if not is_restated.any():
        return text_holds, []
    names = [name for name in merged.frame.select_dtypes(float) if merged.before[name].dtype == float]
    pairs = {name: _overlap(merged, name) for name in names}
    pairs = {name: pair for name, pair in pairs.items() if len(pair)}
    kpi = settings.data.kpi
    if kpi in pairs and (weeks := _weeks_moved(merged, kpi)):
        findings = [_moved(merged, kpi, weeks)]
    elif _is_another_business(pairs, settings):
        findings = [Finding(kpi, "it and the spend are unlike the stored weeks, as another business's would be", True)]
    else:
        findings = [finding for name in pairs if (finding := _finding(merged, name, pairs[name]))]

    holds, seams = text_holds, []
    for finding in findings:
        kept = merged.before[finding.column][~merged.is_delivered[finding.column]].fillna(0)
        if finding.splices and kept.any():
            found = f"{finding.found}. It cannot be joined to the {count(len(kept), 'stored week')} that it lacks"
            seams.append(Problem(f"column {finding.column!r}", found, REPLACE))
        else:
            holds.append(Problem(f"column {finding.column!r}", finding.found, ACCEPT))
    return holds, seams


def _describe_lost_levels(merged: Merged, name: str, settings: Settings) -> str | None:
    """How a text column has lost its levels, if it has. Weeks without a KPI are plans, which may change freely."""
    kpi = settings.data.kpi
    stored = merged.before[name][merged.before[kpi].notna()].dropna()
    delivered = merged.frame[name][merged.is_delivered[name] & merged.frame[kpi].notna()].dropna()
    if stored.nunique() < 2:
        return None
    old = stored[stored.index.isin(delivered.index)]
    new = delivered[old.index]
    # Renaming levels one for one changes no result, unless undelivered weeks keep the old names.
    if len(old) == len(stored) and old.nunique() == new.nunique() == len({*zip(old, new, strict=True)}):
        return None
    is_event = stored != stored.mode()[0]
    events = old[is_event[old.index]]
    lost = events[events != new[events.index]]
    if len(lost) > len(events) / 2 and len(lost) >= min(FEWEST_LOST_LEVELS, is_event.sum()):
        return (
            f"{count(len(lost), 'past week')} ({listed(lost.index, 3)}) had {listed(map(repr, lost.unique()), 3)}, "
            f"and now have {listed(map(repr, new[lost.index].unique()), 3)}"
        )
    blank = delivered.index[delivered == BLANK_LEVEL]
    if len(blank) and len(stored) >= ALWAYS_ON and (stored != BLANK_LEVEL).all():
        return f"blank in week {listed(blank, 3)}, although every stored week has a level"
    return None


def _overlap(merged: Merged, name: str) -> pd.DataFrame:
    """old and new, in the weeks that were both stored and delivered and are not zero in both."""
    pair = pd.DataFrame({"old": merged.before[name], "new": merged.frame[name]})[merged.is_delivered[name]]
    pair = pair.replace([np.inf, -np.inf], np.nan).dropna()
    return pair[pair.ne(0).any(axis=1)]


def _share_equal(first: pd.Series, second: pd.Series) -> float:
    """Of the weeks in which both are known and either is not zero."""
    telling = first.notna() & second.notna() & (first.ne(0) | second.ne(0))
    if first[telling].nunique() < 3:
        return 0.0
    return float(np.isclose(first[telling], second[telling], rtol=1e-3).mean())


def _weeks_moved(merged: Merged, name: str) -> int:
    """How many weeks later than stored the same values are now labelled, or zero."""
    new, old = merged.frame[name].where(merged.is_delivered[name]), merged.before[name]
    if _share_equal(new, old) > 1 - MOSTLY:
        return 0
    moves = range(-MOST_WEEKS_MOVED, MOST_WEEKS_MOVED + 1)
    return next((weeks for weeks in moves if _share_equal(new, old.shift(weeks)) >= MOSTLY), 0)


def _moved(merged: Merged, name: str, weeks: int) -> Finding:
    """Also drops the few stored weeks that moving the whole history has left behind as copies."""
    left_behind = merged.frame.index[~merged.is_delivered[name] & merged.before[name].notna()]
    if len(left_behind) <= abs(weeks):
        merged.drop_weeks(left_behind)
    return Finding(name, _moved_in_words(weeks), splices=True)


def _moved_in_words(weeks: int) -> str:
    return f"it has the stored values, but labelled {count(abs(weeks), 'week')} {'later' if weeks > 0 else 'earlier'}"


def _is_another_business(pairs: dict[str, pd.DataFrame], settings: Settings) -> bool:
    def is_unrelated(pair: pd.DataFrame, by: float) -> bool:
        differs = ~np.isclose(pair["new"], pair["old"], rtol=by)
        return len(pair) >= FEWEST_WEEKS // 2 and differs.mean() > 0.5 and _one_factor(pair) is None

    channels = [pairs[name] for name in settings.data.paid if name in pairs]
    unrelated = [pair for pair in channels if is_unrelated(pair, UNRELATED)]
    kpi = pairs.get(settings.data.kpi)
    # Any two businesses' KPI can be of one size, so a small difference there is enough.
    return kpi is not None and is_unrelated(kpi, UNRELATED / 10) and len(unrelated) > len(channels) / 2


def _one_factor(pair: pd.DataFrame) -> float | None:
    """The factor by which all of the weeks were multiplied, if there is one."""
    factors = (pair["new"] / pair["old"])[pair["old"] != 0]
    low, middle, high = factors.quantile([0.25, 0.5, 0.75])
    return middle if len(factors) > 1 and low > 0 and high <= low * SAME_FACTOR else None


def _finding(merged: Merged, name: str, pair: pd.DataFrame) -> Finding | None:
    changed = pair[~np.isclose(pair["new"], pair["old"], rtol=1e-3)]
    if changed.empty:
        return None
    if len(changed) >= FEWEST_WEEKS and len(changed) > len(pair) / 2 and (disorder := _disorder(merged, name, pair)):
        return Finding(name, disorder, splices=True)
    restated = changed[changed["old"] != 0]
    factor = abs((restated["new"] / restated["old"]).median())
    size = max(factor, 1 / factor) if factor else np.inf
    # One or two corrected cells are judged as values, like those of a new week.
    is_whole = len(restated) == merged.before[name].fillna(0).ne(0).sum()
    is_rescaled = (size >= OTHER_UNITS and (len(restated) > 2 or is_whole)) or (
        size >= RESCALED and (len(restated) >= FEWEST_WEEKS or (len(restated) > 2 and _one_factor(pair) is not None))
    )
    is_converted = (
        size >= RATE and len(restated) >= FEWEST_WEEKS and _one_factor(pair) and not merged.is_delivered[name].all()
    )
    if not (is_rescaled or is_converted):
        return None
    how = "zero" if not factor else f"about {rounded(size)} times {'larger' if factor > 1 else 'smaller'}"
    found = (
        f"{count(len(restated), 'past week')} ({listed(restated.index, 3)}) are now {how}, and add up to "
        f"{amount(restated['new'].sum())} in place of {amount(restated['old'].sum())}"
    )
    return Finding(
        name,
        found,
        splices=bool(factor and len(changed) > len(pair) / 2 and (is_rescaled or len(changed) >= ALWAYS_ON)),
    )


def _disorder(merged: Merged, name: str, pair: pd.DataFrame) -> str | None:
    """Why a column whose past has mostly changed has lost its course, if it has."""
    if weeks := _weeks_moved(merged, name):
        return _moved_in_words(weeks)
    for other in merged.before.select_dtypes(float).columns.drop(name):
        if _share_equal(pair["new"], merged.before[other][pair.index]) >= MOSTLY:
            return f"it now holds the stored values of {other!r}, as after swapping two columns"
    if (pair.nunique() < 2).any() or pair.corr("spearman").iloc[0, 1] >= STILL_ALIKE:
        return None
    is_reordered = np.allclose(np.sort(pair["old"]), np.sort(pair["new"]))
    cause = ": they are the same values in another order, as after sorting this column alone" if is_reordered else ""
    return f"its past weeks no longer resemble the stored ones{cause}"

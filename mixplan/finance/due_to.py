"""Why the KPI of one period differs from that of another. The parts add up to the change that was observed.

A channel's contribution is what it would bring at today's effectiveness and prices, times a factor for how well it
worked. Between two periods, each of the two changes is weighted by the mean of the other:

    spending = (standard - standard before) x mean factor        working = (factor - factor before) x mean standard
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from mixplan.finance.sums import DRAWS, Sums
from mixplan.history import WEEK, History
from mixplan.model import equation
from mixplan.model.baseline.terms import LEVEL_RANGE
from mixplan.model.fitted import Model
from mixplan.model.inputs import Inputs
from mixplan.model.threads import side_by_side
from mixplan.periods import PERIOD_TYPES, period_of, read_period, year_earlier
from mixplan.schemas.problems import InputError

RECENT = {"month": 3, "quarter": 4, "year": 5}  # whole periods that a run explains


class Comparison(NamedTuple):
    period: str
    against: str


def recent_comparisons(history: History) -> list[Comparison]:
    """The latest whole periods against a year earlier, and the last of each type against the one before it."""
    known = history.weeks[~np.isnan(history.kpi)]
    comparisons = []
    for period_type in PERIOD_TYPES:
        around = pd.date_range(known[0] - WEEK, known[-1] + WEEK, freq=WEEK)
        names = period_of(around, period_type, history.settings.data.fiscal_year_start)
        whole = sorted(set(names.tolist()) - set(names[~around.isin(known)]))
        pairs = [(name, year_earlier(name)) for name in whole[-RECENT[period_type] :]]
        comparisons += [Comparison(name, other) for name, other in pairs if other in whole]
        if len(whole) > 1:
            comparisons.append(Comparison(whole[-1], whole[-2]))
    return list(dict.fromkeys(comparisons))


def asked_comparison(history: History, period: str | int, against: str | int | None) -> Comparison:
    fiscal_year_start = history.settings.data.fiscal_year_start
    name = read_period(period, fiscal_year_start)
    comparison = Comparison(name, year_earlier(name) if against is None else read_period(against, fiscal_year_start))
    if comparison.period == comparison.against:
        raise InputError(f"{name} is compared with itself. Name another period.")
    return comparison


def explained(models: Iterable[Model], period: str | int, against: str | int | None) -> pd.DataFrame:
    """For one market or the sum of several. A market that lacks one of the two periods had no KPI in it."""
    total, weeks, markets = None, np.zeros(2), 0
    for model in models:
        comparison = asked_comparison(model.history, period, against)
        weeks += [_weeks_of(model.history, name).sum() for name in comparison]
        changes, markets = due_to(model, [comparison]), markets + 1
        total = Sums.total([total, changes]) if total else changes
    if not (total and weeks.all()):
        raise InputError(f"The data have no week of {comparison[int(weeks.argmin())]}.")
    return due_to_table(total, markets)


def due_to(model: Model, comparisons: Sequence[Comparison]) -> Sums:
    """By period, against, kind, component and part. The draws are of `kpi_change`."""
    history = model.history
    names = list(dict.fromkeys(name for comparison in comparisons for name in comparison))
    weeks = np.array([_weeks_of(history, name) for name in names], float)  # [period, week]
    later, earlier = (np.array([names.index(name) for name in side]) for side in zip(*comparisons, strict=True))
    difference, parts = weeks[later] - weeks[earlier], {}
    counts = weeks.sum(1, keepdims=True)
    # Each part is [comparison, draw] after a first column, which is the mean over more draws than are kept.
    weights = np.vstack([model.baseline.mean, model.baseline.weights[:DRAWS]]).T
    components = model.baseline_terms()
    trend = components["baseline", "trend"] @ model.baseline.mean
    trend = (trend / (trend[history.fitted].mean() or 1)).clip(*LEVEL_RANGE)
    for (kind, name), terms in components.items():
        if name == "trend" and kind == "baseline":
            level = (weeks[later] + weeks[earlier]) / (counts[later] + counts[earlier]).clip(1) @ terms @ weights
            parts[kind, "number of weeks", ""] = (counts[later] - counts[earlier]) * level
            parts[kind, name, ""] = difference @ terms @ weights - parts[kind, "number of weeks", ""]
        elif terms.any():
            parts[kind, name, ""] = difference @ terms @ weights
        if kind == "context" and terms.any():
            # The model adds context to the trend, but it may as well scale with it. Half of the draws say so.
            parts[kind, name, ""][:, 1::2] = difference * trend @ terms @ weights[:, 1::2]
    for line, name in enumerate(history.settings.media):
        actual, standard = side_by_side(partial(_by_period, model, line, weeks=weeks), (model.inputs, _standard(model)))
        has_run = standard[:, [0]] > 0
        factor = np.divide(actual, standard, out=np.zeros_like(actual), where=standard > 0)
        working = (factor[later] - factor[earlier]) * (standard[later] + standard[earlier]) / 2
        working *= has_run[later] & has_run[earlier]
        kind = "paid" if name in history.paid else "organic"
        for part, change in (("spending", actual[later] - actual[earlier] - working), ("working", working)):
            parts[kind, name, part] = np.column_stack([change.mean(1), change[:, : weights.shape[1] - 1]])
    observed = difference @ np.nan_to_num(history.kpi)
    parts["unexplained", "unexplained", ""] = observed[:, None] - sum(parts.values())

    keys = [(*comparison, *part) for comparison in comparisons for part in parts]
    changes = np.stack([*parts.values()], 1).reshape(len(keys), -1)
    columns = ["period", "against", "kind", "component", "part"]
    is_last = np.array([kind == "unexplained" for _, _, kind, _, _ in keys], float)
    return Sums.of(pd.DataFrame(keys, columns=columns), changes[:, 1:], kpi_change=changes[:, 0], markets=is_last)


def due_to_table(changes: Sums, markets: int = 1) -> pd.DataFrame:
    """Of the comparisons that all of so many markets have."""
    rows = changes.interval("kpi_change")
    is_whole = rows.groupby(["period", "against"])["markets"].transform("sum") == markets
    return rows[is_whole].drop(columns="markets").reset_index(drop=True)


def _weeks_of(history: History, period: str) -> np.ndarray:
    """[week]: those of the period whose KPI is known."""
    fiscal_year_start = history.settings.data.fiscal_year_start
    names = np.array([period_of(history.weeks, period_type, fiscal_year_start) for period_type in PERIOD_TYPES])
    return (names == period).any(0) & ~np.isnan(history.kpi)


def _standard(model: Model) -> Inputs:
    """With every week at today's effectiveness, prices and frequency."""
    inputs, paid = model.inputs, len(model.history.paid)
    exposure = torch.cat([(inputs.spend / inputs.unit_cost)[:paid], inputs.exposure[paid:]])
    return replace(inputs.as_if_today(), exposure=exposure, frequency=inputs.usual_frequency)


def _by_period(model: Model, line: int, inputs: Inputs, weeks: np.ndarray) -> np.ndarray:
    """[period, draw]: a line's contribution."""
    inputs, is_needed = inputs.select([line]), weeks.sum(0) >= min(weeks.max(), 1)
    inputs, in_period = inputs.only(is_needed), torch.tensor(weeks[:, is_needed].T)
    batches = equation.in_batches(model.media.select([line]), inputs)
    return torch.cat([equation.contributions(batch, inputs)[0].double() @ in_period for batch in batches]).T.numpy()

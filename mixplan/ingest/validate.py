"""Whether one market's weeks can be modelled, and what a reader of the results should know about them."""

import pandas as pd

from mixplan.history import MAX_WEEKS, MIN_WEEKS, WEEK, YEAR, History, excluded, overlap
from mixplan.ingest.spend.exposure import name_exposure_keys
from mixplan.ingest.spend.reach import reach_problems
from mixplan.ingest.spend.totals import parts_of
from mixplan.schemas.observations import cell_problems
from mixplan.schemas.problems import Problem
from mixplan.words import amount, count, listed

MAX_LEVELS = 60
WEEKS_PER_CHANNEL = 10


def problems_of(history: History) -> list[Problem]:
    """Root causes first. A file that is too short or too long is not searched for smaller faults."""
    problems = _wrong_length(history) or _missing_weeks(history) + _bad_cells(history)
    problems = problems or _nothing_to_learn(history) + _totals(history) + reach_problems(history) + _unknown_levels(
        history
    ) + _experiment_problems(history)
    return [problem.in_market(history.market) for problem in problems]


def _wrong_length(history: History) -> list[Problem]:
    weeks = int(history.fitted.sum()) if len(history.frame) else 0
    if weeks >= MIN_WEEKS and len(history.frame) <= MAX_WEEKS:
        return []
    remedy = f"The model needs {MIN_WEEKS} to {MAX_WEEKS:,} weeks, as one row a week or a day; two years is better."
    return [Problem(f"column {history.settings.data.kpi!r}", f"{count(weeks, 'week')} to fit", remedy)]


def _missing_weeks(history: History) -> list[Problem]:
    missing = pd.date_range(history.weeks[0], history.weeks[-1], freq=WEEK).difference(history.weeks)
    remedy = "Add it, or set `data.start` to a later date."
    return [Problem(f"week {listed(missing)}", "missing", remedy)] if len(missing) else []


def _bad_cells(history: History) -> list[Problem]:
    return cell_problems(history.frame, history.settings, excluded(history.weeks, history.settings))


def _totals(history: History) -> list[Problem]:
    spend, remedy = history.frame[history.paid], "Remove it from `data.paid`."
    return [
        Problem(f"column {name!r}", f"it is a total of {listed(parts)}, whose spend would count twice", remedy)
        for name in history.paid
        if (parts := parts_of(name, spend))
    ]


def _unknown_levels(history: History) -> list[Problem]:
    problems = []
    for name, level in history.settings.model.reference_levels.items():
        column, where = history.frame[name].dropna(), f"model.reference_levels.{name}"
        if column.dtype == float and isinstance(level, str):
            problems.append(Problem(where, f"{level!r} is text, and the column holds numbers", "Give a number."))
        elif column.dtype != float and not history.stated_level(name):
            problems.append(Problem(where, f"the column is never {level!r}", f"Give one of {listed(column.unique())}."))
    return problems


def _nothing_to_learn(history: History) -> list[Problem]:
    data, frame = history.settings.data, history.frame[history.fitted]
    problems = []
    if frame[data.kpi].nunique() < 2:
        problems.append(Problem(f"column {data.kpi!r}", "the same in every week", "Choose the column to explain."))
    if not frame[history.paid].any(axis=None):
        problems.append(Problem("data.paid", "no spend in any fitted week", "Choose the columns of spend."))
    for name in history.paid:
        exposure = history.settings.channel(name).modelled
        if exposure and frame[name].any() != frame[exposure].any():
            found = f"one of it and its exposure {exposure!r} is always zero"
            keys = name_exposure_keys(history.settings.channel(name))
            problems.append(Problem(f"column {name!r}", found, f"Fill it in, or remove {keys}."))
    for name in frame.select_dtypes(exclude=float):
        if (levels := frame[name].nunique()) > min(MAX_LEVELS, len(frame) / 2):
            found = f"{levels} different texts, such as {frame[name].iloc[0]!r}"
            problems.append(Problem(f"column {name!r}", found, "Give numbers or a few levels, or leave it out."))
    return problems


def _experiment_problems(history: History) -> list[Problem]:
    problems = []
    for test in history.experiments:
        where = f"the experiment on {listed(map(repr, test.channels))} from {test.start}"
        spend, last = history.frame[list(test.channels)].sum(axis=1), test.measured_until or test.end
        recorded = spend @ overlap(history.weeks, history.settings, test.start, test.end)
        is_alone = history.markets == 1 or len(test.markets) == 1  # or else other markets have the rest of the money
        if round(7 * overlap(history.weeks, history.settings, test.start, last).sum()) <= (last - test.start).days:
            problems.append(Problem(where, "it lies outside the data's weeks", "Correct its dates, or add it later."))
        elif is_alone and (test.spend_change > 1.01 * recorded or not spend.any()):
            found = (
                f"it changes spend by {amount(test.spend_change)}, but the data holds {amount(recorded)} in those days"
            )
            problems.append(Problem(where, found, "The data must include the test's spend."))
    return problems


def problems_of_shared_tests(valid: list[History], markets: set[str]) -> list[Problem]:
    """A test in several markets is one measurement, so it needs all of them, and all of its money."""
    problems = []
    for test in valid[0].settings.experiments if valid else ():
        inside = [history for history in valid if test in history.experiments]
        if len(test.markets or markets) < 2 or not inside:
            continue
        where = f"the experiment on {listed(map(repr, test.channels))} from {test.start}"
        recorded = sum(
            history.frame[list(test.channels)].sum(axis=1)
            @ overlap(history.weeks, history.settings, test.start, test.end)
            for history in inside
        )
        if lacking := sorted(set(test.markets or markets) - {history.market for history in inside}):
            fault = Problem(
                where, f"it also ran in {listed(lacking)}, whose data were not accepted", "Put those right."
            )
        elif test.spend_change > 1.01 * recorded:
            found = f"it adds {amount(test.spend_change)}, but its markets hold {amount(recorded)} in those days"
            fault = Problem(where, found, "The data must include the test's spend.")
        else:
            continue
        problems += [fault.in_market(history.market) for history in inside]
    return problems


def warnings_of(history: History) -> list[str]:
    settings, frame = history.settings, history.frame[history.fitted]
    data, weeks, channels = settings.data, len(frame), len(settings.media)
    active = (frame[settings.media] > 0).sum()
    warnings = []
    if settings.model.exclude:
        left_out = history.weeks[excluded(history.weeks, settings)]
        warnings.append(f"`model.exclude` leaves out {count(len(left_out), 'week')}: {listed(left_out) or 'none'}.")
    if weeks < 2 * YEAR:
        warnings.append(f"Thin data: {weeks} weeks. Under two years, season and media are hard to tell apart.")
    if weeks < WEEKS_PER_CHANNEL * channels:
        warnings.append(f"Thin data: {weeks} weeks for {channels} channels. Expect wide intervals.")
    if len(brief := active.index[active.between(1, 9)]):
        warnings.append(f"Thin data: {listed(brief)} ran in under ten weeks.")
    if len(unused := active.index[active == 0].difference(history.newcomers)):
        warnings.append(f"{listed(unused)} never ran, so there is no effect to estimate.")
    if constant := [name for name in history.settings.context if frame[name].nunique() < 2]:
        warnings.append(f"{listed(constant)} is constant, and is dropped.")
    if len(ahead := history.weeks[history.frame[data.kpi].isna()[::-1].cummin()[::-1]]):
        warnings.append(f"Week {listed(ahead)} has no KPI yet. It is not fitted, but its spend carries into the plan.")
    if isinstance(data.country, dict) and history.market not in data.country:
        warnings.append("`data.country` does not name this market, so no public holidays are modelled.")
    if data.country_of(history.market) in ("GB", "UK", "GBR"):
        warnings.append("The holidays that all of GB shares lack Easter Monday. GB-ENG, -SCT, -WLS and -NIR are whole.")
    return warnings

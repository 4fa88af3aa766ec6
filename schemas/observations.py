"""What Pandera requires of the input: one market's typed weeks, with a column for each role."""

import numpy as np
import pandas as pd
import pandera.pandas as pa

from mixplan.schemas.problems import Problem
from mixplan.schemas.settings import MAX_CARRIED_WEEKS, Settings

LARGEST = 1e15
SHOWN_WEEKS = 6
REMEDIES = {
    "blank": "Type the value.",
    "blank context": "Type the value, with 0 for none. Only a level such as an index or a price is carried forward, "
    f"and for at most {MAX_CARRIED_WEEKS} weeks.",
    "blank spend": 'Type the amount, or set `data.blank_spend = "zero"` if blank means none, or a later `data.start`.',
    "blank KPI": "Type the value, or list the week in `model.exclude`.",
    "negative": "Book a refund against the weeks that it belongs to.",
    "not positive": "Give a number above zero.",
    "infinite or too large": "Type the real value.",
}


def observation_schema(settings: Settings, has_kpi: pd.Series, excluded: np.ndarray) -> pa.DataFrameSchema:
    """Weeks after the last KPI need only their spend."""
    with_kpi = has_kpi[::-1].cummax()[::-1]

    def given(fault: str, needed: pd.Series | bool) -> pa.Check:
        return pa.Check(lambda cells: cells.notna() | ~np.asarray(needed), error=fault, ignore_na=False)

    finite = pa.Check(lambda cells: cells.dtype != float or cells.abs() < LARGEST, error="infinite or too large")
    no_refund = pa.Check.ge(0, error="negative")
    checks = {
        "kpi": [given("blank KPI", with_kpi & ~excluded)],
        "paid": [given("blank spend", True), no_refund],
        "organic": [given("blank spend", with_kpi), no_refund],
        "exposure": [given("blank spend", with_kpi), no_refund],
        "frequency": [],  # which is judged beside its reach
        "context": [given("blank context", with_kpi & ~excluded)],
        "value": [given("blank", with_kpi & ~excluded), no_refund],
        "population": [given("blank", with_kpi), pa.Check.gt(0, error="not positive")],
    }
    columns = {name: pa.Column(checks=[finite, *checks[role]], nullable=True) for name, role in settings.roles}
    return pa.DataFrameSchema(columns)


def cell_problems(frame: pd.DataFrame, settings: Settings, excluded: np.ndarray) -> list[Problem]:
    """Every failure at once, each with its column, weeks, values and remedy."""
    try:
        observation_schema(settings, frame[settings.data.kpi].notna(), excluded).validate(frame, lazy=True)
    except pa.errors.SchemaErrors as errors:
        return [_problem(error, frame) for error in errors.schema_errors]
    return []


def _problem(error: pa.errors.SchemaError, frame: pd.DataFrame) -> Problem:
    name, fault = error.schema.name, error.check.error
    cells = frame[name][~error.check_output.reindex(frame.index, fill_value=True)]
    shown = [f"{week:%Y-%m-%d}" + ("" if pd.isna(value) else f" ({value:.10g})") for week, value in cells.items()]
    more = f" and {len(shown) - SHOWN_WEEKS} more" if len(shown) > SHOWN_WEEKS else ""
    found = f"{'blank' if 'blank' in fault else fault} in week {', '.join(shown[:SHOWN_WEEKS])}{more}"
    return Problem(f"column {name!r}", found, REMEDIES[fault])

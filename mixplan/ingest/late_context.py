"""Context that is published monthly, or some weeks late, keeps its last value until the next one."""

import numpy as np
import pandas as pd

from mixplan.schemas.settings import MAX_CARRIED_WEEKS, Settings
from mixplan.words import count

MONTH = (4, 5)  # weeks between monthly values
MOSTLY = 0.75
SLOW = 0.1  # of its size
STEP_OF_A_COURSE = 0.8  # standard deviations; values that have nothing to do with each other are 1.1 apart


def carry_forward(frame: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, list[str]]:
    """Weeks after the last KPI stay blank, since a forecast makes its own assumptions for them."""
    has_kpi = frame[settings.data.kpi].notna()
    needed = has_kpi[::-1].cummax()[::-1]
    frame, notes = frame.copy(), []
    for name in frame[settings.context].select_dtypes(float):
        column = frame[name][needed]
        filled = carried(column)
        if weeks := int(filled.count() - column.count()):
            frame.loc[needed, name] = filled
            notes.append(
                f"{name!r} is blank in {count(weeks, 'week')}, into which its last value is carried forward "
                f"(for at most {MAX_CARRIED_WEEKS} weeks)."
            )
    return frame, notes


def _moves_slowly(values: pd.Series) -> bool:
    """Each value is near the last, as an index's or a temperature's is, and one week's discount a month is not."""
    step = values.diff().abs().mean()
    return bool(step < SLOW * values.abs().mean() or step < values.std() * STEP_OF_A_COURSE)


def carried(column: pd.Series) -> pd.Series:
    """Only a level, such as an index or a price, is carried. In a column of promotions, a blank may mean none."""
    given = np.flatnonzero(column.notna())
    values = column.dropna()
    if len(given) == len(column) or values.nunique() < 2 or set(values) == {0, 1} or (values == 0).mean() > 1 - MOSTLY:
        return column
    steps = np.diff(given)
    is_monthly = np.isin(steps, MONTH).mean() >= MOSTLY and _moves_slowly(values)
    if not (is_monthly or len(given) >= MOSTLY * (np.ptp(given) + 1)):
        return column
    filled = column.ffill(limit=MAX_CARRIED_WEEKS)
    # The first month's value may stand at its end.
    return filled.fillna(column.bfill().head(given[0])) if is_monthly and given[0] < max(MONTH) else filled

"""Each lift test beside what history alone says, and beside what the final model says."""

import numpy as np
import pandas as pd

from mixplan.model.bayesian.lift_tests import parts_of
from mixplan.model.fitted import HistoryAlone, Model, interval
from mixplan.schemas.settings import Experiment
from mixplan.words import day, listed, rounded

MISSED = 3.0  # standard errors between a test and the final model
SLIP_TOLERANCE = 1.15  # the factor by which a corrected lift may lie outside history's interval
UNKNOWN = HistoryAlone(np.nan, np.nan, np.nan, clashes=False)  # to a model of format 1
COLUMNS = [
    *("channel", "test_number", "first_day", "last_day", "spend_change", "lift", "standard_error"),
    *(f"{source}_lift{end}" for source in ("history", "fitted") for end in ("", "_low", "_high")),
    *("clashes", "message", "history_roi"),
]


def compare_tests(model: Model, models: list[Model]) -> pd.DataFrame:
    """A row for each test of a market and each of its channels. `models` share its fit, and may share its tests."""
    history, rows = model.history, []
    history_roi = dict(zip(history.paid, model.evidence.history_roi or (), strict=False))
    by_history = model.evidence.by_history or [UNKNOWN] * len(history.experiments)
    for number, (test, alone) in enumerate(zip(history.experiments, by_history, strict=True), 1):
        parts = parts_of(test, [each.history for each in models])
        modelled = np.sum(
            [part.modelled(models[part.region].media.select([part.channel])).numpy() for part in parts], 0
        )
        fitted = [float(value) for value in interval("lift", modelled).values()]
        missed = abs(modelled.mean() - test.lift) / test.standard_error
        names = listed(map(history.settings.cite_channel, test.channels))
        message = f"The test of {names} from {day(test.start)} measured {rounded(test.lift, signed=True)}"
        if alone.clashes:
            message += (
                f", but history alone says {rounded(alone.low, signed=True)} to {rounded(alone.high, signed=True)}. "
                f"The ROI's interval spans both accounts. {_likely_cause(test, alone)}"
            )
        elif missed > MISSED:
            message += (
                f", but the model says {rounded(fitted[0], signed=True)}, which is {missed:.0f} standard errors away. "
                "Another test or a stated ROI of this channel may contradict it, or its standard error is too small."
            )
        else:
            message += ", and history allows that."
        stated = (number, test.start, test.end, test.spend_change, test.lift, test.standard_error)
        found = (alone.lift, alone.low, alone.high, *fitted, alone.clashes or missed > MISSED, message)
        rows += [(channel, *stated, *found, history_roi.get(channel, np.nan)) for channel in test.channels]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"clashes": bool})


def _likely_cause(test: Experiment, alone: HistoryAlone) -> str:
    days = (test.end - test.start).days + 1
    slips = {
        "the lift was entered per week, and the spend in total": days / 7,
        "the spend was entered per week, and the lift in total": 7 / days,
        "the lift was entered per day, and the spend in total": days,
        "the spend was entered per day, and the lift in total": 1 / days,
        "the lift was entered in thousands": 1000,
        "the spend was entered in thousands": 1 / 1000,
    }
    least, most = sorted([abs(alone.low), abs(alone.high)])
    for slip, factor in slips.items():
        if least / SLIP_TOLERANCE <= abs(test.lift) * factor <= most * SLIP_TOLERANCE and test.lift * alone.lift > 0:
            return f"The two would agree if {slip}. Check that first."
    if abs(test.lift) < abs(alone.lift):
        return (
            "Either the spend follows demand, so that history flatters it and `follows_demand = true` is right, "
            "or the test counted only a part of the KPI or of the regions."
        )
    return "The test may have counted more than the KPI, or weeks after its end, which `measured_until` would state."

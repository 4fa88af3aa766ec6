"""Designed tests that have finished become lift tests of the model, with nothing typed."""

from dataclasses import replace

import pandas as pd

from mixplan.experiments.analysis import Analysis, analyse
from mixplan.experiments.panel import Panel
from mixplan.history import YEAR, History, first_days, overlap
from mixplan.schemas.problems import InputError
from mixplan.schemas.regional import StoredDesign
from mixplan.schemas.settings import Experiment, Settings
from mixplan.words import amount, day

SAME_KPI = (0.67, 1.5)  # the regional table's KPI over the model's, in the test's weeks
COLUMNS = [
    *("design", "channel", "treated", "first_day", "last_day", "measured_until", "spend_change", "detectable_lift"),
    *("test_status", "message", "measured_lift", "measured_lift_low", "measured_lift_high"),
]


def with_finished_tests(histories: list[History]) -> tuple[list[History], pd.DataFrame]:
    """Also gives a row for each design. A test that cannot be read waits, and stops no run."""
    settings, tests, rows = histories[0].settings, list[Experiment](), []
    for name, design in settings.designs.items():
        row: dict[str, object] = {
            "design": name,
            "channel": design.channel,
            "treated": ", ".join(design.treated),
            "market": design.market,
        }
        row |= {
            "first_day": design.start,
            "last_day": design.end,
            **design.model_dump(include=set(COLUMNS) - {"treated"}),
        }
        history = next((history for history in histories if design.market in (None, history.market)), None)
        if history is None:
            continue
        last_day = (first_days(history.weeks[history.fitted], settings)[-1] + pd.Timedelta(days=6)).date()
        if last_day < design.measured_until:
            status, until = "planned" if last_day < design.start else "running", day(design.measured_until)
            rows.append(
                row
                | {
                    "market": history.market,
                    "test_status": status,
                    "message": f"It is read once the data reach {until}.",
                }
            )
            continue
        try:
            test, found = _as_lift_test(design, replace(history, settings=_with_tests(settings, tests)))
        except InputError as error:
            rows.append(
                row
                | {
                    "market": history.market,
                    "test_status": "waiting",
                    "message": f"It is not in the model yet. {error}",
                }
            )
            continue
        tests.append(test)
        measured = {f"measured_lift{end}": getattr(found, f"lift{end}") for end in ("", "_low", "_high")}
        rows.append(
            row
            | measured
            | {
                "market": history.market,
                "test_status": "analysed",
                "message": " ".join(found.summary),
                "spend_change": test.spend_change,
            }
        )
    settings = _with_tests(settings, tests)
    return [replace(history, settings=settings) for history in histories], pd.DataFrame(
        rows, columns=["market", *COLUMNS]
    )


def _with_tests(settings: Settings, tests: list[Experiment]) -> Settings:
    return settings.model_copy(update={"experiments": (*settings.experiments, *tests)})


def _as_lift_test(design: StoredDesign, history: History) -> tuple[Experiment, Analysis]:
    settings = history.settings
    if settings.model.engine == "ridge":
        raise InputError("The Ridge engine cannot use lift tests.")
    if any(
        design.channel in test.channels and test.start <= design.end and design.start <= test.end
        for test in history.experiments
    ):
        raise InputError("Another test has that channel in the same days, and one would count twice.")
    panel = Panel.read(design.data)
    during = overlap(history.weeks, settings, design.start, design.end)
    recorded, planned = history.frame[design.channel] @ during, design.weekly_spend * during.sum()
    usual = history.frame[design.channel][history.weeks < pd.Timestamp(design.start)].tail(YEAR).max() * during.sum()
    if -design.spend_change > usual:
        raise InputError(f"It withholds {amount(-design.spend_change)}, which is more than the channel ever spends.")
    if panel.spend is None and abs(recorded - planned) > abs(design.spend_change) / 2:
        raise InputError(
            f"In its weeks {design.channel} spent {amount(recorded)}, and the design has {amount(planned)}. If the "
            "test ran, name a regional column of its spend in the design, or correct the amounts there."
        )
    stated = design.spend_change if panel.spend is None else None
    found = analyse(panel, panel.named(design.treated), design.start, design.measured_until, stated)
    if not found.spend_change / design.spend_change > 0.25 or found.spend_change > recorded:
        raise InputError(
            f"Spend in its regions changed by {amount(found.spend_change, True)}, so it did not run as designed."
        )
    measured = overlap(history.weeks, settings, design.start, design.measured_until)
    regional = panel.kpi.loc[str(design.start) : str(design.measured_until)].sum(axis=None)
    national = pd.Series(history.kpi).fillna(0) @ measured
    if not SAME_KPI[0] * national < regional < SAME_KPI[1] * national:
        raise InputError(
            f"Its regions' KPI adds up to {amount(regional)}, and the model's to {amount(national)}, so they differ."
        )
    values = {"lift": found.lift, "standard_error": found.standard_error, "spend_change": found.spend_change}
    values |= {
        "share": found.share * regional / national if regional < national else found.share,
        "exclude_weeks": True,
    }
    stored = design.model_dump(include={"channel", "start", "end", "measured_until", "market"})
    return Experiment.parse(stored | values, "its result"), found

"""Size a designed test on the project's latest model, and store it beside the settings."""

import re
from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import tomli_w

from mixplan.experiments.design import Design
from mixplan.history import first_days
from mixplan.project import Project
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.problems import ALL, InputError
from mixplan.schemas.regional import DESIGNS, RegionalSource, StoredDesign
from mixplan.schemas.source import written_place
from mixplan.warehouse import standing
from mixplan.warehouse.database import working_database
from mixplan.warehouse.models import ModelStore
from mixplan.words import day, listed
lazy from mixplan.experiments.sizing import size_test
lazy from mixplan.model.storage import load_model


def size_on_latest(project: Project, design: Design, channel: str | None, market: str | None) -> pd.DataFrame:
    with working_database(project) as database:
        if not (latest := standing.latest_models(database)):
            raise InputError("There is no accepted model yet. Start with `mixplan run`.")
        if (market := market or ALL) not in latest:
            raise InputError(
                f"Name the regions' market with `--market`{did_you_mean(market, latest)}: {listed(latest)}."
            )
        model = load_model(ModelStore(database).get(latest[market], market))
    first_day = first_days(model.history.next_weeks(1), project.settings)[0]
    return size_test(model, design, channel).assign(first_open_day=first_day)


def store(
    project: Project,
    name: str,
    design: Design,
    choice: pd.Series,
    source: RegionalSource,
    start: date,
    market: str | None,
) -> Path:
    folder, first_open = project.config.parent, choice["first_open_day"].date()
    path = folder / DESIGNS / f"{name}.toml"
    if not re.fullmatch(r"\w[\w -]{0,60}", name):
        raise InputError(
            f"A test's name becomes that of a file, so use letters, digits, spaces and dashes, not {name!r}."
        )
    if project.settings.model.engine == "ridge":
        raise InputError("The Ridge engine cannot learn from a test. Use the Bayesian engine, and run again.")
    if path.exists():
        raise InputError(f"{path} exists already. Give this test another name, or delete that file.")
    if start < first_open or (start - first_open).days % 7:
        raise InputError(
            f"A test starts on the first day of a week after the data: {day(first_open)}, or a later {first_open:%A}."
        )
    end = start + timedelta(weeks=int(choice["weeks"]), days=-1)
    stored = {
        "channel": choice["channel"],
        **({"market": market} if market else {}),
        "treated": design.treated,
        "start": start,
        "end": end,
        "measured_until": end + timedelta(weeks=int(choice["weeks_after"])),
        **{key: round(float(choice[key]), 2) for key in ("spend_change", "weekly_spend")},
        "detectable_lift": round(design.detectable_lift, 6),
        "data": source.model_dump(exclude_defaults=True) | written_place(source, folder),
    }
    StoredDesign.parse(stored, path.name, folder)
    for other_name, other in project.settings.designs.items():
        if other.market == market and other.start <= stored["measured_until"] and start <= other.measured_until:
            raise InputError(
                f"Test {other_name!r} runs until {day(other.measured_until)}, and each would disturb the other."
            )
    path.parent.mkdir(exist_ok=True)
    path.write_text(tomli_w.dumps(stored), "utf-8")
    return path

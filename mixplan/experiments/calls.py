"""Design and analysis as Python and the commands call them. Neither needs a fitted model."""

from collections.abc import Iterable
from datetime import date as Day
from pathlib import Path
from typing import Any

import pandas as pd

from mixplan.experiments.analysis import Analysis, analyse
from mixplan.experiments.design import Design, design_nation, design_regions
from mixplan.experiments.panel import Panel
from mixplan.schemas.problems import InputError
from mixplan.schemas.regional import AnalysisRequest, DesignRequest, RegionalSource
from mixplan.schemas.source import keys_of_place


def design_test(
    frame: pd.DataFrame | str | Path,
    *,
    date: str,
    region: str | None = None,
    kpi: str,
    days: int,
    max_share: float = 0.3,
    power: float = 0.8,
    include: Iterable[object] = (),
    exclude: Iterable[object] = (),
    **reading: Any,
) -> Design:
    """Choose the regions to treat for so many days. Without regions, make a schedule of on and off for the nation.

    `include` must be treated and `exclude` must not. `reading` takes the keys of `[data]` that say how to read a file.
    """
    asked = DesignRequest.parse({"days": days, "max_share": max_share, "power": power}, "design_test")
    panel = _panel(frame, {"date": date, "region": region, "kpi": kpi, **reading})
    if region is None:
        if include or exclude:
            raise InputError("Regions can be included or excluded only once their column is named.")
        return design_nation(panel, asked.days, asked.power)
    return design_regions(panel, asked.days, asked.max_share, asked.power, panel.named(include), panel.named(exclude))


def analyse_test(
    frame: pd.DataFrame | str | Path,
    *,
    date: str,
    region: str,
    kpi: str,
    treated: Iterable[object],
    start: Day | str,
    end: Day | str,
    spend: str | float | None = None,
    exclude: Iterable[object] = (),
    **reading: Any,
) -> Analysis:
    """The lift in the treated regions from `start` to `end`. `exclude` leaves regions out altogether.

    `spend` is the column of the tested spend, or the total that the test added (negative if it withheld some).
    """
    column, total = (spend, None) if isinstance(spend, str) else (None, spend)
    asked = AnalysisRequest.parse({"start": start, "end": end, "spend": total}, "analyse_test")
    panel = _panel(frame, {"date": date, "region": region, "kpi": kpi, "spend": column, **reading})
    names, left_out = panel.named(treated), panel.named(exclude)
    return analyse(
        panel.without(left_out), [name for name in names if name not in left_out], asked.start, asked.end, asked.spend
    )


def _panel(frame: pd.DataFrame | str | Path, keys: dict[str, Any]) -> Panel:
    if not isinstance(frame, pd.DataFrame | str | Path):
        raise InputError("Give a table of date, region and KPI, as a frame or as the path of a file.")
    if isinstance(frame, pd.DataFrame):
        return Panel.read(RegionalSource.parse(keys, "the test"), frame)
    return Panel.read(
        RegionalSource.parse(keys_of_place(frame, keys.get("table") or keys.get("query")) | keys, "the test")
    )

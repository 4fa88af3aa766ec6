"""A frame of weeks to predict, laid over a model's history."""

import numpy as np
import pandas as pd

from mixplan.history import BLANK_LEVEL, WEEK, History
from mixplan.ingest.files.columns import Kind, read_columns
from mixplan.ingest.files.grid import Grid, one_spelling
from mixplan.ingest.spend.reach import with_impressions
from mixplan.ingest.weeks import to_weeks, without_repeats
from mixplan.schemas.problems import InputError
from mixplan.schemas.scenario import MAX_PLAN_WEEKS
from mixplan.words import listed


def continue_history(history: History, future: pd.DataFrame) -> tuple[pd.DataFrame, pd.DatetimeIndex]:
    """The history's frame with these weeks written over it or after it, and their labels. Only spend is required."""
    settings, data, last = history.settings, history.settings.data, history.weeks[-1]
    grid = Grid.of(future)
    if grid.matches(["week", "channel", "spend"]) == 3 and not grid.matches(data.paid):
        raise InputError('Give a column for each channel: `.pivot(index="week", columns="channel", values="spend")`.')
    date = next((name for name in (data.date, "week", "index") if grid.find(name)), data.date)
    names = [name for name, role in settings.roles if role in ("paid", "organic", "exposure", "frequency", "context")]
    kinds: dict[str, Kind] = {date: "date", **({data.market: "text"} if data.market else {})}
    kinds |= {name: "number" if history.frame[name].dtype == float else "text" for name in names}
    rows = read_columns(grid, kinds, data, set(kinds) - {date, *data.paid}, [last.date()], data.week_label).whole()
    if data.market in rows:
        rows = rows[rows.pop(data.market) == history.market]
    if rows.empty:
        raise InputError(f"The frame has no rows for market {history.market!r}.")
    for name in rows.select_dtypes("str"):
        rows[name] = one_spelling(rows[name], history.frame[name].dropna().unique())
    rows, _ = to_weeks(without_repeats(rows.set_index(date).replace("", BLANK_LEVEL)), settings, history.frame)

    weeks = pd.DatetimeIndex(rows.index)
    known = history.weeks.append(history.next_weeks(MAX_PLAN_WEEKS))
    if len(outside := weeks.difference(known)):
        raise InputError(f"Week {listed(outside)} is not one of the {last.day_name()}s from {listed(known[[0, -1]])}.")
    index = known[known <= max(weeks[-1], last)]
    if len(missing := index.difference(history.weeks).difference(weeks)):
        raise InputError(
            f"Week {listed(missing)} is missing. Spend carries over, so give every week from {last + WEEK:%Y-%m-%d}."
        )
    values = rows.select_dtypes(float)
    bad = np.isinf(values).any() | (values.drop(columns=settings.context, errors="ignore") < 0).any()
    if len(faulty := [name for name in values if bad[name] or (name in data.paid and values[name].isna().any())]):
        raise InputError(f"Column {listed(map(repr, faulty))} is blank, negative or infinite in some week.")

    frame = history.continued(np.zeros((len(data.paid), len(index) - len(history.weeks))))
    for name, channel in settings.channels.items():
        for exposure in filter(None, (channel.exposure, channel.reach)):
            if exposure not in rows:
                frame.loc[weeks[rows[name] != frame[name][weeks]], exposure] = np.nan  # now follows from its spend
    frame.loc[weeks, rows.columns] = rows
    return with_impressions(frame, settings), weeks

"""Lay newly delivered weeks over the stored ones. What a full export no longer has is withdrawn."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mixplan.history import ALWAYS_ON, QUARTER, Stored, excluded, first_days, first_week_used
from mixplan.ingest.delivery import Delivered
from mixplan.ingest.files.grid import one_spelling
from mixplan.ingest.spend.gaps import Gap
from mixplan.ingest.spend.repeats import FULL_EXPORT_WEEKS
from mixplan.ingest.weeks import week_of
from mixplan.schemas.problems import ACCEPT, Problem
from mixplan.schemas.settings import Settings
from mixplan.words import listed


@dataclass(eq=False)
class Merged:
    """One market's weeks as they will be stored. The first three frames have the same weeks and columns."""

    frame: pd.DataFrame
    before: pd.DataFrame  # what was stored
    is_delivered: pd.DataFrame
    first_replaced: pd.Timestamp  # stored weeks before this one stay as they are
    absent: list[str] = field(default_factory=list)  # columns that the delivery lacks, and that count as stopped
    holds: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def arrived(self) -> pd.DataFrame:
        """The cells that are new or changed. The others were accepted by an earlier run."""
        return self.is_delivered & self.frame.notna() & self.frame.ne(self.before)

    def drop_weeks(self, weeks: pd.Index) -> None:
        self.frame, self.before, self.is_delivered = (
            table.drop(weeks) for table in (self.frame, self.before, self.is_delivered)
        )


def merge(delivered: Delivered | None, stored: Stored | None, settings: Settings) -> Merged:
    data, names = settings.data, [name for name, _ in settings.roles]
    old = (
        stored.frame[stored.frame.index >= first_week_used(settings)]
        if stored
        else pd.DataFrame(index=pd.DatetimeIndex([]))
    )
    if delivered is None:
        frame = old.reindex(columns=names)
        nothing = pd.DataFrame(False, frame.index, names)
        return Merged(frame, frame, nothing, first_week_used(settings), list(stored.absent) if stored else [])

    weeks, notes = _finished_weeks(delivered.weeks, settings)
    holds, first_replaced = [], first_week_used(settings)
    if len(old) and len(weeks) and weeks.index[0].weekday() != old.index[0].weekday():
        found = (
            f"weeks are now labelled by {weeks.index[0].day_name()}, and the stored ones by {old.index[0].day_name()}"
        )
        holds.append(Problem(f"column {data.date!r}", found, f"{ACCEPT} The file then replaces the history."))
        old, first_replaced = old[:0], pd.Timestamp("1970")
    index = old.index.union(weeks.index)
    index = index.union(delivered.spend.index[delivered.spend.index > index.max()]).rename("week")
    if stored is None and len(index):  # weeks may be stored under another KPI, and those before these are not ours
        first_replaced = index[0]

    columns, is_delivered = {}, {}
    before = old.reindex(index=index, columns=names)
    for name in names:
        table = delivered.spend if name in delivered.spend else weeks
        new = _blanks_as_zero(table[name], before[name], weeks, settings) if name in table else None
        columns[name], is_delivered[name] = _overlay(new, before[name], old, settings)
    absent = [name for name in settings.activity if name not in delivered.table_with(name)]
    merged = Merged(pd.DataFrame(columns), before, pd.DataFrame(is_delivered), first_replaced, absent, holds, notes)
    _drop_empty_end(merged, settings)
    _fill_channels_that_come_and_go(merged, old, stored.absent if stored else (), settings)
    _hold_withdrawn_kpi(merged, old, settings)
    for gap in delivered.gaps:
        _hold_gap(merged, gap, settings)
    return merged


def _finished_weeks(weeks: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, list[str]]:
    """Without a week that is still running, whose figures are partial, or rows that are only a date so far."""
    data, today = settings.data, pd.Timestamp(settings.schedule.now().date())
    last_days = first_days(pd.DatetimeIndex(weeks.index), settings) + pd.Timedelta(days=6)
    is_running = (last_days >= today) & weeks[data.kpi].notna()
    notes = [f"Week {listed(weeks.index[is_running])} has not ended, and is left out."] if is_running.any() else []
    return weeks[~is_running.cummax()], notes


def _blanks_as_zero(new: pd.Series, before: pd.Series, weeks: pd.DataFrame, settings: Settings) -> pd.Series:
    """Where the settings say so, and for a channel that one market does not have. Not in rows that are empty so far."""
    data = settings.data
    if new.name not in settings.activity:
        return new
    is_unused = data.market and new.isna().all() and not before.any() and weeks[data.kpi].notna().any()
    if not (is_unused or data.blank_spend == "zero"):
        return new
    is_filled = weeks[weeks.columns.intersection([data.kpi, *data.paid])].notna().any(axis=1)
    return new.mask(new.isna() & (new.index <= is_filled.index[is_filled].max()), 0.0)


def _overlay(
    new: pd.Series | None, before: pd.Series, old: pd.DataFrame, settings: Settings
) -> tuple[pd.Series, pd.Series]:
    """One column after the delivery, and which of its weeks the delivery speaks for."""
    if new is None or new.empty:
        return before, pd.Series(False, before.index)
    is_delivered = pd.Series(before.index.isin(new.index), before.index)
    if old.empty and new.dtype == float:
        return new.reindex(before.index), is_delivered
    if _is_full_export(new.index, old, settings):
        is_delivered |= before.index > new.index[-1]
    if new.dtype == float:
        return new.reindex(before.index).where(is_delivered, before.astype(float)), is_delivered
    levels = before.astype("str")
    return one_spelling(new.reindex(before.index).where(is_delivered, levels), levels.dropna().unique()), is_delivered


def _is_full_export(weeks: pd.Index, old: pd.DataFrame, settings: Settings) -> bool:
    """One that repeats many stored weeks, up to their end or near it. A patch to the past is not."""
    if settings.data.export or old.empty:
        return settings.data.export == "full"
    repeated = old.index.isin(weeks).sum()
    lacking = old[settings.data.kpi][old.index > weeks[-1]].count()
    if not lacking:
        return repeated >= FULL_EXPORT_WEEKS
    return repeated >= min(ALWAYS_ON, len(old) - 1) and lacking <= max(QUARTER, repeated // 4)


def _drop_empty_end(merged: Merged, settings: Settings) -> None:
    spend = [name for name in settings.data.paid if name not in merged.absent and not settings.channel(name).like]
    is_filled = merged.frame[[settings.data.kpi, *spend]].notna().any(axis=1)
    if is_filled.all():
        return
    empty = merged.frame.index[~is_filled[::-1].cummax()[::-1]]
    if len(withdrawn := empty[merged.before.loc[empty].notna().any(axis=1)]):
        merged.notes.append(f"Week {listed(withdrawn)} is no longer in the source, and is withdrawn.")
    merged.drop_weeks(empty)


def _fill_channels_that_come_and_go(
    merged: Merged, old: pd.DataFrame, absent_before: tuple[str, ...], settings: Settings
) -> None:
    is_stored = merged.frame.index.isin(old.index)
    kpi = settings.data.kpi
    has_new_weeks = (~is_stored | (merged.frame[kpi].notna() & merged.before[kpi].isna())).any()
    for name in settings.activity if len(old) else ():
        if name in merged.absent and name in old:
            merged.frame[name] = merged.frame[name].mask(~is_stored, 0.0)
            if name in absent_before:
                continue
            if has_new_weeks:
                merged.holds.append(Problem(f"column {name!r}", "missing, which would mean that it stopped", ACCEPT))
            else:  # no week depends on it yet, so the question is left to the first delivery with a new one
                merged.absent.remove(name)
        elif name not in merged.absent and name not in old:
            is_earlier = is_stored & ~merged.is_delivered[name]
            merged.frame[name] = merged.frame[name].mask(is_earlier, 0.0)
            if is_earlier.any():
                merged.notes.append(f"{name!r} is new, so it counts as zero in the weeks that the file does not have.")


def _hold_withdrawn_kpi(merged: Merged, old: pd.DataFrame, settings: Settings) -> None:
    """An older export looks the same as one that takes weeks back. A KPI of zero was only ever a placeholder."""
    if old.empty:
        return
    kpi = settings.data.kpi
    was_known = old[kpi].fillna(0).ne(0) & ~excluded(pd.DatetimeIndex(old.index), settings)
    last_known = merged.frame[kpi].last_valid_index() or first_week_used(settings)
    lost = old.index[was_known & (old.index > last_known)]
    if len(lost) > (QUARTER if settings.data.export == "full" else 0):
        remedy = (
            "If this is an older export, deliver the newest. If those weeks are to be withdrawn, run "
            '`mixplan run --accept-data`. To keep weeks that a file does not have, set `data.export = "increment"`.'
        )
        found = f"the source no longer has week {listed(lost)}, which is stored"
        merged.holds.append(Problem(f"column {kpi!r}", found, remedy))


def _hold_gap(merged: Merged, gap: Gap, settings: Settings) -> None:
    frame = merged.frame
    if frame.empty:
        return
    first, last = week_of(pd.DatetimeIndex([gap.first, gap.last]), settings, frame.index[0])
    channels = [gap.channel] if gap.channel else list(settings.data.paid)
    has_kpi = np.asarray(frame.index <= (frame[settings.data.kpi].last_valid_index() or first_week_used(settings)))
    in_gap = (first <= frame.index) & (frame.index <= last) & frame[channels].notna().any(axis=1).to_numpy()
    # Once a gap's first week has been accepted, its later ones are the same pause.
    if (in_gap & has_kpi).any():
        if merged.arrived[channels][in_gap].iloc[0].any():
            setting = "" if settings.data.blank_spend == "zero" else ', set `data.blank_spend = "zero"`,'
            remedy = (
                f"Add what is missing. If nothing was spent then, give 0{setting} or run `mixplan run --accept-data`."
            )
            merged.holds.append(Problem("the source", str(gap), remedy))
    elif in_gap.any():
        ahead = frame.index[frame.index >= first]
        merged.notes.append(f"Week {listed(ahead)} has no KPI and only part of its spend, and is left out: {gap}.")
        merged.drop_weeks(ahead)

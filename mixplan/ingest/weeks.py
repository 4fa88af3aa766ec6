"""One market's dated rows as weeks."""

import numpy as np
import pandas as pd

from mixplan.history import BLANK_LEVEL, WEEK, first_days
from mixplan.ingest.calendar_rows import MIN_RUN_LENGTH, resample_calendar
from mixplan.ingest.rates import require_additive
from mixplan.schemas.problems import InputError, Problem
from mixplan.schemas.settings import Settings
from mixplan.words import listed

SUMMED = ("kpi", "paid", "organic", "exposure")
OFTEN_ZERO = 0.1  # of one weekday's rows
WHOLE_WEEK_SHARE = 0.75  # of the median weekly KPI, which both parts of a split week cannot reach


def without_repeats(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows indexed by date, in order. An exact repeat counts once."""
    if rows.index.has_duplicates:
        rows = rows[~rows.reset_index(names="\0").duplicated().to_numpy()]
    if rows.index.has_duplicates:
        repeated = listed(rows.index[rows.index.duplicated()].unique().sort_values())
        remedy = "Keep one row for each, or set `data.market` if the rows belong to different markets."
        raise InputError.of([Problem(f"date {repeated}", "repeated with other values", remedy)])
    return rows.sort_index()


def is_daily(days: pd.DatetimeIndex) -> bool:
    return days.nunique() > 1 and np.median(np.diff(days.unique().sort_values())) < np.timedelta64(4, "D")


def open_weekdays(days: pd.DatetimeIndex) -> list[int]:
    """A business that never has a row on Sundays is closed on Sundays. A few weeks cannot show that."""
    has_weekends_off = days.max() - days.min() > WEEK and set(days.day_of_week) == set(range(5))
    return list(days.day_of_week.unique() if has_weekends_off or days.max() - days.min() >= 4 * WEEK else range(7))


def chronological(dates: list[pd.DatetimeIndex]) -> list[int]:
    """The order of a folder's files: that of their names, unless each both starts and ends after the one before."""
    order = sorted(range(len(dates)), key=lambda place: dates[place].min())
    ends = np.array([(dates[place].min(), dates[place].max()) for place in order], "datetime64[D]")
    return order if (ends[1:] > ends[:-1]).all() else list(range(len(dates)))


def week_of(days: pd.DatetimeIndex, settings: Settings, like: pd.Timestamp | None = None) -> pd.DatetimeIndex:
    """The label of the week that holds each day. Weeks run from Monday to Sunday, unless `like` labels another."""
    ends = settings.data.week_label == "end"
    weekday = like.weekday() if like is not None else 6 * ends
    shift = (weekday - days.day_of_week) % 7 if ends else -((days.day_of_week - weekday) % 7)
    return days + pd.to_timedelta(shift, "D")


def to_weeks(rows: pd.DataFrame, settings: Settings, earlier: pd.DataFrame | None) -> tuple[pd.DataFrame, list[str]]:
    """Weeks, and what to tell the user about how they were made. They continue the `earlier` weeks."""
    is_future = _find_future_rows(rows, settings, earlier)
    if not is_future.any():
        return _resample_rows(rows, settings, earlier)
    weeks, notes = (rows[:0], []) if is_future.all() else _resample_rows(rows[~is_future], settings, earlier)
    past = pd.concat([earlier, weeks]) if earlier is not None else weeks
    past = past[~past.index.duplicated(keep="last")]
    if past.empty:
        return weeks, notes
    future = _resample_future_rows(rows[is_future], past, settings)
    return pd.concat([weeks, future[~future.index.isin(weeks.index)]]).rename_axis(rows.index.name), notes


def _find_future_rows(rows: pd.DataFrame, settings: Settings, earlier: pd.DataFrame | None) -> np.ndarray:
    """Rows after the last KPI that do not continue the spacing of the others, such as bookings and promotions."""
    days, none = pd.DatetimeIndex(rows.index), np.zeros(len(rows), bool)
    if settings.data.kpi not in rows:
        return none
    observed = days[rows[settings.data.kpi].notna()]
    spend_days = days[rows.filter(settings.data.paid).notna().any(axis=1)]
    if len(observed) < 2 and is_daily(spend_days):
        return none
    if observed.empty:
        return none if earlier is None or earlier.empty else ~none
    if not is_daily(labels := _label_split_weeks(observed, settings)):
        is_later = week_of(days, settings, labels[-1]) > labels[-1]
        is_aligned = (days[is_later].day_of_week == labels[-1].day_of_week).all()
        return none if is_aligned else is_later
    filled, span = observed.union(spend_days), pd.date_range(observed[-1], days[-1] + WEEK)
    gap = span[span.day_of_week.isin(open_weekdays(filled))].difference(filled)[0]
    # Spend after a gap is a booking only if it is sporadic and the daily rows end with a whole week.
    bookings, last_day = spend_days[spend_days > gap], filled[filled < gap][-1]
    weeks = week_of(pd.DatetimeIndex([last_day, gap]), settings, None if earlier is None else earlier.index[-1])
    if len(bookings) and (weeks.has_duplicates or (len(bookings) > MIN_RUN_LENGTH and is_daily(bookings))):
        return none
    return days > last_day


def _resample_future_rows(rows: pd.DataFrame, past: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """Bookings add up in the week that holds their date. All other columns are a calendar."""
    weeks = week_of(pd.DatetimeIndex(rows.index), settings, past.index[-1])
    reach = rows.filter([channel.reach for channel in settings.channels.values() if channel.reach])
    if reach.gt(0).groupby(weeks).sum().gt(1).any(axis=None):
        _reject_reach(rows, settings)
    booked = rows.columns.intersection(settings.activity).difference(settings.data.organic)
    levels = list(rows.select_dtypes("str"))
    calendar = resample_calendar(rows.drop(columns=booked).replace(BLANK_LEVEL, np.nan), weeks, past, settings)
    table = calendar.join(rows[booked].groupby(weeks).sum(min_count=1), how="outer")
    frequencies = [name for name, role in settings.roles if role == "frequency" and name in rows]
    table[frequencies] = rows[frequencies].groupby(weeks).max()
    return table.fillna(dict.fromkeys(levels, BLANK_LEVEL))[rows.columns]


def _reject_reach(rows: pd.DataFrame, settings: Settings) -> None:
    if reach := [channel.reach for channel in settings.channels.values() if channel.reach in rows]:
        found = "a week has several rows, and people do not add up over days"
        remedy = "Give one row a week, or remove `reach` and `frequency` and model impressions as `exposure`."
        raise InputError.of([Problem(f"column {reach[0]!r}", found, remedy)])


def _label_split_weeks(days: pd.DatetimeIndex, settings: Settings) -> pd.DatetimeIndex:
    """`days` of weekly rows, with each part of a week that is split at 1 January given that week's label."""
    is_part = days.is_year_end if settings.data.week_label == "end" else days.is_year_start
    if days[~is_part].day_of_week.nunique() != 1:
        return days
    return week_of(days, settings, days[~is_part][0])


def _join_split_weeks(
    rows: pd.DataFrame, settings: Settings, earlier: pd.DataFrame | None
) -> tuple[pd.DataFrame, list[str]]:
    """GA4 reports the week that holds 1 January as two rows, one for each year."""
    days, kpi = pd.DatetimeIndex(rows.index), settings.data.kpi
    labels = _label_split_weeks(days, settings)
    if labels.equals(days) or kpi not in rows:
        return rows, []
    if labels.nunique() == 1 and earlier is not None and labels[0].day_of_week != earlier.index[-1].day_of_week:
        return rows, []  # two rows of a daily source
    starts = first_days(labels, settings)
    is_part = starts.year != (starts + pd.Timedelta(days=6)).year
    is_paired = labels.duplicated(keep=False)
    # In an export that splits weeks, such a week with one row at either end of the data lacks its other part.
    last_observed = labels[rows[kpi].notna()].max()
    is_incomplete = is_part & ~is_paired & ((labels != days) | labels.isin([labels[0], last_observed]))
    notes = [f"Week {listed(labels[is_incomplete])} is left out as incomplete."] if is_incomplete.any() else []
    # If the stored weeks end with this one, they hold only its other part.
    if earlier is not None and len(stored := labels[is_incomplete & (labels != days)].intersection(earlier.index[-1:])):
        remedy = "Deliver both of its rows together, or one row for the whole week."
        raise InputError.of([Problem(f"week {listed(stored)}", "split at 1 January, and one part is absent", remedy)])
    if not is_paired.any():
        return rows[~is_incomplete], notes
    _reject_reach(rows, settings)
    require_additive(rows, settings)
    smaller_parts = rows[kpi][is_paired].groupby(labels[is_paired]).min(skipna=False)
    for week, smaller_part in smaller_parts.items():
        nearby = rows[kpi][~is_part & (abs(labels - week) <= 4 * WEEK)]
        if np.isnan(smaller_part) or smaller_part > WHOLE_WEEK_SHARE * nearby.median():
            found = f"two rows fall in it, and their {kpi!r} is blank or too large for parts of one week"
            remedy = "Give one row for it, with all weeks labelled by the same weekday."
            raise InputError.of([Problem(f"week {listed([week])}", found, remedy)])
    december_days = (pd.to_datetime({"year": starts.year + 1, "month": 1, "day": 1}) - starts).dt.days.to_numpy()
    day_counts = np.where(days.year == starts.year, december_days, 7 - december_days)
    joined = _aggregate_rows(rows[is_paired], labels[is_paired], day_counts[is_paired], rows, settings)
    notes.append(f"Week {listed(joined.index)} is split at 1 January, and its two rows are added up.")
    return pd.concat([rows[~is_paired & ~is_incomplete], joined]).sort_index().rename_axis(rows.index.name), notes


def _resample_rows(
    rows: pd.DataFrame, settings: Settings, earlier: pd.DataFrame | None
) -> tuple[pd.DataFrame, list[str]]:
    rows, split_notes = _join_split_weeks(rows, settings, earlier)
    days = pd.DatetimeIndex(rows.index)
    if is_daily(days):
        _reject_reach(rows, settings)
        require_additive(rows, settings)
        closes = _closes_at_weekends(rows, settings, earlier)
        rows, notes = _without_unfilled_days(rows, settings, closes)
        open_days = list(range(5)) if closes and set(days.day_of_week) == set(range(5)) else open_weekdays(days)
        weeks, summing_notes = _sum_days(rows, settings, None if earlier is None else earlier.index[-1], open_days)
        return weeks, summing_notes + notes
    if len(days) > 2 and (step := np.median(np.diff(days)) / np.timedelta64(1, "D")) > 13:
        found = f"{len(days)} rows about {step:.0f} days apart"
        raise InputError.of(
            [Problem(f"column {settings.data.date!r}", found, "The model needs one row a week or a day.")]
        )
    usual = pd.Series(days.day_name()).mode()[0]
    if len(odd := days[days.day_name() != usual]):
        remedy = "Label every week by the same weekday. If the dates are timestamps, set `timezone`."
        raise InputError.of([Problem(f"week {listed(odd)}", f"not a {usual}, as the other dates are", remedy)])
    return rows, split_notes


def _closes_at_weekends(rows: pd.DataFrame, settings: Settings, earlier: pd.DataFrame | None) -> bool:
    """A single week cannot show it, but its five weekdays can: are they nearer a whole week's KPI, or five sevenths?"""
    kpi = settings.data.kpi
    if earlier is None or kpi not in rows:
        return False
    five_days = 5 * rows[kpi][pd.DatetimeIndex(rows.index).day_of_week < 5].mean()
    return bool(five_days > 6 / 7 * earlier[kpi].dropna().tail(4).median())


def _without_unfilled_days(
    rows: pd.DataFrame, settings: Settings, closes_at_weekends: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Zeros at the end of a daily KPI are days that have not been filled in, unless such days are often zero."""
    kpi = settings.data.kpi
    if kpi not in rows or not rows[kpi].fillna(0).any():
        return rows, []
    is_last = rows[kpi].fillna(0).eq(0)[::-1].cummin()[::-1]
    earlier, zeros = rows[kpi][~is_last], pd.DatetimeIndex(rows.index[is_last & rows[kpi].eq(0)])
    zero_shares = earlier.eq(0).groupby(earlier.index.day_of_week).mean()
    zero_shares = zero_shares.combine_first(pd.Series([0.0] * 5 + [1.0 if closes_at_weekends else 0.0] * 2))
    if (zero_shares[zeros.day_of_week] >= OFTEN_ZERO).all():
        return rows, []
    note = f"The KPI is zero from {zeros[0]:%Y-%m-%d} to the last day, so these days are taken as not known yet."
    spend = rows[rows.columns.intersection(settings.data.paid)].fillna(0)
    is_empty = is_last & spend.eq(0).all(axis=1)[::-1].cummin()[::-1]
    return rows.assign(**{kpi: rows[kpi].mask(is_last)})[~is_empty], [note]


def _sum_days(
    rows: pd.DataFrame, settings: Settings, like: pd.Timestamp | None, open_days: list[int]
) -> tuple[pd.DataFrame, list[str]]:
    days = pd.DatetimeIndex(rows.index)
    weeks = week_of(days, settings, like)
    span = pd.date_range(days[0], days[-1])
    if len(missing := span[span.day_of_week.isin(open_days)].difference(days)):
        raise InputError.of(
            [Problem(f"day {listed(missing)}", "missing", "Add a row, with zeros if nothing happened.")]
        )
    table = _aggregate_rows(rows, weeks, np.ones(len(rows)), rows, settings)
    whole = rows.groupby(weeks).size() == len(open_days)
    notes = ["Daily rows are summed to weeks, and context is averaged."]
    if not whole.all():
        notes.append(f"Week {listed(table.index[~whole])} is left out as incomplete.")
    return table[whole], notes


def _aggregate_rows(
    rows: pd.DataFrame, weeks: pd.DatetimeIndex, day_counts: np.ndarray, all_rows: pd.DataFrame, settings: Settings
) -> pd.DataFrame:
    """Sum amounts by week, and average context weighted by `day_counts`. `all_rows` decide which level is rare."""
    roles, numbers = dict(settings.roles), rows.select_dtypes(float)
    summed = [name for name in numbers if roles.get(name) in SUMMED]
    weights = numbers.notna().mul(day_counts, axis=0)
    table = (numbers * weights).groupby(weeks).sum(min_count=1) / weights.groupby(weeks).sum()
    table[summed] = numbers[summed].groupby(weeks).sum(skipna=False)
    if (value := settings.data.value_per_conversion) in numbers:
        worth = (rows[value] * rows[settings.data.kpi]).groupby(weeks).sum() / table[settings.data.kpi]
        table[value] = worth.where(np.isfinite(worth), table[value])
    for name in rows.columns.difference(numbers.columns):
        # An event on one day marks its week, so the rarest level wins. A blank is no event.
        how_often = rows[name].map(all_rows[name].value_counts()).mask(rows[name] == BLANK_LEVEL, len(all_rows))
        rarest = np.argsort(how_often.to_numpy(), kind="stable")
        table[name] = rows[name].iloc[rarest].groupby(weeks[rarest]).first()
    return table[rows.columns]

"""The great peaks of the year, which build up for weeks and mostly move: terms for the days and weeks around each."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

# How each is named in a calendar. The other days of one holiday have longer names, which do not match.
NAMES = {
    "Christmas": r"(\w+ )*Christmas( Day| and .*)?",
    "Lunar New Year": r"(Chinese|Lunar|Korean) New Year('s Day| \(Spring Festival\))?|(Chinese )?Spring Festival",
    "Mid-Autumn": r"Mid-Autumn Festival|Chuseok",
    "Eid al-Fitr": r"Eid al-Fitr",  # which ends Ramadan
    "Eid al-Adha": r"Eid al-Adha",
    "Diwali": r"(Diwali|Deepavali)( \(.*\))?",
    "Easter": r"(\w+ )?(Easter( Sunday| Monday)?|Good Friday)",
}
ONE_FESTIVAL = pd.Timedelta(days=30)  # days that are closer than this belong to one
# Days from the festival. Each span is a term that is flat, or that rises towards its last day.
FLAT_SPANS = ((-30, -1), (0, 3), (1, 10))  # such as Ramadan, Black Friday to Cyber Monday, and the lull after Christmas
RISING_SPANS = ((-30, -1), (-10, -1))
WEEKS_AWAY = (-3, -2, -1, 0, 1)  # from the week that holds it, since campaigns are planned in whole weeks
TERMS_EACH = len(FLAT_SPANS) + len(RISING_SPANS) + len(WEEKS_AWAY)


def festival_days(holidays: Iterable[tuple[str, str]], years: range) -> dict[str, pd.DatetimeIndex]:
    """From a country's holidays, as (ISO date, name). Two that move sales are often not days off, and are added."""
    holidays, days = [*holidays], {}
    for festival, pattern in NAMES.items():
        named = pd.DatetimeIndex([day for day, name in holidays if re.fullmatch(pattern, name)]).sort_values()
        if len(named):
            days[festival] = named[~(named.diff() < ONE_FESTIVAL)]
    new_years = pd.DatetimeIndex([pd.Timestamp(year, 1, 1) for year in years])
    if "Easter" in days:  # the nearest Sunday, which differs between churches
        days["Easter"] = pd.DatetimeIndex(
            [day - pd.Timedelta(days=2) + pd.offsets.Week(weekday=6) for day in days["Easter"]]
        )
    elif "Christmas" in days:
        days["Easter"] = pd.DatetimeIndex([day + pd.offsets.Easter() for day in new_years])
    days["Black Friday"] = pd.DatetimeIndex([pd.Timestamp(year, 11, 22) + pd.offsets.Week(weekday=4) for year in years])
    return days


def festival_terms(days: Iterable[pd.DatetimeIndex], first_days: pd.DatetimeIndex, fitted: np.ndarray) -> np.ndarray:
    """[week, term]: TERMS_EACH for each festival that falls in a fitted week. No term is ever above one."""
    terms = []
    for dates in days:
        starts = (first_days.to_numpy()[:, None] - dates.to_numpy()) // np.timedelta64(1, "D")  # [week, date]
        away, weeks_away = starts[..., None] + np.arange(7), (starts + 6) // 7
        if not (weeks_away[fitted] == 0).any():
            continue
        for first, last in FLAT_SPANS:
            terms.append(((first <= away) & (away <= last)).sum((1, 2)) / min(7, last - first + 1))
        for first, last in RISING_SPANS:
            rise = np.where(away <= last, (away - first + 1).clip(0) / (last - first + 1), 0)
            terms.append(rise.sum((1, 2)) / 7)
        terms += [(weeks_away == weeks).any(1) for weeks in WEEKS_AWAY]
    return np.array(terms, float).reshape(-1, len(first_days)).T

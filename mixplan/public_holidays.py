"""The public holidays of a country, or of one of its regions, from codes such as `DE` and `GB-ENG`."""

import re
from collections.abc import Iterable
from datetime import date
from functools import cache

import holidays

# The library marks a lunar holiday so until its date is proclaimed. It is the same holiday.
ESTIMATED = re.compile(r"\s*\([^()]*estimated[^()]*\)|\*", re.IGNORECASE)


def regions_of(country: str) -> tuple[str, ...] | None:
    """The codes of a country's regions, or None if the country is not known."""
    if not any(country in codes[1:] for codes in holidays.registry.COUNTRIES.values()):
        return None
    return tuple(holidays.country_holidays(country).subdivisions)


@cache
def is_known(code: str) -> bool:
    country, _, region = code.partition("-")
    regions = regions_of(country)
    return regions is not None and (not region or region in map(str.upper, regions))


def public_holidays(code: str, years: Iterable[int]) -> list[tuple[date, str]]:
    """Each holiday's day and name. A name is the same in every year."""
    country, _, region = code.partition("-")
    subdivision = next((name for name in regions_of(country) or () if name.upper() == region), None)
    calendar = holidays.country_holidays(country, subdivision, years, observed=False, language="en_US")
    return [(day, ESTIMATED.sub("", name)) for day in calendar for name in calendar.get_list(day)]

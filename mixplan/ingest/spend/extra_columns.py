"""What the further columns of long spend are: names of accounts or campaigns, export stamps, or measures."""

import re
from dataclasses import dataclass, field

import pandas as pd

from mixplan.ingest.files.dates import DateHints, read_dates
from mixplan.ingest.files.grid import fold
from mixplan.ingest.files.numbers import read_numbers
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.problems import InputError, Problem
from mixplan.schemas.settings import LongSpend

# What headings say, in the order in which they are asked.
STAMP = re.compile(
    r"\b(export|extract|(up|down)?loaded|load\b|updat|modif|snapshot|sync|pulled|fetch|generated|refresh|ingest|batch)"
    r"|stamp|^(version|run|as of)\b"
)
MEASURE = re.compile(r"click|view|impr|conversions|orders|bookings|sales|revenue|reach|leads|installs|sessions|grp")
ACCOUNT = re.compile(r"account|\bacct\b|konto|advertiser|customer id")
SELLER = re.compile(r"agency|vendor|supplier|publisher|platform|network")
ITEM = re.compile(
    r"campaign|kampagne|invoice|rechnung|placement|creative|keyword|\bad\b|adset|adgroup|line item|booking|order"
    r"|product|brand|device|region|country|market|station|cent(re|er)|(?<!row )(?<!^)\b(id|no|nr|number|code)\b"
)
SAMPLE = 1000  # distinct values by which a column's kind is judged


@dataclass
class Roles:
    """What the columns besides date, market, channel and spend are."""

    accounts: list[str] = field(default_factory=list)  # identify rows, and are never renamed
    items: list[str] = field(default_factory=list)  # identify rows by their names, as a campaign does
    unknown: list[str] = field(default_factory=list)  # text that may identify rows
    stamps: list[str] = field(default_factory=list)  # say when a row was exported
    details: list[str] = field(default_factory=list)  # describe a row, as its clicks do

    @property
    def identifying(self) -> list[str]:
        return [*self.accounts, *self.items, *self.unknown]


def roles_of(others: pd.DataFrame, dates: pd.Series, source: LongSpend) -> Roles:
    roles = Roles(accounts=[fold(name) for name in source.identify or ()])
    for name in roles.accounts:
        if name not in others:
            found = f"the spend has no column {name!r} besides date and channel{did_you_mean(name, others.columns)}"
            raise InputError.of([Problem("data.spend.identify", found, "Correct it.")])
    for name in others.columns.drop(roles.accounts):
        is_account = ACCOUNT.search(name) or SELLER.search(name)
        is_named = is_account or ITEM.search(name)
        if STAMP.search(name) or (not is_named and _dates_exports(others[name], dates)):
            roles.stamps.append(name)
        elif source.identify is not None or _is_a_measure(others[name], bool(is_named) and not MEASURE.search(name)):
            roles.details.append(name)
        else:
            (roles.accounts if is_account else roles.items if is_named else roles.unknown).append(name)
    return roles


def _is_a_measure(cells: pd.Series, is_named: bool) -> bool:
    """Numbers measure something. Under a heading such as `invoice`, whole numbers are names."""
    values = pd.Series(cells[cells != ""].unique()[:SAMPLE], dtype="str")
    if is_named and values.str.fullmatch(r"\d+").all():
        return False
    numbers = read_numbers(values)
    return not numbers.readings[numbers.proven_mark or "."].isna().mean() > 0.5


def _dates_exports(cells: pd.Series, dates: pd.Series) -> bool:
    """Whether these are dates that each come after several of the rows' own, as the day of an export does."""
    first = pd.Series(cells.unique()[:SAMPLE], dtype="str")
    days = read_dates(first[~first.str.fullmatch(r"[\d.,]*")], DateHints()).values
    if days.count() < 0.9 * len(first):
        return False
    stamped = cells.map(dict(zip(first[days.index], days, strict=True)))
    return (stamped < dates).mean() < 0.1 and dates.groupby(cells).nunique().median() > 1

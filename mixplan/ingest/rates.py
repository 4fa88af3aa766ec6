"""Detect rates and averages, which cannot be summed over days or regions."""

import re

import pandas as pd

from mixplan.ingest.roles import names
from mixplan.ingest.roles.names import has_word, words_of
from mixplan.schemas.problems import InputError, Problem
from mixplan.schemas.settings import Settings

MIN_VALUE_COUNT = 14  # below which the range of a column is no evidence


def is_named_as_rate(column: pd.Series) -> bool:
    """By the last word, as in `open_rate` but not `rate_card_sales`, or by `avg` or `per` anywhere."""
    name = str(column.name)
    words = words_of(re.sub(r"\(.*\)|\[.*\]", "", name)) or [""]
    is_per_unit = "per" in words[1:-1] and words[words.index("per") + 1] not in names.PERIODS
    is_named = words[-1] in names.RATES or words[0] in names.RATE_PREFIXES or has_word(name, names.AVERAGES)
    # Whole numbers under a name such as `signups_flat_rate` or `social_share` are counts.
    is_count = (column.dropna() % 1 == 0).all() and has_word(name, names.COUNTS)
    return (is_named or is_per_unit or "%" in name) and not is_count


def is_rate_kpi(column: pd.Series) -> bool:
    """A KPI of fractions between 0 and 1 is a rate, unless it is named as revenue, which may be in millions."""
    values = column.dropna()
    is_fraction = len(values) >= MIN_VALUE_COUNT and values.between(0, 1).all() and (values % 1 != 0).any()
    return is_named_as_rate(column) or (is_fraction and not has_word(str(column.name), names.REVENUE))


def describe_rate(column: pd.Series, remedy: str) -> Problem:
    found = f"its name or its values (median {column.median():.4g}) show a rate or an average, which cannot be summed"
    override = "If it is additive, rename it after what it counts, and give it in whole units."
    return Problem(f"column {column.name!r}", found, f"{remedy} {override}")


def require_additive(rows: pd.DataFrame, settings: Settings) -> None:
    """Reject rows that are about to be summed to weeks if their KPI, organic activity or exposure is a rate."""
    remedies = {
        "kpi": "Set `data.kpi` to the total behind it, such as conversions or revenue.",
        "organic": "Give the count behind it, or move it to `data.context`, which is averaged.",
        "exposure": "Give the count behind it, such as impressions, or remove `exposure`.",
    }
    problems = [
        describe_rate(rows[name], remedies[role])
        for name, role in settings.roles
        if role in remedies and name in rows and (is_rate_kpi if role == "kpi" else is_named_as_rate)(rows[name])
    ]
    if problems:
        raise InputError.of(problems)

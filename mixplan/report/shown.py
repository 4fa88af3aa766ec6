"""Rows as their reader knows them: channels by their labels, and one measure of return throughout."""

import re
from collections.abc import Mapping

import pandas as pd

NAMES = ("channel", "component")
SENTENCES = ("reasons", "reason", "next_step", "message", "constraints", "binding")
RETURNS = ("roi", "prior_roi", "previous_roi", "break_even_roi", "history_roi", "extra_roi")


def labelled(rows: pd.DataFrame, labels: Mapping[str, str]) -> pd.DataFrame:
    """In a sentence only a quoted name is a channel, since a bare one may be an ordinary word, such as media."""
    if not labels:
        return rows
    names = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    in_prose = re.compile(rf"`[^`]*`|'({names})'")

    def sentence(text: str) -> str:
        return in_prose.sub(lambda found: labels.get(found[1], found[0]), text)

    changed = {name: rows[name].map(lambda text: labels.get(text, text)) for name in NAMES if name in rows}
    changed |= {name: rows[name].map(sentence, na_action="ignore") for name in SENTENCES if name in rows}
    return rows.assign(**changed) if len(rows) else rows


def as_costs(rows: pd.DataFrame) -> pd.DataFrame:
    """Conversions per unit of spend become cost per conversion, in the same columns. An interval's ends swap."""
    ends = {"": "", "_low": "_high", "_high": "_low"}
    sources = {name + end: name + other for name in RETURNS for end, other in ends.items() if name + end in rows}
    return rows.assign(**{name: 1 / rows[source].where(rows[source] > 0) for name, source in sources.items()})

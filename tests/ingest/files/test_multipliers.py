"""A multiplier beside a currency is applied, or the cell is rejected."""

import pandas as pd
import pytest

from mixplan import InputError
from mixplan.ingest.files.numbers import read_numbers
from tests.ingest.helpers import FRAME, assert_clean, weeks


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.2 mn€", 1.2e6),
        ("3 MM$", 3e6),
        ("12 k¥", 12e3),
        ("12 k₹", 12e3),
        ("2 bn$", 2e9),
        ("$12k", 12e3),
        ("k€ 12", 12e3),
        ("-1.5 Mio. EUR", -1.5e6),
        ("3万円", 3e4),
        ("12 kr", 12),
        ("HK$12", 12),
        ("CN¥12", 12),
        ("$12 USD", 12),
        ("₪12", 12),
    ],
)
def test_multiplier_is_applied(text, expected):
    assert read_numbers(pd.Series([text])).readings["."][0] == pytest.approx(expected)


@pytest.mark.parametrize("text", ["3 M$", "3 T€", "3 M¥", "3 B$", "3 Md€", "3 Cr₹", "R1.2m", "12 mm"])
def test_ambiguous_or_unknown_multiplier_is_not_a_number(text):
    assert read_numbers(pd.Series([text])).readings["."].isna().all()


def test_column_with_multipliers_equals_the_clean_column():
    assert_clean(weeks(FRAME.assign(revenue=[f"{value / 1e6:.8f} mn€" for value in FRAME["revenue"]])))


def test_three_decimals_before_a_multiplier_are_not_taken_for_thousands():
    frame = FRAME.assign(revenue=[f"{1.2 + row / 1000:.3f} mn€" for row in range(104)])
    with pytest.raises(InputError, match="`decimal`"):
        weeks(frame)
    assert weeks(frame, decimal=".")["revenue"].iloc[0] == pytest.approx(1.2e6)

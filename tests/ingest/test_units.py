"""Changes of units, channels in micros, and real rises that resemble them."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import ROLES
from tests.ingest.helpers import FRAME, changed, intake

ACCEPT = {"accept_data": True}
CHANNEL = "social_S"
HELD = [f"column {CHANNEL!r}"]
SPEND = pd.Series(np.random.default_rng(0).lognormal(10, 0.3, len(FRAME))).round(2)
BASE = FRAME.assign(**{CHANNEL: SPEND})
CONVERSIONS = BASE.assign(revenue=(BASE["revenue"] / 80).round())


def scale_rows(frame, rows, factor, decimals=2):
    return changed(frame, CHANNEL, rows, (frame.loc[rows, CHANNEL] * factor).round(decimals))


def get_holds(*arguments, **options):
    result = intake(*arguments, **options)
    assert not result.problems
    return [hold.where for hold in result.holds]


def replay_weeks(frame, first_row):
    """The rows whose delivery is held. Each is then accepted, which must lift the hold."""
    stored, held_rows = intake(frame[:first_row], consent=ACCEPT), []
    for row in range(first_row, len(frame)):
        result = intake(frame[row : row + 1], stored)
        if result.holds:
            held_rows.append(row)
            result = intake(frame[row : row + 1], stored, ACCEPT)
        assert result.valid
        stored = result
    return held_rows


@pytest.mark.parametrize(
    ("frame", "data"),
    [
        (BASE, {}),
        (CONVERSIONS, {"kpi_type": "conversions"}),
        (CONVERSIONS, {"kpi_type": "conversions", "value_per_conversion": 80}),
        (CONVERSIONS, {"kpi_type": "conversions", "paid": [CHANNEL]}),
    ],
    ids=["revenue", "conversions", "conversions with a value", "only channel"],
)
def test_channel_in_micros_is_held(frame, data):
    assert get_holds(frame, **data) == []
    assert get_holds(scale_rows(frame, slice(None), 1e6), **data) == HELD


def test_each_channel_in_micros_is_named():
    frame = scale_rows(CONVERSIONS, slice(None), 1e6).assign(tv_S=BASE["tv_S"] * 1e6)
    assert sorted(get_holds(frame, kpi_type="conversions")) == [*HELD, "column 'tv_S'"]


def test_stored_micros_are_held_until_converted():
    micros = scale_rows(BASE, slice(None), 1e6)
    stored = intake(micros[:100])
    assert get_holds(micros[100:], stored, ACCEPT) == HELD
    assert get_holds(BASE, stored, ACCEPT) == []


def test_channel_that_launches_in_micros_is_held():
    frame = scale_rows(scale_rows(CONVERSIONS, slice(102), 0), slice(103, None), 1e6)
    assert set(get_holds(frame, intake(frame[:103], kpi_type="conversions"), kpi_type="conversions")) == {*HELD}


def test_spend_above_revenue_is_held_once():
    frame = scale_rows(BASE, slice(None), 200)
    assert get_holds(frame) == HELD
    assert replay_weeks(frame, 102) == []


def test_tiny_channel_does_not_make_the_others_oversized():
    assert get_holds(scale_rows(CONVERSIONS, slice(None), 1e-4), kpi_type="conversions") == []


@pytest.mark.parametrize("small_row", [40, 76, 78, 79])
def test_small_old_week_does_not_hide_thousands(small_row):
    frame = scale_rows(changed(BASE, CHANNEL, small_row, 40.0), slice(80, None), 1e-3)
    assert get_holds(frame) == HELD
    stored = intake(frame[:80], consent=ACCEPT)
    for row in (81, 84) if small_row < 79 else (84,):
        assert get_holds(frame[80:row], stored) == HELD


def test_accepting_one_small_week_does_not_accept_a_new_level():
    frame = scale_rows(changed(BASE, CHANNEL, 40, 40.0), slice(96, None), 1e-3)
    assert replay_weeks(frame, 95) == [96, 99]


@pytest.mark.parametrize(("rows", "factor"), [(slice(50, 60), 1e-3), (slice(102, None), 1e-3), (slice(90, None), 100)])
def test_other_unit_in_first_load_is_held(rows, factor):
    assert get_holds(scale_rows(BASE, rows, factor)) == HELD


def test_moved_decimal_point_is_never_accepted():
    assert get_holds(scale_rows(BASE, slice(80, None), 1e-3, decimals=5), consent=ACCEPT) == HELD


@pytest.mark.parametrize(("factor", "decimals"), [(500, 12), (1000, 2)])
def test_rise_from_small_amounts_is_held_once(factor, decimals):
    frame = scale_rows(BASE, slice(96), 1 / factor, decimals)
    assert get_holds(frame) == HELD
    assert get_holds(frame, consent=ACCEPT) == []
    assert replay_weeks(frame, 97) == [97]


@pytest.mark.parametrize(
    "spend",
    [[0, 0.4, 0.9, 0, 9000.5, 14_000.2, 12_500.8, 16_000.1], [0, 3.1, 9.4, 31.7, 250.3, 700.9, 1900.4, 5200.6]],
    ids=["launch after a trial", "gradual ramp-up"],
)
def test_launch_is_not_held(spend):
    frame = BASE.assign(**{CHANNEL: [0.0] * 96 + spend})
    assert get_holds(frame) == []
    assert replay_weeks(frame, 96) == []


def test_late_charge_of_stopped_channel_is_not_held():
    frame = changed(scale_rows(BASE, slice(90, None), 0), CHANNEL, 102, 1.54)
    assert replay_weeks(frame, 101) == []


def test_continued_rise_passes_and_same_value_alone_is_held():
    usual = SPEND.median()
    rising = changed(BASE, CHANNEL, [102, 103], [3.5 * usual, 9 * usual])
    assert replay_weeks(rising, 102) == []
    assert replay_weeks(changed(rising, CHANNEL, 102, usual), 102) == [103]


def test_peak_of_another_season_does_not_excuse_an_outlier():
    frame = changed(BASE, CHANNEL, [25, 103], [7 * SPEND.median(), 10 * SPEND.median()])
    assert replay_weeks(frame, 103) == [103]


def test_all_channels_in_thousands_for_a_few_first_weeks_are_held():
    frame = BASE.assign(tv_S=SPEND[::-1].to_numpy())
    frame.loc[:2, ROLES["paid"]] = (frame.loc[:2, ROLES["paid"]] / 1000).round(2)
    assert HELD[0] in get_holds(frame)


@pytest.mark.parametrize(
    "spend",
    [
        [*SPEND[:92], 4100.5, 610.2, 95.3, 18.1, 3.2, 2.9, 3.5, 3.1, 2.7, 3.3, 3.0, 3.6],
        [*(SPEND[:10] / 1000).round(2), *[0] * 40, *SPEND[50:]],
    ],
    ids=["gradual decline", "relaunch"],
)
def test_real_change_of_level_passes_in_first_load(spend):
    assert get_holds(BASE.assign(**{CHANNEL: spend})) == []

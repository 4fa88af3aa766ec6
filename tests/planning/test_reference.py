"""Business as usual follows each channel's current rate, flights and season."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixplan.history import History
from mixplan.planning.reference import Reference
from tests.helpers import reference, settings

WEEKS = np.arange(156)


def build_history(**spend):
    frame = pd.DataFrame(spend, dtype=float).assign(revenue=1.0)
    frame.index = pd.date_range("2024-01-01", periods=len(frame), freq="7D", name="week")
    return History("all", frame, settings({"paid": [*spend], "context": []}))


def forecast_channels(weeks=13, lead=0, **spend):
    history = build_history(**spend)
    return dict(zip(history.paid, Reference.of([history], weeks, [lead]).spend, strict=True))


def add_noise(spend, seed=0):
    return spend * np.random.default_rng(seed).lognormal(0, 0.1, len(spend))


@pytest.mark.parametrize("weeks_ago", [4, 13, 20, 45])
def test_a_renamed_channel_continues_under_its_new_name_alone(weeks_ago):
    spend, is_renamed = add_noise(np.full(156, 1000)), WEEKS[::-1] < weeks_ago
    forecast = forecast_channels(shopping=spend * ~is_renamed, pmax=spend * is_renamed)
    assert not forecast["shopping"].any()
    np.testing.assert_allclose(forecast["pmax"], 1000, rtol=0.15)


def test_late_charges_do_not_keep_a_stopped_channel_on():
    spend = np.where(WEEKS < 130, 1000.0, WEEKS % 3)
    assert not forecast_channels(tv=spend)["tv"].any()


def test_weeks_that_are_not_booked_yet_stop_no_channel():
    history = build_history(search=np.where(WEEKS < 150, 1000, 0), tv=np.full(156, 500))
    history.frame.loc[history.weeks[150:], "revenue"] = np.nan
    np.testing.assert_allclose(Reference.of([history], 13).totals, [13_000, 6500])


def test_a_channel_is_back_at_its_rate_after_an_outage():
    spend = np.where((WEEKS > 120) & (WEEKS < 150), 0, 1000)
    np.testing.assert_allclose(forecast_channels(52, search=spend)["search"], 1000)


def test_steady_inflation_continues_for_flighted_channels_too():
    prices = 1.6 ** (np.arange(169) / 52)
    is_on = np.resize(np.random.default_rng(0).random(26) < 0.5, 169)
    forecast = forecast_channels(search=add_noise(1000 * prices[:156]), tv=(3000 * prices * is_on)[:156])
    assert forecast["search"].sum() == pytest.approx(1000 * prices[156:].sum(), rel=0.08)
    assert forecast["tv"].sum() == pytest.approx((3000 * prices * is_on)[156:].sum(), rel=0.08)


@pytest.mark.parametrize("week_count", [104, 120, 140, 156])
def test_a_christmas_channel_keeps_its_season_through_the_dark_months(week_count):
    season = np.where(np.arange(week_count + 52) % 52 >= 46, 5000.0, 0)
    forecast = forecast_channels(52, tv=add_noise(season[:week_count]), search=np.full(week_count, 1000))["tv"]
    np.testing.assert_allclose(forecast, season[week_count:], rtol=0.3)
    assert not forecast_channels(lead=52 - week_count % 52, tv=season[:week_count])["tv"].any()


def test_an_always_on_channel_keeps_its_peak():
    season = np.where(np.arange(208) % 52 >= 46, 3000.0, 1000.0)
    forecast = forecast_channels(search=add_noise(season[:195]))["search"]
    np.testing.assert_allclose(forecast, season[195:], rtol=0.25)


def test_irregular_flights_keep_their_mean_and_their_pauses():
    lengths = np.random.default_rng(1).integers(2, 7, 60)
    spend = np.repeat(np.resize([4000.0, 0], 60), lengths)
    forecasts = np.array([forecast_channels(tv=spend[:end])["tv"] for end in range(130, 156)])
    np.testing.assert_allclose(forecasts.mean(1), spend[78:156].mean(), rtol=0.25)
    assert (forecasts == 0).any(1).all()
    assert np.median(np.abs(np.diff(np.log(forecasts.sum(1))))) < 0.05


@given(st.integers(0, 10**6), st.integers(1, 104), st.integers(0, 30))
def test_any_spend_gives_a_reference_that_scales_with_its_unit(seed, weeks, lead):
    random = np.random.default_rng(seed)
    shape = (3, random.integers(1, 200))
    spend = random.lognormal(0, random.uniform(0, 3), shape) * (random.random(shape) < random.random((3, 1)))
    in_units, in_cents = (
        np.array([*forecast_channels(weeks, lead, **dict(zip("abc", scale * spend, strict=True))).values()])
        for scale in (1, 100)
    )
    assert (in_units >= 0).all()
    np.testing.assert_allclose(in_cents.sum(1), 100 * in_units.sum(1), rtol=1e-6)


def test_real_brands_spend_about_their_reference_next_quarter():
    errors = []
    for path in sorted(reference("brands").glob("*.csv")):
        spend = pd.read_csv(path).filter(like="_spend").drop(columns="planted_spend").sort_index(axis=1)
        totals = Reference.of([build_history(**spend)], 13).totals
        assert not totals[spend.tail(13).sum().eq(0)].any()
        for end in len(spend) - np.array([13, 26, 39]):
            actual = spend[end : end + 13].sum()
            errors.append((Reference.of([build_history(**spend[:end])], 13).totals - actual).abs().sum() / actual.sum())
    assert np.median(errors) <= 0.36

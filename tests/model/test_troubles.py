"""The troubles of real businesses, each planted where the data can show it. The settings are the defaults."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mixplan
from mixplan.simulator import WARM_UP
from tests.helpers import ROLES, settings, world
from tests.model.helpers import without_drift

CLEAR = world(roi=6, noise=0.005)


SEARCH = replace(  # in flights, without which its level could not be told from the baseline's
    CLEAR.channels["search_S"],
    spend=CLEAR.channels["search_S"].spend * (np.arange(WARM_UP + 104) % 9 < 5),
    effectiveness=np.where(np.arange(WARM_UP + 104) < WARM_UP + 52, 1.0, 3.0),
)


def brought(channel):
    return channel.response(channel.spend)


@pytest.fixture(scope="module")
def changed():
    """TV does nothing, and search works three times as well in the second year."""
    more = brought(SEARCH) - brought(CLEAR.channels["search_S"]) - brought(CLEAR.channels["tv_S"])
    frame = CLEAR.frame.assign(revenue=CLEAR.frame["revenue"] + more, search_S=SEARCH.spend[WARM_UP:])
    return mixplan.fit(settings(), frame)


def test_a_channel_that_does_nothing_reaches_zero_and_gets_no_more(changed):
    assert changed.roi().set_index("channel")["roi_low"]["tv_S"] < 0.02
    tv = mixplan.optimize(changed).channels.set_index("channel").loc["tv_S"]
    assert tv["spend"] < tv["reference_spend"]


def test_a_change_is_shown_by_week_and_named(changed):
    search = changed.effectiveness().query("channel == 'search_S'")["effectiveness"]
    assert search.mean() == pytest.approx(1, rel=1e-4)
    assert search.tail(26).mean() / search.head(26).mean() == pytest.approx(3, rel=0.35)
    assert changed.effectiveness_changes()[["channel", "direction"]].to_numpy().tolist() == [["search_S", "better"]]


def test_steady_channels_are_not_said_to_change(sample):
    assert sample.effectiveness_changes().empty


def test_plans_use_todays_effectiveness(changed):
    plan = mixplan.optimize(changed, 52)
    planned = plan.allocations.query("channel == 'search_S'")["spend"].to_numpy()
    today = SEARCH.response_to_plan(planned) - SEARCH.response_to_plan(0 * planned)
    assert plan.channels.set_index("channel")["response"]["search_S"] == pytest.approx(today, rel=0.2)


def test_forecasts_allow_for_further_change(changed):
    steady = replace(changed, media=changed.media.having(volatility=changed.media["volatility"] / 100))
    steady = replace(steady, media=steady.media.having(drift=changed.media["drift"] * 100))  # which keeps the past
    frame = changed.history.continued(changed.history.spend[:, -52:])
    drifting, still = (model.forecast(frame) for model in (changed, steady))
    np.testing.assert_allclose(drifting.mean, still.mean, rtol=1e-4)
    assert drifting.draws[:, -13:].std(0).mean() > 1.2 * still.draws[:, -13:].std(0).mean()


def test_marginal_roi_is_todays(changed):
    np.testing.assert_allclose(changed.roi()["marginal_roi"], without_drift(changed).roi()["marginal_roi"])


@pytest.mark.slow
def test_spend_that_follows_demand_is_allowed_for_and_can_be_overruled():
    chasing = world(3, roi=4, chasing=0.4, demand=0.12, demand_memory=0.3, weeks=156)
    frame, truth = (
        chasing.frame.assign(searches=100 + 10 * chasing.demand),
        chasing.truth()["channels"]["search_S"]["roi"],
    )
    denied, default, measured = (
        mixplan.fit(settings(channels={"search_S": stated}), frame).roi().set_index("channel").loc["search_S"]
        for stated in ({"follows_demand": False}, {}, {"demand": "searches"})
    )
    assert truth < denied["roi_low"]
    assert default["roi_low"] < truth < default["roi_high"]
    assert abs(measured["roi"] - truth) < abs(denied["roi"] - truth) / 2


def test_a_moving_peak_is_forecast_where_it_next_falls():
    new_years = pd.to_datetime(["2021-02-12", "2022-02-01", "2023-01-22", "2024-02-10"])
    frame = world(weeks=170).frame
    days_before = (new_years.to_numpy() - frame[["DATE"]].to_numpy()) // np.timedelta64(1, "D")
    frame["revenue"] += 300_000 * ((days_before > 0) & (days_before <= 21)).any(1)
    model = mixplan.fit(settings({"country": "SG"}), frame[:156])
    np.testing.assert_allclose(
        model.predict(frame[156:].drop(columns="revenue"))["predicted"], frame["revenue"][156:], rtol=0.1
    )


def test_a_count_is_never_forecast_below_zero():
    frame = CLEAR.frame.assign(revenue=np.random.default_rng(0).poisson(np.linspace(1.5, 0, 104)))
    model = mixplan.fit(settings({"kpi_type": "conversions", "paid": ROLES["paid"][:1]}), frame, accept_data=True)
    assert mixplan.optimize(model, 52).forecast.filter(like="predicted").min(axis=None) == 0
    assert model.fit().filter(like="fitted").min(axis=None) == 0
    np.testing.assert_allclose(
        model.contributions().groupby("week")["contribution"].sum(), model.fit()["fitted"], atol=1e-6
    )

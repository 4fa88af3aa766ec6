"""Long-term effects, and reach and frequency: against numbers worked by hand, the simulator, and each other."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import lfilter

import mixplan
from benchmarks.brand import with_reach
from mixplan import InputError, optimize
from mixplan.ingest.roles.propose import propose
from mixplan.model import equation
from mixplan.model.effects import frequency, long_term
from mixplan.model.storage import dump_model, load_model
from mixplan.schemas.source import Source
from tests.helpers import ROLES, make_project, regions, settings, value, world

WORLD = world(4, weeks=156, bursts=1.0, long_term=1.5)
FRAME = with_reach(WORLD, best=5.0, seed=0)
REACH = {"reach": "reach", "frequency": "frequency"}
CHANNELS = {"tv_S": {"long_term": True}, "search_S": REACH}


@pytest.fixture(scope="module")
def brand():
    return mixplan.fit(settings(channels=CHANNELS), FRAME, accept_data=True)


def test_the_long_term_is_a_stock_of_the_short(brand):
    media, inputs = brand.media.select([2], slice(1)), brand.inputs.select([2])
    short = equation.contributions(long_term.short_term_only(media), inputs)[0, 0].double().numpy()
    retention, strength = 0.5 ** (1 / media["long_half_life"].item()), media["long_strength"].item()
    stock = lfilter([0, 1 - retention], [1, -retention], short)
    stock += media["earlier"].item() * short[:13].mean() * retention ** np.arange(len(short))
    np.testing.assert_allclose(equation.contributions(media, inputs)[0, 0], short + strength * stock, rtol=1e-4)
    late = equation.contributions(media, inputs.only(slice(150, None)))[0, 0]
    np.testing.assert_allclose(late, (short + strength * stock)[150:], rtol=1e-4)


def test_an_impression_is_worth_most_at_the_best_frequency():
    tried, slope, half = torch.linspace(1, 10, 901), 3.0, 4.0
    per_impression = 1 / (1 + (tried / half) ** -slope) / tried
    ours = frequency.worth(tried, tried[per_impression.argmax()], torch.tensor(slope - 1))
    np.testing.assert_allclose(ours / ours.max(), per_impression / per_impression.max(), atol=1e-3)


def test_both_are_found_and_add_up(brand):
    horizons = brand.roi_by_horizon().set_index("horizon")
    assert horizons["roi"]["short"] + horizons["roi"]["long"] == pytest.approx(horizons["roi"]["total"])
    assert horizons["roi"]["total"] == pytest.approx(brand.roi().set_index("channel")["roi"]["tv_S"])
    assert horizons["from_prior"]["long"] > horizons["from_prior"]["short"]
    best = brand.best_frequencies().iloc[0]
    assert best["best_frequency_low"] < 5 < best["best_frequency_high"]
    assert abs(best["best_frequency"] - 5) < abs(best["frequency"] - 5) / 2
    sums = brand.roi(by="quarter").groupby("channel")["contribution"].sum()
    np.testing.assert_allclose(sums, brand.roi()["contribution"], rtol=1e-4)
    assert mixplan.Model.roi(load_model(dump_model(brand))).equals(brand.roi())


def test_a_plans_gain_is_what_the_forecasts_add_up_to_in_the_end(brand):
    quick = replace(brand, media=brand.media.having(long_half_life=torch.full_like(brand.media["long_half_life"], 6)))
    plan = optimize(quick, frequency="best")
    weeks, chosen = quick.history.next_weeks(104), plan.channels["frequency"].dropna().item()

    def predicted(column, **more):
        spend = plan.allocations.pivot(index="week", columns="channel", values=column)
        return quick.predict(spend.assign(**more).reindex(weeks).fillna(dict.fromkeys(ROLES["paid"], 0)))["predicted"]

    gain = predicted("spend", frequency=chosen).sum() - predicted("reference_spend").sum()
    assert plan.summary["gain"].item() == pytest.approx(gain, rel=2e-3)
    assert plan.summary["gain_from_frequency"].item() > 0
    np.testing.assert_allclose(plan.forecast["predicted"], predicted("spend", frequency=chosen)[:13], rtol=1e-5)


def test_a_scenario_can_count_the_short_term_alone(brand):
    usual = {"min_share": 1, "max_share": 1}
    total, short = (optimize(brand, horizon=horizon, **usual).channels["response"] for horizon in ("total", "short"))
    np.testing.assert_allclose(total[:2], short[:2])
    assert total[2] > 1.2 * short[2]


@pytest.mark.parametrize(
    ("columns", "channel", "message"),
    [
        ({"frequency": FRAME["frequency"].mask(FRAME.index == 20, 0.4)}, REACH, "under one.*in week 2021-05-24"),
        (
            {"seen": (FRAME["reach"] * FRAME["frequency"]).mask(FRAME.index == 20, FRAME["reach"] * 0.9)},
            REACH | {"exposure": "seen"},
            "above 'seen', in week 2021-05-24",
        ),
        ({}, {"reach": "reach"}, "go together"),
    ],
)
def test_bad_reach_is_named_with_its_weeks(columns, channel, message):
    with pytest.raises(InputError, match=message):
        mixplan.fit(settings(channels={"search_S": channel}), FRAME.assign(**columns), accept_data=True)


def test_init_pairs_reach_with_frequency(tmp_path):
    FRAME.rename(columns={"reach": "Search reach", "frequency": "search_avg_freq"}).assign(
        tv_frequency=FRAME["frequency"][::-1].to_numpy()
    ).to_csv(tmp_path / "data.csv", index=False)
    proposal = propose(Source(path=tmp_path / "data.csv"))
    assert proposal.reach == {"search_S": ("Search reach", "search_avg_freq")}
    assert (proposal.context, proposal.organic) == (["price_B", "events"], [])


@pytest.mark.slow
@pytest.mark.exhaustive
def test_pooled_regions_from_file_to_report(tmp_path, weekly, flows, page):
    frame = regions(2)
    frame["frequency"] = 1 + np.random.default_rng(0).lognormal(0, 0.5, len(frame))
    frame["reach"] = 100 * frame["search_S"] / frame["frequency"]
    test = {"channel": "tv_S", "start": "2022-03-07", "end": "2022-05-01", "spend_change": -1e4, "lift": -1e4}
    config = make_project(
        tmp_path,
        frame,
        {"market": "region"},
        model={"pooling": "partial"},
        channels=CHANNELS,
        experiments=[test | {"standard_error": 2e4}],
    )
    weekly(config)
    flows.plan(name="best", frequency="best", horizon="short", config=str(config))
    assert value(config, "SELECT count(frequency) FROM latest_plan_channels") == 2
    assert pd.notna(value(config, "SELECT min(roi) FROM latest_horizon_roi"))
    page.goto((tmp_path / "published" / "report.html").as_uri())
    assert all(text in page.inner_text("main") for text in ("Short term and long term", "How often to show an ad"))

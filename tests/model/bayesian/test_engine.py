"""The Bayesian engine, on businesses whose true effects are known."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mixplan
from mixplan.schemas.tables import conform
from mixplan.tables import model_tables, plan_tables
from tests.helpers import ROLES, ROOT, settings, world
from tests.model.helpers import without_drift

WORLD = world()
FRAME = WORLD.frame
MAY_BE_EMPTY = ("effectiveness_changes", "context_levels", "horizon_roi", "best_frequencies")


def grades(model):
    return mixplan.check_model(model).set_index("check_name")


def true_roi(business):
    return pd.Series({name: channel["roi"] for name, channel in business.truth()["channels"].items()})


def assert_close_to(model, other, scale=1.0):
    """Within the Monte Carlo error of two independent fits."""
    draws, before = model.contribution_draws / scale, other.contribution_draws
    error = before.std(1) * np.sqrt(1 / np.array(model.evidence.ess) + 1 / np.array(other.evidence.ess))
    assert (np.abs(draws.mean(1) - before.mean(1)) < 4 * error).all()


def assert_publishable(model):
    tables = model_tables(model) | plan_tables(mixplan.optimize(model))
    for name, rows in tables.items():
        assert len(conform(name, rows.assign(run_id=1))) or name in MAY_BE_EMPTY


def test_the_sample_converges_on_its_truth(sample):
    truth = json.loads((ROOT / "data" / "truth.json").read_text())["channels"]
    roi = sample.roi().set_index("channel")
    actual = pd.Series({name: channel["roi"] for name, channel in truth.items()})[roi.index]
    assert list(roi.reset_index()) == [
        "channel",
        "spend",
        "contribution",
        "roi",
        "roi_low",
        "roi_high",
        "marginal_roi",
        "ess",
    ]
    assert (roi["ess"] >= 1000).all()
    assert actual.between(roi["roi_low"], roi["roi_high"]).sum() >= 4
    assert set(grades(sample)["grade"]) == {"pass"}


def test_contributions_add_up_to_the_fitted_kpi_in_every_week(sample):
    parts = sample.contributions()
    np.testing.assert_allclose(parts.groupby("week")["contribution"].sum(), sample.fit()["fitted"], rtol=1e-9)
    paid = parts.query("kind == 'paid'").groupby("component")["contribution"].sum()
    np.testing.assert_allclose(paid, sample.roi()["contribution"], rtol=1e-5)


def test_curves_pass_through_zero_and_the_contribution(small):
    curves, roi = small.response_curves([0, 1]).pivot(index="channel", columns="multiplier"), small.roi()
    assert (curves["response_high"][0] == 0).all()
    np.testing.assert_allclose(curves["response"][1], roi["contribution"])


def test_the_same_input_in_another_order_gives_the_same_output(small):
    again = mixplan.fit(settings({"paid": ROLES["paid"][::-1]}), FRAME[FRAME.columns[::-1]].iloc[::-1])
    assert_frame_equal(again.roi(), small.roi(), check_exact=True)


def test_units_do_not_matter(small):
    frame = FRAME.assign(revenue=FRAME["revenue"] / 1000, **(FRAME[ROLES["paid"]] * 100).round().astype(int))
    rescaled = mixplan.fit(settings({"kpi_type": "conversions"}), frame)
    assert_close_to(rescaled, small, 1 / 1000)
    roi = rescaled.roi()
    np.testing.assert_allclose(roi["cost_per_conversion"], roi["spend"] / roi["contribution"])
    # On the same draws, since two fits' plans differ by chance where the optimum is flat.
    media = small.media.having(
        half_saturation=small.media["half_saturation"] * 100, ceiling=small.media["ceiling"] / 1000
    )
    plans = [mixplan.optimize(model).spend for model in (replace(rescaled, media=media), small)]
    np.testing.assert_allclose(plans[0] / 100, plans[1], rtol=1e-3)


def test_exposure_is_modelled_while_roi_stays_in_spend(small):
    price = np.random.default_rng(0).lognormal(0, 0.4, len(FRAME))
    spend = FRAME["tv_S"] * price
    frame = FRAME.assign(tv_I=FRAME["tv_S"] * 50, tv_S=spend * FRAME["tv_S"].sum() / spend.sum(), worth=3.0)
    data = {"kpi_type": "conversions", "value_per_conversion": "worth"}
    model = mixplan.fit(settings(data, channels={"tv_S": {"exposure": "tv_I"}}), frame)
    assert_close_to(model, small)
    roi = model.roi()
    np.testing.assert_allclose(roi["roi"], 3 * roi["contribution"] / frame[roi["channel"]].sum().to_numpy())


def test_one_channel_is_enough():
    model = mixplan.fit(settings({"paid": ["tv_S"], "context": []}), world(channels=1, weeks=40).frame)
    assert_publishable(model)
    assert mixplan.optimize(model).summary["gain"].item() == 0


def test_awkward_channels_and_weeks():
    late = np.where(FRAME.index >= 102, 20_000, 0)
    frame = FRAME.assign(never_S=0, late_S=late, rare_S=np.where(FRAME.index % 17 == 0, 9_000, 0))
    frame.loc[[30, 60], "revenue"] = [0, -50_000]
    model = mixplan.fit(settings({"paid": [*ROLES["paid"], "never_S", "late_S", "rare_S"]}), frame)
    roi = model.roi().set_index("channel")
    assert roi.loc["never_S", ["roi", "roi_low", "marginal_roi"]].isna().all()
    assert roi.loc["never_S", "contribution"] == 0
    assert np.isfinite(roi.drop(index="never_S")).all(axis=None)
    assert "late_S" in grades(model).loc["rests_on_prior", "message"]
    assert "fail" not in set(grades(model)["grade"])
    assert (model.contributions().query("component == 'late_S'")["contribution_high"][:102] == 0).all()
    assert_publishable(model)


def test_channels_that_move_together_get_wide_intervals_and_a_flag():
    frame = world(roi=6).frame  # in which the data, and not the prior, decide an interval's width
    twin = frame["tv_S"] / 2
    model = mixplan.fit(settings({"paid": [*ROLES["paid"], "twin_S"]}), frame.assign(tv_S=twin, twin_S=twin))
    alone = mixplan.fit(settings(), frame)
    widths = [fitted.roi().set_index("channel").eval("roi_high - roi_low")["tv_S"] for fitted in (model, alone)]
    assert widths[0] > 1.5 * widths[1]
    assert "tv_S with twin_S" in grades(model).loc["move_together", "message"]


def test_an_excluded_month_is_ignored_but_its_spend_carries_over():
    chosen = settings(model={"exclude": [["2021-06-07", "2021-07-04"]]})
    month = FRAME["DATE"].between("2021-06-07", "2021-06-28")
    blank, wild = (
        mixplan.fit(chosen, FRAME.assign(revenue=FRAME["revenue"].mask(month, kpi))) for kpi in (np.nan, 9e9)
    )
    assert_frame_equal(blank.roi(), wild.roi(), check_exact=True)
    assert len(blank.fit()) == 100
    after = FRAME.assign(**FRAME[ROLES["paid"]].mask(month, 0)).iloc[:27]
    assert blank.predict(after)["predicted"].iloc[-1] < blank.predict(FRAME.iloc[:27])["predicted"].iloc[-1]


def test_the_baseline_takes_a_launch(small):
    model = mixplan.fit(settings(), FRAME.assign(revenue=FRAME["revenue"] + 400_000 * (FRAME.index >= 55)))
    trends = [
        fitted.contributions().query("component == 'trend'")["contribution"].to_numpy() for fitted in (model, small)
    ]
    assert np.diff(trends[0] - trends[1])[53:56].sum() == pytest.approx(400_000, rel=0.15)
    assert model.roi()["roi"].between(small.roi()["roi_low"], small.roi()["roi_high"]).all()


def test_priors_shapes_and_signs_steer_the_model():
    channels = {
        "tv_S": {"roi": [0.2, 0.22], "adstock": "weibull_pdf", "saturation": "logistic"},
        "search_S": {"half_life": [5, 5.2], "adstock": "geometric", "max_lag": 20},
        "social_S": {"adstock": "delayed", "max_lag": 3, "saturation": "none"},
    }
    model = mixplan.fit(settings(channels=channels, model={"signs": {"price_B": "positive"}}), FRAME)
    roi, weights = model.roi().set_index("channel"), model.carryover().pivot(index="lag", columns="channel")["weight"]
    assert 0.19 < roi.loc["tv_S", "roi"] < 0.25
    assert weights["search_S"][5] / weights["search_S"][0] == pytest.approx(0.5, abs=0.03)
    assert (weights["social_S"][4:] == 0).all()
    today = without_drift(model).roi().set_index("channel").loc["social_S"]
    assert today["marginal_roi"] == pytest.approx(today["roi"], rel=1e-3)
    effect = model.contributions().query("component == 'price_B'")["contribution"]
    assert np.corrcoef(effect, FRAME["price_B"])[0, 1] > 0.999  # though the truth is negative


@pytest.mark.slow
def test_lift_tests_correct_a_hidden_confounder():
    from benchmarks.demand import lift_test

    confounded = world(5, chasing=0.5, chasers=(0,), weeks=130)
    tests = [lift_test(confounded, "tv_S", first, np.random.default_rng(first)) for first in (60, 100)]
    truth = true_roi(confounded)["tv_S"]
    errors = [
        abs(
            mixplan.fit(settings(experiments=chosen), confounded.frame).roi().set_index("channel")["roi"]["tv_S"]
            - truth
        )
        for chosen in ([], tests[:1], tests)
    ]
    assert max(errors[1:]) < errors[0] / 2


def future(weeks):
    frame = FRAME.tail(weeks).drop(columns="revenue")
    return frame.assign(DATE=pd.date_range(FRAME["DATE"].iloc[-1], periods=weeks + 1, freq="7D")[1:])


def test_a_longer_horizon_leaves_the_earlier_forecasts_alone(small):
    long = future(26).drop(columns="price_B").assign(events="first seen now")
    assert list(small.predict(long)) == ["week", "predicted", "predicted_low", "predicted_high"]
    assert_frame_equal(small.predict(long).head(4), small.predict(long.head(4)), rtol=1e-6)
    with pytest.raises(mixplan.InputError, match="is missing"):
        small.predict(long.iloc[2:])

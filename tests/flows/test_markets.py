"""Several markets: apart, on one budget, and pooled."""

import shutil

import numpy as np
import pytest

import mixplan
from mixplan import InputError
from mixplan.schemas.problems import MixplanError
from mixplan.tables import model_tables
from tests.helpers import QUICK, make_project, query, regions, settings, value

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("markets")]

FRAME = regions(weeks=106)
EARLY = FRAME[FRAME["DATE"] < FRAME["DATE"].max()]
DATA = {"market": "region", "country": {"region00": "US", "region01": "DE"}}
JOINT = {"name": "joint", "across_markets": True, "markets": {"region00": {"max_share": 0.9}}}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, weekly):
    frame = EARLY.drop(index=range(106, 130))  # one market is shorter, and one lacks a channel
    frame.loc[frame["region"] == "region02", "social_S"] = np.nan
    config = make_project(tmp_path_factory.mktemp("markets"), frame, DATA, scenarios=[{}, JOINT])
    weekly(config)
    return config


@pytest.fixture
def config(first_run, tmp_path):
    return shutil.copytree(first_run.parent, tmp_path / "project") / "mixplan.toml"


def newest_week():
    week = FRAME[FRAME["DATE"] == FRAME["DATE"].max()].copy()
    week.loc[week["region"] == "region02", "social_S"] = np.nan
    return week


def test_each_market_keeps_its_budget_unless_money_may_move(first_run):
    plans = query(first_run, "SELECT *, budget / reference_budget AS share FROM latest_plans").set_index("scenario")
    np.testing.assert_allclose(plans.loc["default", "share"], 1)
    assert plans.loc["joint"].set_index("market")["share"]["region00"] <= 0.9 + 1e-6
    totals = query(first_run, "SELECT * FROM total_plans").set_index("scenario")
    assert totals["budget"]["joint"] == pytest.approx(totals["budget"]["default"])
    assert totals["gain"]["joint"] == pytest.approx(plans.loc["joint", "gain"].sum())
    assert value(first_run, "SELECT sum(spend) FROM total_allocations") == pytest.approx(totals["budget"].sum())
    assert value(first_run, "SELECT count(*) FROM latest_channel_roi WHERE roi IS NULL") == 1


def test_one_markets_bad_data_keep_its_last_plan_and_its_money(config, weekly):
    week = newest_week()
    week.loc[week["region"] == "region01", "tv_S"] = -1
    week.to_csv(config.with_name("weekly.csv"), index=False)
    make_project(config.parent, data=DATA, scenarios=[{}, JOINT | {"across_markets": False, "markets": {}}])
    with pytest.raises(InputError, match="Market region01: column 'tv_S': negative"):
        weekly(config)
    runs = query(config, "SELECT DISTINCT market, run_id FROM latest_allocations ORDER BY market")
    assert list(runs["run_id"]) == [2, 1, 2]
    assert "region01" in (config.parent / "published" / "report.html").read_text().split('class="notice"')[1][:200]


def test_a_stated_budget_counts_the_market_that_kept_its_plan(config, weekly):
    budget = value(config, "SELECT budget FROM total_plans WHERE scenario = 'joint'")
    newest_week().assign(revenue=lambda week: week["revenue"].mask(week["region"] == "region01", 0)).to_csv(
        config.with_name("weekly.csv"), index=False
    )
    make_project(config.parent, data=DATA, scenarios=[{"name": "joint", "budget": budget}])
    with pytest.raises(InputError, match="region01.*unlike its history"):
        weekly(config)
    assert value(config, "SELECT budget FROM total_plans WHERE scenario = 'joint'") == pytest.approx(budget)


def test_one_failed_fit_does_not_stop_the_others(config, weekly, monkeypatch):
    from mixplan.model.ridge import engine as ridge

    def fit(histories, *rest, real=ridge.fit):
        return 1 / 0 if histories[0].market == "region00" else real(histories, *rest)

    monkeypatch.setattr(ridge, "fit", fit)
    newest_week().to_csv(config.with_name("weekly.csv"), index=False)
    with pytest.raises(MixplanError, match="Market region00: .*ZeroDivisionError"):
        weekly(config)
    assert list(query(config, "SELECT run_id FROM latest_runs ORDER BY market")["run_id"]) == [1, 2, 2]
    assert "return 1 / 0 if" in (config.parent / ".mixplan" / "errors.log").read_text()


def test_a_national_channel_is_counted_once_and_each_market_keeps_its_budget(tmp_path, weekly):
    tv = FRAME["tv_S"][:106]
    frame = FRAME.assign(tv_S=np.tile(tv, 3))
    config = make_project(tmp_path, frame[frame.index % 106 < 105], {"market": "region"})
    with pytest.raises(InputError, match="national = true"):
        weekly(config)
    weekly(make_project(tmp_path, data={"market": "region"}, channels={"tv_S": {"national": True}}))
    assert value(config, "SELECT spend FROM total_channel_roi WHERE channel = 'tv_S'") == pytest.approx(tv[:105].sum())
    np.testing.assert_allclose(query(config, "SELECT budget / reference_budget FROM latest_plans"), 1, rtol=1e-6)
    changes = "SELECT spend / reference_spend AS change FROM latest_plan_channels WHERE channel = 'tv_S'"
    assert np.ptp(query(config, changes)["change"]) < 1e-9

    # While one market keeps last week's plan, the others cannot change what the nation buys.
    planned = query(config, "SELECT market, spend FROM latest_plan_channels WHERE channel = 'tv_S' ORDER BY market")
    week = frame[frame.index % 106 == 105]
    week.assign(revenue=week["revenue"] * [1, 100, 1]).to_csv(config.with_name("weekly.csv"), index=False)
    with pytest.raises(InputError, match="Market region01"):
        weekly(config)
    kept = query(config, "SELECT spend FROM latest_plan_channels WHERE channel = 'tv_S' ORDER BY market")
    np.testing.assert_allclose(kept["spend"], planned["spend"], rtol=1e-6)


def test_python_fits_markets_and_splits_one_budget():
    models = mixplan.fit_markets(settings({"market": "region"}, model=QUICK), FRAME)
    apart = sum(mixplan.optimize(model).summary["gain"].item() for model in models.values())
    assert mixplan.optimize(models).summary["gain"].sum() >= apart * (1 - 1e-6)


@pytest.mark.slow
def test_pooled_regions_share_shapes_and_narrow_their_intervals():
    frame = regions(4, weeks=60).drop(index=range(10)).assign(people=1000.0)
    frame["people"] = frame.groupby("region")["revenue"].transform("mean") * 3
    data = {"market": "region", "population": "people"}
    pooled = mixplan.fit_markets(settings(data, model={"pooling": "partial"}), frame)
    alone = mixplan.fit_markets(settings(data), frame.query("region == 'region00'"))["region00"]
    assert pooled["region00"].carryover().equals(pooled["region03"].carryover())
    widths = [model.roi().eval("log(roi_high / roi_low)").sum() for model in (pooled["region00"], alone)]
    assert widths[0] < widths[1]
    for model in pooled.values():
        tables = model_tables(model)
        assert "fail" not in set(mixplan.check_model(model)["grade"])
        assert (tables["fitted_kpi"].eval("fitted / actual - 1").abs() < 0.15).all()


def test_a_market_that_drops_out_is_held_until_it_is_ignored(config, weekly, flows):
    newest_week().query("region != 'region00'").to_csv(config.with_name("weekly.csv"), index=False)
    make_project(config.parent, data=DATA)
    with pytest.raises(InputError, match="Market region00: .*ignore_markets"):
        weekly(config)
    flows.restore(2, str(config))
    assert list(query(config, "SELECT run_id FROM latest_runs ORDER BY market")["run_id"]) == [1, 2, 2]
    make_project(config.parent, data=DATA | {"ignore_markets": ["region00"]})
    weekly(config)
    assert value(config, "SELECT markets FROM total_plans") == 2

"""A national amount is counted once, however it is delivered."""

import numpy as np
import pandas as pd
import pytest

from mixplan import InputError
from tests.helpers import regions
from tests.ingest.helpers import FRAME as NATION
from tests.ingest.helpers import intake

PEOPLE = {"region00": 5.0, "region01": 3.0, "region02": 2.0}
FRAME = regions().assign(people=lambda frame: frame["region"].map(PEOPLE), tv_S=np.tile(NATION["tv_S"], 3))
DATA = {"market": "region", "population": "people"}
NATIONAL = {"channels": {"tv_S": {"national": True}}}


def tv(found):
    return pd.DataFrame({history.market: history.frame["tv_S"] for history in found.require_all()})


def assert_split_by_population(found):
    np.testing.assert_allclose(tv(found), np.outer(NATION["tv_S"], [0.5, 0.3, 0.2]))


def test_a_repeated_amount_is_held_until_it_is_declared():
    with pytest.raises(InputError, match=r"'tv_S': several markets .* `national = true` under \[channels.tv_S\]"):
        tv(intake(FRAME, consent={"accept_data": True}, **DATA))
    assert_split_by_population(intake(FRAME, sections=NATIONAL, **DATA))
    each = intake(FRAME, sections={"channels": {"tv_S": {"national": False}}}, **DATA)
    assert tv(each).sum(axis=None) == pytest.approx(3 * NATION["tv_S"].sum())


def test_two_regions_of_three_that_repeat_an_amount_are_asked_about():
    frame = FRAME.assign(tv_S=FRAME["tv_S"].mask(FRAME["region"] == "region02", FRAME["search_S"] / 3))
    with pytest.raises(InputError, match="same amount"):
        tv(intake(frame, **DATA))


def test_the_amount_may_stand_on_one_row_and_come_week_by_week():
    frame = FRAME.assign(tv_S=FRAME["tv_S"].where(FRAME["region"] == "region01"))
    is_early = frame["DATE"] < "2022-12-01"
    first = intake(frame[is_early], sections=NATIONAL, **DATA)
    assert_split_by_population(intake(frame[~is_early], first, sections=NATIONAL, **DATA))


def test_without_population_the_kpi_splits_it_and_a_new_week_restates_nothing():
    early, whole = (
        tv(intake(rows, sections=NATIONAL, market="region")) for rows in (FRAME.groupby("region").head(80), FRAME)
    )
    np.testing.assert_allclose(whole.sum(axis=1), NATION["tv_S"])
    pd.testing.assert_frame_equal(whole.head(80), early, check_freq=False)


def test_exposure_is_split_with_its_spend():
    channels = {"tv_S": {"national": True, "exposure": "grps"}}
    found = intake(FRAME.assign(grps=FRAME["tv_S"] / 100), sections={"channels": channels}, **DATA)
    assert sum(history.frame["grps"].sum() for history in found.valid) == pytest.approx(NATION["tv_S"].sum() / 100)


def test_stored_weeks_that_repeat_the_amount_are_not_joined_to_split_ones():
    is_early = FRAME["DATE"] < "2022-06-01"
    first = intake(FRAME[is_early], sections={"channels": {"tv_S": {"national": False}}}, **DATA)
    with pytest.raises(InputError, match="Deliver the whole history once"):
        tv(intake(FRAME[~is_early], first, {"accept_data": True}, NATIONAL, **DATA))
    assert_split_by_population(intake(FRAME, first, {"accept_data": True}, NATIONAL, **DATA))


@pytest.mark.parametrize("market", [None, "", "National"])
def test_long_spend_without_a_region(tmp_path, market):
    rows = pd.DataFrame({"date": NATION["DATE"], "channel": "tv_S", "spend": NATION["tv_S"]})
    (rows if market is None else rows.assign(region=market)).to_csv(tmp_path / "tv.csv", index=False)
    data = DATA | {"spend": {"path": tmp_path / "tv.csv"}}
    with pytest.raises(InputError, match="name no market.*`national = true`"):
        intake(FRAME.drop(columns="tv_S"), **data)
    assert_split_by_population(intake(FRAME.drop(columns="tv_S"), sections=NATIONAL, **data))


@pytest.mark.parametrize("name", ["Total", "National", "UK"])
def test_the_amount_may_stand_on_a_row_for_the_nation(name):
    nation = FRAME.groupby("DATE", as_index=False).sum(numeric_only=True).assign(region=name, tv_S=NATION["tv_S"])
    nation = nation.assign(revenue=np.nan) if name == "National" else nation
    assert_split_by_population(intake(pd.concat([FRAME.assign(tv_S=0.0), nation]), sections=NATIONAL, **DATA))


def test_spend_in_a_misspelt_market_is_not_dropped(tmp_path):
    rows = regions().rename(columns={"DATE": "date", "tv_S": "spend"})[["date", "region", "spend"]]
    rows.loc[5, "region"] = "regoin00"
    rows.assign(channel="tv_S").to_csv(tmp_path / "tv.csv", index=False)
    with pytest.raises(InputError, match="'regoin00' has spend but no KPI .did you mean 'region00'"):
        intake(FRAME.drop(columns="tv_S"), spend={"path": tmp_path / "tv.csv"}, **DATA)

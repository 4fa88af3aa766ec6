"""Monthly invoices, exposure that disagrees with spend, and totals that pose as channels."""

import numpy as np
import pandas as pd
import pytest

from mixplan import InputError
from tests.helpers import ROLES
from tests.ingest.helpers import FRAME, changed, intake, weeks

TRUE = pd.Series(np.random.default_rng(0).lognormal(9, 0.4, 104))
MONTHS = FRAME["DATE"].dt.to_period("M")
EXPOSED = {"channels": {"social_S": {"exposure": "views"}}}


def invoiced(keep):
    spend = TRUE.groupby(MONTHS).transform("sum").mask(MONTHS.duplicated(keep), 0)
    return FRAME.assign(social_S=spend, views=TRUE * 200)


@pytest.mark.parametrize("keep", ["first", "last"])
@pytest.mark.parametrize("rows", [slice(None), slice(2, -2)], ids=["whole months", "months cut short"])
def test_invoices_are_spread_by_exposure(keep, rows):
    np.testing.assert_allclose(weeks(invoiced(keep)[rows], sections=EXPOSED)["social_S"], TRUE[rows])


def test_invoices_are_stored_as_they_came_so_that_a_later_one_is_spread_too():
    first = intake(invoiced("last")[:102], sections=EXPOSED)
    np.testing.assert_allclose(weeks(invoiced("last")[102:], first, sections=EXPOSED)["social_S"], TRUE)


@pytest.mark.parametrize(("keep", "setting"), [("first", "month_start"), ("last", "month_end")])
def test_without_exposure_the_run_is_held_until_a_setting_spreads_them(keep, setting):
    with pytest.raises(InputError, match="'social_S': its spend comes in one week of each month.*invoiced"):
        weeks(invoiced(keep), consent={"accept_data": True})
    spread, kept = (
        weeks(invoiced(keep), sections={"channels": {"social_S": {"invoiced": how}}}) for how in (setting, "weekly")
    )
    np.testing.assert_allclose(spread["social_S"], TRUE.groupby(MONTHS).transform("mean"))
    np.testing.assert_allclose(kept["social_S"], invoiced(keep)["social_S"])


def test_small_fees_between_the_invoices_do_not_hide_them():
    frame = invoiced("last").assign(social_S=lambda frame: frame["social_S"] + 35)
    np.testing.assert_allclose(weeks(frame, sections=EXPOSED)["social_S"], TRUE + 35, atol=35)


def test_a_monthly_mailing_with_its_own_exposure_stays_as_it_is():
    frame = invoiced("first").assign(views=lambda frame: frame["social_S"] * 3)
    np.testing.assert_allclose(weeks(frame, sections=EXPOSED)["social_S"], frame["social_S"])


def test_spend_without_exposure_is_given_it_and_named():
    frame = FRAME.assign(social_S=TRUE, views=TRUE.where(FRAME.index >= 45, 0) * 200)
    found = intake(frame, sections=EXPOSED)
    np.testing.assert_allclose(found.valid[0].frame["views"], TRUE * 200)
    assert any("has spend but no 'views' in 45 weeks" in note for note in found.notes)


def test_exposure_without_spend_is_held():
    frame = FRAME.assign(social_S=TRUE.where(FRAME.index >= 45, 0), views=TRUE * 200)
    with pytest.raises(InputError, match="of its 'views' comes in weeks without spend"):
        weeks(frame, sections=EXPOSED)
    assert intake(frame, intake(frame, consent={"accept_data": True}, sections=EXPOSED), sections=EXPOSED).valid


TOTALS = {
    "media": FRAME[ROLES["paid"]].sum(axis=1).round(),
    "digital": FRAME["search_S"] + FRAME["social_S"],
    "gross": FRAME[ROLES["paid"]].sum(axis=1) * 1.15,
    "Total spend": FRAME[ROLES["paid"]].sum(axis=1) + TRUE,
}


@pytest.mark.parametrize("name", TOTALS)
def test_a_total_is_no_channel(name):
    with pytest.raises(InputError, match=f"'{name}': it is a total of .*Remove it from `data.paid`"):
        weeks(FRAME.assign(**{name: TOTALS[name]}), paid=[*ROLES["paid"], name])


def test_a_large_channel_is_no_total():
    frame = changed(FRAME, "tv_S", slice(None), 100_000 + 10 * TRUE)
    assert intake(frame).valid


REACH = {"channels": {"social_S": {"reach": "reach", "frequency": "frequency"}}}
WITH_REACH = FRAME.assign(social_S=TRUE, reach=TRUE * 80, frequency=2.5)


def test_reach_without_spend_is_held_once():
    frame = changed(WITH_REACH, "social_S", slice(44), 0.0)
    assert [hold.where for hold in intake(frame, sections=REACH).holds] == ["column 'social_S'"]
    assert intake(frame, intake(frame, consent={"accept_data": True}, sections=REACH), sections=REACH).valid


@pytest.mark.parametrize(("rows", "hold_count"), [(slice(50, 51), 0), (slice(45, None), 1)])
def test_spend_without_reach_is_estimated_and_held_if_large(rows, hold_count):
    frame = changed(WITH_REACH, ["reach", "frequency"], rows, 0.0)
    assert len(intake(frame, sections=REACH).holds) == hold_count
    (history,) = intake(frame, consent={"accept_data": True}, sections=REACH).require_all()
    np.testing.assert_allclose(history.frame[["reach", "frequency"]], WITH_REACH[["reach", "frequency"]])
    assert history.todays_price("social_S") == pytest.approx(1 / 200)


def test_unpaid_exposure_that_accumulates_is_held():
    frame = FRAME.assign(social_S=TRUE.where(FRAME.index < 90, 0), views=TRUE * 200)
    stored = intake(frame[:96], sections=EXPOSED)
    assert stored.valid
    assert [hold.where for hold in intake(frame[96:], stored, sections=EXPOSED).holds] == ["column 'social_S'"]


def test_invoices_are_spread_by_reach_times_frequency():
    frame = WITH_REACH.assign(social_S=invoiced("last")["social_S"])
    np.testing.assert_allclose(weeks(frame, sections=REACH)["social_S"], TRUE)

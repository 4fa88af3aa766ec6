"""Rates and averages are never summed, and additive columns are never taken for them."""

import numpy as np
import pytest

from mixplan import InputError
from mixplan.ingest.roles.propose import propose
from mixplan.schemas.source import Source
from tests.helpers import ROLES
from tests.ingest.helpers import FRAME, daily, weeks

DAYS = daily(FRAME)
LEVEL = DAYS["revenue"] / DAYS["revenue"].mean()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("conversion_rate", (3 * LEVEL).round(2)),
        ("conversions", LEVEL.map(lambda level: f"{0.03 * level:.2%}")),
        ("y", 0.03 * LEVEL),
        ("Avg order value (EUR)", 80 * LEVEL),
        ("revenue_per_visit", 4 * LEVEL),
        ("AOV", (80 * LEVEL).round()),
    ],
)
def test_daily_rate_as_kpi_is_rejected(name, values):
    with pytest.raises(InputError, match="cannot be summed") as error:
        weeks(DAYS.assign(**{name: values}), kpi=name)
    assert [problem.where for problem in error.value.problems] == [f"column {name!r}"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("revenue_millions", 0.2 * LEVEL),
        ("rate_card_sales", 1000 * LEVEL),
        ("sales_per_day", 1000 * LEVEL),
        ("signups_flat_rate", (50 * LEVEL).round()),
        ("conversions", 3.3 * LEVEL),
        ("orders", (LEVEL > 1).astype(float)),
    ],
)
def test_additive_daily_kpi_is_summed(name, values):
    spend = DAYS[ROLES["paid"]] * values.mean() / DAYS["revenue"].mean()  # in the units of this KPI
    frame = weeks(DAYS.assign(**spend, **{name: values}), consent={"accept_data": True}, kpi=name)
    assert frame[name].sum() == pytest.approx(values.sum())


def test_organic_rate_is_rejected_and_is_averaged_as_context():
    days = DAYS.assign(email_open_rate=0.2 * LEVEL)
    with pytest.raises(InputError, match="'email_open_rate'.*`data.context`"):
        weeks(days, organic=["email_open_rate"])
    np.testing.assert_allclose(weeks(days, context=["email_open_rate"])["email_open_rate"], 0.2 * LEVEL[::7])


def test_exposure_rate_is_rejected():
    with pytest.raises(InputError, match="'search_ctr'.*cannot be summed"):
        weeks(DAYS.assign(search_ctr=0.02 * LEVEL), sections={"channels": {"search_S": {"exposure": "search_ctr"}}})


def test_init_does_not_propose_a_daily_rate_as_organic(tmp_path):
    DAYS.assign(email_open_rate=np.random.default_rng(0).uniform(0.1, 0.3, len(DAYS))).to_csv(tmp_path / "a.csv")
    assert "email_open_rate" in propose(Source(path=tmp_path / "a.csv")).left_out

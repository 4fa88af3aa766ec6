"""Finance's answers in SQL, commands, the workbook and the report, for markets and their total."""

import numpy as np
import openpyxl
import pytest

import mixplan
from tests.helpers import ROLES, command, make_project, query, regions, value

FRAME = regions(2, 110)
SECTIONS = {"data": {"market": "region", "margin": 0.4}, "groups": {"digital": ["search_S", "social_S"]}}


@pytest.mark.slow
def test_markets_and_their_total(tmp_path, weekly, flows, page):
    weekly(make_project(tmp_path, FRAME.groupby("region").head(104), **SECTIONS))
    first_total = query(tmp_path / "mixplan.toml", "FROM total_period_roi ORDER BY ALL")
    config = make_project(tmp_path, FRAME, **SECTIONS)
    weekly(config)

    years = query(config, "FROM total_period_roi WHERE period_type = 'year' ORDER BY period, channel")
    models = mixplan.fit_markets(config)
    expected = mixplan.roi(models, by="year")
    np.testing.assert_allclose(
        years[["spend", "roi", "roi_low", "profit_high"]],
        expected[["spend", "roi", "roi_low", "profit_high"]],
        rtol=1e-5,
    )
    for view in ("latest_period_roi", "latest_group_roi", "total_group_roi"):
        spend = value(config, f"SELECT sum(spend) FROM {view} WHERE period_type = 'month'")
        assert spend == pytest.approx(FRAME[ROLES["paid"]].sum(axis=None))
    change = FRAME.groupby(FRAME["DATE"].dt.year)["revenue"].sum().diff()[2022]
    for view in ("latest_due_to", "total_due_to"):
        assert value(config, f"SELECT sum(kpi_change) FROM {view} WHERE period = '2022'") == pytest.approx(change)
    (review,) = query(config, "FROM total_plan_reviews").itertuples()
    assert (review.plan_run_id, review.observed_weeks) == (1, 6)
    assert review.actual_spend == pytest.approx(FRAME.groupby("region").tail(6)[ROLES["paid"]].sum(axis=None))
    assert review.promised_gain == pytest.approx(value(config, "SELECT sum(gain) FROM plans WHERE run_id = 1"))

    assert f"{abs(change):,.0f}" in command(tmp_path, "explain", 2022, "--against", 2021)
    assert "digital" in command(tmp_path, "roi", "--groups", "--market", "region01")
    assert "6 of 13" in command(tmp_path, "review")
    command(tmp_path, "export")
    assert {"total_due_to", "period_roi", "plan_reviews"} <= set(
        openpyxl.load_workbook(tmp_path / "published/mixplan.xlsx").sheetnames
    )
    page.goto((tmp_path / "published" / "report.html").as_uri())
    page.wait_for_selector("main:not([hidden]) [data-chart=last_year_explained] svg")
    assert "no experiment has measured them" in page.inner_text("main")

    flows.restore(1, str(config))
    assert query(config, "FROM total_period_roi ORDER BY ALL").equals(first_total)

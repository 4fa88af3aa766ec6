"""Holidays reach Prophet in the right weeks."""

import pandas as pd
import pytest

from mixplan.ingest.intake import read, validate
from mixplan.model.baseline.decompose import decompose
from tests.helpers import settings
from tests.ingest.helpers import FRAME, intake


def holiday_weeks(history, ahead=0):
    found, weeks = decompose(history), history.weeks.append(history.next_weeks(ahead))
    return weeks[found.terms[: len(weeks), found.kinds == "holidays"].any(1)]


@pytest.mark.parametrize(("first", "label"), [("2021-01-04", "start"), ("2021-01-03", "start"), ("2021-01-09", "end")])
def test_holidays_land_in_the_week_that_holds_them(tmp_path, first, label):
    frame = FRAME.assign(DATE=pd.date_range(first, periods=104, freq="7D"))
    (tmp_path / "own.csv").write_text("ds,holiday,country\n2021-05-13,fair,XX\n2022-05-26,fair,XX\n2021-08-01,x,FR\n")
    data = {"week_label": label, "holidays": tmp_path / "own.csv", "country": "XX"}
    (history,) = validate(read(settings(data), frame=frame)).require_all()
    marked = holiday_weeks(history)
    starts = marked - pd.Timedelta(days=6 if label == "end" else 0)
    assert (pd.to_datetime(["2021-05-13", "2022-05-26"]) - starts).days.isin(range(7)).all()


def test_extra_holidays_are_added_to_the_countrys(tmp_path):
    (tmp_path / "own.csv").write_text("ds,holiday\n2021-08-04,fair\n")
    (history,) = validate(read(settings({"holidays": tmp_path / "own.csv", "country": "DE"}), frame=FRAME)).valid
    marked = holiday_weeks(history)
    assert {"2021-08-02", "2021-12-20"} <= set(marked.strftime("%Y-%m-%d"))


def test_a_future_eid_is_forecast_like_the_past_ones():
    (history,) = intake(FRAME.assign(DATE=pd.date_range("2024-12-30", periods=104, freq="7D")), country="SA").valid
    assert "2027-03-08" in holiday_weeks(history, ahead=104)

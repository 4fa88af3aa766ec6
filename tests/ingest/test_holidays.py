"""The holidays that a country code brings, and codes that would bring none."""

from datetime import date

import pytest

from mixplan import InputError
from mixplan.public_holidays import public_holidays
from tests.helpers import regions
from tests.ingest.helpers import FRAME, intake


@pytest.mark.parametrize(
    ("code", "day"), [("GB-ENG", date(2022, 4, 18)), ("CA-QC", date(2022, 6, 24)), ("DE-BY", date(2022, 1, 6))]
)
def test_a_region_has_holidays_that_its_country_lacks(code, day):
    assert intake(FRAME, country=code.lower()).valid
    assert day in dict(public_holidays(code, [2022]))
    assert day not in dict(public_holidays(code[:2], [2022]))


@pytest.mark.parametrize("code", ["SA", "AE", "ID", "TR", "MY", "NG"])
def test_a_future_eid_has_the_name_of_the_past_ones(code):
    past, future = ({name for _, name in public_holidays(code, [year]) if "Fitr" in name} for year in (2023, 2036))
    assert past & future


@pytest.mark.parametrize(
    ("code", "message"), [("XX", "not known"), ("GB-XYZ", "GB-ENG"), ("BV", "no calendar of public holidays")]
)
def test_a_code_that_brings_no_holidays_is_refused(code, message):
    with pytest.raises(InputError, match=message):
        intake(FRAME, country=code)


@pytest.mark.parametrize("rows", ["ds,holiday\n2021-08-04,fair\n", "ds,holiday,country\n2021-08-04,fair,DE\n"])
def test_a_holidays_file_does_not_excuse_an_unknown_code(tmp_path, rows):
    (tmp_path / "days.csv").write_text(rows)
    with pytest.raises(InputError, match="'GER' is not known"):
        intake(FRAME, country="GER", holidays=tmp_path / "days.csv")


@pytest.mark.parametrize("data", [{"country": {"regoin00": "DE"}}, {"ignore_markets": ["regoin00"]}])
def test_a_mistyped_market_is_refused(data):
    with pytest.raises(InputError, match="no market 'regoin00' .did you mean 'region00'"):
        intake(regions(), market="region", **data)

"""Settings are strict, and their faults are told in plain words."""

import pytest

from mixplan import InputError, Settings
from tests.helpers import make_project, settings


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"model": {"sead": 1}}, "unknown key 'sead' .did you mean 'seed'"),
        ({"channels": {"tv": {}}}, "names 'tv', which is not in data.paid or data.organic .did you mean 'tv_S'"),
        ({"channels": {"tv_S": {"roi": [3, 1]}}}, "0 < low < high"),
        ({"data": {"context": ["tv_S"]}}, "more than one role"),
        ({"data": {"paid": [f"c{n}" for n in range(201)]}}, "at most 200"),
        ({"schedule": {"timezone": "Europe"}}, "not a time zone"),
        ({"schedule": {"timezone": "Mars/Base"}}, "not a time zone"),
        ({"scenarios": [{"goal": "target_roi"}]}, "needs `target`"),
        ({"scenarios": [{}, {}]}, "two scenarios are named 'default'"),
        ({"schedule": {"timezone": "Europe"}}, "not a time zone"),
        ({"data": {"paid": []}}, "data.paid: empty. Name at least one"),
        ({"data": {"paid": "tv_S"}}, "'tv_S' is not allowed. Give a list in square brackets"),
        ({"data": {"encoding": "latin-99"}}, "not an encoding"),
        ({"channels": {"tv_S": {"national": True}}}, "national channel needs data.market"),
        ({"model": {"pooling": "partial"}}, "needs data.market"),
    ],
)
def test_bad_settings_name_the_fault(sections, message):
    with pytest.raises(InputError, match=message):
        settings(**sections)


def test_paths_are_relative_to_the_settings_file(tmp_path):
    assert Settings.load(make_project(tmp_path / "deep")).data.path == tmp_path / "deep" / "weekly.csv"


def test_a_refused_item_is_not_also_a_missing_one():
    with pytest.raises(InputError) as refused:
        settings(scenarios=[{"weeks": 0}])
    assert str(refused.value) == "test scenarios no. 1.weeks: 0 is not allowed. Give a number of at least 1."

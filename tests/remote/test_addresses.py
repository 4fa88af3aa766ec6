"""URLs in the settings, and what may be shown of them."""

import sqlite3
import sys

import pytest

from mixplan.ingest.intake import read
from mixplan.schemas.address import Address
from mixplan.schemas.problems import InputError
from tests.helpers import settings, world


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@host/db",
        "postgresql://me:hun@ter/2?hunter2@host/db",
        "postgresql://host/db?user=me@home&password=hunter2",
        "https://host/weekly.csv?X-Amz-Signature=hunter2",
    ],
)
def test_no_secret_is_shown_or_stored(url):
    table = {"url": url, "table": "t"}
    given = settings(table, scenarios=[{"calendar": table}], experiment_file={"path": url}, publish={"url": url})
    assert "hunter2" not in repr(given) + given.model_dump_json() + given.essentials()
    assert not Address(url).is_safe_to_store


@pytest.mark.parametrize(
    "keys", [{"url": "host=a password=hunter2"}, {"url": ["x://a:hunter2@b"]}, {"kpi_type": "x://a:hunter2@b"}]
)
def test_a_slip_in_the_settings_repeats_no_secret(keys):
    with pytest.raises(InputError) as raised:
        settings(keys)
    assert "hunter2" not in str(raised.value)


def test_variables_are_escaped_where_they_are_credentials(monkeypatch):
    monkeypatch.setenv("SECRET", "a@b/c")
    assert Address("x://me:${SECRET}@host/${SECRET}").resolved() == "x://me:a%40b%2Fc@host/a@b/c"
    with pytest.raises(InputError, match=r"\$\{UNSET\}, which is not set"):
        Address("${UNSET}").resolved()


@pytest.mark.parametrize(
    ("library", "keys", "extra"),
    [("psycopg", {"url": "postgres://127.0.0.1:1/db", "table": "t"}, "postgres"), ("s3fs", {"path": "s3://a/b"}, "s3")],
)
def test_a_missing_extra_names_itself(monkeypatch, library, keys, extra):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=rf"pip install '\.\[{extra}\]'"):
        read(settings(keys))


def test_sqlite_is_read_by_its_url(tmp_path):
    frame = world().frame
    with sqlite3.connect(tmp_path / "shop.sqlite") as connection:
        frame.to_sql("weekly", connection, index=False)
    weeks = read(settings({"url": f"sqlite:///{tmp_path}/shop.sqlite", "table": "weekly"})).histories["all"].frame
    assert list(weeks["revenue"]) == list(frame["revenue"])

"""`query`, `table` and `encoding` are applied or rejected, never ignored."""

import duckdb
import pytest

from mixplan import InputError
from tests.helpers import settings
from tests.ingest.helpers import FRAME, assert_clean, weeks

ACCENTED = FRAME.assign(events=FRAME["events"].replace("sale", "été"), remark="ok")


@pytest.mark.parametrize("option", [{"query": "SELECT * FROM weekly LIMIT 60"}, {"table": "weekly"}])
@pytest.mark.parametrize(("name", "writer"), [("a.csv", "to_csv"), ("a.parquet", "to_parquet"), ("a.xlsx", "to_excel")])
def test_database_option_is_rejected_on_a_file(tmp_path, option, name, writer):
    getattr(FRAME, writer)(tmp_path / name)
    for path in (tmp_path / name, tmp_path):
        with pytest.raises(InputError, match=f"`{next(iter(option))}`.*{name}"):
            weeks(path, **option)


def test_query_applies_once_the_file_is_imported_into_duckdb(tmp_path):
    FRAME.to_csv(tmp_path / "a.csv", index=False)
    with duckdb.connect(tmp_path / "a.duckdb") as database:
        database.read_csv(tmp_path / "a.csv").create("weekly")
    query = "SELECT * FROM weekly ORDER BY DATE LIMIT 60"
    assert_clean(weeks(tmp_path / "a.duckdb", query=query), FRAME.head(60))
    with pytest.raises(InputError, match="`table` and `query`"):
        weeks(tmp_path / "a.duckdb", query=query, table="weekly")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_invalid_byte_in_an_unused_column_changes_nothing(tmp_path, encoding):
    (tmp_path / "a.csv").write_bytes(ACCENTED.to_csv(index=False).encode(encoding).replace(b"ok", b"o\xe9", 1))
    assert_clean(weeks(tmp_path / "a.csv", encoding="utf-8"), ACCENTED)


def test_invalid_byte_in_a_used_cell_is_rejected_with_its_row(tmp_path):
    (tmp_path / "a.csv").write_bytes(ACCENTED.to_csv(index=False).encode().replace("é".encode(), b"\xe9", 1))
    row = ACCENTED["events"].eq("été").idxmax() + 2
    with pytest.raises(InputError, match=f"'events'.* row {row} .*'utf-8'"):
        weeks(tmp_path / "a.csv", encoding="utf-8")


def test_codec_that_is_no_text_encoding_is_rejected():
    with pytest.raises(InputError, match="'base64'"):
        settings({"encoding": "base64"})

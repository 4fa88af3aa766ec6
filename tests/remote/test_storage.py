"""Reading from a real S3-compatible server, and copying results to it."""

import io

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from mixplan.schemas.problems import InputError, OutageError
from tests.helpers import make_project, query, world
from tests.remote.test_postgres import assert_no_secret, weeks_of

pytestmark = pytest.mark.slow
FRAME = world().frame


def test_files_come_from_a_bucket_and_results_go_there(s3, tmp_path, weekly, impatient, monkeypatch):
    s3.pipe("shop/weekly.parquet", FRAME.to_parquet())
    for name, rows in {"week 9.csv": FRAME.head(60), "week 10.csv": FRAME.iloc[60:], "notes.md": FRAME}.items():
        s3.pipe(f"shop/exports/{name}", rows.to_csv(index=False).encode())
    for path in ("weekly.parquet", "exports", "exports/"):
        assert_frame_equal(weeks_of(path=f"s3://shop/{path}"), weeks_of(FRAME))
    with pytest.raises(InputError, match="does not exist"):
        weeks_of(path="s3://shop/missing.csv")
    with monkeypatch.context() as patch, pytest.raises(InputError, match="cannot be used"):
        patch.setenv("AWS_SECRET_ACCESS_KEY", "another")
        weeks_of(path="s3://shop/weekly.parquet")

    config = make_project(tmp_path / "shop", None, {"path": "s3://shop/exports"}, publish={"path": "s3://shop/out"})
    weekly(config)
    assert s3.cat("shop/out/report.html") == (config.parent / "published/report.html").read_bytes()
    copied = pd.read_parquet(io.BytesIO(s3.cat("shop/out/parquet/channel_roi.parquet")))
    assert_frame_equal(copied, query(config, "FROM latest_channel_roi ORDER BY ALL"))
    assert s3.cat("shop/other.txt") == b"kept"

    s3.process.kill()
    with pytest.raises(OutageError, match="is not available") as raised:
        weekly(make_project(config.parent, None, {"path": "s3://shop/exports"}))
    assert list(query(config, "FROM latest_runs")["run_id"]) == [1]
    assert_no_secret(config.parent, str(raised.value))

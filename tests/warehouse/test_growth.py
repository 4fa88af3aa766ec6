"""What is kept as runs pile up."""

import duckdb
import pytest
from pandas.testing import assert_frame_equal

from mixplan.schemas.problems import InputError
from mixplan.schemas.tables import TABLES
from tests.helpers import make_project, query, value, world


@pytest.mark.slow
def test_old_models_are_pruned_and_no_result_is(tmp_path, weekly, flows):
    frame = world(weeks=106).frame
    for weeks in (104, 105, 106):
        frame.loc[100, "revenue"] += 1
        weekly(config := make_project(tmp_path, frame.head(weeks), publish={"keep_models": 2}))
    with duckdb.connect(tmp_path / ".mixplan/working.duckdb", read_only=True) as working:
        assert working.execute("SELECT run_id FROM models ORDER BY 1").fetchall() == [(2,), (3,)]
        for name in TABLES:  # the published file has been added to, and never written afresh
            assert_frame_equal(
                query(config, f"FROM {name} ORDER BY ALL"), working.sql(f"FROM {name} ORDER BY ALL").df()
            )
    flows.restore(1, str(config))
    assert value(config, "SELECT max(run_id) FROM latest_allocations") == 1
    assert "Run 1 was restored" in (tmp_path / "published/report.html").read_text()
    with pytest.raises(InputError, match="no longer stored"):
        flows.plan(config=str(config))

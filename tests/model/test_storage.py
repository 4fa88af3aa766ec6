"""Stored models load as they were, in every version."""

import shutil

import duckdb
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import mixplan
from mixplan.model import storage
from mixplan.model.storage import dump_model, load_model
from mixplan.schemas.problems import MixplanError
from tests.helpers import ROOT, query


def test_a_stored_model_gives_the_same_numbers(sample):
    loaded = load_model(dump_model(sample))
    for read_out in (mixplan.Model.roi, mixplan.Model.fit, lambda model: mixplan.optimize(model).forecast):
        assert_frame_equal(read_out(loaded), read_out(sample), check_exact=True, check_dtype=False)


@pytest.mark.parametrize("archive", sorted((ROOT / "tests" / "stored").glob("*.tar.xz")), ids=lambda path: path.name)
def test_a_model_of_each_format_gives_what_its_release_published(tmp_path, archive):
    shutil.unpack_archive(archive, tmp_path)
    with duckdb.connect(tmp_path / ".mixplan" / "working.duckdb") as database:
        (stored,) = database.execute("SELECT arg_max(arrays, run_id) FROM models").fetchone()
    model = load_model(stored)
    plan = mixplan.optimize(model, what_if=query(tmp_path / "mixplan.toml", "FROM latest_allocations"))
    for table, found in {"channel_roi": model.roi(), "fitted_kpi": model.fit(), "forecasts": plan.forecast}.items():
        published = query(tmp_path / "mixplan.toml", f"SELECT * FROM latest_{table} ORDER BY ALL").select_dtypes(float)
        names = published.columns.intersection(found.columns)
        np.testing.assert_allclose(found[names], published[names], rtol=1e-4)


def test_a_model_of_a_later_version_is_refused(small, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(storage, "VERSION", storage.VERSION + 1)
        stored = dump_model(small)
    with pytest.raises(MixplanError, match="newer mixplan"):
        load_model(stored)

"""The whole product on businesses whose truth is known, and on public data."""

import os

import pytest

from benchmarks import accuracy, seeds
from benchmarks.scoring import summed
from tests.helpers import (
    command,
    mark_exhaustive,
    reference,
    value,
)

pytestmark = pytest.mark.slow


@pytest.mark.skipif("MIXPLAN_REFERENCE_DATA" in os.environ, reason="the gates on outside worlds are stricter")
def test_accuracy_on_simulated_worlds():
    """A gate that needs no outside data. Its bounds are the benchmark's figures, with room for 30 worlds' luck."""
    scores = summed(map(accuracy.simulated_world, range(500, 530)))
    assert scores["ROI error"] <= 0.42
    assert scores["Coverage"] >= 0.82
    assert scores["Regret"] <= 0.35


@pytest.mark.parametrize(
    ("name", "engine"),
    [
        ("retailer_wide", "bayesian"),
        *(mark_exhaustive(name, "bayesian") for name in ("robyn_weekly", "meridian_national")),
        mark_exhaustive("robyn_weekly_2021", "ridge"),
    ],
)
def test_public_files_go_from_init_to_a_plan_unedited(tmp_path, name, engine):
    config = tmp_path / "mixplan.toml"
    command(tmp_path, "init", reference(f"data/{name}.csv"))
    config.write_text(f'{config.read_text()}\n[model]\nengine = "{engine}"\n')
    command(tmp_path, "run")
    assert value(config, "SELECT count(DISTINCT week) FROM latest_allocations") == 13
    if engine == "bayesian":
        assert value(config, "SELECT min(ess) FROM latest_channel_roi") >= 1000
        assert value(config, "SELECT grade FROM latest_model_checks WHERE check_name = 'convergence'") == "pass"


def test_accuracy_on_the_reference_worlds():
    """In two worlds the best split is nearly a tie, so one seed's regret is partly luck."""
    names = sorted(path.stem for path in reference("worlds/data").glob("w*.csv"))
    scores = accuracy.summed_reference(accuracy.reference_world(name, "bayesian") for name in names)
    assert scores["ROI error"] <= 0.28
    assert 0.85 <= scores["Coverage"] <= 0.95
    assert scores["Regret"] <= 0.10


@pytest.mark.exhaustive
def test_accuracy_on_the_field_worlds():
    names = sorted(path.stem for path in reference("field/data").glob("*.csv"))
    scores = accuracy.summed_field(accuracy.field_world(name, judged=False) for name in names)
    assert scores["roi_error"]["all"] <= 0.34
    assert scores["roi_error"]["chasing"] <= 0.40
    assert 0.88 <= scores["coverage"]["all"] <= 0.95
    assert scores["coverage"].min() >= 0.80
    assert scores["gain_coverage"]["all"] >= 0.85
    assert scores["regret"]["all"] <= 0.19


def test_the_seed_hardly_moves_roi_on_robyns_file():
    reference("data")
    config = seeds.initialised("robyn_weekly")
    assert seeds.largest_span([seeds.roi_with(config, seed) for seed in (0, 3, 9)]) < 0.15

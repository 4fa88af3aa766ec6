"""The optimiser on curves that are given by hand, against a published optimum and brute force."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mixplan import Curve, InputError, optimize_curves
from mixplan.model.effects.saturation import hill
from mixplan.planning.aim import Aim, expected
from mixplan.planning.limits import Limits
from mixplan.planning.pieces import Pieces
from mixplan.planning.polish import outcome_of, polish

PUBLISHED = {  # Kisilevich (2023): ceiling, slope, half-saturation, mean spend and the optimum
    "tv_S": (183418.335, 4.0046838, 193444.64, 111327.684, 133593.221),
    "ooh_S": (101271.209, 2.5974872, 606483.01, 81033.639, 64826.912),
    "print_S": (168975.113, 1.2894574, 186918.52, 27964.742, 33557.690),
    "facebook_S": (52889.505, 1.9380297, 324020.33, 64369.735, 51495.788),
    "search_S": (20734.524, 3.1506295, 71421.97, 44366.346, 45588.536),
}


def test_the_published_optimum_is_reproduced():
    curves = {name: dict(zip(Curve.model_fields, row[:4], strict=True)) for name, row in PUBLISHED.items()}
    found = optimize_curves(curves, min_share=0.8, max_share=1.2)
    np.testing.assert_allclose(found["spend"], [row[4] for row in PUBLISHED.values()], rtol=1e-4)
    np.testing.assert_allclose(found[["reference_response", "response"]].sum(), [38_049.94, 56_391.26], rtol=1e-4)


@given(st.integers(0, 10**6), st.sampled_from([(0, 3), (0.5, 2), (0.7, 1.3)]), st.floats(0.75, 1.25))
def test_s_shaped_curves_are_solved_as_well_as_by_brute_force(seed, shares, size):
    random = np.random.default_rng(seed)
    ceiling, half, today = random.lognormal(0, 0.7, (3, 3)) * 10.0 ** random.integers(0, 7)
    slope, budget = random.uniform(0.6, 6, 3), size * today.sum()
    curves = {
        f"c{i}": Curve(ceiling=ceiling[i], slope=slope[i], half_saturation=half[i], spend=today[i]) for i in range(3)
    }
    spend, (low, high) = optimize_curves(curves, budget, *shares)["spend"].to_numpy(), np.outer(shares, today)

    def response(spends):
        return (ceiling * spends**slope / (spends**slope + half**slope)).sum(-1)

    grid = np.array([*itertools.product(*np.linspace(low[:2], high[:2], 200).T)])
    grid = np.column_stack([grid, budget - grid.sum(1)])
    assert spend.sum() == pytest.approx(budget, rel=1e-6)
    assert ((low - 1e-6 * budget <= spend) & (spend <= high + 1e-6 * budget)).all()
    assert response(spend) >= 0.999 * response(grid[(low[2] <= grid[:, 2]) & (grid[:, 2] <= high[2])]).max(initial=0)
    assert response(spend) >= response(today * size) * (1 - 1e-6)


def s_curves(spend):
    return (1000 * hill(spend, torch.tensor(100.0), torch.tensor(4.0)))[:, None]


def test_a_search_that_runs_out_of_time_keeps_its_bounds_and_is_not_called_optimal():
    limits = Limits([*map(str, range(30))], np.zeros(30), np.full(30, 400.0)).spending(1500)
    found = Pieces.of(s_curves, limits, np.full(30, 100.0)).best(limits, Aim(), seconds=1e-9)
    assert limits.hold(found.totals)
    assert outcome_of(found, "optimal").startswith("best found in the time allowed")


def test_thirty_equal_s_curves_are_funded_in_equal_parts():
    curves = {f"c{number}": Curve(ceiling=1000, slope=4, half_saturation=100, spend=50) for number in range(30)}
    best = max(funded * 1000 / (1 + (1500 / funded / 100) ** -4) for funded in range(1, 31))
    assert optimize_curves(curves, min_share=0, max_share=8)["response"].sum() == pytest.approx(best, rel=0.005)


def test_slsqp_finishes_when_most_curves_get_nothing():
    limits = Limits([*map(str, range(12))], np.zeros(12), np.full(12, 400.0)).spending(300)
    polished = polish(s_curves, expected, limits, Aim(), np.array([135.0, 165.0, *[0.0] * 10]))
    assert polished.outcome == "optimal"
    np.testing.assert_allclose(polished.totals, [150, 150, *[0] * 10], atol=0.1)


def test_a_share_may_be_unlimited():
    curves = {
        name: Curve(ceiling=ceiling, slope=1, half_saturation=50, spend=10) for name, ceiling in (("a", 9), ("b", 1))
    }
    np.testing.assert_allclose(optimize_curves(curves, min_share=0, max_share=np.inf)["spend"], [20, 0], atol=1e-3)


GOOD = {"ceiling": 1, "slope": 1, "half_saturation": 1, "spend": 1}


@pytest.mark.parametrize(
    ("curves", "options", "message"),
    [
        ({}, {}, "curves: empty"),
        ([GOOD], {}, "Give a table of keys and values"),
        ({"tv": GOOD | {"slope": -1}}, {}, "tv.slope: -1 is not allowed"),
        ({"tv": {"ceiling": 1}}, {}, "tv.slope: missing"),
        ({"tv": GOOD}, {"budget": "lots"}, "budget: 'lots' is not allowed"),
        ({"tv": GOOD}, {"min_share": 2}, "`min_share` is above `max_share`"),
    ],
)
def test_mistakes_get_a_message(curves, options, message):
    with pytest.raises(InputError, match=message):
        optimize_curves(curves, **options)

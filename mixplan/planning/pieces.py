"""The global search: the best totals on straight-line pieces of the curves, by a mixed-integer programme.

S-shaped curves have several local optima, so a gradient method alone would return one near its start.
With used[purchase, piece] between 0 and 1:

    total    = first point + sum of used x length
    response = first point's + sum of used x rise

Where a curve flattens, the best plan fills its pieces in order by itself. Where it steepens, a switch that is
0 or 1 has to make it: used[pieces before] >= switch >= used[pieces after]. The stretch from nothing to the smallest
total that can be bought is one piece, which is used whole or not at all.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from mixplan.planning.aim import Aim
from mixplan.planning.limits import Limits
from mixplan.planning.response import Totals

PIECES = 40
# Many like S-curves can be funded in countless equally good ways, and proving one of them best takes for ever.
MOST_SECONDS = 4.0
MOST_NODES = 2000  # which stops the search at the same point on every machine, if it comes first
NEGLIGIBLE = 1e-9  # of the largest of its kind
OPTIMAL, INFEASIBLE = 0, 2  # among milp's statuses


@dataclass(frozen=True, eq=False)
class Found:
    totals: np.ndarray
    shortfall: float = 0.0  # the most by which a better plan could exist, as a share of what spend brings


@dataclass(frozen=True, eq=False)
class Pieces:
    """Each purchase's response at points between its bounds."""

    spend: np.ndarray  # [purchase, point]
    draws: np.ndarray  # [purchase, point, draw]
    has_gap: np.ndarray  # [purchase]: whether its first piece is all or nothing

    @classmethod
    def of(cls, response: Totals, limits: Limits, bend: np.ndarray) -> Pieces:
        """Points are evenly spaced in log(1 + spend / bend): close together up to the bend, and wider beyond it."""
        bend = np.maximum(bend, NEGLIGIBLE * limits.high.max() or 1.0)[:, None]
        has_gap = (limits.low == 0) & (limits.smallest > 0) & (limits.high > 0)
        low = np.where(has_gap, np.minimum(limits.smallest, limits.high), limits.low)[:, None]
        steps = np.where(has_gap[:, None], np.linspace(-1 / (PIECES - 1), 1, PIECES + 1), np.linspace(0, 1, PIECES + 1))
        log_range = np.log1p((limits.high[:, None] - low) / bend)
        spend = low + bend * np.expm1(steps * log_range)
        spend[:, 0], spend[:, -1] = limits.low, limits.high
        return cls(spend, np.stack([response(torch.tensor(totals)).numpy() for totals in spend.T], 1), has_gap)

    def best(self, limits: Limits, aim: Aim, seconds: float = MOST_SECONDS) -> Found | None:
        """None if no totals meet the limits and the aim's floor."""
        start, response = self.spend[:, 0], self.draws.mean(-1)
        unit = float(self.spend[:, -1].max()) or 1.0  # the solver's tolerances are absolute
        length, rise = np.diff(self.spend) / unit, np.diff(response) / unit
        slope = rise / np.where(length > 0, length, 1)
        is_whole = np.zeros(length.shape, bool)
        is_whole[:, 0] = self.has_gap
        steepens = np.diff(slope) > NEGLIGIBLE * np.abs(slope).max()
        switches = np.argwhere(steepens | is_whole[:, :-1])  # purchase, the piece before it

        def over_pieces(rows: np.ndarray) -> np.ndarray:
            return np.pad(rows.reshape(-1, length.size), ((0, 0), (0, len(switches))))

        matrix, low, high = limits.rows(unit)
        spent = matrix @ start / unit
        constraints = [
            LinearConstraint(over_pieces(matrix[:, :, None] * length), low - spent, high - spent),
            LinearConstraint(_fill_in_order(switches, *length.shape), 0),
        ]
        if aim.floor is not None:
            lacking = (aim.floor + aim.floor_per_spend * start.sum() - response[:, 0].sum()) / unit
            surplus = rise - aim.floor_per_spend * length
            scale = np.abs(surplus).max() or 1.0
            constraints.append(LinearConstraint(over_pieces(surplus / scale), lacking / scale))
        (gain,) = over_pieces(aim.per_response * rise + aim.per_spend * length)
        programme = {"c": -gain / (np.abs(gain).max() or 1.0), "bounds": Bounds(0, 1), "constraints": constraints}

        options = {"node_limit": MOST_NODES, "time_limit": seconds, "presolve": False}
        solved = milp(**programme, integrality=np.append(is_whole, np.ones(len(switches))), options=options)
        shortfall = 0.0 if solved.status == OPTIMAL else solved.mip_gap
        if solved.x is None and solved.status != INFEASIBLE:  # out of time with nothing, so let the switches go
            solved, shortfall = milp(**programme), np.inf
        if solved.x is None:
            return None
        return Found(start + unit * (solved.x[: length.size].reshape(length.shape) * length).sum(1), shortfall)


def _fill_in_order(switches: np.ndarray, purchases: int, pieces: int) -> sparse.coo_array:
    """Rows of `larger - smaller`, which must not be negative. The switches' variables follow the pieces'."""
    pairs = []
    for number, (purchase, before) in enumerate(switches):
        switch, offset = purchases * pieces + number, purchase * pieces
        neighbours = switches[switches[:, 0] == purchase, 1]
        first = neighbours[neighbours < before].max(initial=-1) + 1
        last = neighbours[neighbours > before].min(initial=pieces - 1)
        pairs += [(offset + piece, switch) for piece in range(first, before + 1)]
        pairs += [(switch, offset + piece) for piece in range(before + 1, last + 1)]
    places = (np.repeat(np.arange(len(pairs)), 2), np.array(pairs, int).ravel())
    shape = (len(pairs), purchases * pieces + len(switches))
    return sparse.coo_array((np.tile([1.0, -1.0], len(pairs)), places), shape)

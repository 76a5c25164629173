"""A problem without its necks: long stretches that are narrow, but too wide for thinning.

Iteration is slow along a neck, and elimination fills in on the rest. So the necks alone are
eliminated, and each way through them becomes a rate between states of the core that is left.
Nothing is subtracted, so the whole has the relative errors of the core.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from markovcore._algorithms.classes import ball
from markovcore._algorithms.solver import costs, elimination
from markovcore._algorithms.solver.elimination import Elimination
from markovcore._algorithms.solver.evidence import report
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, Indices, Ints, Mask, sums_at

# The most states at one distance in a neck, and the layers at each end that stay in the core.
_WIDEST, _STUB = 128, 8
# Aggregation copes with fewer narrow layers than this.
_FEWEST_LAYERS = 100
# Each state of the core that leads into a neck costs a solve, and may get a rate to any state.
_MOST_GATES = 300
_LEAST = 1e-290


class _Ties(NamedTuple):
    """The rates from one part to the other, by the places of the states within their parts."""

    sources: Indices
    targets: Indices
    rates: Floats

    def carried(self, values: Scaled, left: bool, size: int) -> Scaled:
        """`values` times these rates, from the left or the right."""
        given, found = (self.sources, self.targets) if left else (self.targets, self.sources)
        return values.take(given).times(self.rates).sums(found, size)


def _necks(rates: Sparse) -> Mask:
    """The states far from any wide layer of a breadth-first search."""
    states, ends = ball(rates, int(rates.lengths().argmax()), rates.n, rates.n)
    widths, inside = np.diff(ends), np.zeros(rates.n, np.bool_)
    wide_nearby = np.convolve(widths > _WIDEST, np.ones(2 * _STUB + 1))[_STUB:-_STUB]
    if np.count_nonzero(wide_nearby == 0) >= _FEWEST_LAYERS:
        inside[states] = np.repeat(wide_nearby == 0, widths)
    return inside


def is_largely_neck(rates: Sparse) -> bool:
    """Whether one of a few states lies in a neck. That is far cheaper to tell than all necks."""

    def is_narrow(centre: int, radius: int) -> bool:
        near = ball(rates, centre, radius, radius * _WIDEST)
        return near.depth == radius and near.size <= radius * _WIDEST

    sample = range(rates.n // 10, rates.n, rates.n // 5 + 1)
    return any(is_narrow(k, _STUB) and is_narrow(k, _FEWEST_LAYERS) for k in sample)


def _ties(rates: Sparse, inside: Mask) -> tuple[_Ties, _Ties]:
    """The rates into the necks, and those out of them."""
    places = (np.where(inside, np.cumsum(inside), np.cumsum(~inside)) - 1).astype(np.int32)
    rows, within, ahead = rates.sources(), rates.per_entry(inside), inside[rates.indices]
    inward, outward = (
        _Ties(places[rows[kept]], places[rates.indices[kept]], rates.data[kept])
        for kept in (within < ahead, within > ahead)
    )
    return inward, outward


def without_necks(rates: Sparse, exits: Floats) -> Necks | None:
    """The problem without its necks, if it has any whose elimination is cheap and in range."""
    if (inside := _necks(rates)).all() or not inside.any():
        return None
    inward, outward = _ties(rates, inside)
    gates = np.unique(inward.sources).tolist()
    if len(gates) > _MOST_GATES or len(gates) * len(np.unique(outward.targets)) > 4 * rates.size:
        return None
    inner, leaving = rates.among(np.flatnonzero(inside))
    if (arranged := elimination.layout(inner, costs.usual_budget(rates))) is None:
        return None
    solver = Elimination(inner, leaving + exits[inside], arranged)
    kept, ending = rates.among(np.flatnonzero(~inside))[0], exits[~inside]
    entries, lost = [(kept.sources(), kept.indices, kept.data)], {}
    # The exit is one further state of the core.
    escaping = np.flatnonzero(exits[inside]).astype(np.int32)
    onward = _Ties(
        np.append(outward.sources, escaping),
        np.append(outward.targets, np.full_like(escaping, kept.n)),
        np.append(outward.rates, exits[inside][escaping]),
    )
    for gate in gates:
        feed = sums_at(inward.targets, inward.rates * (inward.sources == gate), inner.n)
        ways = onward.carried(solver.solve(feed, left=True), True, kept.n + 1)
        ways.values[gate] = 0
        found = ways.floats()
        lost[gate] = np.flatnonzero((found < _LEAST) & (ways.values > 0))
        ends = np.flatnonzero(found[:-1] >= _LEAST).astype(np.int32)
        entries.append((np.full_like(ends, gate), ends, found[ends]))
        ending[gate] += found[-1]
    core = Sparse.joined(kept.n, entries)
    if not _are_negligible(core, ending, lost):
        return None
    report("removal of necks", rates, "%d states are left, without subtraction", core.n)
    return Necks(core, ending, inside, inward, outward, solver)


def _are_negligible(core: Sparse, exits: Floats, lost: dict[int, Ints]) -> bool:
    """Whether each rate that underflowed has a detour that is far likelier.

    It has if the walk can get there in 40 jumps, none of them less likely than 1e-6.
    """
    floors = 1e-6 * np.maximum(core.times(np.ones(core.n), base=exits), 1e-20)
    likely = core.with_data(core.data * (core.data >= core.per_entry(floors))).without_zeros()
    for gate, targets in lost.items():
        if len(targets):
            near = ball(likely, gate, 39, core.n).states
            leaves = (exits >= floors)[near].any()
            if not np.isin(targets, np.append(near, [core.n]) if leaves else near).all():
                return False
    return True


class Necks(NamedTuple):
    """`rates` and `exits` are the problem on the core, which is not `inside` the necks."""

    rates: Sparse
    exits: Floats
    inside: Mask
    inward: _Ties
    outward: _Ties
    solver: Elimination

    def solve(
        self, given: Floats, left: bool, solve_core: Callable[[Scaled], Scaled]
    ) -> Scaled | None:
        """x with x M = given, or M x = given; None if the ends of the necks lie too far apart."""
        own = self.solver.solve(given[self.inside], left)
        passed = (self.outward if left else self.inward).carried(own, left, self.rates.n)
        whole = self.extended(solve_core(passed.plus(Scaled(given[~self.inside]))), left)
        return whole and whole.plus(own.placed(np.flatnonzero(self.inside), len(given)))

    def extended(self, core: Scaled, left: bool = True) -> Scaled | None:
        """The values of all states from those of the core, where nothing else feeds the necks."""
        necks, n = np.flatnonzero(self.inside), len(self.inside)
        feed = (self.inward if left else self.outward).carried(core, left, len(necks))
        low, high = feed.span()
        if high - low > 900:
            return None
        inner = self.solver.solve(feed.floats(high), left).shifted(high)
        return core.placed(np.flatnonzero(~self.inside), n).plus(inner.placed(necks, n))

"""Direct solution by elimination without subtraction, dense or sparse.

Every operation adds, multiplies or divides positive numbers, so each entry of an answer has a
small relative error. Underflow is the one danger. It adds an absolute error near 1e-308 to some
flows, so an answer whose flows are all far above that is safe; any other is computed again with
a wide exponent.
"""

from __future__ import annotations

from functools import cached_property, lru_cache
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from markovcore._algorithms.solver import panels
from markovcore._algorithms.solver.evidence import report
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._core.sparse import Sparse
from markovcore._core.threads import even_count, spread
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, Links, Mask, Plan

if TYPE_CHECKING:
    from markovcore._kernels.native.fronts import Factors

# The least flow, against the largest entry of an answer, that underflow cannot have touched.
SAFE_FLOW = 1e-285
# Up to this many states, ordering them costs more than it saves.
SMALL = 160
_MOST_HUBS = 2000
# The longest time to an exit at which float64 is trusted.
_LONGEST = 1e280
# Columns that are solved for together.
_BLOCK = 64


class Budget(NamedTuple):
    """The most multiplications, entries of the factors, and ordering steps for each link."""

    flops: float
    cells: int
    work: float


class Layout(NamedTuple):
    """A matrix arranged for elimination."""

    links: Links | Floats
    plan: Plan


def links_of(rates: Sparse) -> Links:
    """The rates there and back between each two linked states."""
    return kernels.balances.pair(rates.arrays, rates._derived(Sparse.transposed).arrays)


@lru_cache(maxsize=32)
def _one_front(n: int) -> Plan:
    order, nothing = np.arange(n, dtype=np.int32), np.zeros(0, np.int32)
    return order, np.array([0, n]), np.zeros(2, np.int64), nothing, np.full(1, -1, np.int32)


def dense_layout(rates: Sparse) -> Layout:
    """All states in one front, which has no border and so never reads the way back."""
    links = rates.dense_view() if rates.n > SMALL and rates.is_full else (*rates.arrays, rates.data)
    return Layout(links, _one_front(rates.n))


def layout(rates: Sparse, budget: Budget) -> Layout | None:
    """An elimination within the budget, if one is found."""
    n = rates.n
    if n <= SMALL or 8 * rates.size > n * n:
        return dense_layout(rates) if n**3 / 3 <= budget.flops and n * n <= budget.cells else None
    links = rates._derived(links_of)
    indptr, indices = links[:2]
    degrees = np.diff(indptr)
    # A hub's list would be read again for each of its neighbours, so hubs are left for last.
    hub_degree = max(40, 10 * len(indices) / n)
    if np.count_nonzero(degrees > hub_degree) > _MOST_HUBS:
        hub_degree = np.partition(degrees, -_MOST_HUBS)[-_MOST_HUBS]
    hubs = degrees > hub_degree
    work = budget.work * (len(indices) + n) + np.square(degrees[(degrees > 40) & ~hubs]).sum()
    orderings = kernels.orderings
    found = orderings.minimum_degree(indptr, indices, hubs, budget.flops, work)
    if found is None:
        return None
    order, bounds = found
    if bounds[-1] < n:
        bounds = np.append(bounds, n)
    fronts = orderings.borders(indptr, indices, order, bounds, budget.cells)
    return None if fronts is None else Layout(links, (order, bounds, *fronts))


def factors_of(arranged: Layout, exits: Floats, wide: bool = False) -> Factors:
    """Carry out an elimination."""
    return kernels.fronts.Factors(
        arranged.links, exits, arranged.plan, wide, panels.eliminate_front
    )


def balance(arranged: Layout, classes: int = 1) -> Scaled:
    """x with x M = 0 and no exits, on closed classes that each get a scale of their own."""
    for wide in False, True:
        factors = factors_of(arranged, np.zeros(len(arranged.plan[0])), wide)
        values, powers = factors.solve(None, True)
        pivots = factors.pivots
        if pivots is None or (factors.roots == classes and _is_safe(values, pivots)):
            break
    return Scaled(values, powers)


def reported_balance(rates: Sparse, arranged: Layout, classes: int = 1) -> Scaled:
    """`balance`, where it is the answer and not a step toward one."""
    _report(rates, arranged)
    return balance(arranged, classes)


def _report(rates: Sparse, arranged: Layout) -> None:
    report("elimination", rates, "%d fronts, without subtraction", len(arranged.plan[4]))


def _doubtful(values: Floats, paces: Floats) -> list[int]:
    """The columns of an answer whose flows are not clear of underflow.

    Rates are divided by their pivot, so a pace above 1 loses that much more of its flow.
    """
    return kernels.fronts.faint_columns(np.ascontiguousarray(values), paces, SAFE_FLOW)


def _is_safe(values: Floats, paces: Floats) -> bool:
    return not _doubtful(values[:, None], paces)


def columns_of_full(rates: Sparse, exits: Floats, given: Floats) -> Floats | None:
    """x with M x = given, for many columns; None if underflow may have touched one."""
    values, times = panels.solve_once(rates.dense_view(), exits, given)
    if not times.max() < _LONGEST or _doubtful(values, 1 / times):
        return None
    report("elimination", rates, "by halves, without subtraction")
    return values


class Elimination:
    """Solves with an M from each of whose states an exit can be reached."""

    def __init__(self, rates: Sparse, exits: Floats, arranged: Layout) -> None:
        self._rates, self._exits, self._arranged = rates, exits, arranged
        _report(rates, arranged)
        self._narrow = factors_of(arranged, exits)

    @cached_property
    def _wide(self) -> Factors:
        return factors_of(self._arranged, self._exits, wide=True)

    @cached_property
    def _paces(self) -> Floats | None:
        """1 over each state's time to an exit, unless a time is too long to trust float64.

        From the right, what underflow loses is lost again at each step of that time.
        """
        if self._narrow.roots:
            return None
        times = self._narrow.solve(np.ones(self._rates.n), False)[0]
        return 1 / times if times.max() < _LONGEST else None

    def solve(self, given: Floats, left: bool) -> Scaled:
        """x with x M = given, or M x = given."""
        # From the left, or where nothing that is given is small, the answer shows that time.
        shows_time = left or np.minimum.reduce(given) > 1e-6
        paces = self._narrow.pivots if shows_time else self._paces
        if paces is not None and not self._narrow.roots:
            values, _ = self._narrow.solve(given, left)
            if self._is_sound(values, paces, given, left):
                return Scaled(values)
        return Scaled(*self._wide.solve(given, left))

    def solve_roughly(self, given: Floats) -> Floats | None:
        """x with M x = given of both signs, to the accuracy of the solution for its moduli."""
        return None if self._paces is None else self._narrow.solve(given, False)[0]

    def solve_columns(self, given: Floats) -> tuple[Floats, list[int]]:
        """x with M x = given in float64 alone, and the columns that underflow may have touched."""
        n, count = given.shape
        out, factors, jobs = np.empty((n, count)), self._narrow, even_count(count, _BLOCK)
        if (paces := self._paces) is None:
            return out, list(range(count))

        def job(number: int) -> list[int]:
            part = slice(number * count // jobs, (number + 1) * count // jobs)
            out[:, part] = values = factors.solve_block(given[:, part])
            doubtful = [part.start + k for k in _doubtful(values, paces)]
            return [k for k in doubtful if not self._is_sound(out[:, k], paces, given[:, k], False)]

        return out, list(chain.from_iterable(spread(job, jobs, 20 * given.size)))

    def _is_sound(self, values: Floats, paces: Floats, given: Floats, left: bool) -> bool:
        if _is_safe(values, paces):
            return True
        positive = values != 0
        safe = _is_safe(values[positive], paces[positive])
        return safe and self._are_true_zeros(~positive, given, left)

    def _are_true_zeros(self, zero: Mask, given: Floats, left: bool) -> bool:
        """Whether nothing positive feeds the zeros, so that none is an underflow."""
        rows, columns = self._rates.per_entry(zero), zero[self._rates.indices]
        return not given[zero].any() and not (columns > rows if left else rows > columns).any()

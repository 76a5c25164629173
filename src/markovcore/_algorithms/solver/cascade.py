"""Transient problems that fall into classes, solved one class after another.

Nothing flows back between classes, so a chain without cycles costs one pass, where elimination on
its symmetric pattern would fill in.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from markovcore._algorithms.classes import classes
from markovcore._algorithms.solver.elimination import SMALL
from markovcore._algorithms.solver.evidence import BOUND, report
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._core.codes import occurrences, stable_order
from markovcore._core.sparse import Sparse
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, Indices, Ints, offsets

# Classes up to this size are eliminated by the kernel, anew in each solve.
TINY = 64


class Solver(Protocol):
    """What solves a larger class."""

    accuracy: float

    def scaled(self, given: Scaled) -> Scaled: ...


# Makes a solver from rates, exits, whether it is from the left, and the goal.
Maker = Callable[[Sparse, Floats, bool, float], Solver]


def _downstream_first(rates: Sparse) -> Indices:
    return kernels.graphs.downstream_first(rates.indptr, rates.indices)


def largest_class(rates: Sparse) -> int:
    """The number of states in the largest class."""
    number, closed = rates._derived(classes)
    return rates.n if len(closed) == 1 else int(occurrences(number, len(closed)).max())


def is_all_tiny(rates: Sparse) -> bool:
    """Whether the kernel alone solves every class. It searches as a `Cascade` will need to."""
    return bool(occurrences(rates._derived(_downstream_first), rates.n).max() <= TINY)


def is_worth_splitting(rates: Sparse) -> bool:
    """Whether no class is nearly the whole."""
    return largest_class(rates) <= 0.9 * rates.n


class Cascade:
    """Solves with M from one side. It needs a `solver` only for classes that are not `TINY`."""

    def __init__(
        self,
        rates: Sparse,
        exits: Floats,
        left: bool,
        goal: float = BOUND,
        solver: Maker | None = None,
    ) -> None:
        number = rates._derived(_downstream_first)
        self._order, self._left, self._make = stable_order(number), left, solver
        self._bounds = offsets(number, int(number.max()) + 1)
        in_order = (self._order[1:] > self._order[:-1]).all()
        self._rates = rates if in_order else rates.among(self._order)[0]
        self._exits = exits[self._order]
        # The errors of classes in series add up, and only those past `SMALL` are iterated on.
        self._goal = goal / max(int(np.count_nonzero(np.diff(self._bounds) > SMALL)), 1)
        self._solvers: dict[int, Solver] = {}

    def solve(self, given: Floats) -> tuple[Scaled, float]:
        """The solution, and the sum of the relative errors of the classes."""
        problem = self._rates.arrays, self._exits, self._bounds, given[self._order], self._left
        found = Scaled(*kernels.cascades.solve(*problem, TINY, self._solve_class))
        report("substitution", self._rates, "%d classes, one by one", len(self._bounds) - 1)
        error = sum(solver.accuracy for solver in self._solvers.values())
        return found.placed(self._order, len(given)), error

    def _solve_class(self, number: int, values: Floats, powers: Ints) -> tuple[Floats, Ints]:
        if number not in self._solvers:
            assert self._make
            first, last = self._bounds[number : number + 2].tolist()
            rates, exits = _block(self._rates, first, last)
            self._solvers[number] = self._make(
                rates, exits + self._exits[first:last], self._left, self._goal
            )
        return self._solvers[number].scaled(Scaled(values, powers)).split()


def _block(rates: Sparse, first: int, last: int) -> tuple[Sparse, Floats]:
    """`among` the states of one class, at a cost that does not grow with the others."""
    stored, size = slice(rates.indptr[first], rates.indptr[last]), last - first
    # All earlier states become one further state.
    columns = np.where(rates.indices[stored] < first, size, rates.indices[stored] - first)
    ends = np.append(rates.indptr[first : last + 1], stored.stop) - stored.start
    return Sparse(ends, columns, rates.data[stored]).among(np.arange(size))

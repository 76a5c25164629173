"""A problem without its cheap states: the branches, tails and bridges on which iteration is slow.

They are eliminated without subtraction, so the whole has the relative errors of the core.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from markovcore._algorithms.solver.evidence import report
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._core.sparse import Sparse
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, Ints

if TYPE_CHECKING:
    from markovcore._kernels.native.thinning import Thinning

# The kernel numbers the two halves of each link in 32 bits.
_MOST_ENTRIES = 2**29
# Numbers that lie too far apart for float64 may each take a solve of their own.
_MOST_BANDS = 8


def thinned(rates: Sparse, exits: Floats) -> Thinned | None:
    """The problem without its cheap states, if it has any."""
    if rates.size > _MOST_ENTRIES:
        return None
    steps = kernels.thinning.Thinning(rates.arrays, exits)
    if len(steps.core) == rates.n:
        return None
    report("thinning", rates, "%d states are left, without subtraction", len(steps.core))
    return Thinned(rates.n, steps)


class Thinned:
    """`rates` and `exits` are the problem on the states of the `core`."""

    def __init__(self, n: int, steps: Thinning) -> None:
        self._n, self._steps, self.core, self.exits = n, steps, steps.core, steps.exits
        self.rates = Sparse.from_entries(len(self.core), *steps.entries).tidied()

    def solve(
        self, given: Floats, left: bool, solve_core: Callable[[Scaled], Scaled]
    ) -> Scaled | None:
        """x with x M = given, or M x = given; None if the core would need very many solves."""
        values, powers = given.copy(), np.zeros(self._n, np.int64)
        self._steps.forward(values, powers, left)
        if len(np.unique(powers[self.core][powers[self.core] != 0] // 1000)) > _MOST_BANDS:
            return None
        found = _plain(values[self.core], powers[self.core])
        return self._completed(values, powers, solve_core(found) if len(self.core) else found, left)

    def extended(self, masses: Scaled) -> Scaled:
        """The balance of all states, from that of the core."""
        return self._completed(np.zeros(self._n), np.zeros(self._n, np.int64), masses, True)

    def _completed(self, values: Floats, powers: Ints, core: Scaled, left: bool) -> Scaled:
        # With a power of 0 wherever that will do, the kernel stays in plain float64.
        mantissas, sizes = core.split()
        inside = abs(sizes) < 900
        values[self.core] = np.where(inside, core.floats(), mantissas)
        powers[self.core] = np.where(inside | (mantissas == 0), 0, sizes)
        self._steps.back(values, powers, left)
        return _plain(values, powers)


def _plain(values: Floats, powers: Ints) -> Scaled:
    return Scaled(*Scaled(values, powers).split()) if powers.any() else Scaled(values)

"""Problems with a long period, as where the state includes the hour or the day of the year.

A product carries news one phase on. Taking the phases in turn carries it round a whole lap.
"""

from itertools import pairwise

import numpy as np

from markovcore._algorithms.classes import classes, cycles
from markovcore._core.codes import occurrences, stable_order
from markovcore._core.sparse import Sparse
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, offsets

# The least period, and the fewest entries in a phase, for which laps pay.
_PERIOD, _ENTRIES = 5, 300


def lap_length(rates: Sparse) -> int:
    """The period of a class that holds most states, if laps are worth taking; else 0."""
    sizes = occurrences((found := rates._derived(classes)).number, len(found.closed))
    if 2 * sizes.max() <= rates.n:
        return 0
    length = rates._derived(cycles).periods.item(sizes.argmax())
    return length if _PERIOD <= length <= rates.size // _ENTRIES else 0


class Lap:
    """One sweep of Gauss and Seidel's method from 0, phase by phase, for x = given + stays (A x).

    A is `pulling`: the rates, or from the `left` their transpose.
    """

    def __init__(self, rates: Sparse, pulling: Sparse, stays: Floats, left: bool) -> None:
        length, depths = lap_length(rates), rates._derived(cycles).depths
        phases = (depths if left else -depths) % length
        self._order = stable_order(phases)
        self._spans = list(pairwise(offsets(phases, length).tolist()))
        self._rows, self._stays = pulling.among(self._order)[0].arrays, stays[self._order]

    def __call__(self, given: Floats) -> Floats:
        pull, base = kernels.pulls.pull, given[self._order]
        x, out = np.zeros(len(given)), np.empty(len(given))
        for first, last in self._spans:
            pull(self._rows, None, x, self._stays, base, out, first, last)
            x[first:last] = out[first:last]
        out[self._order] = x
        return out

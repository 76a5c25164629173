"""Problems with a long period, as where the state includes the hour or the day of the year.

A product carries news one phase on. Taking the phases in turn carries it round a whole lap.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from markovcore._algorithms.classes import classes, cycles
from markovcore._core.codes import occurrences, stable_order
from markovcore._core.sparse import Sparse
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, Ints, offsets

# The least period, and the fewest entries in a phase, for which laps pay.
_PERIOD, _ENTRIES = 5, 300


class Phases(NamedTuple):
    """The states sorted by phase, and where each phase starts and ends among them."""

    states: Ints
    spans: list[tuple[int, int]]


def phases(rates: Sparse) -> Phases | None:
    """Those of a class that holds most states, as walks meet them, if laps are worth taking."""
    sizes = occurrences((found := rates._derived(classes)).number, len(found.closed))
    if 2 * sizes.max() <= rates.n:
        return None
    periods, depths = rates._derived(cycles)
    if not _PERIOD <= (length := periods.item(sizes.argmax())) <= rates.size // _ENTRIES:
        return None
    phase = depths % length
    return Phases(stable_order(phase), list(pairwise(offsets(phase, length).tolist())))


def carried_round(rates: Sparse, phases: Phases, stays: Floats, flows: Floats) -> Floats:
    """The flows of an irreducible chain of jumps in the lap that starts with its first phase's."""
    push, (states, spans), out = kernels.pulls.push, phases, np.zeros(rates.n)
    start = states[: spans[0][1]]
    out[start] = flows[start]
    for first, last in spans:
        if last == rates.n:
            out[start] = 0
        push(rates.arrays, states[first:last], stays, out)
    return out


class Lap:
    """One sweep of Gauss and Seidel's method from 0, phase by phase, for x = given + stays (A x).

    A is `pulling`: the rates, or from the `left` their transpose.
    """

    def __init__(self, phases: Phases, pulling: Sparse, stays: Floats, left: bool) -> None:
        self._order, self._spans = phases.states, phases.spans[:: 1 if left else -1]
        self._rows, self._stays = pulling.among(self._order)[0].arrays, stays[self._order]

    def __call__(self, given: Floats) -> Floats:
        pull, base = kernels.pulls.pull, given[self._order]
        x, out = np.zeros(len(given)), np.empty(len(given))
        for first, last in self._spans:
            pull(self._rows, None, x, self._stays, base, out, first, last)
            x[first:last] = out[first:last]
        out[self._order] = x
        return out

"""The choice of a ground: one state that is made an exit, so that the others are solved for."""

import numpy as np

from markovcore._algorithms.classes import ball
from markovcore._core.codes import occurrences
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, Ints, sums_at


def busiest(rates: Sparse) -> int:
    """A guess at the state that is soonest returned to."""
    return int(_inflows(rates).argmax())


def busiest_afar(rates: Sparse, exits: Floats) -> int:
    """The same among the half of the states that are farthest from the main exit."""
    near = ball(rates._derived(Sparse.transposed), int(exits.argmax()), rates.n, rates.n // 2)
    inflows = _inflows(rates)
    inflows[near.states] = -1
    return int(inflows.argmax())


def most_linked(rates: Sparse) -> int:
    """The state that most links lead to."""
    return int(occurrences(rates.indices, rates.n).argmax())


def _inflows(rates: Sparse) -> Floats:
    return sums_at(rates.indices, rates.data, rates.n)


def split_at(rates: Sparse, state: int) -> tuple[Ints, Floats]:
    """All the other states, and the rates to them from this one."""
    others = np.delete(np.arange(rates.n), state)
    return others, rates.at(np.full(len(others), state), others)

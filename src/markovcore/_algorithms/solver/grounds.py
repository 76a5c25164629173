"""The choice of a ground: one state that is made an exit, so that the others are solved for."""

from typing import NamedTuple

import numpy as np

from markovcore._algorithms.classes import ball
from markovcore._core.codes import occurrences
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, Ints, sums_at


class Split(NamedTuple):
    """A ground and the other states, with the rates to them, among them and back from them."""

    ground: int
    others: Ints
    outward: Floats
    inner: Sparse
    inward: Floats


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


def split_at(rates: Sparse, ground: int) -> Split:
    """The rates apart from one state."""
    others = np.delete(np.arange(rates.n), ground)
    outward = rates.at(np.full(len(others), ground), others)
    return Split(ground, others, outward, *rates.among(others))

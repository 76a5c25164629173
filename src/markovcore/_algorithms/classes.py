"""Communicating classes, periods and reachability."""

from __future__ import annotations

from math import lcm
from typing import Any, NamedTuple

import numpy as np

from markovcore._core.codes import present, stable_order
from markovcore._core.sparse import Sparse
from markovcore._kernels import expect, kernels
from markovcore._kernels.arrays import Indices, Ints, Mask, entries_of, offsets


class Classes(NamedTuple):
    """The class of each state, numbered by first state, and whether each class is closed."""

    number: Indices
    closed: Mask


class Cycles(NamedTuple):
    """The period of each class (0 if it has no cycle), and each state's depth in its class."""

    periods: Ints
    depths: Indices


class Members(NamedTuple):
    """The states sorted by class, and where each class starts among them."""

    states: Ints
    starts: Ints

    def of(self, number: int | np.integer[Any]) -> Ints:
        """The states of one class, rising."""
        return self.states[self.starts[number] : self.starts[number + 1]]


def classes(matrix: Sparse) -> Classes:
    """The communicating classes of a tidy matrix."""
    expect(10 * matrix.size)
    return Classes(*kernels.graphs.components(matrix.indptr, matrix.indices))


def cycles(matrix: Sparse) -> Cycles:
    """The periods of all classes."""
    number, closed = matrix._derived(classes)
    return Cycles(*kernels.graphs.periods(matrix.indptr, matrix.indices, number, len(closed)))


def members(matrix: Sparse) -> Members:
    """The states of every class."""
    number, closed = matrix._derived(classes)
    if len(closed) == 1:
        return Members(np.arange(matrix.n), np.array([0, matrix.n]))
    return Members(stable_order(number), offsets(number, len(closed)))


def recurrent(matrix: Sparse) -> Mask:
    """Which states lie in a closed class."""
    number, closed = matrix._derived(classes)
    return closed[number]


def period(matrix: Sparse) -> int:
    """The least common multiple of the periods of the closed classes."""
    periods = matrix._derived(cycles).periods[matrix._derived(classes).closed]
    return lcm(*np.flatnonzero(np.bincount(periods)).tolist())


def reached(matrix: Sparse, seeds: Mask, blocked: Mask | None = None) -> Mask:
    """The seeds, and the states that they reach without entering a blocked one."""
    blocked = np.zeros(matrix.n, np.bool_) if blocked is None else blocked
    return kernels.graphs.reach(matrix.indptr, matrix.indices, seeds, blocked)


def ball_exceeds(matrix: Sparse, centre: int, radius: int, size: int) -> bool:
    """Whether more than `size` states lie within `radius` steps of `centre`."""
    # A state's mark is its place among the latest arrivals, which picks one of any repeats.
    marks, rim = np.zeros(matrix.n, np.int32), np.array([centre])
    marks[centre] = 1
    for _ in range(radius):
        ahead = matrix.indices[entries_of(matrix.indptr, rim)[1][: 20 * size]]
        ahead = ahead[marks[ahead] == 0]
        marks[ahead] = places = np.arange(1, len(ahead) + 1)
        rim = ahead[marks[ahead] == places]
        if (size := size - len(rim)) < 0:
            return True
    return False


def reaching(matrix: Sparse, targets: Mask, blocked: Mask | None = None) -> Mask:
    """The targets, and the states that reach one without passing a blocked state."""
    if not targets.any():
        return targets.copy()
    if blocked is None or not blocked.any():
        # Every state reaches a closed class.
        number, closed = matrix._derived(classes)
        if present(number[targets], len(closed))[closed].all():
            return np.ones(matrix.n, np.bool_)
    return reached(matrix.transposed(), targets, blocked)

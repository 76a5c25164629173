"""Communicating classes, periods and reachability."""

from functools import partial
from math import lcm
from typing import Any, NamedTuple

import numpy as np

from markovcore._core.codes import occurrences, present, stable_order
from markovcore._core.sparse import Sparse
from markovcore._core.threads import spread
from markovcore._kernels import expect, kernels
from markovcore._kernels.arrays import Indices, Ints, Mask


class Classes(NamedTuple):
    """The class of each state, numbered by first state, and whether each class is closed."""

    number: Indices
    closed: Mask


class Cycles(NamedTuple):
    """The period of each class (0 if it has no cycle), and each state's depth in its class."""

    periods: Ints
    depths: Indices


class Ball(NamedTuple):
    """The states that a search found, by distance, and where those at each distance start."""

    states: Indices
    starts: Ints

    @property
    def size(self) -> int:
        """The number of states."""
        return len(self.states)

    @property
    def depth(self) -> int:
        """The steps to the farthest."""
        return len(self.starts) - 2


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
    threads = partial(spread, work=matrix.size)
    return Classes(*kernels.graphs.components(matrix.indptr, matrix.indices, threads))


def cycles(matrix: Sparse) -> Cycles:
    """The periods of all classes."""
    number, closed = matrix._derived(classes)
    return Cycles(*kernels.graphs.periods(matrix.indptr, matrix.indices, number, len(closed)))


def members(matrix: Sparse) -> Members:
    """The states of every class."""
    number, closed = matrix._derived(classes)
    if len(closed) == 1:
        return Members(np.arange(matrix.n), np.array([0, matrix.n]))
    starts = occurrences(number, len(closed) + 1, low=-1)
    return Members(stable_order(number), np.cumsum(starts, out=starts))


def described(matrix: Sparse, number: int, alone: bool) -> tuple[Ints, int]:
    """The states and the period of a class. A small one can be found `alone`, without the rest."""
    if alone:
        states = np.flatnonzero(matrix._derived(classes).number == number)
        if 16 * len(states) < matrix.n:
            return states, cycles(matrix.submatrix(states)).periods.item()
    return matrix._derived(members).of(number), matrix._derived(cycles).periods.item(number)


def subclasses(matrix: Sparse, turns: Ints | int = 0) -> Ints:
    """A number for each state's cyclic subclass, or for the one that is `turns` steps before it."""
    number, (periods, depths) = matrix._derived(classes).number, matrix._derived(cycles)
    periods = np.maximum(periods, 1)
    phases: Ints = (np.cumsum(periods) - periods)[number] + (depths - turns) % periods[number]
    return phases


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


def ball(matrix: Sparse, centre: int, radius: int, most: int) -> Ball:
    """The states within `radius` steps of `centre`, listed until there are more than `most`."""
    return Ball(*kernels.graphs.ball(matrix.indptr, matrix.indices, centre, radius, most))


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

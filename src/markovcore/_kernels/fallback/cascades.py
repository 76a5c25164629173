"""Substitution through the classes of a chain, with a wide exponent."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from markovcore._kernels.arrays import Floats, Ints, Rows, sources
from markovcore._kernels.pivots import (
    Kind,
    Numbers,
    as_kind,
    as_powers,
    eliminate,
    sweep_down,
    sweep_up,
    widely,
)

Large = Callable[[int, Floats, Ints], tuple[Floats, Ints]]


def solve(
    matrix: Rows, exits: Floats, bounds: Ints, given: Floats, left: bool, tiny: int, large: Large
) -> tuple[Floats, Ints]:
    """x with x M = given, or M x = given, as values and their powers of two.

    Each class lies between two `bounds`, and links only to itself and to those before it. One of
    more than `tiny` states is solved by `large(its number, values, powers)`.
    """
    ends, owners, targets = matrix[0].data, sources(matrix[0]), matrix[1].astype(np.intp)
    spans, usual = list(enumerate(pairwise(bounds.tolist()))), np.errstate(**np.geterr())(large)

    def substituted(kind: Kind) -> tuple[Floats, Ints]:
        rates, x, leaks = (as_kind(kind, values) for values in (matrix[2], given, exits))
        crossing = targets < np.repeat(bounds[:-1], np.diff(matrix[0][bounds]))
        np.add.at(leaks, owners[crossing], rates[crossing])
        for number, (first, last) in spans[:: -1 if left else 1]:
            own, stored = slice(first, last), slice(ends[first], ends[last])
            if last - first == 1:
                if left:
                    x[first] /= leaks[first]
                    x[targets[stored]] += x[first] * rates[stored]
                else:
                    x[first] = (x[first] + rates[stored].dot(x[targets[stored]])) / leaks[first]
                continue
            out, inner = (np.flatnonzero(crossing[stored] == k) + stored.start for k in (1, 0))
            if not left:
                np.add.at(x, owners[out], rates[out] * x[targets[out]])
            if last - first > tiny:
                x[own] = as_kind(kind, *usual(number, *as_powers(x[own])))
            else:
                rows = as_kind(kind, np.zeros((last - first, last - first + 1)))
                rows[owners[inner] - first, targets[inner] - first] = rates[inner]
                rows[:, -1] = leaks[own]
                _solve_in_place(rows, x[own], left)
            if left:
                np.add.at(x, targets[out], x[owners[out]] * rates[out])
        return as_powers(x)

    return widely(substituted)


def _solve_in_place(rows: Numbers, x: Numbers, left: bool) -> None:
    """Solve on one class, whose rows end with their exits."""
    pivots = np.empty_like(x)
    eliminate(rows, rows[:0, :-1], len(x) + 1, pivots, np.empty(len(x), np.bool_))
    sweep_down(x, rows, pivots, left)
    sweep_up(x, rows, pivots, left)

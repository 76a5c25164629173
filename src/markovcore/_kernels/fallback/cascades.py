"""Substitution through the classes of a chain, with a wide exponent."""

from collections.abc import Callable
from decimal import Decimal
from itertools import pairwise

import numpy as np

from markovcore._kernels.arrays import Floats, Ints, Rows
from markovcore._kernels.pivots import (
    Numbers,
    as_decimals,
    as_powers,
    eliminate,
    sweep_down,
    sweep_up,
    wide_arithmetic,
)

Large = Callable[[int, Floats, Ints], tuple[Floats, Ints]]


def solve(
    matrix: Rows, exits: Floats, bounds: Ints, given: Floats, left: bool, tiny: int, large: Large
) -> tuple[Floats, Ints]:
    """x with x M = given, or M x = given, as values and their powers of two.

    Each class lies between two `bounds`, and links only to itself and to those before it. One of
    more than `tiny` states is solved by `large(its number, values, powers)`.
    """
    ends, targets = matrix[0].data, matrix[1].data
    rates, x = as_decimals(matrix[2]).tolist(), as_decimals(given).tolist()
    spans = list(enumerate(pairwise(bounds.tolist())))
    with wide_arithmetic():
        for number, (first, last) in spans[:: -1 if left else 1]:
            own = range(first, last)
            links = [(s, targets[e], rates[e]) for s in own for e in range(ends[s], ends[s + 1])]
            crossing = [link for link in links if link[1] < first]
            for state, target, rate in () if left else crossing:
                x[state] += rate * x[target]
            if last - first > tiny:
                values, powers = large(number, *as_powers(np.array(x[first:last])))
                scales = Decimal(2) ** np.where(values, powers, 0).astype(object)
                x[first:last] = as_decimals(values) * scales
            else:
                rows = [[Decimal(0)] * len(own) + [Decimal(exits.item(s))] for s in own]
                for state, target, rate in links:
                    rows[state - first][-1 if target < first else target - first] += rate
                x[first:last] = _solved(rows, x[first:last], left)
            for state, target, rate in crossing if left else ():
                x[target] += x[state] * rate
        return as_powers(np.array(x))


def _solved(rows: list[list[Decimal]], given: list[Decimal], left: bool) -> Numbers:
    """The solution on one class, whose rows end with their exits."""
    upper, x = np.array(rows), np.array(given)
    if (size := len(x)) == 1:
        return np.asarray(x / rows[0][1])
    pivots = np.empty(size, object)
    eliminate(upper, upper[:0, :size], size + 1, pivots, np.empty(size, np.bool_))
    sweep_down(x, upper, pivots, left)
    sweep_up(x, upper, pivots, left)
    return x

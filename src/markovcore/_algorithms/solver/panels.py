"""Elimination of full arrays, a panel of rows at a time, so that the BLAS does the work.

A panel's triangles are inverted. Their inverses are positive, so still nothing is subtracted.
"""

from bisect import bisect
from functools import reduce

import numpy as np

from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, Mask

_PANEL = 96


def _inverted(
    square: Floats, leaving: Floats, pivots: Floats, roots: Mask
) -> tuple[Floats, Floats]:
    """Eliminate `square` in place, and give the inverses of its lower and its upper triangle."""
    size = len(square)
    # Identities that are carried through the elimination become the inverses.
    block, backward = np.eye(size, 2 * size + 1, size + 1), np.eye(size)
    block[:, :size], block[:, size] = square, leaving
    kernels.fronts.eliminate_block(block, backward, pivots, roots)
    square[:] = block[:, :size]
    return block[:, size + 1 :], backward


def _reach(square: Floats, now: slice, end: int) -> int:
    """Where the states end that a panel is linked with, either way, or else at `end`."""
    is_linked = square[now, end:].any(axis=0) | square[end:, now].any(axis=1)
    return end + int(np.flatnonzero(is_linked).max(initial=-1)) + 1


def eliminate_front(
    upper: Floats, lower: Floats, rest: Floats, pivots: Floats, roots: Mask
) -> None:
    """Eliminate a large front, in Crout's order. The zeros round a band stay zeros, unread."""
    count, ends = len(upper), [0]
    with np.errstate(all="ignore"):
        for first in range(0, count, _PANEL):
            now = slice(first, last := min(first + _PANEL, count))
            earlier = slice(_PANEL * (bisect(ends, first) - 1), first)
            ends.append(end := _reach(upper[:, :count], now, max(ends[-1], last)))
            below = upper[last:end], lower
            # The border's columns go with the band's, unless zeros lie between.
            stop, border = (None, []) if end == count else (end, [upper[:, count:]])
            beside = upper[:, last:stop], *border
            if earlier.start < first:
                for columns in upper[:, first:stop], *border:
                    columns[now] += upper[now, earlier] @ columns[earlier]
                for rows in below:
                    rows[:, now] += rows[:, earlier] @ upper[earlier, now]
            leaving = reduce(np.add, (columns[now].sum(axis=1) for columns in beside))
            forward, backward = _inverted(upper[now, now], leaving, pivots[now], roots[now])
            for columns in beside:
                columns[now] = forward @ columns[now]
            for rows in below:
                rows[:, now] = rows[:, now] @ backward
        rest += lower @ upper[:, count:]


def solve_once(rates: Floats, exits: Floats, given: Floats) -> tuple[Floats, Floats]:
    """x with M x = given, and the times to an exit, in float64 alone. No factors are kept.

    The times are NaN where underflow has left a state with no way out.
    """
    n, carried = len(rates), 1 + given.shape[1]
    half, extra = n // 16 * 8, np.column_stack([exits, np.ones(n), given])
    # The first cut is made here, which spares a copy of the lower half.
    with np.errstate(all="ignore"):
        _by_halves(top := np.hstack([rates[:half], extra[:half]]), carried)
        bottom = rates[half:, :half] @ top[:, half:]
        bottom[:, : n - half] += rates[half:, half:]
        bottom[:, n - half :] += extra[half:]
        _by_halves(bottom, carried)
        extra[half:] = bottom[:, n - half :]
        extra[:half] = top[:, n:] + top[:, half:n] @ extra[half:]
    return extra[:, 2:], extra[:, 1]


def _by_halves(table: Floats, carried: int) -> None:
    """Solve, with the leading square, for all later columns. All but the `carried` are exits."""
    n = len(table)
    if n <= _PANEL:
        leaving, roots = table[:, n:-carried].sum(axis=1), np.empty(n, np.bool_)
        forward, backward = _inverted(table[:, :n], leaving, np.empty(n), roots)
        table[:, n:] = np.nan if roots.any() else backward @ forward @ table[:, n:]
        return
    half = n // 16 * 8
    _by_halves(table[:half], carried)
    table[half:, half:] += table[half:, :half] @ table[:half, half:]
    _by_halves(table[half:, half:], carried)
    table[:half, n:] += table[:half, half:n] @ table[half:, n:]

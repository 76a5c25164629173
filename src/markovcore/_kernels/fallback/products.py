"""Products of a sparse matrix and a vector."""

import numpy as np

from markovcore._kernels.arrays import (
    Floats,
    Indices,
    Ints,
    Rows,
    Spread,
    entries_of,
    offsets,
    sources,
    sums_at,
)
from markovcore._kernels.fallback.rows import compensated_sums


class Product:
    """Multiplies from the left by the matrix with entries `share[row] * weight`.

    With `weights=None` every weight is 1. The columns fall into `blocks`, which threads may step
    at the same time. An iterate has two rows: the mass, and the mass times `share`.
    """

    blocks: int

    def __init__(
        self, indptr: Ints, indices: Indices, weights: Floats | None, share: Floats, spread: Spread
    ) -> None:
        self.blocks = 1
        self._lengths = np.diff(indptr)
        self._indices = indices.astype(np.intp)
        self._weights = weights
        self._share = share

    def step(
        self,
        block: int,
        before: Floats,
        after: Floats,
        damping: float,
        base: Floats,
        lift: float,
        exact: bool,
    ) -> tuple[float, float]:
        """Write one block of the iterate whose mass is `damping * (mass @ matrix) + lift * base`.

        Returns the block's L1 change, and its new mass on states with a positive share. With
        `exact`, sums of positive terms below 2 are rounded once, however many terms they have:
        the multiples of 2^-51 in the terms add up without error, and the rest is tiny.
        """
        terms = np.repeat(before[1], self._lengths)
        if self._weights is not None:
            terms *= self._weights
        n = len(self._share)
        if exact:
            coarse = (terms + 2.0) - 2.0
            sums = np.bincount(self._indices, coarse, n) + np.bincount(
                self._indices, terms - coarse, n
            )
        else:
            sums = np.bincount(self._indices, terms, n)
        after[0] = damping * sums + lift * base
        np.multiply(after[0], self._share, out=after[1])
        return float(np.abs(after[0] - before[0]).sum()), float(after[0][self._share > 0].sum())


def _taken(matrix: Rows, rows: Indices) -> Rows:
    indptr, indices, data = matrix
    if len(rows) == len(indptr) - 1:
        return matrix
    owners, slots = entries_of(indptr, rows)
    return offsets(owners, len(rows)), indices[slots], data[slots]


def pull(
    matrix: Rows,
    rows: Indices,
    x: Floats,
    scale: Floats | None,
    base: Floats | None,
    out: Floats,
) -> None:
    """Write some rows of `scale * (matrix @ x) + base`.

    `x`, `base` and `out` are one vector each, or two whose entries alternate.
    """
    rows, lanes = np.sort(rows), len(x) // (len(matrix[0]) - 1)
    indptr, indices, data = _taken(matrix, rows)
    filled = indptr[1:] > indptr[:-1]
    for lane in range(lanes):
        sums = np.zeros(len(rows))
        with np.errstate(all="ignore"):
            sums[filled] = np.add.reduceat(data * x[lane::lanes].take(indices), indptr[:-1][filled])
            if scale is not None:
                sums *= scale[rows]
            if base is not None:
                sums += base[lane::lanes][rows]
        out[lane::lanes][rows] = sums


def _product_parts(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """The exact product of the leading 26 bits of each, and the rest of the product."""
    high, other = ((side.view(np.uint64) >> 27 << 27).view(np.float64) for side in (left, right))
    return high * other, (left - high) * right + high * (right - other)


def pull_exactly(
    matrix: Rows, rows: Indices, x: Floats, diagonal: Floats, base: Floats, out: Floats
) -> None:
    """Write some rows of `matrix @ x + diagonal * x + base`, with 23 further bits.

    `diagonal` has two rows: numbers, and what their rounding left out. So has `out`, and a third
    for the sum of the magnitudes of the terms. A sum of k terms is off by at most k 2^-76 of that.
    """
    rows = np.sort(rows)
    indptr, indices, data = _taken(matrix, rows)
    with np.errstate(all="ignore"):
        terms, rests = _product_parts(data, x.take(indices))
        term, rest = _product_parts(diagonal[0, rows], x[rows])
        rest += diagonal[1, rows] * x[rows] + sums_at(sources(indptr), rests, len(rows))
        terms = np.insert(terms, indptr[:-1].repeat(2), np.column_stack([base[rows], term]).ravel())
        indptr = indptr + 2 * np.arange(len(indptr))
        totals, lost = compensated_sums(indptr, terms)
        rounded = totals + (lost := lost + rest)
        out[:, rows] = rounded, (totals - rounded) + lost, np.add.reduceat(abs(terms), indptr[:-1])

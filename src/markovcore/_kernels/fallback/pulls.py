"""Products of compressed rows, as they are stored, with a vector or an array."""

from itertools import pairwise

import numpy as np

from markovcore._kernels.arrays import Floats, Indices, Ints, Rows, entries_of, row_sums
from markovcore._kernels.fallback.rows import expand
from markovcore._kernels.fallback.sums import compensated_sums


def _taken(matrix: Rows, first: int, last: int) -> Rows:
    indptr, indices, data = matrix
    ends = indptr[first : last + 1]
    return ends - ends[0], indices[ends[0] : ends[-1]], data[ends[0] : ends[-1]]


def pull(
    matrix: Rows,
    order: Indices | None,
    x: Floats,
    scale: Floats | None,
    base: Floats | None,
    out: Floats,
    first: int,
    last: int,
) -> None:
    """Write the rows from `first` to `last` of `scale * (matrix @ x) + base`.

    `x`, `base` and `out` are one vector each, or two whose entries alternate. The same stretch of
    `order` may list those rows in an order that is faster.
    """
    rows, lanes = slice(first, last), len(x) // (len(matrix[0]) - 1)
    indptr, indices, data = _taken(matrix, first, last)
    for lane in range(lanes):
        with np.errstate(all="ignore"):
            sums = row_sums(indptr, data * x[lane::lanes].take(indices))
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
    matrix: Rows, x: Floats, diagonal: Floats, base: Floats, out: Floats, first: int, last: int
) -> None:
    """Write some rows of `matrix @ x + diagonal * x + base`, with 23 further bits.

    `diagonal` has two rows: numbers, and what their rounding left out. So has `out`, and a third
    for the sum of the magnitudes of the terms. A sum of k terms is off by at most k 2^-76 of that.
    """
    rows = slice(first, last)
    indptr, indices, data = _taken(matrix, first, last)
    with np.errstate(all="ignore"):
        terms, rests = _product_parts(data, x.take(indices))
        term, rest = _product_parts(diagonal[0, rows], x[rows])
        rest += diagonal[1, rows] * x[rows] + row_sums(indptr, rests)
        terms = np.insert(terms, indptr[:-1].repeat(2), np.column_stack([base[rows], term]).ravel())
        indptr = indptr + 2 * np.arange(len(indptr))
        totals, lost = compensated_sums(indptr, terms)
        rounded = totals + (lost := lost + rest)
        out[:, rows] = rounded, (totals - rounded) + lost, row_sums(indptr, abs(terms))


def pull_shares(matrix: Rows, rows: Floats, out: Floats, first: int, last: int) -> None:
    """Write some rows of `matrix @ rows` to `out`, each scaled to sum to 1."""
    indptr, indices, data = _taken(matrix, first, last)
    if len(rows) <= 300:
        expand(indptr, indices, data, block := np.zeros((last - first, len(rows))))
        out[first:last] = block @ rows
    else:
        for row, (start, end) in enumerate(pairwise(indptr.tolist()), first):
            np.dot(data[start:end], rows[indices[start:end]], out=out[row])
    out[first:last] /= out[first:last].sum(axis=1, keepdims=True)


def push(matrix: Rows, rows: Ints, scale: Floats, x: Floats) -> None:
    """Add to `x` what `scale * x` on some rows sends along their links. None joins two of them."""
    indptr, indices, data = matrix
    owner, slots = entries_of(indptr, rows)
    with np.errstate(all="ignore"):
        np.add.at(x, indices[slots], (x[rows] * scale[rows])[owner] * data[slots])

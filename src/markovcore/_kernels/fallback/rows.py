"""Building and searching compressed sparse rows.

Rows are tidy when their columns rise strictly and no stored value is zero.
"""

from itertools import pairwise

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


def compress(dense: Floats) -> Rows:
    """The entries of a matrix that are not zero."""
    rows, columns = np.nonzero(dense)
    return offsets(rows, len(dense)), columns.astype(np.int32), dense[rows, columns]


def permute(dense: Floats, rows: Ints, columns: Ints, out: Floats) -> int:
    """Write some `rows` and `columns` of an array of any layout, and count what is not 0."""
    out[:] = dense[rows][:, columns]
    return int(np.count_nonzero(out != 0))


def expand(indptr: Ints, indices: Indices, data: Floats, out: Floats) -> None:
    """Write the entries into the matrix `out`."""
    out[sources(indptr), indices] = data


def owners(indptr: Ints) -> Indices:
    """The row of each entry."""
    return np.repeat(np.arange(len(indptr) - 1, dtype=np.int32), np.diff(indptr))


def bucket(
    n: int, rows: Indices, columns: Indices, values: Floats, parts: int, spread: Spread
) -> Rows:
    """Group entries by row, each row in the order given. The work may be spread in `parts`."""
    # NumPy sorts plain integers several times faster than it finds a stable order.
    bits = len(rows).bit_length()
    order = np.sort(rows.astype(np.uint64) << bits | np.arange(len(rows), dtype=np.uint64))
    order = (order & (1 << bits) - 1).view(np.int64)
    return offsets(rows, n), columns[order], values[order]


def tidy(indptr: Ints, indices: Indices, data: Floats) -> Rows:
    """Sort each row, add up repeated columns in the order given, and leave out zeros."""
    stored = data != 0
    keys, slots = np.unique((sources(indptr) << 32 | indices)[stored], return_inverse=True)
    values = sums_at(slots, data[stored], len(keys))
    return offsets(keys >> 32, len(indptr) - 1), keys.astype(np.int32), values


def locate(indptr: Ints | Indices, indices: Indices, rows: Ints, columns: Ints) -> Ints:
    """Where each (row, column) is stored in tidy rows, or -1."""
    if len(indices) == 0:
        return np.full(len(rows), -1)
    low, end = indptr[rows], indptr[rows + 1]
    for halving in reversed(range(int((end - low).max(initial=0)).bit_length())):
        probe = low + (1 << halving)
        low = np.where((probe < end) & (indices.take(probe, mode="clip") <= columns), probe, low)
    return np.where((low < end) & (indices.take(low, mode="clip") == columns), low, -1)


def restrict(
    indptr: Ints, indices: Indices, data: Floats, rows: Ints, place: Indices, diagonal: bool
) -> tuple[Ints, Indices, Floats, Floats]:
    """The given rows, with or without their `diagonal`, and with column j moved to `place[j]`.

    Entries whose place is negative are left out; the last result is their sum in each row.
    """
    owner, slots = entries_of(indptr, rows)
    columns, values = place[indices[slots]], data[slots]
    outside = columns < 0
    kept = ~outside & (diagonal | (indices[slots] != rows[owner]))
    exits = sums_at(owner[outside], values[outside], len(rows))
    return offsets(owner[kept], len(rows)), columns[kept], values[kept], exits


def multiply(left: Rows, right: Rows, limit: int) -> Rows | None:
    """The product, its rows in any order, or None if it has more than `limit` entries."""
    terms = np.concatenate([[0], np.cumsum(np.diff(right[0])[left[1]])])[left[0]]
    cuts = np.unique([0, *terms.searchsorted(np.arange(0, terms[-1], 1 << 22)), len(terms) - 1])
    parts, size = [], 0
    for first, last in pairwise(cuts):
        stretch = slice(left[0][first], left[0][last])
        owner, slots = entries_of(right[0], left[1][stretch])
        values = left[2][stretch][owner] * right[2][slots]
        ends, columns, values = tidy(
            terms[first : last + 1] - terms[first], right[1][slots], values
        )
        parts.append((ends[1:] + size, columns, values))
        if (size := size + len(values)) > limit:
            return None
    ends, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return np.concatenate([[0], ends]), columns, values

"""Building and reading compressed sparse rows.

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


def running_sums(indptr: Ints, data: Floats) -> Floats:
    """The cumulative sums of each row, added from left to right."""
    lengths = np.diff(indptr)
    out = np.empty(len(data))
    order = np.argsort(lengths, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        slots = indptr[rows, None] + np.arange(lengths[rows[0]])
        out[slots] = np.cumsum(data[slots], axis=1)
    return out


def compensated_sums(indptr: Ints, data: Floats) -> tuple[Floats, Floats]:
    """The sum of each row, and what its roundings lost (Knuth's two-sum)."""
    filled = indptr[1:] > indptr[:-1]
    grown = running_sums(indptr, data)
    before = np.roll(grown, 1)
    before[indptr[:-1][filled]] = 0
    part, totals = grown - before, np.zeros(len(filled))
    totals[filled] = grown[indptr[1:][filled] - 1]
    return totals, sums_at(sources(indptr), (before - (grown - part)) + (data - part), len(filled))


def compress(dense: Floats) -> Rows:
    """The entries of a matrix that are not zero."""
    rows, columns = np.nonzero(dense)
    return offsets(rows, len(dense)), columns.astype(np.int32), dense[rows, columns]


def permute(dense: Floats, rows: Ints, columns: Ints) -> Floats:
    """A square array of any layout in C order, with its rows and columns in the given orders."""
    return dense.take(rows, axis=0).take(columns, axis=1)


def expand(indptr: Ints, indices: Indices, data: Floats, out: Floats) -> None:
    """Write the entries into the matrix `out`."""
    out[sources(indptr), indices] = data


def bucket(
    n: int, rows: Indices, columns: Indices, values: Floats, parts: int, spread: Spread
) -> Rows:
    """Group entries by row, each row in the order given. The work may be spread in `parts`."""
    order = np.argsort(rows, kind="stable")
    return offsets(rows, n), columns[order], values[order]


def tidy(indptr: Ints, indices: Indices, data: Floats) -> Rows:
    """Sort each row, add up repeated columns in the order given, and leave out zeros."""
    stored = data != 0
    keys, slots = np.unique((sources(indptr) << 32 | indices)[stored], return_inverse=True)
    values = sums_at(slots, data[stored], len(keys))
    return offsets(keys >> 32, len(indptr) - 1), keys.astype(np.int32), values


def survey(
    indptr: Ints, indices: Indices, data: Floats, sums: Floats
) -> tuple[float, float, float, bool, bool]:
    """Write the compensated sum (Knuth's two-sum) of each row of a stretch of rows.

    Returns the least value, the least sum, the greatest sum (infinite if any is NaN), whether
    all columns rise, and whether the values within each row are equal. Without `indices`,
    the columns are taken to rise.
    """
    indices, data = indices[indptr[0] : indptr[-1]], data[indptr[0] : indptr[-1]]
    indptr = indptr - indptr[0]
    rows = sources(indptr)
    inner = rows[1:] == rows[:-1]
    with np.errstate(over="ignore", invalid="ignore"):
        np.add(*compensated_sums(indptr, data), out=sums)
    return (
        float(np.fmin.reduce(data, initial=np.inf)),
        float(np.fmin.reduce(sums, initial=np.inf)),
        np.inf if np.isnan(sums).any() else float(sums.max()),
        not (len(indices) and (inner & (indices[1:] <= indices[:-1])).any()),
        not (inner & (data[1:] != data[:-1])).any(),
    )


def surprises(
    matrix: Rows, first: int, last: int, values: Floats, out: Floats, means: Floats
) -> None:
    """For the rows from `first` to before `last`, write the weighted sum of the changes of `values`
    from row to column, and for each entry its change less that sum."""
    indptr, stored = matrix[0][first : last + 1], slice(matrix[0][first], matrix[0][last])
    with np.errstate(all="ignore"):
        changes = values[matrix[1][stored]] - np.repeat(values[first:last], np.diff(indptr))
        np.add(
            *compensated_sums(indptr - indptr[0], matrix[2][stored] * changes), means[first:last]
        )
        out[stored] = changes - np.repeat(means[first:last], np.diff(indptr))


def divide(indptr: Ints, data: Floats, divisors: Floats, out: Floats) -> None:
    """Divide each row of a stretch of rows by its divisor."""
    stretch = slice(indptr[0], indptr[-1])
    np.divide(data[stretch], np.repeat(divisors, np.diff(indptr)), out=out[stretch])


def locate(indptr: Ints, indices: Indices, rows: Ints, columns: Ints) -> Ints:
    """Where each (row, column) is stored in tidy rows, or -1."""
    if len(indices) == 0:
        return np.full(len(rows), -1)
    low, end = indptr[rows], indptr[rows + 1]
    for halving in reversed(range(int((end - low).max(initial=0)).bit_length())):
        probe = low + (1 << halving)
        low = np.where((probe < end) & (indices.take(probe, mode="clip") <= columns), probe, low)
    return np.where((low < end) & (indices.take(low, mode="clip") == columns), low, -1)


def restrict(
    indptr: Ints, indices: Indices, data: Floats, rows: Ints, place: Indices
) -> tuple[Ints, Indices, Floats, Floats]:
    """The given rows without their diagonal, with column j moved to `place[j]`.

    Entries whose place is negative are left out; the last result is their sum in each row.
    """
    owner, slots = entries_of(indptr, rows)
    columns, values = place[indices[slots]], data[slots]
    outside = columns < 0
    kept = ~outside & (indices[slots] != rows[owner])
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

"""Sums over compressed sparse rows, and the extremes that checks need."""

import numpy as np

from markovcore._kernels.arrays import Floats, Indices, Ints, Rows, row_sums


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
    """The sum of each row in two parts: multiples of one unit, which add exactly, and the rest."""
    sizes = row_sums(indptr, abs(data))
    shifts = np.ldexp(1.0, np.frexp(sizes)[1] + 1)
    shifts = np.repeat(np.where(shifts < np.inf, shifts, 0), np.diff(indptr))
    coarse = data + shifts
    coarse -= shifts
    return row_sums(indptr, coarse), row_sums(indptr, np.subtract(data, coarse, out=shifts))


def survey(
    indptr: Ints, indices: Indices, data: Floats, sums: Floats
) -> tuple[float, float, float, bool, bool]:
    """Write the compensated sum of each row of a stretch of rows.

    Returns the least value, the least sum, the greatest sum (infinite if any is NaN), whether
    all columns rise, and whether the values within each row are equal. Without `indices`,
    the columns are taken to rise.
    """
    indices, data = indices[indptr[0] : indptr[-1]], data[indptr[0] : indptr[-1]]
    indptr = indptr - indptr[0]
    inner = np.ones(len(data) + 1, np.bool_)
    inner[indptr] = False
    inner = inner[1:-1]
    with np.errstate(over="ignore", invalid="ignore"):
        np.add(*compensated_sums(indptr, data), out=sums)
    return (
        float(np.fmin.reduce(data, initial=np.inf)),
        float(np.fmin.reduce(sums, initial=np.inf)),
        np.inf if np.isnan(sums).any() else float(sums.max(initial=-np.inf)),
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

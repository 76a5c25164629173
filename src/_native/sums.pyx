"""Sums over compressed sparse rows, and the extremes that checks need."""

import numpy as np

from libc.math cimport INFINITY

from adding cimport LANES, Sum, plus
from machine cimport i32, i64, prefetch, vectorised


cdef vectorised add_lanes(const double *values, Py_ssize_t size, Sum *out) noexcept nogil:
    cdef double totals[LANES]
    cdef double losts[LANES]
    cdef Sum lane
    cdef Py_ssize_t j, start, half = LANES // 2
    for j in range(LANES):
        totals[j] = losts[j] = 0
    for start from 0 <= start < size by LANES:
        for j in range(min(<Py_ssize_t>LANES, size - start)):
            lane = plus(Sum(totals[j], losts[j]), values[start + j])
            totals[j], losts[j] = lane.total, lane.lost
    while half:
        for j in range(half):
            lane = plus(Sum(totals[j], losts[j] + losts[j + half]), totals[j + half])
            totals[j], losts[j] = lane.total, lane.lost
        half >>= 1
    out[0] = Sum(totals[0], losts[0])


cdef struct Scan:
    double least
    i64 changes, falls


cdef vectorised scan(const i32 *indices, const double *data, i64 first, i64 last, bint level,
                     Scan *found) noexcept nogil:
    """Take in the least value, and how often a value changes or an index fails to rise."""
    cdef double least[LANES]
    cdef i64 e, changes = 0, falls = 0, whole = last - (last - first) % LANES
    cdef Py_ssize_t j
    for j in range(LANES):
        least[j] = found.least
    for e from first <= e < whole by LANES:
        for j in range(LANES):
            least[j] = data[e + j] if data[e + j] < least[j] else least[j]
    for e in range(whole, last):
        least[0] = min(least[0], data[e])
    for j in range(LANES):
        found.least = min(found.least, least[j])
    if level:
        for e in range(first + 1, last):
            changes += data[e] != data[e - 1]
    if indices != NULL:
        for e in range(first + 1, last):
            falls += indices[e] <= indices[e - 1]
    found.changes, found.falls = changes, falls


def survey(const i64[::1] indptr, const i32[::1] indices, const double[::1] data,
           double[::1] sums):
    cdef Py_ssize_t row, count = sums.shape[0]
    cdef const i32 *columns = &indices[0] if indices.shape[0] else NULL
    cdef double total, low = INFINITY, high = -INFINITY
    cdef i64 e, start, end, scanned = indptr[0], changes = 0, falls = 0
    cdef bint ordered = True, level = True
    cdef Scan found = Scan(INFINITY, 0, 0)
    cdef Sum known
    with nogil:
        for row in range(count):
            start, end, known = indptr[row], indptr[row + 1], Sum(0, 0)
            prefetch(&data[start] + 256)
            prefetch(&data[start] + 264)
            if scanned < start < end:
                # What the scan will count between two rows is no fault.
                changes += data[start] != data[start - 1]
                falls += columns != NULL and columns[start] <= columns[start - 1]
            if end - start >= 2 * LANES:
                add_lanes(&data[start], end - start, &known)
            else:
                for e in range(start, end):
                    known = plus(known, data[e])
            sums[row] = total = known.total + known.lost
            low = min(low, total)
            high = max(high, total) if total == total else INFINITY
            if end - scanned > 2048 or row == count - 1:
                scan(columns, &data[0], scanned, end, level, &found)
                ordered &= found.falls == falls
                level &= found.changes == changes
                scanned, changes, falls = end, 0, 0
    return found.least, low, high, ordered, level


def surprises(matrix, Py_ssize_t first, Py_ssize_t last, const double[::1] values,
              double[::1] out, double[::1] means):
    cdef const i64[::1] indptr = matrix[0]
    cdef const i32[::1] indices = matrix[1]
    cdef const double[::1] data = matrix[2]
    cdef Py_ssize_t row, e
    cdef Sum known
    cdef double own
    with nogil:
        for row in range(first, last):
            known, own = Sum(0, 0), values[row]
            for e in range(indptr[row], indptr[row + 1]):
                out[e] = values[indices[e]] - own
                known = plus(known, data[e] * out[e])
            means[row] = own = known.total + known.lost
            for e in range(indptr[row], indptr[row + 1]):
                out[e] -= own


def divide(const i64[::1] indptr, const double[::1] data, const double[::1] divisors,
           double[::1] out):
    cdef Py_ssize_t row, e
    cdef double divisor
    with nogil:
        for row in range(divisors.shape[0]):
            divisor = divisors[row]
            for e in range(indptr[row], indptr[row + 1]):
                out[e] = data[e] / divisor


def running_sums(const i64[::1] indptr, const double[::1] data):
    cdef Py_ssize_t row, e
    cdef double total
    result = np.empty(data.shape[0])
    cdef double[::1] out = result
    with nogil:
        for row in range(indptr.shape[0] - 1):
            total = 0
            for e in range(indptr[row], indptr[row + 1]):
                total += data[e]
                out[e] = total
    return result

"""Building and searching compressed sparse rows."""

import numpy as np

from libc.string cimport memcpy

from machine cimport find, i32, i64, memory_of, poll, prefetch, vectorised

cdef enum:
    # With fewer, GCC unrolls a loop over a run and then does not vectorise it.
    RUN = 32


cdef vectorised count_stored(const double *row, Py_ssize_t size, i64 *total) noexcept nogil:
    cdef Py_ssize_t column
    cdef i64 count = 0
    for column in range(size):
        count += row[column] != 0
    total[0] += count


def compress(const double[:, ::1] dense):
    cdef Py_ssize_t n = dense.shape[0], row, column
    cdef i64 size = 0
    indptr = np.empty(n + 1, np.int64)
    cdef i64 *ends = <i64 *>memory_of(indptr)
    with nogil:
        ends[0] = 0
        for row in range(n):
            count_stored(&dense[row, 0], dense.shape[1], &size)
            ends[row + 1] = size
    indices, data = np.empty(size, np.int32), np.empty(size)
    cdef i32 *columns = <i32 *>memory_of(indices)
    cdef double *values = <double *>memory_of(data)
    with nogil:
        for row in range(n):
            size = ends[row]
            if ends[row + 1] - size == dense.shape[1]:
                memcpy(&values[size], &dense[row, 0], dense.shape[1] * sizeof(double))
                for column in range(dense.shape[1]):
                    columns[size + column] = column
                continue
            column = 0
            while size < ends[row + 1]:
                columns[size] = column
                values[size] = dense[row, column]
                size += dense[row, column] != 0
                column += 1
    return indptr, indices, data


def permute(const double[:, :] dense, const i64[::1] rows, const i64[::1] columns,
            double[:, ::1] out):
    cdef Py_ssize_t height = rows.shape[0], n = columns.shape[0], first, last, row, column
    cdef bint by_rows = abs(dense.strides[1]) <= abs(dense.strides[0])
    cdef i64 size = 0, source
    with nogil:
        # Some rows at a time, so that each cache line of a column is used up.
        for first from 0 <= first < height by 8:
            last = min(first + 8, height)
            if by_rows:
                for row in range(first, last):
                    source = rows[row]
                    for column in range(n):
                        out[row, column] = dense[source, columns[column]]
            else:
                for column in range(n):
                    source = columns[min(column + 24, n - 1)]
                    prefetch(&dense[rows[first], source])
                    prefetch(&dense[rows[last - 1], source])
                    for row in range(first, last):
                        out[row, column] = dense[rows[row], columns[column]]
            count_stored(&out[first, 0], (last - first) * n, &size)
    return size


def expand(const i64[::1] indptr, const i32[::1] indices, const double[::1] data,
           double[:, ::1] out):
    cdef Py_ssize_t row, e
    with nogil:
        for row in range(indptr.shape[0] - 1):
            for e in range(indptr[row], indptr[row + 1]):
                out[row, indices[e]] = data[e]


def owners(const i64[::1] indptr):
    cdef Py_ssize_t n = indptr.shape[0] - 1, row, k
    cdef i64 e
    result = np.empty(indptr[n] + 16, np.int32)
    cdef i32[::1] rows = result
    with nogil:
        for row in range(n):
            # Whole blocks spare a mispredicted end. The next row writes over the excess.
            for e from indptr[row] <= e < indptr[row + 1] by 16:
                for k in range(16):
                    rows[e + k] = row
    return result[:indptr[n]]


def bucket(Py_ssize_t n, rows, columns, values, Py_ssize_t parts, spread):
    cdef Py_ssize_t size = len(rows), row, k
    cdef i64 total = 0
    result = np.empty(n + 1, np.int64), np.empty(size, np.int32), np.empty(size)
    table = np.zeros((parts, n + 1), np.int64)
    cdef i64[:, ::1] cursors = table
    cdef i64[::1] ends = result[0]
    spread(lambda k: count_rows(rows, k * size // parts, (k + 1) * size // parts, table[k]), parts)
    with nogil:
        for row in range(n + 1):
            ends[row] = total
            for k in range(parts):
                total, cursors[k, row] = total + cursors[k, row], total
    spread(lambda k: place_entries(rows, columns, values, k * size // parts,
                                   (k + 1) * size // parts, table[k], result[1], result[2]), parts)
    return result


cdef count_rows(const i32[::1] rows, Py_ssize_t first, Py_ssize_t last, i64[::1] counts):
    cdef Py_ssize_t e
    with nogil:
        for e in range(first, last):
            prefetch(&rows[e] + 512)
            counts[rows[e]] += 1


cdef place_entries(const i32[::1] rows, const i32[::1] columns, const double[::1] values,
                   Py_ssize_t first, Py_ssize_t last, i64[::1] cursor, i32[::1] placed_columns,
                   double[::1] placed_values):
    cdef Py_ssize_t e
    cdef i64 slot
    cdef bint far = rows.shape[0] > 1 << 19  # the places do not fit in a cache
    cdef double since = 0
    with nogil:
        for e in range(first, last):
            if e & 0xFFFF == 0:
                poll(&since, 0xFFFF)
            if e + 64 < last and far:
                prefetch(&cursor[rows[e + 64]])
                slot = cursor[rows[e + 32]]
                prefetch(&placed_columns[slot])
                prefetch(&placed_values[slot])
            slot = cursor[rows[e]]
            cursor[rows[e]] = slot + 1
            placed_columns[slot] = columns[e]
            placed_values[slot] = values[e]


cdef vectorised sort_run(const i32 *columns, const double *values, Py_ssize_t size,
                         i32 *sorted_columns, double *sorted_values) noexcept nogil:
    """A stable sort by counting ranks, which has no branch to mispredict."""
    cdef i32 keys[RUN]
    cdef i32 ranks[RUN]
    cdef i32 j, k, key
    for k in range(RUN):
        keys[k], ranks[k] = columns[k] if k < size else 0, 0
    for j in range(size):
        key = columns[j]
        for k in range(RUN):
            ranks[k] += key - (j < k) < keys[k]
    for j in range(size):
        sorted_columns[ranks[j]] = columns[j]
        sorted_values[ranks[j]] = values[j]


cdef void merge_runs(i32 *columns, double *values, Py_ssize_t size, i32 *spare_columns,
                     double *spare_values) noexcept nogil:
    cdef Py_ssize_t width = RUN, start, left, right, middle, end, k, taken
    while width < size:
        memcpy(spare_columns, columns, size * sizeof(i32))
        memcpy(spare_values, values, size * sizeof(double))
        start = 0
        while start + width < size:
            left = start
            right = middle = start + width
            end = min(middle + width, size)
            for k in range(start, end):
                if right == end or (left < middle and spare_columns[left] <= spare_columns[right]):
                    taken = left
                    left += 1
                else:
                    taken = right
                    right += 1
                columns[k] = spare_columns[taken]
                values[k] = spare_values[taken]
            start = end
        width *= 2


def tidy(const i64[::1] indptr, const i32[::1] indices, const double[::1] data):
    cdef Py_ssize_t n = indptr.shape[0] - 1, row, e, start, size, kept = 0, longest = 1
    cdef const i32 *keys
    cdef const double *terms
    cdef bint falls
    cdef double since = 0
    for row in range(n):
        longest = max(longest, indptr[row + 1] - indptr[row])
    result = np.zeros(n + 1, np.int64), np.empty(len(data), np.int32), np.empty(len(data))
    cdef i64[::1] ends = result[0]
    cdef i32[::1] columns = result[1], spare_columns = np.empty(longest, np.int32)
    cdef double[::1] values = result[2], spare_values = np.empty(longest)
    with nogil:
        for row in range(n):
            start, size = kept, indptr[row + 1] - indptr[row]
            poll(&since, size)
            keys, terms, falls = &indices[indptr[row]], &data[indptr[row]], False
            for e in range(1, size):
                falls |= keys[e] < keys[e - 1]
            if falls:
                for e from 0 <= e < size by RUN:
                    sort_run(keys + e, terms + e, min(<Py_ssize_t>RUN, size - e),
                             &columns[start + e], &values[start + e])
                keys, terms = &columns[start], &values[start]
                merge_runs(&columns[start], &values[start], size, &spare_columns[0],
                           &spare_values[0])
            for e in range(size):
                if kept > start and columns[kept - 1] == keys[e]:
                    values[kept - 1] += terms[e]
                elif terms[e] != 0:
                    columns[kept] = keys[e]
                    values[kept] = terms[e]
                    kept += 1
            ends[row + 1] = kept
    return result[0], result[1][:kept], result[2][:kept]


def locate(const i64[::1] indptr, const i32[::1] indices, const i64[::1] rows,
           const i64[::1] columns):
    cdef Py_ssize_t k, size = rows.shape[0]
    result = np.empty(size, np.int64)
    cdef i64[::1] slots = result
    with nogil:
        for k in range(size):
            if k + 24 < size:
                prefetch(&indptr[rows[k + 24]])
                prefetch(&indices[indptr[rows[k + 12]]])
                prefetch(&indices[indptr[rows[k + 12] + 1] - 1])
            slots[k] = find(&indices[0], indptr[rows[k]], indptr[rows[k] + 1], columns[k])
    return result


def restrict(const i64[::1] indptr, const i32[::1] indices, const double[::1] data,
             const i64[::1] rows, const i32[::1] place, bint diagonal):
    cdef Py_ssize_t n = rows.shape[0], k, e, row, size = 0
    cdef double leaving
    for k in range(n):
        size += indptr[rows[k] + 1] - indptr[rows[k]]
    result = np.zeros(n + 1, np.int64), np.empty(size, np.int32), np.empty(size), np.empty(n)
    cdef i64[::1] ends = result[0]
    cdef i32[::1] columns = result[1]
    cdef double[::1] values = result[2], exits = result[3]
    with nogil:
        size = 0
        for k in range(n):
            row = rows[k]
            leaving = 0
            for e in range(indptr[row], indptr[row + 1]):
                if place[indices[e]] < 0:
                    leaving += data[e]
                else:
                    columns[size] = place[indices[e]]
                    values[size] = data[e]
                    size += diagonal | (indices[e] != row)
            ends[k + 1] = size
            exits[k] = leaving
    return result[0], result[1][:size], result[2][:size], result[3]


def multiply(left, right, i64 limit):
    cdef const i64[::1] left_ends = left[0], right_ends = right[0]
    cdef const i32[::1] middles = left[1], targets = right[1]
    cdef const double[::1] first = left[2], second = right[2]
    cdef Py_ssize_t n = left_ends.shape[0] - 1, row, e, f, size = 0
    cdef i64[::1] slot = np.full(right_ends.shape[0], -1)
    cdef i32 column
    cdef double since = 0
    indptr = np.zeros(n + 1, np.int64)
    cdef i64[::1] ends = indptr
    with nogil:
        for row in range(n):
            for e in range(left_ends[row], left_ends[row + 1]):
                poll(&since, 1 + right_ends[middles[e] + 1] - right_ends[middles[e]])
                for f in range(right_ends[middles[e]], right_ends[middles[e] + 1]):
                    size += slot[targets[f]] != row
                    slot[targets[f]] = row
            ends[row + 1] = size
            if size > limit:
                break
    if size > limit:
        return None
    indices, data = np.empty(size, np.int32), np.zeros(size)
    cdef i32[::1] columns = indices
    cdef double[::1] values = data
    with nogil:
        slot[:] = -1
        size = 0
        for row in range(n):
            for e in range(left_ends[row], left_ends[row + 1]):
                poll(&since, 1 + right_ends[middles[e] + 1] - right_ends[middles[e]])
                for f in range(right_ends[middles[e]], right_ends[middles[e] + 1]):
                    column = targets[f]
                    if slot[column] < ends[row]:
                        slot[column] = size
                        columns[size] = column
                        size += 1
                    values[slot[column]] += first[e] * second[f]
    return indptr, indices, data

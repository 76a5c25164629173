"""Inner products, weighted sums, moments and distances, each in one trip to memory."""

from libc.math cimport fabs

from adding cimport LANES, add_products, folded, read_ahead
from machine cimport unshared, vectorised

cdef enum:
    MOST = 32
    PIECE = 1024


cdef Py_ssize_t addresses(vectors, Py_ssize_t first, const double **out) except -1:
    cdef const double[::1] view
    cdef Py_ssize_t k, count = len(vectors)
    if count > MOST:
        raise ValueError("too many vectors")
    for k in range(count):
        view = vectors[k]
        out[k] = &view[0] + first
    return count


def inner(vectors, const double[::1] other, Py_ssize_t first, Py_ssize_t last):
    cdef const double *rows[MOST]
    cdef double totals[MOST]
    cdef Py_ssize_t count = addresses(vectors, first, rows), start, k
    with nogil:
        for k in range(count):
            totals[k] = 0
        for start from 0 <= start < last - first by PIECE:
            for k in range(count):
                add_products(rows[k] + start, &other[first + start],
                             min(<Py_ssize_t>PIECE, last - first - start), &totals[k])
    return [totals[k] for k in range(count)]


cdef vectorised weigh(const double **rows, const double *weights, Py_ssize_t count,
                      Py_ssize_t start, Py_ssize_t size, double *out) noexcept nogil:
    cdef double piece[LANES]
    cdef Py_ssize_t whole = start + size - size % LANES, e, k, j
    cdef const double *row
    for e from start <= e < whole by LANES:
        read_ahead(rows[0] + e)
        for j in range(LANES):
            piece[j] = weights[0] * rows[0][e + j]
        for k in range(1, count):
            row = rows[k] + e
            read_ahead(row)
            for j in range(LANES):
                piece[j] += weights[k] * row[j]
        for j in range(LANES):
            out[e + j] = piece[j]
    for e in range(whole, start + size):
        piece[0] = 0
        for k in range(count):
            piece[0] += weights[k] * rows[k][e]
        out[e] = piece[0]


def combine(weights, vectors, double[::1] out, Py_ssize_t first, Py_ssize_t last):
    cdef const double *rows[MOST]
    cdef double factors[MOST]
    cdef Py_ssize_t count = addresses(vectors, 0, rows), k
    for k in range(count):
        factors[k] = weights[k]
    with nogil:
        weigh(rows, factors, count, first, last - first, &out[0])


cdef vectorised add_moments(const double *shares, const double *values, double origin, double mean,
                            Py_ssize_t size, unshared terms, double *totals) noexcept nogil:
    cdef double firsts[LANES]
    cdef double seconds[LANES]
    cdef double gap
    cdef Py_ssize_t start, j
    for j in range(LANES):
        firsts[j] = seconds[j] = 0
    for start from 0 <= start < size by LANES:
        for j in range(min(<Py_ssize_t>LANES, size - start)):
            gap = (values[start + j] - origin) - mean
            terms[start + j] = shares[start + j] * gap
            firsts[j] += terms[start + j]
            seconds[j] += terms[start + j] * gap
    totals[0] += folded(firsts)
    totals[1] += folded(seconds)


def moments(const double[::1] shares, const double[::1] values, double origin, double mean,
            double[::1] out, Py_ssize_t first, Py_ssize_t last):
    cdef double spare[PIECE]
    cdef double[2] totals = [0, 0]
    cdef Py_ssize_t start
    with nogil:
        for start from first <= start < last by PIECE:
            add_moments(&shares[start], &values[start], origin, mean,
                        min(<Py_ssize_t>PIECE, last - start),
                        &spare[0] if out is None else &out[start], totals)
    return [totals[0], totals[1]]


cdef vectorised add_gaps(const double *left, const double *right, Py_ssize_t size,
                         double *total) noexcept nogil:
    cdef double lanes[LANES]
    cdef Py_ssize_t start, j
    for j in range(LANES):
        lanes[j] = 0
    for start from 0 <= start < size by LANES:
        for j in range(min(<Py_ssize_t>LANES, size - start)):
            lanes[j] += fabs(left[start + j] - right[start + j])
    total[0] += folded(lanes)


def farthest(const double[:, ::1] rows, const double[::1] other):
    cdef Py_ssize_t k, start, worst = 0, n = other.shape[0]
    cdef double total, most = 0
    with nogil:
        for k in range(rows.shape[0]):
            total = 0
            for start from 0 <= start < n by 4 * PIECE:
                add_gaps(&rows[k, start], &other[start], min(<Py_ssize_t>4 * PIECE, n - start),
                         &total)
            if total > most or total != total:
                most, worst = total, k
    return most, worst

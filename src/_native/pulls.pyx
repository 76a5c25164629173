"""Products of compressed rows, as they are stored, with a vector or an array."""

from libc.math cimport fabs
from libc.string cimport memcpy

from adding cimport LANES, Sum, folded, plus
from machine cimport i32, i64, prefetch, u64, unshared, vectorised
from pairs cimport Pair, added, entry, scaled

cdef enum:
    AHEAD = 2048


cdef struct Links:
    const i64 *indptr
    const i32 *indices
    const double *data


cdef Links links_of(matrix) except *:
    cdef const i64[::1] indptr = matrix[0]
    cdef const i32[::1] indices = matrix[1]
    cdef const double[::1] data = matrix[2]
    return Links(&indptr[0], &indices[0], &data[0])


cdef inline i64 read_ahead(Links links, i64 cursor, i64 length) noexcept nogil:
    """Prefetch at the pace at which entries are used, though rows come a little out of order."""
    prefetch(links.data + cursor)
    prefetch(links.data + cursor + 8)
    prefetch(links.indices + cursor)
    return cursor + length


cdef struct Pull:
    Links links
    const i32 *order
    const double *scale
    Py_ssize_t first, last


cdef inline void pull_row(Pull job, Py_ssize_t row, entry *x, entry *base,
                          entry *out) noexcept nogil:
    cdef entry total
    cdef i64 e
    if entry is double:
        total = 0
    else:
        total = Pair(0, 0)
    for e in range(job.links.indptr[row], job.links.indptr[row + 1]):
        total = added(total, scaled(x[job.links.indices[e]], job.links.data[e]))
    if job.scale != NULL:
        total = scaled(total, job.scale[row])
    if base != NULL:
        total = added(total, base[row])
    out[row] = total


cdef vectorised pull_rows(Pull job, entry *x, entry *base, entry *out) noexcept nogil:
    cdef const i64 *indptr = job.links.indptr
    cdef i64 cursor = indptr[job.first] + AHEAD
    cdef Py_ssize_t k, row
    if job.order == NULL:
        for row in range(job.first, job.last):
            pull_row(job, row, x, base, out)
    else:
        for k in range(job.first, job.last):
            row = job.order[k]
            cursor = read_ahead(job.links, cursor, indptr[row + 1] - indptr[row])
            pull_row(job, row, x, base, out)


def pull(matrix, const i32[::1] order, const double[::1] x, const double[::1] scale,
         const double[::1] base, double[::1] out, Py_ssize_t first, Py_ssize_t last):
    cdef Pull job = Pull(links_of(matrix), NULL, NULL, first, last)
    cdef const double *extra = NULL
    cdef bint paired = x.shape[0] >= len(matrix[0])
    if order is not None:
        job.order = &order[0]
    if scale is not None:
        job.scale = &scale[0]
    if base is not None:
        extra = &base[0]
    with nogil:
        if paired:
            pull_rows(job, <Pair *>&x[0], <Pair *>extra, <Pair *>&out[0])
        else:
            pull_rows(job, <double *>&x[0], <double *>extra, &out[0])


cdef struct Exact:
    double total, lost, size


cdef inline double upper_half(double value) noexcept nogil:
    cdef u64 bits
    memcpy(&bits, &value, 8)
    bits = bits >> 27 << 27
    memcpy(&value, &bits, 8)
    return value


cdef inline Exact with_product(Exact known, double left, double right) noexcept nogil:
    cdef double high = upper_half(left), other = upper_half(right)
    cdef Sum grown = plus(Sum(known.total, (left - high) * right + high * (right - other)),
                          high * other)
    return Exact(grown.total, known.lost + grown.lost,
                 known.size + fabs(high * other))


def pull_exactly(matrix, const double[::1] x, const double[:, ::1] diagonal, const double[::1] base,
                 double[:, ::1] out, Py_ssize_t first, Py_ssize_t last):
    cdef Links links = links_of(matrix)
    cdef Py_ssize_t row
    cdef i64 e
    cdef Exact known
    with nogil:
        for row in range(first, last):
            known = Exact(base[row], diagonal[1, row] * x[row], fabs(base[row]))
            known = with_product(known, diagonal[0, row], x[row])
            for e in range(links.indptr[row], links.indptr[row + 1]):
                known = with_product(known, links.data[e], x[links.indices[e]])
            out[0, row] = known.total + known.lost
            out[1, row] = (known.total - out[0, row]) + known.lost
            out[2, row] = known.size


cdef vectorised mean_row(Links links, Py_ssize_t row, const double *rows, Py_ssize_t width,
                         unshared out) noexcept nogil:
    cdef double lanes[LANES]
    cdef const double *other
    cdef double weight
    cdef Py_ssize_t start, j
    cdef i64 e
    for j in range(width):
        out[j] = 0
    for e in range(links.indptr[row], links.indptr[row + 1]):
        other, weight = rows + links.indices[e] * width, links.data[e]
        for j in range(width):
            out[j] += weight * other[j]
    for j in range(LANES):
        lanes[j] = 0
    for start from 0 <= start < width by LANES:
        for j in range(min(<Py_ssize_t>LANES, width - start)):
            lanes[j] += out[start + j]
    weight = 1 / folded(lanes)
    for j in range(width):
        out[j] *= weight


def pull_shares(matrix, const double[:, ::1] rows, double[:, ::1] out, Py_ssize_t first,
                Py_ssize_t last):
    cdef Links links = links_of(matrix)
    cdef Py_ssize_t row
    with nogil:
        for row in range(first, last):
            mean_row(links, row, &rows[0, 0], rows.shape[1], &out[row, 0])


def push(matrix, const i64[::1] rows, const double[::1] scale, double[::1] x):
    cdef Links links = links_of(matrix)
    cdef Py_ssize_t k, row
    cdef i64 e
    cdef double mass
    with nogil:
        for k in range(rows.shape[0]):
            row = rows[k]
            prefetch(links.data + links.indptr[rows[min(k + 16, rows.shape[0] - 1)]])
            prefetch(links.indices + links.indptr[rows[min(k + 16, rows.shape[0] - 1)]])
            mass = x[row] * scale[row]
            for e in range(links.indptr[row], links.indptr[row + 1]):
                x[links.indices[e]] += mass * links.data[e]

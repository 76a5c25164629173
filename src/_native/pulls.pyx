"""A sparse matrix times a column vector."""

from libc.math cimport fabs
from libc.string cimport memcpy

from adding cimport Sum, plus
from machine cimport i32, i64, prefetch, u64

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
    const double *x
    const double *scale
    const double *base
    double *out
    bint far  # x does not fit in a core's own cache


cdef inline void pull_rows(Pull job, const i32 *rows, Py_ssize_t count,
                           const int lanes) noexcept nogil:
    cdef const i64 *indptr = job.links.indptr
    cdef const double *source
    cdef double sums[2]
    cdef Py_ssize_t k, row, j
    cdef i64 e, cursor = indptr[rows[0]] + AHEAD
    for k in range(count):
        row = rows[k]
        cursor = read_ahead(job.links, cursor, indptr[row + 1] - indptr[row])
        if job.far and k + 4 < count:
            for e in range(indptr[rows[k + 4]], indptr[rows[k + 4] + 1]):
                prefetch(job.x + lanes * <i64>job.links.indices[e])
        sums[0] = sums[1] = 0
        for e in range(indptr[row], indptr[row + 1]):
            source = job.x + lanes * <i64>job.links.indices[e]
            for j in range(lanes):
                sums[j] += job.links.data[e] * source[j]
        for j in range(lanes):
            if job.scale != NULL:
                sums[j] *= job.scale[row]
            if job.base != NULL:
                sums[j] += job.base[lanes * row + j]
        for j in range(lanes):
            job.out[lanes * row + j] = sums[j]


def pull(matrix, const i32[::1] rows, const double[::1] x, const double[::1] scale,
         const double[::1] base, double[::1] out):
    cdef Pull job = Pull(links_of(matrix), &x[0], NULL, NULL, &out[0], x.shape[0] > 1 << 17)
    cdef bint paired = x.shape[0] >= len(matrix[0])
    if scale is not None:
        job.scale = &scale[0]
    if base is not None:
        job.base = &base[0]
    with nogil:
        # A constant number of lanes keeps the sums in registers.
        if paired:
            pull_rows(job, &rows[0], rows.shape[0], 2)
        else:
            pull_rows(job, &rows[0], rows.shape[0], 1)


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


def pull_exactly(matrix, const i32[::1] rows, const double[::1] x, const double[:, ::1] diagonal,
                 const double[::1] base, double[:, ::1] out):
    cdef Links links = links_of(matrix)
    cdef Py_ssize_t k, row
    cdef i64 e, cursor = links.indptr[rows[0]] + AHEAD
    cdef Exact known
    with nogil:
        for k in range(rows.shape[0]):
            row = rows[k]
            cursor = read_ahead(links, cursor, links.indptr[row + 1] - links.indptr[row])
            known = Exact(base[row], diagonal[1, row] * x[row], fabs(base[row]))
            known = with_product(known, diagonal[0, row], x[row])
            for e in range(links.indptr[row], links.indptr[row + 1]):
                known = with_product(known, links.data[e], x[links.indices[e]])
            out[0, row] = known.total + known.lost
            out[1, row] = (known.total - out[0, row]) + known.lost
            out[2, row] = known.size

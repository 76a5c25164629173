"""Inner products and weighted sums of long vectors, each in one trip to memory."""

from libc.string cimport memcpy

from machine cimport vectorised

cdef enum:
    MOST = 32
    LANES = 32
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


cdef vectorised add_products(const double *left, const double *right, Py_ssize_t size,
                             double *total) noexcept nogil:
    cdef double lanes[LANES]
    cdef Py_ssize_t start, j, whole = size - size % LANES, half = LANES // 2
    for j in range(LANES):
        lanes[j] = 0
    for start from 0 <= start < whole by LANES:
        for j in range(LANES):
            lanes[j] += left[start + j] * right[start + j]
    for j in range(size - whole):
        lanes[j] += left[whole + j] * right[whole + j]
    while half:
        for j in range(half):
            lanes[j] += lanes[j + half]
        half >>= 1
    total[0] += lanes[0]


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
    cdef double piece[128]
    cdef Py_ssize_t end = start + size, k, j, width
    while start < end:
        width = min(128, end - start)
        for j in range(width):
            piece[j] = weights[0] * rows[0][start + j]
        for k in range(1, count):
            for j in range(width):
                piece[j] += weights[k] * rows[k][start + j]
        memcpy(out + start, piece, width * sizeof(double))
        start += width


def combine(weights, vectors, double[::1] out, Py_ssize_t first, Py_ssize_t last):
    cdef const double *rows[MOST]
    cdef double factors[MOST]
    cdef Py_ssize_t count = addresses(vectors, 0, rows), k
    for k in range(count):
        factors[k] = weights[k]
    with nogil:
        weigh(rows, factors, count, first, last - first, &out[0])

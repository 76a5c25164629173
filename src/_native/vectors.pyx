"""Inner products and weighted sums of long vectors, each in one trip to memory."""

from machine cimport prefetch, vectorised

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


cdef inline void read_ahead(const double *row) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(LANES // 8):
        prefetch(row + 256 + 8 * line)


cdef vectorised add_products(const double *left, const double *right, Py_ssize_t size,
                             double *total) noexcept nogil:
    cdef double lanes[LANES]
    cdef Py_ssize_t start, j, whole = size - size % LANES, half = LANES // 2
    for j in range(LANES):
        lanes[j] = 0
    for start from 0 <= start < whole by LANES:
        read_ahead(left + start)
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
    cdef double piece[LANES]
    cdef Py_ssize_t whole = start + size - size % LANES, e, k, j
    cdef const double *row
    for e from start <= e < whole by LANES:
        for j in range(LANES):
            piece[j] = 0
        for k in range(count):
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

# Sums that several kernels share: one that keeps its rounding, and the inner product.

from machine cimport prefetch, vectorised

cdef enum:
    # With fewer, GCC unrolls a loop over them and then does not vectorise it.
    LANES = 32


cdef struct Sum:
    double total, lost


cdef inline Sum plus(Sum known, double value) noexcept nogil:
    """Knuth's two-sum."""
    cdef double grown = known.total + value, part = grown - known.total
    return Sum(grown, known.lost + ((known.total - (grown - part)) + (value - part)))


cdef inline void read_ahead(const double *row) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(LANES // 8):
        prefetch(row + 256 + 8 * line)


cdef inline double folded(double *lanes) noexcept nogil:
    cdef Py_ssize_t j, half = LANES // 2
    while half:
        for j in range(half):
            lanes[j] += lanes[j + half]
        half >>= 1
    return lanes[0]


cdef inline vectorised add_products(const double *left, const double *right, Py_ssize_t size,
                                    double *total) noexcept nogil:
    cdef double lanes[LANES]
    cdef Py_ssize_t start, j, whole = size - size % LANES
    for j in range(LANES):
        lanes[j] = 0
    for start from 0 <= start < whole by LANES:
        read_ahead(left + start)
        for j in range(LANES):
            lanes[j] += left[start + j] * right[start + j]
    for j in range(size - whole):
        lanes[j] += left[whole + j] * right[whole + j]
    total[0] += folded(lanes)

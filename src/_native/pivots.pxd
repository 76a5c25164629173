# Elimination without subtraction on one dense block, and the substitution through it.

from machine cimport poll, u8, vectorised
from wide cimport Wide, assign, is_zero, number, over, plus, tight, times


cdef inline vectorised accumulate(double *row, const double *factors, const double *rows,
                                  Py_ssize_t count, Py_ssize_t stride,
                                  Py_ssize_t width) noexcept nogil:
    """Add `count` rows, each times its factor, to `row`."""
    cdef Py_ssize_t k = 0, j
    cdef double a, b, c, d
    while k + 4 <= count:
        a, b, c, d = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
        if a + b + c + d != 0:
            for j in range(width):
                row[j] += ((a * rows[j] + b * rows[stride + j])
                           + (c * rows[2 * stride + j] + d * rows[3 * stride + j]))
        rows += 4 * stride
        k += 4
    while k < count:
        a = factors[k]
        for j in range(width):
            row[j] += a * rows[j]
        rows += stride
        k += 1


cdef inline vectorised accumulate_wide(Wide *row, const Wide *factors, const Wide *rows,
                                       Py_ssize_t count, Py_ssize_t stride,
                                       Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t k, j
    cdef Wide factor
    for k in range(count):
        factor = factors[k]
        if not is_zero(factor):
            for j in range(width):
                row[j] = plus(row[j], times(factor, <Wide>rows[k * stride + j]))


cdef inline void add_rows(number *row, number *factors, number *rows, Py_ssize_t count,
                          Py_ssize_t stride, Py_ssize_t width) noexcept nogil:
    if number is double:
        accumulate(row, factors, rows, count, stride, width)
    else:
        accumulate_wide(row, factors, rows, count, stride, width)


cdef inline void bypass(number *row, Py_ssize_t width, number *upper, Py_ssize_t count,
                        Py_ssize_t stride) noexcept nogil:
    """Reroute the first `width` entries of `row` round the first `count` pivots."""
    cdef Py_ssize_t first = 0, last, k, j
    while first < count:
        last = min(first + 4, count)
        for k in range(first, last):
            row[k] = tight(row[k])
            for j in range(k + 1, last):
                row[j] = plus(row[j], times(row[k], upper[k * stride + j]))
        if last < width:
            add_rows(row + last, row + first, upper + first * stride + last, last - first, stride,
                     width - last)
        first = last


cdef inline int eliminate(number *upper, Py_ssize_t count, Py_ssize_t stride, Py_ssize_t summed,
                          number *pivots, u8 *roots) except -1 nogil:
    """Eliminate `count` pivots among themselves. A pivot is its row's sum up to `summed`."""
    cdef Py_ssize_t k, j
    cdef number *row
    cdef number total
    cdef double since = 0
    for k in range(count):
        poll(&since, k * stride / 8)
        row = upper + k * stride
        bypass(row, stride, upper, k, stride)
        assign(&total, 0)
        for j in range(k + 1, summed):
            total = plus(total, row[j])
        roots[k] = is_zero(total)
        if roots[k]:
            assign(&total, 1)
        pivots[k] = total = tight(total)
        for j in range(k + 1, stride):
            row[j] = over(row[j], total)
    return 0


cdef inline number dot(number *a, number *b, Py_ssize_t count) noexcept nogil:
    cdef number even, odd
    cdef Py_ssize_t j
    assign(&even, 0)
    odd = even
    for j in range(0, count - 1, 2):
        even = plus(even, times(a[j], b[j]))
        odd = plus(odd, times(a[j + 1], b[j + 1]))
    if count & 1:
        even = plus(even, times(a[count - 1], b[count - 1]))
    return plus(even, odd)


cdef inline void sweep_down(number *x, number *upper, Py_ssize_t count, Py_ssize_t stride,
                            number *pivots, bint left) noexcept nogil:
    """The first half of a solve with an eliminated block."""
    cdef Py_ssize_t k
    if left:
        bypass(x, count, upper, count, stride)
    else:
        for k in range(count):
            x[k] = over(plus(x[k], dot(upper + k * stride, x, k)), pivots[k])


cdef inline void sweep_up(number *x, number *upper, Py_ssize_t count, Py_ssize_t stride,
                          number *pivots, bint left) noexcept nogil:
    """The second half."""
    cdef Py_ssize_t k
    for k in reversed(range(count)):
        if left:
            x[k] = over(x[k], pivots[k])
            if k:
                add_rows(x, x + k, upper + k * stride, 1, stride, k)
        else:
            x[k] = tight(plus(x[k], dot(upper + k * stride + k + 1, x + k + 1, count - k - 1)))

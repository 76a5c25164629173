# Elimination without subtraction on one dense block, and the substitution through it.

from adding cimport LANES, add_products
from machine cimport poll, u8, unshared, vectorised
from wide cimport Wide, assign, is_zero, number, over, plus, tight, times

cdef enum:
    # Rows that are worked on together, so that each read of another row serves them all.
    BAND = 4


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


cdef inline double weighted(const double *weights, const double *column,
                            Py_ssize_t stride) noexcept nogil:
    return ((weights[0] * column[0] + weights[1] * column[stride])
            + (weights[2] * column[2 * stride] + weights[3] * column[3 * stride]))


cdef inline vectorised accumulate_band(unshared first, unshared second, unshared third,
                                       unshared fourth, const double *factors, Py_ssize_t gap,
                                       const double *rows, Py_ssize_t count, Py_ssize_t stride,
                                       Py_ssize_t width) noexcept nogil:
    """`accumulate` into four rows, whose factors lie `gap` apart, of a multiple of four rows."""
    cdef double weights[16]
    cdef Py_ssize_t k, j
    for k from 0 <= k < count by 4:
        for j in range(16):
            weights[j] = factors[(j >> 2) * gap + k + (j & 3)]
        for j in range(width):
            first[j] += weighted(weights, rows + j, stride)
            second[j] += weighted(weights + 4, rows + j, stride)
            third[j] += weighted(weights + 8, rows + j, stride)
            fourth[j] += weighted(weights + 12, rows + j, stride)
        rows += 4 * stride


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


cdef inline void add_to_band(number *band, Py_ssize_t height, Py_ssize_t pitch, number *factors,
                             Py_ssize_t gap, number *rows, Py_ssize_t count, Py_ssize_t stride,
                             Py_ssize_t width) noexcept nogil:
    """`add_rows` for up to BAND rows that lie `pitch` apart, and whose factors lie `gap` apart."""
    cdef Py_ssize_t i, done = 0
    if number is double:
        if height == BAND and count >= 4:
            done = count - count % 4
            accumulate_band(band, band + pitch, band + 2 * pitch, band + 3 * pitch, factors, gap,
                            rows, done, stride, width)
    for i in range(height if done < count else 0):
        add_rows(band + i * pitch, factors + i * gap + done, rows + done * stride, count - done,
                 stride, width)


cdef inline void through(number *row, number *upper, const Py_ssize_t count,
                         Py_ssize_t stride) noexcept nogil:
    """Reroute the first `count` entries of a row among those pivots."""
    cdef Py_ssize_t k, j
    cdef number total
    for j in range(count):
        total = row[j]
        for k in range(j):
            total = plus(total, times(row[k], upper[k * stride + j]))
        row[j] = tight(total)


cdef inline void bypass(number *band, Py_ssize_t height, Py_ssize_t width, number *upper,
                        Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
    """Reroute up to BAND rows of `width` entries round the first `count` pivots."""
    cdef Py_ssize_t first = 0, last, i
    cdef number *row
    while first < count:
        last = min(first + 4, count)
        for i in range(height):
            # With a constant size, the triangle is unrolled.
            row = band + i * width + first
            if last - first == 4:
                through(row, upper + first * (stride + 1), 4, stride)
            else:
                through(row, upper + first * (stride + 1), last - first, stride)
        if last < width:
            add_to_band(band + last, height, width, band + first, width,
                        upper + first * stride + last, last - first, stride, width - last)
        first = last


cdef inline int eliminate(number *upper, Py_ssize_t count, Py_ssize_t stride, Py_ssize_t summed,
                          number *pivots, u8 *roots) except -1 nogil:
    """Eliminate `count` pivots among themselves. A pivot is its row's sum up to `summed`."""
    cdef Py_ssize_t k, j, first
    cdef number *row
    cdef number total, other
    cdef double since = 0
    for k in range(count):
        poll(&since, k * stride / 8)
        row, first = upper + k * stride, k - k % BAND
        if k == first:
            bypass(row, min(<Py_ssize_t>BAND, count - k), stride, upper, k, stride)
        bypass(row + first, 1, stride - first, upper + first * stride + first, k - first, stride)
        assign(&total, 0)
        other = total
        for j in range(k + 1, summed):
            total, other = other, plus(total, row[j])
        total = plus(total, other)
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
    if number is double:
        if count >= 2 * LANES:
            add_products(a, b, count, &even)
            return even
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
        bypass(x, 1, count, upper, count, stride)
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

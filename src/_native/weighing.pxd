# The maxima, exponentials and sums of rows of logits, in passes that the compiler vectorises.
# Sums are kept in LANES separate accumulators, since the compiler may not reorder a single one.

from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy

from machine cimport i32, prefetch, u32, u64, vectorised

ctypedef fused real:
    float
    double

cdef enum:
    LANES = 64
    BLOCK = 1024
    # Rows of up to SHORT entries are turned into columns, ABREAST at a time.
    SHORT = 128
    ABREAST = 32

# Above the pivot: the weight and the count. At it: the count.
cdef struct Tally:
    double above
    Py_ssize_t more, level


cdef inline void reduce(real x, real *rest, real *power) noexcept nogil:
    """For x <= 0, e^x = power e^rest with a small rest; power is 0 if that is no normal number."""
    cdef real shifted, k
    cdef bint normal
    cdef u32 narrow
    cdef u64 wide
    if real is float:
        shifted, normal = x * <float>1.4426950408889634 + <float>12582912.0, x > <float>-86.9
        k = shifted - <float>12582912.0
        x = x - k * <float>0.693359375 + k * <float>2.12194440e-4
        memcpy(&narrow, &shifted, 4)
        narrow = (narrow + 127) << 23
        memcpy(&k, &narrow, 4)
    else:
        shifted, normal = x * 1.4426950408889634 + 6755399441055744.0, x > -708.0
        k = shifted - 6755399441055744.0
        x = x - k * 6.93147180369123816490e-01 - k * 1.90821492927058770002e-10
        memcpy(&wide, &shifted, 8)
        wide = (wide + 1023) << 52
        memcpy(&k, &wide, 8)
    rest[0], power[0] = x if normal else <real>0.0, k if normal else <real>0.0


cdef inline real exponential(real r) noexcept nogil:
    """e^r for a rest, to an ulp or two. Terms go in pairs (Estrin), so that few wait for others."""
    cdef real square = r * r, value
    if real is float:
        # A minimax fit to 4e-9.
        value = <float>0.041668388 + r * <float>0.00836871689 + square * <float>0.00138145985
        value = <float>0.499999934 + r * <float>0.166665206 + square * value
    else:
        value = 1.0 / 3628800 + r * (1.0 / 39916800) + square * (
            1.0 / 479001600 + r * (1.0 / 6227020800.0))
        value = 1.0 / 720 + r * (1.0 / 5040) + square * (1.0 / 40320 + r * (1.0 / 362880)) + (
            square * square * value)
        value = 0.5 + r * (1.0 / 6) + square * (1.0 / 24 + r * (1.0 / 120)) + (
            square * square * value)
    return <real>1.0 + (r + square * value)


cdef inline vectorised fold_maxima(real *z, Py_ssize_t n, real *tops,
                                   Py_ssize_t lanes) noexcept nogil:
    """The largest of every `lanes`-th entry, from each of the first `lanes`. NaN goes to the first.

    Four stretches are taken at once, and one comparison finds a NaN in either of two values.
    """
    cdef Py_ssize_t start = lanes, j
    cdef real a, b, c, d
    cdef i32 faults = 0
    for j in range(lanes):
        tops[j] = z[j]
        faults |= -(z[j] != z[j])
    while start + 4 * lanes <= n:
        for j in range(start, start + lanes):
            a, b, c, d = z[j], z[j + lanes], z[j + 2 * lanes], z[j + 3 * lanes]
            tops[j - start] = max(tops[j - start], max(max(a, b), max(c, d)))
            faults |= -((a != a) | (b != b)) | -((c != c) | (d != d))
        start += 4 * lanes
    while start < n:
        for j in range(min(lanes, n - start)):
            a = z[start + j]
            tops[j] = max(tops[j], a)
            faults |= -(a != a)
        start += lanes
    if faults:
        tops[0] = NAN


cdef inline real largest(real *z, Py_ssize_t n) noexcept nogil:
    cdef real tops[LANES]
    cdef real top = z[0]
    cdef Py_ssize_t j
    if n > LANES:
        fold_maxima(z, n, &tops[0], <Py_ssize_t>LANES)
        top = tops[0]
        for j in range(8):
            tops[j] = max(max(max(tops[j], tops[j + 8]), max(tops[j + 16], tops[j + 24])),
                          max(max(tops[j + 32], tops[j + 40]), max(tops[j + 48], tops[j + 56])))
        z, n = tops, 8
    for j in range(n):
        top = z[j] if (z[j] > top) | (z[j] != z[j]) else top
    return top


cdef inline vectorised exponentiate(real *z, Py_ssize_t n, real top, real scale, real *weights,
                                    const char *upcoming) noexcept nogil:
    """Two short loops overlap their rounds better than a long one would.

    It also fetches the next row, which costs nothing while the arithmetic runs.
    """
    cdef real rests[256]
    cdef real powers[256]
    cdef Py_ssize_t start, size, j
    for start from 0 <= start < n by 256:
        size = min(256, n - start)
        for j in range(0, 256 * sizeof(real), 64):
            prefetch(upcoming + start * sizeof(real) + j)
        for j in range(size):
            reduce(<real>((z[start + j] - top) * scale), &rests[j], &powers[j])
        for j in range(size):
            weights[start + j] = exponential(rests[j]) * powers[j]


cdef inline vectorised weigh_abreast(real *z, Py_ssize_t n, Py_ssize_t count, real scale,
                                     real *tops, real *weights) noexcept nogil:
    """The weights of `count` short rows, as columns. An infinite `scale` leaves only the tops."""
    cdef real best[ABREAST]
    cdef real value
    cdef Py_ssize_t row, j
    for row in range(count):
        best[row] = -INFINITY
        for j in range(n):
            weights[j * count + row] = z[row * n + j]
    for j in range(n):
        for row in range(count):
            value = weights[j * count + row]
            best[row] = value if (value > best[row]) | (value != value) else best[row]
    for j in range(n):
        for row in range(count):
            weights[j * count + row] -= best[row]
    memcpy(tops, best, count * sizeof(real))
    if scale < INFINITY:
        exponentiate(weights, n * count, <real>0.0, scale, weights,
                     <const char *>(z + n * count))
    else:
        for j in range(n * count):
            weights[j] = weights[j] == 0


cdef inline double plus_lanes(double total, real *sums) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(8):
        total += (((sums[j] + sums[j + 8]) + (sums[j + 16] + sums[j + 24]))
                  + ((sums[j + 32] + sums[j + 40]) + (sums[j + 48] + sums[j + 56])))
    return total


cdef inline vectorised weigh(real *z, real *weights, Py_ssize_t n, real low, real high,
                             Tally *tally) noexcept nogil:
    """Tally what lies strictly between `low` and `high`; without weights, only count."""
    cdef real sums[LANES]
    cdef Py_ssize_t start = 0, at, j, end
    cdef i32 more = 0, level = 0
    cdef double above = 0
    for j in range(n):
        more += (z[j] > low) & (z[j] < high)
        level += z[j] == low
    while weights != NULL and start < n:
        at, end = start, min(start + 2 * BLOCK, n)
        if at + LANES <= end:
            for j in range(LANES):
                sums[j] = 0
            while at + LANES <= end:
                for j in range(LANES):
                    sums[j] += weights[at + j] * <real>((z[at + j] > low) & (z[at + j] < high))
                at += LANES
            above = plus_lanes(above, &sums[0])
        for j in range(at, end):
            above += weights[j] * <real>((z[j] > low) & (z[j] < high))
        start = end
    tally[0] = Tally(more if weights == NULL else above, more, level)


cdef inline vectorised add_blocks(real *weights, Py_ssize_t n, double total,
                                  double *running) noexcept nogil:
    """`total` plus the sum up to the end of each block."""
    cdef real sums[LANES]
    cdef Py_ssize_t block, at, j, end
    for block in range((n + BLOCK - 1) // BLOCK):
        at, end = block * BLOCK, min((block + 1) * BLOCK, n)
        if at + LANES <= end:
            for j in range(LANES):
                sums[j] = 0
            while at + LANES <= end:
                for j in range(LANES):
                    sums[j] += weights[at + j]
                at += LANES
            total = plus_lanes(total, &sums[0])
        for j in range(at, end):
            total += weights[j]
        running[block] = total

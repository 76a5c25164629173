"""Softmax, truncation and sampling on rows of logits, in passes that the compiler vectorises.

Sums are kept in LANES separate accumulators, since the compiler may not reorder a single one.
Cuts are found by selection: each pass weighs what lies above a pivot, and nothing is sorted.
"""

import numpy as np

from libc.math cimport INFINITY, NAN, ceil, log1p
from libc.string cimport memcpy, memmove

from machine cimport i32, i64, prefetch, u16, u32, u64, vectorised

ctypedef fused real:
    float
    double

cdef enum:
    LANES = 64
    BLOCK = 1024
    # Rows of up to SHORT entries are turned into columns, ABREAST at a time.
    SHORT = 128
    ABREAST = 32

cdef struct Rule:
    double temperature, top_p, min_p
    Py_ssize_t top_k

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


cdef vectorised fold_maxima(real *z, Py_ssize_t n, real *tops, Py_ssize_t lanes) noexcept nogil:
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


cdef vectorised exponentiate(real *z, Py_ssize_t n, real top, real scale, real *weights,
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


cdef vectorised weigh_abreast(real *z, Py_ssize_t n, Py_ssize_t count, real scale, real *tops,
                              real *weights) noexcept nogil:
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


cdef vectorised weigh(real *z, real *weights, Py_ssize_t n, real low, real high,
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


cdef vectorised add_blocks(real *weights, Py_ssize_t n, double total,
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


cdef vectorised gather(real *z, Py_ssize_t n, real low, real high, i32 *places,
                       Py_ssize_t *count) noexcept nogil:
    """The places of what lies from `low` to `high`, which is expected to be little."""
    cdef Py_ssize_t start = 0, j, size = 0
    cdef i32 hits
    while start < n:
        hits = 1
        if start + 32 <= n:
            hits = 0
            for j in range(32):
                hits += (z[start + j] >= low) & (z[start + j] <= high)
        if hits:
            for j in range(start, min(start + 32, n)):
                places[size] = j
                size += (z[j] >= low) & (z[j] <= high)
        start += 32
    count[0] = size


cdef vectorised drop_below(real *z, Py_ssize_t n, real cut, real *weights) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        weights[j] = weights[j] if z[j] >= cut else <real>0.0


cdef vectorised rescale(real *z, Py_ssize_t n, real first, real second, real factor,
                        real *out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        out[j] = ((z[j] - first) - second) * factor


cdef real find_cut(real *z, real *weights, Py_ssize_t n, double goal, real *spare, i32 *places,
                   Py_ssize_t *surplus) noexcept nogil:
    """The value at which the largest entries first weigh `goal`, and how many entries of that
    value are not needed. Without weights, each weighs 1. `spare` has room for 2 n."""
    cdef real low = -INFINITY, high = INFINITY, cut = -INFINITY
    cdef real picks[3]
    cdef Py_ssize_t found[3]
    cdef Py_ssize_t inside, k, room = n
    cdef i64 j = 0, mask = 0x7FFFFFFF
    cdef double each
    cdef Tally tally
    weigh(z, <real *>NULL, n, low, high, &tally)
    inside = tally.more
    surplus[0] = 0
    while inside:
        while mask >> 1 >= n:
            mask >>= 1
        for k in range(3):
            # A scan would find only the ends of a sorted row. This visits all places, scrambled.
            while True:
                j = (j * 0x1E3779B5 + 0x2545F491) & mask
                if j < n and low < z[j] < high:
                    break
            picks[k], found[k] = z[j], j
        k = (1 if (picks[0] < picks[1]) == (picks[1] < picks[2])
             else 0 if (picks[1] < picks[0]) == (picks[0] < picks[2]) else 2)
        weigh(z, weights, n, picks[k], high, &tally)
        each = 1 if weights == NULL else weights[found[k]]
        if tally.more and tally.above >= goal:
            low, inside = picks[k], tally.more
        elif each > 0 and tally.above + each * tally.level >= goal:
            surplus[0] = tally.level - max(<Py_ssize_t>ceil((goal - tally.above) / each), 1)
            return picks[k]
        else:
            goal -= tally.above + each * tally.level
            cut = high = picks[k]
            inside -= tally.more + tally.level
        # Passes are cheapest over a row of middling length, which is long and yet in cache.
        if inside * (64 if 2048 < n < 1 << 17 else 4) < n:
            gather(z, n, low, high, places, &n)
            for k in range(n):
                spare[k] = z[places[k]]
            for k in range(n if weights != NULL else 0):
                spare[room + k] = weights[places[k]]
            z, weights = spare, spare + room if weights != NULL else NULL
    return cut


cdef void keep_top(real *z, real *weights, Py_ssize_t n, bint counting, double goal, real *spare,
                   i32 *places, real *keys) noexcept nogil:
    """Zero all but the largest entries whose count or weight reaches `goal`; ties go by place.

    Unless `keys` is NULL, the ties that are dropped become -inf in it.
    """
    cdef Py_ssize_t surplus, j = n - 1
    cdef real cut = find_cut(z, <real *>NULL if counting else weights, n, goal, spare, places,
                             &surplus)
    drop_below(z, n, cut, weights)
    while surplus > 0:
        if z[j] == cut:
            weights[j] = 0
            surplus -= 1
            if keys != NULL:
                keys[j] = -INFINITY
        j -= 1


cdef void cut_row(real *z, real *weights, Py_ssize_t n, Rule rule, real *keys, real *spare,
                  i32 *places, double *running) noexcept nogil:
    """Truncate weights whose largest is 1, and whose order is that of z. `keys` has room for n."""
    if rule.top_k < n:
        # Selection by weight needs equal keys to weigh the same, so dropped ties get another key.
        z = <real *>memmove(keys, z, n * sizeof(real))
        keep_top(z, weights, n, True, rule.top_k, spare, places, z)
    if rule.top_p < 1:
        add_blocks(weights, n, 0.0, running)
        keep_top(z, weights, n, False, rule.top_p * running[(n - 1) // BLOCK], spare, places,
                 <real *>NULL)
    if rule.min_p > 0:
        drop_below(weights, n, <real>rule.min_p, weights)


cdef inline bint is_uncut(Rule rule, Py_ssize_t n) noexcept nogil:
    return rule.top_k == n and rule.top_p == 1 and not rule.min_p


cdef inline double scale_of(double temperature) noexcept nogil:
    return 1 / temperature if temperature else INFINITY


cdef vectorised draw_abreast(real *z, Py_ssize_t n, Py_ssize_t count, double temperature,
                             const double *uniforms, i64 *out) noexcept nogil:
    """A place drawn from each of a few short rows, with no cut, or -1."""
    cdef real weights[SHORT * ABREAST]
    cdef real tops[ABREAST]
    cdef double totals[ABREAST]
    cdef double goals[ABREAST]
    cdef i64 places[ABREAST]
    cdef Py_ssize_t row, j
    weigh_abreast(z, n, count, <real>scale_of(temperature), &tops[0], &weights[0])
    for row in range(count):
        totals[row] = goals[row] = places[row] = 0
    for j in range(n):
        for row in range(count):
            goals[row] += weights[j * count + row]
    for row in range(count):
        goals[row] *= uniforms[row]
    for j in range(n - 1):
        for row in range(count):
            totals[row] += weights[j * count + row]
            places[row] += totals[row] <= goals[row]
    for row in range(count):
        out[row] = places[row] if -INFINITY < tops[row] < INFINITY else -1


cdef Py_ssize_t draw(real *z, Py_ssize_t n, Rule rule, double u, real *space, i32 *places,
                     double *running) noexcept nogil:
    """A place drawn from one row, or -1. `space` has room for 4 n, and `places` for 2 n."""
    cdef real *weights = space
    cdef real *spare = space + 2 * n
    cdef i32 *kept = NULL
    cdef const char *upcoming = <const char *>(z + n)
    cdef Py_ssize_t lanes = (4 * rule.top_k + 255) // 256 * 256, j, block = 0, last = -1
    cdef Py_ssize_t start
    cdef real top, floor, scale = scale_of(rule.temperature)
    cdef double total = 0
    cdef bint greedy = rule.temperature == 0 or rule.top_k == 1
    cdef bint folded = 8 * lanes <= n and not greedy, whole = is_uncut(rule, n) and not greedy
    if folded:
        fold_maxima(z, n, weights, lanes)
    top = largest(weights, lanes) if folded else largest(z, n)
    if not -INFINITY < top < INFINITY:
        return -1
    if folded or greedy:
        # The k-th largest of some maxima is a floor that few more than k entries reach.
        floor = top if greedy else find_cut(weights, <real *>NULL, lanes, rule.top_k, spare,
                                            places, &j)
        kept = places + n
        gather(z, n, floor, top, kept, &n)
        if n == 1 or rule.top_k == 1:
            return kept[0]
        for j in range(n):
            space[n + j] = z[kept[j]]
        z = space + n
    if whole:
        # Without a cut, one block of weights at a time is enough, and leaves the cache to the rows.
        for start from 0 <= start < n by BLOCK:
            j = min(<Py_ssize_t>BLOCK, n - start)
            exponentiate(z + start, j, top, scale, weights, upcoming + start * sizeof(real))
            add_blocks(weights, j, total, running + start // BLOCK)
            total = running[start // BLOCK]
    else:
        if rule.temperature == 0:
            for j in range(n):
                weights[j] = 1
        else:
            exponentiate(z, n, top, scale, weights, upcoming)
        cut_row(z, weights, n, rule, space + n, spare, places, running)
        add_blocks(weights, n, 0.0, running)
    u *= running[(n - 1) // BLOCK]
    while running[block] <= u and running[block] < running[(n - 1) // BLOCK]:
        block += 1
    total, start = running[block - 1] if block else 0, block * BLOCK
    n = min(<Py_ssize_t>BLOCK, n - start)
    if not whole:
        weights += start
    elif start or n == BLOCK:
        exponentiate(z + start, n, top, scale, weights, upcoming)
    for j in range(n):
        total += weights[j]
        last = start + j if weights[j] > 0 else last
        if total > u:
            break
    return last if kept == NULL else kept[last]


def sample(const real[:, ::1] logits, const double[::1] uniforms, rule, i64[::1] out):
    cdef Py_ssize_t count = logits.shape[0], n = logits.shape[1], row
    cdef Rule settings = Rule(rule[0], rule[2], rule[3], rule[1])
    cdef double[::1] space = np.empty(4 * n * sizeof(real) // 8 + n + n // BLOCK + 1)
    cdef real *reals = <real *>&space[n + n // BLOCK + 1]
    with nogil:
        if n <= SHORT and is_uncut(settings, n):
            for row from 0 <= row < count by ABREAST:
                draw_abreast(<real *>&logits[row, 0], n, min(<Py_ssize_t>ABREAST, count - row),
                             settings.temperature, &uniforms[row], &out[row])
        else:
            for row in range(count):
                out[row] = draw(<real *>&logits[row, 0], n, settings, uniforms[row], reals,
                                <i32 *>&space[0], &space[n])


def truncate(const double[::1] keys, double[::1] weights, rule):
    cdef Py_ssize_t n = keys.shape[0]
    cdef Rule settings = Rule(rule[0], rule[2], rule[3], rule[1])
    cdef double[::1] space = np.empty(5 * n)
    with nogil:
        cut_row(<double *>&keys[0], &weights[0], n, settings, &space[4 * n], &space[0],
                <i32 *>&space[2 * n], &space[3 * n])


cdef vectorised normalise_abreast(real *z, Py_ssize_t n, Py_ssize_t count, real *shares,
                                  double *tops, double *rests) noexcept nogil:
    """`normalise_row` for a few short rows."""
    cdef real weights[SHORT * ABREAST]
    cdef real best[ABREAST]
    cdef double sums[ABREAST]
    cdef real ones[ABREAST]
    cdef real factors[ABREAST]
    cdef real weight
    cdef Py_ssize_t row, j
    weigh_abreast(z, n, count, <real>1.0, &best[0], &weights[0])
    for row in range(count):
        sums[row], ones[row] = 0, -1
    for j in range(n):
        for row in range(count):
            weight = weights[j * count + row]
            sums[row] += weight * <real>(weight < 1)
            ones[row] += <real>(weight >= 1)
    for row in range(count):
        tops[row], rests[row] = best[row], sums[row] + ones[row]
        factors[row] = 1 / (1 + rests[row])
    for j in range(n if shares != NULL else 0):
        for row in range(count):
            shares[row * n + j] = weights[j * count + row] * factors[row]


cdef void normalise_row(real *z, Py_ssize_t n, real *weights, real *shares, double *top,
                        double *rest) noexcept nogil:
    """The largest entry, the weight of the others beside it, and the `shares` unless NULL."""
    cdef Tally tally
    top[0] = largest(z, n)
    exponentiate(z, n, <real>top[0], <real>1.0, weights, <const char *>(z + n))
    weigh(weights, weights, n, <real>0.0, <real>1.0, &tally)
    rest[0] = tally.above + (n - tally.more - tally.level - 1)
    if shares != NULL:
        rescale(weights, n, <real>0.0, <real>0.0, <real>(1 / (1 + rest[0])), shares)


def normalise(const real[:, ::1] logits, real[:, ::1] out, bint logarithm, double[:, ::1] levels):
    cdef Py_ssize_t n = logits.shape[1], height = ABREAST if n <= SHORT else 1, first, count, row
    cdef double[::1] space = np.empty(n)
    cdef real *z
    cdef real *shares
    with nogil:
        for first from 0 <= first < logits.shape[0] by height:
            z, count = <real *>&logits[first, 0], min(height, logits.shape[0] - first)
            shares = NULL if out is None or logarithm else &out[first, 0]
            if n <= SHORT:
                normalise_abreast(z, n, count, shares, &levels[0, first], &levels[1, first])
            else:
                normalise_row(z, n, <real *>&space[0], shares, &levels[0, first], &levels[1, first])
            for row in range(first, first + count if out is not None and logarithm else 0):
                rescale(<real *>&logits[row, 0], n, <real>levels[0, row],
                        <real>log1p(levels[1, row]), <real>1.0, &out[row, 0])


cdef vectorised widen_row(const u16 *halves, Py_ssize_t n, float *out) noexcept nogil:
    cdef Py_ssize_t j
    cdef u32 size, bits
    cdef float small
    for j in range(n):
        size = halves[j] & 0x7FFF
        small = <i32>size * <float>5.9604644775390625e-08
        memcpy(&bits, &small, 4)
        bits = bits if size < 0x400 else (size << 13) + ((112 << 23) << (size >= 0x7C00))
        bits |= <u32>(halves[j] & 0x8000) << 16
        memcpy(out + j, &bits, 4)


def widen(const u16[:, ::1] halves):
    result = np.empty((halves.shape[0], halves.shape[1]), np.float32)
    cdef float[:, ::1] out = result
    with nogil:
        widen_row(&halves[0, 0], halves.shape[0] * halves.shape[1], &out[0, 0])
    return result

"""Sampling, softmax and its gradient on rows of logits. Short rows go several at a time."""

import numpy as np

from libc.math cimport INFINITY, log1p
from libc.string cimport memcpy

from cuts cimport Rule, cut_row, find_cut, gather, is_uncut
from machine cimport i32, i64, u16, u32, vectorised
from weighing cimport (ABREAST, BLOCK, LANES, SHORT, Tally, add_blocks, exponentiate, fold_maxima,
                       largest, plus_lanes, real, weigh, weigh_abreast)

ctypedef fused payoff:
    float
    double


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


cdef vectorised rescale(real *z, Py_ssize_t n, real first, real second, real factor,
                        real *out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        out[j] = ((z[j] - first) - second) * factor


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


cdef inline Py_ssize_t likeliest(real *p, i32 n) noexcept nogil:
    """On short rows, the care that `largest` takes over NaN would double the gradient's time."""
    cdef real top = p[0] if n <= LANES else largest(p, n)
    cdef i32 j, place = 0
    for j in range(n if n <= LANES else 0):
        top = max(top, p[j])
    for j in range(n):
        place = max(place, j & -(p[j] == top))
    return place


cdef vectorised pull_rows(real *p, payoff *values, Py_ssize_t count, Py_ssize_t n,
                          double temperature, real *out) noexcept nogil:
    cdef double sums[LANES]
    cdef double centre, mean
    cdef Py_ssize_t start, j
    for _ in range(count):
        centre, start, mean = 0.25 * values[likeliest(p, n)], 0, 0
        if n >= LANES:
            for j in range(LANES):
                sums[j] = 0
            while start + LANES <= n:
                for j in range(LANES):
                    sums[j] += (0.25 * values[start + j] - centre) * p[start + j]
                start += LANES
            mean = plus_lanes(mean, &sums[0])
        for j in range(start, n):
            mean += (0.25 * values[j] - centre) * p[j]
        for j in range(n):
            out[j] = (0.25 * values[j] - centre - mean) * p[j] / temperature * 4
        p, values, out = p + n, values + n, out + n


def pull_back(const real[:, ::1] probs, const payoff[:, ::1] values, double temperature,
              real[:, ::1] out):
    with nogil:
        pull_rows(<real *>&probs[0, 0], <payoff *>&values[0, 0], probs.shape[0], probs.shape[1],
                  temperature, &out[0, 0])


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

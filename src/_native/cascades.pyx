"""Substitution through the classes of a chain, with a wide exponent."""

import numpy as np

from machine cimport i32, i64, poll, u8
from pivots cimport eliminate, sweep_down, sweep_up
from wide cimport Wide, assign, bias, is_zero, over, plus, tight, times, widened


cdef struct Problem:
    const i64 *indptr
    const i32 *indices
    const double *data
    const double *exits
    Wide *x
    bint left


cdef inline void cross(Problem job, i64 first, i64 last) noexcept nogil:
    """Carry x along the links that leave a class: back from the right, and on from the left."""
    cdef i64 state, e, source, target
    for state in range(first, last):
        for e in range(job.indptr[state], job.indptr[state + 1]):
            source = state if job.left else job.indices[e]
            target = job.indices[e] if job.left else state
            if job.indices[e] < first and not is_zero(job.x[source]):
                job.x[target] = plus(job.x[target],
                                     times(job.x[source], widened(job.data[e], bias())))


cdef int solve_class(Problem job, i64 first, i64 size, Wide *cells) except -1 nogil:
    """`cells` has room for a row of size + 3 numbers for each state."""
    cdef i64 k, e, stride = size + 1
    cdef Wide *pivots = cells + size * stride
    cdef double leaving
    for k in range(size * stride):
        cells[k] = Wide(0, 0)
    for k in range(size):
        leaving = job.exits[first + k]
        for e in range(job.indptr[first + k], job.indptr[first + k + 1]):
            if job.indices[e] < first:
                leaving += job.data[e]
            else:
                assign(cells + k * stride + job.indices[e] - first, job.data[e])
        assign(cells + k * stride + size, leaving)
    if size == 1:
        job.x[first] = over(job.x[first], cells[1])
        return 0
    eliminate(cells, size, stride, stride, pivots, <u8 *>(pivots + size))
    sweep_down(job.x + first, cells, size, stride, pivots, job.left)
    sweep_up(job.x + first, cells, size, stride, pivots, job.left)
    return 0


cdef unpacked(Wide *x, i64 size):
    result = np.empty(size), np.empty(size, np.int64)
    cdef double[::1] mantissas = result[0]
    cdef i64[::1] powers = result[1]
    cdef i64 k
    for k in range(size):
        x[k] = tight(x[k])
        mantissas[k], powers[k] = x[k].mantissa, 0 if is_zero(x[k]) else x[k].exponent - bias()
    return result


cdef int hand_over(Wide *x, i64 size, Py_ssize_t number, large) except -1:
    cdef const double[::1] mantissas
    cdef const i64[::1] powers
    cdef i64 k
    mantissas, powers = large(number, *unpacked(x, size))
    for k in range(size):
        x[k] = widened(mantissas[k], powers[k] + bias())
    return 0


def solve(matrix, const double[::1] exits, const i64[::1] bounds, const double[::1] given,
          bint left, i64 tiny, large):
    cdef const i64[::1] indptr = matrix[0]
    cdef const i32[::1] indices = matrix[1]
    cdef const double[::1] data = matrix[2]
    cdef Py_ssize_t n = given.shape[0], count = bounds.shape[0] - 1, k, number
    cdef double[::1] space = np.empty(2 * (n + tiny * (tiny + 3)))
    cdef Problem job = Problem(&indptr[0], &indices[0], &data[0], &exits[0], <Wide *>&space[0],
                               left)
    cdef i64 first, size
    cdef double since = 0
    with nogil:
        for k in range(n):
            assign(job.x + k, given[k])
        for k in range(count):
            number = count - 1 - k if left else k
            first, size = bounds[number], bounds[number + 1] - bounds[number]
            poll(&since, 30 + <double>size * size * size)
            if not left:
                cross(job, first, first + size)
            if size > tiny:
                with gil:
                    hand_over(job.x + first, size, number, large)
            else:
                solve_class(job, first, size, job.x + n)
            if left:
                cross(job, first, first + size)
    return unpacked(job.x, n)

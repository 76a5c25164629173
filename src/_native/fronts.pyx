"""Multifrontal elimination without subtraction.

A front of p pivots and b border states is three blocks: `upper`, p x (p + b + 1), whose last
column is the exit; `lower`, b x p; and `rest`, b x (b + 1), which goes to the parent front.
"""

import numpy as np

from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from machine cimport i32, i64, memory_of, poll, u8, unshared, vectorised
from pivots cimport (BAND, accumulate, add_rows, add_to_band, bypass, dot, eliminate, sweep_down,
                     sweep_up)
from wide cimport Wide, assign, bias, number, plus

# Fronts of this many multiplications go to `blocked`, and so to the BLAS. Those among the pivots
# gain least from it, and count for less.
cdef double LARGE_FRONT = 1e7


def eliminate_block(double[:, ::1] upper, double[:, ::1] lower, double[::1] pivots, u8[::1] roots):
    cdef Py_ssize_t count = upper.shape[0], stride = upper.shape[1], i
    with nogil:
        eliminate(&upper[0, 0], count, stride, count + 1, &pivots[0], &roots[0])
        for i from 0 <= i < lower.shape[0] by BAND:
            bypass(&lower[i, 0], min(<Py_ssize_t>BAND, lower.shape[0] - i), count, &upper[0, 0],
                   count, stride)


cdef inline vectorised extremes(const double *values, const double *paces, Py_ssize_t n,
                                Py_ssize_t width, unshared tops, unshared leasts) noexcept nogil:
    cdef Py_ssize_t k, j
    cdef double unit = 1, pace, flow
    for k in range(n):
        unit = max(unit, paces[k])
    for j in range(width):
        tops[j] = leasts[j] = 1
    for k in range(n):
        pace = paces[k] if unit == 1 else paces[k] / unit
        for j in range(width):
            flow = values[k * width + j] * pace
            tops[j] = max(tops[j], values[k * width + j])
            leasts[j] = min(leasts[j], flow if flow > 0 else 0)


def faint_columns(const double[:, ::1] values, const double[::1] paces, double share):
    cdef Py_ssize_t width = values.shape[1], j
    cdef double *tops = <double *>calloc(2 * width + 1, sizeof(double))
    if tops == NULL:
        raise MemoryError
    try:
        with nogil:
            extremes(&values[0, 0], &paces[0], values.shape[0], width, tops, tops + width)
        return [j for j in range(width) if not tops[width + j] > share * tops[j]]
    finally:
        free(tops)


cdef struct Front:
    Py_ssize_t first, count, size, stride
    const i32 *border


cdef class Factors:
    cdef readonly object pivots
    cdef readonly Py_ssize_t roots
    cdef const i32[::1] order, borders, parents
    cdef const i64[::1] bounds, ends
    cdef object store, flags
    cdef double *cells
    cdef double *divisors
    cdef u8 *is_root
    cdef void **rests
    cdef Py_ssize_t fronts, total
    cdef bint wide

    def __init__(self, links, const double[::1] exits, plan, bint wide, blocked):
        cdef Py_ssize_t n = exits.shape[0], g
        cdef Front front
        self.order, self.bounds, self.ends, self.borders, self.parents = plan
        self.fronts = self.parents.shape[0]
        self.wide = wide
        for g in range(self.fronts):
            front = self.front(g)
            self.total += front.count * (front.stride + front.size)
        self.store, self.flags = np.zeros((self.total + 2 * n) * (1 + wide)), np.zeros(n, np.bool_)
        self.cells = <double *>memory_of(self.store)
        self.divisors = self.cells + self.total * (1 + wide)
        self.rests = <void **>calloc(self.fronts + 1, sizeof(void *))
        if self.rests == NULL:
            raise MemoryError
        self.is_root = <u8 *>memory_of(self.flags)
        if wide:
            factor(self, <Wide *>self.cells, links, &exits[0], blocked)
        else:
            factor(self, self.cells, links, &exits[0], blocked)
            self.pivots = self.store[self.total + n:]
            for g in range(n):
                self.divisors[n + self.order[g]] = self.divisors[g]
        for g in range(n):
            self.roots += self.is_root[g]

    def __dealloc__(self):
        cdef Py_ssize_t g
        if self.rests != NULL:
            for g in range(self.fronts):
                free(self.rests[g])
            free(self.rests)

    cdef inline Front front(self, Py_ssize_t g) noexcept nogil:
        cdef Front front
        front.first = self.bounds[g]
        front.count = self.bounds[g + 1] - front.first
        front.size = self.ends[g + 1] - self.ends[g]
        front.stride = front.count + front.size + 1
        front.border = &self.borders[self.ends[g]] if front.size else NULL
        return front

    def solve(self, const double[::1] given, bint left):
        cdef Py_ssize_t n = self.order.shape[0], k
        cdef const double *feed = NULL if given is None else &given[0]
        values, space = np.empty(n), np.empty(4 * n + 4 if self.wide else 2 * n + 2)
        exponents = np.empty(n, np.int64) if self.wide else None
        cdef double *out = <double *>memory_of(values)
        cdef double *work = <double *>memory_of(space)
        cdef i64[::1] powers = exponents
        cdef Wide *wide = <Wide *>work
        with nogil:
            if self.wide:
                substitute(self, <Wide *>self.cells, wide, feed, n, left)
                for k in range(n):
                    out[self.order[k]] = wide[k].mantissa
                    powers[self.order[k]] = wide[k].exponent - bias()
            else:
                substitute(self, self.cells, work, feed, n, left)
                for k in range(n):
                    out[self.order[k]] = work[k]
        return values, exponents

    def solve_block(self, given):
        cdef Py_ssize_t n = given.shape[0], width = given.shape[1], g, widest = 0
        for g in range(self.fronts):
            widest = max(widest, self.front(g).size)
        order, result = np.asarray(self.order), np.empty((n, width))
        cdef double[:, ::1] x = given.take(order, axis=0), near = np.empty((widest + 1, width))
        with nogil:
            substitute_block(self, &x[0, 0], &near[0, 0], width)
        result[order] = x
        return result


cdef int factor(Factors self, number *upper, links, const double *exits, blocked) except -1:
    cdef const i64[::1] indptr
    cdef const i32[::1] indices
    cdef const double[::1] forward, backward
    cdef const double[:, ::1] full
    cdef bint listed = type(links) is tuple
    if listed:
        indptr, indices, forward, backward = links
    else:
        full = links
    cdef Py_ssize_t n = self.order.shape[0], g, k, e, i, p, b, state
    space = np.zeros(3 * n + 2 * self.fronts, np.int32)
    cdef i32 *rank = <i32 *>memory_of(space)
    cdef i32 *local = rank + n
    cdef i32 *places = local + n
    cdef i32 *eldest = places + n  # children are numbered from 1 here, so that 0 ends a list
    cdef i32 *sibling = eldest + self.fronts
    cdef number *pivots = <number *>self.divisors
    cdef number *lower
    cdef number *rest
    cdef Front front
    cdef i32 child, target
    cdef double since = 0
    with nogil:
        for k in range(n):
            rank[self.order[k]] = k
        for g in range(self.fronts):
            front = self.front(g)
            p, b = front.count, front.size
            lower = upper + p * front.stride
            poll(&since, front.stride * front.stride)
            self.rests[g] = rest = <number *>calloc(b * (b + 1), sizeof(number)) if b else NULL
            if b and rest == NULL:
                raise MemoryError
            for k in range(p):
                local[front.first + k] = k
            for k in range(b):
                local[front.border[k]] = p + k

            for k in range(p):
                state = self.order[front.first + k]
                assign(upper + (k + 1) * front.stride - 1, exits[state])
                if not listed:
                    for i in range(p):
                        assign(upper + k * front.stride + i, full[k, i])
                    continue
                for e in range(indptr[state], indptr[state + 1]):
                    target = rank[indices[e]]
                    if target >= front.first:
                        assign(upper + k * front.stride + local[target], forward[e])
                        if local[target] >= p:
                            assign(lower + (local[target] - p) * p + k, backward[e])
            child = eldest[g]
            while child:
                absorb(front, upper, rest, self.front(child - 1), <number *>self.rests[child - 1],
                       local, places)
                free(self.rests[child - 1])
                self.rests[child - 1] = NULL
                child = sibling[child - 1]
            if self.parents[g] >= 0:
                sibling[g] = eldest[self.parents[g]]
                eldest[self.parents[g]] = g + 1

            if number is double and p > 8 and p * (p / 20.0 + b) * (p + b) > LARGE_FRONT:
                with gil:
                    hand_over(self, front, <double *>upper, <double *>rest, blocked)
            else:
                eliminate(upper, p, front.stride, front.stride, pivots + front.first,
                          self.is_root + front.first)
                for i from 0 <= i < b by BAND:
                    poll(&since, p * (p + b))
                    k = min(<Py_ssize_t>BAND, b - i)
                    bypass(lower + i * p, k, p, upper, p, front.stride)
                    add_to_band(rest + i * (b + 1), k, b + 1, lower + i * p, p, upper + p, p,
                                front.stride, b + 1)
            upper = lower + b * p
    return 0


cdef int hand_over(Factors self, Front front, double *upper, double *rest, blocked) except -1:
    cdef Py_ssize_t p = front.count, b = front.size, start = upper - self.cells
    cdef Py_ssize_t middle = start + p * front.stride
    blocked(self.store[start:middle].reshape(p, front.stride),
            self.store[middle:middle + b * p].reshape(b, p),
            np.asarray(<double[:b, :b + 1]>rest) if b else np.empty((0, 1)),
            self.store[self.total + front.first:][:p], self.flags[front.first:front.first + p])
    return 0


cdef inline void absorb(Front front, number *upper, number *rest, Front child, number *passed,
                        const i32 *local, i32 *places) noexcept nogil:
    """Add a child's `rest`, whose border starts with the states that are pivots here."""
    cdef Py_ssize_t p = front.count, b = front.size, i, j, split = 0
    cdef number *near
    cdef number *far
    for j in range(child.size):
        places[j] = local[child.border[j]]
        split += places[j] < p
    places[child.size] = p + b
    for i in range(child.size):
        if i < split:
            near = far = upper + places[i] * front.stride
        else:
            near = upper + p * front.stride + (places[i] - p) * p
            far = rest + (places[i] - p) * (b + 1) - p
        for j in range(split):
            near[places[j]] = plus(near[places[j]], passed[j])
        for j in range(split, child.size + 1):
            far[places[j]] = plus(far[places[j]], passed[j])
        passed += child.size + 1


cdef void substitute(Factors self, number *upper, number *x, const double *given, Py_ssize_t n,
                     bint left) noexcept nogil:
    """Solve into `x`, in the order of elimination. It is followed by room for a front."""
    cdef number *pivots = <number *>self.divisors
    cdef number *near = x + n
    cdef number *own
    cdef number *lower
    cdef Py_ssize_t g, k, i, p, b, stride
    cdef Front front
    for k in range(n):
        assign(x + k, given[self.order[k]] if given else self.is_root[k])
    for g in range(self.fronts):
        front = self.front(g)
        p, b, stride, own = front.count, front.size, front.stride, x + front.first
        lower = upper + p * stride
        sweep_down(own, upper, p, stride, pivots + front.first, left)
        if left:
            for i in range(b):
                near[i] = x[front.border[i]]
            add_rows(near, own, upper + p, p, stride, b)
            for i in range(b):
                x[front.border[i]] = near[i]
        else:
            for i in range(b):
                x[front.border[i]] = plus(x[front.border[i]], dot(lower + i * p, own, p))
        upper = lower + b * p
    for g in reversed(range(self.fronts)):
        front = self.front(g)
        p, b, stride, own = front.count, front.size, front.stride, x + front.first
        lower = upper - b * p
        upper = lower - p * stride
        for i in range(b):
            near[i] = x[front.border[i]]
        if left:
            add_rows(own, near, lower, b, p, p)
        else:
            for k in range(p):
                own[k] = plus(own[k], dot(upper + k * stride + p, near, b))
        sweep_up(own, upper, p, stride, pivots + front.first, left)


cdef int substitute_block(Factors self, double *x, double *near, Py_ssize_t width) except -1 nogil:
    """`substitute` from the right, with a row of `width` numbers for each state."""
    cdef double *upper = self.cells
    cdef double *own
    cdef double *row
    cdef double since = 0
    cdef Py_ssize_t g, k, j, p, b, first, last
    cdef Front front
    for g in range(self.fronts):
        front = self.front(g)
        p, b, own = front.count, front.size, x + front.first * width
        for first from 0 <= first < p by BAND:
            poll(&since, p * width)
            last, row = min(first + BAND, p), upper + first * front.stride
            add_to_band(own + first * width, last - first, width, row, front.stride, own, first,
                        width, width)
            for k in range(first, last):
                accumulate(own + k * width, upper + k * front.stride + first, own + first * width,
                           k - first, width, width)
                for j in range(width):
                    own[k * width + j] /= self.divisors[front.first + k]
        upper += p * front.stride
        for k in range(b):
            accumulate(x + front.border[k] * width, upper + k * p, own, p, width, width)
        upper += b * p
    for g in reversed(range(self.fronts)):
        front = self.front(g)
        p, b, own = front.count, front.size, x + front.first * width
        upper -= p * (front.stride + b)
        for k in range(b):
            memcpy(near + k * width, x + front.border[k] * width, width * sizeof(double))
        for last from p >= last > 0 by BAND:
            poll(&since, (p + b) * width)
            first = max(last - BAND, 0)
            row = upper + first * front.stride
            add_to_band(own + first * width, last - first, width, row + p, front.stride, near, b,
                        width, width)
            add_to_band(own + first * width, last - first, width, row + last, front.stride,
                        own + last * width, p - last, width, width)
            for k in reversed(range(first, last - 1)):
                accumulate(own + k * width, upper + k * front.stride + k + 1, own + (k + 1) * width,
                           last - k - 1, width, width)
    return 0

"""Elimination of the states that have at most three neighbours, which adds no link on balance.

A link is two halves, numbered 2k and 2k + 1, one in the circular list of each of its ends. An
eliminated state's links are used again for those that it leaves between its neighbours.
"""

import numpy as np

from libc.math cimport fabs

from machine cimport i32, i64, poll
from wide cimport Wide, bias, plus, tight, times, widened

cdef enum:
    MOST = 3
    # Halves that are searched for an existing link. One that is missed only costs a second link.
    REACH = 16
    # In place of a degree: a state that is eliminated, and added to it: one that must stay.
    GONE = -1
    HELD = 1 << 30

cdef struct Half:
    i32 following, previous, target

cdef struct Step:
    double stay  # 1 over the pivot
    i32 state, count

cdef struct Graph:
    Half *halves
    Half *heads  # one for each state, just before the halves; its target is the degree
    double *rates
    double *exits


cdef inline void attach(Graph graph, i32 half, i32 state, i32 target, double rate) noexcept nogil:
    cdef i32 head = graph.heads + state - graph.halves, first = graph.heads[state].following
    graph.halves[half], graph.rates[half] = Half(first, head, target), rate
    graph.halves[first].previous = graph.heads[state].following = half
    graph.heads[state].target += 1


cdef inline void join(Graph graph, i32 half, i32 a, i32 b, double there,
                      double back) noexcept nogil:
    attach(graph, half, a, b, there)
    attach(graph, half ^ 1, b, a, back)


cdef inline void detach(Graph graph, i32 half, i32 state) noexcept nogil:
    cdef Half old = graph.halves[half]
    graph.halves[old.previous].following = old.following
    graph.halves[old.following].previous = old.previous
    graph.heads[state].target -= 1
    graph.rates[half] = graph.rates[half ^ 1] = 0


cdef inline i32 find(Graph graph, i32 a, i32 b) noexcept nogil:
    """The half from a to b, or a negative number."""
    cdef bint turned = graph.heads[b].target < graph.heads[a].target
    cdef i32 half = graph.heads[b if turned else a].following, _
    for _ in range(REACH):
        if half < 0:
            break
        if graph.halves[half].target == (a if turned else b):
            return half ^ turned
        half = graph.halves[half].following
    return -1


cdef i32 link_all(Graph graph, Py_ssize_t n, const i64 *indptr, const i32 *indices,
                  const double *data, i64 *cursor) except -1 nogil:
    """Return the number of halves. Rows rise, so the way back is the first unread entry if any."""
    cdef i32 state, target, used = 0
    cdef i64 e, f
    cdef double back, since = 0
    for state in range(n):
        graph.heads[state] = Half(state - n, state - n, 0)
    for state in range(n):
        poll(&since, 30)
        for e in range(cursor[state], indptr[state + 1]):
            target, back = indices[e], 0
            if target > state:
                f = cursor[target]
                while f < indptr[target + 1] and indices[f] <= state:
                    if indices[f] == state:
                        back = data[f]
                    else:
                        join(graph, used, target, indices[f], data[f], 0)
                        used += 2
                    f += 1
                cursor[target] = f
            if target != state:
                join(graph, used, state, target, data[e], back)
                used += 2
    return used


cdef inline bint is_sound(double value) noexcept nogil:
    return (value > 1e-290) & (value < 1e290)


cdef inline bint eliminate(Graph graph, Step *step, i32 *near, double *onward,
                           double *inward) noexcept nogil:
    """Reroute round `step.state` and record that, unless a number would not be sound."""
    cdef i32 state = step.state, half = graph.heads[state].following, count = 0, links = 0, i, j
    cdef i32[MOST] spare
    cdef double[MOST] into
    cdef i32[MOST * MOST] found
    cdef double pivot = graph.exits[state], leaving
    while half >= 0:
        i = 0
        while i < count and near[i] != graph.halves[half].target:
            i += 1
        if i == count:
            near[i], onward[i], into[i] = graph.halves[half].target, 0, 0
            count += 1
        onward[i] += graph.rates[half]
        into[i] += graph.rates[half ^ 1]
        pivot += graph.rates[half]
        spare[links], half = half, graph.halves[half].following
        links += 1
    cdef bint sound = is_sound(pivot)
    step.stay, step.count = 1 / pivot, count
    for i in range(count):
        inward[i] = into[i] / pivot
        sound &= into[i] == 0 or is_sound(inward[i])
        sound &= onward[i] == 0 or is_sound(onward[i] / pivot)
        leaving = graph.exits[near[i]] + inward[i] * graph.exits[state]
        sound &= into[i] == 0 or graph.exits[state] == 0 or is_sound(leaving)
        for j in range(i):
            found[i * MOST + j] = half = find(graph, near[i], near[j])
            sound &= into[i] == 0 or onward[j] == 0 or is_sound(
                inward[i] * onward[j] + (graph.rates[half] if half >= 0 else 0))
            sound &= into[j] == 0 or onward[i] == 0 or is_sound(
                inward[j] * onward[i] + (graph.rates[half ^ 1] if half >= 0 else 0))
    if not sound:
        graph.heads[state].target += HELD
        return False
    for i in range(links):
        detach(graph, spare[i] ^ 1, graph.halves[spare[i]].target)
    graph.heads[state].target = GONE
    for i in range(count):
        graph.exits[near[i]] += inward[i] * graph.exits[state]
        for j in range(i):
            half = found[i * MOST + j]
            if half >= 0:
                graph.rates[half] += inward[i] * onward[j]
                graph.rates[half ^ 1] += inward[j] * onward[i]
            elif inward[i] * onward[j] + inward[j] * onward[i] > 0:
                links -= 1
                join(graph, spare[links], near[i], near[j], inward[i] * onward[j],
                     inward[j] * onward[i])
    for i in range(count):
        onward[i] /= pivot
    return True


cdef inline void add(double *values, i64 *powers, i32 state, double value, i64 power,
                     double factor) noexcept nogil:
    """Add a product to one entry, with a wide exponent only where it needs that."""
    cdef Wide total
    if is_sound(fabs(value * factor)) and power == powers[state]:
        values[state] += value * factor
    elif value != 0 and factor != 0:
        total = times(widened(value, power + bias()), widened(factor, bias()))
        total = tight(plus(total, widened(values[state], powers[state] + bias())))
        values[state] = total.mantissa
        powers[state] = total.exponent - bias() if total.mantissa else 0


cdef class Thinning:
    cdef readonly object core, exits, entries
    cdef double[::1] space  # two cells for each Step
    cdef double[:, ::1] shares
    cdef i32[::1] near
    cdef Py_ssize_t steps, ties

    def __init__(self, rows, exits):
        cdef const i64[::1] indptr = rows[0]
        cdef const i32[::1] indices = rows[1]
        cdef const double[::1] data = rows[2]
        cdef Py_ssize_t n = indptr.shape[0] - 1, size = data.shape[0]
        cdef i32 used
        lists, rates = np.empty((n + 2 * size, 3), np.int32), np.empty(2 * size + 1)
        cdef i32[:, ::1] halves = lists
        cdef double[::1] values = rates, leaving = np.array(exits)
        cdef i64[::1] cursor = np.array(rows[0])
        cdef Half *heads = <Half *>&halves[0, 0]
        cdef Graph graph = Graph(heads + n, heads, &values[0], &leaving[0])
        self.space, self.shares = np.empty(2 * n), np.empty((2, MOST * n))
        self.near = np.empty(MOST * n, np.int32)
        with nogil:
            used = link_all(graph, n, &indptr[0], &indices[0], &data[0], &cursor[0])
            # A step takes one state off the stack and puts up to three on: 2 n + 1 cells suffice.
            self.thin(graph, n, <i32 *>&cursor[0])
        self.core = np.flatnonzero(lists[:n, 2] != GONE)
        self.exits = np.asarray(leaving)[self.core]
        self.entries = remains(graph, used, n, self.core)

    cdef int thin(self, Graph graph, Py_ssize_t n, i32 *waiting) except -1 nogil:
        """Leaves go first, so that a line is eaten from its ends, and no link is rerouted twice."""
        cdef i32 most, first, height, k
        cdef Step *step = <Step *>&self.space[0]
        cdef double since = 0
        for most in range(1, MOST + 1):
            for first in range(n if self.steps < n else 0):
                waiting[0], height = first, 1
                while height and self.steps < n:
                    height -= 1
                    step.state = waiting[height]
                    if not 0 <= graph.heads[step.state].target <= most or not eliminate(
                            graph, step, &self.near[self.ties], &self.shares[0, self.ties],
                            &self.shares[1, self.ties]):
                        continue
                    poll(&since, 50)
                    for k in range(self.ties, self.ties + step.count):
                        waiting[height] = self.near[k]
                        height += graph.heads[self.near[k]].target <= most
                    self.ties += step.count
                    self.steps += 1
                    step += 1
        return 0

    def forward(self, double[::1] values, i64[::1] powers, bint left):
        cdef Step *step = <Step *>&self.space[0]
        cdef const double *shares = &self.shares[1 - left, 0]
        cdef const i32 *near = &self.near[0]
        cdef Py_ssize_t k, tie = 0, _
        cdef double value
        with nogil:
            for _ in range(self.steps):
                value = values[step.state]
                for k in range(tie, tie + step.count):
                    add(&values[0], &powers[0], near[k], value, powers[step.state], shares[k])
                values[step.state] = 0
                add(&values[0], &powers[0], step.state, value, powers[step.state], step.stay)
                tie += step.count
                step += 1

    def back(self, double[::1] values, i64[::1] powers, bint left):
        cdef Step *step = <Step *>&self.space[0] + self.steps
        cdef const double *shares = &self.shares[left, 0]
        cdef const i32 *near = &self.near[0]
        cdef Py_ssize_t k, tie = self.ties, _
        with nogil:
            for _ in range(self.steps):
                step -= 1
                tie -= step.count
                for k in range(tie, tie + step.count):
                    add(&values[0], &powers[0], step.state, values[near[k]], powers[near[k]],
                        shares[k])


cdef remains(Graph graph, i32 used, Py_ssize_t n, const i64[::1] core):
    cdef Py_ssize_t k, size = 0
    for k in range(core.shape[0]):
        size += graph.heads[core[k]].target % HELD
        graph.heads[core[k]].target = k
    result = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size)
    cdef i32[::1] rows = result[0], columns = result[1]
    cdef double[::1] values = result[2]
    with nogil:
        used, size = used if size else 0, 0
        for k in range(used):
            if graph.rates[k]:
                rows[size] = graph.heads[graph.halves[k ^ 1].target].target
                columns[size] = graph.heads[graph.halves[k].target].target
                values[size] = graph.rates[k]
                size += 1
    return result[0][:size], result[1][:size], result[2][:size]

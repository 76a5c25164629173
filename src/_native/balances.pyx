"""Flows between states: detailed balance, relaxation and aggregation."""

import numpy as np

from libc.math cimport fabs, ldexp

from machine cimport find, i32, i64, poll, prefetch
from wide cimport Wide, bias, over, times, widened

cdef enum:
    NONE = -1


cdef inline Wide flow(const double *mantissas, const i64 *exponents, i64 state,
                      double rate) noexcept nogil:
    return times(Wide(mantissas[state], exponents[state] + bias()), widened(rate, bias()))


def potential(const i64[::1] indptr, const i32[::1] indices, const double[::1] rates):
    cdef Py_ssize_t n = indptr.shape[0] - 1, root, head = 0, size = 0, e, depth = 0, level, rim
    cdef i64 low
    cdef i32 state, target
    cdef Wide value
    cdef bint paired = True
    cdef double since = 0
    result = np.zeros(n), np.zeros(n, np.int64)
    cdef double[::1] mantissas = result[0]
    cdef i64[::1] exponents = result[1]
    cdef i32[::1] queue = np.empty(n, np.int32)
    with nogil:
        for root in range(n):
            if mantissas[root] != 0:
                continue
            mantissas[root], queue[size] = 0.5, root
            size += 1
            level, rim = 1, size
            while head < size < n and paired:
                if head == rim:
                    level, rim = level + 1, size
                state = queue[head]
                head += 1
                poll(&since, 30)
                for e in range(indptr[state], indptr[state + 1]):
                    target = indices[e]
                    if mantissas[target] != 0:
                        continue
                    low = find(&indices[0], indptr[target], indptr[target + 1], state)
                    if low < 0:
                        paired = False
                        break
                    value = over(flow(&mantissas[0], &exponents[0], state, rates[e]),
                                 widened(rates[low], bias()))
                    mantissas[target], exponents[target] = value.mantissa, value.exponent - bias()
                    queue[size] = target
                    size += 1
                    depth = max(depth, level)
            if not paired:
                break
    return (*result, depth) if paired else None


def is_balanced(const i64[::1] indptr, const i32[::1] indices, const double[::1] rates,
                const double[::1] mantissas, const i64[::1] exponents, double tolerance):
    cdef Py_ssize_t n = indptr.shape[0] - 1, state, e, back
    cdef i32 target
    cdef Wide there, here
    cdef bint balanced = True
    # Rows are met in rising order, so each entry's mirror is the next unread one of its row.
    cdef i64[::1] cursor = np.array(indptr)
    with nogil:
        for state in range(n):
            for e in range(cursor[state], indptr[state + 1]):
                target = indices[e]
                if target == state:
                    continue
                back = cursor[target]
                cursor[target] += 1
                balanced = target > state and back < indptr[target + 1] and indices[back] == state
                if balanced:
                    there = flow(&mantissas[0], &exponents[0], state, rates[e])
                    here = flow(&mantissas[0], &exponents[0], target, rates[back])
                    balanced = -4 < there.exponent - here.exponent < 4 and (
                        fabs(ldexp(there.mantissa, there.exponent - here.exponent) - here.mantissa)
                        <= tolerance * here.mantissa)
                if not balanced:
                    break
            if not balanced:
                break
    return balanced


def pair(rows, columns):
    cdef const i64[::1] out_ends = rows[0], in_ends = columns[0]
    cdef const i32[::1] targets = rows[1], origins = columns[1]
    cdef const double[::1] outward = rows[2], inward = columns[2]
    cdef Py_ssize_t n = out_ends.shape[0] - 1, state, e, f, size = 2 * targets.shape[0]
    cdef i32 target, origin
    result = np.zeros(n + 1, np.int64), np.empty(size, np.int32), np.empty(size), np.empty(size)
    cdef i64[::1] ends = result[0]
    cdef i32[::1] indices = result[1]
    cdef double[::1] forward = result[2], backward = result[3]
    with nogil:
        size = e = f = 0
        for state in range(n):
            while e < out_ends[state + 1] or f < in_ends[state + 1]:
                target = targets[e] if e < out_ends[state + 1] else n
                origin = origins[f] if f < in_ends[state + 1] else n
                indices[size] = min(target, origin)
                forward[size] = outward[e] if target <= origin else 0
                backward[size] = inward[f] if origin <= target else 0
                e += target <= origin
                f += origin <= target
                size += indices[size] != state
            ends[state + 1] = size
    return result[0], result[1][:size], result[2][:size], result[3][:size]


cdef inline double inflow(const i64 *indptr, const i32 *origins, const double *rates,
                          const double *mass, Py_ssize_t state) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef i64 e, end = indptr[state + 1]
    for e in range(indptr[state], end - 1, 2):
        even += mass[origins[e]] * rates[e]
        odd += mass[origins[e + 1]] * rates[e + 1]
    return even + odd + mass[origins[end - 1]] * rates[end - 1] * ((end - indptr[state]) & 1)


def relax(const i64[::1] indptr, const i32[::1] origins, const double[::1] rates,
          const double[::1] leaving, double[::1] mass, double holding):
    cdef Py_ssize_t state
    cdef double fresh, old
    with nogil:
        for state in range(mass.shape[0]):
            fresh = inflow(&indptr[0], &origins[0], &rates[0], &mass[0], state) / leaving[state]
            old = mass[state]
            mass[state] = (fresh + holding * (old - fresh) if old < 4 * fresh
                           else max(fresh, 1e-60 * old))


def downstream(const i64[::1] indptr, const i32[::1] origins, const double[::1] flows,
               const i32[::1] group, Py_ssize_t groups):
    cdef Py_ssize_t state, e, first, size = 0, end
    cdef i32 own, other
    result = np.full(groups, NONE, np.int32)
    cdef i32[::1] rank = result, feeder = np.arange(groups, dtype=np.int32)
    cdef double[::1] strongest = np.zeros(groups)
    with nogil:
        for state in range(group.shape[0]):
            own = group[state]
            for e in range(indptr[state], indptr[state + 1]):
                if flows[e] > strongest[own] and group[origins[e]] != own:
                    strongest[own], feeder[own] = flows[e], group[origins[e]]
        for first in range(groups):
            # The way upstream is counted, and then numbered from its far end.
            other, end = first, size
            while rank[other] == NONE:
                rank[other], end = 0, end + 1
                other = feeder[other]
            other = first
            for e in range(end - 1, size - 1, -1):
                rank[other] = e
                other = feeder[other]
            size = end
    return result


def coarsen(const i32[::1] origins, const double[::1] rates, const double[::1] mass,
            const i32[::1] slots, const i32[::1] coarse_origins, Py_ssize_t groups):
    cdef Py_ssize_t size = coarse_origins.shape[0], e, ahead
    result = np.zeros(size + 1), np.zeros(groups)
    cdef double[::1] flows = result[0], leaving = result[1]
    with nogil:
        for e in range(origins.shape[0]):
            ahead = min(e + 48, origins.shape[0] - 1)
            prefetch(&flows[slots[ahead]])
            prefetch(&mass[origins[ahead]])
            flows[slots[e]] += mass[origins[e]] * rates[e]
        for e in range(size):
            leaving[coarse_origins[e]] += flows[e]
    return result[0][:size], result[1]


def match(const i64[::1] indptr, const i32[::1] indices, const double[::1] ties,
          const double[::1] needs):
    cdef Py_ssize_t n = needs.shape[0], state, e
    cdef i32 count = 0, best, other
    cdef double top, score
    result = np.full(n, NONE, np.int32)
    cdef i32[::1] paired = np.full(n, NONE, np.int32), group = result
    with nogil:
        for state in range(n):
            if paired[state] != NONE:
                continue
            best, top = NONE, 0
            for e in range(indptr[state], indptr[state + 1]):
                other = indices[e]
                if paired[other] == NONE and ties[e] >= min(needs[state], needs[other]):
                    score = ties[e] / (needs[state] + needs[other])
                    if score > top:
                        best, top = other, score
            if best != NONE:
                paired[state] = paired[best] = count
                count += 1
        for state in range(n):
            best, top = paired[state], 0
            for e in range(indptr[state], indptr[state + 1] if best == NONE else 0):
                if paired[indices[e]] != NONE and ties[e] >= needs[state] and ties[e] > top:
                    best, top = paired[indices[e]], ties[e]
            group[state] = count if best == NONE else best
            count += best == NONE
    return result, count


def contract(const i64[::1] indptr, const i32[::1] indices, const double[::1] data,
             const i32[::1] group, const i64[::1] by_group, Py_ssize_t groups):
    cdef Py_ssize_t n = group.shape[0], k, e, state, first, size = 0
    cdef i32 own, other, fresh
    result = (np.zeros(groups + 1, np.int64), np.empty(indices.shape[0], np.int32),
              np.zeros(indices.shape[0] + 1), np.empty(indices.shape[0], np.int32))
    cdef i64[::1] ends = result[0]
    cdef i32[::1] coarse = result[1], slots = result[3], slot = np.full(groups, NONE, np.int32)
    cdef double[::1] padded = result[2]
    cdef double *sums = &padded[0] + 1  # entries within a group go to the slot NONE
    with nogil:
        for e in range(slots.shape[0]):
            slots[e] = group[indices[e]]
        for k in range(n):
            if k + 16 < n:
                prefetch(&indptr[by_group[k + 16]])
                prefetch(&group[by_group[k + 16]])
                state = by_group[k + 8]
                for e from indptr[state] <= e < indptr[state + 1] + 7 by 8:
                    prefetch(&slots[0] + e)
                    prefetch(&data[0] + e)
            state = by_group[k]
            own = group[state]
            first = ends[own]
            for e in range(indptr[state], indptr[state + 1]):
                other = slots[e]
                fresh = (other != own) & (slot[other] < first)
                coarse[size] = other
                slot[other] += fresh * (size - slot[other])
                size += fresh
                slots[e] = slot[other] | -(other == own)
                sums[slots[e]] += data[e]
            ends[own + 1] = size
        for e in range(slots.shape[0]):
            slots[e] = size if slots[e] == NONE else slots[e]
    return result[0], result[1][:size].copy(), result[2][1:size + 1], result[3]

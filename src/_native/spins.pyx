"""Heat-bath sweeps of an Ising model whose couplings are integers."""

import numpy as np

from libc.math cimport INFINITY, log
from libc.stdint cimport int8_t
from libc.string cimport memcpy

from machine cimport i32, i64, lowest_bit, u64, vectorised

cdef enum:
    CELLS = 1024

# The log odds at the edges of equal cells of u. They settle all but one update in CELLS.
cdef double[CELLS + 1] EDGES = [
    -INFINITY, *[log(k / <double>(CELLS - k)) for k in range(1, CELLS)], INFINITY]


cdef inline bint exceeds_log_odds(double level, double u) noexcept nogil:
    cdef const double *edges = EDGES + <i64>(u * CELLS)
    cdef bint above = level > edges[0]
    if above != (level > edges[1]):
        return level > log(u / (1 - u))
    return above


def colour(const i64[::1] indptr, const i32[::1] indices):
    cdef Py_ssize_t n = indptr.shape[0] - 1, state, e
    cdef i32 least
    result = np.zeros(n, np.int32)
    cdef i32[::1] colours = result, taken = np.full(n + 1, -1, np.int32)
    with nogil:
        for state in range(n):
            for e in range(indptr[state], indptr[state + 1]):
                if indices[e] < state:
                    taken[colours[indices[e]]] = state
            least = 0
            while taken[least] == state:
                least += 1
            colours[state] = least
    return result


cdef vectorised add_signed(i64 *fields, const i64 *couplings, Py_ssize_t size,
                           i64 mask) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(size):
        fields[j] += 2 * ((couplings[j] ^ mask) - mask)


def sweep(graph, double scale, const double[:, ::1] uniforms, int8_t[::1] spins, i64[::1] fields,
          Py_ssize_t first, Py_ssize_t every, int8_t[:, ::1] kept, i64[::1] changes):
    cdef const i64[::1] indptr = graph[0], couplings = graph[2], bounds = graph[4]
    cdef const i32[::1] indices = graph[1], order = graph[3]
    cdef Py_ssize_t n = spins.shape[0], t, shade, start, end, k, e, row = 0
    cdef Py_ssize_t full = n - 1 if n > 16 else -1
    cdef i32 state
    cdef i64 change, jump
    cdef u64 flips
    with nogil:
        for t in range(uniforms.shape[0]):
            change = start = shade = 0
            while start < n:
                # Spins of one colour are decided 64 together, with no branch to mispredict.
                shade += start == bounds[shade]
                end, flips = min(start + 64, bounds[shade]), 0
                for k in range(end - 1, start - 1, -1):
                    state = order[k]
                    flips = 2 * flips + (exceeds_log_odds(fields[state] * scale, uniforms[t, k])
                                         != (spins[state] > 0))
                while flips:
                    state = order[start + lowest_bit(flips)]
                    flips &= flips - 1
                    spins[state] = -spins[state]
                    jump = 2 * spins[state]
                    change -= jump * fields[state]
                    e = indptr[state]
                    if indptr[state + 1] - e == full:
                        add_signed(&fields[0], &couplings[0] + e, state, jump >> 2)
                        add_signed(&fields[state] + 1, &couplings[0] + e + state, n - 1 - state,
                                   jump >> 2)
                    else:
                        for e in range(e, indptr[state + 1]):
                            fields[indices[e]] += jump * couplings[e]
                start = end
            changes[t] = change
            if t == first + row * every and row < kept.shape[0]:
                memcpy(&kept[row, 0], &spins[0], n)
                row += 1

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


cdef struct Model:
    Py_ssize_t n
    const i64 *indptr
    const i64 *couplings
    const i64 *bounds
    const i32 *indices
    const i32 *order


cdef i64 sweep_once(Model model, double scale, const double *uniforms, int8_t *spins,
                    i64 *fields) noexcept nogil:
    """Return the change of energy."""
    cdef Py_ssize_t n = model.n, full = n - 1 if n > 16 else -1, shade = 0, start = 0, end, k, e
    cdef Py_ssize_t state
    cdef i64 change = 0, jump
    cdef u64 flips
    while start < n:
        # Spins of one colour are decided 64 together, with no branch to mispredict.
        shade += start == model.bounds[shade]
        end, flips = min(start + 64, model.bounds[shade]), 0
        for k in range(end - 1, start - 1, -1):
            state = model.order[k]
            flips = 2 * flips + (exceeds_log_odds(fields[state] * scale, uniforms[k])
                                 != (spins[state] > 0))
        while flips:
            state = model.order[start + lowest_bit(flips)]
            flips &= flips - 1
            spins[state] = -spins[state]
            jump, e = 2 * spins[state], model.indptr[state]
            change -= jump * fields[state]
            if model.indptr[state + 1] - e == full:
                add_signed(fields, model.couplings + e, state, jump >> 2)
                add_signed(fields + state + 1, model.couplings + e + state, full - state, jump >> 2)
            else:
                for e in range(e, model.indptr[state + 1]):
                    fields[model.indices[e]] += jump * model.couplings[e]
        start = end
    return change


def sweep(graph, double scale, const double[:, :, :] uniforms, int8_t[:, ::1] spins,
          i64[:, ::1] fields, Py_ssize_t first, Py_ssize_t every, int8_t[:, :, :] kept,
          i64[:, ::1] changes):
    cdef const i64[::1] indptr = graph[0], couplings = graph[2], bounds = graph[4]
    cdef const i32[::1] indices = graph[1], order = graph[3]
    cdef Py_ssize_t n = spins.shape[1], chain, t, row
    cdef Model model = Model(n, &indptr[0], &couplings[0], &bounds[0], &indices[0], &order[0])
    with nogil:
        for chain in range(spins.shape[0]):
            row = 0
            for t in range(uniforms.shape[1]):
                changes[chain, t] = sweep_once(model, scale, &uniforms[chain, t, 0],
                                               &spins[chain, 0], &fields[chain, 0])
                if t == first + row * every and row < kept.shape[1]:
                    memcpy(&kept[chain, row, 0], &spins[chain, 0], n)
                    row += 1

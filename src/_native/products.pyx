"""Sparse power iteration.

Entries are grouped by blocks of columns and keep their row order. A block's sums stay in cache,
its sources are read in rising order, and no branch marks the end of a row. Blocks are
independent, so the result does not depend on how threads share them.
"""

import numpy as np

from libc.math cimport fabs
from libc.string cimport memset

from machine cimport i32, i64, prefetch_once, u16, vectorised

cdef enum:
    PARTS = 8
    AHEAD = 1024

cdef struct Pair:
    double first, second

ctypedef fused entry:
    double
    Pair


cdef inline void add(entry *total, entry term, double weight) noexcept nogil:
    if entry is double:
        total[0] += term * weight
    else:
        total[0] = Pair(total.first + term.first * weight, total.second + term.second * weight)


cdef void add_up(const i32 *sources, const u16 *offsets, const double *weights, i64 e, i64 end,
                 entry *sent, entry *sums) noexcept nogil:
    cdef i64 k
    # The processor's own prefetching loses these streams among the scattered sums.
    while e + AHEAD < end:
        prefetch_once(sources + e + AHEAD)
        prefetch_once(offsets + e + AHEAD)
        prefetch_once(sent + sources[e + AHEAD // 4])
        prefetch_once(sent + sources[e + AHEAD // 4 + 8])
        if weights != NULL:
            prefetch_once(weights + e + AHEAD // 4)
            prefetch_once(weights + e + AHEAD // 4 + 8)
            for k in range(16):
                add(sums + offsets[e + k], sent[sources[e + k]], weights[e + k])
        else:
            for k in range(16):
                add(sums + offsets[e + k], sent[sources[e + k]], 1)
        e += 16
    for k in range(e, end):
        add(sums + offsets[k], sent[sources[k]], weights[k] if weights != NULL else 1)


cdef vectorised blend(Py_ssize_t size, double *mass, double *sent, const double *old,
                      const double *share, const double *added, double damping, double lift,
                      double *totals) noexcept nogil:
    """Finish up to 256 entries; add their change and their live mass to `totals`."""
    cdef double changes[256]
    cdef double lives[256]
    cdef Py_ssize_t j, half = 128
    for j in range(size):
        mass[j] = damping * mass[j] + lift * added[j]
    for j in range(size):
        changes[j] = fabs(mass[j] - old[j])
        lives[j] = mass[j] if share[j] > 0 else 0
    for j in range(size):
        sent[j] = mass[j] * share[j]
    for j in range(size, 256):
        changes[j] = lives[j] = 0
    while half:
        for j in range(half):
            changes[j] += changes[j + half]
            lives[j] += lives[j + half]
        half >>= 1
    totals[0] += changes[0]
    totals[1] += lives[0]


cdef class Product:
    cdef readonly Py_ssize_t blocks
    cdef int shift
    cdef bint weighted, paired
    cdef const double[::1] share
    cdef i64[::1] starts
    cdef i32[::1] sources
    cdef u16[::1] offsets
    cdef double[::1] weights

    def __init__(self, indptr, indices, weights, share, spread):
        cdef Py_ssize_t n = len(indptr) - 1, size = len(indices)
        self.share = share
        self.weighted = weights is not None
        self.paired = len(share) > n
        self.shift = 16 - self.paired
        while self.shift > 6 and n >> self.shift < 6 and size >> 17 > n >> self.shift:
            self.shift -= 1
        self.blocks = ((n - 1) >> self.shift) + 1
        self.sources = np.empty(size, np.int32)
        self.offsets = np.empty(size, np.uint16)
        self.weights = np.empty(size if self.weighted else 0)

        cuts = np.searchsorted(indptr, np.arange(PARTS + 1) * size // PARTS)
        # The padding keeps the counters of two threads off one cache line.
        counts = np.zeros((PARTS, self.blocks + 16), np.int64)
        spread(lambda k: self._count(indices[indptr[cuts[k]]:indptr[cuts[k + 1]]], counts[k]),
               PARTS)
        cursors = np.ascontiguousarray(np.cumsum(counts.T).reshape(-1, PARTS).T - counts)
        self.starts = cursors[0, :self.blocks + 1].copy()
        spread(lambda k: self._place(indptr, indices, weights, cuts[k], cuts[k + 1], cursors[k]),
               PARTS)

    def _count(self, const i32[::1] indices, i64[::1] counts):
        cdef Py_ssize_t e
        cdef int shift = self.shift
        with nogil:
            for e in range(indices.shape[0]):
                counts[indices[e] >> shift] += 1

    def _place(self, const i64[::1] indptr, const i32[::1] indices, const double[::1] weights,
               Py_ssize_t first, Py_ssize_t last, i64[::1] cursors):
        cdef Py_ssize_t row, e, slot
        cdef int shift = self.shift
        cdef bint weighted = self.weighted
        cdef i32 column
        cdef i32[::1] sources = self.sources
        cdef u16[::1] offsets = self.offsets
        cdef double[::1] placed = self.weights
        with nogil:
            for row in range(first, last):
                for e in range(indptr[row], indptr[row + 1]):
                    column = indices[e]
                    slot = cursors[column >> shift]
                    cursors[column >> shift] = slot + 1
                    sources[slot] = row
                    offsets[slot] = column & ((1 << shift) - 1)
                    if weighted:
                        placed[slot] = weights[e]

    cdef void add_up_exactly(self, Py_ssize_t block, const double *sent,
                             double *pairs) noexcept nogil:
        cdef const i32 *sources = &self.sources[0]
        cdef const u16 *offsets = &self.offsets[0]
        cdef double term, coarse
        cdef i64 e
        for e in range(self.starts[block], self.starts[block + 1]):
            term = sent[sources[e]]
            if self.weighted:
                term *= self.weights[e]
            coarse = (term + 2.0) - 2.0
            pairs[2 * offsets[e]] += coarse
            pairs[2 * offsets[e] + 1] += term - coarse

    def step(self, Py_ssize_t block, const double[:, ::1] before, double[:, ::1] after,
             double damping, const double[::1] base, double lift, bint exact):
        cdef Py_ssize_t first = block << self.shift << self.paired, start, j
        cdef Py_ssize_t size = min(1 << self.shift << self.paired, self.share.shape[0] - first)
        cdef double[::1] pairs = np.zeros(2 * size) if exact else None
        cdef const double *old = &before[0, first]
        cdef const double *share = &self.share[first]
        cdef const double *added = &base[first]
        cdef double *mass = &after[0, first]
        cdef double *sent = &after[1, first]
        cdef double[2] totals = [0, 0]
        cdef i64 e = self.starts[block], end = self.starts[block + 1]
        cdef const double *weights = &self.weights[0] if self.weighted else NULL
        with nogil:
            memset(mass, 0, size * sizeof(double))
            if exact:
                self.add_up_exactly(block, &before[1, 0], &pairs[0])
                for j in range(size):
                    mass[j] = pairs[2 * j] + pairs[2 * j + 1]
            elif self.paired:
                add_up(&self.sources[0], &self.offsets[0], weights, e, end, <Pair *>&before[1, 0],
                       <Pair *>mass)
            else:
                add_up(&self.sources[0], &self.offsets[0], weights, e, end, <double *>&before[1, 0],
                       mass)
            # Short partial sums keep the rounding of many equal terms from piling up.
            for start from 0 <= start < size by 256:
                blend(min(256, size - start), mass + start, sent + start, old + start,
                      share + start, added + start, damping, lift, totals)
        return totals[0], totals[1]

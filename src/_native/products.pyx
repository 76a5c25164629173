"""Sparse power iteration.

Entries are grouped by blocks of columns and keep their row order. A block's sums stay in cache,
its sources are read in rising order, and no branch marks the end of a row. Within a block, a band
of rows is a tile, in which an entry's row and column fit in 16 bits each. Blocks are independent,
so the result does not depend on how threads share them.
"""

import numpy as np

from libc.math cimport fabs
from libc.string cimport memset

from machine cimport i32, i64, prefetch_once, u32, vectorised
from pairs cimport Pair, added, entry, scaled

cdef enum:
    BITS = 16
    COLUMN = (1 << BITS) - 1
    AHEAD = 256


cdef inline void add(entry *sums, entry *sent, u32 place, double weight) noexcept nogil:
    sums[place & COLUMN] = added(sums[place & COLUMN], scaled(sent[place >> BITS], weight))


cdef inline void add_up(const u32 *places, const double *weights, i64 e, i64 end, entry *sent,
                        entry *sums) noexcept nogil:
    cdef i64 k
    # The processor's own prefetching loses these streams among the scattered sums.
    while e + 16 <= end:
        prefetch_once(places + e + 4 * AHEAD)
        prefetch_once(sent + (places[e + AHEAD] >> BITS))
        prefetch_once(sent + (places[e + AHEAD + 8] >> BITS))
        if weights != NULL:
            prefetch_once(weights + e + AHEAD)
            prefetch_once(weights + e + AHEAD + 8)
            for k in range(16):
                add(sums, sent, places[e + k], weights[e + k])
        else:
            for k in range(16):
                add(sums, sent, places[e + k], 1)
        e += 16
    for k in range(e, end):
        add(sums, sent, places[k], weights[k] if weights != NULL else 1)


cdef void add_up_exactly(const u32 *places, const double *weights, i64 first, i64 end,
                         const double *sent, double *pairs) noexcept nogil:
    cdef double term, coarse
    cdef i64 e
    for e in range(first, end):
        term = sent[places[e] >> BITS] * (weights[e] if weights != NULL else 1)
        coarse = (term + 2.0) - 2.0
        pairs[2 * (places[e] & COLUMN)] += coarse
        pairs[2 * (places[e] & COLUMN) + 1] += term - coarse


cdef vectorised blend(Py_ssize_t size, double *mass, double *sent, const double *old,
                      const double *share, const double *base, double damping, double lift,
                      double holding, double *totals) noexcept nogil:
    """Finish up to 256 entries; add their change and their live mass to `totals`."""
    cdef double changes[256]
    cdef double lives[256]
    cdef Py_ssize_t j, half = 128
    for j in range(size):
        mass[j] = damping * mass[j] + lift * base[j] + holding * old[j]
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
    cdef i64[::1] bands, starts  # the first row of each band, and the first entry of each tile
    cdef u32[::1] places
    cdef double[::1] weights

    def __init__(self, indptr, indices, weights, share, spread):
        cdef Py_ssize_t n = len(indptr) - 1, size = len(indices), parts = min(size >> 16, 8)
        self.share = share
        self.weighted = weights is not None
        self.paired = len(share) > n
        # The sums of a block should fit the cache, unless blocks grow too many to read in order.
        self.shift = BITS - 1 - (self.paired and n < 1 << 19)
        while self.shift > 6 and n >> self.shift < 6 and size >> 15 > n >> self.shift:
            self.shift -= 1
        self.blocks = ((n - 1) >> self.shift) + 1
        self.places = np.zeros(size + AHEAD, np.uint32)
        self.weights = np.empty(size if self.weighted else 0)

        # Further cuts let threads share this set-up, however the entries lie.
        even = indptr.searchsorted([k * size // parts for k in range(parts)]).tolist()
        cuts = sorted({*range(0, n, 1 << BITS), *even, n})
        self.bands, parts = np.array(cuts, np.int64), len(cuts) - 1
        # The padding keeps the counters of two threads off one cache line.
        counts = np.zeros((parts, self.blocks + 16), np.int64)
        spread(lambda k: self._count(indices[indptr[cuts[k]]:indptr[cuts[k + 1]]], counts[k]),
               parts)
        self.starts = starts = counts.T.cumsum() - counts.T.ravel()
        cursors = starts.reshape(-1, parts).T.copy()
        spread(lambda k: self._place(indptr, indices, weights, cuts[k], cuts[k + 1], cursors[k]),
               parts)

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
        cdef u32[::1] places = self.places
        cdef double[::1] placed = self.weights
        with nogil:
            for row in range(first, last):
                for e in range(indptr[row], indptr[row + 1]):
                    column = indices[e]
                    slot = cursors[column >> shift]
                    cursors[column >> shift] = slot + 1
                    places[slot] = (row - first) << BITS | column & ((1 << shift) - 1)
                    if weighted:
                        placed[slot] = weights[e]

    def step(self, Py_ssize_t block, const double[:, ::1] before, double[:, ::1] after,
             double damping, const double[::1] base, double lift, double holding, bint exact):
        cdef Py_ssize_t first = block << self.shift << self.paired, start, j, band
        cdef Py_ssize_t size = min(1 << self.shift << self.paired, self.share.shape[0] - first)
        cdef double[::1] pairs = np.zeros(2 * size) if exact else None
        cdef const double *old = &before[0, first]
        cdef const double *share = &self.share[first]
        cdef double *mass = &after[0, first]
        cdef double *sent = &after[1, first]
        cdef double[2] totals = [0, 0]
        cdef const i64 *starts = &self.starts[block * (self.bands.shape[0] - 1)]
        cdef const u32 *places = &self.places[0]
        cdef const double *sources
        cdef const double *weights = &self.weights[0] if self.weighted else NULL
        with nogil:
            memset(mass, 0, size * sizeof(double))
            for band in range(self.bands.shape[0] - 1):
                sources = &before[1, self.bands[band] << self.paired]
                if exact:
                    add_up_exactly(places, weights, starts[band], starts[band + 1], sources,
                                   &pairs[0])
                elif self.paired:
                    add_up(places, weights, starts[band], starts[band + 1], <Pair *>sources,
                           <Pair *>mass)
                else:
                    add_up(places, weights, starts[band], starts[band + 1], <double *>sources, mass)
            for j in range(size if exact else 0):
                mass[j] = pairs[2 * j] + pairs[2 * j + 1]
            # Short partial sums keep the rounding of many equal terms from piling up.
            for start from 0 <= start < size by 256:
                blend(min(256, size - start), mass + start, sent + start, old + start,
                      share + start, &base[first + start], damping, lift, holding, totals)
        return totals[0], totals[1]

"""Counting and renumbering codes, and counting the pairs in sequences."""

from machine cimport i8, i16, i32, i64, prefetch, u8, u32, u64

ctypedef fused integer:
    i8
    i16
    i32
    i64

ctypedef fused code:
    i32
    i64

ctypedef fused key:
    u32
    u64


def tally(const integer[::1] codes, i64 low, i64[::1] counts):
    cdef Py_ssize_t k
    with nogil:
        for k in range(codes.shape[0]):
            prefetch(&codes[k] + 512)
            counts[codes[k] - low] += 1


def mark(const integer[::1] codes, i64 low, u8[::1] present):
    cdef Py_ssize_t k
    cdef u8 *marks = &present[0]
    with nogil:
        for k in range(codes.shape[0]):
            marks[codes[k] - low] = 1


def recode(const integer[::1] codes, i64 low, const i32[::1] table, i32[::1] out):
    cdef Py_ssize_t k
    with nogil:
        for k in range(codes.shape[0]):
            out[k] = table[codes[k] - low]


def rank_runs(const i64[::1] keys, const i64[::1] order, i32[::1] ranks, i64[::1] starts):
    cdef Py_ssize_t k, size = keys.shape[0]
    cdef i32 count = 0
    with nogil:
        for k in range(size):
            prefetch(&ranks[order[min(k + 64, size - 1)]])
            starts[count] = k
            count += k == 0 or keys[k] != keys[k - 1]
            ranks[order[k]] = count - 1
    return count


# Each kernel below visits the pairs whose first item lies in one stretch of the codes.
cdef struct Stretch:
    Py_ssize_t first, last, sequence, lag
    const i64 *ends


cdef Stretch stretch_of(ends, Py_ssize_t lag, Py_ssize_t first, Py_ssize_t last):
    cdef const i64[::1] view = ends
    return Stretch(first, last, ends.searchsorted(first, "right"), lag, &view[0])


cdef inline bint next_run(Stretch *stretch, Py_ssize_t *start, Py_ssize_t *stop) noexcept nogil:
    """Find the first items of the next sequence; false after the last."""
    if stretch.first >= stretch.last:
        return False
    start[0] = stretch.first
    stop[0] = min(stretch.ends[stretch.sequence] - stretch.lag, stretch.last)
    stretch.first = stretch.ends[stretch.sequence]
    stretch.sequence += 1
    return True


cdef inline void add_pair(i64 *cells, u64 n, u64 source, u64 target) noexcept nogil:
    if source < n and target < n:
        cells[source * n + target] += 1
    else:
        cells[n * n - 1] += 1


def tabulate(const code[::1] codes, ends, Py_ssize_t lag, i64 low, first, last, i64[:, ::1] table):
    cdef Stretch stretch = stretch_of(ends, lag, first, last)
    cdef Py_ssize_t start, stop, t, k
    # The cells of a table that is too large for the cache are fetched ahead, up to here.
    cdef Py_ssize_t fetched = codes.shape[0] - lag - 48 if table.shape[0] > 256 else 0
    cdef u64 n = table.shape[0], least = low
    cdef i64 *cells = &table[0, 0]
    with nogil:
        while next_run(&stretch, &start, &stop):
            while start + 8 <= stop and not fetched:
                prefetch(&codes[start] + 512)
                for k in range(8):
                    add_pair(cells, n, codes[start + k] - least, codes[start + k + lag] - least)
                start += 8
            for t in range(start, stop):
                prefetch(&codes[t] + 512)
                if t < fetched:
                    prefetch(cells + (codes[t + 48] - least) * n + (codes[t + 48 + lag] - least))
                add_pair(cells, n, codes[t] - least, codes[t + lag] - least)


def tabulate_runs(const code[::1] codes, ends, Py_ssize_t lag, i64 low, first, last, i64 n,
                  i64[::1] table):
    cdef Stretch stretch = stretch_of(ends, lag, first, last)
    cdef Py_ssize_t start, stop, t
    cdef i64 cell, oldest = table.shape[0] // n
    with nogil:
        while next_run(&stretch, &start, &stop):
            cell = 0
            for t in range(start, start + lag if start < stop else 0):
                cell = cell * n + (codes[t] - low)
            for t in range(start, stop):
                prefetch(&codes[t] + 512)
                cell = cell * n + (codes[t + lag] - low)
                table[cell] += 1
                cell -= (codes[t] - low) * oldest


def size_buckets(const code[::1] codes, ends, Py_ssize_t lag, i64 low, first, last, int shift,
                 i64[::1] sizes):
    cdef Stretch stretch = stretch_of(ends, lag, first, last)
    cdef Py_ssize_t start, stop, t
    with nogil:
        while next_run(&stretch, &start, &stop):
            for t in range(start, stop):
                prefetch(&codes[t] + 512)
                sizes[(codes[t] - low) >> shift] += 1


def fill_buckets(const code[::1] codes, ends, Py_ssize_t lag, i64 low, first, last, int shift,
                 int bits, i64[::1] cursors, key[::1] keys):
    cdef Stretch stretch = stretch_of(ends, lag, first, last)
    cdef Py_ssize_t start, stop, t
    cdef i64 source, slot, mask = (1LL << shift) - 1
    with nogil:
        while next_run(&stretch, &start, &stop):
            for t in range(start, stop):
                prefetch(&codes[t] + 256)
                source = codes[t] - low
                slot = cursors[source >> shift]
                cursors[source >> shift] = slot + 1
                prefetch(&keys[slot] + 24)
                keys[slot] = (source & mask) << bits | (codes[t + lag] - low)


def write_runs(const key[::1] keys, int bits, i64[::1] ends, i32[::1] columns, double[::1] counts):
    cdef Py_ssize_t k, size = 0, start = 0
    cdef bint fresh
    cdef key mask = (1ULL << bits) - 1
    with nogil:
        for k in range(keys.shape[0]):
            fresh = k > 0 and keys[k] != keys[k - 1]
            size += fresh
            start = k if fresh else start
            columns[size] = keys[k] & mask
            counts[size] = k + 1 - start
            ends[<u64>keys[k] >> bits] = size + 1

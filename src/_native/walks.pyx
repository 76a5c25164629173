"""Walkers on a sparse chain.

A uniform is a 53-bit integer over 2^53, so each transition is chosen by the integers up to some
`limit`. A row is one record of words, and a step reads little else:

    state, length, (top 32 bits of the limit, the next state's record) for each transition,
    and for a long row a guide table with as many buckets as transitions.

The other 21 bits of each limit lie apart and settle ties. A small chain also has a shortcut
table, which gives the next state from the top bits of the uniform wherever they decide it.
`Scanner` takes the same steps with no table.
"""

import numpy as np

from cython cimport view
from libc.math cimport ceil

from machine cimport i32, i64, prefetch, u16, u32, u64

ctypedef fused word:
    u32
    u64

cdef enum:
    LOW_BITS = 21
    SHORT_ROW = 16
    LANES = 32
    TRIAL = 200
    UNDECIDED = 0xFFFF
    MARKED = 8

cdef double UNIT = 9007199254740992.0

# Records are addressed in pairs of words; past this many pairs the words widen to 64 bits.
NARROW_PAIRS = 2**32


cdef class Walker:
    cdef readonly Py_ssize_t lanes
    cdef const i64[::1] indptr
    cdef i64[::1] record
    cdef u32[::1] narrow, low_bits
    cdef u64[::1] wide
    cdef u16[::1] shortcut
    cdef int shortcut_bits
    cdef bint is_wide, has_long_rows

    def __init__(self, indptr, const i32[::1] indices, const double[::1] data, by_stretch):
        cdef Py_ssize_t n = len(indptr) - 1, state
        cdef i64 length, pairs = 0
        self.lanes = LANES
        self.indptr = indptr
        self.record = np.empty(n, np.int64)
        for state in range(n):
            length = self.indptr[state + 1] - self.indptr[state]
            self.record[state] = pairs
            pairs += 1 + length + ((length + 1) // 2 if length > SHORT_ROW else 0)
        self.has_long_rows = pairs > n + data.shape[0]
        self.low_bits = np.empty(data.shape[0], np.uint32)

        # The shortcut pays where it fits in cache and decides most steps.
        self.shortcut_bits = 0
        cdef i64 mean_length = data.shape[0] // n + 1
        while ((n << self.shortcut_bits) <= 1 << 18
               and (1 << self.shortcut_bits) < 128 * mean_length):
            self.shortcut_bits += 1
        if (1 << self.shortcut_bits) < 16 * mean_length:
            self.shortcut_bits = 0
        self.shortcut = np.full(n << self.shortcut_bits if self.shortcut_bits else 0,
                                UNDECIDED, np.uint16)

        self.is_wide = pairs >= NARROW_PAIRS
        if self.is_wide:
            self.wide = np.zeros(2 * pairs, np.uint64)
        else:
            self.narrow = np.zeros(2 * pairs, np.uint32)

        def write(Py_ssize_t first, Py_ssize_t last):
            with nogil:
                if self.is_wide:
                    write_records(self, &self.wide[0], &indices[0], &data[0], first, last)
                else:
                    write_records(self, &self.narrow[0], &indices[0], &data[0], first, last)

        by_stretch(indptr, write)

    def walk(self, i64[::1] current, const double[:, ::view.contiguous] uniforms,
             i64[:, ::view.contiguous] out):
        cdef Py_ssize_t first
        cdef Group group
        group.steps = uniforms.shape[1]
        group.uniform_stride = uniforms.strides[0] // <Py_ssize_t>sizeof(double)
        group.out_stride = out.strides[0] // <Py_ssize_t>sizeof(i64)
        if group.steps == 0:
            return
        with nogil:
            for first from 0 <= first < current.shape[0] by LANES:
                group.size = min(<Py_ssize_t>LANES, current.shape[0] - first)
                group.current = &current[first]
                group.uniforms = &uniforms[first, 0]
                group.out = &out[first, 0]
                if self.is_wide:
                    move(self, &self.wide[0], group)
                else:
                    move(self, &self.narrow[0], group)


cdef struct Group:
    Py_ssize_t size, steps, uniform_stride, out_stride
    i64 *current
    const double *uniforms
    i64 *out


cdef void write_records(Walker walker, word *table, const i32 *indices, const double *data,
                        Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    cdef Py_ssize_t state
    cdef i64 start, length, j, bucket, before, limit, end = walker.low_bits.shape[0]
    cdef int bits = walker.shortcut_bits, rest = 53 - bits
    cdef double total, running
    cdef word *row
    cdef word *guide
    for state in range(first, last):
        start = walker.indptr[state]
        length = walker.indptr[state + 1] - start
        row = table + 2 * walker.record[state]
        row[0] = state
        row[1] = length
        total = running = 0
        for j in range(length):
            total += data[start + j]
            prefetch(&walker.record[indices[min(start + j + 48, end - 1)]])
        before = 0
        for j in range(length):
            running += data[start + j]
            limit = <i64>ceil(running / total * UNIT) - 1
            row[2 + 2 * j] = limit >> LOW_BITS
            row[3 + 2 * j] = walker.record[indices[start + j]]
            walker.low_bits[start + j] = limit & ((1 << LOW_BITS) - 1)
            if bits:
                for bucket in range((before + (1LL << rest) - 1) >> rest, (limit + 1) >> rest):
                    walker.shortcut[(state << bits) + bucket] = indices[start + j]
                before = limit + 1
        if length > SHORT_ROW:
            # guide[b] counts the transitions whose limit lies in a bucket before b.
            guide = row + 2 + 2 * length
            for j in range(length):
                bucket = ((<u64>row[2 + 2 * j] * length) >> 32) + 1
                if bucket < length:
                    guide[bucket] = j + 1
            for j in range(1, length):
                guide[j] = max(guide[j], guide[j - 1])


cdef inline word *follow(Walker walker, word *table, word *row, u64 draw,
                         bint alone) noexcept nogil:
    """The record of the state that `draw` leads to from `row`."""
    cdef u64 top = draw >> LOW_BITS, length = row[1], j = 0, k
    cdef word *entries = row + 2
    if length > SHORT_ROW:
        k = (top * length) >> 32
        prefetch(entries + 2 * k)
        j = entries[2 * length + k]
        j += entries[2 * j] < top
        j += entries[2 * j] < top
        while entries[2 * j] < top:
            j += 1
    elif alone:
        for k in range(length - 1):
            j += entries[2 * k] < top
    else:
        # Halvings wait for one another, but need no branch on the length. No draw passes the last.
        for k in range(3, -1, -1):
            j += <u64>(entries[2 * min(j + (1 << k) - 1, length - 1)] < top) << k
    while (entries[2 * j] == top
           and walker.low_bits[walker.indptr[row[0]] + j] < draw & ((1 << LOW_BITS) - 1)):
        j += 1
    return table + 2 * <u64>entries[2 * j + 1]


cdef inline i64 jump(Walker walker, word *table, const u16 *shortcut, int bits, i64 state,
                     double uniform) noexcept nogil:
    """The next state of a chain that has a shortcut."""
    cdef u64 draw = <i64>(uniform * UNIT)
    cdef i64 following = (shortcut + (draw >> (53 - bits)))[state << bits]
    if following == UNDECIDED:
        return follow(walker, table, table + 2 * walker.record[state], draw, True)[0]
    return following


cdef void walk_group(Walker walker, word *table, Group group) noexcept nogil:
    cdef Py_ssize_t w, t, k, gap = group.uniform_stride
    cdef i64 states[4]
    cdef const double *uniforms
    cdef i64 *out
    cdef int bits = walker.shortcut_bits
    cdef i64 state, guess
    cdef word *rows[LANES]
    cdef word *row
    cdef const u16 *shortcut = &walker.shortcut[0] if bits else NULL
    if bits and group.size == 1:
        state = group.current[0]
        for t in range(group.steps):
            state = jump(walker, table, shortcut, bits, state, group.uniforms[t])
            group.out[t] = state
        group.current[0] = state
    elif bits:
        # Four walkers hide the latency of the table, and their states fit in registers.
        for w from 0 <= w <= group.size - 4 by 4:
            uniforms, out = group.uniforms + w * gap, group.out + w * group.out_stride
            for k in range(4):
                states[k] = group.current[w + k]
            for t in range(group.steps):
                for k in range(4):
                    states[k] = jump(walker, table, shortcut, bits, states[k],
                                     uniforms[k * gap + t])
                    out[k * group.out_stride + t] = states[k]
            for k in range(4):
                group.current[w + k] = states[k]
        for w in range(group.size - group.size % 4, group.size):
            walk_group(walker, table, Group(1, group.steps, 0, 0, group.current + w,
                                            group.uniforms + w * gap,
                                            group.out + w * group.out_stride))
    else:
        # A state is written down a round after it is reached, when its record is in cache.
        for w in range(group.size):
            rows[w] = table + 2 * walker.record[group.current[w]]
        for t in range(group.steps):
            for w in range(group.size if walker.has_long_rows else 0):
                row = rows[w]
                guess = <i64>(group.uniforms[w * gap + t] * row[1])
                prefetch(row + 2 + 2 * row[1] + guess)
                prefetch(row + 2 + 2 * guess)
            for w in range(group.size):
                if t:
                    group.out[w * group.out_stride + t - 1] = rows[w][0]
                row = follow(walker, table, rows[w], <i64>(group.uniforms[w * gap + t] * UNIT),
                             group.size == 1)
                prefetch(row)
                prefetch(<char *>row + 64)
                prefetch(<char *>row + 88)
                if group.size == 1 and walker.has_long_rows:
                    # A lone walker has bandwidth to spare, and nothing to do while it waits.
                    for k in range(128, 384, 64):
                        prefetch(<char *>row + k)
                rows[w] = row
        for w in range(group.size):
            group.current[w] = group.out[w * group.out_stride + group.steps - 1] = rows[w][0]


cdef Py_ssize_t rejoin(Walker walker, word *table, i64 state, const double *uniforms, i64 *path,
                       Py_ssize_t steps, bint overwrite) noexcept nogil:
    """Walk from `state` until the walk meets `path`; return the steps before that."""
    cdef word *row = table + 2 * walker.record[state]
    cdef Py_ssize_t t
    for t in range(steps):
        row = follow(walker, table, row, <i64>(uniforms[t] * UNIT), True)
        if <i64>row[0] == path[t]:
            return t
        if overwrite:
            path[t] = row[0]
    return steps


cdef void move(Walker walker, word *table, Group group) noexcept nogil:
    """Move a group, and a lone walker as several where that is possible.

    One path is a chain of dependent loads. But in many chains, walks that share their uniforms
    soon meet and then stay together. If a trial shows that, the path is cut into stretches that
    are walked side by side from a guess, and the head of each is then walked again.
    """
    # Stretches of a multiple of 12 steps keep the guess in phase in the common periods.
    cdef Py_ssize_t stretch = group.steps // (12 * (LANES + 1)) * 12, done = stretch, w
    cdef Py_ssize_t trial = max(<Py_ssize_t>TRIAL, stretch // 8)
    cdef i64 guesses[LANES]
    cdef Group part = group
    if group.size > 1 or stretch < 2 * TRIAL:
        walk_group(walker, table, group)
        return
    part.steps = stretch
    walk_group(walker, table, part)
    if rejoin(walker, table, group.out[stretch - 1], group.uniforms, group.out, trial,
              False) < trial:
        for w in range(LANES):
            guesses[w] = group.current[0]
        walk_group(walker, table, Group(LANES, stretch, stretch, stretch, &guesses[0],
                                        group.uniforms + stretch, group.out + stretch))
        while done <= LANES * stretch:
            rejoin(walker, table, group.out[done - 1], group.uniforms + done, group.out + done,
                   stretch, True)
            done += stretch
        group.current[0] = group.out[done - 1]
    if done < group.steps:
        walk_group(walker, table, Group(1, group.steps - done, 0, 0, group.current,
                                        group.uniforms + done, group.out + done))


cdef class Scanner:
    """It keeps the running sum of every MARKED-th entry of the rows that a call has met."""

    cdef readonly Py_ssize_t lanes
    cdef const i64[::1] indptr
    cdef const i32[::1] indices
    cdef const double[::1] data

    def __init__(self, indptr, indices, data):
        self.lanes, self.indptr, self.indices, self.data = 512, indptr, indices, data

    def walk(self, i64[::1] current, const double[:, :] uniforms, i64[:, :] out):
        cdef Py_ssize_t n = self.indptr.shape[0] - 1, w, t
        cdef double[::1] totals = np.zeros(n), space = np.empty(self.data.shape[0] // MARKED + n)
        cdef const double *row
        cdef double *marks
        cdef i64 state, start, length, j
        cdef bint is_full = self.indices is None
        with nogil:
            for w in range(current.shape[0]):
                state = current[w]
                for t in range(uniforms.shape[1]):
                    start = self.indptr[state]
                    length, row = self.indptr[state + 1] - start, &self.data[start]
                    marks = &space[start // MARKED + state]
                    if totals[state] == 0:
                        totals[state] = mark(row, length, marks)
                    j = scan(row, length, marks, totals[state], uniforms[w, t])
                    state = j if is_full else self.indices[start + j]
                    out[w, t] = state
                current[w] = state


cdef inline double mark(const double *row, i64 length, double *marks) noexcept nogil:
    """Note the sum before every MARKED-th entry, and return that of all."""
    cdef double running = 0
    cdef i64 first, j
    for first from 0 <= first < length by MARKED:
        marks[first // MARKED] = running
        for j in range(first, min(first + MARKED, length)):
            running += row[j]
    return running


cdef inline i64 scan(const double *row, i64 length, const double *marks, double total,
                     double uniform) noexcept nogil:
    cdef i64 count = (length - 1) // MARKED + 1, low = 0, half, j, place
    while count > 1:
        half = count >> 1
        low += half * (marks[low + half] / total <= uniform)
        count -= half
    cdef double running = marks[low]
    place = low * MARKED
    for j in range(place, min(place + MARKED, length) - 1):
        running += row[j]
        place += running / total <= uniform
    return place

"""Reachability, strongly connected components and periods, all without recursion."""

import numpy as np

from libc.string cimport memmove

from machine cimport i32, i64, poll, prefetch, u8

cdef enum:
    UNSEEN = -1
    # Sweeps tried for the first component before it is left to the depth-first search.
    SWEEPS = 12
    # The bits of a mark. The last is passed back along the links that a sweep follows.
    SEEN = 1
    FOLLOWED = 2
    RETURNS = 4

cdef struct Graph:
    Py_ssize_t n
    const i64 *indptr
    const i32 *indices


cdef inline Graph graph_of(const i64[::1] indptr, const i32[::1] indices) noexcept nogil:
    cdef Graph graph
    graph.n = indptr.shape[0] - 1
    graph.indptr = &indptr[0]
    graph.indices = &indices[0] if indices.shape[0] else NULL
    return graph


cdef Py_ssize_t sweep(Graph graph, u8 *seen, i32 *queue, Py_ssize_t size) except -1 nogil:
    """Follow the queued states' links in the order of the rows, which memory serves much faster,
    for as long as many states wait. Then queue those that still do, and return their number."""
    cdef Py_ssize_t state, e, followed = graph.n
    cdef double since = 0
    cdef u8 met
    for state in range(graph.n):
        seen[state] |= FOLLOWED * (seen[state] & SEEN)
    for e in range(size):
        seen[queue[e]] = SEEN
    while followed > graph.n // 8:
        followed = 0
        for state in range(graph.n):
            if seen[state] == SEEN:
                poll(&since, 30)
                followed, met = followed + 1, 0
                for e in range(graph.indptr[state], graph.indptr[state + 1]):
                    met |= seen[graph.indices[e]]
                    seen[graph.indices[e]] |= SEEN
                seen[state] |= FOLLOWED | met & RETURNS
    size = 0
    for state in range(graph.n):
        queue[size] = state
        size += seen[state] == SEEN
        seen[state] &= ~FOLLOWED
    return size


cdef int flood(Graph graph, u8 *seen, i32 *queue, Py_ssize_t size) except -1 nogil:
    """Mark all that the queued states reach, and say whether those are a fair share of all.

    `queue` has room for all states and one more.
    """
    cdef Py_ssize_t head = 0, e
    cdef bint swept = False
    cdef i32 state, target
    cdef double since = 0
    # With long rows, every state is seen long before most of them are read.
    cdef bint sparse = graph.indptr[graph.n] < 24 * graph.n
    while head < size < graph.n:
        if sparse and not swept and size - head > graph.n // 8 + 1000:
            memmove(queue, queue + head, (size - head) * sizeof(i32))
            head, size, swept = 0, sweep(graph, seen, queue, size - head), True
            continue
        if head + 48 < size:
            prefetch(graph.indptr + queue[head + 48])
            prefetch(graph.indices + graph.indptr[queue[head + 24]])
            prefetch(graph.indices + graph.indptr[queue[head + 24] + 1] - 1)
        state = queue[head]
        head += 1
        poll(&since, 30)
        for e in range(graph.indptr[state], graph.indptr[state + 1]):
            target = graph.indices[e]
            queue[size] = target
            size += not seen[target]
            seen[target] |= SEEN
    return swept or size > graph.n // 16


def reach(const i64[::1] indptr, const i32[::1] indices, seeds, blocked):
    cdef Graph graph = graph_of(indptr, indices)
    starts = np.flatnonzero(seeds)
    cdef Py_ssize_t size = len(starts)
    order, marks = np.empty(graph.n + 1, np.int32), seeds | blocked
    order[:size] = starts
    cdef i32[::1] queue = order
    cdef u8[::1] seen = marks.view(np.uint8)
    with nogil:
        flood(graph, &seen[0], &queue[0], size)
    return seeds | (marks & ~blocked)


def ball(const i64[::1] indptr, const i32[::1] indices, i32 centre, Py_ssize_t radius,
         Py_ssize_t most):
    states, starts = np.empty(most + 1, np.int32), np.empty(min(radius, most) + 2, np.int64)
    cdef i32[::1] queue = states
    cdef i64[::1] ends = starts
    cdef u8[::1] seen = np.zeros(indptr.shape[0], np.uint8)
    cdef Py_ssize_t head = 0, size = 1, depth = 0, rim, e
    queue[0], seen[centre], ends[0], ends[1] = centre, 1, 0, 1
    with nogil:
        while depth < radius and head < size <= most:
            rim = size
            while head < rim:
                e = indptr[queue[head]]
                while e < indptr[queue[head] + 1] and size <= most:
                    queue[size] = indices[e]
                    size += not seen[indices[e]]
                    seen[indices[e]] = 1
                    e += 1
                head += 1
            depth += size > rim
            ends[depth + 1] = size
    return states[:size], starts[:depth + 2]


cdef inline u8 links_to(Graph graph, Py_ssize_t state, const u8 *bits) noexcept nogil:
    """Short stretches of a row are read whole, which costs less than to mispredict a way out."""
    cdef i64 first = graph.indptr[state], end = graph.indptr[state + 1], e
    cdef i32 hits = 0
    while first < end and not hits & 1:
        for e in range(first, min(first + 16, end)):
            hits |= bits[graph.indices[e] >> 3] >> (graph.indices[e] & 7)
        first += 16
    return hits & 1


cdef int peel(Graph graph, i32 *component, u8 *mark, i32 *queue) except -1 nogil:
    """Try to find the component of a state with a long row, and number it 0.

    Most large graphs have one giant component. A breadth-first search forward, then sweeps that
    mark whatever links to a marked state, find it with cache misses that overlap.
    """
    cdef Py_ssize_t state, pivot = 0, size, kept, k, _
    cdef u8 *found = mark + graph.n  # a bit for each state
    cdef u8 hit
    cdef double since = 0
    cdef Py_ssize_t stride = graph.n // 4096 | 1
    for state from 0 <= state < graph.n by stride:
        if (graph.indptr[state + 1] - graph.indptr[state]
                > graph.indptr[pivot + 1] - graph.indptr[pivot]):
            pivot = state
    mark[pivot] = SEEN | RETURNS
    queue[0] = pivot
    if not flood(graph, mark, queue, 1):
        return 0
    size = 0
    for state in range(graph.n):
        queue[size] = state
        size += mark[state] == SEEN
        found[state >> 3] |= (mark[state] > SEEN) << (state & 7)
    for _ in range(SWEEPS):
        poll(&since, 30 * size)
        kept = 0
        for k in range(size):
            state = queue[k]
            prefetch(graph.indices + graph.indptr[queue[min(k + 64, size - 1)]])
            hit = links_to(graph, state, found)
            found[state >> 3] |= hit << (state & 7)
            queue[kept] = state
            kept += 1 - hit
        if kept == size or kept == 0:
            for state in range(graph.n):
                if found[state >> 3] >> (state & 7) & 1:
                    component[state] = 0
            break
        size = kept
        for k in range(size // 2):
            queue[k], queue[size - 1 - k] = queue[size - 1 - k], queue[k]
    return 0


cdef struct Visit:
    i64 edge
    i32 state
    i32 low


cdef int tarjan(Graph graph, i32 *component, i32 *rank, i32 *stack, Visit *path) except -1 nogil:
    """Number the remaining components from 1, and give the next number.

    A finished state's rank exceeds every other.
    """
    cdef i32 finished = graph.n, count = 1, height = 0, root, state, target, low
    cdef Py_ssize_t depth
    cdef i64 e, end
    cdef double since = 0
    for state in range(graph.n):
        rank[state] = UNSEEN if component[state] == UNSEEN else finished
    for root in range(graph.n):
        if rank[root] != UNSEEN:
            continue
        depth = -1
        target = root
        while True:
            if target != UNSEEN:
                poll(&since, 30)
                depth += 1
                path[depth] = Visit(graph.indptr[target], target, height)
                rank[target] = height
                stack[height] = target
                height += 1
            state, low, e = path[depth].state, path[depth].low, path[depth].edge
            end = graph.indptr[state + 1]
            while e < end and rank[graph.indices[e]] != UNSEEN:
                low = min(low, rank[graph.indices[e]])
                e += 1
            if e < end:
                path[depth].edge, path[depth].low = e + 1, low
                target = graph.indices[e]
                continue
            if low == rank[state]:
                while height > low:
                    height -= 1
                    component[stack[height]] = count
                    rank[stack[height]] = finished
                count += 1
            if depth == 0:
                break
            depth -= 1
            path[depth].low = min(path[depth].low, low)
            target = UNSEEN
    return count


def components(const i64[::1] indptr, const i32[::1] indices):
    cdef Graph graph = graph_of(indptr, indices)
    cdef Py_ssize_t n = graph.n, state, e
    cdef i32 count = 0, found
    result = np.empty(n, np.int32)
    cdef i32[::1] component = result
    # One allocation: the path, then ranks, the stack and the marks.
    cdef i32[::1] space = np.zeros(7 * n + 2, np.int32)
    cdef i32 *rank = &space[4 * n]
    cdef i32 *stack = &space[5 * n + 1]
    with nogil:
        component[:] = UNSEEN
        peel(graph, &component[0], <u8 *>&space[6 * n + 2], stack)
        found = tarjan(graph, &component[0], rank, stack, <Visit *>&space[0])
        for state in range(found):
            rank[state] = UNSEEN
        for state in range(n):
            if rank[component[state]] == UNSEEN:
                rank[component[state]] = count
                count += 1
            component[state] = rank[component[state]]
    closed = np.empty(count, np.bool_)
    cdef u8[::1] is_closed = closed
    with nogil:
        is_closed[:] = 1
        for state in range(n if count > 1 else 0):
            if is_closed[component[state]]:
                for e in range(indptr[state], indptr[state + 1]):
                    if component[indices[e]] != component[state]:
                        is_closed[component[state]] = 0
    return result, closed


def downstream_first(const i64[::1] indptr, const i32[::1] indices):
    cdef Graph graph = graph_of(indptr, indices)
    result = np.full(graph.n, UNSEEN, np.int32)
    cdef i32[::1] component = result, space = np.empty(6 * graph.n, np.int32)
    with nogil:
        tarjan(graph, &component[0], &space[4 * graph.n], &space[5 * graph.n], <Visit *>&space[0])
    result -= 1
    return result


def periods(const i64[::1] indptr, const i32[::1] indices, const i32[::1] component,
            Py_ssize_t count):
    cdef Py_ssize_t n = component.shape[0], root, head, size, e
    cdef i32 state, target, group, opened = 0, period, lag
    cdef double since = 0
    result, depths = np.zeros(count, np.int64), np.full(n, UNSEEN, np.int32)
    cdef i64[::1] found = result
    cdef i32[::1] depth = depths, queue = np.empty(n, np.int32)
    with nogil:
        for root in range(n):
            group = component[root]
            if group < opened:
                continue
            opened += 1
            queue[0], depth[root] = root, 0
            head, size, period = 0, 1, 0
            while head < size and period != 1:
                if head + 16 < size:
                    prefetch(&indptr[queue[head + 16]])
                    prefetch(&indices[indptr[queue[head + 8]]])
                state = queue[head]
                head += 1
                poll(&since, 30)
                for e in range(indptr[state], indptr[state + 1]):
                    target = indices[e]
                    if count > 1 and component[target] != group:
                        continue
                    if depth[target] == UNSEEN:
                        depth[target] = depth[state] + 1
                        queue[size] = target
                        size += 1
                    else:
                        lag = depth[state] + 1 - depth[target]
                        while lag:
                            period, lag = lag, period % lag
            found[group] = period
    return result, depths

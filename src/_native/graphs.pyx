"""Reachability, strongly connected components and periods, all without recursion."""

import numpy as np

from libc.string cimport memset

from machine cimport i32, i64, memory_of, poll, prefetch, u8, u32

cdef enum:
    UNSEEN = -1
    # Sweeps tried for the first component before it is left to the depth-first search.
    SWEEPS = 12
    # What is known of a component before it has its final number.
    CLOSED = -1
    OPEN = -2

# A state's tag in the depth-first search: 0, then its height on the stack, then the complement of
# its component's number. Only the last kind has this bit.
cdef u32 FINISHED = 1U << 31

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


cdef struct Search:
    Graph graph
    u8 *seen
    # The queue has room for all states and one more. Those from `head` on wait to be followed.
    i32 *queue
    Py_ssize_t head, size


cdef bint widen(Search *search, bint to_the_end) except -1 nogil:
    """Search breadth first, and say whether it has stopped where sweeps would be quicker."""
    cdef Graph graph = search.graph
    cdef u8 *seen = search.seen
    cdef i32 *queue = search.queue
    cdef Py_ssize_t head = search.head, size = search.size, most = graph.n, e
    cdef i32 state, target
    cdef double since = 0
    # With long rows, every state is seen long before most of them are read.
    if not to_the_end and graph.indptr[graph.n] < 24 * graph.n:
        most = graph.n // 8 + 1000
    while head < size < graph.n and size - head <= most:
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
            seen[target] = 1
    search.head, search.size = head, size
    return head < size < graph.n


cdef int finish(Search *search) except -1:
    """End a search that has grown wide. For as long as many states wait, their links are followed
    in the order of the rows, which memory serves much faster."""
    cdef Graph graph = search.graph
    cdef Py_ssize_t state, e, size = 0, count = graph.n
    cdef u8 *seen = search.seen
    cdef u8[::1] followed = np.array(<u8[:graph.n]>seen)
    cdef double since = 0
    with nogil:
        for e in range(search.head, search.size):
            followed[search.queue[e]] = 0
        while count > graph.n // 8:
            count = 0
            for state in range(graph.n):
                if seen[state] > followed[state]:
                    poll(&since, 30)
                    followed[state], count = 1, count + 1
                    for e in range(graph.indptr[state], graph.indptr[state + 1]):
                        seen[graph.indices[e]] = 1
        for state in range(graph.n):
            search.queue[size] = state
            size += seen[state] > followed[state]
        search.head, search.size = 0, size
        widen(search, True)
    return 0


def reach(const i64[::1] indptr, const i32[::1] indices, seeds, blocked):
    cdef Graph graph = graph_of(indptr, indices)
    starts = np.flatnonzero(seeds)
    order, marks = np.empty(graph.n + 1, np.int32), seeds | blocked
    order[:len(starts)] = starts
    cdef u8[::1] seen = marks.view(np.uint8)
    cdef Search search = Search(graph, &seen[0], <i32 *>memory_of(order), 0, len(starts))
    cdef bint wide
    with nogil:
        wide = widen(&search, False)
    if wide:
        finish(&search)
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


cdef Py_ssize_t gather(Graph graph, u8 *found, i32 *queue, Py_ssize_t size) except -1 nogil:
    """Mark each queued state that links to a marked one, and queue the rest in reverse."""
    cdef Py_ssize_t k, kept = 0
    cdef i32 state
    cdef u8 hit
    cdef double since = 0
    poll(&since, 30 * size)
    for k in range(size):
        state = queue[k]
        prefetch(graph.indices + graph.indptr[queue[min(k + 64, size - 1)]])
        hit = links_to(graph, state, found)
        found[state >> 3] |= hit << (state & 7)
        queue[kept] = state
        kept += 1 - hit
    for k in range(kept // 2):
        queue[k], queue[kept - 1 - k] = queue[kept - 1 - k], queue[k]
    return kept


cdef int both_ways(Search *search, u8 *found, i32 *queue, spread) except -1:
    """Finish the search, and meanwhile make the first two sweeps, over all states."""
    def job(backward):
        cdef Py_ssize_t state, n = search.graph.n
        if not backward:
            return finish(search)
        with nogil:
            for state in range(n):
                queue[state] = state
            gather(search.graph, found, queue, gather(search.graph, found, queue, n))

    spread(job, 2)
    return 0


cdef Py_ssize_t pivot_of(Graph graph) noexcept nogil:
    """Of the states that a sample of links lead to, the one with the longest row."""
    cdef Py_ssize_t e, state, pivot = 0, longest = 0, stride = graph.indptr[graph.n] // 256 | 1
    for e from 0 <= e < graph.indptr[graph.n] by stride:
        state = graph.indices[e]
        if graph.indptr[state + 1] - graph.indptr[state] > longest:
            pivot, longest = state, graph.indptr[state + 1] - graph.indptr[state]
    return pivot


cdef int peel(Graph graph, u32 *tags, i32 *fates, u8 *seen, i32 *queue, spread) except -1 nogil:
    """Try to find the component of a busy state, and give the number found: 0 or 1.

    Most large graphs have one giant component. A breadth-first search forward, and sweeps that
    mark whatever links to a marked state, find it with cache misses that overlap.
    """
    cdef Py_ssize_t state, pivot = pivot_of(graph), size = 0, kept, _
    cdef u8 *found = seen + graph.n  # a bit for each state
    cdef Search search = Search(graph, seen, queue, 0, 1)
    seen[pivot], found[pivot >> 3], queue[0] = 1, 1 << (pivot & 7), pivot
    if widen(&search, False):
        with gil:
            both_ways(&search, found, <i32 *>tags, spread)
    elif search.size <= graph.n // 16:
        return 0
    for state in range(graph.n):
        queue[size] = state
        size += seen[state] & ~(found[state >> 3] >> (state & 7))
    for _ in range(SWEEPS):
        kept = gather(graph, found, queue, size)
        if kept == size or kept == 0:
            for state in range(graph.n):
                tags[state] = -(seen[state] & found[state >> 3] >> (state & 7))
            fates[0] = OPEN if kept else CLOSED
            return 1
        size = kept
    memset(tags, 0, graph.n * sizeof(u32))
    return 0


cdef struct Visit:
    i32 state
    u32 left  # links still to follow
    u32 low, met  # the least of the tags met, and their union


cdef int tarjan(Graph graph, i32 count, u32 *tags, i32 *fates, i32 *stack,
                Visit *path) except -1 nogil:
    """Number the remaining components from `count`, downstream first, and give the next number."""
    cdef Py_ssize_t root, state, depth = 0
    cdef u32 height = 0, low = 0, met = 0, tag
    cdef i64 e, end = 0
    cdef double since = 0
    for root in range(graph.n):
        if tags[root]:
            continue
        state, e = root, -1
        while True:
            if e < 0:
                poll(&since, 30)
                stack[height] = state
                height += 1
                tags[state] = low = height
                e, end, met = graph.indptr[state], graph.indptr[state + 1], 0
            while e < end and tags[graph.indices[e]]:
                tag = tags[graph.indices[e]]
                e, low, met = e + 1, min(low, tag), met | tag
            if e < end:
                path[depth] = Visit(state, end - e - 1, low, met)
                state, e, depth = graph.indices[e], -1, depth + 1
                continue
            if low == tags[state]:
                while height >= low:
                    height -= 1
                    tags[stack[height]] = ~count
                fates[count] = OPEN if met & FINISHED else CLOSED
                count, met = count + 1, FINISHED
            if depth == 0:
                break
            depth -= 1
            state, low, met = path[depth].state, min(low, path[depth].low), met | path[depth].met
            end = graph.indptr[state + 1]
            e = end - path[depth].left
    return count


def components(const i64[::1] indptr, const i32[::1] indices, spread):
    cdef Graph graph = graph_of(indptr, indices)
    cdef Py_ssize_t n = graph.n, state
    cdef i32 count = 0, found
    # Only the pages in use cost anything, of the path, the fates, the stack and the marks.
    result, space = np.zeros(n, np.int32), np.empty(7 * n + 2, np.int32)
    cdef i32 *component = <i32 *>memory_of(result)
    cdef Visit *path = <Visit *>memory_of(space)
    cdef i32 *fates = <i32 *>(path + n)
    cdef u8 *marks = <u8 *>(fates + 2 * n + 1)
    with nogil:
        memset(marks, 0, n + n // 8 + 1)
        found = peel(graph, <u32 *>component, fates, marks, fates + n, spread)
        found = tarjan(graph, found, <u32 *>component, fates, fates + n, path)
    closed = np.empty(found, np.bool_)
    cdef u8 *is_closed = <u8 *>memory_of(closed)
    with nogil:
        for state in range(n):
            found = ~component[state]
            if fates[found] < 0:
                is_closed[count] = fates[found] == CLOSED
                fates[found] = count
                count += 1
            component[state] = fates[found]
    return result, closed


def downstream_first(const i64[::1] indptr, const i32[::1] indices):
    cdef Graph graph = graph_of(indptr, indices)
    cdef Py_ssize_t n = graph.n
    result = np.zeros(n, np.int32)
    cdef i32[::1] tags = result, space = np.empty(6 * n, np.int32)
    with nogil:
        tarjan(graph, 0, <u32 *>&tags[0], &space[4 * n], &space[5 * n], <Visit *>&space[0])
    return np.invert(result, out=result)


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

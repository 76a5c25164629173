"""An order of elimination that keeps fill low, and the fronts that follow from it.

The order is approximate minimum degree (Amestoy, Davis and Duff). An eliminated state becomes an
element, which stands for the clique of its neighbours. States with the same neighbours merge.
"""

import numpy as np

from machine cimport i32, i64, poll, u8, u32

cdef enum:
    NONE = -1

cdef struct Node:
    i64 start      # its list in the pool: a state's elements, then its states; an element's states
    i64 mark       # of an element: 0 once absorbed, else a stamp plus its weight outside the clique
    i32 length
    i32 elements
    i32 weight     # the states merged into it: negated within the clique, 0 once it is gone
    i32 degree
    i32 following  # in the list of its degree, or of its hash
    i32 previous   # in the list of its degree, or else its hash
    i32 parent     # what it was merged or absorbed into
    i32 pivots     # of an element: the states that it eliminated

cdef struct Graph:
    Node *nodes
    i32 *pool
    i32 *by_degree
    i32 *by_hash
    i64 used, stamp, work
    i32 n, left, least
    u32 hash_mask


cdef inline void link(Graph *graph, i32 i, i32 degree) noexcept nogil:
    cdef Node *node = graph.nodes + i
    node.degree, node.previous, node.following = degree, NONE, graph.by_degree[degree]
    if node.following != NONE:
        graph.nodes[node.following].previous = i
    graph.by_degree[degree] = i
    graph.least = min(graph.least, degree)


cdef inline void unlink(Graph *graph, Node *node) noexcept nogil:
    if node.following != NONE:
        graph.nodes[node.following].previous = node.previous
    if node.previous != NONE:
        graph.nodes[node.previous].following = node.following
    else:
        graph.by_degree[node.degree] = node.following


cdef inline i32 enlist(Graph *graph, i64 start, i64 end) noexcept nogil:
    """Append the listed states that are not yet in the clique; return their weight."""
    cdef i64 k
    cdef i32 weight = 0
    cdef Node *node
    for k in range(start, end):
        node = graph.nodes + graph.pool[k]
        if node.weight > 0:
            weight += node.weight
            node.weight = -node.weight
            unlink(graph, node)
            graph.pool[graph.used] = graph.pool[k]
            graph.used += 1
    return weight


cdef void form_element(Graph *graph, i32 p) noexcept nogil:
    cdef Node *pivot = graph.nodes + p
    cdef Node *element
    cdef i64 start = graph.used, k
    unlink(graph, pivot)
    pivot.pivots, pivot.weight = pivot.weight, 0
    pivot.degree = enlist(graph, pivot.start + pivot.elements, pivot.start + pivot.length)
    for k in range(pivot.start, pivot.start + pivot.elements):
        element = graph.nodes + graph.pool[k]
        if element.mark:
            pivot.degree += enlist(graph, element.start, element.start + element.length)
            element.mark, element.parent = 0, p
    pivot.start, pivot.length = start, graph.used - start


cdef void prune_lists(Graph *graph, i32 p) noexcept nogil:
    """Bound each clique member's degree outside the clique, and drop what the element covers."""
    cdef Node *nodes = graph.nodes
    cdef Node *pivot = nodes + p
    cdef Node *node
    cdef Node *other
    cdef i32 *entries
    cdef i64 k, stamp = graph.stamp, degree
    cdef i32 j, kept, kept_elements
    cdef u32 digest
    for k in range(pivot.start, pivot.start + pivot.length):
        node = nodes + graph.pool[k]
        entries = graph.pool + node.start
        for j in range(node.elements):
            other = nodes + entries[j]
            if other.mark:
                other.mark = node.weight + (
                    other.mark if other.mark >= stamp else other.degree + stamp)
    for k in range(pivot.start, pivot.start + pivot.length):
        node = nodes + graph.pool[k]
        entries = graph.pool + node.start
        graph.work += node.length
        degree = digest = kept = 0
        for j in range(node.elements):
            other = nodes + entries[j]
            if other.mark > stamp:
                degree += other.mark - stamp
                digest += entries[j]
                entries[kept] = entries[j]
                kept += 1
            elif other.mark:
                other.mark, other.parent = 0, p
        kept_elements = kept
        for j in range(node.elements, node.length):
            other = nodes + entries[j]
            if other.weight > 0:
                degree += other.weight
                digest += entries[j]
                entries[kept] = entries[j]
                kept += 1
        if kept == 0:
            pivot.pivots -= node.weight
            pivot.degree += node.weight
            node.weight, node.parent = 0, p
            continue
        # The list lost the pivot or one of its elements, so there is room for the new element.
        entries[kept] = entries[kept_elements]
        entries[kept_elements] = p
        node.elements, node.length = kept_elements + 1, kept + 1
        node.degree = min(<i64>node.degree, degree)
        node.previous = digest & graph.hash_mask
        node.following = graph.by_hash[node.previous]
        graph.by_hash[node.previous] = graph.pool[k]
    graph.stamp += graph.n + 1


cdef void merge_twins(Graph *graph, i32 p, i64 *seen) noexcept nogil:
    cdef Node *nodes = graph.nodes
    cdef Node *node
    cdef Node *other
    cdef i32 *slot
    cdef i64 k, e
    cdef i32 i
    for k in range(nodes[p].start, nodes[p].start + nodes[p].length):
        if nodes[graph.pool[k]].weight == 0:
            continue
        slot = graph.by_hash + nodes[graph.pool[k]].previous
        i, slot[0] = slot[0], NONE
        while i != NONE and nodes[i].following != NONE:
            node = nodes + i
            graph.stamp += 1
            for e in range(node.start, node.start + node.length):
                seen[graph.pool[e]] = graph.stamp
            slot = &node.following
            while slot[0] != NONE:
                other = nodes + slot[0]
                e = other.start
                graph.work += 1
                if other.length == node.length:
                    while e < other.start + other.length and seen[graph.pool[e]] == graph.stamp:
                        e += 1
                if e == other.start + other.length:
                    node.weight += other.weight
                    other.weight, other.parent = 0, i
                    slot[0] = other.following
                else:
                    slot = &other.following
            i = node.following


cdef void relink(Graph *graph, i32 p) noexcept nogil:
    cdef Node *pivot = graph.nodes + p
    cdef Node *node
    cdef i64 k
    graph.left -= pivot.pivots
    graph.used = pivot.start
    for k in range(pivot.start, pivot.start + pivot.length):
        node = graph.nodes + graph.pool[k]
        if node.weight:
            node.weight = -node.weight
            link(graph, graph.pool[k],
                 min(<i64>node.degree + pivot.degree, <i64>graph.left) - node.weight)
            graph.pool[graph.used] = graph.pool[k]
            graph.used += 1
    pivot.length = graph.used - pivot.start


def minimum_degree(const i64[::1] indptr, indices, const u8[::1] held, double most_flops,
                   double most_work):
    cdef Py_ssize_t n = held.shape[0], count = 0, i, e
    cdef i64[::1] memory = np.empty(n * (sizeof(Node) // 8), np.int64), seen = np.zeros(n, np.int64)
    cdef i32[::1] lists = np.full(2 * n + 1, NONE, np.int32), elements = np.empty(n, np.int32)
    pool = np.empty(2 * len(indices) + 2 * n, np.int32)
    pool[:len(indices)] = indices
    cdef i32[::1] room = pool
    cdef Graph graph = Graph(<Node *>&memory[0], &room[0], &lists[0], &lists[n + 1], len(indices),
                             2, 0, n, 0, 0, (1 << (int(n).bit_length() - 1)) - 1)
    cdef Node *node
    cdef double flops = 0, since = 0, polled = 0
    cdef i32 p, degree
    with nogil:
        for i in range(n):
            graph.nodes[i] = Node(indptr[i], 1, indptr[i + 1] - indptr[i], 0, not held[i], 0,
                                  NONE, NONE, NONE, 0)
            if not held[i]:
                degree = 0
                for e in range(indptr[i], indptr[i + 1]):
                    degree += not held[graph.pool[e]]
                link(&graph, i, degree)
                graph.left += 1
        while graph.left and flops <= most_flops and graph.work <= most_work:
            while graph.by_degree[graph.least] == NONE:
                graph.least += 1
            if graph.used + graph.left > room.shape[0]:
                with gil:
                    room = pool = np.concatenate([pool, np.empty_like(pool)])
                    graph.pool = &room[0]
            elements[count] = p = graph.by_degree[graph.least]
            count += 1
            form_element(&graph, p)
            prune_lists(&graph, p)
            merge_twins(&graph, p, &seen[0])
            relink(&graph, p)
            poll(&since, 30 + 4 * (graph.work - polled))
            node, polled = graph.nodes + p, graph.work
            flops += node.pivots * (node.pivots / 3.0 + node.degree) * (node.pivots + node.degree)
    if flops > most_flops or graph.work > most_work:
        return None
    return arrange(graph.nodes, n, elements[:count])


cdef arrange(Node *nodes, Py_ssize_t n, const i32[::1] elements):
    """Merge elements into their parents where that costs little, and put children first."""
    cdef Py_ssize_t k, count = elements.shape[0], placed = 0
    cdef i32 i, e, j
    cdef Node *node
    cdef Node *parent
    cdef double size, alone
    order, is_bound = np.empty(n, np.int32), np.zeros(n + 1, np.bool_)
    cdef i32[::1] states = order, subtree = np.zeros(n, np.int32)
    cdef u8[::1] bounds = is_bound
    with nogil:
        for k in range(count):
            subtree[elements[k]] = nodes[elements[k]].pivots
        for k in range(count):
            e = elements[k]
            node = nodes + e
            if node.parent != NONE:
                parent = nodes + node.parent
                subtree[node.parent] += subtree[e]
                size, alone = parent.pivots + parent.degree + node.pivots, node.pivots + node.degree
                # Arithmetic on zeros, against the handing over of a block.
                if (node.pivots * (size * size - alone * alone)
                        < 6.0 * node.degree * node.degree + 250):
                    parent.pivots += node.pivots
                    node.pivots = 0
        # From here on, `start` is where a front's next child goes and `mark` its next pivot.
        for k in reversed(range(count)):
            e = elements[k]
            node = nodes + e
            if node.parent != NONE and nodes[node.parent].pivots == 0:
                node.parent = nodes[node.parent].parent
            if node.pivots == 0:
                continue
            if node.parent == NONE:
                node.start = placed
                placed += subtree[e]
            else:
                node.start = nodes[node.parent].start
                nodes[node.parent].start += subtree[e]
            node.mark = node.start + subtree[e] - node.pivots
            bounds[node.mark] = 1
        bounds[placed] = 1
        for i in range(n):
            e = i
            while nodes[e].pivots == 0 and nodes[e].parent != NONE:
                e = nodes[e].parent
            j = i
            while j != e:
                nodes[j].parent, j = e, nodes[j].parent
            if nodes[e].pivots:
                states[nodes[e].mark] = i
                nodes[e].mark += 1
            else:
                states[placed] = i
                placed += 1
    return order, np.flatnonzero(is_bound)


def borders(const i64[::1] indptr, const i32[::1] indices, const i32[::1] order,
            const i64[::1] bounds, i64 most_cells):
    cdef Py_ssize_t n = order.shape[0], fronts = bounds.shape[0] - 1, g, k, e, size = 0, split
    cdef i64 cells = 0, count
    cdef double since = 0
    cdef i32 child, target, nearest
    result = np.zeros(fronts + 1, np.int64), np.full(fronts, NONE, np.int32)
    cdef i64[::1] ends = result[0]
    cdef i32[::1] parents = result[1], rank = np.empty(n, np.int32)
    cdef i32[:, ::1] space = np.full((4, n), NONE, np.int32)
    cdef i32[::1] owner = space[0], seen = space[1], eldest = space[2], sibling = space[3]
    pool = np.empty(indices.shape[0] + 2 * n, np.int32)
    cdef i32[::1] border = pool
    with nogil:
        for k in range(n):
            rank[order[k]] = k
        for g in range(fronts):
            for k in range(bounds[g], bounds[g + 1]):
                owner[k] = g
        for g in range(fronts):
            if size + n + 1 > border.shape[0]:
                with gil:
                    border = pool = np.concatenate([pool, np.empty_like(pool)])
            child = eldest[g]
            while child != NONE:
                for e in range(ends[child], ends[child + 1]):
                    border[size] = target = border[e]
                    size += (target >= bounds[g + 1]) & (seen[target] != g)
                    seen[target] = g
                child = sibling[child]
            for k in range(bounds[g], bounds[g + 1]):
                for e in range(indptr[order[k]], indptr[order[k] + 1]):
                    border[size] = target = rank[indices[e]]
                    size += (target >= bounds[g + 1]) & (seen[target] != g)
                    seen[target] = g
            ends[g + 1] = size
            count = bounds[g + 1] - bounds[g]
            cells += count * (count + 2 * (size - ends[g]))
            poll(&since, 30 * count + size - ends[g])
            if cells > most_cells:
                break
            nearest = n - 1
            for e in range(ends[g], size):
                nearest = min(nearest, border[e])
            if size > ends[g]:
                parents[g] = owner[nearest]
                sibling[g], eldest[parents[g]] = eldest[parents[g]], g
                split = ends[g]
                for e in range(ends[g], size):
                    if border[e] < bounds[parents[g] + 1]:
                        border[split], border[e] = border[e], border[split]
                        split += 1
    return None if cells > most_cells else (result[0], pool[:size], result[1])

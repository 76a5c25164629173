"""Reachability, strongly connected components and periods, all without recursion."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from markovcore._kernels.arrays import Indices, Ints, Mask, Spread, entries_of, offsets, sources


def _layers(indptr: Ints, indices: Indices, rim: list[int], seen: Mask) -> Iterator[list[int]]:
    """`rim`, and then the unseen states at each further distance from it, which become seen."""
    ends, targets, marks = indptr.data, indices.data, seen.data
    while rim:
        yield rim
        if len(rim) > 50:
            ahead = indices[entries_of(indptr, np.asarray(rim))[1]]
            ahead = np.sort(ahead[~seen[ahead]])
            seen[ahead] = True
            rim = ahead[np.diff(ahead, prepend=-1) > 0].tolist()
            continue
        states, rim = rim, []
        for state in states:
            for target in targets[ends[state] : ends[state + 1]]:
                if not marks[target]:
                    marks[target] = True
                    rim.append(target)


def reach(indptr: Ints, indices: Indices, seeds: Mask, blocked: Mask) -> Mask:
    """The seeds, and all that they reach without entering a blocked state."""
    seen = seeds | blocked
    for _ in _layers(indptr, indices, np.flatnonzero(seeds).tolist(), seen):
        pass
    return seeds | (seen & ~blocked)


def ball(
    indptr: Ints, indices: Indices, centre: int, radius: int, most: int
) -> tuple[Indices, Ints]:
    """Up to `most` + 1 states within `radius` steps of `centre`, by distance and otherwise in any
    order, and where each distance starts and the last ends."""
    seen, states, starts = np.zeros(len(indptr) - 1, np.bool_), list[int](), [0]
    seen[centre] = True
    for layer in islice(_layers(indptr, indices, [centre], seen), radius + 1):
        states += layer[: most + 1 - len(states)]
        starts.append(len(states))
        if len(states) > most:
            break
    return np.array(states, np.int32), np.array(starts, np.int64)


def downstream_first(indptr: Ints, indices: Indices) -> Indices:
    """Each state's component (Tarjan), numbered so that no link leads to a later one."""
    ends, targets = indptr.data, indices.data
    n = len(ends) - 1
    rank, number, count = [-1] * n, [0] * n, 0
    stack: list[int] = []
    for root in range(n):
        if rank[root] >= 0:
            continue
        rank[root] = 0
        stack.append(root)
        path, lows = [(root, iter(targets[ends[root] : ends[root + 1]]))], [0]
        while path:
            state, links = path[-1]
            for target in links:
                if rank[target] < 0:
                    rank[target] = len(stack)
                    lows.append(len(stack))
                    stack.append(target)
                    path.append((target, iter(targets[ends[target] : ends[target + 1]])))
                    break
                if rank[target] < lows[-1]:
                    lows[-1] = rank[target]
            else:
                path.pop()
                low = lows.pop()
                if low < rank[state]:
                    lows[-1] = min(lows[-1], low)
                    continue
                for member in stack[low:]:
                    rank[member], number[member] = n, count
                del stack[low:]
                count += 1
    return np.array(number, np.int32)


def components(indptr: Ints, indices: Indices, spread: Spread) -> tuple[Indices, Mask]:
    """Each state's component, numbered by first state, and which ones are closed."""
    n, rows = len(indptr) - 1, sources(indptr)
    giant = np.zeros(n, np.bool_)
    if len(indices) > 5000:
        # Most large graphs have one giant component, which two searches find a level at a time.
        giant[np.diff(indptr).argmax()] = True
        forward = reach(indptr, indices, giant, giant)
        back = np.sort(indices.astype(np.int64) << 32 | rows).astype(np.int32)
        giant = reach(offsets(indices, n), back, giant, ~forward)
    place, inner = np.cumsum(~giant, dtype=np.int32) - 1, ~giant[rows] & ~giant[indices]
    number = np.full(n, -1, np.int32)
    ends = offsets(place[rows[inner]], n - int(giant.sum()))
    number[~giant] = downstream_first(ends, place[indices[inner]])
    number += giant.any()
    firsts = np.unique(number, return_index=True)[1]
    component = np.argsort(np.argsort(firsts))[number]
    origin = component[rows]
    closed = np.ones(len(firsts), np.bool_)
    closed[origin[origin != component[indices]]] = False
    return component.astype(np.int32), closed


def periods(indptr: Ints, indices: Indices, component: Indices, count: int) -> tuple[Ints, Indices]:
    """Each component's period (0 if it has no cycle), and each state's depth in its component.

    Depths count from a component's first state. They are complete where the period exceeds 1.
    """
    n, rows = len(component), sources(indptr)
    if count > 1:
        inner = component[rows] == component[indices]
        rows, indices = rows[inner], indices[inner]
        indptr = offsets(rows, n)
    # Components are numbered by first state, so that is where the greatest number so far rises.
    seen = np.diff(np.maximum.accumulate(component), prepend=-1) > 0
    layers = list(_layers(indptr, indices, np.flatnonzero(seen).tolist(), seen))
    depths = np.empty(n, np.int32)
    depths[list(chain.from_iterable(layers))] = sources(np.cumsum([0, *map(len, layers)]))
    lags, filled = depths[rows] + 1 - depths[indices], indptr[1:] > indptr[:-1]
    found = np.zeros(count, np.int64)
    np.gcd.at(found, component[filled], np.gcd.reduceat(lags, indptr[:-1][filled]))
    return found, depths

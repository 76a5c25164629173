"""An order of elimination that keeps fill low, and the fronts that follow from it.

Both take the pattern of a symmetric matrix without its diagonal.
"""

from heapq import heapify, heappop, heappush

import numpy as np

from markovcore._kernels.arrays import Indices, Ints, Mask, entries_of


def minimum_degree(
    indptr: Ints,
    indices: Indices,
    held: Mask,
    most_flops: float,
    most_work: float,
) -> tuple[Indices, Ints] | None:
    """The states in order, and the bounds of the fronts among them, or None if over budget.

    States that are `held` come last and are in no front.
    The twins break ties differently, and count their own work in their own way.
    """
    ends, targets, absent = indptr.data, indices.data, set(np.flatnonzero(held).tolist())
    near = {
        state: set(targets[ends[state] : ends[state + 1]]) - absent
        for state in np.flatnonzero(~held).tolist()
    }
    heap = [(len(others), state) for state, others in near.items()]
    heapify(heap)
    order: list[int] = []
    bounds, flops, work = [0], 0.0, 0.0
    while heap:
        degree, pivot = heappop(heap)
        if pivot not in near or degree != len(near[pivot]):
            continue
        clique = near.pop(pivot)
        clique.add(pivot)
        front = {pivot, *(state for state in clique - {pivot} if near[state] <= clique)}
        for state in front - {pivot}:
            del near[state]
        clique -= front
        for state in clique:
            others = near[state]
            others -= front
            others |= clique
            others.remove(state)
            heappush(heap, (len(others), state))
        order += front
        bounds.append(len(order))
        flops += len(front) * (len(front) / 3 + len(clique)) * (len(front) + len(clique))
        work += len(clique) ** 2 / 4
        if flops > most_flops or work > most_work:
            return None
    return np.array([*order, *absent], np.int32), np.array(bounds, np.int64)


def borders(
    indptr: Ints, indices: Indices, order: Indices, bounds: Ints, most_cells: int
) -> tuple[Ints, Indices, Indices] | None:
    """Offsets and lists of the later states that each front touches, and each front's parent.

    States are named by their place in `order`. A list starts with the parent's pivots, and -1 is
    no parent. The result is None if the factors would have more than `most_cells` entries.
    """
    rank, fronts = np.argsort(order), len(bounds) - 1
    inherited: dict[int, list[Ints]] = {}
    lists, parents, cells = [rank[:0]], np.full(fronts, -1, np.int32), 0
    for g in range(fronts):
        own = rank[indices[entries_of(indptr, order[bounds[g] : bounds[g + 1]])[1]]]
        touched = np.unique(np.concatenate([own, *inherited.pop(g, ())]))
        lists.append(border := touched[touched >= bounds[g + 1]])
        count = int(bounds[g + 1] - bounds[g])
        if (cells := cells + count * (count + 2 * len(border))) > most_cells:
            return None
        if len(border):
            parents[g] = bounds.searchsorted(border[0], "right") - 1
            inherited.setdefault(int(parents[g]), []).append(border)
    return (
        np.cumsum([len(border) for border in lists]),
        np.concatenate(lists).astype(np.int32),
        parents,
    )

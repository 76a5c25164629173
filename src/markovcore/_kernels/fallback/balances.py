"""Flows between states: detailed balance, relaxation and aggregation."""

from bisect import bisect_left
from math import frexp, sumprod
from typing import Any

import numpy as np

from markovcore._kernels.arrays import (
    Floats,
    Indices,
    Ints,
    Links,
    Mask,
    Rows,
    entries_of,
    offsets,
    sources,
    sums_at,
)
from markovcore._kernels.fallback.rows import locate


def potential(indptr: Ints, indices: Indices, rates: Floats) -> tuple[Floats, Ints, int] | None:
    """Masses that balance the edges of a breadth-first forest of tidy rows, and its depth.

    A mass is a mantissa and a power of two. The result is None if such an edge has no way back.
    """
    ends, targets, values = indptr.data, indices.data, rates.data
    masses = np.zeros(len(ends) - 1), np.zeros(len(ends) - 1, np.int64)
    mantissas: Any = masses[0].data
    exponents, deepest, left = masses[1].data, 0, len(ends) - 1
    for root in range(left):
        if mantissas[root]:
            continue
        mantissas[root], rim, depth = 0.5, [root], -1
        while rim:
            states, rim, depth, left = rim, [], depth + 1, left - len(rim)
            if left == 0:
                break
            if len(states) > 50:
                if (reached := _spread(indptr, indices, rates, np.array(states), *masses)) is None:
                    return None
                states, rim = [], reached.tolist()
            for state in states:
                for e in range(ends[state], ends[state + 1]):
                    if mantissas[target := targets[e]]:
                        continue
                    back = bisect_left(targets, state, ends[target], ends[target + 1])
                    if back == ends[target + 1] or targets[back] != state:
                        return None
                    (there, up), (here, down) = frexp(values[e]), frexp(values[back])
                    mantissas[target], shift = frexp(mantissas[state] * there / here)
                    exponents[target] = exponents[state] + up - down + shift
                    rim.append(target)
        deepest = max(deepest, depth)
    return *masses, deepest


def _spread(
    indptr: Ints, indices: Indices, rates: Floats, rim: Ints, mantissas: Floats, exponents: Ints
) -> Indices | None:
    """One wide layer of `potential` at once. The states it reaches come in the same order."""
    owners, entries = entries_of(indptr, rim)
    fresh = np.flatnonzero(mantissas[indices[entries]] == 0)
    fresh = fresh[np.sort(np.unique(indices[entries[fresh]], return_index=True)[1])]
    states, entries = rim[owners[fresh]], entries[fresh]
    targets = indices[entries]
    if ((back := locate(indptr, indices, targets.astype(np.int64), states)) < 0).any():
        return None
    (there, up), (here, down) = np.frexp(rates[entries]), np.frexp(rates[back])
    mantissas[targets], shifts = np.frexp(mantissas[states] * there / here)
    exponents[targets] = exponents[states] + up - down + shifts
    return targets


def is_balanced(
    indptr: Ints,
    indices: Indices,
    rates: Floats,
    mantissas: Floats,
    exponents: Ints,
    tolerance: float,
) -> bool:
    """Whether the flows each way along every edge agree, to a relative tolerance."""
    rows = sources(indptr)
    back = locate(indptr, indices, indices.astype(np.int64), rows)
    if (back < 0).any():
        return False
    flows, powers = np.frexp(rates)
    flows *= mantissas[rows]
    scales = powers + exponents[rows]
    there = np.ldexp(flows, np.clip(scales - scales[back], -8, 8).astype(np.int32))
    return bool((abs(there - flows[back]) <= tolerance * flows[back]).all())


def pair(rows: Rows, columns: Rows) -> Links:
    """A tidy matrix and its transpose on the union of their patterns, without the diagonal."""
    keys = [sources(indptr) << 32 | indices for indptr, indices, _ in (rows, columns)]
    union, slots = np.unique(np.concatenate(keys), return_inverse=True)
    forward, backward = np.zeros((2, len(union)))
    forward[slots[: len(keys[0])]], backward[slots[len(keys[0]) :]] = rows[2], columns[2]
    off = union >> 32 != union & 0xFFFFFFFF
    union = union[off]
    return (
        offsets(union >> 32, len(rows[0]) - 1),
        union.astype(np.int32),
        forward[off],
        backward[off],
    )


def relax(
    indptr: Ints, origins: Indices, rates: Floats, leaving: Floats, mass: Floats, holding: float
) -> None:
    """One Gauss-Seidel sweep: each state's mass becomes its inflow over its rate of `leaving`.

    It stops a share `holding` of the way short, unless it was over four times too large. It falls
    by a factor of 1e60 at most, so that the caller can rescale before it underflows.
    Row j lists the rates into j, and is not empty.
    """
    ends, froms, values, now = indptr.data, origins.data, rates.data, mass.tolist()
    shares = (1 / leaving).tolist()
    for state, old in enumerate(now):
        row = slice(ends[state], ends[state + 1])
        fresh = sumprod(map(now.__getitem__, froms[row]), values[row]) * shares[state]
        now[state] = fresh + holding * (old - fresh) if old < 4 * fresh else max(fresh, 1e-60 * old)
    mass[:] = now


def downstream(
    indptr: Ints, origins: Indices, flows: Floats, group: Indices, groups: int
) -> Indices:
    """A rank for each group: after that of its strongest inflow, but for one in each circle.

    Row j lists the flows into j. Of equal ones the first counts.
    """
    rows, columns = group[sources(indptr)], group[origins]
    feeders = np.arange(groups)
    found = _strongest(rows, flows, (rows != columns) & (flows > 0))
    feeders[rows[found]] = columns[found]
    feeder, order = feeders.tolist(), dict[int, None]()
    for member in range(groups):
        way: dict[int, None] = {}
        while member not in order and member not in way:
            way[member], member = None, feeder[member]
        order |= dict.fromkeys(reversed(way))
    return np.argsort(list(order)).astype(np.int32)


def _strongest(rows: Ints | Indices, values: Floats, allowed: Mask) -> Ints:
    """The place of the greatest allowed value of each row that has one."""
    places = np.flatnonzero(allowed)
    places = places[np.lexsort((-values[places], rows[places]))]
    return places[np.diff(rows[places], prepend=-1) > 0]


def coarsen(
    origins: Indices,
    rates: Floats,
    mass: Floats,
    slots: Indices,
    coarse_origins: Indices,
    groups: int,
) -> tuple[Floats, Floats]:
    """The flows between groups, in the `slots` that `contract` gave, and each group's outflow."""
    flows = sums_at(slots, mass[origins] * rates, len(coarse_origins) + 1)[:-1]
    return flows, sums_at(coarse_origins, flows, groups)


def match(indptr: Ints, indices: Indices, ties: Floats, needs: Floats) -> tuple[Indices, int]:
    """The group of each state, and the number of groups.

    In order, each free state pairs with the free neighbour whose tie is the greatest share of
    their two needs, among ties that meet one of the needs. A state left over joins the pair to
    which it has the strongest tie, if that meets its own need.
    """
    ends, others, strengths, need = indptr.data, indices.data, ties.data, needs.tolist()
    paired, count = [-1] * len(need), 0
    for state in range(len(need)):
        best, top = -1, 0.0
        for e in range(ends[state], ends[state + 1] if paired[state] < 0 else 0):
            other = others[e]
            if paired[other] < 0 and strengths[e] >= min(need[state], need[other]):
                score = strengths[e] / (need[state] + need[other])
                if score > top:
                    best, top = other, score
        if best >= 0:
            paired[state] = paired[best] = count
            count += 1
    group, rows = np.array(paired, np.int32), sources(indptr)
    theirs = group[indices]
    fair = (group[rows] < 0) & (theirs >= 0) & (ties >= needs[rows]) & (ties > 0)
    strongest = _strongest(rows, ties, fair)
    group[rows[strongest]] = theirs[strongest]
    alone = np.flatnonzero(group < 0)
    group[alone] = count + np.arange(len(alone))
    return group, count + len(alone)


def contract(
    indptr: Ints, indices: Indices, data: Floats, group: Indices, by_group: Ints, groups: int
) -> tuple[Ints, Indices, Floats, Indices]:
    """The sums between groups, and the slot of each entry among them; `by_group` sorts `group`.

    An entry within a group gets the slot past the last. Rows come in any order.
    """
    rows, columns = group[sources(indptr)].astype(np.int64), group[indices]
    between = rows != columns
    keys, found = np.unique((rows << 32 | columns)[between], return_inverse=True)
    slots = np.full(len(indices), len(keys), np.int32)
    slots[between] = found
    return offsets(keys >> 32, groups), keys.astype(np.int32), sums_at(found, data[between]), slots

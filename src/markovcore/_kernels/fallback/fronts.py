"""Multifrontal elimination without subtraction (Grassmann, Taksar and Heyman).

The matrix is M = diag(row sums + exits) - rates. Eliminating a state reroutes what enters it to
where it leads, and its pivot is the sum of what leaves it, so the diagonal is never read.
"""

from collections.abc import Callable, Iterator

import numpy as np

from markovcore._kernels.arrays import Floats, Indices, Ints, Links, Mask, Plan, entries_of
from markovcore._kernels.pivots import (
    Kind,
    Numbers,
    as_kind,
    as_powers,
    eliminate,
    sweep_down,
    sweep_up,
    widely,
)

type Blocked = Callable[[Floats, Floats, Floats, Floats, Mask], None]


def eliminate_block(upper: Floats, lower: Floats, pivots: Floats, roots: Mask) -> None:
    """Eliminate the p rows of `upper`, whose column p is the exit, in place.

    Later columns, and the rows of `lower`, are carried along without counting toward a pivot.
    """
    eliminate(upper, lower, len(upper) + 1, pivots, roots)


def faint_columns(values: Floats, paces: Floats, share: float) -> list[int]:
    """The columns in which a flow, a value times its row's pace, is not above `share` of their top.

    A top counts as 1 or more and a flow as 1 or less. Paces are scaled down to 1 or less.
    """
    with np.errstate(all="ignore"):
        flows = values * (paces / paces.max(initial=1))[:, None]
        clear = flows.min(axis=0, initial=1) > share * values.max(axis=0, initial=1)
    return np.flatnonzero(~clear).tolist()


class Factors:
    """M, eliminated by a plan, with a `wide` exponent or in float64.

    `pivots` has one for each state, or is None if wide. `roots` counts the states that nothing
    leaves when their turn comes; they get the pivot 1. Large float64 fronts go to
    `blocked(upper, lower, rest, pivots, roots)`. If the plan is one front of all states in their
    own order, `links` may be the full array.
    """

    pivots: Floats | None
    roots: int

    def __init__(
        self, links: Links | Floats, exits: Floats, plan: Plan, wide: bool, blocked: Blocked
    ) -> None:
        self._problem, self._plan, self._blocked = (links, exits), plan, blocked
        self._kind: Kind = np.longdouble if wide else np.float64
        self._run(self._factor)
        self.pivots = None if wide else self._pivots[np.argsort(plan[0])]
        self.roots = int(self._is_root.sum())

    def _run[T](self, task: Callable[[Kind], T]) -> T:
        if self._kind is not np.float64:
            return widely(task, self._kind)
        with np.errstate(all="ignore"):
            return task(np.float64)

    def _factor(self, kind: Kind) -> None:
        (links, exits), order, parents = self._problem, self._plan[0], self._plan[4]
        self._kind, n = kind, len(order)
        self._pivots, self._is_root = as_kind(kind, np.zeros(n)), np.zeros(n, np.bool_)
        self._blocks: list[tuple[Numbers, Numbers]] = []
        rests: dict[int, list[tuple[Indices, Numbers]]] = {}
        rank, local = np.argsort(order), np.zeros(n, np.int64)
        for g, (own, border) in enumerate(self._fronts()):
            p, size = own.stop - own.start, own.stop - own.start + len(border)
            local[own], local[border] = np.arange(p), np.arange(p, size)
            front = np.zeros((size, size + 1))
            if isinstance(links, tuple):
                indptr, indices, forward, backward = links
                rows, slots = entries_of(indptr, order[own])
                later = rank[indices[slots]] >= own.start
                rows, slots = rows[later], slots[later]
                columns = local[rank[indices[slots]]]
                front[columns, rows] = backward[slots] * (columns >= p)
                front[rows, columns] = forward[slots]
            else:
                front[:, :-1] = links
            front[:p, size] = exits[order[own]]
            front = as_kind(kind, front)
            for states, rest in rests.pop(g, ()):
                front[local[states, None], np.append(local[states], size)] += rest
            upper, lower, rest = front[:p].copy(), front[p:, :p].copy(), front[p:, p:]
            if p > 32 and kind is np.float64:
                self._blocked(upper, lower, rest, self._pivots[own], self._is_root[own])
            else:
                eliminate(upper, lower, size + 1, self._pivots[own], self._is_root[own])
                rest += lower @ upper[:, p:]
            self._blocks.append((upper, lower))
            rests.setdefault(int(parents[g]), []).append((border, rest))

    def _fronts(self) -> Iterator[tuple[slice, Indices]]:
        _, bounds, ends, borders, parents = self._plan
        for g in range(len(parents)):
            yield slice(int(bounds[g]), int(bounds[g + 1])), borders[ends[g] : ends[g + 1]]

    def solve(self, given: Floats | None, left: bool) -> tuple[Floats, Ints | None]:
        """x with x M = given, or M x = given, as values and (if wide) their powers of two.

        Nothing in `given` is negative. From the left, None gives the balance that is 1 at roots.
        """
        return self._run(lambda kind: self._solve(kind, given, left))

    def _solve(self, kind: Kind, given: Floats | None, left: bool) -> tuple[Floats, Ints | None]:
        if kind is not self._kind:
            self._factor(kind)
        order = self._plan[0]
        x = as_kind(kind, self._is_root.astype(float) if given is None else given[order])
        fronts = list(zip(self._fronts(), self._blocks, strict=True))
        for (own, border), (upper, lower) in fronts:
            sweep_down(part := x[own], upper, self._pivots[own], left)
            x[border] += part @ upper[:, len(part) : -1] if left else lower @ part
        for (own, border), (upper, lower) in reversed(fronts):
            part = x[own]
            part += x[border] @ lower if left else upper[:, len(part) : -1] @ x[border]
            sweep_up(part, upper, self._pivots[own], left)
        x = x[np.argsort(order)]
        return (x, None) if kind is np.float64 else as_powers(x)

    def solve_block(self, given: Floats) -> Floats:
        """x with M x = given, for several columns at once, in float64."""
        return self.solve(given, False)[0]

"""Multifrontal elimination without subtraction (Grassmann, Taksar and Heyman).

The matrix is M = diag(row sums + exits) - rates. Eliminating a state reroutes what enters it to
where it leads, and its pivot is the sum of what leaves it, so the diagonal is never read.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from math import log2
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from markovcore._kernels.arrays import Floats, Indices, Ints, Links, Mask, Plan, entries_of

# Floats, or Decimals where the exponent must be wide.
Numbers: TypeAlias = NDArray[Any]
Blocked: TypeAlias = Callable[[Floats, Floats, Floats, Floats, Mask], None]


def _eliminate(upper: Numbers, lower: Numbers, summed: int, pivots: Numbers, roots: Mask) -> None:
    count = len(upper)
    for k in range(count):
        row = upper[k, k + 1 :]
        total = row[: summed - k - 1].sum()
        roots[k] = total == 0
        pivots[k] = total or 1
        row /= pivots[k]
        for block, width in (upper[k + 1 :], len(row)), (lower, count - k - 1):
            rows = np.flatnonzero(block[:, k]) if block.dtype == object else slice(None)
            block[rows, k + 1 :] += block[rows, k, None] * row[:width]


def eliminate_block(upper: Floats, lower: Floats, pivots: Floats, roots: Mask) -> None:
    """Eliminate the p rows of `upper`, whose column p is the exit, in place.

    Later columns, and the rows of `lower`, are carried along without counting toward a pivot.
    """
    _eliminate(upper, lower, len(upper) + 1, pivots, roots)


class Factors:
    """M, eliminated by a plan, with a `wide` exponent or in float64.

    `pivots` (None if wide) and `roots` are in the order of elimination. A root is a state that
    nothing leaves when its turn comes; it gets the pivot 1. Large float64 fronts go to
    `blocked(upper, lower, rest, pivots, roots)`.
    """

    pivots: Floats | None
    roots: Mask

    def __init__(
        self, links: Links, exits: Floats, plan: Plan, wide: bool, blocked: Blocked
    ) -> None:
        indptr, indices, forward, backward = links
        self._plan, self._wide = plan, wide
        order, parents = plan[0], plan[4]
        n = len(order)
        self._pivots = self._numbers(np.zeros(n))
        self.pivots, self.roots = None if wide else self._pivots, np.zeros(n, np.bool_)
        self._blocks: list[tuple[Numbers, Numbers]] = []
        self._rests: dict[int, list[tuple[Indices, Numbers]]] = {}
        rank, local = np.argsort(order), np.zeros(n, np.int64)
        with self._arithmetic(), np.errstate(all="ignore"):
            for g, (own, border) in enumerate(self._fronts()):
                p, size = own.stop - own.start, own.stop - own.start + len(border)
                local[own], local[border] = np.arange(p), np.arange(p, size)
                rows, slots = entries_of(indptr, order[own])
                later = rank[indices[slots]] >= own.start
                rows, slots = rows[later], slots[later]
                columns = local[rank[indices[slots]]]
                front = np.zeros((size, size + 1))
                front[columns, rows] = backward[slots] * (columns >= p)
                front[rows, columns] = forward[slots]
                front[:p, size] = exits[order[own]]
                front = self._numbers(front)
                for states, rest in self._rests.pop(g, ()):
                    front[local[states, None], np.append(local[states], size)] += rest
                upper, lower, rest = front[:p].copy(), front[p:, :p].copy(), front[p:, p:]
                if p > 32 and not wide:
                    blocked(upper, lower, rest, self._pivots[own], self.roots[own])
                else:
                    _eliminate(upper, lower, size + 1, self._pivots[own], self.roots[own])
                    rest += lower @ upper[:, p:]
                self._blocks.append((upper, lower))
                self._rests.setdefault(int(parents[g]), []).append((border, rest))

    def _fronts(self) -> Iterator[tuple[slice, Indices]]:
        _, bounds, ends, borders, parents = self._plan
        for g in range(len(parents)):
            yield slice(int(bounds[g]), int(bounds[g + 1])), borders[ends[g] : ends[g + 1]]

    def _numbers(self, values: Floats) -> Numbers:
        return np.asarray(np.frompyfunc(Decimal, 1, 1)(values)) if self._wide else values

    @staticmethod
    def _arithmetic() -> AbstractContextManager[Context]:
        return localcontext(Context(19, Emin=MIN_EMIN, Emax=MAX_EMAX))

    def leftovers(self) -> tuple[Indices, Indices, Floats]:
        """The rates that float64 elimination adds among the states that the plan leaves."""
        order = self._plan[0]
        parts = [(order[:0], order[:0], np.zeros(0))]
        for border, rest in self._rests.get(-1, ()):
            rows, columns = np.nonzero(~np.eye(len(border), dtype=np.bool_))
            parts.append((order[border[rows]], order[border[columns]], rest[rows, columns]))
        sources, targets, values = map(np.concatenate, zip(*parts, strict=True))
        return sources, targets, values

    def solve(self, given: Floats, left: bool) -> tuple[Floats, Ints | None]:
        """x with x M = given, or M x = given, as values and (if wide) their powers of two.

        Nothing in `given` is negative. From the left, if it is zero except at roots and at the
        states that the plan leaves, x extends it to a balance of all eliminated states.
        """
        order = self._plan[0]
        x = self._numbers(given[order])
        fronts = list(zip(self._fronts(), self._blocks, strict=True))
        with self._arithmetic(), np.errstate(all="ignore"):
            for (own, border), (upper, lower) in fronts:
                part, pivots = x[own], self._pivots[own]
                for k in range(len(part)):
                    part[k] += (upper[:k, k] if left else upper[k, :k]) @ part[:k]
                    part[k] /= 1 if left else pivots[k]
                x[border] += part @ upper[:, len(part) : -1] if left else lower @ part
            for (own, border), (upper, lower) in reversed(fronts):
                part, pivots = x[own], self._pivots[own]
                p = len(part)
                part += x[border] @ lower if left else upper[:, p:-1] @ x[border]
                for k in reversed(range(p)):
                    part[k] += (upper[k + 1 :, k] if left else upper[k, k + 1 : p]) @ part[k + 1 :]
                    part[k] /= pivots[k] if left else 1
            x = x[np.argsort(order)]
            if not self._wide:
                return x, None
            powers = [int((value.adjusted() + 1) * log2(10)) if value else -(2**50) for value in x]
            values = [value and value / Decimal(2) ** k for value, k in zip(x, powers, strict=True)]
        return np.array(values, np.float64), np.array(powers, np.int64)

    def solve_block(self, given: Floats) -> Floats:
        """x with M x = given, for several columns at once, in float64."""
        return self.solve(given, False)[0]

"""Repeated multiplication of a row vector by a sparse matrix."""

from functools import partial
from math import cos, pi, sqrt

import numpy as np

from markovcore._core.sparse import Sparse
from markovcore._core.threads import by_chunk, spread
from markovcore._kernels import expect, kernels
from markovcore._kernels.arrays import Floats


class Operator:
    """The matrix with each row times its `share`, laid out for power iteration.

    If the matrix is `level`, its values are taken to be 1 and are never read. With each share
    given twice, it moves two interleaved vectors for little more than the cost of one.
    """

    def __init__(self, matrix: Sparse, share: Floats, level: bool = False) -> None:
        self.share = share
        self.work = work = matrix.size + 2 * len(share)
        expect(20 * work)
        self.product = kernels.products.Product(
            matrix.indptr,
            matrix.indices,
            None if level else matrix.data,
            share,
            partial(spread, work=work),
        )

    @staticmethod
    def of(matrix: Sparse) -> Operator:
        """The operator of a matrix as it stands."""
        if matrix.size and matrix.survey().level:
            return Operator(matrix, matrix.data.take(matrix.indptr[:-1], mode="clip"), level=True)
        return Operator(matrix, np.ones(matrix.n))


class Iterate:
    """A vector on its way through an operator. `mass` is overwritten by later steps."""

    def __init__(self, operator: Operator, mass: Floats) -> None:
        self._operator = operator
        self._now, self._next = np.empty((2, 2, len(mass)))
        self.restart(mass)

    @property
    def mass(self) -> Floats:
        """The current vector."""
        mass: Floats = self._now[0]
        return mass

    def restart(self, mass: Floats) -> None:
        """Go on from another vector."""
        now, share = self._now, self._operator.share

        def job(first: int, last: int) -> None:
            now[0, first:last] = mass[first:last]
            np.multiply(mass[first:last], share[first:last], out=now[1, first:last])

        by_chunk(job, len(mass), 2)

    def step(
        self,
        damping: float = 1,
        base: Floats | None = None,
        lift: float = 0,
        exact: bool = False,
        holding: float = 0,
    ) -> tuple[float, float]:
        """Move to `damping * (mass @ matrix) + lift * base`, less a share `holding` of the way.

        Returns the L1 length of the whole way, and the new mass on states with a positive share.
        """
        before, after, product = self._now, self._next, self._operator.product
        moving = 1 - holding
        terms = damping * moving, before[0] if base is None else base, lift * moving, holding, exact
        parts = spread(
            lambda block: product.step(block, before, after, *terms),
            product.blocks,
            self._operator.work,
        )
        self._now, self._next = after, before
        change, live = parts[0] if len(parts) == 1 else map(sum, zip(*parts, strict=True))
        return change / moving, live


def tuned_round(matrix: Sparse, sums: Floats, steps: int, damping: float = 1) -> tuple[float, ...]:
    """The holdings for an odd number of steps that best damp a random graph like this one.

    If two jumps return with the mean chance t, its modes fill an ellipse whose foci lie near
    2 sqrt(t (1 - t)) on either side of 0 (Girko; Kesten and McKay for a regular graph). The steps
    make Chebyshev's polynomial between those. It would magnify the modes of a part whose links run
    one way, so then all are plain. The last always is. A caller must be able to drop this guess.
    """
    rows, columns, there = matrix.sample()
    back = matrix.at(columns, rows)
    if np.count_nonzero(both := np.minimum(there, back) > 0) <= 0.9 * len(rows):
        return (0.0,) * steps
    with np.errstate(under="ignore"):
        returns = (there[both] / sums[rows[both]]) @ (back[both] / sums[columns[both]])
    chance = min(float(returns) / len(rows) * matrix.size / matrix.n, 0.25)
    focus = 2 * damping * sqrt(chance * (1 - chance))
    # Each root below 0 goes before its opposite, which alone would magnify the modes near it.
    roots = [s * focus * cos(pi * k / (2 * steps)) for k in range(1, steps, 2) for s in (-1, 1)]
    return (*(root / (root - 1) for root in roots), 0.0)

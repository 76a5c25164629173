"""Repeated multiplication of a row vector by a sparse matrix."""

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
            lambda task, jobs: spread(task, jobs, work),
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
        self, damping: float = 1, base: Floats | None = None, lift: float = 0, exact: bool = False
    ) -> tuple[float, float]:
        """Move to `damping * (mass @ matrix) + lift * base`, where `base` defaults to the mass.

        Returns the L1 change, and the new mass on the states whose share is positive.
        """
        before, after, product = self._now, self._next, self._operator.product
        added = before[0] if base is None else base
        parts = spread(
            lambda block: product.step(block, before, after, damping, added, lift, exact),
            product.blocks,
            self._operator.work,
        )
        self._now, self._next = after, before
        if len(parts) == 1:
            return parts[0]
        return sum(part[0] for part in parts), sum(part[1] for part in parts)

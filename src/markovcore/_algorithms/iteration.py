"""Repeated multiplication of a row vector by a sparse matrix, and its acceleration."""

from __future__ import annotations

import numpy as np

from markovcore._core.sparse import Sparse
from markovcore._core.threads import spread
from markovcore._kernels import expect, kernels
from markovcore._kernels.arrays import Floats

_CHUNK = 1 << 15


class Operator:
    """The matrix with each row times its `share`, laid out for power iteration.

    If the matrix is `level`, its values are taken to be 1 and are never read.
    """

    def __init__(self, matrix: Sparse, share: Floats, level: bool = False) -> None:
        self.share = share
        self.work = work = matrix.size + 2 * matrix.n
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
        self._now[0] = mass
        np.multiply(mass, self._operator.share, out=self._now[1])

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


class Anderson:
    """Anderson's acceleration of a fixed-point map, from its last `depth` evaluations.

    Products go through `einsum`: a BLAS would leave its threads spinning against ours.
    """

    def __init__(self, n: int, depth: int) -> None:
        self._residuals, self._images = np.empty((2, depth, n))
        self._gram = np.zeros((depth, depth))
        self._count = 0

    def improve(self, point: Floats, image: Floats) -> None:
        """Overwrite `point`, which the map takes to `image`, with the next point to try.

        That is the affine mix of past images whose mix of residuals is shortest.
        """
        slot = self._count % len(self._gram)
        self._count += 1
        used = min(self._count, len(self._gram))
        residuals, images = self._residuals[:used], self._images[:used]
        jobs, work = -(-len(point) // _CHUNK), used * len(point)

        def record(job: int) -> Floats:
            part = slice(job * _CHUNK, (job + 1) * _CHUNK)
            images[slot, part] = image[part]
            np.subtract(image[part], point[part], out=residuals[slot, part])
            return np.asarray(np.einsum("kn,n->k", residuals[:, part], residuals[slot, part]))

        self._gram[slot, :used] = self._gram[:used, slot] = np.sum(spread(record, jobs, work), 0)
        gram = self._gram[:used, :used]
        scale = np.sqrt(gram.diagonal()) + 1e-150
        ridged = gram / scale / scale[:, None] + 1e-13 * np.eye(used)
        mix = np.linalg.solve(ridged, scale.min() / scale) / scale
        mix /= mix.sum()

        def combine(job: int) -> None:
            part = slice(job * _CHUNK, (job + 1) * _CHUNK)
            np.einsum("k,kn->n", mix, images[:, part], out=point[part])

        spread(combine, jobs, work)

"""Sparse power iteration."""

import numpy as np

from markovcore._kernels.arrays import (
    Floats,
    Indices,
    Ints,
    Spread,
)


class Product:
    """Multiplies from the left by the matrix with entries `share[row] * weight`.

    With `weights=None` every weight is 1. The columns fall into `blocks`, which threads may step
    at the same time. An iterate has two rows: the mass, and the mass times `share`. If `share` has
    two entries for each state, two iterates are interleaved, and no step is `exact`.
    """

    blocks: int

    def __init__(
        self, indptr: Ints, indices: Indices, weights: Floats | None, share: Floats, spread: Spread
    ) -> None:
        self.blocks = 1
        self._lengths = np.diff(indptr)
        self._indices = indices.astype(np.intp)
        self._weights = weights
        self._share = share

    def step(
        self,
        block: int,
        before: Floats,
        after: Floats,
        damping: float,
        base: Floats,
        lift: float,
        holding: float,
        exact: bool,
    ) -> tuple[float, float]:
        """Write one block of `damping * (mass @ matrix) + lift * base + holding * mass`.

        Returns the block's L1 change, and its new mass on states with a positive share. With
        `exact`, sums of positive terms below 2 are rounded once, however many terms they have:
        the multiples of 2^-51 in the terms add up without error, and the rest is tiny.
        """
        n = len(self._lengths)
        for sent, out in zip(before[1].reshape(n, -1).T, after[0].reshape(n, -1).T, strict=True):
            terms = np.repeat(sent, self._lengths)
            if self._weights is not None:
                terms *= self._weights
            if exact:
                coarse = (terms + 2.0) - 2.0
                sums = np.bincount(self._indices, coarse, n)
                sums += np.bincount(self._indices, terms - coarse, n)
            else:
                sums = np.bincount(self._indices, terms, n)
            np.multiply(damping, sums, out=out)
        for factor, vector in (lift, base), (holding, before[0]):
            if factor:
                after[0] += factor * vector
        np.multiply(after[0], self._share, out=after[1])
        return float(np.abs(after[0] - before[0]).sum()), float(after[0][self._share > 0].sum())

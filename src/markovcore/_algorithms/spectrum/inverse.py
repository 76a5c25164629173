"""The inverse of I - P or I + P on a reversible class, in its symmetric scaling.

I + P has no solver of its own here. But a walk that also notes the parity of its steps has the
eigenvalues of both P and -P, the latter on vectors that change sign with the parity.
"""

import numpy as np

from markovcore._algorithms.solver.evidence import random_factors
from markovcore._algorithms.solver.transient import Transient
from markovcore._algorithms.spectrum.blocks import Block
from markovcore._core.linear import dot, norm
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats


class Inverse:
    """The inverse of (1 + `leak`) I - `sign` P over `scale`, which is about its norm.

    On a closed class it is right but for a multiple of the eigenvector of 1. `error` is the usual
    error of its eigenvalues.
    """

    def __init__(self, block: Block, sign: int, leak: float) -> None:
        rates, exits, shares = block.rates, block.exits, block.mass.shares()
        self._roots, self._signs = np.sqrt(shares), np.array([1] if sign > 0 else [1, -1])[:, None]
        if sign < 0:
            rates, exits = _with_parity(rates, block.leaving), np.tile(exits, 2)
        self._free = np.arange(rates.n)
        if block.period and not leak:
            self._free = np.delete(self._free, shares.argmax())
        rates, grounded = rates.among(self._free)
        self._solver = Transient(rates, exits[self._free] + grounded + leak)
        # The longest hitting time bounds the norm, and a few steps of power iteration find it.
        self.scale = float(self._solver.solve(np.ones(len(self._free))).max())
        vector = random_factors(len(shares), 0) - 1
        for step in range(4):
            vector = self.apply(vector / norm(vector)) if step else vector
            if block.period:
                vector -= self._roots * dot(self._roots, vector)
        size = np.float64(norm(vector))
        self.scale, self.error = float(self.scale * size), float(self._solver.accuracy / size)

    def apply(self, vector: Floats) -> Floats:
        """The image of a vector."""
        given = (self._signs * (vector / self.scale / self._roots)).ravel()
        solved = np.zeros(len(given))
        solved[self._free] = self._solver.difference(given[self._free])
        image: Floats = (self._signs * solved.reshape(len(self._signs), -1)).mean(axis=0)
        return image * self._roots


def _with_parity(rates: Sparse, leaving: Floats) -> Sparse:
    """The chain of a state and a parity that every step turns, staying included."""
    n, own = rates.n, np.arange(rates.n, dtype=np.int32)
    rows, columns = np.append(rates.sources(), own), np.append(rates.indices, own)
    values = np.append(rates.data, np.maximum(1 - leaving, 0))
    return Sparse.joined(2 * n, [(rows, columns + n, values), (rows + n, columns, values)])

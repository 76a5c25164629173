"""Anderson's acceleration of a fixed-point map."""

import numpy as np

from markovcore._core.linear import combine
from markovcore._core.threads import by_chunk
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats


class Anderson:
    """The last `depth` evaluations of the map."""

    def __init__(self, n: int, depth: int) -> None:
        self._residuals, self._images = np.empty((2, depth, n))
        self._gram, self._figures = np.zeros((depth, depth)), np.zeros(depth)
        self._count = 0

    def improve(self, point: Floats, image: Floats, figure: float = 0) -> float:
        """Overwrite `point`, which the map takes to `image`, with the next point to try.

        That is the affine mix of past images whose mix of residuals is shortest. Given a `figure`
        that is linear in the image, this returns that of the new point.
        """
        slot = self._count % len(self._gram)
        self._count, self._figures[slot] = self._count + 1, figure
        used, vectors = min(self._count, len(self._gram)), kernels.vectors
        residuals = list(self._residuals[:used])

        def record(first: int, last: int) -> list[float]:
            self._images[slot, first:last] = image[first:last]
            vectors.combine([1, -1], [image, point], residuals[slot], first, last)
            return vectors.inner(residuals, residuals[slot], first, last)

        products = np.sum(by_chunk(record, len(point), used + 2), axis=0)
        self._gram[slot, :used] = self._gram[:used, slot] = products
        gram = self._gram[:used, :used]
        scale = np.sqrt(gram.diagonal()) + 1e-150
        ridged = gram / scale / scale[:, None] + 1e-13 * np.eye(used)
        mix: Floats = np.linalg.solve(ridged, scale.min() / scale) / scale
        mix /= mix.sum()
        combine(mix.tolist(), list(self._images[:used]), point)
        return float(mix @ self._figures[:used])

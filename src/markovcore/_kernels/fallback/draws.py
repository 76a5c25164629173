"""Categorical sampling by cumulative search."""

import numpy as np

from markovcore._kernels.arrays import Floats, Ints


class Sampler:
    """Searches cumulative probabilities, the last of which is 1, for uniforms in [0, 1)."""

    def __init__(self, cumulative: Floats) -> None:
        self._cumulative = cumulative

    def draw(self, generator: np.random.Generator) -> int:
        """What `search` gives for `generator.random()`."""
        return int(self._cumulative.searchsorted(generator.random(), "right"))

    def search(self, uniforms: Floats, out: Ints) -> None:
        """For each uniform, write the first position whose cumulative probability exceeds it."""
        out[:] = self._cumulative.searchsorted(uniforms, "right")

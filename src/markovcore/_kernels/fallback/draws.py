"""Categorical sampling by cumulative search."""

from markovcore._kernels.arrays import Floats, Ints


class Sampler:
    """Searches cumulative probabilities, the last of which is 1, for uniforms in [0, 1)."""

    def __init__(self, cumulative: Floats) -> None:
        self._cumulative = cumulative

    def find(self, uniform: float) -> int:
        """The first position whose cumulative probability exceeds `uniform`."""
        return int(self._cumulative.searchsorted(uniform, "right"))

    def search(self, uniforms: Floats, out: Ints) -> None:
        """Write `find` of each uniform to `out`."""
        out[:] = self._cumulative.searchsorted(uniforms, "right")

"""Uniform numbers, as `Generator.random` would give them, for any number of readers."""

from collections.abc import Sequence

import numpy as np
lazy from numpy.random import BitGenerator, Generator, SeedSequence

from markovcore._kernels import FALLBACK, current
from markovcore._kernels.arrays import Floats
from markovcore.errors import InputError

type Seed = int | Sequence[int] | SeedSequence | BitGenerator | Generator | None

# A shorter stream is read from the generator sooner than its state is copied and advanced.
_WORTH_SEEKING = 8192
_DISCARD = 1 << 16


def generator(rng: Seed) -> Generator:
    """`np.random.default_rng(rng)`."""
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"rng is {rng!r}. Give a whole number of 0 or more, a NumPy Generator, or None."
        ) from error


class Stream:
    """The next `length` uniforms of a generator, which ends up just past them.

    A `seekable` stream may be read in any order and by several threads. Any other is read once,
    forward and up to its end.
    """

    def __init__(self, source: Generator, length: int) -> None:
        bits = source.bit_generator
        self._source = source
        self._position = 0
        # Other generators cannot advance, or count in other units than one uniform.
        self.seekable = length >= _WORTH_SEEKING and type(bits) in (
            np.random.PCG64,
            np.random.PCG64DXSM,
        )
        if self.seekable:
            assert isinstance(bits, np.random.PCG64 | np.random.PCG64DXSM)
            self._fill = (current() if type(bits) is np.random.PCG64 else FALLBACK).uniforms.fill
            with bits.lock:
                self._state = bits.state
                # `advance` drops a buffered 32-bit half, which `random` would keep.
                bits.state = {**self._state, "state": bits.advance(length).state["state"]}

    def fill(self, out: Floats, position: int, stride: int) -> None:
        """Fill row r of the contiguous `out` with the uniforms from `position + r * stride` on.

        Unless the stream is seekable, the rows must follow one another without a gap.
        """
        if self.seekable:
            self._fill(self._state, position, stride, out)
            return
        for skipped in range(self._position, position, _DISCARD):
            self._source.random(min(_DISCARD, position - skipped))
        self._source.random(out=out)
        self._position = position + out.size

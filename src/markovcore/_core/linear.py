"""Arithmetic on long vectors, on our own threads: those of a BLAS would spin against them."""

from collections.abc import Sequence
from functools import partial
from math import isfinite, sqrt

import numpy as np

from markovcore._core.threads import by_chunk
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, contiguous

# A kernel takes at most 32 vectors.
_BATCH = 24


def inner(vectors: Sequence[Floats], other: Floats) -> list[float]:
    """The inner product of each contiguous vector with `other`."""
    kernel, n = kernels.vectors.inner, len(other)
    return _added(by_chunk(partial(kernel, vectors, other), n, len(vectors) / 4))


def _added(parts: list[list[float]]) -> list[float]:
    return parts[0] if len(parts) == 1 else [sum(column) for column in zip(*parts, strict=True)]


def dot(first: Floats, second: Floats) -> float:
    """The inner product. It is summed in stretches, so rounding hardly grows with the length."""
    return inner([contiguous(first, float)], contiguous(second, float))[0]


def norm(vector: Floats) -> float:
    """The Euclidean length."""
    return sqrt(dot(vector, vector))


def variance(values: Floats, shares: Floats, likeliest: int) -> float:
    """The variance of finite values."""
    return _spread(values, shares, likeliest, None)


def mean_slopes(values: Floats, shares: Floats, likeliest: int) -> Floats:
    """Each share times its value less the mean."""
    _spread(values, shares, likeliest, slopes := np.empty(len(values)))
    return slopes


def _spread(values: Floats, shares: Floats, likeliest: int, slopes: Floats | None) -> float:
    """Measured from the likeliest state, the values lose no digits."""

    def centred(values: Floats) -> list[float]:
        kernel = partial(kernels.vectors.moments, shares, values, values[likeliest])
        mean = _added(by_chunk(partial(kernel, 0.0, None), len(values), 0.5))[0]
        return _added(by_chunk(partial(kernel, mean, slopes), len(values), 0.5))

    rest, square = centred(contiguous(values, float))
    if not isfinite(rest):
        # Differences of values overflowed, which those of their quarters cannot.
        with np.errstate(under="ignore"):
            square = 16 * centred(values / 4)[1]
        if slopes is not None:
            slopes *= 4
    return square


def combine(weights: Sequence[float], vectors: Sequence[Floats], out: Floats) -> Floats:
    """`out`, which may be one of the contiguous vectors, made their weighted sum."""
    kernel, n = kernels.vectors.combine, len(out)
    by_chunk(partial(kernel, weights, vectors, out), n, len(vectors) / 4)
    return out


def weighted_sum(terms: list[tuple[float, Floats]], n: int) -> Floats:
    """The sum of any number of contiguous vectors of length n, each times its weight."""
    total = np.empty(n) if terms else np.zeros(n)
    for first in range(0, len(terms), _BATCH):
        earlier = [(1.0, total)] if first else []
        weights, vectors = zip(*earlier, *terms[first : first + _BATCH], strict=True)
        combine(weights, vectors, total)
    return total


def take_out(basis: Sequence[Floats], vector: Floats) -> list[float]:
    """Rid a vector of its parts along an orthonormal basis, and give their sizes."""
    sizes: list[float] = []
    for first in range(0, len(basis), _BATCH):
        sizes += (found := inner(batch := basis[first : first + _BATCH], vector))
        combine([1, *(-size for size in found)], [vector, *batch], vector)
    return sizes

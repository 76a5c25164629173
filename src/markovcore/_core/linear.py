"""Arithmetic on long vectors, on our own threads: those of a BLAS would spin against them."""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt

from markovcore._core.threads import by_chunk
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, contiguous


def inner(vectors: Sequence[Floats], other: Floats) -> list[float]:
    """The inner product of each contiguous vector with `other`."""
    kernel, n = kernels.vectors.inner, len(other)
    parts = by_chunk(lambda first, last: kernel(vectors, other, first, last), n, len(vectors) / 2)
    return parts[0] if len(parts) == 1 else [sum(column) for column in zip(*parts, strict=True)]


def dot(first: Floats, second: Floats) -> float:
    """The inner product. It is summed in stretches, so rounding hardly grows with the length."""
    return inner([contiguous(first, float)], contiguous(second, float))[0]


def norm(vector: Floats) -> float:
    """The Euclidean length."""
    return sqrt(dot(vector, vector))


def centred(values: Floats, shares: Floats, likeliest: int) -> Floats:
    """The values less their mean. Measured from the likeliest state, they lose no digits."""
    near = values - float(values[likeliest])
    near -= dot(shares, near)
    return near


def combine(weights: Sequence[float], vectors: Sequence[Floats], out: Floats) -> Floats:
    """`out`, which may be one of the contiguous vectors, made their weighted sum."""
    kernel, n = kernels.vectors.combine, len(out)
    by_chunk(lambda first, last: kernel(weights, vectors, out, first, last), n, len(vectors) / 2)
    return out

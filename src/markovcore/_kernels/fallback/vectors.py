"""Inner products, weighted sums, moments and distances of long vectors.

The first two take up to 32 vectors. The first three work on the entries from `first` to `last`.
"""

from collections.abc import Sequence

import numpy as np

from markovcore._kernels.arrays import Floats


def inner(vectors: Sequence[Floats], other: Floats, first: int, last: int) -> list[float]:
    """The inner product of each vector with `other`."""
    with np.errstate(all="ignore"):
        return [float((vector[first:last] * other[first:last]).sum()) for vector in vectors]


def combine(
    weights: Sequence[float], vectors: Sequence[Floats], out: Floats, first: int, last: int
) -> None:
    """Write the sum of the vectors times their weights to `out`, which may be one of them."""
    with np.errstate(all="ignore"):
        total = weights[0] * vectors[0][first:last]
        for weight, vector in zip(weights[1:], vectors[1:], strict=True):
            total += weight * vector[first:last]
    out[first:last] = total


def moments(
    shares: Floats,
    values: Floats,
    origin: float,
    mean: float,
    out: Floats | None,
    first: int,
    last: int,
) -> list[float]:
    """The first two moments of `(values - origin) - mean`. `out` gets the terms of the first."""
    with np.errstate(all="ignore"):
        gaps = values[first:last] - origin
        gaps -= mean
        terms = np.multiply(shares[first:last], gaps, out=None if out is None else out[first:last])
        gaps *= terms
        return [float(terms.sum()), float(gaps.sum())]


def farthest(rows: Floats, other: Floats) -> tuple[float, int]:
    """The greatest L1 distance from a row to `other`, and that row."""
    gaps = rows - other
    distances = np.abs(gaps, out=gaps).sum(axis=1)
    return float(distances.max()), int(distances.argmax())

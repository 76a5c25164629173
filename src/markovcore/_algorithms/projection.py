"""The nearest point of the simplex: a point less some level, cut at 0."""

import numpy as np

from markovcore._core.reductions import vector_sums
from markovcore._kernels.arrays import Floats

# Points longer than this are projected by way of one entry in `_SAMPLE`.
_LONG, _SAMPLE = 2048, 32
_SHORT = 20
# What the rounding of a level may leave of an entry that is cut.
_SPECK = 2e-16


def _level(points: Floats) -> tuple[Floats, Floats]:
    """The t with sum(max(x - t, 0)) = 1 for x <= 0, and sorted entries that include all above t."""
    if points.shape[-1] > _LONG and points.size:
        # The level of a sample is no higher, but for rounding, and spares most from the sort.
        floor = np.maximum(_level(points[..., ::_SAMPLE])[0] - 1e-9, -1)
        count = int(np.max(np.count_nonzero(points >= floor, axis=-1)))
        points = np.partition(points, -count)[..., -count:]
    # Entries 1 below the top are always cut.
    falling = np.sort(np.maximum(points, -1))[..., ::-1]
    levels = np.cumsum(falling, axis=-1)
    levels -= 1
    levels /= np.arange(1, points.shape[-1] + 1)
    return levels.max(axis=-1, keepdims=True), falling


def projected(points: Floats) -> Floats:
    """The nearest points, along the last axis, to points whose largest entry is finite."""
    with np.errstate(over="ignore"):
        # NumPy is slow along a short axis, unless that is the outermost in memory.
        points = np.asfortranarray(points) if points.shape[-1] <= _SHORT else points
        points = points - points.max(axis=-1, keepdims=True)
        level, highest = _level(points)
        # The running sum rounds badly over many entries. Newton's method mends the level.
        highest, excess, count = highest - level, np.zeros(level.shape), None
        for _ in range(30):
            kept = (highest > excess + _SPECK).astype(np.float64)
            earlier, count = count, vector_sums(kept)
            if earlier is not None and np.array_equal(earlier, count):
                break
            excess = ((vector_sums(highest * kept) - 1) / count)[..., None]
    points -= level
    points -= excess
    np.maximum(points, 0, out=points)
    points *= points > _SPECK
    return np.ascontiguousarray(points)

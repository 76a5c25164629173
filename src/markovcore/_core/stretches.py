"""Passes over values that are cut into rows, a stretch of rows on each thread."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from markovcore._core.threads import even_count, spread
from markovcore._kernels import expect, kernels
from markovcore._kernels.arrays import Floats, Indices, Ints

# The most entries in a lone job, and in one of several.
_ALONE, _STRETCH = 3 << 16, 1 << 18
# Rows that `by_length` may reorder among themselves. No stretch ends within such a window.
_WINDOW = 128
_NO_INDICES = np.zeros(0, np.int32)


class Survey(NamedTuple):
    """What one pass over a matrix shows."""

    sums: Floats
    least_value: float
    least_sum: float
    greatest_sum: float  # infinite if any sum is NaN
    ordered: bool  # the columns of every row rise strictly
    level: bool  # the values within every row are equal

    def is_stochastic(self, slack: float) -> bool:
        """Whether no value is negative, and every row sums to 1 within `slack`."""
        return (
            self.least_value >= 0 and 1 - slack <= self.least_sum <= self.greatest_sum <= 1 + slack
        )


def by_stretch[T](ends: Ints, task: Callable[[int, int], T]) -> list[T]:
    """Run `task(first, last)` on stretches of rows with about as many entries each."""
    if (size := ends.item(-1)) <= _ALONE:
        return [task(0, len(ends) - 1)]
    expect(size)
    count = max(even_count(size, _STRETCH), 2)
    cuts = ends.searchsorted([k * size // count for k in range(count)]).tolist()
    spans = list(pairwise(sorted({len(ends) - 1, *(cut - cut % _WINDOW for cut in cuts)})))
    return spread(lambda k: task(*spans[k]), len(spans), size)


def by_length(lengths: Ints) -> Indices | None:
    """The rows, sorted by length within windows, so that a processor foresees where each ends.

    None if their own order serves as well.
    """
    n = len(lengths)
    if n <= 2048 or np.count_nonzero(lengths[1:] != lengths[:-1]) <= n // 8:
        return None
    rows = np.arange(n, dtype=np.int32)
    windows = rows[: n - n % _WINDOW].reshape(-1, _WINDOW)
    order = lengths[: windows.size].astype(np.uint8).reshape(-1, _WINDOW).argsort(kind="stable")
    np.add(windows[:, :1].copy(), order, out=windows, casting="unsafe")
    return rows


def survey(ends: Ints, values: Floats, indices: Indices = _NO_INDICES) -> Survey:
    """Row sums that are right to the last place, and the extremes that checks need."""
    kernel, sums = kernels.sums.survey, np.empty(len(ends) - 1)
    if len(values) <= _ALONE:
        return Survey(sums, *kernel(ends, indices, values, sums))
    parts = by_stretch(ends, lambda a, b: kernel(ends[a : b + 1], indices, values, sums[a:b]))
    least, low, high, ordered, level = zip(*parts, strict=True)
    return Survey(sums, min(least), min(low), max(high), all(ordered), all(level))


def divided(ends: Ints, values: Floats, divisors: Floats) -> Floats:
    """The values, each over the divisor of its row."""
    kernel, out = kernels.sums.divide, np.empty(len(values))
    by_stretch(ends, lambda a, b: kernel(ends[a : b + 1], values, divisors[a:b], out))
    return out

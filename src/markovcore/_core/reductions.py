"""Sums over axes, and work on a batch of vectors in parts, where NumPy alone is slow."""

from collections.abc import Callable
from itertools import groupby
from math import prod
from typing import Any

import numpy as np

from markovcore._core.threads import spread
from markovcore._kernels.arrays import Floats

_PART = 1 << 15


def vector_sums(values: Floats) -> Any:
    """The sums along the last axis. `sum` is slow on short rows, and the more accurate on long."""
    return np.einsum("...k->...", values) if values.shape[-1] <= 128 else values.sum(axis=-1)


def summed_onto(table: Floats, axes: list[int]) -> Floats:
    """The sums over all other axes. NumPy is slow where those alternate with short ones."""
    others = tuple(k for k in range(table.ndim) if k not in axes)
    if len(others) < 2 or table.size <= 4096:
        return table.sum(axis=others) if others else table
    runs = [list(run) for _, run in groupby(range(table.ndim), axes.__contains__)]
    sums = table.reshape([prod(table.shape[k] for k in run) for run in runs])
    # Neighbours are one axis now. The longest goes first, as it leaves the least for the others.
    for place in np.argsort(sums.shape)[::-1].tolist():
        if runs[place][0] in others:
            sums = sums.sum(axis=place, keepdims=True)
    return sums.reshape([table.shape[k] for k in sorted(axes)])


def in_parts(work: Callable[..., Any], *batches: Floats) -> Floats:
    """`work(*batches)`, for work on each vector alone, on parts that stay in cache."""
    whole = np.broadcast(*batches)
    if whole.ndim == 1 or (count := min(whole.shape[0], whole.size // _PART)) < 2:
        return np.asarray(work(*batches))
    parts = [np.array_split(batch, count) for batch in np.broadcast_arrays(*batches)]
    return np.concatenate(
        spread(lambda k: work(*(part[k] for part in parts)), count, 4 * whole.size)
    )

"""Arguments and results that are batches of vectors along the last axis."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.numbers import as_floats
from markovcore._core.reductions import vector_sums
from markovcore._core.stretches import survey
from markovcore._core.vectors import ROUNDING, TOLERANCE
from markovcore._kernels.arrays import Floats
from markovcore.errors import InputError

# Points that were divided by a rounded sum may miss 1 by this much, and stay as they are.
_SUMMED = 3 * ROUNDING


def first_place(bad: Any) -> str:
    """The index of the first bad row, such as "[2, 0]", or "" if there is only one row."""
    return str([int(k) for k in np.unravel_index(np.argmax(bad), np.shape(bad))] or "")


def scalar_or_array(result: NDArray[Any]) -> Any:
    """The result for one vector as a Python value, and that for a batch as it is."""
    return result.item() if result.ndim == 0 else result


def last_axis(points: Floats, n: int, name: str) -> Floats:
    """`points`, if each has n entries."""
    if points.shape[-1:] != (n,):
        raise InputError(f"{name} has shape {points.shape}. Give {n:,} entries on its last axis.")
    return points


def as_points(values: Any, n: int, name: str) -> Floats:
    """Probability vectors of n entries, scaled to sum to 1. They may share the caller's memory."""
    return as_shares(last_axis(as_floats(values, name), n, name), (-1,), name)


def as_shares(points: Floats, axes: tuple[int, ...], name: str) -> Floats:
    """Probabilities that sum to 1 over some last axes, scaled to do so unless they do already."""
    if (
        axes == (-1,)
        and points.flags.c_contiguous
        and points.flags.aligned
        and points.size > 10_000
    ):
        ends = np.arange(0, points.size + 1, points.shape[-1])
        if survey(ends, points.ravel()).is_stochastic(_SUMMED):
            return points
    if not points.min(initial=0) >= 0:
        bad = ~(points >= 0)
        raise InputError(
            f"{name}{first_place(bad)} is {points.flat[bad.argmax()]:g}. Give numbers of 0 or more."
        )
    sums = vector_sums(points)[..., None] if axes == (-1,) else points.sum(axes, keepdims=True)
    misses = abs(sums - 1)
    if (worst := misses.max(initial=0)) > TOLERANCE:
        bad = misses.squeeze(axes) > TOLERANCE
        raise InputError(
            f"{name}{first_place(bad)} sums to {sums.flat[bad.argmax()]:.8g}, not 1. For counts "
            "or percentages, divide by the sum."
        )
    return points if worst <= _SUMMED else points / np.where(misses <= _SUMMED, 1, sums)

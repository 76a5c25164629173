"""The array types that kernels take and give."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Indices: TypeAlias = NDArray[np.int32]
Mask: TypeAlias = NDArray[np.bool_]

# Compressed sparse rows: row offsets, column indices and values.
Rows: TypeAlias = tuple[Ints, Indices, Floats]

# A symmetric pattern without a diagonal: offsets, columns, and the values there and back.
Links: TypeAlias = tuple[Ints, Indices, Floats, Floats]

# An elimination: the order of states, the bounds of the fronts in it, the offsets and lists of
# their borders, and their parents.
Plan: TypeAlias = tuple[Indices, Ints, Ints, Indices, Indices]

# Calls a task with each number below a count, perhaps on several threads.
Spread: TypeAlias = Callable[[Callable[[int], object], int], object]


def sums_at(places: Ints | Indices, values: Floats, size: int = 0) -> Floats:
    """The sum of the values at each place: `np.bincount`, but float64 even if there are none."""
    return np.bincount(places, values, size).astype(np.float64, copy=False)


def contiguous(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """A caller's array as a kernel needs it: contiguous, aligned and in native byte order."""
    out = np.ascontiguousarray(array, dtype)
    return out if out.flags.aligned else out.copy()


def dot(first: Floats, second: Floats) -> float:
    """The inner product, without the BLAS, whose threads would spin against ours.

    Long vectors are summed in stretches, so that rounding does not grow with their length.
    """
    cut = len(first) - len(first) % 1024
    total = float(np.einsum("n,n->", first[cut:], second[cut:]))
    if cut:
        stretches = first[:cut].reshape(-1, 1024), second[:cut].reshape(-1, 1024)
        total += sum(np.einsum("kn,kn->k", *stretches).tolist())
    return total

"""The arrays that kernels take and give, and the indexing of compressed rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Indices = NDArray[np.int32]
type Mask = NDArray[np.bool_]

# Compressed sparse rows: row offsets, column indices and values.
type Rows = tuple[Ints, Indices, Floats]

# A symmetric pattern without a diagonal: offsets, columns, and the values there and back.
type Links = tuple[Ints, Indices, Floats, Floats]

# An elimination: the order of states, the bounds of the fronts in it, the offsets and lists of
# their borders, and their parents.
type Plan = tuple[Indices, Ints, Ints, Indices, Indices]

# Temperature, top-k, top-p and min-p. A cut is off at a k of the row's length, at 1 and at 0.
type Rule = tuple[float, int, float, float]

# Calls a task with each number below a count, perhaps on several threads.
type Spread = Callable[[Callable[[int], object], int], object]

# Calls a task with the first and last row of each stretch of some offsets, in the same way.
type ByStretch = Callable[[Ints, Callable[[int, int], object]], object]


class Trie(NamedTuple):
    """The arrays of an n-gram model, as `fallback.ngrams` describes them."""

    firsts: Indices
    tokens: Indices
    suffixes: Indices
    probs: Floats
    backoffs: Floats


class Graph(NamedTuple):
    """Tidy rows of couplings, the spins in order of colour, and the bounds of each colour."""

    indptr: Ints
    indices: Indices
    couplings: Ints
    order: Indices
    bounds: Ints


def sums_at(places: Ints | Indices, values: Floats, size: int = 0) -> Floats:
    """The sum of the values at each place: `np.bincount`, but float64 even if there are none."""
    return np.bincount(places, values, size).astype(np.float64, copy=False)


def contiguous(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """A caller's array as a kernel needs it: contiguous, aligned and in native byte order."""
    out = np.ascontiguousarray(array, dtype)
    return out if out.flags.aligned else out.copy()


def sources(indptr: Ints) -> Ints:
    """The row of each entry."""
    return np.repeat(np.arange(len(indptr) - 1), np.diff(indptr))


def entries_of(indptr: Ints, rows: Ints | Indices) -> tuple[Ints, Ints]:
    """For each entry of the given rows: which of them it is in, and where it is stored."""
    lengths = indptr[rows + 1] - indptr[rows]
    owner = np.repeat(np.arange(len(rows)), lengths)
    return owner, np.arange(len(owner)) + (indptr[rows] - np.cumsum(lengths) + lengths)[owner]


def offsets(rows: Ints | Indices, n: int) -> Ints:
    """Where each row starts, once entries in these rows are grouped."""
    return np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=n))])


def row_sums(indptr: Ints, data: Floats) -> Floats:
    """The plain sum of each row."""
    sums, filled = np.zeros(len(indptr) - 1), indptr[1:] > indptr[:-1]
    sums[filled] = np.add.reduceat(data, indptr[:-1][filled])
    return sums

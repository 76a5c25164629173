"""The storage of large square matrices that are mostly full."""

from typing import Any

import numpy as np

from markovcore._core.sparse import Sparse
from markovcore._core.stretches import Survey, by_stretch, divided, survey
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, Indices, Ints, Rows, contiguous

# Below this many states, one storage for everything has the least overhead.
_LEAST = 64


def stored(array: Floats, size: int | None = None) -> Sparse:
    """The tidy form of a square array with `size` entries. Over two thirds full, it is kept."""
    array, n = contiguous(array, np.float64), len(array)
    if n >= _LEAST:
        size = int(np.count_nonzero(array != 0)) if size is None else size
        if (full := Dense(array, size)).is_full:
            return full
    return Sparse(*kernels.rows.compress(array))


def with_diagonal(matrix: Sparse, values: Floats) -> Sparse:
    """The tidy sum of a matrix with no repeated entry and a diagonal."""
    if not matrix.is_full:
        return Sparse.sum([matrix, Sparse.diagonal(values)])
    array = matrix.dense()
    np.fill_diagonal(array, array.diagonal() + values)
    return stored(array)


def permuted(array: Floats, rows: Ints, columns: Ints) -> tuple[Floats, int]:
    """Some `rows` and `columns` of an array of any layout, and how many cells are not 0."""
    permute, out = kernels.rows.permute, np.empty((len(rows), len(columns)))
    sizes = by_stretch(_ends(out), lambda a, b: permute(array, rows[a:b], columns, out[a:b]))
    return out, sum(sizes)


def _ends(array: Floats) -> Ints:
    return np.arange(len(array) + 1) * int(array.shape[1])


def _without_diagonal(array: Floats, size: int) -> Sparse:
    """The tidy form of a new square array with `size` entries, less its diagonal."""
    size -= int(np.count_nonzero(array.diagonal()))
    np.fill_diagonal(array, 0)
    return stored(array, size)


class Dense(Sparse):
    """A tidy matrix held as a full array.

    The methods below work on the array. All others read `indptr`, `indices` and `data`, which are
    made on first use and kept: 4 bytes an entry if no cell is 0, and else 12.
    """

    __slots__ = ("_array", "_size")

    def __init__(self, array: Floats, size: int) -> None:
        self._cache, self._array, self._size, self.n = {}, array, size, len(array)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dense, (self._array, self._size)

    def __getattr__(self, name: str) -> Any:
        if name not in ("indptr", "indices", "data"):
            raise AttributeError(name)
        self.indptr, self.indices, self.data = self._compressed()
        return getattr(self, name)

    def _compressed(self) -> Rows:
        if self.size < self._array.size:
            return kernels.rows.compress(self._array)
        return (
            _ends(self._array),
            np.tile(np.arange(self.n, dtype=np.int32), self.n),
            self._array.ravel(),
        )

    @property
    def size(self) -> int:
        return self._size

    def stored_rows(self) -> tuple[Ints, None, Floats]:
        return _ends(self._array), None, self._array.ravel()

    def apart_from(self, other: Sparse) -> Sparse:
        return Dense(self._array.copy(), self._size) if self is other else self

    def tidied(self) -> Sparse:
        return self

    def dense(self, absent: Floats | None = None) -> Floats:
        # Adding 0 turns the caller's -0.0 into 0.0.
        return self._array + 0.0 if absent is None else super().dense(absent)

    def dense_view(self) -> Floats:
        view = self._array.view()
        view.setflags(write=False)
        return view

    def at(self, rows: Ints | Indices, columns: Ints | Indices) -> Floats:
        found: Floats = self._array.take(rows * np.int64(self.n) + columns)
        return np.add(found, 0.0, out=found)

    def entry(self, row: int, column: int, absent: float) -> float:
        return self._array.item(row, column) or absent

    def submatrix(self, states: Ints) -> Sparse:
        states = contiguous(states, np.int64)
        return stored(*permuted(self._array, states, states))

    def among(self, states: Ints) -> tuple[Sparse, Floats]:
        outside = np.ones(self.n)
        outside[states] = 0
        return _without_diagonal(*permuted(self._array, states, states)), self.times(outside)[
            states
        ]

    def into_groups(self, states: Ints, group: Indices, count: int) -> Floats:
        columns = np.argsort(group, kind="stable")[np.count_nonzero(group < 0) :]
        if count <= 32 and 2 * len(columns) > self.n:
            sums: Floats = self._array @ (group[:, None] == np.arange(count)).astype(np.float64)
            return sums[states]
        part = permuted(self._array, states, columns)[0]
        if len(columns) == count:
            return part
        return np.add.reduceat(part, group[columns].searchsorted(np.arange(count)), axis=1)

    def off_diagonal(self) -> Sparse:
        return _without_diagonal(self._array.copy(), self._size)

    def times(
        self,
        x: Floats,
        scale: Floats | None = None,
        base: Floats | None = None,
        out: Floats | None = None,
    ) -> Floats:
        result = np.empty(x.shape) if out is None else out
        with np.errstate(all="ignore"):
            # The BLAS is slower at a pair of columns than at one after the other.
            result.T[:] = self._array @ x if x.ndim == 1 else [self._array @ c for c in x.T.copy()]
            if scale is not None:
                np.multiply(result.T, scale, out=result.T)
            return result if base is None else np.add(result, base, out=result)

    def carried(self, states: Ints, masses: Floats) -> tuple[Ints, Floats] | None:
        return (
            None if 8 * len(states) > self.n else (np.arange(self.n), masses @ self._array[states])
        )

    def survey(self) -> Survey:
        return survey(_ends(self._array), self._array.ravel())

    def scaled(self, factor: float) -> Sparse:
        return stored(self._array * factor)

    def divided(self, divisors: Floats) -> Sparse:
        shares = divided(_ends(self._array), self._array.ravel(), divisors)
        # Only a divisor of 2 or more can round an entry to 0.
        size = self._size if divisors.max() < 2 else int(np.count_nonzero(shares != 0))
        return Dense(shares.reshape(self._array.shape), size)

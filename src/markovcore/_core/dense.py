"""The storage of large square matrices that are mostly full."""

from __future__ import annotations

from typing import Any

import numpy as np

from markovcore._core.sparse import Sparse
from markovcore._core.stretches import Survey, by_stretch, divided, survey
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, Ints, Rows, contiguous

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


def permuted(array: Floats, rows: Ints, columns: Ints) -> Floats:
    """As many `rows` as `columns` of an array of any layout, in their orders."""
    permute, out = kernels.rows.permute, np.empty((len(rows), len(rows)))
    ends = np.arange(len(rows) + 1) * len(rows)
    by_stretch(ends, lambda first, last: permute(array, rows[first:last], columns, out[first:last]))
    return out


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
        return self._ends(), np.tile(np.arange(self.n, dtype=np.int32), self.n), self._array.ravel()

    def _ends(self) -> Ints:
        return np.arange(self.n + 1) * self.n

    @property
    def size(self) -> int:
        return self._size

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

    def entry(self, row: int, column: int, absent: float = 0.0) -> float:
        return self._array.item(row, column) or absent

    def among(self, states: Ints) -> tuple[Sparse, Floats]:
        outside = np.ones(self.n)
        outside[states] = 0
        return self._cleared(permuted(self._array, states, states)), self.times(outside)[states]

    def off_diagonal(self) -> Sparse:
        return self._cleared(self._array.copy())

    def _cleared(self, part: Floats) -> Sparse:
        """A new square part of the array, without its diagonal."""
        np.fill_diagonal(part, 0)
        return stored(part, part.size - len(part) if self._size == self._array.size else None)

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

    def survey(self) -> Survey:
        return survey(self._ends(), self._array.ravel())

    def divided(self, divisors: Floats) -> Sparse:
        shares = divided(self._ends(), self._array.ravel(), divisors)
        # Only a divisor of 2 or more can round an entry to 0.
        size = self._size if divisors.max() < 2 else int(np.count_nonzero(shares != 0))
        return Dense(shares.reshape(self._array.shape), size)

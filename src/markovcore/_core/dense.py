"""The storage of large square matrices that are mostly full."""

from __future__ import annotations

from typing import Any

import numpy as np

from markovcore._core.sparse import Sparse, Survey
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, Rows, contiguous

# Below this many states, one storage for everything has the least overhead.
_LEAST = 64


def stored(array: Floats) -> Sparse:
    """The tidy form of a square array, which may hold on to it. Some rows decide the storage."""
    array, n = contiguous(array, np.float64), len(array)
    if n >= _LEAST and (array[:: n // 8] != 0).mean() > 2 / 3:
        return Dense(array)
    return Sparse(*kernels.rows.compress(array))


class Dense(Sparse):
    """A tidy matrix held as a full array. Its compressed rows are made when first asked for."""

    __slots__ = ("_array",)

    def __init__(self, array: Floats) -> None:
        self._cache, self._array, self.n = {}, array, len(array)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dense, (self._array,)

    def __getattr__(self, name: str) -> Any:
        if name not in ("indptr", "indices", "data"):
            raise AttributeError(name)
        self.indptr, self.indices, self.data = self._compressed()
        return getattr(self, name)

    def _compressed(self) -> Rows:
        if self.size < self._array.size:
            return kernels.rows.compress(self._array)
        cells = self._cells()
        return cells.indptr, np.tile(np.arange(self.n, dtype=np.int32), self.n), cells.data

    def _cells(self) -> Sparse:
        """Every cell as an entry without an index, for the kernels that need none."""
        return Sparse(np.arange(self.n + 1) * self.n, np.zeros(0, np.int32), self._array.ravel())

    def _count(self) -> int:
        return int(np.count_nonzero(self._array != 0))

    @property
    def size(self) -> int:
        return self._derived(Dense._count)

    def apart_from(self, other: Sparse) -> Sparse:
        return Dense(self._array.copy()) if self is other else self

    def tidied(self) -> Sparse:
        return self

    def dense(self, absent: Floats | None = None) -> Floats:
        return self._array.copy() if absent is None else super().dense(absent)

    def full(self) -> Floats:
        return self._array

    def entry(self, row: int, column: int, absent: float = 0.0) -> float:
        return self._array.item(row, column) or absent

    def times(
        self,
        x: Floats,
        scale: Floats | None = None,
        base: Floats | None = None,
        out: Floats | None = None,
    ) -> Floats:
        with np.errstate(all="ignore"):
            result: Floats = np.matmul(self._array, x, out=out)
            if scale is not None:
                np.multiply(result.T, scale, out=result.T)
            return result if base is None else np.add(result, base, out=result)

    def survey(self) -> Survey:
        return self._cells().survey()

    def divided(self, divisors: Floats) -> Sparse:
        return Dense(self._cells().divided(divisors).data.reshape(self._array.shape))

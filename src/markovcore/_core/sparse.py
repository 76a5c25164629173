"""The one storage of square matrices: compressed sparse rows.

Every kind of input becomes the same arrays, so results cannot depend on the kind. Algorithms that
run faster on a full array ask for one with `dense`.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from markovcore._core.limits import require_cells
from markovcore._core.threads import spread
from markovcore._kernels import chosen, expect, kernels
from markovcore._kernels.arrays import Floats, Indices, Ints, Rows, contiguous

T = TypeVar("T")

# Entries in one job of a pass over the rows.
_STRETCH = 1 << 18


class Cached:
    """An immutable object that keeps what is derived from it, apart for each backend."""

    __slots__ = ("_cache",)

    def __init__(self) -> None:
        self._cache: dict[object, Any] = {}

    def _derived(self, build: Callable[[Any], T]) -> T:
        """`build(self)`, computed once. Threads that race may each compute it."""
        key = build, chosen.get()
        try:
            result: T = self._cache[key]
        except KeyError:
            result = self._cache[key] = build(self)
        return result


class Survey(NamedTuple):
    """What one pass over a matrix shows."""

    sums: Floats
    least_value: float
    least_sum: float
    greatest_sum: float  # infinite if any sum is NaN
    ordered: bool  # the columns of every row rise strictly
    level: bool  # the values within every row are equal


class Sparse(Cached):
    """A square matrix: 8 bytes a row and 12 an entry. It takes its arrays as they are.

    It is tidy when each row's columns rise strictly and no stored value is zero.
    """

    __slots__ = ("data", "indices", "indptr", "n")

    def __init__(self, indptr: Ints, indices: Indices, data: Floats) -> None:
        self._cache = {}
        self.indptr = indptr
        self.indices = indices
        self.data = data
        self.n = len(indptr) - 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Sparse, self.arrays

    @staticmethod
    def from_dense(matrix: Floats) -> Sparse:
        """The tidy form of a square array."""
        return Sparse(*kernels.rows.compress(contiguous(matrix, np.float64)))

    @staticmethod
    def from_entries(n: int, rows: Ints | Indices, columns: Ints | Indices, data: Floats) -> Sparse:
        """Entries grouped by row, not yet tidy."""
        return Sparse(
            *kernels.rows.bucket(
                n,
                contiguous(rows, np.int32),
                contiguous(columns, np.int32),
                contiguous(data, np.float64),
            )
        )

    @staticmethod
    def sum(parts: list[Sparse]) -> Sparse:
        """The tidy sum of matrices of one size. A lone one is returned as it is."""
        if len(parts) == 1:
            return parts[0]
        entries = [(part.sources(), part.indices, part.data) for part in parts]
        rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
        return Sparse.from_entries(parts[0].n, rows, columns, values).tidied()

    @property
    def size(self) -> int:
        """The number of stored entries."""
        return len(self.data)

    @property
    def arrays(self) -> Rows:
        """The offsets, columns and values."""
        return self.indptr, self.indices, self.data

    def lengths(self) -> Ints:
        """The number of entries in each row."""
        return self.indptr[1:] - self.indptr[:-1]

    def sources(self) -> Indices:
        """The row of each entry."""
        return np.repeat(np.arange(self.n, dtype=np.int32), self.lengths())

    def with_data(self, data: Floats) -> Sparse:
        """Other values in the same places."""
        return Sparse(self.indptr, self.indices, data)

    def tidied(self) -> Sparse:
        """A tidy copy, with repeated entries added up."""
        return Sparse(*kernels.rows.tidy(*self.arrays))

    def transposed(self) -> Sparse:
        """The transpose, tidy if this is."""
        return Sparse.from_entries(self.n, self.indices, self.sources(), self.data)

    def dense(self, absent: Floats | None = None) -> Floats:
        """A new full array of a matrix with no repeated entry; elsewhere 0, or a row's `absent`."""
        require_cells(self.n * self.n, "a dense matrix", "Look entries up, or use to_scipy.")
        out = (
            np.zeros((self.n, self.n)) if absent is None else np.repeat(absent[:, None], self.n, 1)
        )
        kernels.rows.expand(*self.arrays, out)
        return out

    def slots(self, rows: Ints | Indices, columns: Ints | Indices) -> Ints:
        """Where a tidy matrix stores each (row, column), or -1."""
        return kernels.rows.locate(
            self.indptr,
            self.indices,
            contiguous(rows, np.int64),
            contiguous(columns, np.int64),
        )

    def at(self, rows: Ints | Indices, columns: Ints | Indices) -> Floats:
        """The value of a tidy matrix at each (row, column)."""
        slots = self.slots(rows, columns)
        return np.where(slots >= 0, self.data[slots], 0.0) if self.size else np.zeros(len(slots))

    def entry(self, row: int, column: int, absent: float = 0.0) -> float:
        """The value of a tidy matrix at one place."""
        end = self.indptr.item(row + 1)
        slot = bisect_left(self.indices.data, column, self.indptr.item(row), end)
        return self.data.item(slot) if slot < end and self.indices.item(slot) == column else absent

    def submatrix(self, states: Ints) -> Sparse:
        """The rows and columns of rising `states`, diagonal included."""
        place = np.full(self.n, -1, np.int32)
        place[states] = np.arange(len(states))
        rows, columns = place[self.sources()], place[self.indices]
        kept = (rows >= 0) & (columns >= 0)
        return Sparse.from_entries(len(states), rows[kept], columns[kept], self.data[kept])

    def among(self, states: Ints) -> tuple[Sparse, Floats]:
        """The off-diagonal entries among rising `states`, and each one's sum to all others."""
        place = np.full(self.n, -1, np.int32)
        place[states] = np.arange(len(states), dtype=np.int32)
        indptr, indices, data, exits = kernels.rows.restrict(*self.arrays, states, place)
        return Sparse(indptr, indices, data), exits

    def row_totals(self, values: Floats) -> Floats:
        """The sum over each row of one value for each entry."""
        return self.with_data(values).survey().sums

    def survey(self) -> Survey:
        """Row sums that are right to the last place, and the extremes that checks need."""
        survey, sums = kernels.rows.survey, np.empty(self.n)
        if self.size <= _STRETCH:
            return Survey(sums, *survey(*self.arrays, sums))
        expect(self.size)
        parts = self._by_stretch(
            lambda ends, rows: survey(ends, self.indices, self.data, sums[rows])
        )
        least, low, high, ordered, level = zip(*parts, strict=True)
        return Survey(sums, min(least), min(low), max(high), all(ordered), all(level))

    def divided(self, divisors: Floats) -> Floats:
        """The values, each over the divisor of its row."""
        divide, out = kernels.rows.divide, np.empty(self.size)
        self._by_stretch(lambda ends, rows: divide(ends, self.data, divisors[rows], out))
        return out

    def _by_stretch(self, task: Callable[[Ints, slice], T]) -> list[T]:
        """Run `task(offsets, rows)` on stretches of rows."""
        if self.size <= _STRETCH:
            return [task(self.indptr, slice(None))]
        cuts = np.searchsorted(self.indptr, np.arange(_STRETCH, self.size, _STRETCH))
        spans = list(pairwise(sorted({0, *cuts.tolist(), self.n})))
        return spread(
            lambda k: task(self.indptr[spans[k][0] : spans[k][1] + 1], slice(*spans[k])),
            len(spans),
            self.size,
        )

"""Square matrices as compressed sparse rows. `dense.Dense` has the same interface."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from markovcore._core.cached import Cached
from markovcore._core.limits import require_cells
from markovcore._core.threads import spread, threads_for
from markovcore._kernels import expect, kernels
from markovcore._kernels.arrays import Floats, Indices, Ints, Rows, contiguous

T = TypeVar("T")

# Entries in one job of a pass over the rows.
_STRETCH = 1 << 18
_WINDOW = 128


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
    def from_entries(n: int, rows: Ints | Indices, columns: Ints | Indices, data: Floats) -> Sparse:
        """Entries grouped by row, not yet tidy."""
        places = contiguous(rows, np.int32), contiguous(columns, np.int32)
        parts = min(threads_for(len(data)), max(len(data) // (n + 1), 1))
        grouped = kernels.rows.bucket(
            n, *places, contiguous(data, np.float64), parts, partial(spread, work=len(data))
        )
        return Sparse(*grouped)

    @staticmethod
    def sum(parts: list[Sparse], places: list[Indices] | None = None, n: int = 0) -> Sparse:
        """The tidy sum of matrices of one size, or of any whose states move to `places` among n."""
        if len(parts) == 1 and places is None:
            return parts[0]
        entries = [(part.sources(), part.indices, part.data) for part in parts]
        for k, place in enumerate(places or ()):
            entries[k] = place[entries[k][0]], place[entries[k][1]], entries[k][2]
        rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
        return Sparse.from_entries(n or parts[0].n, rows, columns, values).tidied()

    @property
    def size(self) -> int:
        """The number of stored entries."""
        return len(self.data)

    @property
    def arrays(self) -> Rows:
        """The offsets, columns and values."""
        return self.indptr, self.indices, self.data

    def equals(self, other: Sparse) -> bool:
        """Whether both store the same entries in the same order."""
        pairs: Iterable[tuple[Any, Any]] = zip(self.arrays, other.arrays, strict=True)
        return all(np.array_equal(own, theirs) for own, theirs in pairs)

    def lengths(self) -> Ints:
        """The number of entries in each row."""
        return self.indptr[1:] - self.indptr[:-1]

    def sources(self) -> Indices:
        """The row of each entry."""
        return self.per_entry(np.arange(self.n, dtype=np.int32))

    def with_data(self, data: Floats) -> Sparse:
        """Other values in the same places."""
        return Sparse(self.indptr, self.indices, data)

    def apart_from(self, other: Sparse) -> Sparse:
        """The same matrix, with copies of those arrays that are `other`'s too."""
        pairs: Iterable[tuple[Any, Any]] = zip(self.arrays, other.arrays, strict=True)
        return Sparse(*(own.copy() if own is theirs else own for own, theirs in pairs))

    def tidied(self) -> Sparse:
        """The tidy form, with repeated entries added up."""
        return Sparse(*kernels.rows.tidy(*self.arrays))

    def without_zeros(self) -> Sparse:
        """The tidy form of a matrix whose only fault may be stored zeros."""
        return self if self.data.all() else self.tidied()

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

    def full(self) -> Floats:
        """`dense` for those who will not write to it, which spares some a copy."""
        return self.dense()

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

    def row(self, state: int) -> Floats:
        """One row of a tidy matrix, as a full vector."""
        stored, out = slice(*self.indptr[state : state + 2]), np.zeros(self.n)
        out[self.indices[stored]] = self.data[stored]
        return out

    def submatrix(self, states: Ints) -> Sparse:
        """The rows and columns of rising `states`, diagonal included."""
        place = np.full(self.n, -1, np.int32)
        place[states] = np.arange(len(states))
        rows, columns = place[self.sources()], place[self.indices]
        kept = (rows >= 0) & (columns >= 0)
        return Sparse.from_entries(len(states), rows[kept], columns[kept], self.data[kept])

    def among(self, states: Ints) -> tuple[Sparse, Floats]:
        """The off-diagonal entries among `states`, and each one's sum to all others.

        They are tidy if the matrix is, and the states rise.
        """
        place = np.full(self.n, -1, np.int32)
        place[states] = np.arange(len(states), dtype=np.int32)
        indptr, indices, data, exits = kernels.rows.restrict(*self.arrays, states, place)
        return Sparse(indptr, indices, data), exits

    def block(self, first: int, last: int) -> tuple[Sparse, Floats]:
        """`among` a run of states, at a cost that does not grow with the others."""
        stored, size = slice(self.indptr[first], self.indptr[last]), last - first
        # All other states become one.
        columns = np.minimum((self.indices[stored] - first).view(np.uint32), size).view(np.int32)
        ends = np.append(self.indptr[first : last + 1], stored.stop) - stored.start
        return Sparse(ends, columns, self.data[stored]).among(np.arange(size))

    def per_entry(self, values: NDArray[Any]) -> NDArray[Any]:
        """One value for each row, repeated for each of its entries."""
        return np.repeat(values, self.lengths())

    def surprises(self, values: Floats) -> tuple[Floats, Floats]:
        """How much each entry's step changes `values` beyond its row's mean, and those means."""
        surprises, out, means = kernels.sums.surprises, np.empty(self.size), np.empty(self.n)
        self._by_stretch(
            lambda first, last: surprises(self.arrays, first, last, values, out, means)
        )
        return out, means

    def row_totals(self, values: Floats) -> Floats:
        """The sum over each row of one value for each entry."""
        return self.with_data(values).survey().sums

    def times(
        self,
        x: Floats,
        scale: Floats | None = None,
        base: Floats | None = None,
        out: Floats | None = None,
    ) -> Floats:
        """`scale * (self @ x) + base`, for a contiguous vector or pair of columns."""
        pull, rows = kernels.pulls.pull, self._derived(_by_length)
        result = np.empty(x.shape) if out is None else out
        flat = x.ravel(), scale, None if base is None else base.ravel(), result.ravel()
        self._by_stretch(lambda a, b: pull(self.arrays, rows[a:b], *flat))
        return result

    def times_exactly(self, x: Floats, diagonal: Floats, base: Floats) -> Floats:
        """`self @ x + diagonal * x + base`, as the kernel `pull_exactly` describes."""
        pull, out = kernels.pulls.pull_exactly, np.empty((3, self.n))
        rows = self._derived(_by_length)
        self._by_stretch(lambda a, b: pull(self.arrays, rows[a:b], x, diagonal, base, out))
        return out

    def survey(self) -> Survey:
        """Row sums that are right to the last place, and the extremes that checks need."""
        survey, sums = kernels.sums.survey, np.empty(self.n)
        if self.size <= _STRETCH:
            return Survey(sums, *survey(*self.arrays, sums))
        expect(self.size)
        parts = self._by_stretch(
            lambda a, b: survey(self.indptr[a : b + 1], self.indices, self.data, sums[a:b])
        )
        least, low, high, ordered, level = zip(*parts, strict=True)
        return Survey(sums, min(least), min(low), max(high), all(ordered), all(level))

    def divided(self, divisors: Floats) -> Sparse:
        """Each row over its divisor."""
        divide, out = kernels.sums.divide, np.empty(self.size)
        self._by_stretch(lambda a, b: divide(self.indptr[a : b + 1], self.data, divisors[a:b], out))
        return self.with_data(out)

    def _by_stretch(self, task: Callable[[int, int], T]) -> list[T]:
        """Run `task(first, last)` on stretches of rows."""
        if self.size <= _STRETCH:
            return [task(0, self.n)]
        spans = self._derived(_spans)
        return spread(lambda k: task(*spans[k]), len(spans), self.size)


def _spans(matrix: Sparse) -> list[tuple[int, int]]:
    """Stretches of rows with about as many entries each, and an even number of them."""
    count = -(-matrix.size // (2 * _STRETCH)) * 2
    cuts = np.searchsorted(matrix.indptr, np.arange(count) * matrix.size // count)
    cuts -= cuts % _WINDOW
    return list(pairwise(sorted({*cuts.tolist(), matrix.n})))


def _by_length(matrix: Sparse) -> Indices:
    """The rows, sorted by length within windows, so that a processor foresees where each ends."""
    rows, lengths = np.arange(matrix.n, dtype=np.int32), matrix.lengths()
    if matrix.n > 2048 and np.count_nonzero(lengths[1:] != lengths[:-1]) > matrix.n // 8:
        whole = matrix.n - matrix.n % _WINDOW
        windows = rows[:whole].reshape(-1, _WINDOW)
        order = lengths[:whole].astype(np.uint8).reshape(-1, _WINDOW).argsort(kind="stable")
        np.add(windows[:, :1].copy(), order, out=windows, casting="unsafe")
    return rows

"""Square matrices as compressed sparse rows. `dense.Dense` has the same interface."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.cached import Cached
from markovcore._core.copies import copied
from markovcore._core.limits import require_cells
from markovcore._core.stretches import Survey, by_length, by_stretch, divided, survey
from markovcore._core.threads import by_chunk, spread, threads_for
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, Indices, Ints, Rows, contiguous, entries_of, sums_at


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
    def diagonal(values: Floats) -> Sparse:
        """The matrix with these values on its diagonal, zeros included."""
        return Sparse(np.arange(len(values) + 1), np.arange(len(values), dtype=np.int32), values)

    @staticmethod
    def sum(parts: list[Sparse]) -> Sparse:
        """The tidy sum of matrices of one size. A lone one is returned as it is."""
        if len(parts) == 1:
            return parts[0]
        return Sparse.joined(parts[0].n, [(p.sources(), p.indices, p.data) for p in parts])

    @staticmethod
    def joined(n: int, entries: list[tuple[Indices, Indices, Floats]]) -> Sparse:
        """The tidy sum of some lists of rows, columns and values."""
        rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
        return Sparse.from_entries(n, rows, columns, values).tidied()

    @property
    def size(self) -> int:
        """The number of stored entries."""
        return len(self.data)

    @property
    def is_full(self) -> bool:
        """Whether over two thirds of the cells are stored."""
        return 3 * self.size > 2 * self.n**2

    @property
    def arrays(self) -> Rows:
        """The offsets, columns and values."""
        return self.indptr, self.indices, self.data

    def stored_rows(self) -> tuple[Ints, Indices | None, Floats]:
        """`arrays` at no cost: the columns are None where every cell is stored, zeros too."""
        return self.arrays

    def equals(self, other: Sparse) -> bool:
        """Whether both store the same entries in the same order."""
        pairs: Iterable[tuple[Any, Any]] = zip(self.arrays, other.arrays, strict=True)
        return all(np.array_equal(own, theirs) for own, theirs in pairs)

    def lengths(self) -> Ints:
        """The number of entries in each row."""
        return self.indptr[1:] - self.indptr[:-1]

    def longest(self) -> int:
        """A bound on the entries in a row."""
        return self.n if self.is_full else int(self.lengths().max())

    def sources(self) -> Indices:
        """The row of each entry."""
        return kernels.rows.owners(self.indptr)

    def rows_of(self, slots: Ints | int) -> Any:
        """The rows of some stored entries."""
        return self.indptr.searchsorted(slots, "right") - 1

    def sample(self) -> tuple[Ints, Indices, Floats]:
        """The rows, columns and values of up to 200 entries, evenly spaced."""
        slots = np.arange(0, self.size, self.size // 200 + 1)
        return self.rows_of(slots), self.indices[slots], self.data[slots]

    def with_data(self, data: Floats) -> Sparse:
        """Other values in the same places."""
        return Sparse(self.indptr, self.indices, data)

    def apart_from(self, other: Sparse) -> Sparse:
        """The same matrix, with copies of those arrays that are `other`'s too."""
        pairs: Iterable[tuple[Any, Any]] = zip(self.arrays, other.arrays, strict=True)
        return Sparse(*(copied(own) if own is theirs else own for own, theirs in pairs))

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

    def dense_view(self) -> Floats:
        """A full array that must not be written to, and may be the storage itself."""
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
        if not self.size:
            return np.zeros(len(rows))
        data, out = self.data, np.empty(len(rows))

        def job(first: int, last: int) -> None:
            slots = self.slots(rows[first:last], columns[first:last])
            out[first:last] = np.where(slots >= 0, data.take(slots), 0.0)

        by_chunk(job, len(out), 5)
        return out

    def entry(self, row: int, column: int, absent: float) -> float:
        """The value of a tidy matrix at one place."""
        end = self.indptr.item(row + 1)
        slot = bisect_left(self.indices.data, column, self.indptr.item(row), end)
        return self.data.item(slot) if slot < end and self.indices.item(slot) == column else absent

    def submatrix(self, states: Ints) -> Sparse:
        """The rows and columns of rising `states`, diagonal included."""
        return self._restricted(contiguous(states, np.int64), diagonal=True)[0]

    def among(self, states: Ints) -> tuple[Sparse, Floats]:
        """The off-diagonal entries among `states`, and each one's sum to all others.

        They are tidy if the matrix is, and the states rise.
        """
        return self._restricted(states, diagonal=False)

    def _restricted(self, states: Ints, diagonal: bool) -> tuple[Sparse, Floats]:
        place = np.full(self.n, -1, np.int32)
        place[states] = np.arange(len(states), dtype=np.int32)
        indptr, indices, data, exits = kernels.rows.restrict(*self.arrays, states, place, diagonal)
        return Sparse(indptr, indices, data), exits

    def into_groups(self, states: Ints, group: Indices, count: int) -> Floats:
        """The sums from each of `states` into `count` groups of columns, none of them empty.

        Group -1 is left out.
        """
        part = Sparse(*kernels.rows.restrict(*self.arrays, states, group, True)[:3])
        cells = part.per_entry(np.arange(part.n) * count) + part.indices
        return sums_at(cells, part.data, part.n * count).reshape(part.n, count)

    def off_diagonal(self) -> Sparse:
        """The entries off the diagonal, in the same order."""
        return self.among(np.arange(self.n))[0]

    def per_entry(self, values: NDArray[Any]) -> NDArray[Any]:
        """One value for each row, repeated for each of its entries."""
        return np.repeat(values, self.lengths())

    def surprises(self, values: Floats) -> tuple[Floats, Floats]:
        """How much each entry's step changes `values` beyond its row's mean, and those means."""
        surprises, out, means = kernels.sums.surprises, np.empty(self.size), np.empty(self.n)
        by_stretch(
            self.indptr, lambda first, last: surprises(self.arrays, first, last, values, out, means)
        )
        return out, means

    def row_totals(self, values: Floats) -> Floats:
        """The sum over each row of one value for each entry."""
        return survey(self.indptr, values).sums

    def times(
        self,
        x: Floats,
        scale: Floats | None = None,
        base: Floats | None = None,
        out: Floats | None = None,
    ) -> Floats:
        """`scale * (self @ x) + base`, for a contiguous vector or pair of columns."""
        pull, order = kernels.pulls.pull, self._derived(_pull_order)
        result = np.empty(x.shape) if out is None else out
        flat = x.ravel(), scale, None if base is None else base.ravel(), result.ravel()
        by_stretch(self.indptr, partial(pull, self.arrays, order, *flat))
        return result

    def carried(self, states: Ints, masses: Floats) -> tuple[Ints, Floats] | None:
        """Where one step takes the masses on a few states; None if their rows are not few."""
        if len(states) == 1:
            row = slice(*self.indptr[states[0] : states[0] + 2])
            return self.indices[row].astype(np.int64), masses[0] * self.data[row]
        if 100 * (self.indptr[states + 1] - self.indptr[states]).sum() > self.size + 2 * self.n:
            return None
        owner, slots = entries_of(self.indptr, states)
        reached, place = np.unique(self.indices[slots].astype(np.int64), return_inverse=True)
        return reached, sums_at(place, masses[owner] * self.data[slots])

    def times_exactly(self, x: Floats, diagonal: Floats, base: Floats) -> Floats:
        """`self @ x + diagonal * x + base`, as the kernel `pull_exactly` describes."""
        pull, out = kernels.pulls.pull_exactly, np.empty((3, self.n))
        by_stretch(self.indptr, partial(pull, self.arrays, x, diagonal, base, out))
        return out

    def survey(self) -> Survey:
        """The row sums, and what checks need to know."""
        return survey(self.indptr, self.data, self.indices)

    def scaled(self, factor: float) -> Sparse:
        """A tidy matrix times a number, less any entries that become 0."""
        return self.with_data(self.data * factor).without_zeros()

    def divided(self, divisors: Floats) -> Sparse:
        """Each row over its divisor."""
        return self.with_data(divided(self.indptr, self.data, divisors))


def _pull_order(matrix: Sparse) -> Indices | None:
    return by_length(matrix.lengths())

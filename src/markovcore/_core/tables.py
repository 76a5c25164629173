"""Read-only results by state: `Vector` and `Matrix`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from markovcore._core.cached import Cached
from markovcore._core.copies import copied
from markovcore._core.display import SHOWN, as_html, as_text, corner
from markovcore._core.labels import brief, is_xarray
from markovcore._core.numbers import as_floats
from markovcore._core.optional import optional
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._kernels.arrays import Floats
from markovcore.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array


def pandas_index(states: States[Any]) -> pd.Index[Any]:
    """The labels as a flat index, in which a tuple is one label."""
    pandas = optional("pandas", "to_pandas")
    index: pd.Index[Any] = (
        pandas.RangeIndex(len(states))
        if states.are_positions
        else pandas.Index(states.array, tupleize_cols=False, copy=True)
    )
    return index


def _own_labels(values: Any) -> States[Any] | None:
    if is_xarray(values) and values.ndim == 1 and values.indexes:
        values = values.to_pandas()
    return States.of(values.keys(), "values") if hasattr(values, "keys") else None


class Vector[S: Hashable](Cached):
    """A number for each state. It is looked up by label, and iterates over its labels.

    >>> times = mc.Vector([2.5, 0.0], ["work", "home"])
    >>> times["work"], list(times), np.asarray(times)
    (2.5, ['work', 'home'], array([2.5, 0. ]))
    """

    __slots__ = ("_states", "_values")

    def __init__(self, values: Any, states: Any = None) -> None:
        if (own := _own_labels(values)) is not None:
            states = own if states is None else States.of(states)
            is_bare = hasattr(values, "iloc") and own == range(len(own))
            if own != states and not (is_bare and set(states) != set(own)):
                raise InputError(
                    f"values has the labels {own}, not {states}. Give just its numbers to "
                    "replace its labels, or leave out states."
                )
        array = as_floats([*values.values()] if isinstance(values, Mapping) else values, "values")
        labels: States[Any] = States.of(range(array.size) if states is None else states)
        if array.shape != (len(labels),):
            raise InputError(f"values has shape {array.shape}. Give one for each of the states.")
        self._adopt(array.copy(), labels)

    def _adopt(self, values: Floats, states: States[S]) -> None:
        values.setflags(write=False)
        self._cache = {}
        self._values = values
        self._states = states

    @classmethod
    def _wrap(cls, values: Floats, states: States[Any]) -> Self:
        """An instance that takes over a valid array without a check or a copy."""
        made = object.__new__(cls)
        made._adopt(values, states)
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return self._wrap, (self._values, self._states)

    @property
    def states(self) -> States[S]:
        """The labels, in the order of `np.asarray(self)`."""
        return self._states

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[S]:
        return iter(self._states)

    def __contains__(self, label: object) -> bool:
        return label in self._states

    def __getitem__(self, label: S) -> float:
        return self._values.item(self._states.index(label))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self._values.view(), dtype=dtype, copy=copy)

    def keys(self) -> States[S]:
        """The labels, so that `dict(self)` works."""
        return self._states

    def items(self) -> Iterator[tuple[S, float]]:
        """The pairs of label and value, in state order."""
        return zip(self._states, self._values.data, strict=True)

    def to_pandas(self) -> pd.Series[float]:
        """A new Series, indexed by label."""
        index = pandas_index(self._states)
        series: pd.Series[float] = optional("pandas", "to_pandas").Series(
            self._values, index, copy=True
        )
        return series

    def __repr__(self) -> str:
        shown = [f"{brief(label)}: {value:.6g}" for label, value in islice(self.items(), SHOWN)]
        if len(self) > SHOWN:
            shown.append(f"... {len(self) - SHOWN:,} more")
        return f"{type(self).__name__}({{{', '.join(shown)}}})"

    def _repr_html_(self) -> str:
        cells = corner(self._states, [None], lambda label, _: self[label])
        return as_html(
            f"{type(self).__name__}: {len(self):,} states", [["state", "value"], *cells[1:]]
        )


class Matrix[R: Hashable, S: Hashable]:
    """A number for each row and column, looked up by label. A square one may be stored sparse.

    >>> table = mc.Chain([[0.8, 0.2], [0.4, 0.6]], ["sun", "rain"]).evolve("sun", 2)
    >>> round(table[2, "rain"], 6), table.rows, table.columns
    (0.28, [0, 1, 2], ['sun', 'rain'])
    """

    __slots__ = ("_absent", "_columns", "_rows", "_values")

    def __init__(
        self,
        values: Floats | Sparse,
        rows: States[R],
        columns: States[S],
        absent: Floats | None = None,
    ) -> None:
        """Only the library makes matrices. `absent` is each row's value where none is stored."""
        self._absent = absent
        if isinstance(values, np.ndarray):
            values.setflags(write=False)
        self._values = values
        self._rows = rows
        self._columns = columns

    def __reduce__(self) -> tuple[Any, ...]:
        return Matrix, (self._values, self._rows, self._columns, self._absent)

    @property
    def rows(self) -> States[R]:
        """The labels of the rows."""
        return self._rows

    @property
    def columns(self) -> States[S]:
        """The labels of the columns."""
        return self._columns

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self._rows), len(self._columns)

    def __getitem__(self, pair: tuple[R, S]) -> float:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise InputError(f"the index is {brief(pair)}. Give two labels: [row, column].")
        row, column = self._rows.index(pair[0]), self._columns.index(pair[1])
        if isinstance(self._values, Sparse):
            return self._values.entry(
                row, column, 0.0 if self._absent is None else self._absent.item(row)
            )
        return self._values.item(row, column)

    # Without this, Python would iterate by calling `__getitem__` with 0, 1, 2 and so on.
    __iter__ = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if isinstance(self._values, Sparse):
            return np.asarray(self._values.dense(self._absent), dtype=dtype)
        return np.array(self._values.view(), dtype=dtype, copy=copy)

    def to_numpy(self) -> Floats:
        """A new full array. Raises `TooLargeError` for a large sparse matrix."""
        return np.ascontiguousarray(self.__array__(copy=True))

    def to_scipy(self) -> csr_array[np.float64]:
        """A new SciPy array in CSR format."""
        make = optional("scipy.sparse", "to_scipy").csr_array
        values = self._values if self._absent is None else self.to_numpy()
        if isinstance(values, Sparse):
            # SciPy widens the column indices to the type of the offsets.
            ends = values.indptr.astype(np.int32 if values.size < 2**31 else np.int64)
            result: csr_array[np.float64] = make(
                (copied(values.data), copied(values.indices), ends), self.shape
            )
        else:
            result = make(values)
        return result

    def to_pandas(self) -> pd.DataFrame:
        """A new DataFrame with the labels. Raises `TooLargeError` for a large sparse matrix."""
        frame: pd.DataFrame = optional("pandas", "to_pandas").DataFrame(
            self.to_numpy(), pandas_index(self._rows), pandas_index(self._columns), copy=False
        )
        return frame

    def _corner(self) -> list[list[str]]:
        return corner(self._rows, self._columns, lambda row, column: self[row, column])

    def __repr__(self) -> str:
        return as_text("Matrix {:,} x {:,}".format(*self.shape), self._corner())

    def _repr_html_(self) -> str:
        return as_html("Matrix {:,} x {:,}".format(*self.shape), self._corner())

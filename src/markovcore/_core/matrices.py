"""The one conversion of every kind of matrix into a `Sparse` and its labels."""

import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from markovcore._core import arrow
from markovcore._core.axes import require_same_order, without_xarray
from markovcore._core.dense import Dense, permuted, stored
from markovcore._core.encoding import MISSING, encode
from markovcore._core.entries import Entries, by_row_label, from_graph, from_mapping
from markovcore._core.frames import from_frame, from_sparse_frame, is_sparse
from markovcore._core.numbers import as_floats
from markovcore._core.scalars import require_filled, require_square
from markovcore._core.scipy_arrays import from_scipy
from markovcore._core.sparse import Sparse
from markovcore._core.square import Square
from markovcore._core.states import States
from markovcore._core.tables import Matrix
from markovcore._core.vectors import Numbers
from markovcore._kernels.arrays import Floats
from markovcore.errors import InputError

_PLAIN_ROWS = {list, tuple, np.ndarray}


class SparseArray(Protocol):
    """A SciPy sparse array or matrix."""

    def tocoo(self) -> Any: ...


class Frame(Protocol):
    """A pandas DataFrame."""

    def iterrows(self) -> Any: ...


class Graph(Protocol):
    """A NetworkX graph."""

    def is_multigraph(self) -> bool: ...


class Edges[S: Hashable]:
    """A matrix given as its entries: edge k runs from `sources[k]` to `targets[k]`.

    Repeated edges add up, and each weighs 1 unless `weights` says otherwise. The states are the
    labels that occur, sorted if they can be; `states` gives another order, or further states.

    >>> mc.Chain.from_weights(mc.Edges(["a", "a", "b"], ["a", "b", "a"]))["a", "b"]
    0.5
    """

    __slots__ = ("_entries",)

    def __init__(
        self,
        sources: Iterable[S],
        targets: Iterable[S],
        weights: Iterable[float] | None = None,
        states: Iterable[S] | None = None,
    ) -> None:
        require_same_order({"sources": sources, "targets": targets, "weights": weights})
        labels, (rows, columns) = encode({"sources": sources, "targets": targets})
        if weights is None:
            values = np.ones(len(rows))
        else:
            listed = (
                weights if isinstance(weights, Sized) or np.isscalar(weights) else list(weights)
            )
            values = as_floats(listed, "weights").copy()
        if not rows.shape == columns.shape == values.shape:
            raise InputError(
                f"there are {len(rows):,} sources, {len(columns):,} targets and "
                f"{values.size:,} weights. Give one of each for every edge."
            )
        for name, column in ("sources", rows), ("targets", columns):
            if column.min(initial=0) == MISSING:
                raise InputError(
                    f"{name} has a missing value at position {column.argmin()}. Drop that edge."
                )
        entries = Entries(labels, rows, columns, values)
        self._entries = entries.checked() if states is None else entries.relabelled(states)

    def __repr__(self) -> str:
        return f"<Edges: {len(self._entries.values):,} among {len(self._entries.states):,} states>"


type Unlabelled = Sequence[Numbers] | NDArray[Any] | SparseArray
type LabelledMatrix[S: Hashable] = (
    Mapping[S, Mapping[S, float]] | Edges[S] | Square[S] | Matrix[S, S]
)
type AnyMatrix = Unlabelled | LabelledMatrix[Any] | Frame | Graph


class Table(NamedTuple):
    """A matrix with valid indices and unchecked values. It may be untidy.

    If it is `borrowed` its arrays may be the caller's, so whatever is kept must go through `own`.
    """

    matrix: Sparse
    states: States[Any]
    borrowed: bool = False

    def own(self, made: Sparse) -> Sparse:
        """A matrix that was made from this one, sharing nothing with the caller."""
        return made.apart_from(self.matrix) if self.borrowed else made


class _Grid(NamedTuple):
    values: Floats
    rows: States[Any]
    columns: States[Any]

    def table(self, states: Iterable[Any] | None) -> Table:
        labels = self.rows.union([self.columns]) if states is None else States.of(states)
        rows, columns = (labels.positions(side, "the matrix") for side in self[1:])
        if not len(labels) == len(rows) == len(columns):
            i, j = np.nonzero(self.values)
            return Table(
                Sparse.from_entries(len(labels), rows[i], columns[j], self.values[i, j]), labels
            )
        values = np.require(self.values, requirements="A")
        if not (self.rows == labels == self.columns and values.flags.c_contiguous):
            return Table(stored(*permuted(values, np.argsort(rows), np.argsort(columns))), labels)
        matrix = stored(values)
        return Table(matrix, labels, _holds(matrix, self.values))


def _holds(matrix: Sparse, array: Floats) -> bool:
    return isinstance(matrix, Dense) and np.may_share_memory(matrix.dense_view(), array)


def convert(matrix: Any, states: Iterable[Any] | None = None) -> Table:
    """Any kind of matrix as a `Table`. For labelled input, `states` sets the order."""
    matrix = without_xarray(matrix)
    if _may_have_labelled_rows(matrix):
        states = None if states is None else States.of(states)
        matrix = by_row_label(matrix, states) or matrix
    if isinstance(matrix, np.ndarray | list):
        table = _from_array(matrix, states)
    elif hasattr(matrix, "tocoo") and not hasattr(matrix, "iterrows"):
        table = _by_position(from_scipy(matrix), states, borrowed=matrix.format == "csr")
    elif isinstance(matrix, Square) and states is None:
        table = Table(matrix._matrix, matrix._states)
    elif arrow.header_of(matrix):
        raise InputError(
            "a table of Polars or Arrow has no row labels to match its header to. Give "
            "np.asarray(table) with states=, or for a list of links mc.Edges."
        )
    elif (found := _labelled(matrix)) is None:
        table = _from_array(matrix, states)
    elif isinstance(found, _Grid):
        table = found.table(states)
    else:
        labels, rows, columns, values = found.relabelled(states)
        table = Table(Sparse.from_entries(len(labels), rows, columns, values), labels)
    require_filled((table.matrix.n,))
    return table


def has_labels(matrix: object) -> bool:
    """Whether a matrix names its own states."""
    matrix, kinds = without_xarray(matrix), (Edges, Square, Matrix, Mapping)
    labelled = (
        isinstance(matrix, kinds) or hasattr(matrix, "iterrows") or hasattr(matrix, "is_multigraph")
    )
    return labelled and not hasattr(matrix, "nnz")


def _may_have_labelled_rows(matrix: Any) -> bool:
    return isinstance(matrix, list | tuple) and not set(map(type, matrix)) <= _PLAIN_ROWS


def _by_position(matrix: Sparse, states: Iterable[Any] | None, borrowed: bool) -> Table:
    if states is None:
        return Table(matrix, States(range(matrix.n)), borrowed)
    labels = States.of(states)
    if len(labels) != matrix.n:
        raise InputError(
            f"there are {len(labels):,} states for {matrix.n:,} rows. Give one label for each row."
        )
    return Table(matrix, labels, borrowed)


def _from_array(matrix: Any, states: Iterable[Any] | None) -> Table:
    try:
        array = as_floats(matrix, "the matrix")
    except InputError:
        for number, row in enumerate(matrix if isinstance(matrix, list | tuple) else ()):
            if hasattr(row, "tocoo"):
                raise InputError(
                    f"row {number} is sparse. Join the rows with scipy.sparse.vstack."
                ) from None
            if (length := len(row) if isinstance(row, Sized) else 1) != len(matrix):
                raise InputError(
                    f"the matrix is ragged: row {number} has {length} entries, not {len(matrix)}. "
                    "Give each row an entry for each state."
                ) from None
        raise
    require_square(array.shape)
    full = stored(array)
    return _by_position(full, states, _holds(full, array))


def _labelled(matrix: Any) -> Entries | _Grid | None:
    if isinstance(matrix, Edges):
        return matrix._entries
    if isinstance(matrix, Square):
        return _stored_entries(matrix._matrix, matrix._states)
    if isinstance(matrix, Matrix):
        if isinstance(matrix._values, Sparse) and matrix._absent is None:
            return _stored_entries(matrix._values, matrix.rows)
        return _Grid(np.asarray(matrix), matrix.rows, matrix.columns)
    if type(matrix).__name__.endswith("EdgeView"):
        raise InputError("the matrix is a view of a graph's edges. Give the graph itself.")
    if isinstance(matrix, Mapping):
        return from_mapping(matrix).checked()
    if "pandas" in sys.modules and isinstance(matrix, sys.modules["pandas"].DataFrame):
        return from_sparse_frame(matrix) if is_sparse(matrix) else _Grid(*from_frame(matrix))
    if hasattr(matrix, "is_multigraph"):
        return from_graph(matrix).checked()
    return None


def _stored_entries(matrix: Sparse, states: States[Any]) -> Entries:
    return Entries(states, matrix.sources(), matrix.indices, matrix.data)

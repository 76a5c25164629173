"""The one conversion of every kind of matrix into sparse rows and their labels."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from itertools import chain
from numbers import Real
from typing import Any, Generic, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from markovcore._core.encoding import MISSING, encode
from markovcore._core.labels import S, States, brief, listing
from markovcore._core.limits import require_states
from markovcore._core.sparse import Sparse
from markovcore._core.square import Square
from markovcore._core.tables import Matrix
from markovcore._core.vectors import Numbers, as_floats, is_labelled
from markovcore._kernels.arrays import Floats, Indices, Ints, contiguous
from markovcore.errors import InputError


class SparseArray(Protocol):
    """A SciPy sparse array or matrix."""

    def tocoo(self) -> Any: ...


class Frame(Protocol):
    """A pandas DataFrame."""

    def iterrows(self) -> Any: ...


class Graph(Protocol):
    """A NetworkX graph."""

    def is_multigraph(self) -> bool: ...


class Edges(Generic[S]):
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
        self._entries = _Entries(labels, rows, columns, values).relabelled(states)

    def __repr__(self) -> str:
        return f"<Edges: {len(self._entries.values):,} among {len(self._entries.states):,} states>"


Unlabelled: TypeAlias = Sequence[Numbers] | NDArray[Any] | SparseArray
LabelledMatrix: TypeAlias = Mapping[S, Mapping[S, float]] | Edges[S] | Square[S] | Matrix[S, S]
AnyMatrix: TypeAlias = Unlabelled | LabelledMatrix[Any] | Frame | Graph


class Table(NamedTuple):
    """Sparse rows with valid indices and unchecked values. They may be untidy."""

    matrix: Sparse
    states: States[Any]
    borrowed: bool = False  # the arrays are the caller's: copy them before keeping them


class _Entries(NamedTuple):
    states: States[Any]
    rows: Ints | Indices
    columns: Ints | Indices
    values: Floats

    def relabelled(self, states: Iterable[Any] | None) -> _Entries:
        if states is None:
            return self
        wanted = States.of(states)
        place = wanted.positions(self.states, "the matrix").astype(np.int32)
        return _Entries(wanted, place[self.rows], place[self.columns], self.values)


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
        values = self.values if self.rows == labels else self.values[np.argsort(rows)]
        values = values if self.columns == labels else values[:, np.argsort(columns)]
        return Table(Sparse.from_dense(values), labels)


def convert(matrix: Any, states: Iterable[Any] | None = None) -> Table:
    """Any kind of matrix as a `Table`. For labelled input, `states` sets the order."""
    if isinstance(matrix, np.ndarray | list):
        table = _by_position(_from_array(matrix), states, borrowed=False)
    elif hasattr(matrix, "tocoo") and not hasattr(matrix, "iterrows"):
        table = _by_position(_from_scipy(matrix), states, borrowed=matrix.format == "csr")
    elif isinstance(matrix, Square) and states is None:
        table = Table(matrix._matrix, matrix._states)
    elif (found := _labelled(matrix)) is None:
        table = _by_position(_from_array(matrix), states, borrowed=False)
    elif isinstance(found, _Grid):
        table = found.table(states)
    else:
        labels, rows, columns, values = found.relabelled(states)
        table = Table(Sparse.from_entries(len(labels), rows, columns, values), labels)
    if table.matrix.n == 0:
        raise InputError("the matrix is empty. Give at least one state.")
    return table


def has_labels(matrix: object) -> bool:
    """Whether a matrix names its own states."""
    kinds = Edges, Square, Matrix, Mapping
    labelled = (
        isinstance(matrix, kinds) or hasattr(matrix, "iterrows") or hasattr(matrix, "is_multigraph")
    )
    return labelled and not hasattr(matrix, "nnz")


def _by_position(matrix: Sparse, states: Iterable[Any] | None, borrowed: bool) -> Table:
    if states is None:
        return Table(matrix, States(range(matrix.n)), borrowed)
    labels = States.of(states)
    if len(labels) != matrix.n:
        raise InputError(
            f"there are {len(labels):,} states for {matrix.n:,} rows. Give one label for each row."
        )
    return Table(matrix, labels, borrowed)


def _require_square(shape: tuple[int, ...]) -> None:
    if 0 in shape:
        raise InputError("the matrix is empty. Give at least one state.")
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(
            f"the matrix has shape {shape}, which is not square. Give a row and a column for "
            "each state, or labels: a DataFrame, a dict of dicts, or mc.Edges for a list of links."
        )
    require_states(shape[0])


def _from_array(matrix: Any) -> Sparse:
    try:
        array = as_floats(matrix, "the matrix")
    except InputError:
        for number, row in enumerate(matrix if isinstance(matrix, list | tuple) else ()):
            if (length := len(row) if isinstance(row, Sized) else 1) != len(matrix):
                raise InputError(
                    f"the matrix is ragged: row {number} has {length} entries, not {len(matrix)}. "
                    "Give each row an entry for each state."
                ) from None
        raise
    _require_square(array.shape)
    return Sparse.from_dense(array)


def _from_scipy(matrix: Any) -> Sparse:
    """SciPy checks indices only on request, so nothing of it runs on compressed ones here."""
    _require_square(matrix.shape)
    n = matrix.shape[0]
    if matrix.format == "bsr":
        checked_rows(
            matrix.indptr,
            matrix.indices,
            len(matrix.data),
            n // matrix.blocksize[0],
            n // matrix.blocksize[1],
        )
    if matrix.format not in ("csr", "csc"):
        entries = matrix if matrix.format == "coo" else matrix.tocoo()
        rows, columns = _checked_indices(entries.row, n), _checked_indices(entries.col, n)
        if not rows.shape == columns.shape == entries.data.shape:
            raise InputError("the sparse matrix has arrays of unequal length. Build it again.")
        return Sparse.from_entries(n, rows, columns, as_floats(entries.data, "the matrix"))
    indptr, indices = checked_rows(matrix.indptr, matrix.indices, len(matrix.data), n, n)
    data = contiguous(as_floats(matrix.data[: len(indices)], "the matrix"), np.float64)
    stored = Sparse(indptr, indices, data)
    return stored if matrix.format == "csr" else stored.transposed()


def checked_rows(
    indptr: NDArray[Any], indices: NDArray[Any], values: int, rows: int, columns: int
) -> tuple[Ints, Indices]:
    """Offsets and column indices that are safe for a kernel."""
    ends = contiguous(indptr, np.int64)
    if ends.shape != (rows + 1,) or ends[0] != 0 or ends[-1] > min(len(indices), values):
        raise InputError("indptr of the sparse matrix does not fit its arrays. Build it again.")
    if (falls := ends[1:] < ends[:-1]).any():
        raise InputError(
            f"indptr of the sparse matrix falls after {falls.argmax()}. Build it again."
        )
    return ends, _checked_indices(indices[: ends[-1]], columns)


def _checked_indices(indices: NDArray[Any], n: int) -> Indices:
    # Read as unsigned, a negative index is a large one.
    unsigned = indices.view(indices.dtype.str.replace("i", "u"))
    if len(indices) and unsigned.max() >= n:
        place = int(unsigned.argmax())
        raise InputError(
            f"the sparse matrix has index {indices[place]} at stored entry {place}, outside 0 to "
            f"{n - 1}. Number the states from 0, or give the matrix a larger shape."
        )
    return contiguous(indices, np.int32)


def _labelled(matrix: Any) -> _Entries | _Grid | None:
    if isinstance(matrix, Edges):
        return matrix._entries
    if isinstance(matrix, Square):
        return _stored_entries(matrix._matrix, matrix._states)
    if isinstance(matrix, Matrix):
        if isinstance(matrix._values, Sparse) and matrix._absent is None:
            return _stored_entries(matrix._values, matrix.rows)
        return _Grid(np.asarray(matrix), matrix.rows, matrix.columns)
    if isinstance(matrix, Mapping):
        return _from_mapping(matrix)
    if "pandas" in sys.modules and isinstance(matrix, sys.modules["pandas"].DataFrame):
        return _from_frame(matrix)
    if hasattr(matrix, "is_multigraph"):
        return _from_graph(matrix)
    return None


def _stored_entries(matrix: Sparse, states: States[Any]) -> _Entries:
    return _Entries(states, matrix.sources(), matrix.indices, matrix.data)


def _from_mapping(matrix: Mapping[Any, Any]) -> _Entries:
    rows = []
    for label, row in matrix.items():
        if not is_labelled(row):
            raise InputError(
                f"row {brief(label)} is {brief(row)}. Give a mapping from next state to number; "
                "for lists of links use mc.Edges."
            )
        rows.append(row if type(row) is dict else dict(row.items()))
    targets = list(chain.from_iterable(rows))
    states = States.of(list(matrix), "the matrix").union([targets])
    if len(states) > len(rows):
        texts = {str(label): label for label in states[: len(rows)]}
        if twins := [label for label in states[len(rows) :] if str(label) in texts]:
            raise InputError(
                f"there is a row {brief(texts[str(twins[0])])} and a column {brief(twins[0])}. "
                "Give the labels of both the same type."
            )
    numbers = list(chain.from_iterable(map(dict.values, rows)))
    sources = np.repeat(np.arange(len(rows)), np.fromiter(map(len, rows), np.int64, len(rows)))
    with suppress(InputError):
        if (values := as_floats(numbers, "the matrix")).ndim == 1:
            return _Entries(states, sources, states.positions(targets), values)
    k = next(
        k for k, x in enumerate(numbers) if isinstance(x, Sized) or not hasattr(x, "__float__")
    )
    raise InputError(
        f"row {brief(states[sources[k]])}, column {brief(targets[k])} is {brief(numbers[k])}. "
        "Give a number."
    )


def _from_graph(graph: Any) -> _Entries:
    if graph.is_multigraph():
        return _from_mapping(
            {
                node: {other: _total_weight(links) for other, links in near.items()}
                for node, near in graph.adjacency()
            }
        )
    return _from_mapping(
        {
            node: {other: link.get("weight", 1) for other, link in near.items()}
            for node, near in graph.adjacency()
        }
    )


def _total_weight(links: Mapping[Any, Mapping[str, Any]]) -> Any:
    """The sum over parallel links, or a bad weight among them, which must not cancel out."""
    weights = [link.get("weight", 1) for link in links.values()]
    bad = [weight for weight in weights if not hasattr(weight, "__float__") or weight < 0]
    return bad[0] if bad else sum(weights)


def _from_frame(frame: Any) -> _Grid:
    if frame.empty:
        raise InputError("the matrix is empty. Give at least one state.")
    rows, columns = States.of(frame.index, "the index"), States.of(frame.columns, "the header")
    columns = _as_written(columns, rows)
    rows = _as_written(rows, columns)
    advice = "If a column holds the row labels, make it the index: index_col=0, or set_index."
    kinds = {dtype.kind for dtype in set(frame.dtypes)}
    for label, column in frame.items() if kinds - set("fiub") else ():
        if column.dtype.kind not in "fiub":
            cell = next(
                (
                    c
                    for c in column.dropna()
                    if isinstance(c, complex) or not hasattr(c, "__float__")
                ),
                None,
            )
            if cell is not None:
                held = "text" if isinstance(cell, str) else brief(cell)
                raise InputError(f"column {brief(label)} holds {held}. Give numbers. {advice}")
    if frame.index.name is frame.columns.name is None and isinstance(frame.columns[0], Real):
        # Nothing was labelled, unless the numbers are other than pandas' default.
        _require_square(
            frame.shape if all(side == range(len(side)) for side in (rows, columns)) else (1, 1)
        )
    numbered = [side.array.dtype.kind == "i" for side in (rows, columns)]
    if numbered[0] != numbered[1] and not any(label in rows for label in columns):
        raise InputError(
            f"the rows are {listing(rows, len(rows))}, but the columns are "
            f"{listing(columns, len(columns))}. Label the rows and the columns alike. {advice} "
            "For a list of links use mc.Edges."
        )
    values = as_floats(frame.to_numpy(np.float64, na_value=np.nan), "the matrix")
    if _has_margins(values, rows, columns):
        raise InputError(
            f"row {brief(rows[-1])} holds totals. Build the table without margins=True."
        )
    return _Grid(values, rows, columns)


def _has_margins(values: Floats, rows: States[Any], columns: States[Any]) -> bool:
    """Whether the table is a crosstab with totals. With normalised rows it has no such column."""
    if rows[-1] != columns[-1]:
        return bool(rows[-1] == "All" and "All" not in columns)
    named = isinstance(rows[-1], str) and rows[-1].lower().startswith(("all", "total", "sum"))
    return named and np.allclose(values[:, :-1].sum(axis=1), values[:, -1])


def _as_written(texts: States[Any], others: States[Any]) -> States[Any]:
    """`texts`, with those that are just the text of the `others` read as those labels.

    A CSV file's header stays text where its first column becomes numbers.
    """
    if not any(isinstance(label, str) for label in texts):
        return texts
    meant = {str(label): label for label in others if not isinstance(label, str)}
    numbered = all(type(label) in (int, float) for label in others)

    def read(label: Any) -> Any:
        if not isinstance(label, str) or label in others:
            return label
        for number in (int, float) if numbered and label.strip() not in meant else ():
            with suppress(ValueError):
                return number(label)
        return meant.get(label.strip(), label)

    return States.of([read(label) for label in texts], "the header") if meant else texts

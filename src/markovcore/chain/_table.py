"""Reading a chain's transitions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markovcore._core.labels import S, States
from markovcore._core.matrices import Square
from markovcore._core.sparse import Sparse
from markovcore._core.tables import Matrix, Vector, optional
from markovcore._kernels.arrays import Floats
from markovcore.distribution import Distribution
from markovcore.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array


class Transitions(Square[S]):
    """Lookup and export."""

    __slots__ = ()

    @classmethod
    def _wrap(cls, matrix: Sparse, states: States[Any]) -> Self:
        """An instance that takes over a tidy transition matrix without a check."""
        made = object.__new__(cls)
        made._matrix, made._states = matrix, states
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return self._wrap, (self._matrix, self._states)

    def _table(self) -> Matrix[S, S]:
        return Matrix(self._matrix, self._states, self._states)

    def _vector(self, values: Floats) -> Vector[S]:
        return Vector._wrap(values, self._states)

    def _distribution(self, probs: Floats) -> Distribution[S]:
        return Distribution._wrap(probs, self._states)

    @property
    def states(self) -> States[S]:
        """The labels, in the order of the rows."""
        return self._states

    def __len__(self) -> int:
        return self._matrix.n

    def __getitem__(self, pair: tuple[S, S]) -> float:
        """The chance of a step from the first state to the second."""
        return self._table()[pair]

    # Without this, Python would iterate by calling `__getitem__` with 0, 1, 2 and so on.
    __iter__ = None

    def __contains__(self, label: object) -> bool:
        return label in self._states

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self._table().__array__(dtype, copy)

    def __repr__(self) -> str:
        sizes = f"{len(self):,} states, {self._matrix.size:,} transitions"
        return f"<{type(self).__name__}: {sizes}>\n{self._table()._corner()}"

    def to_numpy(self) -> Floats:
        """The transition matrix as a new array. Raises `TooLargeError` past 16,384 states."""
        return self._table().to_numpy()

    def to_scipy(self) -> csr_array[np.float64]:
        """The transition matrix as a new SciPy CSR array."""
        return self._table().to_scipy()

    def to_pandas(self) -> pd.DataFrame:
        """The transition matrix as a DataFrame. Raises `TooLargeError` past 16,384 states."""
        return self._table().to_pandas()

    def to_networkx(self) -> Any:
        """A `DiGraph` of the states, with each transition's chance as its `weight`."""
        graph = optional("networkx", "to_networkx").DiGraph()
        labels, matrix = self._states.array, self._matrix
        graph.add_nodes_from((state, {}) for state in self._states)
        edges = labels[matrix.sources()].tolist(), labels[matrix.indices].tolist(), matrix.data.data
        graph.add_weighted_edges_from(zip(*edges, strict=True))
        return graph

    def log_prob(self, path: Iterable[S]) -> float:
        """The log of the chance of a path, given its first state; -inf if it cannot happen.

        >>> round(mc.Chain([[0.8, 0.2], [0.4, 0.6]]).log_prob([0, 0, 1]), 4)
        -1.8326
        """
        if not isinstance(path, Iterable) or getattr(path, "ndim", 1) != 1:
            raise InputError("path is not one sequence of labels. Give a list or a 1-D array.")
        visited = self._states.positions(path, "path")
        if len(visited) == 0:
            raise InputError("path is empty. Give at least its first state.")
        with np.errstate(divide="ignore"):
            return float(np.log(self._matrix.at(visited[:-1], visited[1:])).sum())

"""What chains and counts share: a square table by state, to look up and export."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from markovcore._core.display import as_html, as_text
from markovcore._core.optional import optional
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._core.tables import Matrix
from markovcore._kernels.arrays import Floats

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd
    from scipy.sparse import csr_array


class Square[S: Hashable]:
    """A tidy matrix whose rows and columns have the same labels."""

    __slots__ = ("_matrix", "_states")

    _matrix: Sparse
    _states: States[S]

    def _table(self) -> Matrix[S, S]:
        return Matrix(self._matrix, self._states, self._states)

    @property
    def states(self) -> States[S]:
        """The labels, in the order of the rows."""
        return self._states

    def __len__(self) -> int:
        return self._matrix.n

    def __getitem__(self, pair: tuple[S, S]) -> float:
        """The entry from the first state to the second."""
        return self._table()[pair]

    # Without this, Python would iterate by calling `__getitem__` with 0, 1, 2 and so on.
    __iter__ = None

    def __contains__(self, label: object) -> bool:
        return label in self._states

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return self._table().__array__(dtype, copy)

    def _title(self) -> str:
        return f"{type(self).__name__}: {len(self):,} states, {self._matrix.size:,} transitions"

    def __repr__(self) -> str:
        return as_text(self._title(), self._table()._corner())

    def _repr_html_(self) -> str:
        return as_html(self._title(), self._table()._corner())

    def to_numpy(self) -> Floats:
        """The matrix as a new array. A sparse one past 16,384 states raises `TooLargeError`."""
        return self._table().to_numpy()

    def to_scipy(self) -> csr_array[np.float64]:
        """The matrix as a new SciPy CSR array."""
        return self._table().to_scipy()

    def to_pandas(self) -> pd.DataFrame:
        """The matrix as a DataFrame. A sparse one past 16,384 states raises `TooLargeError`."""
        return self._table().to_pandas()

    def to_networkx(self) -> nx.DiGraph[S]:
        """A `DiGraph` of the states, with each entry as its edge's `weight`."""
        graph: nx.DiGraph[S] = optional("networkx", "to_networkx").DiGraph()
        labels, matrix = list(self._states), self._matrix
        graph.add_nodes_from((state, {}) for state in labels)
        ends = (map(labels.__getitem__, side.data) for side in (matrix.sources(), matrix.indices))
        graph.add_edges_from(zip(*ends, strict=True))
        links = chain.from_iterable(near.values() for _, near in graph.adjacency())
        for link, weight in zip(links, matrix.data.data, strict=True):
            link["weight"] = weight
        return graph

"""Reading a chain's transitions."""

from collections.abc import Hashable, Iterable
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from markovcore._algorithms.entropy import log_chances
from markovcore._core.labels import is_collection
from markovcore._core.sparse import Sparse
from markovcore._core.square import Square
from markovcore._core.states import States
from markovcore._core.tables import Vector
from markovcore._kernels.arrays import Floats
from markovcore.distribution import Distribution
from markovcore.errors import InputError


class Transitions[S: Hashable](Square[S]):
    """The table of a chain, and the labelling of its results."""

    __slots__ = ()

    @classmethod
    def _wrap(cls, matrix: Sparse, states: States[Any]) -> Self:
        """An instance that takes over a tidy transition matrix without a check."""
        made = object.__new__(cls)
        made._matrix, made._states = matrix, states
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return self._wrap, (self._matrix, self._states)

    def _vector(self, values: Floats) -> Vector[S]:
        return Vector._wrap(values, self._states)

    def _distribution(self, probs: Floats) -> Distribution[S]:
        return Distribution._wrap(probs, self._states)

    @overload
    def log_prob(self, path: NDArray[Any] | list[list[S]]) -> Any: ...
    @overload
    def log_prob(self, path: Iterable[S]) -> float: ...
    def log_prob(self, path: Any) -> Any:
        """The log of the chance of a path, given its first state; -inf if it cannot happen.

        A list of paths, or the 2-D array that `simulate` gives for several walkers, has one each.

        >>> round(mc.Chain([[0.8, 0.2], [0.4, 0.6]]).log_prob([0, 0, 1]), 4)
        -1.8326
        """
        is_table = isinstance(path, np.ndarray) and path.ndim == 2 and path.shape[1] > 0
        if not is_table and (not isinstance(path, Iterable) or getattr(path, "ndim", 1) != 1):
            raise InputError(
                "path is not a sequence of labels. Give a list, or an array with one in each row."
            )
        if isinstance(path, list) and path and _is_path(path[0]):
            return np.array([self.log_prob(row) for row in path])
        if isinstance(path, set | frozenset):
            raise InputError("path is a set, which has no order. Give a list.")
        visited = self._states.positions(np.ravel(path) if is_table else path, "path")
        if is_table:
            return log_chances(self._matrix, visited.reshape(path.shape))
        if len(visited) == 0:
            raise InputError("path is empty. Give at least its first state.")
        return log_chances(self._matrix, visited[None]).item()


def _is_path(item: object) -> bool:
    return isinstance(item, list | np.ndarray) and is_collection(item)

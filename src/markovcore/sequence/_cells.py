"""An autoregressive model of few cells as one full table, with a row of keys for each place."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._algorithms import walks
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats
from markovcore.sequence._places import BATCH, keys_of

_MOST_MOVES = 1 << 23


def are_few(n: int, order: int, places: int, values: int) -> bool:
    """Whether the table, with n moves from each cell, is small beside a job on these values.

    A few hundred moves cost less than one turn of a loop over the places.
    """
    return bool(places * n ** (order + 2) <= min(_MOST_MOVES, 4 * values + 400 * places + 10_000))


class Cells:
    """The probability of each key's value after its context."""

    def __init__(self, table: Floats, n: int, order: int) -> None:
        self._table, self._n, self._order = table, n, order
        with np.errstate(divide="ignore"):
            self._logs = np.log(table)

    def log_prob(self, codes: NDArray[Any]) -> Floats:
        """The log probability of each row."""
        total, height = np.empty(len(codes)), BATCH // len(self._table) + 1
        for first in range(0, len(codes), height):
            cells = keys_of(codes[first : first + height], self._n, self._order, np.int32)
            total[first : first + height] = self._logs.take(cells).sum(axis=1)
        return total

    def sample(self, size: int, labels: NDArray[Any], source: np.random.Generator) -> NDArray[Any]:
        """Rows of labels, each a walk over the cells."""
        start, steps = self._table[0, : self._n], len(self._table) - 1
        run = walks.Run(self._chain, start, steps, range(size), source)
        return walks.paths(run, 1, np.tile(labels, self._table.size // self._n))

    @cached_property
    def _chain(self) -> Sparse:
        """From the last place it leads back to the first."""
        table, n, (length, width) = self._table, self._n, self._table.shape
        places, keys = np.divmod(np.arange(table.size), width)
        firsts = (places + 1) % length * width + keys * n % width
        cells = (firsts[:, None] + np.arange(n)).ravel().astype(np.int32)
        return Sparse(np.arange(table.size + 1) * n, cells, table.take(cells)).without_zeros()

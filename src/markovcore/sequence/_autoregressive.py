"""The chain rule over rows of a fixed length."""

from collections.abc import Hashable, Iterable
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.cached import Cached
from markovcore._core.encoding import encode
from markovcore._core.limits import require_cells, require_memory
from markovcore._core.scalars import array_shape, real_number, whole_number
from markovcore._core.states import States
from markovcore._core.streams import Seed, generator
from markovcore._kernels.arrays import Floats
from markovcore.errors import InputError, TooLargeError
from markovcore.joint import Joint
from markovcore.sequence._cells import Cells, are_few
from markovcore.sequence._places import Places
from markovcore.sequence._rows import as_rows


def _as_cells(model: Autoregressive) -> Cells:
    places = model._places
    contexts = np.arange(places.length * places.span)[:, None]
    values = np.arange(places.n)
    table = places.shares(model._prior, 0, places.length, contexts, values, values + 1)
    return Cells(table.reshape(places.length, -1), places.n, places.order or 0)


class Autoregressive(Cached):
    """A distribution of rows, in which each place has its own table given the places before.

    >>> model = mc.sequence.Autoregressive.fit([[0, 0, 1], [1, 1, 1]], order=1)
    >>> model.n_parameters, round(model.log_prob([1, 1, 1]), 4)
    (5, -0.6931)
    """

    __slots__ = ("_names", "_places", "_prior", "_shape", "_states")

    def __init__(
        self,
        states: States[Any],
        shape: tuple[int, ...],
        prior: float,
        places: Places,
        names: States[Any] | None,
    ) -> None:
        super().__init__()
        self._states, self._shape, self._names = states, shape, names
        self._prior, self._places = prior, places

    def __reduce__(self) -> tuple[Any, ...]:
        return Autoregressive, (self._states, self._shape, self._prior, self._places, self._names)

    @staticmethod
    def fit(
        rows: Any,
        order: int | None = 1,
        *,
        states: Iterable[Hashable] | None = None,
        prior: float = 0.0,
    ) -> Autoregressive:
        """The model in which each place depends on the `order` before it, or on all if None.

        Rows may have several axes, as images do, which are read in C order. `prior` is added to
        every count. Only contexts that occur are stored; after any other, all states are alike.
        """
        cells, names = as_rows(rows)
        if cells.ndim < 2 or cells.size == 0:
            raise InputError(
                f"rows has shape {cells.shape}. Give a list of rows, each a list or array, such as "
                "list(text) for a string."
            )
        labels, (codes,) = encode({"rows": cells.ravel()})
        if codes.min() < 0:
            raise InputError(
                f"row {codes.argmin() // cells[0].size} has a missing value. Drop that row."
            )
        if states is not None:
            found, labels = labels, States.of(states)
            codes = labels.positions(found, "rows").astype(np.int32)[codes]
        n, reach = len(labels), None if order is None else whole_number(order, "order")
        if reach is not None and reach >= cells[0].size - 1:
            reach = None
        if reach is not None and cells[0].size * n ** (reach + 1) >= 2**62:
            raise TooLargeError(f"order {reach} has 2^62 cells or more. Lower it, or pass None.")
        added = real_number(prior, "prior", 0, 1e100)
        places = Places.counted(codes.reshape(len(cells), -1), n, reach)
        return Autoregressive(labels, cells.shape[1:], added, places, names)

    def _is_one_table(self, rows: int) -> bool:
        n, order, length = self._places.n, self._places.order, self._places.length
        return order is not None and are_few(n, order, length, rows * length)

    @property
    def states(self) -> States[Hashable]:
        """The values that each place can take."""
        return self._states

    @property
    def n_parameters(self) -> int:
        """The free parameters of the model's family, whether or not their contexts occur."""
        return Joint.count_parameters([len(self._states)] * self._places.length, self._places.order)

    def __repr__(self) -> str:
        order = "full" if self._places.order is None else self._places.order
        return f"<Autoregressive: shape {self._shape}, {len(self._states):,} states, order {order}>"

    def log_prob(self, rows: Iterable[Any]) -> float | Floats:
        """The log probability of one row, or of each of several."""
        cells = as_rows(rows, self._names)[0]
        batch = cells.shape[: cells.ndim - len(self._shape)]
        if cells.shape[len(batch) :] != self._shape:
            raise InputError(f"rows has shape {cells.shape}. Give rows of shape {self._shape}.")
        codes = self._states.positions(cells.ravel(), "rows").reshape(-1, self._places.length)
        if self._is_one_table(len(codes)):
            total = self._derived(_as_cells).log_prob(codes)
        else:
            total = np.zeros(len(codes))
            for first, last, contexts, values in self._places.situations(codes):
                shares = self._places.shares(self._prior, first, last, contexts, values, values + 1)
                with np.errstate(divide="ignore"):
                    total += np.log(shares).sum(axis=0)
        return total.reshape(batch) if batch else float(total[0])

    def sample(
        self, size: int | tuple[int, ...] | None = None, *, rng: Seed = None
    ) -> NDArray[Any]:
        """Rows, by the sampling rule: row r uses row r of `rng.random((size, places))`."""
        batch, n, length = array_shape(size), len(self._states), self._places.length
        require_memory(
            32 * prod(batch) * length, f"a sample of {prod(batch):,} rows", "Draw it in parts."
        )
        if self._is_one_table(prod(batch)):
            rows = self._derived(_as_cells).sample(prod(batch), self._states.array, generator(rng))
            return rows.reshape(batch + self._shape)
        uniforms = generator(rng).random((prod(batch), length)).T.copy()
        drawn, contexts = np.zeros(uniforms.shape, np.int64), np.zeros(prod(batch), np.int64)
        for place, (values, u) in enumerate(zip(drawn, uniforms, strict=True)):
            below = partial(self._places.shares, self._prior, place, place + 1, contexts, 0)
            for bit in reversed(range((n - 1).bit_length())):
                values += (below(np.minimum(values + (1 << bit), n)) <= u) * (1 << bit)
            contexts = self._places.onward(place, contexts, values)
        return self._states.array[drawn.T].reshape(batch + self._shape)

    def to_joint(self) -> Joint:
        """The whole table, with variables "x0", "x1" and so on. Long rows raise `TooLargeError`."""
        n, length = len(self._states), self._places.length
        require_cells(
            16 * max(n, 2) ** min(length, 30), "making the joint table", "Use log_prob or sample."
        )
        contexts, table, values = np.zeros((1, 1), np.int64), np.ones(1), np.arange(n)
        for place in range(length):
            shares = self._places.shares(
                self._prior, place, place + 1, contexts, values, values + 1
            )
            table = table.reshape(-1, 1) * shares
            contexts = self._places.onward(place, contexts, values).reshape(-1, 1)
        return Joint(table.reshape((n,) * length), {f"x{k}": self._states for k in range(length)})

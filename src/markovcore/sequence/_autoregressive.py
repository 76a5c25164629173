"""The chain rule over rows of a fixed length."""

from collections.abc import Hashable, Iterable
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovcore._core.axes import last_labels, matched
from markovcore._core.cached import Cached
from markovcore._core.codes import grouped, occurrences
from markovcore._core.encoding import encode
from markovcore._core.labels import as_list
from markovcore._core.limits import require_cells, require_memory
from markovcore._core.scalars import array_shape, real_number, whole_number
from markovcore._core.states import States
from markovcore._core.streams import Seed, generator
from markovcore._kernels.arrays import Floats, Indices, Ints
from markovcore.errors import InputError, TooLargeError
from markovcore.joint import Joint
from markovcore.sequence._cells import Cells, are_few, cells_of


class Place(NamedTuple):
    """The counts at one place in the row. A key is a context times n, plus a value."""

    keys: Ints
    running: Ints  # the total count of the keys before each, and then of all

    @staticmethod
    def of(keys: Ints, counts: Ints) -> Place:
        """The place with these counts of rising keys."""
        return Place(keys, np.concatenate([[0], np.cumsum(counts)]))

    def below(self, keys: Ints) -> Ints:
        """The total count of smaller keys."""
        return self.running[self.keys.searchsorted(keys)]


def _as_rows(rows: Any, names: States[Any] | None) -> NDArray[Any]:
    """Rows as an array whose items are labels, with named columns in the order of `names`."""
    if hasattr(rows, "iterrows") and rows.dtypes.nunique() > 1:
        rows = rows.astype(object)  # one type for all would round long integers
    rows = matched(rows, names, "rows")
    if hasattr(rows, "__array__"):
        return np.array(rows, copy=None, subok=np.ma.isMaskedArray(rows))
    rows = list(rows)
    if not (rows and hasattr(rows[0], "__len__")) or isinstance(rows[0], str | bytes):
        return np.fromiter(rows, object, len(rows))
    if len({len(row) if hasattr(row, "__len__") else None for row in rows}) > 1:
        raise InputError("the rows differ in length. Give rows of one length, or use NGram.")
    return np.array(rows if isinstance(rows[0], list | tuple) else list(map(as_list, rows)), object)


def _as_cells(model: Autoregressive) -> Cells:
    n, order = len(model._states), model._order or 0
    contexts, values = np.divmod(np.arange(n ** (order + 1)), n)
    table = np.array([model._shares(at, contexts, values, values + 1) for at in model._places])
    return Cells(table, n, order)


class Autoregressive(Cached):
    """A distribution of rows, in which each place has its own table given the places before.

    >>> model = mc.sequence.Autoregressive.fit([[0, 0, 1], [1, 1, 1]], order=1)
    >>> model.n_parameters, round(model.log_prob([1, 1, 1]), 4)
    (5, -0.6931)
    """

    __slots__ = ("_names", "_order", "_places", "_prior", "_shape", "_states")

    def __init__(
        self,
        states: States[Any],
        shape: tuple[int, ...],
        order: int | None,
        prior: float,
        places: list[Place],
        names: States[Any] | None,
    ) -> None:
        super().__init__()
        self._states, self._shape, self._names = states, shape, names
        self._order, self._prior, self._places = order, prior, places

    def __reduce__(self) -> tuple[Any, ...]:
        parts = self._states, self._shape, self._order, self._prior, self._places, self._names
        return Autoregressive, parts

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
        cells = _as_rows(rows, names := last_labels(rows))
        if cells.ndim < 2 or cells.size == 0:
            raise InputError(
                f"rows has shape {cells.shape}. Give a list of rows, each a list or array."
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
        if reach is not None and n ** (reach + 1) >= 2**62:
            raise TooLargeError(
                f"order {reach} has 2^62 cells or more at each place. Lower it, or pass None."
            )
        model = Autoregressive(
            labels, cells.shape[1:], reach, real_number(prior, "prior"), [], names
        )
        model._count(codes.reshape(len(cells), -1))
        return model

    def _count(self, codes: Indices) -> None:
        n = len(self._states)
        if self._is_one_table(len(codes)):
            order = self._order or 0
            table = occurrences(
                cells_of(codes, n, order).ravel(), codes.shape[1] * n ** (order + 1)
            )
            for counts in table.reshape(codes.shape[1], -1):
                self._places.append(Place.of(keys := counts.nonzero()[0], counts[keys]))
            return
        contexts = np.zeros(len(codes), np.int64)
        for values in codes.T.copy():
            keys = contexts * n + values
            seen = grouped(keys, int(keys.max()) + 1)
            self._places.append(place := Place.of(seen.keys, seen.counts))
            full = self._order is None
            contexts = seen.ranks.astype(np.int64) if full else self._onward(place, keys)

    def _is_one_table(self, rows: int) -> bool:
        n, length = len(self._states), prod(self._shape)
        return self._order is not None and are_few(n, self._order, length, rows * length)

    @property
    def states(self) -> States[Hashable]:
        """The values that each place can take."""
        return self._states

    @property
    def n_parameters(self) -> int:
        """The free parameters of the model's family, whether or not their contexts occur."""
        return Joint.count_parameters([len(self._states)] * len(self._places), self._order)

    def __repr__(self) -> str:
        order = "full" if self._order is None else self._order
        return f"<Autoregressive: shape {self._shape}, {len(self._states):,} states, order {order}>"

    def _onward(self, place: Place, keys: Ints) -> Ints:
        """The contexts at the next place. In a full model, -1 is one that did not occur."""
        if self._order is not None:
            span = int(len(self._states) ** self._order)
            return keys - keys // span * span  # several times faster than %
        ranks = place.keys.searchsorted(keys)
        return np.where(place.keys.take(ranks, mode="clip") == keys, ranks, -1)

    def _shares(self, place: Place, contexts: Ints, low: Any, high: Any) -> Floats:
        """The probability of the values from `low` to before `high`; `low` is 0 or `high - 1`."""
        n = len(self._states)
        first = contexts * n
        totals = place.below(first + n) - place.below(first)
        prior = np.where(totals > 0, self._prior, 1.0)
        shares: Floats = (
            place.below(first + high) - place.below(first + low) + prior * (high - low)
        ) / (totals + prior * n)
        return shares

    def log_prob(self, rows: Iterable[Any]) -> float | Floats:
        """The log probability of one row, or of each of several."""
        cells = _as_rows(rows, self._names)
        batch = cells.shape[: cells.ndim - len(self._shape)]
        if cells.shape[len(batch) :] != self._shape:
            raise InputError(f"rows has shape {cells.shape}. Give rows of shape {self._shape}.")
        codes = self._states.positions(cells.ravel(), "rows").reshape(-1, len(self._places))
        if self._is_one_table(len(codes)):
            total = self._derived(_as_cells).log_prob(codes)
        else:
            contexts, total = np.zeros(len(codes), np.int64), np.zeros(len(codes))
            for place, values in zip(self._places, codes.T.copy(), strict=True):
                with np.errstate(divide="ignore"):
                    total += np.log(self._shares(place, contexts, values, values + 1))
                contexts = self._onward(place, contexts * len(self._states) + values)
        return total.reshape(batch) if batch else float(total[0])

    def sample(
        self, size: int | tuple[int, ...] | None = None, *, rng: Seed = None
    ) -> NDArray[Any]:
        """Rows, by the sampling rule: row r uses row r of `rng.random((size, places))`."""
        batch, n, length = array_shape(size), len(self._states), len(self._places)
        require_memory(
            32 * prod(batch) * length, f"a sample of {prod(batch):,} rows", "Draw it in parts."
        )
        if self._is_one_table(prod(batch)):
            rows = self._derived(_as_cells).sample(prod(batch), self._states.array, generator(rng))
            return rows.reshape(batch + self._shape)
        uniforms = generator(rng).random((prod(batch), length)).T.copy()
        drawn, contexts = np.zeros(uniforms.shape, np.int64), np.zeros(prod(batch), np.int64)
        for place, values, u in zip(self._places, drawn, uniforms, strict=True):
            for bit in reversed(range((n - 1).bit_length())):
                passed = self._shares(place, contexts, 0, np.minimum(values + (1 << bit), n)) <= u
                values += passed * (1 << bit)
            contexts = self._onward(place, contexts * n + values)
        return self._states.array[drawn.T].reshape(batch + self._shape)

    def to_joint(self) -> Joint:
        """The whole table, with variables "x0", "x1" and so on. Long rows raise `TooLargeError`."""
        n, length = len(self._states), len(self._places)
        require_cells(
            16 * max(n, 2) ** min(length, 30), "making the joint table", "Use log_prob or sample."
        )
        contexts, table = np.zeros(1, np.int64), np.ones(1)
        for place in self._places:
            contexts, values = np.repeat(contexts, n), np.tile(np.arange(n), len(contexts))
            table = np.repeat(table, n) * self._shares(place, contexts, values, values + 1)
            contexts = self._onward(place, contexts * n + values)
        return Joint(table.reshape((n,) * length), {f"x{k}": self._states for k in range(length)})

"""The states of a table: distinct labels, and their positions."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, KeysView, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from operator import attrgetter
from typing import Any, SupportsIndex, overload
lazy from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from markovcore._core.labels import (
    as_integers,
    as_list,
    brief,
    is_boolean,
    is_collection,
    is_missing,
    listing,
    plain,
    refuse_twins,
)
from markovcore._core.limits import require_states
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Indices, Ints
from markovcore.errors import InputError, UnknownStateError

# More integer labels than this stay in an array, at 8 bytes each.
_FEW = 1024
# So many labels are found by a scan, before a dictionary of many is worth building.
_SCANS = 8
# Near matches are sought among this many labels.
_SUGGESTED_FROM = 20_000


class States[S: Hashable](Sequence[S]):
    """Distinct labels in a fixed order, with a quick `index`.

    It equals any list, tuple or range of the same labels in the same order.
    """

    __slots__ = ("_array", "_items", "_labels", "_order", "_places", "_scans")

    def __init__(self, labels: range | Ints | tuple[S, ...]) -> None:
        """Take labels that are known to be distinct; `States.of` checks them."""
        if isinstance(labels, np.ndarray) and len(labels) <= _FEW:
            labels = tuple(labels.tolist())
        self._labels: Any = labels
        # The labels as Python values, behind the quickest indexing there is.
        items: Any = labels.data if isinstance(labels, np.ndarray) else labels
        self._items: Sequence[S] = items
        self._places: dict[Any, int] | None = None
        self._scans = _SCANS if len(labels) > _FEW else 0
        self._order: tuple[Ints, Ints | None] | None = None
        self._array: NDArray[Any] | None = None

    @staticmethod
    def of(labels: Iterable[S], name: str = "states") -> States[S]:
        """Check a user's labels, and keep their order."""
        if isinstance(labels, States):
            return labels
        if isinstance(labels, range):
            require_states(len(labels))
            return States(labels)
        if isinstance(labels, set | frozenset):
            raise InputError(
                f"{name} is a set, which has no order. Give a list, such as sorted(...)."
            )
        if not is_collection(labels):
            raise InputError(f"{name} is {brief(labels)}. Give a list of labels.")
        if isinstance(labels, Mapping) and _is_shuffled(labels):
            raise InputError(
                f"{name} maps labels to positions that are not in its own order. Give a list, such "
                "as sorted(positions, key=positions.get)."
            )
        if type(labels).__name__ == "RangeIndex":
            return States(range(*attrgetter("start", "stop", "step")(labels)))
        if (integers := as_integers(labels)) is not None and len(integers) > _FEW:
            states: States[S] = States(integers.copy())
            ordered, order = states._sorted()
            if order is None or (ordered[1:] > ordered[:-1]).all():
                return states
        items = labels if type(labels) is list else as_list(labels)
        types = set(map(type, items))
        if any(hasattr(kind, "ndim") for kind in types):
            refuse_twins(items, types, name)
            items = [plain(label) for label in items]
        states = States(tuple(items))
        if isinstance(labels, KeysView) and types <= {str, int, tuple}:
            return states
        try:
            distinct = len(set(items)) == len(items)
        except TypeError:
            distinct = False
        if not distinct or not types <= {str, int, tuple}:
            _check_each(items, name)
        return states

    def __reduce__(self) -> tuple[Any, ...]:
        return States, (self._labels,)

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[S]:
        return iter(self._items)

    @overload
    def __getitem__(self, position: SupportsIndex) -> S: ...
    @overload
    def __getitem__(self, position: slice) -> States[S]: ...
    def __getitem__(self, position: SupportsIndex | slice) -> S | States[S]:
        if not isinstance(position, slice):
            return self._items[position.__index__()]
        found = self._labels[position]
        return States(found.copy() if isinstance(found, np.ndarray) else found)

    def __contains__(self, label: object) -> bool:
        return self.find(label) >= 0

    def __eq__(self, other: object) -> bool:
        if isinstance(other, States):
            if self is other or type(self._labels) is type(other._labels) is not np.ndarray:
                return bool(self is other or self._labels == other._labels)
            if type(self._labels) is not tuple and type(other._labels) is not tuple:
                return len(self) == len(other) and np.array_equal(self.array, other.array)
        elif not isinstance(other, list | tuple | range):
            return NotImplemented
        return len(self) == len(other) and tuple(self._items) == tuple(
            getattr(other, "_items", other)
        )

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"[{listing(self, len(self), 10)}]"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.array, dtype=dtype, copy=copy)

    @property
    def are_positions(self) -> bool:
        """Whether the labels are `range(n)`."""
        return isinstance(self._labels, range) and self._labels == range(len(self))

    def types(self) -> set[type]:
        """The types of the labels."""
        return set(map(type, self._labels)) if type(self._labels) is tuple else {int}

    @property
    def array(self) -> NDArray[Any]:
        """The labels as a read-only 1-D array: of numbers if all are of one kind, else objects."""
        if self._array is None:
            array = as_integers(self._labels)
            if array is None:
                array = _pack(self._labels)
            array.setflags(write=False)
            self._array = array
        return self._array

    def find(self, label: Any) -> int:
        """The position of `label`, or -1."""
        labels = self._labels
        if type(labels) is tuple:
            if self._scans and type(label) in (str, tuple):
                self._scans = max(self._scans - 1, 0)
                with suppress(ValueError, TypeError):
                    return labels.index(label)
            try:
                return self._dictionary().get(label, -1)
            except TypeError:
                return -1
        if type(label) is not int:
            label = plain(label)
            if not isinstance(label, int) and not (isinstance(label, float) and label.is_integer()):
                return -1
            label = int(label)
        if type(labels) is range:
            return labels.index(label) if label in labels else -1
        ordered, order = self._sorted()
        if not int(ordered[0]) <= label <= int(ordered[-1]):
            return -1
        rank = int(ordered.searchsorted(label))
        return -1 if ordered[rank] != label else rank if order is None else int(order[rank])

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        """The position of a label. Raises `UnknownStateError`, with near matches."""
        position = self.find(value)
        if position < 0 or (
            (start or stop is not None) and position not in range(len(self))[start:stop]
        ):
            raise self.unknown(value)
        return position

    def positions(self, labels: Any, name: str = "") -> Ints:
        """The position of each of several labels; `name` says in an error what held them."""
        if isinstance(labels, States) and labels == self:
            return np.arange(len(self))
        integers = as_integers(labels)
        if integers is not None and self.array.dtype == np.int64:
            labels, found = integers, self._integer_positions(integers)
        elif is_boolean(labels):
            labels = np.asarray(labels)
            found = np.where(labels, self.find(True), self.find(False))
        else:
            labels = labels if type(labels) is list else as_list(labels)
            found = self._listed_positions(labels)
        if found.min(initial=0) < 0:
            raise self.unknown(labels[int(found.argmin())], name)
        return found

    def union(self, others: Iterable[Iterable[Any]]) -> States[Any]:
        """These states, followed by the new ones among the others."""
        different = [other for other in others if other != self]
        if not different:
            return self
        if len(self) > _FEW and all(map(_are_integers, [self, *different])):
            new = np.concatenate([np.asarray(other) for other in different])
            new = new[self._integer_positions(new) < 0]
            firsts = np.sort(np.unique(new, return_index=True)[1])
            return States(np.append(self.array, new[firsts])) if len(new) else self
        labels = dict.fromkeys(chain(self, *different))
        return self if len(labels) == len(self) else States.of(list(labels), "the labels")

    def at(self, positions: Ints) -> NDArray[Any]:
        """The labels at any positions, as `array` holds them."""
        return positions if self.are_positions else self.array.take(positions)

    def take(self, positions: Ints | Indices) -> States[S]:
        """The states at distinct positions."""
        if self.are_positions:
            return States(positions.astype(np.int64))
        if 16 * len(positions) < len(self):
            return States(tuple(map(self._items.__getitem__, positions.tolist())))
        if self.array.dtype == np.int64:
            return States(self.array[positions])
        return States(tuple(self.array[positions].tolist()))

    def unknown(self, label: object, name: str = "") -> UnknownStateError:
        """The error for a label that is not here."""
        label = plain(label)
        texts = {str(state): state for state in islice(self, _SUGGESTED_FROM)}
        near = [texts[text] for text in get_close_matches(str(label)[:200], texts)]
        hint = (
            f"Did you mean {' or '.join(map(brief, near))}?"
            if near
            else f"The states are {listing(self, len(self))}."
        )
        return UnknownStateError(f"{brief(label)}{name and ' in '}{name} is not a state. {hint}")

    def _dictionary(self) -> dict[Any, int]:
        if self._places is None:
            self._places, self._scans = dict(zip(self, range(len(self)), strict=True)), 0
        return self._places

    def _sorted(self) -> tuple[Ints, Ints | None]:
        """Integer labels in rising order, and their positions unless that is their own order."""
        if self._order is None:
            array = self.array
            order = None if (array[1:] > array[:-1]).all() else np.argsort(array)
            self._order = (array if order is None else array[order]), order
        return self._order

    def _listed_positions(self, labels: list[Any]) -> Ints:
        are_many = len(labels) > _FEW and type(self._labels) is not tuple
        if are_many and (packed := _pack(labels)).dtype == self.array.dtype == np.int64:
            return self._integer_positions(packed)
        if len(labels) > 16 and (type(self._labels) is tuple or 8 * len(labels) > len(self)):
            with suppress(TypeError):
                found = kernels.lists.number(labels, self._dictionary(), False)
                if found.min() >= 0:
                    return found.astype(np.int64)
        return np.fromiter(map(self.find, labels), np.int64, len(labels))

    def _integer_positions(self, labels: Ints) -> Ints:
        if self.are_positions:
            if labels.view(np.uint64).max(initial=0) < len(self):
                return labels
            return np.where((labels >= 0) & (labels < len(self)), labels, -1)
        ordered, order = self._sorted()
        low, high = int(ordered[0]), int(ordered[-1])
        if high - low < 4 * len(labels) and low <= labels.min() and labels.max() <= high:
            table: Ints = np.full(high - low + 1, -1)
            table[self.array - low] = np.arange(len(self))
            return table[labels - low]
        ranks = np.minimum(ordered.searchsorted(labels), len(self) - 1)
        return np.where(ordered[ranks] == labels, ranks if order is None else order[ranks], -1)


def _are_integers(labels: Iterable[Any]) -> bool:
    """Whether these are states that need no dictionary, as an array holds them."""
    return isinstance(labels, States) and len(labels) > 0 and labels.array.dtype == np.int64


def _pack(labels: Sequence[Any]) -> NDArray[Any]:
    if labels and type(labels[0]) is int:
        listed = labels if type(labels) is list else list(labels)
        if (integers := kernels.lists.integers(listed)) is not None:
            return integers
    if set(map(type, labels)) in ({float}, {bool}):
        return np.array(labels)
    return np.fromiter(labels, object, len(labels))


def _is_shuffled(mapping: Mapping[Any, Any]) -> bool:
    """Whether its values are the positions from 0 or 1, in another order. Counts are none."""
    values = [] if isinstance(mapping, Counter) else list(mapping.values())
    whole = all(isinstance(value, int | np.integer) for value in values)
    ranges = [list(range(first, first + len(values))) for first in (0, 1)]
    return whole and values != sorted(values) in ranges


def _check_each(labels: list[Any], name: str) -> None:
    seen: dict[Any, int] = {}
    for position, label in enumerate(labels):
        try:
            first = seen.setdefault(label, position)
        except TypeError:
            raise InputError(
                f"{name} has {brief(label)} at position {position}, which is not hashable. "
                "Use numbers, strings or tuples as labels."
            ) from None
        if label is not None and is_missing(label):
            raise InputError(
                f"{name} has the missing value {label!r} at position {position}. "
                "Name that state or leave it out."
            )
        if first != position:
            raise InputError(
                f"{name} has {brief(label)} twice, at positions {first} and {position}. "
                "Give each state its own label."
            )

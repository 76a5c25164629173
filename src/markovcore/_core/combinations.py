"""States that are all the tuples of one label from each of several lists."""

from collections.abc import Iterable, Iterator
from itertools import product
from math import prod
from typing import Any

import numpy as np

from markovcore._core.states import States
from markovcore._kernels.arrays import Indices, Ints


class Combinations(States[Any]):
    """The last part varies fastest. The tuples are made only for a call that needs many of them."""

    __slots__ = ("_factors", "_lookups", "_shape")

    def __init__(self, factors: Iterable[States[Any]]) -> None:
        super().__init__(())
        del self._labels, self._items
        self._factors = tuple(factors)
        self._shape = tuple(map(len, self._factors))
        # So many lookups by the factors cost less than making the tuples.
        self._lookups = len(self) // 32

    def __getattr__(self, name: str) -> Any:
        if name not in ("_labels", "_items"):
            raise AttributeError(name)
        self._labels = self._items = labels = tuple(self)
        self._lookups = 0
        return labels

    def __reduce__(self) -> tuple[Any, ...]:
        return Combinations, (self._factors,)

    def __len__(self) -> int:
        return prod(self._shape)

    def __iter__(self) -> Iterator[Any]:
        return product(*self._factors)

    def __getitem__(self, position: Any) -> Any:
        if self._lookups <= 0:
            return super().__getitem__(position)
        self._lookups -= 1
        places = range(len(self))[position]
        if isinstance(places, range):
            return self.take(np.asarray(places, np.int64))
        parts = []
        for factor, size in zip(self._factors[::-1], self._shape[::-1], strict=True):
            places, place = divmod(places, size)
            parts.append(factor[place])
        return tuple(parts[::-1])

    def find(self, label: Any) -> int:
        if self._lookups <= 0:
            return super().find(label)
        self._lookups -= 1
        if not isinstance(label, tuple) or len(label) != len(self._factors):
            return -1
        position = 0
        for factor, size, part in zip(self._factors, self._shape, label, strict=True):
            if (place := factor.find(part)) < 0:
                return -1
            position = position * size + place
        return position

    def take(self, positions: Ints | Indices) -> States[Any]:
        if len(positions) < self._lookups:
            return States(tuple(map(self.__getitem__, positions.tolist())))
        return super().take(positions)

"""States that are tuples of labels. The tuples are made only for a call that needs many of them."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import chain, product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.states import States
from markovcore._kernels.arrays import Indices, Ints


class _Tuples(States[Any]):
    """Tuples with a part from each of the `factors`, which a subclass knows by their positions."""

    __slots__ = ("_factors", "_lookups")

    def __init__(self, factors: tuple[States[Any], ...]) -> None:
        super().__init__(())
        del self._labels, self._items
        self._factors = factors
        # So many lookups by the factors cost less than making the tuples.
        self._lookups = len(self) // 32

    @abstractmethod
    def _made(self) -> Iterator[Any]:
        """All the tuples."""

    @abstractmethod
    def _parts(self, position: int) -> list[int]:
        """Where each part of one tuple is in its factor."""

    @abstractmethod
    def _position(self, parts: list[int]) -> int:
        """The inverse of `_parts`, or -1."""

    def __getattr__(self, name: str) -> Any:
        if name not in ("_labels", "_items"):
            raise AttributeError(name)
        self._labels = self._items = labels = tuple(self._made())
        self._lookups = 0
        return labels

    def __iter__(self) -> Iterator[Any]:
        return self._made() if self._lookups > 0 else super().__iter__()

    def __getitem__(self, position: Any) -> Any:
        if self._lookups <= 0:
            return super().__getitem__(position)
        self._lookups -= 1
        places = range(len(self))[position]
        if isinstance(places, range):
            return self.take(np.asarray(places, np.int64))
        return tuple(f[k] for f, k in zip(self._factors, self._parts(places), strict=True))

    @property
    def are_positions(self) -> bool:
        return False

    def find(self, label: Any) -> int:
        if self._lookups <= 0:
            return super().find(label)
        self._lookups -= 1
        if not isinstance(label, tuple) or len(label) != len(self._factors):
            return -1
        parts = [factor.find(part) for factor, part in zip(self._factors, label, strict=True)]
        return -1 if -1 in parts else self._position(parts)

    def at(self, positions: Ints) -> NDArray[Any]:
        if len(positions) < self._lookups:
            return np.fromiter(map(self.__getitem__, positions.tolist()), object, len(positions))
        return super().at(positions)

    def take(self, positions: Ints | Indices) -> States[Any]:
        if len(positions) < self._lookups:
            return States(tuple(map(self.__getitem__, positions.tolist())))
        return super().take(positions)


class Combinations(_Tuples):
    """All the tuples of one label from each factor. The last part varies fastest."""

    __slots__ = ("_shape",)

    def __init__(self, factors: Iterable[States[Any]]) -> None:
        factors = tuple(factors)
        self._shape = tuple(map(len, factors))
        super().__init__(factors)

    def __reduce__(self) -> tuple[Any, ...]:
        return Combinations, (self._factors,)

    def __len__(self) -> int:
        return prod(self._shape)

    def _made(self) -> Iterator[Any]:
        return product(*self._factors)

    def _parts(self, position: int) -> list[int]:
        return list(map(int, np.unravel_index(position, self._shape)))

    def _position(self, parts: list[int]) -> int:
        return int(np.ravel_multi_index(parts, self._shape))


class Windows(_Tuples):
    """The tuples whose positions in an alphabet are the rows of `contents`, which are in order."""

    __slots__ = ("_contents", "_keys")

    def __init__(self, alphabet: States[Any], contents: Indices) -> None:
        self._contents = contents
        self._keys: NDArray[np.bytes_] | None = None
        super().__init__((alphabet,) * contents.shape[1])

    def __reduce__(self) -> tuple[Any, ...]:
        return Windows, (self._factors[0], self._contents)

    def __len__(self) -> int:
        return len(self._contents)

    def _made(self) -> Iterator[Any]:
        labels, batches = (
            self._factors[0].array,
            np.array_split(self._contents, len(self) // 4096 + 1),
        )
        return chain.from_iterable(zip(*labels[rows.T].tolist(), strict=True) for rows in batches)

    def _parts(self, position: int) -> list[int]:
        parts: list[int] = self._contents[position].tolist()
        return parts

    def _position(self, parts: list[int]) -> int:
        return int(self.found(np.array([parts]))[0])

    def found(self, contents: NDArray[Any]) -> Ints:
        """The position of each of these rows, or -1."""
        if self._keys is None:
            self._keys = _as_keys(self._contents)
        places = self._keys[:-1].searchsorted(wanted := _as_keys(contents))
        return np.where(self._keys[places] == wanted, places, -1)


def _as_keys(contents: NDArray[Any]) -> NDArray[np.bytes_]:
    """Each row as bytes that compare as the row does."""
    return contents.astype(">u4", order="C").view(f"S{4 * contents.shape[1]}").ravel()

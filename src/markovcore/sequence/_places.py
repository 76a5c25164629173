"""The counts of an autoregressive model, for all places of the row in one sorted table.

Each place has `span` contexts, numbered on from those of the place before. At a finite order a
context is the earlier values read as digits, with 0 before the row begins. In a full model it is
the rank of the key at the place before, or -1 if that did not occur. A key is a context times n,
plus a value.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovcore._core.codes import grouped, occurrences
from markovcore._core.copies import columns_of
from markovcore._kernels.arrays import Floats, Ints

# Values that are looked up at once, so that their keys stay in cache.
BATCH = 1 << 15
# With this many rows, a loop over the places costs little beside the work at each.
_MANY_ROWS = 1000


def keys_of(codes: NDArray[Any], n: int, order: int, kind: type[np.integer[Any]]) -> NDArray[Any]:
    """The key of each value of some rows, at a finite order."""
    codes = codes.astype(kind, copy=False)
    keys: NDArray[Any] = codes + np.arange(codes.shape[1], dtype=kind) * kind(n ** (order + 1))
    for back in range(1, order + 1):
        keys[:, back:] += codes[:, :-back] * kind(n**back)
    return keys


def _by_stretch(codes: NDArray[Any], n: int, order: int) -> Iterator[tuple[int, Ints]]:
    """For some places at a time: the first, and a row of keys for each, as if the first were 0."""
    width = BATCH // max(len(codes), 1) + 4 * order + 1
    for first in range(0, codes.shape[1], width):
        lead = min(order, first)
        keys = keys_of(codes[:, first - lead : first + width], n, order, np.int64)
        yield first, np.subtract(keys[:, lead:].T, lead * n ** (order + 1), order="C")


def span_of(n: int, order: int | None, most_keys: int) -> int:
    """The contexts of a place, where none has more than `most_keys` keys."""
    return most_keys if order is None else int(n**order)


class Places(NamedTuple):
    """How often each key occurred."""

    n: int
    order: int | None
    span: int
    keys: Ints
    running: Ints  # the total count of the keys before each, and then of all
    bounds: Ints  # where the keys of each place begin, and then their number

    @staticmethod
    def of(n: int, order: int | None, span: int, keys: Ints, counts: Ints) -> Places:
        """From the counts of rising keys."""
        bounds = keys.searchsorted(np.arange(keys[-1] // (span * n) + 2) * (span * n))
        np.cumsum(counts, out=(running := np.zeros(len(keys) + 1, np.int64))[1:])
        return Places(n, order, span, keys, running, bounds)

    @staticmethod
    def counted(codes: NDArray[Any], n: int, order: int | None) -> Places:
        """From rows of values below n."""
        span, keys, counts = span_of(n, order, len(codes)), [], []
        cells = codes.shape[1] * span * n
        if order is not None and cells <= min(4 * codes.size, 1 << 22):
            table = occurrences(keys_of(codes, n, order, np.int32).ravel(), cells)
            found = np.flatnonzero(table != 0)
            return Places.of(n, order, span, found, table.take(found))
        if order is not None and len(codes) < _MANY_ROWS:
            for first, own in _by_stretch(codes, n, order):
                found, seen = np.unique_counts(own)
                keys.append(found + first * span * n)
                counts.append(seen)
        else:
            contexts = np.zeros(len(codes), np.int64)
            for place, values in enumerate(columns_of(codes)):
                own = contexts * n + values
                found, seen, _, ranks = grouped(own, int(own.max()) + 1)
                keys.append(found + place * span * n)
                counts.append(seen)
                contexts = ranks.astype(np.int64) if order is None else own - own // span * span
        return Places.of(n, order, span, np.concatenate(keys), np.concatenate(counts))

    @property
    def length(self) -> int:
        """The number of places."""
        return len(self.bounds) - 1

    def shares(
        self, prior: float, first: int, last: int, contexts: Ints, low: Any, high: Any
    ) -> Floats:
        """The probability of the values from `low` to before `high`, after some contexts.

        Those belong to the places from `first` to before `last`.
        """
        start, n = self.bounds[first], self.n
        below, running = self.keys[start : self.bounds[last]].searchsorted, self.running[start:]
        zeros = contexts * n
        totals = running[below(zeros + n)] - running[below(zeros)]
        added = np.where(totals > 0, prior, 1.0)
        seen = running[below(zeros + high)] - running[below(zeros + low)]
        shares: Floats = (seen + added * (high - low)) / (totals + added * n)
        return shares

    def onward(self, place: int, contexts: Ints, values: NDArray[Any]) -> Ints:
        """The contexts at the next place."""
        keys: Ints = contexts * self.n + values
        span = self.span
        if self.order is not None:
            keys -= (keys // span - place - 1) * span  # several times faster than %
            return keys
        own = self.keys[self.bounds[place] : self.bounds[place + 1]]
        ranks = own.searchsorted(keys)
        return np.where(own.take(ranks, mode="clip") == keys, ranks + (place + 1) * span, -1)

    def situations(self, codes: NDArray[Any]) -> Iterator[tuple[int, int, Ints, Ints]]:
        """Stretches of places, with the contexts and values of some rows; those are columns."""
        if self.order is None or len(codes) >= _MANY_ROWS:
            contexts = np.zeros((1, len(codes)), np.int64)
            for place, values in enumerate(columns_of(codes)):
                yield place, place + 1, contexts, values
                contexts = self.onward(place, contexts, values)
        else:
            for first, keys in _by_stretch(codes, self.n, self.order):
                last = first + len(keys)
                yield first, last, keys // self.n + first * self.span, codes[:, first:last].T

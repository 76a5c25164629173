"""The one conversion of sequence data: one sequence, many, a stream of them, or an event log."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Set, Sized
from contextlib import suppress
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovcore._core import arrow
from markovcore._core.codes import extremes, present, recoded
from markovcore._core.encoding import MISSING, encode, is_categorical, own_order
from markovcore._core.events import arrangement
from markovcore._core.labels import as_list, brief, is_collection, is_row
from markovcore._core.states import States
from markovcore._kernels.arrays import Ints, contiguous
from markovcore.errors import InputError

# Labels held at once from a stream.
_BATCH = 1 << 20


class Sequences(NamedTuple):
    """Sequences laid end to end. A code is `low` plus a position in `states`.

    Integer data may be its own codes, and `states` then spans labels that do not occur. Only
    where there are `gaps` is a code of `MISSING` a missing value.
    """

    states: States[Any]
    codes: NDArray[Any]
    ends: Ints
    low: int = 0
    gaps: bool = False
    padded: bool = False  # the rows of an array, whose only gaps are at their ends

    def starts(self) -> Ints:
        """Where each sequence begins."""
        return np.concatenate([[0], self.ends])[:-1]

    def exact(self) -> Sequences:
        """The same with positions among just the labels that occur."""
        if self.gaps or not len(self.codes):
            return self
        used = present(self.codes, len(self.states), self.low)
        if used.all() and not self.low:
            return self
        states = self.states if used.all() else self.states.take(np.flatnonzero(used))
        return Sequences(states, recoded(self.codes, np.cumsum(used) - 1, self.low), self.ends)

    def split(self) -> Sequences:
        """The same with each gap made a boundary between sequences."""
        if not self.gaps:
            return self
        gaps = np.flatnonzero(self.codes == MISSING)
        cuts = np.union1d(gaps, self.ends)
        return Sequences(self.states, np.delete(self.codes, gaps), cuts - gaps.searchsorted(cuts))

    def describe(self) -> str:
        """What the data was taken for."""
        if len(self.ends) == 1:
            return f"one sequence of {len(self.codes):,} labels"
        longest = int((self.ends - self.starts()).max(initial=0))
        return f"{len(self.ends):,} sequences, the longest of {longest:,} labels"


def _is_sequence(item: object) -> bool:
    return is_row(item) or isinstance(item, range | deque | Iterator) or arrow.is_column(item)


def _require_data(data: Any) -> None:
    if hasattr(data, "iterrows") or arrow.header_of(data):
        raise InputError(
            "data is a DataFrame. For an event log give its column of labels, with groups= and "
            "times=. If each row is a sequence, give data.to_numpy()."
        )
    if not is_collection(data) or isinstance(data, Mapping | Set) or hasattr(data, "tocoo"):
        raise InputError(
            f"data is {brief(data)}. Give a sequence of labels, or a list of such lists."
        )


def _told_apart(data: Any) -> tuple[bool, Any]:
    """Whether data is many sequences, and the data again, with a length unless it is a stream."""
    if is_categorical(data):
        return False, data  # it would make a list of all its labels to give the first
    if arrow.is_column(data):
        if own_order([data]):
            return False, data
        data = as_list(data)
    items = iter(data)
    head = list(islice(items, 1))
    many = bool(head) and _is_sequence(head[0])
    if isinstance(data, Sized):
        return many, data
    return many, chain(head, items) if many else [*head, *items]


def one_by_one(data: Any) -> Iterable[Any]:
    """The sequences in data, as they were given."""
    _require_data(data)
    many, data = _told_apart(data)
    if not many:
        return [data] * bool(len(data))
    return (item if type(item) is list else _checked(k, item) for k, item in enumerate(data))


def _checked(number: int, item: Any) -> Any:
    if _is_sequence(item) and getattr(item, "ndim", 1) == 1:
        return list(item) if isinstance(item, Iterator) else item
    raise InputError(
        f"data mixes sequences with {brief(item)}, at position {number}. Give each sequence as a "
        "list or a 1-D array."
    )


def batches(data: Any, groups: Any, times: Any, size: float = _BATCH) -> Iterator[Sequences]:
    """The data, in batches of whole sequences of which only a stream has more than one."""
    _require_data(data)
    if groups is not None or times is not None:
        yield _from_log(data, groups, times)
    elif getattr(data, "ndim", 1) == 2:
        table = np.array(data, copy=None, subok=np.ma.isMA(data))
        rows = _encoded(table.ravel(), np.arange(1, len(table) + 1) * table.shape[1])
        gaps = rows.codes.reshape(table.shape) == MISSING if rows.gaps else None
        yield rows._replace(padded=gaps is not None and bool((gaps[:, 1:] >= gaps[:, :-1]).all()))
    else:
        many, data = _told_apart(data)
        if not many:
            yield _encoded(data, np.array([len(data)]))
        elif isinstance(data, Sized):
            yield _joined(as_list(data))
        else:
            yield from _streamed(one_by_one(data), size)


def gathered(data: Any, groups: Any = None, times: Any = None) -> Sequences:
    """All the data at once."""
    return next(batches(data, groups, times, np.inf))


def _streamed(stream: Iterable[Any], size: float) -> Iterator[Sequences]:
    # A stream may hand out one buffer again and again, so each item is copied as it comes.
    arrays: list[Any] = []
    labels: list[Any] = []
    ends: list[int] = []
    held = 0

    def taken() -> Iterator[Sequences]:
        if ends:
            yield _encoded(labels, np.array(ends))
        if arrays:
            yield _joined(arrays)

    for sequence in stream:
        if type(sequence) is np.ndarray and len(sequence) > 64 and size < np.inf:
            arrays.append(sequence.copy())
        else:
            labels += sequence if type(sequence) is list else as_list(sequence)
            ends.append(len(labels))
        if (held := held + 1 + len(sequence)) >= size:
            yield from taken()
            arrays, labels, ends, held = [], [], [], 0
    yield from taken()


def _ends(sequences: list[Any]) -> Ints:
    return np.cumsum(np.fromiter(map(len, sequences), np.int64, len(sequences)))


def _concatenated(arrays: list[Any]) -> NDArray[Any] | None:
    """Arrays end to end, if they are 1-D and of one kind, so that no label changes."""
    with suppress(ValueError):
        try:
            joined = np.concatenate(arrays, casting="no")
        except TypeError:
            if len({dtype.kind for dtype in set(map(attrgetter("dtype"), arrays))}) > 1:
                return None
            joined = np.concatenate(arrays)
        return joined if joined.ndim == 1 else None
    return None


def _joined(sequences: list[Any]) -> Sequences:
    kinds = set(map(type, sequences))
    if kinds == {np.ndarray} and (joined := _concatenated(sequences)) is not None:
        return _encoded(joined, _ends(sequences))
    if kinds != {list}:
        sequences = list(one_by_one(sequences))
    is_ordered = is_categorical(sequences[0]) and sequences[0].dtype.ordered
    if is_ordered and len({getattr(sequence, "dtype", None) for sequence in sequences}) == 1:
        parts = [getattr(sequence, "array", sequence) for sequence in sequences]
        codes = np.concatenate([part.codes for part in parts])
        return _encoded(parts[0].from_codes(codes, dtype=parts[0].dtype), _ends(sequences))
    lists = sequences if kinds == {list} else map(as_list, sequences)
    return _encoded(list(chain.from_iterable(lists)), _ends(sequences), own_order(sequences))


def is_own_codes(column: Any) -> bool:
    """Whether this is a column of integers that kernels can read as they are."""
    is_plain = type(column) is np.ndarray and column.dtype in (np.int32, np.int64)
    return is_plain and column.ndim == 1 and len(column) > 0


def _encoded(column: Any, ends: Ints, order: list[Any] | None = None) -> Sequences:
    if is_own_codes(column):
        low, high = extremes(column)
        if high - low < len(column):
            return Sequences(
                States(range(low, high + 1)), contiguous(column, column.dtype), ends, low
            )
    states, (codes,) = encode({"data": column}, order)
    return Sequences(states, codes, ends, 0, bool(codes.min(initial=0) == MISSING))


def _from_log(data: Any, groups: Any, times: Any) -> Sequences:
    states, (codes,) = encode({"data": data})
    order, ends = arrangement(data, len(codes), groups, times)
    return Sequences(states, codes[order], ends, 0, bool(codes.min(initial=0) == MISSING))

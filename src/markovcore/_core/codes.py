"""Counting, sorting and ranking arrays of integers."""

from collections.abc import Sequence
from math import log2
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovcore._core.threads import by_chunk
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Indices, Ints, Mask, contiguous

# Keys of this length leave room for a sort to carry their places.
_KEY_BITS = 40


def _signed(codes: NDArray[Any]) -> NDArray[Any]:
    return contiguous(codes, codes.dtype.char if codes.dtype.kind == "i" else np.int64)


def extremes(values: NDArray[Any]) -> tuple[int, int]:
    """The least and the greatest of some integers, in one trip to memory."""

    def job(first: int, last: int) -> tuple[int, int]:
        part = flat[first:last]
        return int(np.minimum.reduce(part)), int(np.maximum.reduce(part))

    flat = np.asarray(values).reshape(-1)
    lows, highs = zip(*by_chunk(job, len(flat), flat.itemsize / 32), strict=True)
    return min(lows), max(highs)


def occurrences(codes: NDArray[Any], size: int, low: int = 0) -> Ints:
    """How often each of the `size` codes from `low` on occurs. There must be no other."""
    counts = np.zeros(size, np.int64)
    kernels.counts.tally(_signed(codes), low, counts)
    return counts


def present(codes: NDArray[Any], size: int, low: int = 0) -> Mask:
    """Whether each of the `size` codes from `low` on occurs. There must be no other."""
    marks, head = np.zeros(size, np.bool_), 4096 + 64 * size
    kernels.counts.mark(_signed(codes[:head]), low, marks)
    if len(codes) > head and not marks.all():
        kernels.counts.mark(_signed(codes[head:]), low, marks)
    return marks


def recoded(codes: NDArray[Any], table: NDArray[Any], low: int = 0) -> Indices:
    """`table[codes - low]`, where no code is outside the table."""
    out, recode = np.empty(len(codes), np.int32), kernels.counts.recode
    given, numbers = _signed(codes), contiguous(table, np.int32)
    by_chunk(lambda a, b: recode(given[a:b], low, numbers, out[a:b]), len(out), 0.5)
    return out


def stable_order(keys: NDArray[Any]) -> Ints:
    """`argsort(kind="stable")` of integers that are not negative."""
    if (keys[1:] >= keys[:-1]).all():
        return np.arange(len(keys))
    return _stable_sort(keys.astype(np.int64, copy=False), int(keys.max()).bit_length())[1]


def _stable_sort(keys: Ints, bits: int) -> tuple[Ints, Ints]:
    """Keys from 0 to below 2^bits in order, and `argsort(kind="stable")` of them.

    NumPy sorts plain integers several times faster, so each key carries its place in its low
    bits. Keys too long for that are sorted by their low part first.
    """
    room = 63 - (place_bits := len(keys).bit_length())
    if bits > room:
        low = _stable_sort(keys & ((1 << room) - 1), room)[1]
        order = low[_stable_sort(keys[low] >> room, bits - room)[1]]
        return keys[order], order
    tagged, order = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)

    def tag(first: int, last: int) -> None:
        part = np.left_shift(keys[first:last], place_bits, out=tagged[first:last])
        part |= np.arange(first, last)

    def untag(first: int, last: int) -> None:
        np.bitwise_and(tagged[first:last], (1 << place_bits) - 1, out=order[first:last])
        tagged[first:last] >>= place_bits

    by_chunk(tag, len(keys), 1)
    tagged.sort()
    by_chunk(untag, len(keys), 1)
    return tagged, order


def are_few(size: int, keys: NDArray[Any]) -> bool:
    """Whether a table of all possible keys is cheaper than a sort."""
    return size <= 4 * len(keys) + 1024


class Groups(NamedTuple):
    """The distinct keys in order, with the count and one place of each, and each key's rank."""

    keys: Ints
    counts: Ints
    examples: Ints
    ranks: Indices


def grouped(keys: Ints, size: int) -> Groups:
    """The groups of equal keys from 0 to below `size`."""
    if not are_few(size, keys):
        return _by_sort(keys, size)
    distinct, ranks = _by_table(keys, size, 0)
    examples = np.empty(len(distinct), np.int64)
    examples[ranks] = np.arange(len(keys))
    return Groups(distinct, occurrences(ranks, len(distinct)), examples, ranks)


def ranked(keys: NDArray[Any], size: int, low: int = 0) -> tuple[Ints, Indices]:
    """The distinct keys, which are among the `size` from `low` on, and the rank of each key."""
    if are_few(size, keys):
        return _by_table(keys, size, low)
    groups = _by_sort(np.subtract(keys, low, dtype=np.int64), size)
    return groups.keys + low, groups.ranks


def _by_table(keys: NDArray[Any], size: int, low: int) -> tuple[Ints, Indices]:
    marks = present(keys, size, low)
    ranks = np.cumsum(marks, dtype=np.int32) - np.int32(1)
    return np.flatnonzero(marks) + low, recoded(keys, ranks, low)


def _by_sort(keys: Ints, size: int) -> Groups:
    keys, order = _stable_sort(keys, (size - 1).bit_length())
    ranks, bounds = np.empty(len(keys), np.int32), np.empty(len(keys) + 1, np.int64)
    count = kernels.counts.rank_runs(keys, order, ranks, bounds)
    bounds[count], starts = len(keys), bounds[:count]
    return Groups(keys[starts], bounds[1 : count + 1] - starts, order[starts], ranks)


def packed(columns: Sequence[NDArray[Any]], n: int) -> Ints:
    """Each row as one number in base n. The first column may pass n."""
    keys = np.empty(len(columns[0]), np.int64)

    def job(first: int, last: int) -> None:
        part = keys[first:last]
        part[:] = columns[0][first:last]
        for column in columns[1:]:
            part *= n
            part += column[first:last]

    by_chunk(job, len(keys), len(columns) / 2)
    return keys


def unpacked(keys: Ints, n: int, length: int) -> Indices:
    """The rows of that length that are `packed` into these keys."""
    columns = np.empty((length, len(keys)), np.int32)
    rest: NDArray[Any] = keys.astype(np.int32) if keys.max(initial=n) < 2**31 else keys
    for place in range(length - 1, 0, -1):
        higher = rest // n
        columns[place], rest = rest - higher * n, higher
    columns[0] = rest
    return columns.T


def ranked_rows(rows: NDArray[Any], n: int, kept: Mask | None = None) -> tuple[Indices, Indices]:
    """The distinct ones of the `kept` rows of numbers below n, in order, and the rank of each."""
    n, columns = max(n, 1), list(rows.T)
    count = len(rows) if kept is None else int(np.count_nonzero(kept))
    contents, ranks = np.zeros((min(count, 1), 0), np.int32), None
    while columns:
        known = max(len(contents), 1)
        digits = min(max(int((_KEY_BITS - log2(known)) / log2(n + 1)), 1), len(columns))
        taken, columns = columns[:digits], columns[digits:]
        keys = packed(taken if ranks is None else [ranks, *taken], n)
        distinct, ranks = ranked(keys if columns or kept is None else keys[kept], known * n**digits)
        places = unpacked(distinct, n, 1 + digits)
        earlier, contents = contents, places[:, 1:]
        if earlier.size:
            contents = np.hstack([earlier[places[:, 0]], contents])
    return contents, np.zeros(count, np.int32) if ranks is None else ranks

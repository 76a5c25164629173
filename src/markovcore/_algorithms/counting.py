"""Counts of pairs and of longer windows in sequences that have no gaps."""

from __future__ import annotations

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.codes import occurrences, packed, ranked_rows
from markovcore._core.dense import stored
from markovcore._core.sequences import Sequences
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._core.threads import spread
from markovcore._kernels import expect, kernels
from markovcore._kernels.arrays import Indices, Ints, Mask

_PARTS = 8
# Pairs in a bucket that is sorted within the cache.
_BUCKET = 1 << 15


def pair_counts(data: Sequences, lag: int) -> Sparse:
    """How often each state is followed, `lag` later, by each other."""
    n, size = len(data.states), len(data.codes)
    expect(size)
    dense = n * n <= min(max(4 * size, 4096), 1 << 21)
    parts = _PARTS if size > 1 << 18 and not (dense and _PARTS * n * n > size) else 1

    def stretch(part: int) -> tuple[Ints, Ints, int, int, int, int]:
        return (
            data.codes,
            data.ends,
            lag,
            data.low,
            size * part // parts,
            size * (part + 1) // parts,
        )

    if dense:
        tables = np.zeros((parts, n, n), np.int64)
        spread(lambda part: kernels.counts.tabulate(*stretch(part), tables[part]), parts, size)
        return stored(reduce(np.add, tables).astype(np.float64))

    bits = (n - 1).bit_length()
    shift = max(bits - min((size // _BUCKET).bit_length(), 10), 0)
    buckets = ((n - 1) >> shift) + 1
    sizes = np.zeros((parts, buckets + 16), np.int64)
    spread(
        lambda part: kernels.counts.size_buckets(*stretch(part), shift, sizes[part]), parts, size
    )
    cursors = np.ascontiguousarray(np.cumsum(sizes.T).reshape(-1, parts).T - sizes)
    keys = np.empty(sizes.sum(), np.uint32 if shift + bits <= 32 else np.uint64)
    piles = np.split(keys, cursors[0, 1:buckets])
    spread(
        lambda part: kernels.counts.fill_buckets(*stretch(part), shift, bits, cursors[part], keys),
        parts,
        size,
    )

    def distinct(number: int) -> int:
        pile = piles[number]
        pile.sort()
        return int(np.count_nonzero(pile[1:] != pile[:-1])) + bool(len(pile))

    bounds = np.cumsum([0, *spread(distinct, buckets, 3 * size)])
    ends = np.zeros(n + 1, np.int64)
    columns = np.empty(bounds[-1], np.int32)
    counts = np.empty(bounds[-1])

    def write(number: int) -> None:
        own, rows = slice(*bounds[number : number + 2]), ends[1 + (number << shift) :][: 1 << shift]
        if len(piles[number]):
            kernels.counts.write_runs(piles[number], bits, rows, columns[own], counts[own])
        rows += own.start

    spread(write, buckets, 2 * size)
    return Sparse(np.maximum.accumulate(ends), columns, counts)


def room(data: Sequences) -> Ints:
    """How many items of its sequence follow each item."""
    return np.repeat(data.ends - 1, data.ends - data.starts()) - np.arange(len(data.codes))


def _sliding(data: Sequences, length: int) -> tuple[NDArray[Any], Mask | None]:
    """A row for each window of exact data, and which of them lie within one sequence."""
    if len(data.codes) < length:
        return np.zeros((0, length), np.int32), None
    rows = np.lib.stride_tricks.sliding_window_view(data.codes, length)
    return rows, (room(data) >= length - 1)[: len(rows)] if len(data.ends) > 1 else None


def windows(data: Sequences, length: int) -> tuple[Sequences, Indices]:
    """The sequences of overlapping windows, and the states in each distinct one, in order."""
    rows, whole = _sliding(data, length)
    contents, ranks = ranked_rows(rows, len(data.states), whole)
    lengths = np.maximum(data.ends - data.starts() - length + 1, 0)
    return Sequences(States(range(len(contents))), ranks, np.cumsum(lengths)), contents


def window_counts(data: Sequences, length: int) -> tuple[Indices, Ints]:
    """The states in each distinct window, in order, and how often it occurs."""
    (rows, whole), n = _sliding(data, length), len(data.states)
    if max(n, 2) ** length > len(rows):
        contents, ranks = ranked_rows(rows, n, whole)
        return contents, occurrences(ranks, len(contents))
    keys = packed(list(rows.T), n)
    counts = occurrences(keys if whole is None else keys[whole], n**length)
    seen = np.flatnonzero(counts)
    return np.array(np.unravel_index(seen, (n,) * length), np.int32).T, counts[seen]

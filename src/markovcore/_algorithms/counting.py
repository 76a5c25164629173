"""Counts of pairs and of longer windows in sequences that have no gaps."""

from __future__ import annotations

import numpy as np

from markovcore._core.dense import stored
from markovcore._core.encoding import ranked
from markovcore._core.labels import States
from markovcore._core.sequences import Sequences
from markovcore._core.sparse import Sparse
from markovcore._core.threads import spread
from markovcore._kernels import expect, kernels
from markovcore._kernels.arrays import Indices, Ints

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
        return stored(tables.sum(axis=0, dtype=np.float64))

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
    ends, columns, counts = (
        np.zeros(n + 1, np.int64),
        np.empty(bounds[-1], np.int32),
        np.empty(bounds[-1]),
    )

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


def windows(data: Sequences, length: int) -> tuple[Sequences, Indices]:
    """The sequences of overlapping windows, and the states in each distinct one, in order."""
    n = max(len(data.states), 1)
    size = max(len(data.codes) - length + 1, 0)
    # Windows that cross from one sequence into the next are worked out too, and left out last.
    whole = (room(data) >= length - 1)[:size] if len(data.ends) > 1 else None
    codes = data.codes - data.low if data.low else data.codes
    keys, contents, digits = np.zeros(size, np.int64), np.zeros((1, 0), np.int32), 0
    for offset in range(length):
        keys *= n
        keys += codes[offset : offset + size]
        digits += 1
        last, bound = offset == length - 1, len(contents) * n**digits
        if last or bound * n >= 2**40 or digits == 30:
            distinct, ranks = ranked(keys[whole] if last and whole is not None else keys, bound)
            known, *places = np.unravel_index(distinct, (max(len(contents), 1), *[n] * digits))
            contents = np.column_stack([contents[known], *places]).astype(np.int32)
            keys, digits = keys if last else ranks.astype(np.int64), 0
    lengths = np.maximum(data.ends - data.starts() - length + 1, 0)
    return Sequences(States(range(len(contents))), ranks, np.cumsum(lengths)), contents


def rank_rows(rows: Indices, n: int) -> tuple[Indices, Indices]:
    """The distinct rows of numbers below n, in order, and the rank of each row."""
    contents, ranks = rows[:1, :0], np.zeros(len(rows), np.int32)
    for column in rows.T:
        distinct, ranks = ranked(ranks * np.int64(n) + column, len(contents) * n)
        contents = np.column_stack(
            [contents[distinct // max(n, 1)], (distinct % max(n, 1)).astype(np.int32)]
        )
    return contents, ranks

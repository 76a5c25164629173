"""Counts of pairs and of longer windows in sequences that have no gaps.

For windows the data must be `exact`, so that its codes are positions.
"""

from collections.abc import Callable
from functools import partial, reduce
from math import log2, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.codes import extremes, occurrences, packed, ranked_rows, recoded, unpacked
from markovcore._core.dense import stored
from markovcore._core.sequences import Sequences
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._core.threads import spread
from markovcore._kernels import expect, kernels
from markovcore._kernels.arrays import Floats, Indices, Ints, Mask

# Data longer than this is cut into parts, for threads to share.
_LONG, _PARTS = 1 << 18, 8
# Pairs in a bucket that is sorted within the cache.
_BUCKET = 1 << 15


def _stretch(
    data: Sequences, lag: int, parts: int, part: int
) -> tuple[Ints, Ints, int, int, int, int]:
    size = len(data.codes)
    return data.codes, data.ends, lag, data.low, size * part // parts, size * (part + 1) // parts


def _table(
    data: Sequences, lag: int, shape: tuple[int, ...], kernel: Callable[..., None], *more: int
) -> Ints:
    """What a kernel counts, with a table for each part of the data where they are small."""
    size = len(data.codes)
    parts = _PARTS if size > max(_LONG, _PARTS * prod(shape)) else 1
    tables = np.zeros((parts, *shape), np.int64)
    spread(lambda part: kernel(*_stretch(data, lag, parts, part), *more, tables[part]), parts, size)
    table: Ints = reduce(np.add, tables)
    return table


def guessed_pairs(labels: NDArray[Any]) -> tuple[Sequences, Sparse] | None:
    """A long run of few integers as a sequence, and its `pair_counts`, in one trip to memory.

    None if the labels pass the span that a sample of them suggests.
    """
    if (size := len(labels)) <= _LONG or not labels.flags.c_contiguous or not labels.flags.aligned:
        return None
    least, greatest = extremes(labels[:: size // 1000])
    low, n = least - 4, (greatest - least) * 5 // 4 + 12
    if n > 256 or 100 * n * n > size or abs(low) > 2**30:
        return None
    expect(size)
    data = Sequences(States(range(low, low + n)), labels, np.array([size]), low)
    table = _table(data, 1, (n, n), kernels.counts.tabulate)
    if table[-1, -1]:
        return None
    start, last = extremes(np.flatnonzero(table.any(axis=0) | table.any(axis=1)))
    data = data._replace(states=States(range(low + start, low + last + 1)), low=low + start)
    return data, stored(table[start : last + 1, start : last + 1].astype(np.float64))


def pair_counts(data: Sequences, lag: int) -> Sparse:
    """How often each state is followed, `lag` later, by each other."""
    n, size = len(data.states), len(data.codes)
    expect(size)
    if n * n <= min(max(size, 10_000), 1 << 21):
        return stored(_table(data, lag, (n, n), kernels.counts.tabulate).astype(np.float64))
    parts = _PARTS if size > _LONG else 1
    stretch = partial(_stretch, data, lag, parts)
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


def windows(data: Sequences, length: int) -> tuple[Sequences, Indices]:
    """The sequences of overlapping windows, and the states in each distinct one, in order."""
    if len(data.codes) < length:
        rows = np.zeros((0, length), np.int32)
    else:
        rows = np.lib.stride_tricks.sliding_window_view(data.codes, length)
    whole = (room(data) >= length - 1)[: len(rows)] if len(data.ends) > 1 else None
    contents, ranks = ranked_rows(rows, len(data.states), whole)
    lengths = np.maximum(data.ends - data.starts() - length + 1, 0)
    return Sequences(States(range(len(contents))), ranks, np.cumsum(lengths)), contents


def window_table(data: Sequences, length: int) -> Ints | None:
    """How often each window occurs, by the number that it spells; None if they could be many."""
    n = len(data.states)
    if length * log2(max(n, 2)) > log2(len(data.codes) or 1):
        return None
    expect(len(data.codes))
    return _table(data, length - 1, (n**length,), kernels.counts.tabulate_runs, n)


def window_pairs(
    data: Sequences, length: int, table: Ints, openers: Ints
) -> tuple[Indices, Sparse, Floats]:
    """From the `window_table` of one item more: the states in each window that occurs, how often
    it is followed by each other, and how many of the sequences `openers` it begins."""
    n = len(data.states)

    def heads(sequences: Ints | Mask) -> Ints:
        firsts = data.starts()[sequences]
        return packed([data.codes[firsts + k] for k in range(length)], n)

    # A window ends a longer one, or else begins a sequence.
    occurs = table.reshape(n, -1).sum(axis=0) > 0
    occurs[heads(data.ends - data.starts() >= length)] = True
    keys, runs = np.flatnonzero(occurs), np.flatnonzero(table)
    indptr = runs.searchsorted(np.append(keys * n, len(table)))
    targets = recoded(runs % len(occurs), np.cumsum(occurs) - 1)
    matrix = Sparse(indptr, targets, table[runs].astype(np.float64))
    starts = occurrences(heads(openers), len(occurs))[keys].astype(np.float64)
    return unpacked(keys, n, length), matrix, starts


def window_counts(data: Sequences, length: int) -> tuple[Indices, Ints]:
    """The states in each distinct window, in order, and how often it occurs."""
    if (table := window_table(data, length)) is not None:
        seen = np.flatnonzero(table)
        return unpacked(seen, len(data.states), length), table[seen]
    pieces, contents = windows(data, length)
    return contents, occurrences(pieces.codes, len(contents))

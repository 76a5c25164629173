"""Counting and renumbering codes, and counting the pairs in sequences.

The kernels for pairs take `codes`, which hold sequences that stop at `ends`. They visit the pairs
`lag` apart within a sequence whose first item lies from `first` to before `last`. A state is its
code less `low`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._kernels.arrays import Floats, Indices, Ints, Mask

Codes = NDArray[np.int32] | NDArray[np.int64]


def tally(codes: NDArray[Any], low: int, counts: Ints) -> None:
    """Add to the count of each code less `low`. Codes here are signed integers of any width."""
    np.add.at(counts, np.subtract(codes, low, dtype=np.int64), 1)


def mark(codes: NDArray[Any], low: int, present: Mask) -> None:
    """Mark each code less `low`."""
    present[np.subtract(codes, low, dtype=np.int64)] = True


def recode(codes: NDArray[Any], low: int, table: Indices, out: Indices) -> None:
    """Look each code less `low` up in the table."""
    table.take(np.subtract(codes, low, dtype=np.int64), out=out, mode="wrap")


def rank_runs(keys: Ints, order: Ints, ranks: Indices, starts: Ints) -> int:
    """Write where each run of sorted keys starts, and the run of key k to `ranks[order[k]]`.

    Returns the number of runs.
    """
    fresh = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=fresh[1:])
    ranks[order] = np.cumsum(fresh) - 1
    starts[: (count := int(np.count_nonzero(fresh)))] = np.flatnonzero(fresh)
    return count


def _span(size: int, ends: Ints, lag: int, first: int, last: int) -> tuple[slice, Mask | slice]:
    """Where the first items lie, and which of them have their second in the same sequence."""
    last = max(min(last, size - lag), first)
    cuts = ends[(ends > first) & (ends < last + lag)] - first
    if not len(cuts):
        return slice(first, last), slice(None)
    opened = np.bincount(np.maximum(cuts - lag, 0), minlength=last - first + lag)
    broken = np.cumsum(opened - np.bincount(cuts, minlength=len(opened)))
    return slice(first, last), broken[: last - first] == 0


def _pairs(
    codes: Codes, ends: Ints, lag: int, low: int, first: int, last: int
) -> tuple[Ints, Ints]:
    span, within = _span(len(codes), ends, lag, first, last)
    sources, targets = (np.subtract(codes[k:][span][within], low, dtype=np.int64) for k in (0, lag))
    return sources, targets


def tabulate(
    codes: Codes, ends: Ints, lag: int, low: int, first: int, last: int, table: Ints
) -> None:
    """Add the pairs to a square table. One that it has no cell for counts in the last."""
    sources, targets = _pairs(codes, ends, lag, low, first, last)
    cells, pair = sources * len(table) + targets, (sources.view(np.uint64), targets.view(np.uint64))
    if max(places.max(initial=0) for places in pair) >= len(table):
        cells[np.maximum(*pair) >= len(table)] = table.size - 1
    table += np.bincount(cells, minlength=table.size).reshape(table.shape)


def tabulate_runs(
    codes: Codes, ends: Ints, lag: int, low: int, first: int, last: int, n: int, table: Ints
) -> None:
    """Count each pair with all that lies between, at the number that they spell in base n."""
    span, within = _span(len(codes), ends, lag, first, last)
    cells = np.zeros(span.stop - span.start, np.int64)
    for k in range(lag + 1):
        cells *= n
        cells += np.subtract(codes[k:][span], low, dtype=np.int64)
    table += np.bincount(cells[within], minlength=len(table))


def size_buckets(
    codes: Codes, ends: Ints, lag: int, low: int, first: int, last: int, shift: int, sizes: Ints
) -> None:
    """Add to `sizes` the pairs in each bucket, which is the source without its low `shift` bits."""
    sizes += np.bincount(_pairs(codes, ends, lag, low, first, last)[0] >> shift, None, len(sizes))


def fill_buckets(
    codes: Codes,
    ends: Ints,
    lag: int,
    low: int,
    first: int,
    last: int,
    shift: int,
    bits: int,
    cursors: Ints,
    keys: NDArray[Any],
) -> None:
    """Write the pairs from their buckets' `cursors` on, in any order, and advance those.

    A key is the source's low `shift` bits, followed by the target in `bits` bits.
    """
    sources, targets = _pairs(codes, ends, lag, low, first, last)
    whole = np.sort(sources << bits | targets)
    sizes = np.bincount(sources >> shift, None, len(cursors))
    slots = np.repeat(cursors - np.cumsum(sizes) + sizes, sizes) + np.arange(len(whole))
    keys[slots] = whole & ((1 << shift + bits) - 1)
    cursors += sizes


def write_runs(keys: NDArray[Any], bits: int, ends: Ints, columns: Indices, counts: Floats) -> None:
    """Write the target and the length of each run of sorted keys, and the end of each source's
    runs. The `ends` of sources that do not occur are left alone."""
    stops = np.append(np.flatnonzero(keys[1:] != keys[:-1]) + 1, len(keys))
    distinct = keys[stops - 1].astype(np.int64)
    columns[:], counts[:] = distinct & ((1 << bits) - 1), np.diff(stops, prepend=0)
    np.maximum.at(ends, distinct >> bits, np.arange(1, len(stops) + 1))

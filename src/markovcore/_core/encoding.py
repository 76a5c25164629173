"""Finding the states in columns of labels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.labels import States, as_integers, as_list, brief, is_missing, plain
from markovcore._core.threads import spread
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Indices, Ints
from markovcore.errors import InputError

MISSING = -1

_CHUNK = 1 << 16


def in_order(labels: Iterable[Any]) -> list[Any]:
    """Labels sorted if they can be, and else as they come."""
    found = list(labels)
    with suppress(TypeError):
        found = sorted(found)
    return found


def extremes(values: NDArray[Any]) -> tuple[int, int]:
    """The least and the greatest of some integers, in one trip to memory."""

    def job(number: int) -> tuple[int, int]:
        part = values[number * _CHUNK : (number + 1) * _CHUNK]
        return int(np.minimum.reduce(part)), int(np.maximum.reduce(part))

    lows, highs = zip(*spread(job, -(-len(values) // _CHUNK), len(values) / 4), strict=True)
    return min(lows), max(highs)


def stable_sort(keys: Ints, bits: int) -> tuple[Ints, Ints]:
    """Keys from 0 to below 2^bits in order, and `argsort(kind="stable")` of them.

    NumPy sorts plain integers several times faster, so each key carries its place in its low
    bits. Keys too long for that are sorted by their low part first.
    """
    room = 63 - (place_bits := len(keys).bit_length())
    if bits > room:
        low = stable_sort(keys & ((1 << room) - 1), room)[1]
        order = low[stable_sort(keys[low] >> room, bits - room)[1]]
        return keys[order], order
    packed, order = keys << place_bits, np.arange(len(keys))
    packed |= order
    packed.sort()
    np.bitwise_and(packed, (1 << place_bits) - 1, out=order)
    packed >>= place_bits
    return packed, order


def ranked(keys: Ints, bound: int) -> tuple[Ints, Indices]:
    """The distinct keys, which lie from 0 to below `bound`, and the rank of each key."""
    if bound <= 4 * len(keys) + 1024:
        present = np.zeros(bound, np.bool_)
        present[keys] = True
        distinct = np.flatnonzero(present)
        if len(distinct) == bound:
            return distinct, keys.astype(np.int32)
        return distinct, (np.cumsum(present, dtype=np.int32) - np.int32(1))[keys]
    keys, order = stable_sort(keys, (bound - 1).bit_length())
    fresh = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=fresh[1:])
    ranks = np.empty(len(keys), np.int32)
    running = fresh.astype(np.int32)
    running[:1] = 0
    ranks[order] = np.cumsum(running, dtype=np.int32, out=running)
    return keys[fresh], ranks


def encode(columns: dict[str, Any]) -> tuple[States[Any], list[Indices]]:
    """The distinct labels of the named columns, and each column as positions among them.

    A missing value becomes `MISSING`. Floats that are all whole, as files with gaps and
    `np.loadtxt` give them, become integers.
    """
    integers = [whole for whole in map(_whole, columns.values()) if whole is not None]
    if len(integers) == len(columns) and any(map(len, integers)):
        return _encode_integers(integers)
    first_seen: dict[Any, int] = {}
    codes = [_numbered(name, column, first_seen) for name, column in columns.items()]
    found = labels = list(first_seen)
    if not set(map(type, found)) <= {str}:
        found = list(map(plain, found))
        labels = [label for label in dict.fromkeys(found) if not is_missing(label)]
        if all(type(label) is float and label.is_integer() for label in labels):
            labels = [int(label) for label in labels]
    labels = labels if all(map(_is_ordered, columns.values())) else in_order(labels)
    place = kernels.counts.number(found, dict(zip(labels, range(len(labels)), strict=True)))
    place[place >= len(labels)] = MISSING
    return States(tuple(labels)), [place.take(column, mode="wrap") for column in codes]


def _is_ordered(column: Any) -> bool:
    """Whether a column is a pandas categorical with an order of its own."""
    return bool(getattr(getattr(column, "dtype", None), "ordered", False))


def _numbered(name: str, column: Any, numbers: dict[Any, int]) -> Indices:
    if (
        isinstance(column, Mapping)
        or not isinstance(column, Iterable)
        or getattr(column, "ndim", 1) != 1
    ):
        raise InputError(f"{name} is {brief(column)}. Give one list or column of labels.")
    if (found := _categories(column)) is not None:
        return np.take(kernels.counts.number(found[0], numbers), found[1], mode="wrap")
    items = column if type(column) is list else as_list(column)
    try:
        return kernels.counts.number(items, numbers)
    except TypeError as error:
        raise InputError(
            f"{name} holds something that cannot be a label ({error}): it starts "
            f"{brief(items[:3])}. Use numbers, strings or tuples."
        ) from None


def _categories(column: Any) -> tuple[list[Any], NDArray[Any]] | None:
    """The labels in use and their codes, for columns that need not be read item by item."""
    if isinstance(column, str) and len(column) > 500:
        points = np.frombuffer(column.encode("utf-32-le", "surrogatepass"), "<u4")
        distinct, codes = ranked(points.astype(np.int64), int(points.max()) + 1)
        return list(map(chr, distinct.tolist())), codes
    if hasattr(categorical := getattr(column, "array", column), "categories"):
        # Codes of -1 fall on the last entry.
        used = np.zeros(len(categorical.categories) + 1, np.bool_)
        used[codes := categorical.codes.astype(np.intp)] = True
        labels = [*as_list(categorical.categories), None]
        return [label if there else None for label, there in zip(labels, used, strict=True)], codes
    if hasattr(column, "factorize"):
        codes, labels = column.factorize()
        return [*as_list(labels), None], codes
    return None


def _whole(column: Any) -> Ints | None:
    kind = getattr(getattr(column, "dtype", None), "kind", None)
    if isinstance(column, range) or kind in ("i", "u"):
        return as_integers(column)
    if kind == "f" and column.ndim == 1 and not isinstance(column, np.ma.MaskedArray):
        array = np.asarray(column)
        if (
            float(np.abs(array).max(initial=0)) < 2.0**53
            and ((whole := array.astype(np.int64)) == array).all()
        ):
            return whole
    return None


def _encode_integers(columns: list[Ints]) -> tuple[States[Any], list[Indices]]:
    values = columns[0] if len(columns) == 1 else np.concatenate(columns)
    low, high = extremes(values)
    if high - low < 2**63:
        labels, codes = ranked(values - low if low else values, high - low + 1)
        labels += low
    else:
        labels, wide = np.unique(values, return_inverse=True)
        codes = wide.astype(np.int32)
    cuts = np.cumsum([len(column) for column in columns[:-1]], dtype=np.int64)
    return States(range(low, high + 1) if len(labels) == high - low + 1 else labels), np.split(
        codes, cuts
    )

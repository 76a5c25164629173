"""Finding the states in columns of labels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np

from markovcore._core.labels import States, as_integers, as_list, brief, is_missing, plain
from markovcore._kernels.arrays import Indices, Ints
from markovcore.errors import InputError

MISSING = -1


def in_order(labels: Iterable[Any]) -> list[Any]:
    """Labels sorted if they can be, and else as they come."""
    found = list(labels)
    with suppress(TypeError):
        found = sorted(found)
    return found


def encode(columns: dict[str, Any]) -> tuple[States[Any], list[Indices]]:
    """The distinct labels of the named columns, and each column as positions among them.

    A missing value becomes `MISSING`. Floats that are all whole, as files with gaps and
    `np.loadtxt` give them, become integers.
    """
    integers = [found for column in columns.values() if (found := _whole(column)) is not None]
    if len(integers) == len(columns) and any(map(len, integers)):
        return _encode_integers(integers)
    first_seen: dict[Any, int] = defaultdict(count().__next__)
    codes = []
    for name, column in columns.items():
        items = column if type(column) is list else as_list(column)
        try:
            codes.append(np.fromiter(map(first_seen.__getitem__, items), np.int32, len(items)))
        except TypeError as error:
            raise InputError(
                f"{name} holds something that cannot be a label ({error}): it starts "
                f"{brief(items[:3])}. Use numbers, strings or tuples."
            ) from None
    labels = in_order(label for label in first_seen if type(label) is str or not is_missing(label))
    place = np.full(len(first_seen), MISSING, np.int32)
    place[[first_seen[label] for label in labels]] = np.arange(len(labels))
    labels = [plain(label) for label in labels]
    if all(type(label) is float and label.is_integer() for label in labels):
        labels = [int(label) for label in labels]
    return States(tuple(labels)), [place[column] for column in codes]


def _whole(column: Any) -> Ints | None:
    if not hasattr(column, "__array__") or isinstance(column, np.ma.MaskedArray):
        return as_integers(column)
    array = np.asarray(column)
    if array.ndim == 1 and array.dtype.kind == "f" and np.abs(array).max(initial=0) < 2.0**53:
        rounded = array.astype(np.int64)
        return rounded if (rounded == array).all() else None
    return as_integers(array)


def _encode_integers(columns: list[Ints]) -> tuple[States[Any], list[Indices]]:
    low = min(int(column.min()) for column in columns if len(column))
    high = max(int(column.max()) for column in columns if len(column))
    total = sum(map(len, columns))
    if high - low > 4 * total + 1024:
        labels, codes = np.unique(np.concatenate(columns), return_inverse=True)
        cuts = np.cumsum([len(column) for column in columns[:-1]], dtype=np.int64)
        return States(labels), np.split(codes.astype(np.int32), cuts)
    columns = [column - low if low else column for column in columns]
    present = np.zeros(high - low + 1, np.bool_)
    for column in columns:
        present[column] = True
    if present.all():
        return States(range(low, high + 1)), [column.astype(np.int32) for column in columns]
    place = np.cumsum(present, dtype=np.int32) - np.int32(1)
    return States(np.flatnonzero(present) + low), [place[column] for column in columns]

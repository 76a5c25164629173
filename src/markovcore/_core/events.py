"""Putting the rows of an event log in order."""

from collections.abc import Callable
from typing import Any

import numpy as np

from markovcore._core.codes import occurrences, stable_order
from markovcore._core.encoding import MISSING, encode
from markovcore._core.labels import brief
from markovcore._core.times import time_keys
from markovcore._kernels.arrays import Indices, Ints
from markovcore.errors import InputError


def arrangement(data: Any, length: int, groups: Any, times: Any) -> tuple[Ints | slice, Ints]:
    """The events by group and then by time, and where each group ends among them."""
    clock = None if times is None else _keys("times", times, time_keys, data, length)
    if groups is None:
        return slice(None) if clock is None else stable_order(clock), np.array([length])
    keys = _keys("groups", groups, _label_keys, data, length)
    ends = np.cumsum(occurrences(keys, int(keys.max(initial=-1)) + 1))
    if clock is None or (clock[1:] >= clock[:-1]).all():
        return slice(None) if (keys[1:] >= keys[:-1]).all() else stable_order(keys), ends
    if (keys[1:] - keys[:-1] >= (clock[1:] < clock[:-1])).all():
        return slice(None), ends  # time goes back only where a later group begins
    order = stable_order(clock)
    return order[stable_order(keys[order])], ends


def _keys[Keys: (Ints, Indices)](
    name: str, column: Any, read: Callable[[Any], Keys], data: Any, length: int
) -> Keys:
    if isinstance(column, str):
        raise InputError(f"{name} is the text {brief(column)}. Give the column itself.")
    keys = read(column)
    if len(keys) != length:
        raise InputError(
            f"{name} has {len(keys):,} entries and data has {length:,}. Give columns of equal "
            "length."
        )
    if hasattr(data, "iloc") and hasattr(column, "iloc") and not data.index.equals(column.index):
        raise InputError(f"{name} and data have different indexes. Take both from one table.")
    if keys.min(initial=0) == MISSING:
        raise InputError(
            f"{name} has a missing value at position {keys.argmin()}. Drop that event."
        )
    return keys


def _label_keys(column: Any) -> Indices:
    labels, (keys,) = encode({"groups": column})
    kind = getattr(column, "dtype", None)
    if isinstance(kind, np.dtype) and kind.kind == "f" and len(labels):
        largest = max(labels[0], labels[-1], key=abs)
        if 2 ** (np.finfo(kind).nmant + 1) < abs(largest) < np.inf:
            raise InputError(
                f"groups has {brief(largest)} as a {kind}, which rounds neighbouring ids to one. "
                "Read the ids as text or as integers, such as with dtype='Int64'."
            )
    return keys

"""Putting the rows of an event log in order."""

from collections.abc import Callable
from typing import Any

import numpy as np

from markovcore._core.codes import stable_order
from markovcore._core.encoding import MISSING, encode
from markovcore._core.labels import brief
from markovcore._core.times import time_keys
from markovcore._kernels.arrays import Ints
from markovcore.errors import InputError


def arrangement(data: Any, length: int, groups: Any, times: Any) -> tuple[Ints, Ints]:
    """The events by group and then by time, and where each group ends among them."""
    order = None if times is None else stable_order(_keys("times", times, time_keys, data, length))
    if groups is None:
        return np.arange(length) if order is None else order, np.array([length])
    keys = _keys("groups", groups, _label_keys, data, length)
    order = stable_order(keys) if order is None else order[stable_order(keys[order])]
    return order, np.cumsum(np.bincount(keys))


def _keys(name: str, column: Any, read: Callable[[Any], Ints], data: Any, length: int) -> Ints:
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


def _label_keys(column: Any) -> Ints:
    return encode({"groups": column})[1][0].astype(np.int64)

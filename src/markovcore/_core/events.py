"""Putting the rows of an event log in order."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
lazy from datetime import datetime, timezone

import numpy as np

from markovcore._core.codes import stable_order
from markovcore._core.encoding import MISSING, encode, is_ordered
from markovcore._core.labels import as_list, brief
from markovcore._kernels.arrays import Ints
from markovcore.errors import InputError


def arrangement(data: Any, length: int, groups: Any, times: Any) -> tuple[Ints, Ints]:
    """The events by group and then by time, and where each group ends among them."""
    order = None if times is None else stable_order(_keys("times", times, _time_keys, data, length))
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


def _label_keys(column: Any, name: str = "groups") -> Ints:
    return encode({name: column})[1][0].astype(np.int64)


def _time_keys(times: Any) -> Ints:
    """Integers from 0 in the order of the times, and `MISSING` for a missing one."""
    if is_ordered(times):
        return _label_keys(times, "times")
    if getattr(getattr(times, "dtype", None), "tz", None) is not None:
        times = times.to_numpy(f"M8[{times.dtype.unit}]")
    array = (
        np.asarray(times) if hasattr(times, "dtype") and not np.ma.isMaskedArray(times) else None
    )
    if array is not None and array.ndim == 1 and array.size:
        if array.dtype.kind in "mM" and not np.isnat(array).any():
            array = array.astype(np.int64)
        if array.dtype.kind == "i" and int(array.max()) - int(array.min()) < 2**63:
            return array.astype(np.int64) - int(array.min())
        if array.dtype.kind == "f":
            places = np.unique(array, return_inverse=True)[1]
            known: Ints = np.where(np.isnan(array), MISSING, places)
            return known
    times = list(times) if isinstance(times, Iterator) else times
    labels, (codes,) = encode({"times": times})
    if len(labels) and _has_zone(labels[0]):
        # Python compares the times of one zone by the clock, which autumn sets back.
        labels, (codes,) = encode({"times": list(map(_by_offset, as_list(times)))})
    moments = list(labels)
    with suppress(TypeError, ValueError):
        if moments and isinstance(moments[0], str):
            # `datetime` stops at microseconds; any further digits break its ties.
            finer = (re.search(r"[.,]\d{6}(\d+)|$", text) for text in moments)
            tails = [found and (found[1] or "").rstrip("0") for found in finer]
            moments = list(zip(map(datetime.fromisoformat, moments), tails, strict=True))
        ranks = {moment: rank for rank, moment in enumerate(sorted(moments))}
        return np.array([*map(ranks.get, moments), MISSING], np.int64)[codes]
    raise InputError(
        f"times holds {labels[:3]}, whose order in time is not certain. Give numbers, dates or "
        "ISO text; pd.to_datetime converts other text."
    )


def _has_zone(moment: Any) -> bool:
    if isinstance(moment, tuple):
        return any(map(_has_zone, moment))
    # pandas' NaT has no offset to ask for.
    return isinstance(moment, datetime) and bool(moment.tzinfo) and moment.utcoffset() is not None


def _by_offset(moment: Any) -> Any:
    if isinstance(moment, tuple):
        return tuple(map(_by_offset, moment))
    return moment.replace(tzinfo=timezone(moment.utcoffset())) if _has_zone(moment) else moment

"""The order in time of a column of numbers, dates, ISO text or tuples of those."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
lazy from datetime import datetime, timezone

import numpy as np
from numpy.typing import NDArray

from markovcore._core import arrow
from markovcore._core.encoding import MISSING, encode, own_order
from markovcore._core.labels import as_list
from markovcore._kernels.arrays import Ints
from markovcore.errors import InputError

# Timetables let the hours run past 24.
_CLOCK = re.compile(r"(\d\d:[0-5]\d)(?::(\d\d(?:\.\d+)?))?Z?")


def time_keys(times: Any, is_later_part: bool = False) -> Ints:
    """Integers from 0 in the order of the times, and `MISSING` for a missing one.

    A later part of a tuple may be a time of day, as text.
    """
    if order := own_order([times]):
        return encode({"times": times}, order)[1][0].astype(np.int64)
    if hasattr(times, "levels"):
        return _in_turn(map(times.get_level_values, range(times.nlevels)))
    if (array := _as_numbers(times)) is not None and array.ndim == 1 and array.size:
        if array.dtype.kind in "mM":
            if np.isnat(array).any():
                return _ranks(array, False)
            array = array.astype(np.int64)
        if array.dtype.kind == "i" and int(array.max()) - int(array.min()) < 2**63:
            return array.astype(np.int64) - int(array.min())
        if array.dtype.kind == "f":
            places = np.unique(array, return_inverse=True)[1]
            known: Ints = np.where(np.isnan(array), MISSING, places)
            return known
    times = list(times) if isinstance(times, Iterator) else times
    is_column = isinstance(times, Iterable) and getattr(times, "ndim", 1) == 1
    first = next(iter(times), None) if is_column else None
    if isinstance(first, tuple | np.void) and _are_alike(rows := as_list(times)):
        return _in_turn(map(list, zip(*rows, strict=True)))
    # Python compares the times of one zone by the clock, which autumn sets back.
    return _ranks(
        list(map(_by_offset, as_list(times))) if _has_zone(first) else times, is_later_part
    )


def _as_numbers(times: Any) -> NDArray[Any] | None:
    """A column as an array. pandas would give objects for periods and for times with a zone."""
    if arrow.is_column(times := arrow.without_pandas(times)):
        return np.asarray(times) if arrow.holds(times, arrow.TIMES) else arrow.ticks_of(times)
    held = getattr(times, "array", times)
    if hasattr(held, "asi8"):
        ticks: NDArray[Any] = held.asi8.view("M8[ns]")
        return ticks
    return np.asarray(times) if hasattr(times, "__array__") and not np.ma.isMA(times) else None


def _are_alike(rows: list[Any]) -> bool:
    return all(issubclass(kind, tuple) for kind in set(map(type, rows))) and (
        len(set(map(len, rows))) == 1
    )


def _in_turn(columns: Iterator[Any]) -> Ints:
    """The keys of the first column, with its ties broken by the next, and so on."""
    keys = time_keys(next(columns, []))
    for column in columns:
        found = time_keys(column, is_later_part=True)
        ranks, later = (np.unique(part, return_inverse=True)[1] for part in (keys, found))
        keys = np.where(np.minimum(keys, found) == MISSING, MISSING, ranks * len(keys) + later)
    return keys


def _ranks(times: Any, clocks: bool) -> Ints:
    labels, (codes,) = encode({"times": times})
    moments = []
    with suppress(TypeError, ValueError):
        for label in labels:
            moments.append(_moment(label, clocks))
        ranks = {moment: rank for rank, moment in enumerate(sorted(moments))}
        return np.array([*map(ranks.get, moments), MISSING], np.int64)[codes]
    unread = labels[len(moments) :][:1] or labels[:3]
    raise InputError(
        f"times holds {unread}, whose order in time is not certain. Give numbers, dates or ISO "
        "text, all with a zone or none, or tuples of one length; pd.to_datetime converts other "
        "text. Events at the same time keep their order, so an id need not break ties."
    )


def _moment(label: Any, clocks: bool) -> Any:
    """What a label is compared by."""
    if isinstance(label, tuple):
        raise TypeError
    if not isinstance(label, str | bytes):
        return label
    text = label.decode() if isinstance(label, bytes) else label
    if clocks and (clock := _CLOCK.fullmatch(text)):
        return clock[1], float(clock[2] or 0)
    # `datetime` stops at microseconds; any further digits break its ties.
    finer = found[1].rstrip("0") if (found := re.search(r"[.,]\d{6}(\d+)", text)) else ""
    return datetime.fromisoformat(text), finer


def _has_zone(moment: Any) -> bool:
    # pandas' NaT has no offset to ask for.
    return isinstance(moment, datetime) and bool(moment.tzinfo) and moment.utcoffset() is not None


def _by_offset(moment: Any) -> Any:
    return moment.replace(tzinfo=timezone(moment.utcoffset())) if _has_zone(moment) else moment

"""Labels as users give them, and as messages show them."""

import reprlib
from collections.abc import Iterable
from itertools import islice
from operator import ne
from typing import Any
lazy from datetime import date

import numpy as np
from numpy.typing import NDArray

from markovcore._core import arrow
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Ints
from markovcore.errors import InputError

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 60
_brief.maxtuple = 20


def brief(value: object) -> str:
    """A short `repr`, on one line."""
    return " ".join(_brief.repr(value).splitlines())


def listing(labels: Iterable[object], count: int, most: int = 5) -> str:
    """The first few of `count` labels, for a message."""
    shown = ", ".join(map(brief, islice(labels, most)))
    return shown if count <= most else f"{shown} and {count - most:,} more"


def is_missing(label: object) -> bool:
    """Whether `label` is None, or it or a part differs from itself, as NaN, NaT and NA do."""
    try:
        if isinstance(label, tuple):
            return any(map(ne, label, label, strict=True))
        return label is None or bool(label != label)
    except TypeError:
        return True


def plain(label: Any) -> Any:
    """A scalar of NumPy or of a tensor library as the Python value that it equals."""
    if getattr(label, "ndim", None) != 0 or isinstance(label, np.datetime64 | np.timedelta64):
        return label
    return label.item()


def is_collection(values: object) -> bool:
    """Whether this has items. An array with no axis only claims to."""
    return isinstance(values, Iterable) and (
        isinstance(values, str) or getattr(values, "ndim", 1) != 0
    )


def is_row(item: object) -> bool:
    """Whether an item is a list or has an axis, and so is neither a number nor a label."""
    return isinstance(item, list) or getattr(item, "ndim", 0) > 0


def refuse_twins(labels: Iterable[Any], types: set[type], name: str) -> None:
    """Refuse a date given as both Python's and NumPy's: they are equal, and yet hash apart."""
    if np.datetime64 not in types or date not in types:
        return
    moments = {label for label in labels if type(label) is np.datetime64}
    for label in labels:
        if type(label) is date and np.datetime64(label) in moments:
            raise InputError(
                f"{name} has {label} as a date of both Python and NumPy, which would be two "
                "states. Give all dates as one type."
            )


def is_xarray(values: object) -> bool:
    """Whether this is a DataArray."""
    return type(values).__name__ == "DataArray"


def as_list(labels: Any) -> list[Any]:
    """The items of a collection, with an array's numbers and text as Python values."""
    if is_xarray(labels):
        labels = np.asarray(labels)  # xarray's items are DataArrays
    if isinstance(labels, np.ndarray):
        if labels.dtype.kind in "mM":
            return list(labels)  # `tolist` would turn nanoseconds into integers
    elif type(labels) is not list and arrow.is_column(labels := arrow.without_pandas(labels)):
        return arrow.items_of(labels)
    if not hasattr(labels, "tolist"):
        return list(labels)
    # A NumPy string has `tolist` too, which gives text.
    return items if type(items := labels.tolist()) is list else list(items)


def write_labels(labels: NDArray[Any], places: Ints, out: NDArray[Any]) -> None:
    """Fill a 2-D array with the `labels` at some places."""
    if labels.dtype == object:
        kernels.lists.pick(np.ascontiguousarray(labels), places, out)
    else:
        out[:] = labels.take(places)


def is_boolean(labels: object) -> bool:
    """Whether `labels` are a 1-D array or Series of NumPy's booleans, none of them masked."""
    dtype = getattr(labels, "dtype", None)
    is_plain = isinstance(dtype, np.dtype) and not isinstance(labels, np.ma.MaskedArray)
    return is_plain and dtype == np.bool_ and getattr(labels, "ndim", 0) == 1


def as_integers(labels: object) -> Ints | None:
    """`labels` as an int64 array, if they are a range or a 1-D column of whole numbers."""
    if isinstance(labels, range):
        fits = max(abs(labels.start), abs(labels.stop)) < 2**62
        return np.arange(labels.start, labels.stop, labels.step, dtype=np.int64) if fits else None
    if not hasattr(labels, "__array__") or isinstance(labels, np.ma.MaskedArray):
        return None
    if arrow.is_column(labels) and not arrow.holds(labels, arrow.INTEGERS):
        return None
    array = np.asarray(labels)
    if array.ndim != 1:
        return None
    kind = array.dtype.kind
    if kind == "i" or (kind == "u" and array.max(initial=0) < 2**63):
        return array.astype(np.int64, copy=False)
    return None

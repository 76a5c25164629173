"""Finding the states in columns of labels."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import accumulate, pairwise
from operator import length_hint
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovcore._core import arrow
from markovcore._core.codes import are_few, extremes, present, ranked, recoded
from markovcore._core.labels import (
    as_integers,
    as_list,
    brief,
    is_boolean,
    is_missing,
    plain,
    refuse_twins,
)
from markovcore._core.states import States
from markovcore._core.threads import spread
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Indices
from markovcore.errors import InputError

type _Categories = tuple[list[Any], NDArray[Any]] | None

MISSING = -1
_OR_ELSE = {
    "data": "; for many sequences, a list of lists with none missing, or one column and groups=",
    "groups": "; for several columns, list(zip(first, second))",
}


def sorted_or_none(labels: Iterable[Any]) -> list[Any] | None:
    """The labels sorted, or None if they do not compare."""
    with suppress(TypeError, OverflowError):
        return sorted(labels)
    return None


def in_order(labels: Iterable[Any]) -> list[Any]:
    """Labels sorted if they can be, and else as they come."""
    found = list(labels)
    return sorted_or_none(found) or found


def encode(
    columns: dict[str, Any], order: list[Any] | None = None
) -> tuple[States[Any], list[Indices]]:
    """The distinct labels of the named columns, and each column as positions among them.

    A missing value becomes `MISSING`. Floats that are all whole, as files with gaps and
    `np.loadtxt` give them, become integers. `order` is that of categories which the columns lost.
    """
    arrays = list(columns.values())
    order = order or own_order(arrays)
    if order is None and (encoded := _encode_arrays(arrays)):
        spans = pairwise(accumulate(map(len, arrays), initial=0))
        return encoded[0], [encoded[1][first:last] for first, last in spans]
    for name, column in columns.items():
        _require_column(name, column)
    found = spread(lambda k: _categories(arrays[k]), len(arrays), sum(map(length_hint, arrays)))
    first_seen: dict[Any, int] = {}
    codes = list(map(partial(_numbered, first_seen), columns, arrays, found, strict=True))
    labels, place = _arranged(first_seen, in_order if order is None else partial(_as_in, order))
    return States(tuple(labels)), [column.positions(place) for column in codes]


def _encode_arrays(columns: list[Any]) -> tuple[States[Any], Indices] | None:
    """The labels of columns of numbers or times, and their positions end to end."""
    integers = [whole for whole in map(_whole, columns) if whole is not None]
    if len(integers) == len(columns) and any(map(len, integers)):
        return _encode_integers(_joined(integers))
    if all(map(_holds_measures, columns)) and len({column.dtype for column in columns}) == 1:
        return _encode_measures(_joined(columns))
    return None


def _joined(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    return np.ascontiguousarray(arrays[0]) if len(arrays) == 1 else np.concatenate(arrays)


def _as_in(order: list[Any], labels: Iterable[Any]) -> list[Any]:
    """Labels in this order, and then any that it lacks."""
    ranks = dict(zip(order, range(len(order)), strict=True))
    return sorted(labels, key=lambda label: ranks.get(label, len(ranks)))


def _arranged(
    first_seen: dict[Any, int], arrange: Callable[[Iterable[Any]], list[Any]]
) -> tuple[list[Any], Indices]:
    """The labels as Python values and in their final order, and where each number went."""
    if (types := set(map(type, first_seen))) - {NoneType} in ({str}, {int}):
        labels = arrange([label for label in first_seen if label is not None])
        place = np.full(len(first_seen), MISSING, np.int32)
        place[kernels.lists.number(labels, first_seen)] = np.arange(len(labels))
        return labels, place
    refuse_twins(first_seen, types, "the data")
    found = list(map(plain, first_seen))
    labels = [label for label in dict.fromkeys(found) if not is_missing(label)]
    if _are_whole(labels):
        labels = [int(label) for label in labels]
    labels = arrange(labels)
    place = kernels.lists.number(found, dict(zip(labels, range(len(labels)), strict=True)))
    place[place >= len(labels)] = MISSING
    return labels, place


def is_categorical(column: Any) -> bool:
    """Whether a column is a pandas categorical."""
    return hasattr(getattr(column, "dtype", None), "categories") and hasattr(column, "factorize")


def _order_of(column: Any) -> Any:
    if type(column) is np.ndarray or type(column) is list:
        return None
    if arrow.is_column(column := arrow.without_pandas(column)):
        return arrow.order_of(column)
    dtype: Any = getattr(column, "dtype", None)
    return dtype.categories if getattr(dtype, "ordered", False) else None


def own_order(columns: list[Any]) -> list[Any] | None:
    """The first column's categories in their order, if all the columns are ordered categoricals."""
    if not columns or any(_order_of(column) is None for column in columns):
        return None
    return as_list(_order_of(columns[0]))


class _Numbered(NamedTuple):
    """The numbers of a column's labels; with `codes`, those of its categories after None."""

    numbers: Indices
    codes: NDArray[Any] | None = None

    def positions(self, place: Indices) -> Indices:
        found = recoded(self.numbers, place)
        return found if self.codes is None else recoded(self.codes, found, MISSING)


def _require_column(name: str, column: Any) -> None:
    if isinstance(column, set | frozenset):
        raise InputError(f"{name} is a set, which has no order. Give a list.")
    if (
        isinstance(column, Mapping)
        or not isinstance(column, Iterable)
        or getattr(column, "ndim", 1) != 1
    ):
        raise InputError(
            f"{name} is {brief(column)}. Give one list or column of labels{_OR_ELSE.get(name, '')}."
        )


def _numbered(numbers: dict[Any, int], name: str, column: Any, found: _Categories) -> _Numbered:
    if found is not None:
        return _Numbered(kernels.lists.number([None, *found[0]], numbers), found[1])
    items = column if type(column) is list else as_list(column)
    try:
        return _Numbered(kernels.lists.number(items, numbers))
    except TypeError as error:
        raise InputError(
            f"{name} holds something that cannot be a label ({error}): it starts "
            f"{brief(items[:3])}. Use numbers, strings or tuples"
            f"{_OR_ELSE.get(name, '')}."
        ) from None


def _categories(column: Any) -> _Categories:
    """The labels in use and their codes, -1 if missing, for a column not read item by item."""
    if isinstance(column, str) and len(column) > 500:
        points = np.frombuffer(column.encode("utf-32-le", "surrogatepass"), "<u4")
        distinct, codes = ranked(points.view("<i4"), int(points.max()) + 1)
        return list(map(chr, distinct.tolist())), codes
    if type(column) is np.ndarray and column.dtype.kind in "US" and len(column) > 500:
        distinct, codes = kernels.keys.distinct(np.ascontiguousarray(column))
        return distinct.tolist(), codes
    if is_categorical(column):
        categorical = getattr(column, "array", column)
        labels, codes = as_list(categorical.categories), categorical.codes
        # `from_codes` can be told not to check them.
        if len(codes) and not -1 <= codes.min() <= codes.max() < len(labels):
            raise InputError("the categorical has codes outside its categories. Build it again.")
    elif is_boolean(column):
        first = bool((flags := np.asarray(column))[:1].any())
        labels, codes = [first, not first], (flags != first).view(np.int8)
    elif hasattr(column, "factorize"):
        try:
            codes, distinct = column.factorize()
        except TypeError, ValueError:
            return None  # what pandas cannot hash is read, or reported, item by item
        labels = as_list(distinct)
        if not arrow.holds(column, "dictionary"):
            return labels, codes
    else:
        return None
    used = present(codes, len(labels) + 1, -1)[1:]
    return [label if there else None for label, there in zip(labels, used, strict=True)], codes


def _whole(column: Any) -> NDArray[np.signedinteger[Any]] | None:
    if type(column) is list:
        return kernels.lists.integers(column) if len(column) > 200 else None
    kind = getattr(getattr(column, "dtype", None), "kind", None)
    if type(column) is np.ndarray and kind == "i" and column.ndim == 1:
        return column
    if isinstance(column, range) or kind in ("i", "u") or arrow.is_column(column):
        return as_integers(column)
    if kind == "f" and column.ndim == 1 and not isinstance(column, np.ma.MaskedArray):
        array = np.asarray(column)
        # Most columns that are not whole show it at once.
        for part in array[:200], array:
            if not float(abs(part).max(initial=0)) < 2.0**53:
                return None
            if ((whole := part.astype(np.int64)) != part).any():
                return None
        return whole
    return None


def _encode_integers(values: NDArray[Any]) -> tuple[States[Any], Indices]:
    low, high = extremes(values)
    if are_few(high - low + 1, values):
        labels, codes = ranked(values, high - low + 1, low)
    else:
        labels, codes = _by_hashing(values.astype(np.int64, copy=False))
    return States(range(low, high + 1) if len(labels) == high - low + 1 else labels), codes


def _by_hashing(values: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    """The distinct values of 8 bytes in order, but for NaN and NaT, and each one's position."""
    bits, codes = kernels.keys.distinct(values.view(np.int64))
    known, places = ~np.isnan(found := bits.view(values.dtype)), np.full(len(bits), MISSING)
    labels, places[known] = np.unique_inverse(found[known])
    return labels, recoded(codes, places)


def _holds_measures(column: Any) -> bool:
    """Whether this is a long array of floats or of times."""
    is_long = type(column) in (np.ndarray, np.memmap) and column.ndim == 1 and len(column) > 50
    return is_long and column.dtype.kind in "fmM" and column.itemsize <= 8


def _encode_measures(values: NDArray[Any]) -> tuple[States[Any], Indices]:
    kind = np.float64 if values.dtype.kind == "f" else values.dtype.newbyteorder("=")
    distinct, codes = _by_hashing(values.astype(kind, copy=False))
    return as_states(distinct), codes


def as_states(distinct: NDArray[Any]) -> States[Any]:
    """A new array of distinct numbers or times as labels, which are integers if all are whole."""
    if (whole := _whole(distinct)) is not None:
        return States(whole.astype(np.int64, copy=False))
    labels = as_list(distinct)
    return States(tuple(map(int, labels) if _are_whole(labels) else labels))


def _are_whole(labels: list[Any]) -> bool:
    return all(type(label) is float and label.is_integer() for label in labels)

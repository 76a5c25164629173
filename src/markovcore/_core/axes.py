"""Calls that work on plain arrays may still be given labelled ones. Those are matched by label."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from markovcore._core import arrow
from markovcore._core.labels import is_xarray, listing
from markovcore._core.numbers import as_array, as_floats
from markovcore._core.states import States
from markovcore._core.tables import Matrix, Vector
from markovcore.errors import InputError


def without_xarray(table: Any) -> Any:
    """A DataArray with coordinates on each of two axes as a DataFrame; else `table`."""
    if not (is_xarray(table) and table.ndim == 2):
        return table
    bare = [axis for axis in table.dims if axis not in table.indexes]
    if len(bare) == 1:
        raise InputError(
            f"the DataArray has no coordinates on its axis {bare[0]!r}. Label both axes or neither."
        )
    return table if bare else table.to_pandas()


def is_labelled(values: Any) -> bool:
    """Whether `values` carries its own labels."""
    if hasattr(values, "items"):
        return not hasattr(type(values), "nnz")
    return is_xarray(values) and values.ndim == 1 and values.dims[0] in values.indexes


def pairs_of(values: Any) -> Any:
    """The pairs of label and value in what `is_labelled`."""
    return (values.to_pandas() if is_xarray(values) else values).items()


def require_same_order(columns: dict[str, Any]) -> None:
    """Refuse Series that hold the same rows in different orders, as their pairing is in doubt."""
    indexes = [(name, column.index) for name, column in columns.items() if hasattr(column, "iloc")]
    for (first, ours), (second, theirs) in pairwise(indexes):
        if _is_reordered(ours, theirs):
            raise InputError(
                f"{first} and {second} have the same index in different orders. Take both from one "
                "table, or pair them by position with to_numpy()."
            )


def require_same_rows(tables: dict[str, Any]) -> None:
    """The same for the rows of DataFrames."""
    require_same_order(
        {name: table for name, table in tables.items() if hasattr(table, "iterrows")}
    )


def _is_reordered(ours: Any, theirs: Any) -> bool:
    if ours.equals(theirs) or (len(ours), ours.nlevels) != (len(theirs), theirs.nlevels):
        return False
    if not (ours.is_unique and theirs.is_unique):
        return False
    places = theirs.get_indexer(ours)
    return bool(places.min(initial=0) >= 0 and (np.diff(places) < 0).any())


def last_labels(values: Any) -> States[Any] | None:
    """The labels along the last axis, if there are any. Those of a list are its first row's."""
    if isinstance(values, np.ndarray):
        return None
    if isinstance(values, list | tuple):
        return last_labels(values[0]) if values else None
    if isinstance(values, Vector | Matrix):
        return values.columns if isinstance(values, Matrix) else values.states
    if isinstance(values, Mapping):
        return States.of(values.keys(), "the keys")
    if hasattr(values, "iloc"):
        return States.of(values.axes[-1], "the labels")
    if is_xarray(values) and values.ndim and values.dims[-1] in values.indexes:
        return States.of(values.indexes[values.dims[-1]], "the coordinates")
    return States.of(header, "the header") if (header := arrow.header_of(values)) else None


def first_labels(values: Any) -> States[Any] | None:
    """The labels of the rows of a `Matrix` or a DataFrame."""
    if isinstance(values, Matrix):
        return values.rows
    return States.of(values.index, "the index") if hasattr(values, "iterrows") else None


def matched_table(
    values: Any, rows: States[Any] | None, columns: States[Any] | None, name: str, absent: float
) -> Any:
    """`matched`, and for a table of numbers its rows too."""
    array = matched(values, columns, name, absent)
    if rows is None or (own := first_labels(values)) is None:
        return array
    out = np.full((len(rows), array.shape[1]), absent)
    out[rows.positions(own, name)] = as_floats(array, name)
    return out


def matched(values: Any, labels: States[Any] | None, name: str, absent: float | None = None) -> Any:
    """`values` with their last axis in the order of `labels`, if both sides are labelled.

    A label that they lack gets `absent`, or is an error where that is None.
    """
    if labels is None or (own := last_labels(values)) is None:
        return values
    if isinstance(values, list | tuple):
        return [matched(row, labels, name, absent) for row in values]
    array = _values_of(values, name) if isinstance(values, Mapping) else as_array(values, name)
    if own == labels:
        return array
    places = labels.positions(own, name)
    if len(places) == len(labels):
        return array[..., np.argsort(places)]
    if absent is None:
        left = labels.take(np.setdiff1d(np.arange(len(labels)), places))
        raise InputError(f"{name} has no value for {listing(left, len(left))}. Give one for each.")
    out = np.full((*array.shape[:-1], len(labels)), absent)
    out[..., places] = array
    return out


def _values_of(mapping: Mapping[Any, Any], name: str) -> Any:
    """The values as an array. Those of several types stay as they are, for they may be labels."""
    array = as_array(values := list(mapping.values()), name)
    if array.ndim > 1:
        raise InputError(
            f"{name} has several values for each key. Give one, or a DataFrame of these columns."
        )
    return np.array(values, object) if len(set(map(type, values))) > 1 else array

"""Reading rows of labels that all have one length."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core import arrow
from markovcore._core.axes import last_labels, matched
from markovcore._core.labels import as_list, brief, is_collection
from markovcore._core.states import States
from markovcore.errors import InputError


def as_rows(rows: Any, names: States[Any] | None = None) -> tuple[NDArray[Any], States[Any] | None]:
    """An array of labels with its columns in the order of `names`, and their own names if any."""
    if _is_column_of_rows(rows):
        rows = as_list(rows)
    fields = getattr(rows[0], "_fields", ()) if isinstance(rows, list) and rows else ()
    if names is not None and set(fields) == set(names):
        rows = [row._asdict() for row in rows]
    own = last_labels(rows)
    names = own if names is None else names
    # One type for columns of several would round long integers.
    if hasattr(rows, "iterrows") and rows.dtypes.nunique() > 1:
        rows = rows.astype(object)
    elif header := arrow.header_of(rows):
        columns = [_values(rows[name]) for name in header]
        kind = None if len({column.dtype for column in columns}) == 1 else object
        cells = np.stack(columns, axis=1, dtype=kind)
        places = matched(dict(zip(header, range(len(header)), strict=True)), names, "rows")
        return cells[:, places], own
    return _as_array(matched(rows, names, "rows")), own


def _values(column: Any) -> NDArray[Any]:
    if arrow.holds(column, arrow.NUMBERS):
        return np.asarray(column)
    return np.fromiter(as_list(column), object, len(column))


def _is_column_of_rows(rows: Any) -> bool:
    first = next(iter(rows), None) if hasattr(rows, "iloc") and rows.ndim == 1 else None
    return isinstance(first, list | np.ndarray) or arrow.is_column(rows)


def _as_array(rows: Any) -> NDArray[Any]:
    if hasattr(rows, "__array__"):
        return np.array(rows, copy=None, subok=np.ma.isMaskedArray(rows))
    if not is_collection(rows):
        raise InputError(f"rows is {brief(rows)}. Give a list of rows, each a list or array.")
    rows = list(rows)
    if not (rows and hasattr(rows[0], "__len__")) or isinstance(rows[0], str | bytes):
        return np.fromiter(rows, object, len(rows))
    if len({len(row) if hasattr(row, "__len__") else None for row in rows}) > 1:
        raise InputError("the rows differ in length. Give rows of one length, or use NGram.")
    return np.array(rows if isinstance(rows[0], list | tuple) else list(map(as_list, rows)), object)

"""Recognising the columns and tables of Arrow and of Polars, without importing either."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore.errors import InputError

INTEGERS = r"u?int(8|16|32|64)"
NUMBERS = INTEGERS + "|float|double"
TIMES = NUMBERS + "|timestamp|date|duration"
# Types whose Python values stop at microseconds, though their own go on.
_FINER = r"time$|time64\[ns|(datetime|duration)\(time_unit='ns'"


def _is_of_arrow(values: object) -> bool:
    return hasattr(values, "to_pylist") or hasattr(values, "to_arrow")


def is_column(values: object) -> bool:
    """Whether this is a column of either."""
    return _is_of_arrow(values) and not hasattr(values, "columns")


def holds(column: Any, kinds: str) -> bool:
    """Whether the name of a column's type begins with the pattern `kinds`.

    NumPy must view no others: it reads a null among categories as one of them.
    """
    return bool(
        re.match(kinds, str(column.dtype if hasattr(column, "dtype") else column.type).lower())
    )


def ticks_of(column: Any) -> NDArray[Any] | None:
    """A column of times that Python would round, in nanoseconds since 0. A null is NaT."""
    if not holds(column, _FINER):
        return None
    if hasattr(column, "to_physical"):
        whole = column.to_physical().fill_null(-(2**63))
    else:
        whole = column.cast("int64").fill_null(-(2**63))
    return np.asarray(whole).view("m8[ns]")


def items_of(column: Any) -> list[Any]:
    """Python values. Item by item, Arrow gives scalars of its own, which equal no label."""
    if holds(column, "dictionary"):
        column = column.cast(column.type.value_type)  # ten times quicker to list
    ticks = ticks_of(column)
    if ticks is not None and (ticks[~np.isnat(ticks)].view(np.int64) % 1000).any():
        raise InputError(
            "a column of labels holds times with nanoseconds, which Python's times would lose. "
            "Round them to microseconds, or cast them to integers."
        )
    items: list[Any] = column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()
    return items


def order_of(column: Any) -> Any:
    """The categories of an Enum or an ordered dictionary, and None for any other column."""
    if holds(column, "enum"):
        return column.dtype.categories
    if not (holds(column, "dictionary") and column.type.ordered):
        return None
    return (column.combine_chunks() if hasattr(column, "chunks") else column).dictionary


def without_pandas(column: Any) -> Any:
    """The Arrow column in which pandas keeps a column, if it does; else `column`."""
    if not hasattr(getattr(column, "dtype", None), "pyarrow_dtype"):
        return column
    held = getattr(column, "array", column)
    return held.__arrow_array__() if hasattr(held, "__arrow_array__") else column


def header_of(table: Any) -> list[str]:
    """The names of the columns of a table of either, and none for anything else."""
    if not (_is_of_arrow(table) and hasattr(table, "columns")):
        return []
    names = list(table.column_names if hasattr(table, "column_names") else table.columns)
    if len(set(names)) < len(names):
        raise InputError(f"two of the columns {names} have one name. Give each its own.")
    return names

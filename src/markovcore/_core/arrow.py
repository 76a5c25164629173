"""Recognising the columns and tables of Arrow and of Polars, without importing either."""

import re
from typing import Any

INTEGERS = r"u?int(8|16|32|64)"
NUMBERS = INTEGERS + "|float|double"
TIMES = NUMBERS + "|timestamp|date|duration"


def _is_of_arrow(values: object) -> bool:
    return hasattr(values, "to_pylist") or hasattr(values, "to_arrow")


def is_column(values: object) -> bool:
    """Whether this is a column of either."""
    return _is_of_arrow(values) and not hasattr(values, "columns")


def holds(column: Any, kinds: str) -> bool:
    """Whether the name of a column's type begins with the pattern `kinds`.

    NumPy must view no others: it reads a null among categories as one of them.
    """
    return bool(re.match(kinds, str(getattr(column, "type", None) or column.dtype).lower()))


def items_of(column: Any) -> list[Any]:
    """Python values. Item by item, Arrow gives scalars of its own, which equal no label."""
    if holds(column, "dictionary"):
        column = column.cast(column.type.value_type)  # ten times quicker to list
    items: list[Any] = column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()
    return items


def header_of(table: Any) -> list[str]:
    """The names of the columns of a table of either, and none for anything else."""
    if not (_is_of_arrow(table) and hasattr(table, "columns")):
        return []
    return list(table.column_names if hasattr(table, "column_names") else table.columns)

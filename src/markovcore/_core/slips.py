"""The usual slips in making a DataFrame, which would give a plausible but wrong chain."""

import re
from typing import Any

import numpy as np

from markovcore._core.labels import brief, listing
from markovcore._core.scalars import require_square
from markovcore._core.states import States
from markovcore._kernels.arrays import Floats
from markovcore.errors import InputError

_AS_INDEX = "If a column holds the row labels, make it the index: index_col=0, or set_index."


def refuse_slips(frame: Any, rows: States[Any], columns: States[Any]) -> None:
    """Raise unless the frame, with these labels, seems to be a matrix of numbers."""
    _require_numbers(frame)
    _require_alike(frame, rows, columns)
    if margin := _margin(frame, rows, columns):
        raise InputError(
            f"{brief(margin)} holds totals. Drop it, or build the table without margins=True."
        )


def _require_numbers(frame: Any) -> None:
    kinds = {dtype.kind for dtype in set(frame.dtypes.tolist())}
    for label, column in frame.items() if kinds - set("fiub") else ():
        for row, cell in column.dropna().items() if column.dtype.kind not in "fiub" else ():
            if isinstance(cell, complex) or not hasattr(cell, "__float__"):
                raise InputError(
                    f"column {brief(label)} holds {'text, ' * isinstance(cell, str)}{brief(cell)} "
                    f"in row {brief(row)}. Give numbers, with 0 for no transition. {_AS_INDEX}"
                )


def _require_alike(frame: Any, rows: States[Any], columns: States[Any]) -> None:
    """Refuse rows and columns that seem meant as the same states, and would not be."""
    if rows == columns:
        return
    is_default = frame.index.name is None and rows == range(len(rows))
    if is_default and frame.columns.name is None and list(frame.columns) == [*range(len(columns))]:
        require_square(frame.shape)
    is_nested = frame.index.nlevels != frame.columns.nlevels
    advice = _AS_INDEX
    if is_nested:
        advice = "Unstack a Series, or drop the header's outer level: droplevel(0, axis=1)."
    if are_apart(rows, columns):
        is_unlike = is_nested or _seem_twins(rows, columns)
    elif is_unlike := is_default and _has_lost_its_index(frame, rows, columns):
        advice += " Else give the rows the header's labels, or keep theirs by naming the index."
    if is_unlike:
        raise InputError(
            f"the rows are {listing(rows, len(rows))}, but the columns are "
            f"{listing(columns, len(columns))}. Label the rows and the columns alike. {advice} "
            "For a list of links use mc.Edges."
        )


def _has_lost_its_index(frame: Any, rows: States[Any], columns: States[Any]) -> bool:
    """Whether a file of numbered states seems to lack a column of them, or to hold it as data."""
    if not all(isinstance(label, str) for label in frame.columns):
        return False
    if len(columns) == len(rows) + 1:
        return isinstance(columns[0], str)
    return len(columns) == len(rows) and str not in columns.types() and set(columns) != set(rows)


def _seem_twins(rows: States[Any], columns: States[Any]) -> bool:
    """Whether two sides that share no label differ just in case or by an affix, or as a file's
    header does from its numbers or dates."""
    if rows.types() == columns.types() == {str}:
        pairs = zip(map(str.lower, rows), map(str.lower, columns), strict=False)
        affixes = {
            column.partition(row)[::2] if row and row in column else None for row, column in pairs
        }
        return len(rows) > 1 and len(affixes) == 1 and None not in affixes
    is_dated = hasattr(rows[0], "year") and columns.types() == {str} and columns[0][:1].isdigit()
    return is_dated or (rows.types() == {int}) != (columns.types() == {int})


def are_apart(rows: States[Any], columns: States[Any]) -> bool:
    """Whether no label is on both sides."""
    return not any(label in rows for label in columns)


def _margin(frame: Any, rows: States[Any], columns: States[Any]) -> str | None:
    """The label of the totals, if any. A crosstab with normalised rows has just a row of them."""
    row, column = rows[-1], columns[-1]
    if row == "All" and row not in columns:
        return "All"
    if not (_names_totals(row) or _names_totals(column)):
        return None
    values = frame.to_numpy(np.float64, na_value=np.nan)
    are_shares = np.allclose(values.sum(axis=1), 1)
    if _names_totals(row) and row not in columns and (are_shares or _are_totals(values.T)):
        return str(row)
    if _names_totals(column) and not are_shares:
        is_bare = column == "All" and column not in rows
        if _are_totals(values) or (is_bare and np.allclose(values.sum(axis=0), 1)):
            return str(column)
    return None


def _names_totals(label: object) -> bool:
    return isinstance(label, str) and bool(
        re.match(r" *(all|(grand )?totals?|sums?)\b", label.lower())
    )


def _are_totals(values: Floats) -> bool:
    """Whether the last column sums the others. Rounded percentages miss their 100 a little."""
    last = values[:, -1]
    return np.allclose(values[:, :-1].sum(axis=1), last, 1e-5 if np.ptp(last) else 0.03, 0)

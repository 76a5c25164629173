"""Reading a DataFrame as a matrix, and catching the usual slips in making one."""

import re
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from markovcore._core.entries import Entries
from markovcore._core.labels import brief, listing
from markovcore._core.numbers import as_floats
from markovcore._core.scalars import require_filled, require_square
from markovcore._core.states import States
from markovcore._kernels.arrays import Floats
from markovcore.errors import InputError

_AS_INDEX = "If a column holds the row labels, make it the index: index_col=0, or set_index."


def is_sparse(frame: Any) -> bool:
    """Whether every column leaves out its zeros."""
    fills = (getattr(dtype, "fill_value", None) for dtype in frame.dtypes.tolist())
    return all(isinstance(fill, Real) and fill == 0 for fill in fills)


def from_sparse_frame(frame: Any) -> Entries:
    """The stored entries of a frame that `is_sparse`."""
    rows, columns = _labels(frame)
    states, parts = rows.union([columns]), [column.array for _, column in frame.items()]
    return Entries(
        states,
        np.concatenate([part.sp_index.indices for part in parts]),
        np.repeat(states.positions(columns), [part.npoints for part in parts]),
        as_floats(np.concatenate([part.sp_values for part in parts]), "the matrix"),
    )


def from_frame(frame: Any) -> tuple[Floats, States[Any], States[Any]]:
    """The values, and the labels of the rows and of the columns."""
    rows, columns = _labels(frame)
    # Asked to replace missing values, pandas copies and searches the whole table.
    is_plain = all(isinstance(d, np.dtype) and d.kind in "fiub" for d in set(frame.dtypes.tolist()))
    gaps = {} if is_plain else {"na_value": np.nan}
    return as_floats(frame.to_numpy(np.float64, **gaps), "the matrix"), rows, columns


def _labels(frame: Any) -> tuple[States[Any], States[Any]]:
    """Those of the rows and of the columns, once the frame is seen to be a matrix of numbers."""
    require_filled(frame.shape)
    rows, columns = States.of(frame.index, "the index"), States.of(frame.columns, "the header")
    if rows.types() == columns.types() == {str}:
        rows, columns = _without_padding(rows, columns)
    else:
        columns = _as_written(columns, rows)
        rows = _as_written(rows, columns)
    _require_numbers(frame)
    _require_alike(frame, rows, columns)
    if margin := _margin(frame, rows, columns):
        raise InputError(
            f"{brief(margin)} holds totals. Drop it, or build the table without margins=True."
        )
    return rows, columns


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
    if frame.index.nlevels != frame.columns.nlevels:
        is_unlike = _are_apart(rows, columns)
        advice = "Unstack a Series, or drop the header's outer level: droplevel(0, axis=1)."
    elif is_default:
        # pandas' own numbers for the rows are labels only if the header bears that out.
        is_unlike = columns[0] not in rows or not all(label in columns for label in rows)
        advice = f"{_AS_INDEX} If the rows are in the header's order: t.set_axis(t.columns)."
    else:
        is_unlike, advice = _are_apart(rows, columns) and _seem_twins(rows, columns), _AS_INDEX
    if is_unlike:
        raise InputError(
            f"the rows are {listing(rows, len(rows))}, but the columns are "
            f"{listing(columns, len(columns))}. Label the rows and the columns alike. {advice} "
            "For a list of links use mc.Edges."
        )


def _seem_twins(rows: States[Any], columns: States[Any]) -> bool:
    """Whether two sides that share no label differ in type, or just in case or by an affix."""
    if rows.types() == columns.types() == {str}:
        pairs = zip(rows, columns, strict=False)
        return len(rows) > 1 and all(row.lower() in column.lower() for row, column in pairs)
    return any((rows.types() == {kind}) != (columns.types() == {kind}) for kind in (int, str))


def _are_apart(rows: States[Any], columns: States[Any]) -> bool:
    return not any(label in rows for label in columns)


def _without_padding(rows: States[Any], columns: States[Any]) -> tuple[States[Any], States[Any]]:
    """The labels, stripped if they meet only then, as where a CSV file has spaces after commas."""
    if _are_apart(rows, columns):
        index, header = ([label.strip() for label in side] for side in (rows, columns))
        if set(index) & set(header) - {""}:
            return States.of(index, "the index"), States.of(header, "the header")
    return rows, columns


def _margin(frame: Any, rows: States[Any], columns: States[Any]) -> str | None:
    """The label of the totals, if any. A crosstab with normalised rows has just a row of them."""
    name = rows[-1]
    if name in ("All", "Total", "Totals", "TOTAL", "Sum") and name not in columns:
        return str(name)
    name = columns[-1]
    if not (isinstance(name, str) and re.match(r" *(all|(grand )?totals?|sums?)\b", name.lower())):
        return None
    values = frame.to_numpy(np.float64, na_value=np.nan)
    rest, last = values[:, :-1].sum(axis=1), values[:, -1]
    # Rounded figures miss their totals a little. Normalised columns have shares for totals.
    are_totals = np.allclose(rest, last, 0.03, 0) or (
        name not in rows and np.allclose(values.sum(axis=0), 1)
    )
    return name if are_totals and not np.allclose(rest + last, 1) else None


def _as_written(texts: States[Any], others: States[Any]) -> States[Any]:
    """`texts`, with those that are just the text of the `others` read as those labels.

    A CSV file's header stays text where its first column becomes numbers or dates.
    """
    kinds = texts.types(), others.types()
    if kinds[1] == {str} or not any(issubclass(kind, str) for kind in kinds[0]):
        return texts
    meant = {str(label): label for label in others if not isinstance(label, str)}
    meant |= {text.removesuffix(" 00:00:00"): label for text, label in meant.items()}
    numbered = kinds[1] <= {int, float}

    def read(label: Any) -> Any:
        if not isinstance(label, str) or label in others:
            return label
        for number in (int, float) if numbered and label.strip() not in meant else ():
            with suppress(ValueError):
                return number(label)
        return meant.get(label.strip(), label)

    return States.of([read(label) for label in texts], "the header") if meant else texts

"""Reading a DataFrame as a matrix, and catching the usual slips in making one."""

import re
from contextlib import suppress
from itertools import chain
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
    gaps = {} if set(frame.dtypes.tolist()) == {np.dtype(np.float64)} else {"na_value": np.nan}
    return as_floats(frame.to_numpy(np.float64, **gaps), "the matrix"), rows, columns


def _labels(frame: Any) -> tuple[States[Any], States[Any]]:
    """Those of the rows and of the columns, once the frame is seen to be a matrix of numbers."""
    require_filled(frame.shape)
    rows, columns = States.of(frame.index, "the index"), States.of(frame.columns, "the header")
    textual = set(map(type, chain(rows, columns))) == {str}
    if not textual:
        columns = _as_written(columns, rows)
        rows = _as_written(rows, columns)
    advice = "If a column holds the row labels, make it the index: index_col=0, or set_index."
    dtypes = set(frame.dtypes.tolist())
    kinds = {dtype.kind for dtype in dtypes}
    for label, column in frame.items() if kinds - set("fiub") else ():
        if column.dtype.kind not in "fiub":
            cell = next(
                (
                    c
                    for c in column.dropna()
                    if isinstance(c, complex) or not hasattr(c, "__float__")
                ),
                None,
            )
            if cell is not None:
                held = "text" if isinstance(cell, str) else brief(cell)
                raise InputError(f"column {brief(label)} holds {held}. Give numbers. {advice}")
    if frame.index.name is frame.columns.name is None and isinstance(frame.columns[0], Real):
        # Nothing was labelled, unless the numbers are other than pandas' default.
        require_square(
            frame.shape if all(side == range(len(side)) for side in (rows, columns)) else (1, 1)
        )
    numbered = [not textual and side.array.dtype.kind == "i" for side in (rows, columns)]
    if frame.index.nlevels != frame.columns.nlevels:
        advice = "Unstack a Series, or drop the header's outer level: droplevel(0, axis=1)."
    unlike = numbered[0] != numbered[1] or frame.index.nlevels != frame.columns.nlevels
    if unlike and not any(label in rows for label in columns):
        raise InputError(
            f"the rows are {listing(rows, len(rows))}, but the columns are "
            f"{listing(columns, len(columns))}. Label the rows and the columns alike. {advice} "
            "For a list of links use mc.Edges."
        )
    if margin := _margin(frame, rows, columns):
        raise InputError(
            f"{brief(margin)} holds totals. Drop it, or build the table without margins=True."
        )
    return rows, columns


def _margin(frame: Any, rows: States[Any], columns: States[Any]) -> str | None:
    """The label of the totals, if any. A crosstab with normalised rows has just a row of them."""
    if rows[-1] == "All" and "All" not in columns:
        return "All"
    name = columns[-1]
    if not (isinstance(name, str) and re.match(r"(all|totals?|sums?)\b", name.lower())):
        return None
    values = frame.to_numpy(np.float64, na_value=np.nan)
    rest, last = values[:, :-1].sum(axis=1), values[:, -1]
    return name if np.allclose(rest, last, atol=0) and not np.allclose(rest + last, 1) else None


def _as_written(texts: States[Any], others: States[Any]) -> States[Any]:
    """`texts`, with those that are just the text of the `others` read as those labels.

    A CSV file's header stays text where its first column becomes numbers.
    """
    kinds = set(map(type, texts)), set(map(type, others))
    if kinds[1] == {str} or not any(issubclass(kind, str) for kind in kinds[0]):
        return texts
    meant = {str(label): label for label in others if not isinstance(label, str)}
    numbered = all(type(label) in (int, float) for label in others)

    def read(label: Any) -> Any:
        if not isinstance(label, str) or label in others:
            return label
        for number in (int, float) if numbered and label.strip() not in meant else ():
            with suppress(ValueError):
                return number(label)
        return meant.get(label.strip(), label)

    return States.of([read(label) for label in texts], "the header") if meant else texts

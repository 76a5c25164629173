"""Reading a DataFrame as a matrix."""

from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from markovcore._core.entries import Entries
from markovcore._core.numbers import as_floats
from markovcore._core.scalars import require_filled
from markovcore._core.slips import are_apart, refuse_slips
from markovcore._core.states import States
from markovcore._kernels.arrays import Floats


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
    refuse_slips(frame, rows, columns)
    return rows, columns


def _without_padding(rows: States[Any], columns: States[Any]) -> tuple[States[Any], States[Any]]:
    """The labels, stripped if they meet only then, as where a CSV file has spaces after commas."""
    if are_apart(rows, columns):
        index, header = ([label.strip() for label in side] for side in (rows, columns))
        if set(index) & set(header) - {""}:
            return States.of(index, "the index"), States.of(header, "the header")
    return rows, columns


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

"""Copies of large arrays, made on several threads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.codes import extremes
from markovcore._core.threads import by_chunk, threads_for


def copied(values: NDArray[Any]) -> NDArray[Any]:
    """A copy of a flat array. Most of its cost is in new pages, which threads can share."""
    if threads_for(len(values) / 4) == 1:
        return values.copy()
    out = np.empty_like(values)
    by_chunk(lambda first, last: np.copyto(out[first:last], values[first:last]), len(out), 0.25)
    return out


def columns_of(table: NDArray[Any], narrow: bool = False) -> NDArray[Any]:
    """The transpose of a tall array, contiguous. NumPy would read it all for each column.

    If asked, and a copy is needed, it makes small integers `narrow`: bytes, which move faster.
    """
    if table.flags.f_contiguous:
        return table.T
    is_small = narrow and table.dtype.kind in "iu" and max(map(abs, extremes(table))) < 128
    out = np.empty(table.shape[::-1], np.int8 if is_small else table.dtype)
    height = 2**15 // table.shape[1] + 16

    def job(first: int, last: int) -> None:
        for start in range(first, last, height):
            rows = slice(start, min(start + height, last))
            out[:, rows] = table[rows].astype(out.dtype, copy=False).T

    by_chunk(job, len(table), table.shape[1])
    return out

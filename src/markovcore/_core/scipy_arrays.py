"""Reading SciPy's sparse formats without trusting their indices."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.numbers import as_floats
from markovcore._core.scalars import require_square
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Indices, Ints, contiguous
from markovcore.errors import InputError


def from_scipy(matrix: Any) -> Sparse:
    """SciPy checks indices only on request, so nothing of it runs on compressed ones here."""
    require_square(matrix.shape)
    n = matrix.shape[0]
    if matrix.format == "bsr":
        checked_rows(
            matrix.indptr,
            matrix.indices,
            len(matrix.data),
            n // matrix.blocksize[0],
            n // matrix.blocksize[1],
        )
    if matrix.format not in ("csr", "csc"):
        entries = matrix if matrix.format == "coo" else matrix.tocoo()
        rows, columns = _checked_indices(entries.row, n), _checked_indices(entries.col, n)
        if not rows.shape == columns.shape == entries.data.shape:
            raise InputError("the sparse matrix has arrays of unequal length. Build it again.")
        return Sparse.from_entries(n, rows, columns, as_floats(entries.data, "the matrix"))
    indptr, indices = checked_rows(matrix.indptr, matrix.indices, len(matrix.data), n, n)
    data = contiguous(as_floats(matrix.data[: len(indices)], "the matrix"), np.float64)
    stored = Sparse(indptr, indices, data)
    return stored if matrix.format == "csr" else stored.transposed()


def checked_rows(
    indptr: NDArray[Any], indices: NDArray[Any], values: int, rows: int, columns: int
) -> tuple[Ints, Indices]:
    """Offsets and column indices that are safe for a kernel."""
    ends = contiguous(indptr, np.int64)
    if ends.shape != (rows + 1,) or ends[0] != 0 or ends[-1] > min(len(indices), values):
        raise InputError("indptr of the sparse matrix does not fit its arrays. Build it again.")
    if (falls := ends[1:] < ends[:-1]).any():
        raise InputError(
            f"indptr of the sparse matrix falls after {falls.argmax()}. Build it again."
        )
    return ends, _checked_indices(indices[: ends[-1]], columns)


def _checked_indices(indices: NDArray[Any], n: int) -> Indices:
    # Read as unsigned, a negative index is a large one.
    unsigned = indices.view(indices.dtype.str.replace("i", "u"))
    if len(indices) and unsigned.max() >= n:
        place = int(unsigned.argmax())
        raise InputError(
            f"the sparse matrix has index {indices[place]} at stored entry {place}, outside 0 to "
            f"{n - 1}. Number the states from 0, or give the matrix a larger shape."
        )
    return contiguous(indices, np.int32)

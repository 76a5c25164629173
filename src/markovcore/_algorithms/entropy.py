"""Logarithms of chances, and entropies. A chance near 1 is known better as 1 less the rest."""

from collections.abc import Callable
from typing import Any

import numpy as np

from markovcore._core.reductions import vector_sums
from markovcore._core.sparse import Sparse
from markovcore._core.threads import by_chunk
from markovcore._kernels.arrays import Floats, Ints

_LIKELY = 0.75


def _terms(points: Floats) -> Floats:
    logs = np.maximum(points, 5e-324)
    return np.multiply(np.log(logs, out=logs), points, out=logs)


def entropy(points: Floats, terms: Floats | None = None) -> Any:
    """The entropy along the last axis. The caller may have the `terms` p ln p at hand."""

    def total(first: int, last: int) -> Any:
        part = _terms(points[..., first:last]) if terms is None else terms[..., first:last]
        return vector_sums(part)

    totals = np.asarray(sum(by_chunk(total, points.shape[-1], 4)))
    if (is_sure := totals > -0.01).any():
        sure = points[is_sure]
        rests = (sure * (sure < _LIKELY)).sum(axis=-1, keepdims=True)
        totals[is_sure] = np.where(sure < _LIKELY, _terms(sure), sure * np.log1p(-rests)).sum(-1)
    return 0.0 - totals


def log_entries(matrix: Sparse) -> Floats:
    """The logarithm of each stored chance."""
    p, logs = matrix.data, np.log(matrix.data)
    if len(likely := np.flatnonzero(p >= _LIKELY)):
        logs[likely] = np.log1p(-matrix.row_totals(p * (p < _LIKELY))[matrix.rows_of(likely)])
    return logs


def log_chances(matrix: Sparse, paths: Ints) -> Floats:
    """The logarithm of the chance of each row of `paths`, given its first state."""
    with np.errstate(divide="ignore"):
        totals = _summed(lambda *pairs: np.log(matrix.at(*pairs)), paths)
    if (is_sure := totals > -1e-6 * (paths.shape[1] - 1)).any():
        logs = matrix._derived(log_entries)
        totals[is_sure] = _summed(lambda *pairs: logs[matrix.slots(*pairs)], paths[is_sure])
    return totals


def _summed(term: Callable[[Ints, Ints], Floats], paths: Ints) -> Floats:
    terms = term(paths[:, :-1].ravel(), paths[:, 1:].ravel())
    totals: Floats = terms.reshape(len(paths), paths.shape[1] - 1).sum(axis=1)
    return totals

"""Logarithms of chances, and entropies. A chance near 1 is known better as 1 less the rest."""

from collections.abc import Callable
from typing import Any

import numpy as np

from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, Ints

_LIKELY = 0.75


def entropy(points: Floats, logs: Floats) -> Any:
    """The entropy along the last axis, from finite `logs` of the points, which it overwrites."""
    totals = np.asarray(np.multiply(logs, points, out=logs).sum(axis=-1))
    if (is_sure := totals > -0.01).any():
        sure = points[is_sure]
        rests = (sure * (sure < _LIKELY)).sum(axis=-1, keepdims=True)
        terms = np.where(sure < _LIKELY, logs[is_sure], sure * np.log1p(-rests))
        totals[is_sure] = terms.sum(axis=-1)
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

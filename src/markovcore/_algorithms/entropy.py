"""Logarithms of chances, and entropies. A chance near 1 is known better as 1 less the rest."""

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


def log_chance(matrix: Sparse, path: Ints) -> float:
    """The logarithm of the chance of a path, given its first state."""
    with np.errstate(divide="ignore"):
        total = float(np.log(matrix.at(path[:-1], path[1:])).sum())
    if total > -1e-6 * (len(path) - 1):
        return float(matrix._derived(log_entries)[matrix.slots(path[:-1], path[1:])].sum())
    return total

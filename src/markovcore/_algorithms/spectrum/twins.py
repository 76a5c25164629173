"""States whose rows are equal. Each but one of a kind adds an eigenvalue 0, and can be merged away.

A chain that forgets its start, such as a run of successes, has a multiple 0 that no solver finds.
"""

import numpy as np

from markovcore._core.dense import stored
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, offsets

# Seconds of work, in cells, past which nothing is merged.
_MOST_WORK = 10**8


def paces(rates: Sparse, leaving: Floats) -> list[float]:
    """1, and the pace without all shared holding. A rate into a state from all is no holding."""
    table = rates.dense()
    np.fill_diagonal(table, 1)
    least = float((leaving + table.min(axis=0)).max())
    return [1, least] if least < 1 - 1e-14 else [1]


def without_twins(rates: Sparse, exits: Floats, pace: float) -> tuple[Sparse, Floats]:
    """The rates and exits after merging such states, and those that this makes equal.

    Below a `pace` of 1, rows are compared without the rest, which is a holding that all share. The
    eigenvalue is then that holding.
    """
    table, work = np.column_stack([rates.dense(), exits]), 0
    while (work := work + table.size) < _MOST_WORK:
        n, rows = len(table), table.copy()
        np.fill_diagonal(rows, pace - table.sum(axis=1))
        keys = ((rows / pace).round(14) + 0.0).view(f"V{8 * (n + 1)}").ravel()
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        if len(first) == n:
            break
        by_group = table[:, np.append(np.argsort(group), n)]
        merged = np.add.reduceat(by_group, offsets(group, len(first)), axis=1)
        merged[np.arange(n), group] = 0
        # A faint flow, which rounding hid, must be the same too.
        if not np.allclose(merged, merged[first[group]], rtol=1e-14, atol=0):
            break
        table = merged[first]
    else:
        return rates, exits
    return stored(table[:, :-1]), table[:, -1].copy()

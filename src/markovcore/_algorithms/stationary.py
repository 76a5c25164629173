"""The stationary distributions of the closed classes, and the entropy rate under them."""

import numpy as np

from markovcore._algorithms.classes import classes, members
from markovcore._algorithms.entropy import log_entries
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._core.linear import dot
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats
lazy from markovcore._algorithms.solver.closed import balance, balance_apart

# Classes up to this size are solved together, since one call for each would cost more than they.
_SMALL_CLASS = 400


def masses(matrix: Sparse) -> Scaled:
    """Stationary masses, to a scale of its own in each closed class, and 0 at transient states."""
    number, closed = matrix._derived(classes)
    if len(closed) == 1:
        return balance(matrix)
    values, powers = closed[number].astype(np.float64), np.zeros(matrix.n, np.int64)
    sizes = np.bincount(number) * closed
    small = (sizes > 1) & (sizes <= _SMALL_CLASS)
    if small.sum() > 1:
        states = np.flatnonzero(small[number])
        if found := balance_apart(matrix.among(states)[0], int(small.sum())):
            values[states], powers[states] = found.split()
            sizes[small] = 0
    for large in np.flatnonzero(sizes > 1):
        states = matrix._derived(members).of(large)
        values[states], powers[states] = balance(matrix.among(states)[0]).split()
    return Scaled(values, powers)


def equilibrium(matrix: Sparse) -> Floats:
    """Each state's stationary probability within its closed class, and 0 if it is transient."""
    number, closed = matrix._derived(classes)
    found = matrix._derived(masses)
    if len(closed) == 1:
        shares = found.shares()
    else:
        states = np.flatnonzero(closed[number])
        shares = np.zeros(matrix.n)
        shares[states] = found.take(states).shares(number[states])
    shares.setflags(write=False)
    return shares


def entropy_rate(matrix: Sparse) -> float:
    """The stationary mean of the entropy of a row."""
    logs = log_entries(matrix)
    logs *= matrix.data
    return 0.0 - dot(matrix._derived(equilibrium), matrix.row_totals(logs))

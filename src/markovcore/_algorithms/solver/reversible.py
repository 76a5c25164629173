"""The balance of a reversible chain, read off its edges."""

from math import isqrt

import numpy as np

from markovcore._algorithms.classes import ball
from markovcore._algorithms.solver.costs import runs_both_ways
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._core.sparse import Sparse
from markovcore._kernels import kernels

# Beyond this many states, a look at a few costs little beside a search through all.
_LARGE = 10_000


def detailed_balance(rates: Sparse, tolerance: float | None = None) -> Scaled | None:
    """Positive masses under which every edge carries equal flows both ways, if there are any.

    The masses are exact for a chain whose entries differ from these by the relative `tolerance`.
    Such differences can add up along a path, so by default it shrinks with the chain's depth.
    """
    if rates.n > _LARGE and rates.n < rates.size < 100 * rates.n and _fails_nearby(rates):
        return None
    balances = kernels.balances
    if (found := balances.potential(*rates.arrays)) is None:
        return None
    mantissas, powers, depth = found
    if tolerance is None:
        tolerance = min(max(1e-10 / (depth + 1), 1e-15), 1e-12)
    if balances.is_balanced(*rates.arrays, mantissas, powers, tolerance):
        return Scaled(mantissas, powers)
    return None


def _fails_nearby(rates: Sparse) -> bool:
    """Whether some links have none back, or a ball that likely holds cycles is far from balance."""
    if not runs_both_ways(rates):
        return True
    states = ball(rates, rates.n // 2, 8, min(2 * isqrt(rates.n), _LARGE // 2)).states
    return detailed_balance(rates.submatrix(np.sort(states).astype(np.int64)), 0.01) is None

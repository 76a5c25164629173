"""The balance of a reversible chain, read off its edges."""

from markovcore._algorithms.solver.scaled import Scaled
from markovcore._core.sparse import Sparse
from markovcore._kernels import kernels


def detailed_balance(rates: Sparse, tolerance: float | None = None) -> Scaled | None:
    """Positive masses under which every edge carries equal flows both ways, if there are any.

    The masses are exact for a chain whose entries differ from these by the relative `tolerance`.
    Such differences can add up along a path, so by default it shrinks with the chain's depth.
    """
    balances = kernels.balances
    if (found := balances.potential(*rates.arrays)) is None:
        return None
    mantissas, powers, depth = found
    if tolerance is None:
        tolerance = min(max(1e-10 / (depth + 1), 1e-15), 1e-12)
    if balances.is_balanced(*rates.arrays, mantissas, powers, tolerance):
        return Scaled(mantissas, powers)
    return None

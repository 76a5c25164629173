"""A transient problem that is soon left from everywhere, as a plain series of positive terms.

It serves a lattice on which the answer falls by many orders, where BiCGSTAB loses the small
entries. If term k is at most e times the sum before it, entry by entry, then so is every later
term beside the k before it. So each run of k terms is at most e k / (1 - e k) times the last.
"""

import numpy as np

from markovcore._algorithms.solver.elimination import SAFE_FLOW
from markovcore._algorithms.solver.evidence import BOUND, report
from markovcore._core.linear import combine
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats

_MOST_STEPS = 5000
# Once walks have had time to get to a leak, a series that keeps a greater share of its size over
# 64 steps will not end in time.
_TRAVEL, _SLOWEST = 1000, 0.7
# What may be lost from any entry, where none so small is needed.
_FAINT = 1e-305


def _floor(stays: Floats, exits: Floats, left: bool) -> float:
    """What each entry may lose: nothing, unless every walk is too short to magnify the loss."""
    if not (stays.max() < 1e6 and (exits * stays).min() > 1e-3):
        return 0
    # From the left, what all states lose may gather in the one that is slowest to leave.
    floor = _FAINT / (len(stays) * float(stays.max())) if left else _FAINT
    return floor if floor > 1e-317 else 0


def solve(
    rates: Sparse, exits: Floats, left: bool, given: Floats, goal: float = BOUND, faint: bool = True
) -> tuple[Floats, float] | None:
    """The solution and a bound on its relative errors, if that is within the goal.

    Unless `faint` entries are needed, the bound holds only for those over 1e-290.
    """
    matrix = rates._derived(Sparse.transposed) if left else rates
    rounding = (matrix.longest() + rates.longest() + 6) * 2.0**-53
    with np.errstate(all="ignore"):
        stays = 1 / rates.times(np.ones(rates.n), base=exits)
        floor = 0 if faint else _floor(stays, exits, left)
        term, (total, spare), size = given * stays, np.zeros((2, rates.n)), np.inf
        for steps in range(1, min(_MOST_STEPS, int(goal / 2 / rounding)) + 1):
            combine([1, 1], [total, term], total)
            term, spare = matrix.times(term, stays, out=spare), term
            if steps % 16 == 0 and (term <= goal / 8 / steps * total + floor).all():
                break
            if steps % 64 == 0:
                # What never grows: the mass from the left, and the largest term from the right.
                earlier, size = size, float((term / stays).sum() if left else term.max())
                is_lost = not floor and total.min(where=total > 0, initial=1) < SAFE_FLOW
                if is_lost or (steps > _TRAVEL and size > _SLOWEST * earlier):
                    return None
        else:
            return None
    # No entry may be near underflow, nor be a zero that anything feeds.
    fed = matrix.times(np.sign(total), base=given) > 0
    if not ((floor or total[fed].min() > SAFE_FLOW * stays.max()) and total.max() < np.inf):
        return None
    bound = goal / 4 + steps * rounding
    report("plain series", rates, "after %d steps every entry is proven to %.1e", steps, bound)
    return total, bound

"""The Poisson equation (I - P) g = f - mean, and what follows from it.

With g fixed at 0 in one state, the ground, it is a problem on transient states. Only differences
of g matter, and they cancel digits where the ground takes long to reach. So every value carries
an estimate of its error, and is refined, or solved again from a nearer ground, if that is large.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from markovcore._algorithms.solver.methods import Transient
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._algorithms.stationary import equilibrium, masses
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, Ints
from markovcore.errors import ConvergenceError

_TOLERANCE = 1e-9
_MOST_GROUNDS = 30


class _Poisson(NamedTuple):
    values: Floats
    errors: Floats
    parts: tuple[Scaled, Scaled]  # `values` before refinement, as gains less losses
    accuracy: float


def _per_entry(matrix: Sparse, values: Floats) -> Floats:
    return np.repeat(values, matrix.lengths())


def _centred(f: Floats, shares: Floats) -> Floats:
    near = f - float(f[shares.argmax()])
    return near - float((shares * near).sum())


def _poisson(matrix: Sparse, states: Ints, ground: int, excess: Floats) -> _Poisson:
    """g on the one closed class `states`, and 0 elsewhere."""
    others = states[states != ground]
    solver = Transient(*matrix.among(others))

    def solve(given: Floats) -> _Poisson:
        gains, losses = (part.placed(others, matrix.n) for part in solver.parts(given[others]))
        up, down = np.minimum(gains.floats(), 1e300), np.minimum(losses.floats(), 1e300)
        errors = np.where(up + down < 1e300, solver.accuracy * (up + down), np.inf)
        return _Poisson(up - down, errors, (gains, losses), solver.accuracy)

    found = solve(excess)
    if not 1e-12 * abs(found.values).max() < found.errors.max() < abs(excess).max():
        return found
    gaps = found.values[matrix.indices] - _per_entry(matrix, found.values)
    residual = excess + matrix.row_totals(matrix.data * gaps)
    change = solve(_centred(residual, matrix._derived(equilibrium)))
    errors = change.errors + 2e-16 * abs(found.values)
    if errors.max() > found.errors.max():
        return found
    return found._replace(values=found.values + change.values, errors=errors)


def _surprises(matrix: Sparse, found: _Poisson) -> tuple[Floats, Floats]:
    """For each transition, g at its end less the mean of that over its row, and the error."""
    rows, p = matrix.sources(), matrix.data
    gaps = found.values[matrix.indices] - found.values[rows]
    doubts = np.where(matrix.indices == rows, 0, found.errors[matrix.indices] + found.errors[rows])
    gaps -= _per_entry(matrix, matrix.row_totals(p * gaps))
    with np.errstate(invalid="ignore"):
        doubts = abs((1 - 2 * p) * doubts + _per_entry(matrix, matrix.row_totals(p * doubts)))
    return gaps, np.where(doubts >= 0, doubts, np.inf)


def _unresolved(what: str) -> ConvergenceError:
    return ConvergenceError(
        f"the {what} is lost to rounding: the chain has parts between which it moves too rarely "
        "for float64. Study those parts one by one."
    )


def asymptotic_variance(matrix: Sparse, states: Ints, f: Floats) -> float:
    """The limit of t times the variance of the mean of f over t steps."""
    shares = matrix._derived(equilibrium)
    excess = _centred(f, shares)
    if not excess[states].any():
        return 0.0
    found = _poisson(matrix, states, int(shares.argmax()), excess)
    plain = float((shares * excess * excess).sum())
    mass = matrix._derived(masses)
    weights = mass.over(mass.take(np.array([shares.argmax()]))).times(shares.max() * excess)
    with np.errstate(over="ignore", invalid="ignore"):
        # Twice the sum of all covariances less the variance: right however large g is.
        gains, losses = (weights.times(part).floats() for part in found.parts)
        summed = 2 * float((gains - losses).sum()) - plain
        summed_error = 2 * found.accuracy * float((abs(gains) + abs(losses)).sum())
        # The variance of the steps of a martingale: right however small the result is.
        gaps, doubts = _surprises(matrix, found)
        flows = _per_entry(matrix, shares) * matrix.data
        stepped = float((flows * gaps * gaps).sum())
        stepped_error = float((flows * doubts * (2 * abs(gaps) + doubts)).sum())
    if found.errors.max() < 1e150 and stepped_error < summed_error:
        summed, summed_error = stepped, stepped_error
    if not summed_error <= 1e-6 * max(summed, 1e-6 * plain):
        raise _unresolved("asymptotic variance")
    return summed


def gradient(matrix: Sparse, states: Ints, f: Floats) -> Floats:
    """The derivative of the stationary mean of f by the logit of each stored transition."""
    shares = matrix._derived(equilibrium)
    excess = _centred(f, shares)
    if not excess[states].any():
        return np.zeros(matrix.size)
    flows, rows = _per_entry(matrix, shares) * matrix.data, matrix.sources()
    values, errors = np.zeros(matrix.size), np.full(matrix.size, np.inf)
    scale = 1e-3 * float((shares * abs(excess)).max())
    grounds = [int(shares.argmax())]
    while len(grounds) <= _MOST_GROUNDS and grounds[-1] not in grounds[:-1]:
        gaps, doubts = _surprises(matrix, _poisson(matrix, states, grounds[-1], excess))
        doubts = flows * np.where(flows > 0, doubts, 0)
        better = doubts < errors
        values[better], errors[better] = (flows * gaps)[better], doubts[better]
        unsure = rows[errors > _TOLERANCE * max(scale, float((abs(values) - errors).max()))]
        if not len(unsure):
            return values
        grounds.append(int(unsure[shares[unsure].argmax()]))
    if errors.max() <= 1e-6 * max(scale, float((abs(values) - errors).max())):
        return values
    raise _unresolved("gradient")


def entropy_rate(matrix: Sparse) -> float:
    """The stationary mean of the entropy of a row."""
    p = matrix.data
    # An entry near 1 is known better as 1 less the rest of its row.
    rest = _per_entry(matrix, matrix.row_totals(p * (p < 0.75)))
    logs = np.where(p < 0.75, np.log(p), np.log1p(-np.minimum(rest, 0.5)))
    return 0.0 - float((matrix._derived(equilibrium) * matrix.row_totals(p * logs)).sum())

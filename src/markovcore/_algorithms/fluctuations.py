"""The Poisson equation (I - P) g = f - mean, and what follows from it.

With g fixed at 0 in one state, the ground, it is a problem on transient states. Only differences
of g matter, and they cancel digits where the ground takes long to reach. So every value carries
an estimate of its error, and is refined, or solved again from a nearer ground, if that is large.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from markovcore._algorithms.solver.scaled import Scaled
from markovcore._algorithms.solver.transient import Transient
from markovcore._algorithms.stationary import equilibrium, masses
from markovcore._core.linear import dot
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, Ints
from markovcore.errors import ConvergenceError

_TOLERANCE = 1e-9
_MOST_GROUNDS = 30
# A relative error that a rough bound must show, to spare the work of a sharp one.
_NEGLIGIBLE = 1e-9


class _Poisson(NamedTuple):
    values: Floats
    errors: Floats
    # `values` before refinement as gains less losses, unless one solve gave them together.
    parts: tuple[Scaled, Scaled] | None
    solver: Transient


def _centred(f: Floats, shares: Floats) -> Floats:
    """f less its mean. Measured from the likeliest state, it loses no digits."""
    near = f - float(f[shares.argmax()])
    near -= dot(shares, near)
    return near


def _poisson(
    matrix: Sparse, states: Ints, ground: int, excess: Floats, entrywise: bool
) -> Iterator[_Poisson]:
    """g on the one closed class `states`, and 0 elsewhere; then a refined g, if that is better.

    Unless `entrywise`, one solve may serve for two. All states then share its largest error, which
    is too much where g is huge on a rare, sticky state.
    """
    others = states[states != ground]
    rates, exits = matrix.among(others)
    solver = Transient(rates, exits)

    def solve(given: Floats) -> _Poisson:
        if not entrywise and (proven := solver.signed(given[others], _NEGLIGIBLE / 50)):
            values, errors = np.zeros((2, matrix.n))
            values[others], errors[others] = proven
            return _Poisson(values, errors, None, solver)
        gains, losses = (part.placed(others, matrix.n) for part in solver.parts(given[others]))
        up, down = np.minimum(gains.floats(), 1e300), np.minimum(losses.floats(), 1e300)
        errors = np.where(up + down < 1e300, solver.accuracy * (up + down), np.inf)
        return _Poisson(up - down, errors, (gains, losses), solver)

    yield (found := solve(excess))
    # However rough the solver, refinement can gain until float64's own rounding swamps the excess.
    # A step that stays put adds no rounding.
    rounding = found.errors.max() * min(1e-14 / solver.accuracy, 1)
    if rounding * rates.times(np.ones(rates.n), base=exits).max() < abs(excess).max():
        residual = excess + matrix.surprises(found.values)[1]
        change = solve(_centred(residual, matrix._derived(equilibrium)))
        errors = change.errors + 2e-16 * abs(found.values)
        if errors.max() < found.errors.max():
            yield found._replace(values=found.values + change.values, errors=errors)


def _doubts(matrix: Sparse, errors: Floats) -> Floats:
    """The error of each transition's surprise. None passes four times the largest of `errors`."""
    rows, p = matrix.sources(), matrix.data
    doubts = np.where(matrix.indices == rows, 0, errors[matrix.indices] + errors[rows])
    with np.errstate(invalid="ignore"):
        doubts = abs((1 - 2 * p) * doubts + matrix.per_entry(matrix.row_totals(p * doubts)))
    bounds: Floats = np.where(doubts >= 0, doubts, np.inf)
    return bounds


def _unresolved(what: str) -> ConvergenceError:
    return ConvergenceError(
        f"the {what} is lost to rounding: the chain has parts between which it moves too rarely "
        "for float64. Study those parts one by one."
    )


def asymptotic_variance(matrix: Sparse, states: Ints, f: Floats) -> float:
    """The limit of t times the variance of the mean of f over t steps."""
    f, unit = _rescaled(matrix, states, f)
    # A small unit is applied early, since the variance in that unit may pass float64's range.
    return _variance(matrix, states, f, min(unit, 1)) * max(unit, 1) * max(unit, 1)


def _rescaled(matrix: Sparse, states: Ints, f: Floats) -> tuple[Floats, float]:
    """f on `states` and 0 elsewhere, over a power of two that brings its mean square near 1."""
    kept = np.zeros(matrix.n)
    kept[states] = f[states]
    # The floor keeps f in range on the rarest states.
    size = (abs(kept) * np.maximum(np.sqrt(matrix._derived(equilibrium)), 1e-290)).max()
    unit = 2.0 ** (int(np.frexp(size)[1]) - 1)
    return kept / unit, unit


def _variance(
    matrix: Sparse, states: Ints, f: Floats, unit: float, entrywise: bool = False
) -> float:
    shares = matrix._derived(equilibrium)
    excess = _centred(f, shares)
    if not excess[states].any():
        return 0.0
    ground, blur = int(shares.argmax()), 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        for found in _poisson(matrix, states, ground, excess, entrywise):
            blur = blur or _blur(matrix, states[states != ground], found, excess, unit)
            # The variance of the steps of a martingale: right however small the result is.
            gaps, doubt = matrix.surprises(found.values)[0], 4 * float(found.errors.max())
            value = dot(shares, matrix.row_totals(matrix.data * gaps * gaps))
            is_sure = doubt * (2 * value**0.5 + doubt) <= _NEGLIGIBLE * value < np.inf
            if is_sure and blur <= 1e-7 * value * unit * unit:
                return value * unit * unit
        # The last solution is the best, and its errors are now judged one by one.
        error = _martingale_error(matrix, found, gaps)
        summed, summed_error = _by_covariances(matrix, found, excess, unit)
    plain, value, error = (x * unit * unit for x in (dot(shares * excess, excess), value, error))
    if not error < summed_error:
        value, error = summed, summed_error
    if error + blur <= 1e-6 * max(value, 1e-6 * plain):
        return value
    if found.parts is None:
        return _variance(matrix, states, f, unit, entrywise=True)
    raise _unresolved("asymptotic variance")


def _blur(matrix: Sparse, others: Ints, found: _Poisson, excess: Floats, unit: float) -> float:
    """What the rounding of the mean may add, which a long stay where f is near it magnifies."""
    shares, solver = matrix._derived(equilibrium), found.solver
    slip = solver.accuracy * (dot(shares, abs(excess)) + abs(excess[shares.argmax()]))
    # One solve serves for two only if it takes few jumps, so then only a sticky state is slow.
    is_quick = found.parts is None and matrix.at(others, others).max() < 1 - 1e-4
    if is_quick or abs(excess[others]).min() > 1e8 * slip:
        return 0
    stays = _weights(matrix, unit).take(others).times(solver.scaled(Scaled(np.ones(len(others)))))
    first, second = (stays.times(slip * part).floats().sum() for part in (excess[others], slip))
    return float(4 * abs(first) + 2 * second)


def _weights(matrix: Sparse, unit: float) -> Scaled:
    """The shares times the square of the unit. One may underflow where its product does not."""
    shares, mass = matrix._derived(equilibrium), matrix._derived(masses)
    weights = mass.over(mass.take(np.array([shares.argmax()]))).times(shares.max(keepdims=True))
    return weights.shifted(2 * int(np.log2(unit)))


def _martingale_error(matrix: Sparse, found: _Poisson, gaps: Floats) -> float:
    if not found.errors.max() < 1e149:
        return np.inf
    doubts = _doubts(matrix, found.errors)
    terms = matrix.data * doubts * (2 * abs(gaps) + doubts)
    return dot(matrix._derived(equilibrium), matrix.row_totals(terms))


def _by_covariances(
    matrix: Sparse, found: _Poisson, excess: Floats, unit: float
) -> tuple[float, float]:
    """The sum of the covariances at all lags, and its error: right however large g is."""
    weights = _weights(matrix, unit).times(excess)
    plain = float(weights.times(excess).floats().sum())
    if found.parts is None:
        terms, errors = (weights.times(part).floats() for part in (found.values, found.errors))
        return 2 * float(terms.sum()) - plain, 2 * float(abs(errors).sum())
    gains, losses = (weights.times(part).floats() for part in found.parts)
    sizes = abs(gains) + abs(losses)
    return 2 * float((gains - losses).sum()) - plain, 2 * found.solver.accuracy * float(sizes.sum())


def gradient(matrix: Sparse, states: Ints, f: Floats) -> Floats:
    """The derivative of the stationary mean of f by the logit of each stored transition."""
    f, unit = _rescaled(matrix, states, f)
    slopes = _gradient(matrix, states, f)
    with np.errstate(over="ignore"):
        return np.multiply(slopes, unit, out=slopes)


def _gradient(matrix: Sparse, states: Ints, f: Floats) -> Floats:
    """Each transition takes its value from the ground that gives it the least error."""
    shares = matrix._derived(equilibrium)
    excess = _centred(f, shares)
    if not excess[states].any():
        return np.zeros(matrix.size)
    flows = matrix.per_entry(shares) * matrix.data
    scale = 1e-3 * float((shares * abs(excess)).max())
    best: tuple[Floats | float, Floats | float] = 0.0, np.inf
    ground, tried, entrywise = int(shares.argmax()), set[int](), False
    while ground not in tried and len(tried) < _MOST_GROUNDS:
        for found in _poisson(matrix, states, ground, excess, entrywise):
            slopes: Floats = flows * matrix.surprises(found.values)[0]
            largest = max(scale, slopes.max(), -slopes.min())
            if 4 * found.errors.max() * flows.max() <= _TOLERANCE * largest < np.inf:
                return slopes
        doubts = flows * np.where(flows > 0, _doubts(matrix, found.errors), 0)
        better = doubts < best[1]
        best = values, errors = np.where(better, slopes, best[0]), np.where(better, doubts, best[1])
        largest = max(scale, float((abs(values) - errors).max()))
        if not len(unsure := matrix.sources()[errors > _TOLERANCE * largest]):
            return values
        if found.parts is not None:
            tried.add(ground)
            ground = int(unsure[shares[unsure].argmax()])
        entrywise = True
    if errors.max() <= 1e-6 * largest:
        return values
    raise _unresolved("gradient")

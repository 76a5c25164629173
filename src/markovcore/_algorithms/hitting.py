"""Hitting probabilities and times, and visits.

Reachability settles the exact zeros, ones and infinities. What is left is a linear problem on
states from each of which the walk leaves for certain.
"""

import numpy as np

from markovcore._algorithms.classes import classes, reached, reaching, recurrent
from markovcore._algorithms.solver.evidence import BOUND
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._algorithms.solver.transient import Transient
from markovcore._algorithms.stationary import equilibrium
from markovcore._core.limits import require_cells
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, Ints, Mask, sums_at

# Under this share of the squared mean, a variance is not taken from the moments.
_STEADY = 0.05


def _transient(matrix: Sparse, states: Ints, faint: bool = True) -> Transient:
    return Transient(*matrix.among(states), faint=faint)


def _fates(matrix: Sparse, targets: Mask, avoid: Mask) -> tuple[Mask, Mask]:
    """From where the targets are hit before `avoid` possibly, and from where for certain."""
    possible = reaching(matrix, targets, avoid)
    return possible, ~reaching(matrix, ~possible, targets)


def probability(matrix: Sparse, targets: Mask, avoid: Mask) -> Floats:
    """The chance of hitting the targets before `avoid`."""
    possible, certain = _fates(matrix, targets, avoid)
    chances = certain.astype(np.float64)
    if len(open_ := np.flatnonzero(possible & ~certain)):
        solved = _transient(matrix, open_, faint=False).solve(matrix.times(chances)[open_])
        chances[open_] = np.minimum(solved, 1)
    return chances


def _under_way(matrix: Sparse, targets: Mask) -> Ints:
    """The states, other than targets, from which arrival is certain."""
    return np.flatnonzero(_fates(matrix, targets, np.zeros_like(targets))[1] & ~targets)


def time(matrix: Sparse, targets: Mask) -> Floats:
    """The mean steps to the targets."""
    times = np.where(targets, 0, np.inf)
    if len(states := _under_way(matrix, targets)):
        times[states] = _transient(matrix, states).solve(np.ones(len(states)))
    return times


def _moments(solver: Transient, n: int) -> tuple[Floats, Floats]:
    """The mean steps to an exit, and their variance over the square of that."""
    mean = solver.scaled(Scaled(np.ones(n)))
    # E[T (T + 1) / 2] solves the equation whose reward is the mean time.
    ratio = solver.scaled(mean).over(mean).over(mean).floats()
    times = mean.floats()
    return times, 2 * ratio - 1 - 1 / times


def time_variance(matrix: Sparse, targets: Mask) -> Floats:
    """The variance of the steps to the targets.

    The second moment less the squared mean is accurate unless the variance is a small part of it.
    From such steady states it is instead the expected sum, along the walk, of the variance of the
    mean time left after each step, up to a state that is not steady, plus the variance there.
    """
    variances = np.where(targets, 0, np.inf)
    if not len(states := _under_way(matrix, targets)):
        return variances
    rates, exits = matrix.among(states)
    times, deviations = np.zeros((2, matrix.n))
    with np.errstate(over="ignore", invalid="ignore"):
        means, relative = _moments(solver := Transient(rates, exits), rates.n)
        # The subtraction magnifies the errors of the moments.
        if sharper := solver.sharper(1.25 * BOUND * max(_STEADY, float(relative.min()))):
            means, relative = _moments(solver := sharper, rates.n)
        times[states] = means
        variances[states] = relative * times[states] * times[states]
        steady = relative < _STEADY
        if (times[states[steady]] > 1 / solver.accuracy).any():
            # Each jump adds the squared error of a time, so very many do worse than the moments.
            steady &= solver.solve(rates.times(np.ones(rates.n), base=exits)) < 1 / solver.accuracy
        deviations[states] = np.where(steady, 0, np.sqrt(relative) * times[states])
    if steady.any():
        gaps = matrix.surprises(np.minimum(times, 1e307))[0]
        if not steady.all():
            gaps = np.hypot(gaps, np.minimum(deviations, 1e307)[matrix.indices])
            solver = _transient(matrix, states := states[steady])
        # The root of each row's variance is in range, where the variance may not be.
        roots = Scaled(
            np.hypot.reduceat(np.sqrt(matrix.data) * abs(gaps), matrix.indptr[:-1])[states]
        )
        variances[states] = solver.scaled(roots.times(roots)).floats()
    return variances


def absorption(matrix: Sparse) -> Floats:
    """The chance of ending in each closed class, from each state."""
    number, closed = matrix._derived(classes)
    count, inside = int(closed.sum()), recurrent(matrix)
    require_cells(
        matrix.n * count,
        f"absorption into {count:,} classes",
        "Use long_run for one start, or hitting_probability for one class.",
    )
    if count == 1:
        return np.ones((matrix.n, 1))
    column = np.where(inside, (np.cumsum(closed) - 1)[number], -1).astype(np.int32)
    chances = np.zeros((matrix.n, count))
    chances[inside, column[inside]] = 1
    if len(states := np.flatnonzero(~inside)):
        steps = matrix.into_groups(states, column, count)
        chances[states] = _transient(matrix, states, faint=False).solve_columns(steps)
        # A row with one possible end becomes exactly 1.
        chances /= chances.sum(axis=1, keepdims=True)
    return chances


def passages(matrix: Sparse, start: Floats, stops: Mask) -> tuple[Scaled, Floats]:
    """The visits to each state before `stops`, which cannot be missed, and the arrivals there."""
    visits = Scaled(np.zeros(matrix.n), np.zeros(matrix.n, np.int64))
    if not start[~stops].any():
        return visits, start
    states = np.flatnonzero(reached(matrix, (start > 0) & ~stops, stops))
    solved = Transient(*matrix.among(states), left=True, faint=False).scaled(Scaled(start[states]))
    visits = solved.placed(states, matrix.n)
    ending = stops[matrix.indices]
    flows = visits.take(matrix.sources()[ending]).times(matrix.data[ending]).floats()
    return visits, start * stops + np.bincount(matrix.indices[ending], flows, matrix.n)


def long_run(matrix: Sparse, start: Floats) -> Floats:
    """The limit of the time average."""
    number, closed = matrix._derived(classes)
    if np.count_nonzero(closed) == 1:
        return matrix._derived(equilibrium)
    weights = sums_at(number, passages(matrix, start, recurrent(matrix))[1])
    return matrix._derived(equilibrium) * (weights / float(weights.sum()))[number]


def traps_of(matrix: Sparse, targets: Mask) -> Mask:
    """The states of the closed classes that hold no target."""
    number, closed = matrix._derived(classes)
    trapping = closed.copy()
    trapping[number[targets]] = False
    return trapping[number]


def visits(matrix: Sparse, start: Floats, targets: Mask) -> Floats:
    """The mean visits to each state before the targets, the start included."""
    traps = traps_of(matrix, targets)
    counts = passages(matrix, start, targets | traps)[0].floats()
    if traps.any():
        counts[traps & reached(matrix, (start > 0) & ~targets, targets)] = np.inf
    return counts

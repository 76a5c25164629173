"""The balance of a chain that mixes fast, by power iteration from two unrelated starts.

It iterates the flow out of each state, on the chain of jumps, so a state that is slow to leave
costs nothing. A small residual would prove nothing: mass may sit on the wrong side of a weak
link. But two random starts put different masses there, and then never agree.

A few slow modes, such as those between communities, are removed by extrapolation. An iterate then
has an age, the number of plain steps that it stands for. No mode that is gone was slower than that.
Where walks often turn back, a whole band of modes is slow, and Chebyshev's polynomial damps it.
The last steps, over which the runs are judged, use neither.
"""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from markovcore._algorithms.anderson import Anderson
from markovcore._algorithms.iteration import Iterate, Operator, tuned_round
from markovcore._algorithms.solver.costs import is_small_world
from markovcore._algorithms.solver.evidence import (
    AGREEMENT,
    LAST_DIGITS,
    disagreement,
    random_factors,
    report,
)
from markovcore._algorithms.solver.laps import carried_round, phases
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._core.codes import occurrences
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats

# The share of flow held back at each step of a round.
type _Round = tuple[float, ...]

_ROUND, _DEPTH = 5, 6
_PLAIN = (0.0,) * _ROUND
# For a chain that seems periodic, or nearly so.
_HELD = (0.25,) * _ROUND
_FEW_STEPS, _MOST_STEPS, _MOST_LAPS = 60, 250, 40
# Rounding may be alike in both runs, and grows with the age times the terms in a sum.
_OLDEST, _MOST_ROUNDINGS = 4000, 1e7
# Underflow cannot have touched a flow above this, nor its quotient by a rate overflow.
_LEAST = 1e-280


class _Settled(NamedTuple):
    steps: int
    age: float  # the greatest, or 0 without extrapolation
    holding: float


def balance(rates: Sparse) -> Scaled | None:
    """The balance of irreducible rates, or None as soon as it seems out of reach."""
    survey = rates.survey()
    if survey.least_sum < _LEAST:
        return None
    totals = rates.lengths() if survey.level else survey.sums
    operator = Operator(rates, np.repeat(1 / totals, 2), survey.level)
    runs = Iterate(operator, random_factors(2 * rates.n, 0))
    if (settled := _settled(runs, rates, survey.sums)) is None:
        return None
    (steps, age, holding), gap = settled, np.inf
    while True:
        # An error that both runs share shows only in how they still move. An odd lead shows a
        # swing between two sides every time, so that one gap compares with the next.
        behind, lead = runs.mass.copy(), (steps // 8 + 1) | 1
        for _ in range(lead):
            runs.step(holding=holding)
        steps += lead
        motion = disagreement(behind, runs.mass) * max(1, age / (2 * lead))
        earlier, gap = gap, max(motion, disagreement(runs.mass[::2], flows := runs.mass[1::2]))
        if gap <= AGREEMENT:
            break
        # A far tail stays wrong until the flow gets there, and then converges like the rest. But
        # the motion never grows, so runs that stand still far apart will not meet.
        if steps > 2 * _MOST_STEPS or 0.8 * earlier < gap < 1e-2 or 1000 * motion < min(gap, 1):
            return None
    return _masses(rates, flows, survey.sums, steps, gap)


def _masses(rates: Sparse, flows: Floats, leaving: Floats, steps: int, gap: float) -> Scaled | None:
    if min(flows.min(), (masses := flows / leaving).min()) < _LEAST:
        return None
    report("power iteration", rates, "two runs of %d steps agree to %.1e", steps, gap)
    return Scaled(masses)


def balance_of_full(rates: Sparse, most: int) -> Scaled | None:
    """The same on a full matrix, to its last digits and within `most` steps."""
    states, ones = np.arange(rates.n), np.ones(rates.n)
    # A little holding does no harm, and spares a copy.
    if (20 * rates.at(states, states) > (leaving := rates.times(ones))).any():
        np.fill_diagonal(array := rates.dense(), 0)
        leaving = array @ ones
    else:
        array = rates.dense_view()
    # Rounding grows with the root of the terms in a sum.
    goal = LAST_DIGITS * max(rates.n / 1000, 1) ** 0.5
    if leaving.min() < _LEAST:
        return None
    return _by_two_runs(rates, leaving, lambda flows: (flows / leaving) @ array, most, goal)


def balance_by_laps(rates: Sparse) -> Scaled | None:
    """The balance where the period is long, with a whole lap for a step."""
    if not (cyclic := rates._derived(phases)) or (survey := rates.survey()).least_sum < _LEAST:
        return None
    lap = partial(carried_round, rates, cyclic, 1 / survey.sums)
    return _by_two_runs(rates, survey.sums, lap, _MOST_LAPS, AGREEMENT / 10)


def _by_two_runs(
    rates: Sparse, leaving: Floats, step: Callable[[Floats], Floats], most: int, goal: float
) -> Scaled | None:
    """One run is a step ahead, so that an error that both share shows too."""
    behind, ahead = (random_factors(rates.n, k) for k in (0, 1))
    ahead, gap = step(ahead), np.inf
    for steps in range(1, most + 1):
        behind, ahead = step(behind), step(ahead)
        earlier, gap = gap, disagreement(behind, ahead)
        if gap <= goal:
            return _masses(rates, ahead, leaving, steps, gap)
        if not _is_on_course(gap, gap / earlier, most - steps, goal):
            break
    return None


def _is_on_course(error: float, factor: float, times: float, goal: float) -> bool:
    """Whether an error that shrinks by `factor` so many more times gets down to the goal."""
    return factor < 1 and bool(error * factor**times <= goal)


def _settled(runs: Iterate, rates: Sparse, leaving: Floats) -> _Settled | None:
    """Steps alone if they are quick; else with extrapolation, where slow modes are likely few."""
    if not is_small_world(rates):
        return _settle(runs, _MOST_STEPS, _PLAIN) or _settle(runs, _MOST_STEPS, _HELD)
    if found := _settle(runs, _FEW_STEPS, tuned := tuned_round(rates, leaving, _ROUND)):
        return found
    oldest = min(_OLDEST, _MOST_ROUNDINGS / int(occurrences(rates.indices, rates.n).max()))
    for holdings in dict.fromkeys([tuned, _PLAIN]):
        if found := _settle(runs, _MOST_STEPS, holdings, oldest):
            return found
        runs.restart(random_factors(len(runs.mass), 0))
    return _settle(runs, _MOST_STEPS, _HELD)


def _settle(runs: Iterate, most: int, holdings: _Round, oldest: float = 0) -> _Settled | None:
    """Step until the L1 change is tiny, or its pace shows that `most` steps will not do.

    With an `oldest` age, it extrapolates up to that.
    """
    changes: list[float] = []
    anderson = Anderson(len(runs.mass), _DEPTH) if oldest else None
    point = runs.mass.copy() if anderson else runs.mass
    window, age, greatest = _ROUND * _DEPTH if anderson else _ROUND, 0.0, 0.0
    # Tuned steps gain faster than the plain ones that follow, so they go further.
    margin = 200 if (is_tuned := min(holdings) < 0) else 8
    for steps, holding in zip(range(1, most + 1), cycle(holdings)):
        change, total = runs.step(holding=holding)
        changes.append(change / total)
        if changes[-1] <= (goal := AGREEMENT / max(margin, 4 * greatest)):
            if anderson or is_tuned:
                runs.restart(abs(runs.mass))
            return _Settled(steps, greatest, max(min(holdings), 0))
        if len(changes) > window and not _is_on_course(
            changes[-1], changes[-1] / changes[-1 - window], (most - steps) / window, goal
        ):
            break
        if anderson and steps % _ROUND == 0:
            age = anderson.improve(point, runs.mass, age + _ROUND - sum(holdings))
            if not (greatest := max(abs(age), greatest)) < oldest:
                break
            runs.restart(point)
    return None

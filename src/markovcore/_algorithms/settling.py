"""Watching a distribution, step by step, for the moment from which its future is plain.

A step only adds positive terms. So if a window of steps changes no entry by more than some factor,
neither does any later window.
"""

from collections.abc import Callable
from math import lcm

import numpy as np

from markovcore._algorithms.classes import classes, cycles, period, recurrent, subclasses
from markovcore._algorithms.stationary import equilibrium
from markovcore._algorithms.step_costs import FEW_ROUNDINGS, ROUNDING, SETTLED, UNDERFLOW
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, Mask, sums_at
from markovcore.errors import ConvergenceError
lazy from markovcore._algorithms.hitting import long_run

_LEAST_WINDOW, _LONGEST_PERIOD = 60, 4096
# The relative accuracy of a stationary mass.
_SOLVED = 1e-9
_FAR_TAIL = 1e-40
# Mass that loses less than this in a window is sooner solved for than waited for.
_SLOW = 0.01

# A distribution, and the steps still to take from it.
type Future = tuple[Floats, int]


def _agree(first: Floats, second: Floats, tolerance: float, floor: float = UNDERFLOW) -> bool:
    return bool((abs(first - second) <= tolerance * second + floor).all())


def _loss(before: Floats, now: Floats, rounds: int) -> float:
    """The least share that a mass lost in a window, or 0 if one would outlast `rounds` more."""
    if (now > (1 - _SOLVED) * before).any():
        return 0
    factor = float((now / before).max(initial=0))
    return 1 - factor if factor ** min(rounds, 1e300) <= UNDERFLOW else 0


class Watch:
    """Call it with each of at `most` steps of a run of `steps`. Once it is true, `future` is set.

    A run that is `endless` does not wait for the far tails of a closed class to fill: they have
    time enough.
    """

    future: Future | None = None

    def __init__(self, matrix: Sparse, steps: int, most: int, endless: bool) -> None:
        self._matrix, self._steps, self._floor = matrix, steps, _FAR_TAIL if endless else UNDERFLOW
        self._inside, (self._number, closed) = recurrent(matrix), matrix._derived(classes)
        # Where each closed class is one state, it does not matter when a walk gets there.
        self._absorbs = np.count_nonzero(self._inside) == np.count_nonzero(closed)
        self._repeats = (length := period(matrix)) <= min(_LONGEST_PERIOD, most // 4)
        self._period = length if self._repeats else 1
        self._due, self._window, self._before = 0, 0, np.zeros(0)
        self._is_solvable = True

    def __call__(self, step: int, mass: Floats) -> bool:
        if step == self._due:
            before, self._before = self._before, mass / mass.sum()
            if step:
                self.future = self._foreseen(before, self._before, self._steps - step)
            self._window = self._next_window(self._before, max(step // 4, _LEAST_WINDOW))
            self._due += self._window
        return self.future is not None

    def _next_window(self, now: Floats, least: int) -> int:
        """Whole laps of the closed classes, and of those transient ones with mass that fit."""
        periods = self._matrix._derived(cycles).periods[self._number[self._passing(now)]]
        unit = self._period
        for other in np.unique(periods[periods > 1]).tolist():
            unit = longer if (longer := lcm(unit, other)) <= 4 * least else unit
        return unit * -(-least // unit)

    def _passing(self, now: Floats) -> Mask:
        return (now > UNDERFLOW) & ~self._inside

    def _foreseen(self, before: Floats, now: Floats, left: int) -> Future | None:
        rounds, rest = divmod(left, self._window)
        passing, noise = self._passing(now), self._window * ROUNDING
        if not (loss := _loss(before[passing], now[passing], rounds)):
            return None
        if loss < _SLOW and left > FEW_ROUNDINGS and self._absorbs:
            return self._solved(lambda: (long_run(self._matrix, now), 0))
        # All that transient states still bring is what they brought in the window, over `loss`.
        to_come, before, now = now[passing].sum(), before * self._inside, now * self._inside
        if self._repeats and left <= FEW_ROUNDINGS:
            # What moves no more than rounding would move it is as right as stepping would be.
            return (now, rest) if _agree(before, now, loss * noise) else None
        # Over so many steps, what rounding hides may matter: a slow inflow, or a drift.
        held = sums_at(phase := self._matrix._derived(subclasses), now)
        if self._repeats:
            least = held.min(where=held > 0, initial=1)
            is_still = (
                (to_come <= SETTLED * least or loss * SETTLED > noise)
                and _agree(sums_at(phase, before), held, loss * SETTLED)
                and _agree(before, now, SETTLED, self._floor)
            )
        else:
            least = held[phase].min(where=self._may_be_fed(now), initial=1)
            is_still = bool(to_come <= SETTLED * least + self._floor)
        return self._solved(lambda: self._by_limit(now, left)) if is_still else None

    def _may_be_fed(self, now: Floats) -> Mask:
        """The states whole windows away from some mass. Later windows feed only what this fed."""
        periods, depths = self._matrix._derived(cycles)
        lengths = np.maximum(periods, 1)[self._number]
        firsts = self._matrix._derived(subclasses) - depths % lengths
        orbits = firsts + depths % np.gcd(lengths, self._window)
        fed: Mask = sums_at(orbits, now)[orbits] > 0
        return fed

    def _solved(self, solve: Callable[[], Future | None]) -> Future | None:
        """What the solver gives. Once it has failed, it is not asked again."""
        try:
            return solve() if self._is_solvable else None
        except ConvergenceError:
            self._is_solvable = False
            return None

    def _by_limit(self, now: Floats, left: int) -> Future | None:
        """In the limit, each cyclic subclass holds its mass in stationary proportions and hands it
        to the next. Once the walk has that form, the remaining steps are a rotation."""
        matrix, number = self._matrix, self._number
        periods, phase = np.maximum(matrix._derived(cycles).periods, 1), matrix._derived(subclasses)
        shape = matrix._derived(equilibrium) * periods[number]
        held = sums_at(phase, now)
        if not _agree(now, held[phase] * shape, _SOLVED, self._floor):
            return None
        lengths, kind = np.unique(periods, return_inverse=True)
        turns = np.array([left % length for length in lengths.tolist()])[kind]
        return held[subclasses(matrix, turns[number])] * shape, 0

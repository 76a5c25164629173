"""Watching a distribution, step by step, for the moment from which its future is plain.

A step only adds positive terms. So if a window of steps changes no entry by more than some factor,
neither does any later window.
"""

from math import lcm

import numpy as np

from markovcore._algorithms.classes import classes, cycles, period, recurrent, subclasses
from markovcore._algorithms.stationary import equilibrium
from markovcore._algorithms.step_costs import FEW_ROUNDINGS, ROUNDING, SETTLED, UNDERFLOW
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, Mask, sums_at
from markovcore.errors import ConvergenceError

_LEAST_WINDOW, _LONGEST_PERIOD = 60, 4096
# The relative accuracy of a stationary mass.
_SOLVED = 1e-9
_FAR_TAIL = 1e-40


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

    That is a distribution and the steps still to take from it. A run that is `endless` does not
    wait for the far tails of a closed class to fill: they have time enough.
    """

    future: tuple[Floats, int] | None = None

    def __init__(self, matrix: Sparse, steps: int, most: int, endless: bool) -> None:
        self._matrix, self._steps, self._floor = matrix, steps, _FAR_TAIL if endless else UNDERFLOW
        self._inside, self._number = recurrent(matrix), matrix._derived(classes).number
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

    def _foreseen(self, before: Floats, now: Floats, left: int) -> tuple[Floats, int] | None:
        rounds, rest = divmod(left, self._window)
        passing, noise = self._passing(now), self._window * ROUNDING
        if not (loss := _loss(before[passing], now[passing], rounds)):
            return None
        # All that transient states still bring is what they brought in the window, over `loss`.
        to_come, before, now = now[passing].sum(), before * self._inside, now * self._inside
        if self._repeats and left <= FEW_ROUNDINGS:
            # What moves no more than rounding would move it is as right as stepping would be.
            return (now, rest) if _agree(before, now, loss * noise) else None
        # Over so many steps, what rounding hides may matter: a slow inflow, or a drift.
        held = sums_at(self._number, now)
        is_whole = (
            to_come <= SETTLED * held.min(where=held > 0, initial=1) or loss * SETTLED > noise
        )
        is_still = is_whole and _agree(sums_at(self._number, before), held, loss * SETTLED)
        if is_still and (not self._repeats or _agree(before, now, SETTLED, self._floor)):
            return self._by_limit(now, left)
        return None

    def _by_limit(self, now: Floats, left: int) -> tuple[Floats, int] | None:
        """In the limit, each cyclic subclass holds its mass in stationary proportions and hands it
        to the next. Once the walk has that form, the remaining steps are a rotation."""
        matrix, number = self._matrix, self._number
        if not self._is_solvable:
            return None
        periods, phase = np.maximum(matrix._derived(cycles).periods, 1), subclasses(matrix)
        try:
            shape = matrix._derived(equilibrium) * periods[number]
        except ConvergenceError:
            self._is_solvable = False
            return None
        held = sums_at(phase, now)
        if not _agree(now, held[phase] * shape, _SOLVED, self._floor):
            return None
        lengths, kind = np.unique(periods, return_inverse=True)
        turns = np.array([left % length for length in lengths.tolist()])[kind]
        return held[subclasses(matrix, turns[number])] * shape, 0

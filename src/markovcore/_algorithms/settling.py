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
from markovcore._kernels.arrays import Floats, sums_at
from markovcore.errors import ConvergenceError

_LONGEST_PERIOD = 4096
# The relative accuracy of a stationary mass.
_SOLVED = 1e-9


def _agree(first: Floats, second: Floats, tolerance: float) -> bool:
    return bool((abs(first - second) <= tolerance * second + UNDERFLOW).all())


class Watch:
    """Call it with each step of a run of `steps`. Once it is true, `future` is set.

    That is a distribution and the steps still to take from it. For a run that is `endless`, the
    masses within a closed class need only be near their limit in L1: the tails have time enough.
    """

    future: tuple[Floats, int] | None = None

    def __init__(self, matrix: Sparse, steps: int, endless: bool) -> None:
        self._matrix, self._steps, self._endless = matrix, steps, endless
        self._inside, self._number = recurrent(matrix), matrix._derived(classes).number
        periods = np.unique(matrix._derived(cycles).periods)
        self._repeats = (length := period(matrix)) <= _LONGEST_PERIOD
        # Transient masses go round their classes too.
        unit = length if self._repeats else 1
        for other in 2, *periods[periods > 0].tolist():
            unit = longer if (longer := lcm(unit, other)) <= 2 * _LONGEST_PERIOD else unit
        self._window = lcm(unit, 12) if unit < 60 else unit
        self._window *= -(-60 // self._window)
        self._due, self._before = 0, np.zeros(0)
        self._is_solvable = True

    def __call__(self, step: int, mass: Floats) -> bool:
        if step == self._due:
            before, self._before = self._before, mass / mass.sum()
            if step:
                self.future = self._foreseen(before, self._before, self._steps - step)
            if step >= 8 * self._window:
                self._window *= 2
            self._due += self._window
        return self.future is not None

    def _foreseen(self, before: Floats, now: Floats, left: int) -> tuple[Floats, int] | None:
        rounds, rest = divmod(left, self._window)
        if not (loss := self._loss(before, now, rounds)):
            return None
        # All that transient states still bring is what they brought in the window, over `loss`.
        before, now = before * self._inside, now * self._inside
        if self._repeats and left <= FEW_ROUNDINGS:
            # What moves no more than rounding would move it is as right as stepping would be.
            return (now, rest) if _agree(before, now, loss * self._window * ROUNDING) else None
        # Over so many steps, a drift that rounding hides may matter. The limit would show it.
        is_still = _agree(sums_at(self._number, before), sums_at(self._number, now), loss * SETTLED)
        if is_still and (not self._repeats or self._is_near(before, now, SETTLED)):
            return self._by_limit(now, left)
        return None

    def _loss(self, before: Floats, now: Floats, rounds: int) -> float:
        """The least share that a transient mass lost in the window, or 0 if some would outlast
        `rounds` more."""
        passing = (now > UNDERFLOW) & ~self._inside
        if (now[passing] > (1 - _SOLVED) * before[passing]).any():
            return 0
        factor = float((now[passing] / before[passing]).max(initial=0))
        return 1 - factor if factor ** min(rounds, 1e300) <= UNDERFLOW else 0

    def _is_near(self, first: Floats, second: Floats, tolerance: float) -> bool:
        if self._endless:
            return bool(abs(first - second).sum() <= SETTLED)
        return _agree(first, second, tolerance)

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
        if not self._is_near(now, held[phase] * shape, _SOLVED):
            return None
        lengths, kind = np.unique(periods, return_inverse=True)
        turns = np.array([left % length for length in lengths.tolist()])[kind]
        return held[subclasses(matrix, turns[number])] * shape, 0

"""Transient problems whose exits are too hard to reach for float64, by renewal at one state.

With a busy state, the ground, as a further exit, the walk leaves soon. The ground's own value is
then what one excursion from it gathers, over the chance that an excursion never returns. That
chance may be of any size, and nothing is subtracted.
"""

from __future__ import annotations

import numpy as np

from markovcore._algorithms.solver.costs import split_at_busiest
from markovcore._algorithms.solver.evidence import BOUND, report
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._algorithms.solver.transient import Transient
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats
from markovcore.errors import ConvergenceError


class Renewing(Transient):
    """A solver that turns to renewal where every other method has failed."""

    _renewal: _Renewal | None = None

    def _solve(self, given: Floats) -> Scaled:
        if self._renewal is None:
            try:
                return super()._solve(given)
            except ConvergenceError:
                self._renewal = _Renewal(self._rates, self._exits, self._left)
                self.accuracy = BOUND
        return self._renewal.solve(given)


def _total(first: float, values: Scaled, weights: Floats) -> Scaled:
    """`first` plus the weighted sum of the values, as a vector of one entry."""
    total = values.times(weights).sums(np.zeros(len(weights), np.int64), 1)
    return total.plus(Scaled(np.array([first])))


class _Renewal:
    def __init__(self, rates: Sparse, exits: Floats, left: bool) -> None:
        report("renewal", rates, "the others are solved with one state as an exit")
        self._ground, self._others, outward = split_at_busiest(rates)
        (inner, inward), leaving = rates.among(self._others), exits[self._others]
        # An entry rests on three solves. Thinning would leave a core with the same extreme rates.
        self._solver = solver = Transient(inner, inward + leaving, left, BOUND / 3, is_core=True)
        self._gathering = inward if left else outward
        # What a unit at the ground adds to the others: visits, or the chance of getting there.
        self._echo = solver.scaled(Scaled(outward if left else inward))
        escapes = (self._echo, leaving) if left else (solver.scaled(Scaled(leaving)), outward)
        self._escape = _total(exits[self._ground], *escapes)

    def solve(self, given: Floats) -> Scaled:
        own, n = self._solver.scaled(Scaled(given[self._others])), len(given)
        ground = _total(given[self._ground], own, self._gathering).over(self._escape)
        others = own.plus(self._echo.times(ground)).placed(self._others, n)
        return others.plus(ground.placed(np.array([self._ground]), n))

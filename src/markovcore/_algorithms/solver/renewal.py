"""Transient problems whose exits are hard to reach, by renewal at one state.

With a state where the walk lingers, the ground, as a further exit, it leaves soon. The ground's own
value is then what one excursion from it gathers, over the chance that an excursion never returns.
That chance may be of any size, and nothing is subtracted.
"""

from contextlib import suppress
from functools import cached_property

import numpy as np

from markovcore._algorithms.solver.cascade import Maker
from markovcore._algorithms.solver.evidence import report
from markovcore._algorithms.solver.grounds import Split
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats
from markovcore.errors import ConvergenceError


def _total(first: float, values: Scaled, weights: Floats) -> Scaled:
    """`first` plus the weighted sum of the values, as a vector of one entry."""
    total = values.times(weights).sums(np.zeros(len(weights), np.int64), 1)
    return total.plus(Scaled(np.array([first])))


class Renewal:
    """Solves with M from one side."""

    def __init__(
        self, rates: Sparse, exits: Floats, left: bool, goal: float, split: Split, solver: Maker
    ) -> None:
        self._rates, self._exits, self._left = rates, exits, left
        self._ground, self._others, self._outward, inner, self._inward = split
        # An entry rests on three solves.
        self._solver = solver(inner, self._inward + exits[self._others], left, goal / 3)

    def solve(self, given: Floats) -> tuple[Scaled, float] | None:
        """The solution and its relative error, unless the solver fails on the other states."""
        with suppress(ConvergenceError):
            own, n = self._solver.scaled(Scaled(given[self._others])), len(given)
            gathered = _total(
                given[self._ground], own, self._inward if self._left else self._outward
            )
            ground = gathered.over(self._escape)
            others = own.plus(self._echo.times(ground)).placed(self._others, n)
            report("renewal", self._rates, "the others are solved with one state as an exit")
            return others.plus(
                ground.placed(np.array([self._ground]), n)
            ), 3 * self._solver.accuracy
        return None

    @cached_property
    def _echo(self) -> Scaled:
        """What a unit at the ground adds to the others: visits, or the chance of getting there."""
        return self._solver.scaled(Scaled(self._outward if self._left else self._inward))

    @cached_property
    def _escape(self) -> Scaled:
        """The rate at which the ground is left for good."""
        direct, leaving = self._exits[self._ground], self._exits[self._others]
        if self._left:
            return _total(direct, self._echo, leaving)
        return _total(direct, self._solver.scaled(Scaled(leaving)), self._outward)

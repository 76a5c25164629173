"""Transient problems by BiCGSTAB, and then a proof.

The inverse of M has no negative entry. So if a `cover` t has M t >= m > 0, and the residual is at
most c m in every entry, then the error is at most c t. The iteration is trusted with nothing: it
only supplies x and t, and residuals are worked out with 23 further bits and a bound on the rest.
"""

from collections.abc import Callable
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from markovcore._algorithms.solver.costs import patience
from markovcore._algorithms.solver.evidence import BOUND, random_factors, report
from markovcore._algorithms.solver.krylov import bicgstab
from markovcore._algorithms.solver.laps import Lap, phases
from markovcore._core.progress import progress
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats

# Each round solves for what those before have left, and aims at this share of the goal.
_AIMS = 0.4, 0.9, 0.5
# A walk that takes longer to leave has a weak link, which the search will not resolve.
_MOST_JUMPS = 1e10

# The error that an x and its residual prove.
Judge = Callable[[Floats, Floats], float]


class _Cover(NamedTuple):
    values: Floats
    margins: Floats


def _share(residual: Floats, margins: Floats) -> float:
    return float((abs(residual) / margins).max())


class Bounded:
    """Solves with M from one side."""

    def __init__(self, rates: Sparse, exits: Floats, left: bool) -> None:
        self._rates, self._exits, self._left = rates, exits, left
        self._matrix = rates._derived(Sparse.transposed) if left else rates
        ones = np.ones(rates.n)
        self._diagonal = -rates.times_exactly(ones, np.zeros((2, rates.n)), exits)[:2]
        self._rounding = (rates.lengths() + self._matrix.lengths() + 8) * 2.0**-76
        # The search is on the chain of jumps: for flows from the left, and by rows from the right.
        with np.errstate(over="ignore"):
            stays = -1 / self._diagonal[0]
        self._inward: Floats = ones if left else stays
        self._outward: Floats = stays if left else ones
        cyclic = rates._derived(phases)
        self._lap = cyclic and Lap(cyclic, self._matrix, stays, left)
        self._shadow = random_factors(rates.n, 0) - 1
        self._scale = -self._inward
        self._iterations, self._patience = 0, patience(rates, len(cyclic.spans) if cyclic else 1)

    def solve(self, given: Floats, goal: float = BOUND) -> tuple[Floats, float] | None:
        """The solution and a bound on its relative errors, if that is within the goal."""
        with np.errstate(all="ignore"):
            if self._is_even(given):
                # The solution is its own cover.
                return self._proven(given, lambda x, residual: _share(residual, given), goal)
            if (cover := self._cover) is None:
                return None

            def error(x: Floats, residual: Floats) -> float:
                least = float((x / cover.values).min())
                return _share(residual, cover.margins) / least if least > 0 else inf

            return self._proven(given, error, goal)

    def signed(self, given: Floats, goal: float) -> tuple[Floats, float] | None:
        """The same for `given` of both signs, with errors relative to the largest entry."""
        with np.errstate(all="ignore"):
            if (cover := self._cover) is None:
                return None

            def error(x: Floats, residual: Floats) -> float:
                return float(_share(residual, cover.margins) * cover.values.max() / abs(x).max())

            return self._proven(given, error, goal)

    def _is_even(self, given: Floats) -> bool:
        """Whether `given` would serve as the margins of a cover."""
        scaled = given * self._inward
        return bool(scaled.min() > 1e-3 * scaled.max())

    @cached_property
    def _cover(self) -> _Cover | None:
        if not self._left and self._is_even(self._exits):
            return _Cover(np.ones(len(self._exits)), self._exits)
        given = 1 / self._inward
        values = self._searched(given, lambda x, residual: _share(residual, given), 0.5)
        if values is None:
            return None
        residual, rounding = self._residual(values, given)
        margins = given - residual - rounding
        return _Cover(values, margins) if (margins > 0.1 * given).all() else None

    def _proven(self, given: Floats, error: Judge, goal: float) -> tuple[Floats, float] | None:
        """The residual is that of the exact sum of the rounds, so its rounding sets no floor."""
        x, doubts = np.zeros((2, len(given)))
        for aim in _AIMS:
            change = self._searched(given, lambda more, rest: error(x + more, rest), aim * goal)
            if change is None:
                return None
            given, rounding = self._residual(change, given)
            np.add(x, change, out=x)
            doubts += rounding
            if (bound := error(x, abs(given) + doubts) + 1e-15) <= goal:
                evidence = "after %d iterations every entry is proven to %.1e"
                report("BiCGSTAB", self._rates, evidence, self._iterations, bound)
                return x, bound
        return None

    def _searched(self, given: Floats, error: Judge, goal: float) -> Floats | None:
        """An x whose error seems to be within the goal. Judging is dear, and so is done seldom."""
        scaled = given * self._inward
        unit = float(abs(scaled).max())
        inward, outward = self._inward / unit, self._outward * unit
        iterates, wanted = bicgstab(self._apply, scaled / unit, self._shadow, self._patience), inf
        with progress("BiCGSTAB iterations", None, 100 * self._rates.size) as advance:
            for x, residual, size in iterates:
                advance(1)
                self._iterations += 1
                if self._iterations % 8 == 0 and abs(x).max() > _MOST_JUMPS:
                    break
                if size <= wanted:
                    found = self._swept(x) * outward
                    if (excess := error(found, residual / inward) / goal) <= 1:
                        return found
                    if size < 1e-12 and not size > 1e-24 * excess:
                        break  # some entries are too small beside the others
                    wanted = size / (excess if excess < 1e5 else 1e5)
        return None

    def _swept(self, x: Floats) -> Floats:
        """Where there are laps, the search is for what one of them turns into the solution."""
        return x if self._lap is None else self._lap(x * self._outward) / self._outward

    def _apply(self, x: Floats, out: Floats) -> None:
        x = self._swept(x)
        self._matrix.times(x * self._outward if self._left else x, self._scale, x, out=out)

    def _residual(self, x: Floats, given: Floats) -> tuple[Floats, Floats]:
        """`given` less M applied to x, and a bound on its rounding."""
        residual, rest, magnitudes = self._matrix.times_exactly(x, self._diagonal, given)
        return residual, self._rounding * magnitudes + abs(rest) + 1e-300

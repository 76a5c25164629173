"""M h = b on a chain that mixes fast, as a series whose tail is known.

With Q the chain of jumps, h is the sum of terms d = Q^k b. The chances w = Q^k e of leaving at each
jump sum to exactly 1. Q has no negative entry, so once d lies between two multiples of w, the rest
of the one series lies between the same multiples of the rest of the other. Mixing brings the
multiples together, however rarely the walk leaves. Nothing in that needs b to be of one sign.
"""

from collections.abc import Callable
from math import ceil, inf, log
from typing import NamedTuple

import numpy as np

from markovcore._algorithms.solver.costs import rival_steps
from markovcore._algorithms.solver.evidence import BOUND, LAST_DIGITS, report
from markovcore._core.linear import combine
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats

# Past this many steps, BiCGSTAB is the faster.
_MOST_STEPS = 60
# The worst that rounding may do to a solution of both signs, beside its first term.
_MOST_ROUNDING = 1e-6


class _Sum(NamedTuple):
    values: Floats
    doubts: Floats  # without rounding
    multiple: float  # the larger of the two


class _Proven(NamedTuple):
    values: Floats
    bound: float
    usual: float


class _Terms:
    """w and d side by side, where stepping both costs little more than stepping one."""

    def __init__(self, rates: Sparse, exits: Floats, given: Floats) -> None:
        self._rates, self.stays = rates, 1 / rates.times(np.ones(rates.n), base=exits)
        self._now = np.column_stack([exits * self.stays, given * self.stays])
        self._next, self._totals = np.zeros((2, rates.n, 2))
        self.steps = 0

    @property
    def leaving(self) -> Floats:
        return self._now[:, 0]

    def step(self, count: int) -> None:
        totals = self._totals.ravel()
        for _ in range(count):
            combine([1, 1], [totals, self._now.ravel()], totals)
            self._rates.times(self._now, self.stays, out=self._next)
            self._now, self._next = self._next, self._now
        self.steps += count

    def summed(self) -> _Sum:
        ratios = self._now[:, 1] / self.leaving
        least, most = ratios.min(), ratios.max()
        staying = np.maximum(1 - self._totals[:, 0], 0)
        lower = self._totals[:, 1] + least * staying
        staying *= (most - least) / 2
        return _Sum(np.add(lower, staying, out=lower), staying, float(most))

    @property
    def are_in_range(self) -> bool:
        """Whether underflow cannot have moved a multiple by 1e-120."""
        return bool(self.stays.max() < 1e50 and self.leaving.min() > 1e-150)


def solve(
    rates: Sparse, exits: Floats, given: Floats, goal: float = BOUND
) -> tuple[Floats, float] | None:
    """The solution and its relative error, if that is proven to be within the goal."""
    if 8 * _MOST_STEPS * rates._derived(_rounding) > goal:
        return None
    found = _summed(rates, exits, given, goal / 2, _MOST_STEPS, goal)
    return found and (found.values, found.bound)


def solve_full(
    rates: Sparse, exits: Floats, given: Floats, goal: float = BOUND
) -> tuple[Floats, float] | None:
    """The same on a full matrix, where it must be as quick and as accurate as elimination.

    The error that it returns is the usual one, which is far below the bound.
    """
    if 80 * rates._derived(_rounding) > goal:
        return None
    found = _summed(rates, exits, given, LAST_DIGITS, rival_steps(rates), goal)
    return (found.values, found.usual) if found and found.usual <= 10 * LAST_DIGITS else None


def signed(rates: Sparse, exits: Floats, given: Floats, aim: float) -> tuple[Floats, float] | None:
    """The solution for `given` of both signs, and the usual size of its largest error.

    The rest of the series is proven to be within `aim` times its first term.
    """
    most, rounding = _MOST_STEPS, rates._derived(_rounding)
    if rates.is_full:
        most, aim = rival_steps(rates), min(aim, LAST_DIGITS * rates.n)
    with np.errstate(all="ignore"):
        terms = _Terms(rates, exits, given)
        size = float(abs(given * terms.stays).max())
        found = _converged(terms, lambda total: total.doubts.max() / size, aim, most)
    if found is None or not (terms.are_in_range and size > 1e-100):
        return None
    # What a term loses to rounding is lost again at each jump to an exit. No term grows.
    jumps = 1 / float(terms.leaving.min())
    if not (bound := aim + 3 * (terms.steps + 1) * rounding * jumps) <= _MOST_ROUNDING:
        return None
    report(
        "series", rates, "after %d steps the largest error is proven to %.1e", terms.steps, bound
    )
    return found.values, float(found.doubts.max()) + 4e-16 * jumps * size


def _rounding(rates: Sparse) -> float:
    """A step rounds each term once for each entry of its row, and as often again in dividing."""
    return (2 * rates.longest() + 6) * 2.0**-53


def _summed(
    rates: Sparse, exits: Floats, given: Floats, aim: float, most: int, goal: float
) -> _Proven | None:
    """The series to the `aim` in `most` steps, if with rounding it is still within the goal."""
    with np.errstate(all="ignore"):
        terms = _Terms(rates, exits, given)
        if (found := _converged(terms, _relative_error, aim, most)) is None:
            return None
    if not (terms.are_in_range and (least := float(found.values.min())) > 1e-100):
        return None
    error, growth = _relative_error(found), 1 + 3 * found.multiple / least
    bound = error + (terms.steps + 1) * rates._derived(_rounding) * growth
    if not bound <= goal:
        return None
    report("series", rates, "after %d steps every entry is proven to %.1e", terms.steps, bound)
    return _Proven(found.values, bound, error + 1e-15 * growth)


def _relative_error(total: _Sum) -> float:
    return float((total.doubts / (total.values - total.doubts)).max())


def _spread(terms: _Terms) -> bool:
    """Step until the walk can leave from every state, for as long as their share grows fast."""
    odds, n = inf, len(terms.leaving)
    while 0 < (able := int(np.count_nonzero(terms.leaving))) < n:
        earlier, odds = odds, n / able - 1
        if odds > earlier / 3:
            return False
        terms.step(2)
    return able == n


def _converged(terms: _Terms, judge: Callable[[_Sum], float], aim: float, most: int) -> _Sum | None:
    """Step until the error is small, or until its pace shows that to be far off."""
    if not _spread(terms):
        return None
    earlier, count = inf, 3
    while terms.steps < most:
        terms.step(count)
        if (error := judge(found := terms.summed())) <= aim:
            return found
        if not error < earlier:
            return None
        if earlier < inf:
            needed = count * log(error / aim) / log(earlier / error)
            if terms.steps + needed > most:
                return None
            count = max(min(ceil(needed), terms.steps), 2)
        earlier = error
    return None

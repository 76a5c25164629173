"""Transient problems as balances, so that the balance's iterations serve them too.

x M = c is the balance of a chain in which exits lead to a further state that feeds c back in. And
M h = b is x M' = w b on the reversal M' of M by a positive w with w M >= 0, for which x = w h.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from markovcore._algorithms.classes import reached
from markovcore._algorithms.solver import closed, power
from markovcore._algorithms.solver.elimination import SMALL
from markovcore._algorithms.solver.reversible import detailed_balance
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats

# Powers of two that a weight may span, and leave room in float64 for the answer times it.
_NARROW = 700


class _Reversal(NamedTuple):
    rates: Sparse
    exits: Floats
    weights: Scaled


class Fed:
    """Solves with M from one side, by power iteration or else by `aggregating`."""

    def __init__(self, rates: Sparse, exits: Floats, left: bool, aggregating: bool) -> None:
        self._rates, self._exits, self._left, self._aggregating = rates, exits, left, aggregating

    def solve(self, given: Floats) -> Scaled | None:
        """The solution, if two runs agree on it."""
        if self._left:
            return self._fed(self._rates, self._exits, Scaled(given), None)
        if self._reversal is None:
            return None
        rates, exits, weights = self._reversal
        found = self._fed(rates, exits, weights.times(given), weights)
        return found and found.over(weights)

    @cached_property
    def _reversal(self) -> _Reversal | None:
        rates, ones = self._rates, Scaled(np.ones(self._rates.n))
        weights = detailed_balance(rates)
        if weights is not None and np.ptp(weights.span()) < _NARROW:
            return _Reversal(rates, self._exits, weights)
        # Visits from every start span no more than the hitting times do, unlike a potential.
        weights = self._fed(rates, self._exits, ones, None)
        if weights is None or (exits := ones.over(weights).floats()).min() < 1e-300:
            return None
        # However small a reversed rate is, it may come from a state with far more mass.
        back = weights.reverse(rates)
        return _Reversal(back, exits, weights) if back.data.min(initial=1) > 1e-300 else None

    def _fed(
        self, rates: Sparse, exits: Floats, feed: Scaled, guess: Scaled | None
    ) -> Scaled | None:
        """x with x M = feed, by iteration."""
        n = rates.n
        fed = feed.values > 0
        states = np.flatnonzero(fed if fed.all() else reached(rates, fed))
        if len(states) < n:
            rates, exits, feed = rates.among(states)[0], exits[states], feed.take(states)
        low, high = feed.span()
        shift = (low + high) // 2
        if high - shift > 900:
            return None
        inflow = feed.floats(shift)
        circuit = _with_source(rates, exits, inflow)
        if circuit.n <= SMALL:
            found: Scaled | None = closed.balance(circuit)
        elif not self._aggregating:
            found = power.balance(circuit)
        else:
            if guess is not None:
                start = guess.take(states).centred()
                source = float((start * exits).sum()) / float(inflow.sum())
                guess = Scaled(np.append(start, min(max(source, 1e-290), 1e290)))
            found = closed.aggregated(circuit, guess)
        if found is None:
            return None
        visits = found.take(slice(-1)).over(found.take(slice(-1, None)))
        return visits.shifted(shift).placed(states, n)


def _with_source(rates: Sparse, exits: Floats, feed: Floats) -> Sparse:
    """The rates with one more state, to which the exits lead and from which `feed` comes."""
    leaving, fed = np.flatnonzero(exits), np.flatnonzero(feed)
    slots = np.append(rates.indptr[leaving + 1], np.full(len(fed), rates.size))
    indptr = rates.indptr + np.append(0, np.cumsum(exits > 0))
    return Sparse(
        np.append(indptr, indptr[-1] + len(fed)),
        np.insert(rates.indices, slots, np.append(np.full(len(leaving), rates.n), fed)),
        np.insert(rates.data, slots, np.append(exits[leaving], feed[fed])),
    )

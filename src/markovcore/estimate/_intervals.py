"""Confidence intervals for the transitions of a fitted chain."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from markovcore._algorithms.tails import least_chance
from markovcore._core.labels import brief
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._core.tables import Matrix
from markovcore.errors import InputError
from markovcore.estimate._estimator import possible
from markovcore.estimate._tally import Tally


class Intervals[S: Hashable](NamedTuple):
    """The ends of a confidence interval for each transition."""

    lower: Matrix[S, S]
    upper: Matrix[S, S]


def intervals[S: Hashable](
    tally: Tally, matrix: Sparse, states: States[S], risk: float
) -> Intervals[S]:
    """Intervals round the fitted `matrix`, which miss on each side with at most this chance."""
    pattern, n = Sparse.sum([tally.matrix, matrix]), matrix.n
    rows, totals = pattern.sources(), tally.matrix.survey().sums
    if not totals.max() <= 1e300:
        raise InputError(
            f"the counts from {brief(states[totals.argmax()])} add up to over 1e300, so "
            "they are no numbers of observations. Give the counts themselves, not weights."
        )
    # All the unseen transitions from a state have the same interval, which is found once.
    counts, lag = tally.matrix, tally.scheme.lag
    seen, trials = np.append(counts.data, np.zeros(n)), np.append(counts.per_entry(totals), totals)
    with np.errstate(over="ignore"):
        low = 1 / (1 + np.exp(-least_chance(seen // lag, np.ceil(trials / lag), risk)))
        high = 1 / (1 + np.exp(least_chance((trials - seen) // lag, np.ceil(trials / lag), risk)))
    slots, unseen = pattern.slots(counts.sources(), counts.indices), high[counts.size :]
    lower, upper = np.zeros(pattern.size), pattern.per_entry(unseen)
    lower[slots], upper[slots] = low[: counts.size], high[: counts.size]
    fitted = matrix.at(rows, pattern.indices)
    lower, upper = np.minimum(lower, fitted), np.maximum(upper, fitted)
    certain = np.isin(rows, tally.ended())
    lower[certain] = upper[certain] = fitted[certain]
    unseen[tally.ended()] = 0
    lowers = Matrix(pattern.with_data(lower), states, states)
    if tally.scheme.order == 1:
        return Intervals(lowers, Matrix(pattern.with_data(upper), states, states, unseen))
    # Only windows that overlap can follow one another.
    cells = Sparse.sum([possible(tally), pattern])
    uppers = cells.per_entry(unseen)
    uppers[cells.slots(rows, pattern.indices)] = upper
    return Intervals(lowers, Matrix(cells.with_data(uppers), states, states))

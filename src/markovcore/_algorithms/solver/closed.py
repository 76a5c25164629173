"""The choice of method for x M = 0. Each is tried within a budget, and the cheap ones first."""

from __future__ import annotations

import numpy as np

from markovcore._algorithms.solver import costs, elimination, multilevel, power
from markovcore._algorithms.solver.bounded import Bounded
from markovcore._algorithms.solver.elimination import SMALL
from markovcore._algorithms.solver.evidence import report, unsolved
from markovcore._algorithms.solver.reversible import detailed_balance
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import sums_at

# States with at most this many neighbours are eliminated first: aggregation is slow on paths.
_CHEAP_DEGREE = 3


def balance(rates: Sparse) -> Scaled:
    """x with x M = 0, for irreducible rates. Their diagonal is ignored."""
    if rates.n <= SMALL:
        return elimination.reported_balance(rates, elimination.dense_layout(rates))
    if (found := detailed_balance(rates)) is not None:
        report("detailed balance", rates, "the flows along every edge agree both ways")
        return found
    if (steps := costs.rival_steps(rates)) and (found := power.balance_of_full(rates, steps)):
        return found
    filling = costs.fills_in(rates)
    if filling and (found := _iterated(rates)):
        return found
    if arranged := elimination.layout(rates, costs.usual_budget(rates)):
        return elimination.reported_balance(rates, arranged)
    if not filling and (found := _iterated(rates)):
        return found
    if found := aggregated(rates, None):
        return found
    if arranged := elimination.layout(rates, costs.last_budget()):
        return elimination.reported_balance(rates, arranged)
    raise unsolved(rates)


def _iterated(rates: Sparse) -> Scaled | None:
    """The balance by power iteration, or else as the visits between those to a busy state."""
    rates = rates.off_diagonal()
    if found := power.balance(rates):
        return found
    ground = int(sums_at(rates.indices, rates.data).argmax())
    others = np.delete(np.arange(rates.n), ground)
    feed = rates.at(np.full(len(others), ground), others)
    proven = Bounded(*rates.among(others), left=True).solve(feed)
    return proven and Scaled(np.insert(proven[0], ground, 1))


def balance_apart(rates: Sparse, classes: int) -> Scaled | None:
    """The balances of many small closed classes at once, or None if they fill in too much."""
    arranged = elimination.layout(rates, costs.usual_budget(rates))
    return None if arranged is None else elimination.reported_balance(rates, arranged, classes)


def aggregated(rates: Sparse, guess: Scaled | None) -> Scaled | None:
    """Eliminate the cheap states, and balance the core that is left by iteration."""
    arranged = elimination.layout(rates, costs.usual_budget(rates), _CHEAP_DEGREE)
    if arranged is None or not 0 < (cheap := int(arranged.plan[1][-1])) < rates.n - 1:
        return multilevel.balance(rates.off_diagonal(), guess)
    order = arranged.plan[0]
    factors = elimination.factors_of(arranged, np.zeros(rates.n))
    assert factors.pivots is not None
    core = np.sort(order[cheap:]).astype(np.int64)
    own = rates.sources(), rates.indices, rates.data
    joined = Sparse.joined(rates.n, [own, factors.leftovers()]).among(core)[0]
    # The cheap states may have been all that slowed the chain.
    found = power.balance(joined) or multilevel.balance(joined, guess and guess.take(core))
    if found is None:
        return None
    given = np.zeros(rates.n)
    given[core] = found.values
    values, _ = factors.solve(given, True)
    if factors.roots.any() or not (values > 0).all() or not np.isfinite(values).all():
        return None
    return Scaled(values)

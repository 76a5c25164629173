"""The choice of method for x M = 0. Each is tried within a budget, and the cheap ones first."""

from functools import partial

import numpy as np

from markovcore._algorithms.solver import costs, elimination, grounds, multilevel, power
from markovcore._algorithms.solver.bounded import Bounded
from markovcore._algorithms.solver.cascade import Cascade, is_all_tiny
from markovcore._algorithms.solver.elimination import SMALL
from markovcore._algorithms.solver.evidence import report, unsolved
from markovcore._algorithms.solver.laps import phases
from markovcore._algorithms.solver.necks import is_largely_neck, without_necks
from markovcore._algorithms.solver.reversible import detailed_balance
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._algorithms.solver.thinned import thinned
from markovcore._core.sparse import Sparse


def balance(rates: Sparse, is_core: bool = False) -> Scaled:
    """x with x M = 0, for irreducible rates. Their diagonal is ignored.

    A problem that `is_core` has just been thinned.
    """
    if rates.n <= SMALL:
        return elimination.reported_balance(rates, elimination.dense_layout(rates))
    if found := _reversible(rates):
        return found
    if (steps := costs.rival_steps(rates)) and (found := power.balance_of_full(rates, steps)):
        return found
    is_thin = not is_core and costs.is_worth_thinning(rates)
    if is_thin and (thin := thinned(rates, np.zeros(rates.n))):
        return thin.extended(balance(thin.rates, is_core=True))
    if costs.is_crowded(rates) or not costs.fills_in(rates):
        methods = _eliminated, _by_reset, _iterated, _without_necks
    elif is_largely_neck(rates):
        methods = _without_necks, _iterated, _by_reset, _eliminated
    elif costs.runs_forward(rates):
        methods = _by_reset, _iterated, _without_necks, _eliminated
    else:
        methods = _iterated, _by_reset, _without_necks, _eliminated
    last = partial(aggregated, guess=None, is_core=is_core)
    for method in (power.balance_by_laps, *methods, last):
        if found := method(rates):
            return found
    if arranged := costs.last_layout(rates):
        return elimination.reported_balance(rates, arranged)
    raise unsolved(rates)


def _reversible(rates: Sparse) -> Scaled | None:
    if found := detailed_balance(rates):
        report("detailed balance", rates, "the flows along every edge agree both ways")
    return found


def _eliminated(rates: Sparse) -> Scaled | None:
    arranged = costs.usual_layout(rates)
    return arranged and elimination.reported_balance(rates, arranged)


def _without_necks(rates: Sparse) -> Scaled | None:
    rest = without_necks(rates, np.zeros(rates.n))
    return rest and rest.extended(balance(rest.rates))


def _iterated(rates: Sparse) -> Scaled | None:
    """The balance by power iteration, or else as the visits between those to a busy state."""
    has_laps, rates = rates._derived(phases), rates.off_diagonal()
    if has_laps:
        return _between_visits(rates) or power.balance(rates)
    return power.balance(rates) or _between_visits(rates)


def _between_visits(rates: Sparse) -> Scaled | None:
    ground, _, feed, inner, exits = grounds.split_at(rates, grounds.busiest(rates))
    proven = Bounded(inner, exits, left=True).solve(feed)
    return proven and Scaled(np.insert(proven[0], ground, 1))


def _by_reset(rates: Sparse) -> Scaled | None:
    """The visits between those to one state, in one pass, if every long cycle leads there."""
    if rates.is_full:
        return None
    ground, _, feed, inner, exits = grounds.split_at(rates, grounds.most_linked(rates))
    if not is_all_tiny(inner):
        return None
    values, powers = Cascade(inner, exits, left=True).solve(feed)[0].split()
    return Scaled(np.insert(values, ground, 1), np.insert(powers, ground, 0))


def balance_apart(rates: Sparse, classes: int) -> Scaled | None:
    """The balances of many small closed classes at once, or None if they fill in too much."""
    if rates.n > SMALL and (found := _reversible(rates)):
        return found
    arranged = costs.usual_layout(rates)
    return None if arranged is None else elimination.reported_balance(rates, arranged, classes)


def aggregated(rates: Sparse, guess: Scaled | None, is_core: bool = False) -> Scaled | None:
    """Eliminate the cheap states, and balance the core that is left by iteration."""
    if is_core or (thin := thinned(rates, np.zeros(rates.n))) is None:
        return multilevel.balance(rates.off_diagonal(), guess)
    if (core := thin.rates).n <= SMALL:
        return thin.extended(balance(core))
    # The cheap states may have been all that slowed the chain.
    found = power.balance(core) or multilevel.balance(core, guess and guess.take(thin.core))
    return found and thin.extended(found)

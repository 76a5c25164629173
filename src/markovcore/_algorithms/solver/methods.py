"""The choice of method. Each is tried within a budget, and the cheap ones come first."""

from __future__ import annotations

from enum import IntEnum, auto
from functools import cached_property

import numpy as np

from markovcore._algorithms.classes import ball_exceeds, reached
from markovcore._algorithms.solver import elimination, multilevel, power, series
from markovcore._algorithms.solver.bounded import Bounded
from markovcore._algorithms.solver.elimination import SMALL, Budget, Elimination, Layout
from markovcore._algorithms.solver.evidence import AGREEMENT, report
from markovcore._algorithms.solver.reversible import detailed_balance
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._core.limits import physical_memory
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, sums_at
from markovcore.errors import ConvergenceError

# States with at most this many neighbours are eliminated first: aggregation is slow on paths.
_CHEAP_DEGREE = 3
# Powers of two that a weight may span, and leave room in float64 for the answer times it.
_NARROW = 700


def _usual_budget(rates: Sparse) -> Budget:
    """Seconds of elimination, or what aggregation would cost on this many entries."""
    return Budget(max(3e10, 5e3 * rates.size), min(max(2**27, 16 * rates.size), _most_cells()), 14)


def _last_budget() -> Budget:
    """Minutes of elimination."""
    return Budget(2e12, _most_cells(), 2000)


def _most_cells() -> int:
    return min(2**30, physical_memory() // 40)


def _fills_in(rates: Sparse) -> bool:
    """Whether elimination looks dearer than iteration.

    It is cheap on a line or a plane, so the test is whether a ball grows faster than a disc.
    """
    n = rates.n
    if n <= SMALL or n**3 <= 3000 * rates.size:
        return False
    enough = min(4000, n // 2)
    return any(
        ball_exceeds(rates, centre, int(1.3 * enough ** (1 / 3)), enough)
        for centre in (n // 2, int(rates.lengths().argmax()))
    )


def _report_elimination(rates: Sparse, arranged: Layout) -> None:
    report("elimination", rates, "%d fronts, without subtraction", len(arranged.plan[4]))


def _eliminated(rates: Sparse, arranged: Layout, classes: int = 1) -> Scaled:
    _report_elimination(rates, arranged)
    return elimination.balance(arranged, classes)


def _unsolved(rates: Sparse) -> ConvergenceError:
    return ConvergenceError(
        f"no answer can be vouched for on these {rates.n:,} states: iteration does not reach the "
        "same one from different starts, and elimination would take too much time or memory. "
        "Lump the chain into fewer states, or estimate by simulation."
    )


def _off_diagonal(rates: Sparse) -> Sparse:
    return rates.among(np.arange(rates.n))[0]


def balance(rates: Sparse) -> Scaled:
    """x with x M = 0, for irreducible rates. Their diagonal is ignored."""
    if rates.n <= SMALL:
        return _eliminated(rates, elimination.dense_layout(rates))
    if (found := detailed_balance(rates)) is not None:
        report("detailed balance", rates, "the flows along every edge agree both ways")
        return found
    fills_in = _fills_in(rates)
    if fills_in and (found := _iterated(rates)):
        return found
    if arranged := elimination.layout(rates, _usual_budget(rates)):
        return _eliminated(rates, arranged)
    if not fills_in and (found := _iterated(rates)):
        return found
    if found := _aggregated(rates, None):
        return found
    if arranged := elimination.layout(rates, _last_budget()):
        return _eliminated(rates, arranged)
    raise _unsolved(rates)


def _iterated(rates: Sparse) -> Scaled | None:
    """The balance by power iteration, or else as the visits between those to a busy state."""
    if found := power.balance(_off_diagonal(rates)):
        return found
    ground = int(sums_at(rates.indices, rates.data * (rates.indices != rates.sources())).argmax())
    others = np.delete(np.arange(rates.n), ground)
    proven = Bounded(*rates.among(others), left=True).solve(rates.row(ground)[others])
    return proven and Scaled(np.insert(proven[0], ground, 1))


def balance_apart(rates: Sparse, classes: int) -> Scaled | None:
    """The balances of many small closed classes at once, or None if they fill in too much."""
    arranged = elimination.layout(rates, _usual_budget(rates))
    return None if arranged is None else _eliminated(rates, arranged, classes)


def _aggregated(rates: Sparse, guess: Scaled | None) -> Scaled | None:
    """Eliminate the cheap states, and balance the core that is left by aggregation."""
    arranged = elimination.layout(rates, _usual_budget(rates), _CHEAP_DEGREE)
    if arranged is None or not 0 < (cheap := int(arranged.plan[1][-1])) < rates.n - 1:
        return multilevel.balance(_off_diagonal(rates), guess)
    order = arranged.plan[0]
    factors = elimination.factors_of(arranged, np.zeros(rates.n))
    assert factors.pivots is not None
    core = np.sort(order[cheap:]).astype(np.int64)
    rows, columns, added = factors.leftovers()
    rows, columns = np.append(rates.sources(), rows), np.append(rates.indices, columns)
    joined = Sparse.from_entries(rates.n, rows, columns, np.append(rates.data, added))
    found = multilevel.balance(joined.among(core)[0].tidied(), guess and guess.take(core))
    if found is None:
        return None
    given = np.zeros(rates.n)
    given[core] = found.values
    values, _ = factors.solve(given, True)
    if factors.roots.any() or not (values > 0).all() or not np.isfinite(values).all():
        return None
    return Scaled(values)


class _Stage(IntEnum):
    """The methods for a transient problem."""

    SERIES = auto()
    BOUNDED = auto()
    POWER = auto()
    ELIMINATION = auto()
    AGGREGATION = auto()
    COSTLY_ELIMINATION = auto()


def _stages(rates: Sparse, exits: Floats, left: bool) -> list[_Stage]:
    """The methods in the order in which they are tried."""
    first = (
        [_Stage.POWER, _Stage.BOUNDED] if left else [_Stage.SERIES, _Stage.BOUNDED, _Stage.POWER]
    )
    last = [_Stage.AGGREGATION, _Stage.COSTLY_ELIMINATION]
    if _fills_in(rates) or _leaks_fast(rates, exits):
        return [*first, _Stage.ELIMINATION, *last]
    return [_Stage.ELIMINATION, *first, *last]


def _leaks_fast(rates: Sparse, exits: Floats) -> bool:
    """Whether a large problem that is wider than a line is left within some tens of jumps."""
    if rates.n < 5000 or not 3 * rates.n < rates.size < rates.n**2 // 8 or exits.mean() < 1e-3:
        return False
    return bool(np.mean(exits / rates.times(np.ones(rates.n), base=exits)) > 0.05)


class Transient:
    """Solves with M, from the right or the `left`, on states that can all reach an exit.

    If neither a proven iteration nor elimination serves, x M = c is the balance of a chain in which
    exits lead to a further state that feeds c back in. And M h = b is x M' = w b on the reversal M'
    of M by a positive w with w M >= 0, for which x = w h. So the balance's iterations serve too.

    `accuracy` is the usual relative error of an entry of the solutions so far.
    """

    def __init__(self, rates: Sparse, exits: Floats, left: bool = False) -> None:
        self._rates, self._exits, self._from_left = rates, exits, left
        self._direct: Elimination | None = None
        self._reversal: tuple[Sparse, Floats, Scaled] | None = None
        self._stages = _stages(rates, exits, left)
        self.accuracy = 1e-15 * (4 + rates.n**0.25)

    def solve(self, given: Floats) -> Floats:
        """h with M h = given, or x with x M = given; infinite past float64's range."""
        return self.scaled(Scaled(given)).floats()

    def parts(self, given: Floats) -> tuple[Scaled, Scaled]:
        """The solutions from the right for the positive and the negative part of `given`."""
        gains, losses = np.maximum(given, 0), np.maximum(-given, 0)
        return self.scaled(Scaled(gains)), self.scaled(Scaled(losses))

    def scaled(self, given: Scaled) -> Scaled:
        """`solve` for numbers of any size."""
        top = np.maximum.reduce(given.values)
        if top == 0:
            return Scaled(np.zeros(len(given.values)))
        if given.powers is None and 1e-20 < top < 1e20:
            return self._solve(given.values)
        # The largest entries are solved for at a scale of 1, and those too small beside them apart.
        shift = given.span()[1]
        small = given.split()[1] < shift - 1000
        found = self._solve(np.where(small, 0, given.floats(shift))).shifted(shift)
        if not given.values[small].any():
            return found
        return found.plus(self.scaled(given._replace(values=given.values * small)))

    def signed(self, given: Floats, bound: float) -> tuple[Floats, float] | None:
        """One solve in place of `parts`, where it can be proven, and its largest error.

        That is at most `bound` times the largest entry.
        """
        if self._stages[0] > _Stage.BOUNDED:
            return None
        if (proven := self._bounded.signed(given, bound)) is None:
            return None
        return proven[0], proven[1] * float(abs(proven[0]).max())

    def solve_columns(self, given: Floats) -> Floats:
        """`solve` from the right for each column. For many, elimination is tried first."""
        out, left = np.empty(given.shape), list(range(given.shape[1]))
        if self._direct is None and (len(left) > 8 or self._stages[0] is _Stage.ELIMINATION):
            self._stages = [stage for stage in self._stages if stage is not _Stage.ELIMINATION]
            self._eliminate(_usual_budget(self._rates))
        if self._direct is not None and len(left) > 2:
            out, left = self._direct.solve_columns(given)
        for k in left:
            out[:, k] = self.solve(given[:, k].copy())
        return out

    @cached_property
    def _bounded(self) -> Bounded:
        return Bounded(self._rates, self._exits, self._from_left)

    def _solve(self, given: Floats) -> Scaled:
        while self._direct is None:
            if not self._stages:
                raise _unsolved(self._rates)
            match self._stages[0]:
                case _Stage.SERIES:
                    if proven := series.solve(self._rates, self._exits, given):
                        self.accuracy = max(self.accuracy, proven[1])
                        return Scaled(proven[0])
                case _Stage.BOUNDED:
                    if proven := self._bounded.solve(given):
                        self.accuracy = max(self.accuracy, proven[1])
                        return Scaled(proven[0])
                    del self._bounded
                case _Stage.POWER | _Stage.AGGREGATION:
                    if found := self._left(given) if self._from_left else self._right(given):
                        self.accuracy = max(self.accuracy, AGREEMENT)
                        return found
                case _Stage.ELIMINATION:
                    self._eliminate(_usual_budget(self._rates))
                case _Stage.COSTLY_ELIMINATION:
                    self._eliminate(_last_budget())
            if self._direct is None:
                self._stages.pop(0)
        return self._direct.solve(given, self._from_left)

    def _eliminate(self, budget: Budget) -> None:
        if arranged := elimination.layout(self._rates, budget):
            _report_elimination(self._rates, arranged)
            self._direct = Elimination(self._rates, self._exits, arranged)

    def _left(self, given: Floats) -> Scaled | None:
        return self._fed(self._rates, self._exits, Scaled(given), None)

    def _right(self, given: Floats) -> Scaled | None:
        if self._reversal is None:
            weights = detailed_balance(self._rates)
            # Visits from every start span no more than the hitting times do, unlike a potential.
            if weights is not None and np.ptp(weights.span()) < _NARROW:
                self._reversal = self._rates, self._exits, weights
            elif (weights := self._left(np.ones(self._rates.n))) is not None:
                exits = Scaled(np.ones(len(given))).over(weights).floats()
                self._reversal = weights.reverse(self._rates), exits, weights
            else:
                return None
        rates, exits, weights = self._reversal
        found = self._fed(rates, exits, weights.times(given), weights)
        return found and found.over(weights)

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
        closed = _with_source(rates, exits, inflow)
        if closed.n <= SMALL:
            found: Scaled | None = _eliminated(closed, elimination.dense_layout(closed))
        elif self._stages[0] is _Stage.POWER:
            found = power.balance(closed)
        else:
            if guess is not None:
                start = guess.take(states).floats(sum(guess.span()) // 2)
                source = float((start * exits).sum()) / float(inflow.sum())
                guess = Scaled(np.append(start, min(max(source, 1e-290), 1e290)))
            found = _aggregated(closed, guess)
        if found is None:
            return None
        return (
            found.take(slice(-1)).over(found.take(slice(-1, None))).shifted(shift).placed(states, n)
        )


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

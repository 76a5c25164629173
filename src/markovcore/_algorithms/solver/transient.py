"""The choice of method for M h = b and x M = c. Cheap ones come first, and each has a budget."""

from collections.abc import Callable
from enum import Flag, auto
from functools import partial

import numpy as np

from markovcore._algorithms.solver import costs, dying, elimination, grounds, series
from markovcore._algorithms.solver.bounded import Bounded
from markovcore._algorithms.solver.cascade import Cascade, is_all_tiny, is_worth_splitting
from markovcore._algorithms.solver.elimination import SMALL, Elimination, Layout
from markovcore._algorithms.solver.evidence import AGREEMENT, BOUND, unsolved
from markovcore._algorithms.solver.fed import Fed
from markovcore._algorithms.solver.laps import phases
from markovcore._algorithms.solver.necks import Necks, is_largely_neck, without_necks
from markovcore._algorithms.solver.renewal import Renewal
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._algorithms.solver.thinned import Thinned, thinned
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats
from markovcore.errors import ConvergenceError

# A solution and its relative error, or None from a method that gives up.
_Outcome = tuple[Scaled, float] | None


class _Stage(Flag):
    THINNING = auto()
    SERIES = auto()
    FULL_SERIES = auto()
    CASCADE = auto()
    RESET = auto()
    EARLY_NECKS = auto()
    BOUNDED = auto()
    DYING = auto()
    POWER = auto()
    NECKS = auto()
    ELIMINATION = auto()
    QUICK_RENEWAL = auto()
    AGGREGATION = auto()
    COSTLY_ELIMINATION = auto()
    RENEWAL = auto()


_NOTHING = _Stage(0)
_LAST = _Stage.QUICK_RENEWAL, _Stage.AGGREGATION, _Stage.COSTLY_ELIMINATION, _Stage.RENEWAL
# Under renewal, thinning would leave a core with the same extreme rates that called for it.
_NOT_UNDER_RENEWAL = _Stage.THINNING | _Stage.QUICK_RENEWAL | _Stage.RENEWAL
_SLOW_TO_FAIL = _Stage.POWER | _Stage.ELIMINATION | _Stage.AGGREGATION | _Stage.COSTLY_ELIMINATION


def _stages(rates: Sparse, exits: Floats, left: bool, skipped: _Stage) -> list[_Stage]:
    """The methods in the order in which they are tried."""
    if rates.n <= SMALL:
        return [_Stage.ELIMINATION]
    # From the left, the proof needs a transpose and a second solve, which cost more than two runs.
    iterations = [_Stage.POWER, _Stage.BOUNDED] if left else [_Stage.BOUNDED, _Stage.POWER]
    if rates.is_full:
        stages = [_Stage.FULL_SERIES] * (not left and costs.rival_steps(rates) > 0)
        stages += [_Stage.ELIMINATION, *iterations]
    else:
        leaky = (leak := costs.leak(rates, exits)) > 0.05
        thin = not (leaky or _Stage.THINNING in skipped) and costs.is_worth_thinning(rates)
        stages = [_Stage.THINNING] * thin
        fills = costs.fills_in(rates)
        stages += [_Stage.SERIES] * (not left and (leaky or (fills and costs.may_mix_fast(rates))))
        stages += [_Stage.CASCADE]
        is_lattice = leaky and not costs.is_small_world(rates)
        if is_lattice or (leaky and not left):
            # A walk that is soon lost does not feel how long a neck is.
            stages += [_Stage.BOUNDED, *[_Stage.DYING] * (is_lattice and (fills or leak > 0.1))]
            iterations = [_Stage.POWER]
        elif left and fills and rates._derived(phases):
            iterations.reverse()
        if fills and not costs.is_crowded(rates):
            iterations.insert(0 if costs.runs_forward(rates) else 1, _Stage.RESET)
            stages += [_Stage.EARLY_NECKS, *iterations, _Stage.NECKS, _Stage.ELIMINATION]
        else:
            stages += [_Stage.ELIMINATION, *iterations, _Stage.NECKS]
    return [stage for stage in (*stages, *_LAST) if stage not in skipped]


class Transient:
    """Solves with M, from the right or the `left`, on states that can all reach an exit.

    `goal` is the relative error that an iteration must prove. `accuracy` is the usual relative
    error of an entry of the solutions so far. The `skipped` methods are not tried. Entries under
    1e-290 may be lost unless such `faint` ones are needed, as they are if `given` can pass 1e20.
    """

    def __init__(
        self,
        rates: Sparse,
        exits: Floats,
        left: bool = False,
        goal: float = BOUND,
        skipped: _Stage = _NOTHING,
        faint: bool = True,
    ) -> None:
        self._rates, self._exits, self._left = rates, exits, left
        self._goal, self._skipped, self._faint = goal, skipped, faint
        self._stages = _stages(rates, exits, left, skipped)
        self._method: Callable[[Floats], _Outcome] | None = None
        self._direct: Elimination | None = None
        self._thinned: tuple[Thinned, Transient] | None = None
        self.accuracy = 1e-15 * (4 + rates.n**0.25)

    def sharper(self, goal: float) -> Transient | None:
        """A new solver, if this one's errors pass the `goal`. Runs that agree can show no more."""
        if self.accuracy <= goal or self.accuracy == AGREEMENT:
            return None
        return Transient(self._rates, self._exits, self._left, goal, self._skipped, self._faint)

    def solve(self, given: Floats) -> Floats:
        """h with M h = given, or x with x M = given; infinite past float64's range."""
        return self.scaled(Scaled(given)).floats()

    def parts(self, given: Floats, trace: float = 0) -> tuple[Scaled, Scaled]:
        """The solutions from the right for the positive and the negative part of `given`.

        A `trace` of both in each cancels in their difference, and spares following far tails.
        """
        gains, losses = np.maximum(given, 0), np.maximum(-given, 0)
        if trace and gains.any() and losses.any():
            gains, losses = (part + trace * abs(given) for part in (gains, losses))
        return self.scaled(Scaled(gains)), self.scaled(Scaled(losses))

    def difference(self, given: Floats) -> Floats:
        """The difference of the `parts`, for a caller that needs no accuracy entry by entry."""
        if self._direct and (found := self._direct.solve_roughly(given)) is not None:
            return found
        if self._thinned:
            thin, core = self._thinned
            if whole := thin.solve(given, False, lambda c: Scaled(core.difference(c.floats()))):
                return whole.floats()
        gains, losses = self.parts(given)
        return gains.floats() - losses.floats()

    def scaled(self, given: Scaled) -> Scaled:
        """`solve` for numbers of any size."""
        top = np.maximum.reduce(given.values)
        if top == 0:
            return Scaled(np.zeros(len(given.values)))
        if given.powers is None and 1e-20 < top < 1e20:
            return self._solve(given.values)
        found, rest = self._largest_band(given)
        if not rest.values.any():
            return found
        # Times its largest entry, this bounds all that the rest can add.
        reach = self._solve((rest.values > 0).astype(np.float64))
        while rest.values.any() and not found.dwarfs(reach.shifted(rest.span()[1])):
            more, rest = self._largest_band(rest)
            found = found.plus(more)
        return found

    def _largest_band(self, given: Scaled) -> tuple[Scaled, Scaled]:
        """The solution for the entries that float64 can hold beside the largest, and the others."""
        shift = given.span()[1]
        small = given.split()[1] < shift - 1000
        found = self._solve(np.where(small, 0, given.floats(shift))).shifted(shift)
        return found, given._replace(values=given.values * small)

    def signed(self, given: Floats, aim: float) -> tuple[Floats, float] | None:
        """One solve in place of `parts`, where it can be proven, and its largest error.

        The `aim` is relative to the largest entry. Only methods that are next in turn are tried.
        """
        if self._method or self._direct:
            return None
        if self._stages[0] in (_Stage.SERIES, _Stage.FULL_SERIES):
            if found := series.signed(self._rates, self._exits, given, aim):
                return found
            del self._stages[0]
        in_turn = self._stages[:3] == [_Stage.CASCADE, _Stage.EARLY_NECKS, _Stage.BOUNDED]
        if in_turn and not self._rates._derived(is_largely_neck):
            if proven := Bounded(self._rates, self._exits, False).signed(given, aim):
                return proven[0], proven[1] * float(abs(proven[0]).max())
            self._stages.remove(_Stage.BOUNDED)
        return None

    def solve_columns(self, given: Floats) -> Floats:
        """`solve` from the right for each column. For many, elimination is tried first."""
        rates, count = self._rates, given.shape[1]
        halving = costs.is_worth_halving(rates, count)
        if (
            halving
            and (found := elimination.columns_of_full(rates, self._exits, given)) is not None
        ):
            return found
        out, remaining = np.empty(given.shape), list(range(count))
        if (
            count > (1 if rates.is_full and rates.n <= 400 else 8)
            and _Stage.ELIMINATION in self._stages
        ):
            self._stages.remove(_Stage.ELIMINATION)
            self._eliminate(costs.usual_layout(rates))
        if self._direct is not None:
            out, remaining = self._direct.solve_columns(given)
        for k in remaining:
            out[:, k] = self.solve(given[:, k].copy())
        return out

    def _solve(self, given: Floats) -> Scaled:
        while self._direct is None:
            try:
                if self._method and (outcome := self._method(given)):
                    self.accuracy = max(self.accuracy, outcome[1])
                    return outcome[0]
            except ConvergenceError:
                # A core or a class has been through the other methods.
                self._stages = [stage for stage in self._stages if stage == _Stage.RENEWAL]
            if not self._stages:
                raise unsolved(self._rates)
            self._method = self._prepared(self._stages.pop(0))
        return self._direct.solve(given, self._left)

    def _prepared(self, stage: _Stage) -> Callable[[Floats], _Outcome] | None:
        """A stage's method, if it has one. Elimination, once it is done, serves for good."""
        problem = rates, exits, left = self._rates, self._exits, self._left
        match stage:
            case _Stage.THINNING if thin := thinned(rates, exits):
                core = self._part(_Stage.THINNING | _Stage.RENEWAL)(
                    thin.rates, thin.exits, left, self._goal
                )
                self._thinned = thin, core
                return partial(_through_core, thin, core, left)
            case _Stage.EARLY_NECKS if rates._derived(is_largely_neck):
                self._stages.remove(_Stage.NECKS)
                return self._prepared(_Stage.NECKS)
            case _Stage.NECKS if rest := without_necks(rates, exits):
                core = self._part(_Stage.RENEWAL)(rest.rates, rest.exits, left, self._goal)
                return partial(_through_core, rest, core, left)
            case _Stage.SERIES | _Stage.FULL_SERIES:
                solve = series.solve if stage == _Stage.SERIES else series.solve_full
                return partial(_proven, partial(solve, rates, exits, goal=self._goal))
            case _Stage.CASCADE if is_worth_splitting(rates):
                return Cascade(*problem, self._goal, self._part()).solve
            case _Stage.RESET:
                # Where every long cycle passes through one state, the others take one pass.
                split = grounds.split_at(rates, grounds.most_linked(rates))
                if is_all_tiny(split.inner):
                    part = self._part(_Stage.RESET | _Stage.SERIES | _Stage.THINNING)
                    return Renewal(*problem, self._goal, split, part).solve
            case _Stage.BOUNDED:
                return partial(_proven, partial(Bounded(*problem).solve, goal=self._goal))
            case _Stage.DYING:
                return partial(
                    _proven, partial(dying.solve, *problem, goal=self._goal, faint=self._faint)
                )
            case _Stage.POWER if self._goal >= AGREEMENT:
                return partial(_agreed, Fed(*problem, aggregating=False))
            case _Stage.AGGREGATION:
                return partial(_agreed, Fed(*problem, aggregating=True))
            case _Stage.QUICK_RENEWAL:
                split = grounds.split_at(rates, grounds.busiest_afar(rates, exits))
                part = self._part(_NOT_UNDER_RENEWAL | _SLOW_TO_FAIL)
                return Renewal(*problem, self._goal, split, part).solve
            case _Stage.RENEWAL:
                split = grounds.split_at(rates, grounds.busiest(rates))
                return Renewal(*problem, self._goal, split, self._part(_NOT_UNDER_RENEWAL)).solve
            case _Stage.ELIMINATION:
                self._eliminate(costs.usual_layout(rates))
            case _Stage.COSTLY_ELIMINATION:
                self._eliminate(costs.last_layout(rates))
        return None

    def _part(
        self, skipped: _Stage = _NOTHING
    ) -> Callable[[Sparse, Floats, bool, float], Transient]:
        """What makes a solver for part of this problem, with further methods `skipped`."""
        return partial(Transient, skipped=skipped | (self._skipped & ~_Stage.THINNING))

    def _eliminate(self, arranged: Layout | None) -> None:
        if arranged:
            self._direct = Elimination(self._rates, self._exits, arranged)


def _proven(solve: Callable[[Floats], tuple[Floats, float] | None], given: Floats) -> _Outcome:
    found = solve(given)
    return found and (Scaled(found[0]), found[1])


def _through_core(thin: Thinned | Necks, core: Transient, left: bool, given: Floats) -> _Outcome:
    found = thin.solve(given, left, core.scaled)
    return found and (found, core.accuracy)


def _agreed(method: Fed, given: Floats) -> _Outcome:
    found = method.solve(given)
    return found and (found, AGREEMENT)

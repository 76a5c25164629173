"""PageRank to a proven bound.

A step is G(x) = d x P + (1 - d) v, where dead ends of P lead to the restart v. G shrinks L1
distances by d. So if y is G(x) with a rounding error of at most r, the error of y is at most
d * error(x) + r, and at most (d |y - x| + r) / (1 - d). The second bound holds wherever x came
from, which leaves the search for x free to extrapolate.
"""

from math import log

import numpy as np

from markovcore._algorithms.anderson import Anderson
from markovcore._algorithms.classes import reached
from markovcore._algorithms.iteration import Iterate, Operator, tuned_round
from markovcore._algorithms.solver import costs
from markovcore._algorithms.solver.cascade import largest_class
from markovcore._algorithms.solver.elimination import SMALL
from markovcore._algorithms.solver.transient import Transient
from markovcore._core.progress import Advance, progress
from markovcore._core.sparse import Sparse
from markovcore._core.stretches import Survey
from markovcore._kernels.arrays import Floats
from markovcore.errors import ConvergenceError

# r: in an exact step each term meets at most 8 roundings of 2^-53, those of P and v included.
_STEP_ROUNDING = 8.5 * 2.0**-53
# Steps between extrapolations, whose cost is that of about one.
_ROUND = 3
_PLAIN, _HELD = (0.0,) * _ROUND, (0.25,) * _ROUND
_DEPTH = 6
# Rounds without a new least change, after which extrapolation is given up.
_PATIENCE = 10
# Past this damping, the steps after which the solver takes over on a line, a plane, or anything.
_HIGH_DAMPING, _LINE_STEPS, _PLANE_STEPS, _MANY_STEPS = 0.94, 14, 40, 1000
# Steps on a full array that cost what the general method does.
_BLAS_STEPS = 60
# Minutes of work, counted in stored links, and the fixed part of a step.
_MOST_WORK, _STEP_WORK = 3e11, 50_000


def pagerank(matrix: Sparse, survey: Survey, restart: Floats, damping: float, tol: float) -> Floats:
    """The PageRank of checked weights, which need not be tidy, within `tol` in L1."""
    floor = _STEP_ROUNDING / (1 - damping)
    if tol <= 1.05 * floor:
        raise ConvergenceError(
            f"at damping {damping}, rounding alone may cause an L1 error of {1.05 * floor:.2g}, "
            f"so tol={tol:g} cannot be proven. Raise tol or lower the damping."
        )
    restart = restart / _exact_sum(restart)
    with progress("PageRank steps", None, matrix.size / (1 - damping)) as advance:
        if matrix.n <= SMALL or matrix.is_full:
            found = _by_the_blas(matrix, survey.sums, restart, damping, tol, advance)
            if found is not None:
                return found
        surfer = _Surfer(matrix, survey, restart, damping, advance)
        for exact in False, True:
            surfer.search(0.9 * (tol - floor) * (1 - damping), exact)
            if (bound := damping * surfer.step(True) / (1 - damping) + floor) <= tol:
                break
        taken = 0
        while bound > tol:
            # Where rounding keeps the change from falling, a step only scales bound - floor.
            if (taken := taken + 1) == _MANY_STEPS:
                surfer.require_time(log((bound - floor) / (tol - floor)) / (1 - damping))
            change = surfer.step(True)
            bound = min(damping * bound + _STEP_ROUNDING, damping * change / (1 - damping) + floor)
    return surfer.iterate.mass.copy()


def _by_the_blas(
    matrix: Sparse, sums: Floats, restart: Floats, damping: float, tol: float, advance: Advance
) -> Floats | None:
    """The same by plain steps on an array, if a few suffice. A small one is first solved roughly.

    Each term may meet 2 n more roundings in those, and two for each repeated link.
    """
    links = matrix.tidied()
    terms = matrix.n + matrix.size - links.size
    goal = 0.99 * tol * (1 - damping) - _STEP_ROUNDING - terms * 2.0**-52
    array, dead, mass, change = links.dense_view(), sums == 0, restart, np.inf
    shares = damping / np.where(dead, np.inf, sums)
    if goal > 0 and matrix.n <= SMALL:
        mass = abs(np.linalg.solve(np.eye(matrix.n) - array.T * shares, restart))
        mass /= mass.sum()
    for left in reversed(range(_BLAS_STEPS if goal > 0 else 0)):
        advance(1)
        lift = (1 - damping) + damping * mass[dead].sum()
        before, mass = mass, (mass * shares) @ array + lift * restart
        earlier, change = change, damping * float(abs(mass - before).sum())
        if change <= goal:
            return np.asarray(mass)
        if change * min(change / earlier, 1) ** left > goal:
            break
    return None


def _exact_sum(terms: Floats) -> float:
    """The sum of positive terms that total about 1 at most, rounded once."""
    coarse = terms + 2.0
    coarse -= 2.0
    return float(coarse.sum() + np.subtract(terms, coarse, out=coarse).sum())


def _is_cheap(links: Sparse, taken: int) -> bool:
    """Whether the solver looks no dearer than the steps taken so far."""
    if taken == _LINE_STEPS:
        return not costs.fills_in(links) and costs.has_thin_parts(links)
    if taken == _MANY_STEPS or not costs.fills_in(links):
        return True
    return costs.has_thin_parts(links) or largest_class(links) <= SMALL


def _visits(links: Sparse, sums: Floats, restart: Floats, damping: float) -> Floats | None:
    """The mean visits between restarts on tidy links, which are in proportion to PageRank."""
    rates = links.divided(np.where(sums > 0, sums, 1) / damping).without_zeros().off_diagonal()
    if not restart.all():
        # Only the L1 error counts, so a trace of restarts everywhere may keep far tails in range.
        restart = restart + reached(rates, restart > 0) * (1e-16 / rates.n)
    try:
        return Transient(rates, np.where(sums > 0, 1 - damping, 1), left=True).solve(restart)
    except ConvergenceError:
        return None


class _Surfer:
    def __init__(
        self, matrix: Sparse, survey: Survey, restart: Floats, damping: float, advance: Advance
    ) -> None:
        self._advance = advance
        alive = survey.sums > 0
        share = alive / np.where(alive, matrix.lengths() if survey.level else survey.sums, 1)
        operator = Operator(matrix, share, survey.level)
        self._dead_ends = np.flatnonzero(~alive)
        self._restart = restart
        self._links, self._sums, self._taken = matrix, survey.sums, 0
        self._damping = damping
        self._most_steps = int(_MOST_WORK / (operator.work + _STEP_WORK))
        self.iterate = Iterate(operator, self._restart)
        self._live = 1 - self._stranded()

    def _stranded(self) -> float:
        return _exact_sum(self.iterate.mass[self._dead_ends])

    def require_time(self, steps: float) -> None:
        """Give up unless so many more steps are within the budget."""
        if self._taken + steps > self._most_steps:
            raise ConvergenceError(
                f"PageRank at damping {self._damping} converges too slowly on this graph. Lower "
                "the damping or raise tol."
            )

    def step(self, exact: bool, holding: float = 0) -> float:
        """Apply G, less a share `holding` of the way, and return the L1 change under G."""
        self._taken += 1
        self._advance(1)
        damping = self._damping
        self.require_time(0)
        lift = (1 - damping) + damping * self._stranded() if exact else 1 - damping * self._live
        change, self._live = self.iterate.step(damping, self._restart, lift, exact, holding)
        return change

    def _clip(self) -> None:
        """The answer is not negative, so clipping can only bring a point nearer."""
        mass = np.maximum(self.iterate.mass, 0, out=self.iterate.mass)
        mass /= mass.sum()
        self.iterate.restart(mass)
        self._live = 1 - self._stranded()

    def _is_solved(self) -> bool:
        """Move to the solver's answer, once stepping has cost about as much as that would."""
        due = self._taken in (_LINE_STEPS, _PLANE_STEPS, _MANY_STEPS)
        if self._damping < _HIGH_DAMPING or not due or not _is_cheap(self._links, self._taken):
            return False
        visits = _visits(self._links.tidied(), self._sums, self._restart, self._damping)
        if visits is not None:
            self.iterate.restart(visits)
        return visits is not None

    def search(self, goal: float, exact: bool) -> None:
        """Go on until the next change should be below `goal`, or progress stops."""
        point = self.iterate.mass.copy()
        anderson = Anderson(len(point), _DEPTH)
        least, idle, change = np.inf, 0, np.inf
        holdings = _PLAIN if exact else tuned_round(self._links, self._sums, _ROUND, self._damping)
        while True:
            for taken, holding in enumerate(holdings):
                earlier, change = change, self.step(exact, holding)
                rate = (1 - holding) * self._damping + abs(holding)
                if taken and holdings == _PLAIN:
                    rate = min(change / earlier, rate)
                if change * rate <= goal or self._is_solved():
                    return self._clip()
            if holdings == _PLAIN and change > 0.95 * self._damping * earlier:
                # Steps that hardly shrink, yet get nowhere, go round traps. Holding stops that.
                if abs(self.iterate.mass - point).sum() < 0.6 * _ROUND * change:
                    holdings = _HELD
            elif holdings != _HELD and change > least * min(self._damping**_ROUND, 0.8):
                holdings = _PLAIN
            is_quick, idle = change < 0.1 * least, idle + 1
            if change < least * self._damping**idle:
                least, idle = change, 0
            if idle == _PATIENCE:
                break
            if is_quick and self._links.size < _STEP_WORK:
                # On so few links, an extrapolation costs more than the steps that it would save.
                point[:] = self.iterate.mass
                continue
            self._live = anderson.improve(point, self.iterate.mass, self._live)
            self.iterate.restart(point)
            if exact:
                self._clip()
                point[:] = self.iterate.mass
        while goal < (latest := self.step(exact)) < change and not self._is_solved():
            change = latest
        self._clip()

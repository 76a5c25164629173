"""The balance of a chain that both fills in and mixes slowly, by multilevel aggregation.

A cycle relaxes each state toward balance, sums the flows between groups of states, balances the
groups in the same way, and multiplies each state by its group's correction. Nothing is
subtracted, so the flow over a weak link keeps its relative accuracy however small it is. Each level
is numbered along its strongest flows, so that one sweep carries a correction round a whole ring.
"""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from markovcore._algorithms.anderson import Anderson
from markovcore._algorithms.solver import elimination
from markovcore._algorithms.solver.evidence import AGREEMENT, disagreement, random_factors, report
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._core.codes import stable_order
from markovcore._core.linear import dot, norm
from markovcore._core.progress import Advance, progress
from markovcore._core.sparse import Sparse
from markovcore._core.threads import abandoned, spread
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, Indices, Ints

# Groups few enough to be eliminated in every cycle.
_COARSEST = 150
# A tie joins two states only if it is this share of the strongest tie of one of them.
_FAIR_SHARE = 0.5
# With each pairing a group grows longer, and needs a stronger tie to grow again.
_GROWING_NEED = 1.4
_MOST_CYCLES = 700
# Cycles in which the change must halve, or the run has stalled.
_PATIENCE = 40
_DEPTH = 20
# The share of the way that the second sweep holds back, so that nothing circles for ever.
_HOLDING = 0.2


class _Style(NamedTuple):
    """How fast groups grow, and the power to which inner corrections are applied.

    Full corrections can overshoot for ever where flow runs in circles.
    """

    pairings: int
    damping: float


_BOLD, _CAREFUL = _Style(4, 0.9), _Style(1, 0.7)


class _StalledError(Exception):
    """A run makes no progress, or has left float64's range."""


class _Level(NamedTuple):
    """Who flows into whom, and how the level maps to the next."""

    indptr: Ints
    origins: Indices
    group: Indices
    slots: Indices
    coarse: Sparse  # the next level's pattern
    visits: int  # cycles of the next level in each cycle of this one


def _contracted(matrix: Sparse, group: Indices, count: int) -> tuple[Sparse, Indices]:
    """The sums between groups, and where each entry went."""
    contract = kernels.balances.contract
    indptr, indices, sums, slots = contract(*matrix.arrays, group, stable_order(group), count)
    return Sparse(indptr, indices, sums), slots


def _grouped(ties: Sparse, pairings: int) -> tuple[Sparse, Indices]:
    """The ties between groups, and each state's group: pairs of pairs, or more if ties stay many.

    Needs stay those of this level, whose relaxation must even out each group: a tie that is weak
    here must not pass for strong among pairs.
    """
    needs = _FAIR_SHARE * np.maximum.reduceat(ties.data, ties.indptr[:-1])
    coarse, group = ties, np.arange(ties.n, dtype=np.int32)
    for _ in range(pairings):
        pairs, count = kernels.balances.match(*coarse.arrays, needs)
        coarse, group, earlier = _contracted(coarse, pairs, count)[0], pairs[group], needs
        if count <= _COARSEST or (3.5 * count <= ties.n and 2 * coarse.size <= ties.size):
            break
        needs = np.zeros(count)
        np.maximum.at(needs, pairs, earlier)
        needs *= _GROWING_NEED
    if coarse.n == ties.n:
        raise _StalledError
    return coarse, group


def _renumbered(flows: Sparse, group: Indices, count: int) -> tuple[Indices, Ints]:
    """Each group's new number, so that a sweep follows the strongest flows, and the inverse."""
    ranks, order = kernels.balances.downstream(*flows.arrays, group, count), np.empty(count, int)
    order[ranks] = np.arange(count)
    return ranks, order


def _flows(into: Sparse, mass: Floats) -> Sparse:
    return into.with_data(mass[into.indices] * into.data)


class _Hierarchy:
    """Groups of groups, chosen by the flows under `mass`, an estimate of the balance."""

    def __init__(self, rates: Sparse, mass: Floats, style: _Style) -> None:
        self.rates, self.mass, self.style = rates, mass, style
        into, alone = rates._derived(Sparse.transposed), np.arange(rates.n, dtype=np.int32)
        self._ranks, self._order = _renumbered(_flows(into, mass), alone, rates.n)
        into = _contracted(into, self._ranks, rates.n)[0]
        self._inward, self._leaving = into.data, rates._derived(Sparse.survey).sums[self._order]
        self._levels, self._coarsest = self._descent(_flows(into, mass[self._order]))

    def _descent(self, flows: Sparse) -> tuple[list[_Level], Sparse]:
        """The levels from these `flows` into each state, and those into the last groups."""
        indptr, indices, outward, inward = self.rates._derived(elimination.links_of)
        ties = Sparse(indptr, indices, self.mass[indices] * inward)
        ties.data += ties.per_entry(self.mass) * outward
        levels, visited, order = [], flows.size, self._order
        while flows.n > _COARSEST:
            # The ties keep the numbers that grouping gives; `order` finds the flows' among them.
            ties, group = _grouped(ties, self.style.pairings)
            group = group[order]
            ranks, order = _renumbered(flows, group, ties.n)
            group = ranks[group]
            coarse, slots = _contracted(flows, group, ties.n)
            # A second visit is affordable each time the work has fallen enough.
            twice = 2.6 * coarse.size < visited and coarse.n > _COARSEST
            visited = coarse.size if twice else visited
            levels.append(_Level(flows.indptr, flows.indices, group, slots, coarse, 1 + twice))
            flows = coarse
        return levels, flows

    def cycle(self, mass: Floats) -> Floats:
        """A better estimate."""
        return self._cycle(0, self._inward, self._leaving, mass[self._order])[self._ranks]

    def _cycle(self, depth: int, rates: Floats, leaving: Floats, mass: Floats) -> Floats:
        if depth == len(self._levels):
            return self._eliminated(rates)
        indptr, origins, group, slots, coarse, visits = self._levels[depth]
        balances = kernels.balances
        balances.relax(indptr, origins, rates, leaving, mass, 0)
        flows, outflows = balances.coarsen(origins, rates, mass, slots, coarse.indices, coarse.n)
        factors = np.ones(coarse.n)
        for _ in range(visits):
            factors = self._cycle(depth + 1, flows, outflows, factors)
        mass *= (factors**self.style.damping if depth else factors)[group]
        balances.relax(indptr, origins, rates, leaving, mass, _HOLDING)
        return mass

    def _eliminated(self, rates: Floats) -> Floats:
        if not np.isfinite(rates).all():
            raise _StalledError
        outward = self._coarsest.with_data(rates).transposed()
        return elimination.balance(elimination.dense_layout(outward)).centred()

    def imbalance(self, mass: Floats) -> float:
        """The greatest relative gap between the flows into and out of a state, or any group.

        That a cycle changes nothing proves less: its parts may undo one another.
        """
        rates, leaving, mass, gaps = self._inward, self._leaving, mass[self._order], []
        for indptr, origins, _, slots, coarse, _ in self._levels:
            gaps.append(disagreement(Sparse(indptr, origins, rates).times(mass), leaving * mass))
            coarsen = kernels.balances.coarsen
            rates, leaving = coarsen(origins, rates, mass, slots, coarse.indices, coarse.n)
            mass = np.ones(coarse.n)
        return max(*gaps, disagreement(self._eliminated(rates), mass), 0)


class _Run(NamedTuple):
    hierarchy: _Hierarchy
    mass: Floats
    cycles: int


def _cosine(first: Floats, second: Floats) -> float:
    return dot(first, second) / (norm(first) * norm(second) or 1)


def _converged(run: _Run, tolerance: float, advance: Advance) -> _Run:
    """Cycle until no entry changes by more than the relative `tolerance`.

    Near the answer, Anderson's method works on the logarithms, which keeps every entry positive.
    """
    hierarchy, mass, cycles = run
    anderson, origin, point = None, mass, np.zeros(len(mass))
    since_grouping, least, idle = 0, np.inf, 0
    earlier = np.zeros(len(mass))
    while cycles < _MOST_CYCLES and idle < _PATIENCE and not abandoned():
        cycles, since_grouping = cycles + 1, since_grouping + 1
        image = hierarchy.cycle(mass)
        advance(1)
        change = np.log(image / mass)
        change -= change.mean()
        size = change.max() - change.min()
        if size <= tolerance:
            return _Run(hierarchy, Scaled(image).centred(), cycles)
        if not (np.isfinite(image).all() and image.all()):
            break
        least, idle = (size, 0) if size < least / 2 else (least, idle + 1)
        trend, earlier = _cosine(change, earlier), change
        if size > 1 and trend > 0.95:
            # A tail that is far too heavy loses the same factor in every cycle: that is progress.
            anderson, idle, mass = None, 0, Scaled(image).centred()
            continue
        if not size <= 4:
            # Half steps break an oscillation.
            halved = idle >= 2 and trend < 0.5
            anderson = None
            mass = Scaled(np.sqrt(image) * np.sqrt(mass) if halved else image).centred()
        else:
            if anderson is None:
                anderson, origin, point = Anderson(len(mass), _DEPTH), mass, np.zeros(len(mass))
            plain = point + change
            anderson.improve(point, plain)
            leap = (point - plain) / max(1, abs(point - plain).max())
            if size > 1e-3 and dot(leap + change, change) < 0:
                # Far from the answer the change levels off, and a leap against it may run away.
                anderson, point = None, plain
            else:
                point = plain + leap
            mass = origin * np.exp(point)
        # Grouping costs several cycles, but masses that move far must not wait long for it.
        is_due = since_grouping >= 2 + cycles // 4
        leeway = 10 if is_due else 1000
        if (is_due or since_grouping >= 4) and disagreement(mass, hierarchy.mass) > leeway:
            hierarchy = _Hierarchy(hierarchy.rates, mass, hierarchy.style)
            anderson = None
            since_grouping = 0
    raise _StalledError


def balance(rates: Sparse, guess: Scaled | None) -> Scaled | None:
    """The balance of irreducible off-diagonal rates, or None without the evidence for it.

    A rough answer is scattered at random in two ways. Mass that a bad group keeps from moving
    stays where it was scattered, so the two runs then disagree.
    """
    if guess is None:
        guess = Scaled(np.ones(rates.n)).over(Scaled(rates._derived(Sparse.survey).sums))
    mass = guess.centred()
    for style in _BOLD, _CAREFUL:
        with (
            np.errstate(all="ignore"),
            suppress(_StalledError),
            progress("aggregation cycles", None, 100 * rates.size) as advance,
        ):
            rough = _converged(_Run(_Hierarchy(rates, mass, style), mass, 0), 0.3, advance)
            runs = [rough._replace(mass=rough.mass * random_factors(rates.n, k)) for k in (0, 1)]
            for tolerance in AGREEMENT / 30, AGREEMENT / 1000:
                runs = spread(partial(_continued, runs, tolerance, advance), 2, 100 * rates.size)
                hierarchy, found, cycles = runs[0]
                gap = max(disagreement(found, runs[1].mass), hierarchy.imbalance(found))
                if gap <= AGREEMENT:
                    evidence = "two runs of %d cycles agree, and flows balance, to %.1e"
                    report("multilevel aggregation", rates, evidence, cycles, gap)
                    return Scaled(found)
    return None


def _continued(runs: list[_Run], tolerance: float, advance: Advance, number: int) -> _Run:
    return _converged(runs[number], tolerance, advance)

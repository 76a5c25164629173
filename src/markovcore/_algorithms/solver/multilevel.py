"""The balance of a chain that both fills in and mixes slowly, by multilevel aggregation.

A cycle relaxes each state toward balance, sums the flows between groups of states, balances the
groups in the same way, and multiplies each state by its group's correction. Nothing is
subtracted, so the flow over a weak link keeps its relative accuracy however small it is.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from markovcore._algorithms.iteration import Anderson
from markovcore._algorithms.solver import elimination
from markovcore._algorithms.solver.evidence import AGREEMENT, disagreement, random_factors, report
from markovcore._algorithms.solver.scaled import Scaled
from markovcore._core.sparse import Sparse
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, Indices, Ints

# Groups few enough to be eliminated in every cycle.
_COARSEST = 250
# A tie joins two states only if it is this share of the strongest tie of one of them.
_FAIR_SHARE = 0.3
_MOST_CYCLES = 400
_DEPTH = 20


class _Level(NamedTuple):
    """Who flows into whom, and how the level maps to the next."""

    indptr: Ints
    origins: Indices
    group: Indices
    slots: Indices
    visits: int  # cycles of the next level in each cycle of this one


class _Hierarchy:
    """Groups of groups, chosen by the flows under an estimate of the balance."""

    def __init__(self, rates: Sparse, mass: Floats) -> None:
        indptr, indices, outward, inward = rates.derived(elimination.links_of)
        self._kernels = kernels().balances
        self._rates, self._leaving = inward, rates.survey().sums
        ties = Sparse(indptr, indices, mass[indices] * inward)
        ties.data += np.repeat(mass, ties.lengths()) * outward
        self.levels: list[_Level] = []
        visited = ties.size
        while ties.n > _COARSEST:
            coarse, group, slots = self._grouped(ties)
            # A second visit is affordable each time the work has fallen enough.
            twice = 2.6 * coarse.size < visited and coarse.n > _COARSEST
            visited = coarse.size if twice else visited
            self.levels.append(_Level(ties.indptr, ties.indices, group, slots, 1 + twice))
            ties = coarse
        self._coarsest = ties

    def _grouped(self, ties: Sparse) -> tuple[Sparse, Indices, Indices]:
        """Pair states, then pairs. Needs stay those of this level, whose relaxation must even
        out each group: a tie that is weak here must not pass for strong among pairs."""
        needs = _FAIR_SHARE * np.maximum.reduceat(ties.data, ties.indptr[:-1])
        coarse, group, slots = self._paired(ties, needs)
        if coarse.n > _COARSEST and 3.5 * coarse.n > ties.n:
            pair_needs = np.zeros(coarse.n)
            np.maximum.at(pair_needs, group, needs)
            coarse, again, more = self._paired(coarse, pair_needs)
            group, slots = again[group], np.append(more, np.int32(coarse.size))[slots]
        if coarse.n == ties.n:
            raise FloatingPointError
        return coarse, group, slots

    def _paired(self, ties: Sparse, needs: Floats) -> tuple[Sparse, Indices, Indices]:
        group, count = self._kernels.match(*ties.arrays, needs)
        indptr, indices, slots = self._kernels.contract(
            ties.indptr, ties.indices, group, np.argsort(group, kind="stable"), count
        )
        summed = np.bincount(slots, ties.data, len(indices) + 1)[:-1]
        return Sparse(indptr, indices, summed), group, slots

    def cycle(self, mass: Floats) -> Floats:
        """A better estimate."""
        return self._cycle(0, self._rates, self._leaving, mass.copy())

    def _cycle(self, depth: int, rates: Floats, leaving: Floats, mass: Floats) -> Floats:
        if depth == len(self.levels):
            outward = self._coarsest.with_data(rates).transposed()
            return _centred(elimination.balance(elimination.dense_layout(outward)))
        indptr, origins, group, slots, visits = self.levels[depth]
        below = self.levels[depth + 1].origins if depth + 1 < len(self.levels) else self._coarsest.indices
        groups = len(self.levels[depth + 1].group) if depth + 1 < len(self.levels) else self._coarsest.n
        self._kernels.relax(indptr, origins, rates, leaving, mass, True)
        flows, outflows = self._kernels.coarsen(origins, rates, mass, slots, below, groups)
        factors = np.ones(groups)
        for _ in range(visits):
            factors = self._cycle(depth + 1, flows, outflows, factors)
        mass *= factors[group]
        self._kernels.relax(indptr, origins, rates, leaving, mass, False)
        return mass


def _centred(mass: Scaled) -> Floats:
    """The same proportions, in the middle of float64's range."""
    return mass.floats(sum(mass.span()) // 2)


class _Search:
    def __init__(self, rates: Sparse, mass: Floats) -> None:
        self._rates = rates
        self.cycles = 0
        self._regroup(mass)

    def _regroup(self, mass: Floats) -> None:
        self._hierarchy, self._grouped_at = _Hierarchy(self._rates, mass), mass

    def converge(self, mass: Floats, tolerance: float) -> Floats:
        """Cycle until no entry changes by more than the relative `tolerance`."""
        anderson, since = None, 0
        while self.cycles < _MOST_CYCLES:
            self.cycles += 1
            since += 1
            change = np.log(self._hierarchy.cycle(mass) / mass)
            change -= change.mean()
            size = change.max() - change.min()
            if DEBUG: print(self.cycles, '%.2e'%size, anderson is not None)
            if not size < np.inf:
                break
            if size <= tolerance:
                return mass * np.exp(change)
            if size > 2:
                anderson = None
            elif anderson is None:
                anderson, origin, point = Anderson(len(mass), _DEPTH), mass, np.zeros(len(mass))
            if anderson is None:
                mass = _centred(Scaled(mass * np.exp(change)))
            else:
                proposal = anderson.propose(point, point + change)
                leap = proposal - point - change
                point = point + change + leap * min(1, 1 / (abs(leap).max() + 1e-300))
                mass = origin * np.exp(point)
            if since >= 2 + self.cycles // 4 and disagreement(mass, self._grouped_at) > 10:
                self._regroup(mass)
                if DEBUG: print('regroup',[(len(l.group),len(l.origins),l.visits) for l in self._hierarchy.levels])
                anderson, since = None, 0
        raise FloatingPointError

DEBUG=0

def balance(rates: Sparse, guess: Scaled | None) -> Scaled | None:
    """The balance of irreducible rates, or None without the evidence for it."""
    with np.errstate(all="ignore"):
        mass = _centred(Scaled(1 / rates.survey().sums) if guess is None else guess)
        try:
            search = _Search(rates, mass)
            first = search.converge(mass, AGREEMENT / 25)
            for run in range(3):
                second = search.converge(first * random_factors(rates.n, run), AGREEMENT / 25)
                if (gap := disagreement(first, second)) <= AGREEMENT:
                    report("multilevel aggregation", rates, "two runs, of %d cycles in all, agree to %.1e", search.cycles, gap)
                    return Scaled(second)
                if DEBUG: print('gap',gap)
                first = second
        except FloatingPointError:
            pass
    return None

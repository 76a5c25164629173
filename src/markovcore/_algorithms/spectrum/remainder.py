"""An operator less the eigenvectors that are known, and ARPACK's search for more of them.

ARPACK is given a power of the operator. That spares most of its orthogonalising, and a high power
sets apart the moduli of a round spectrum, where no other polynomial does better.
"""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

from markovcore._algorithms.solver.evidence import random_factors
from markovcore._algorithms.spectrum.blocks import Block
from markovcore._algorithms.spectrum.estimates import EPS, Complexes
from markovcore._core.linear import norm, take_out
from markovcore._core.optional import optional
from markovcore._core.threads import abandoned
from markovcore._kernels.arrays import Floats
from markovcore.errors import ConvergenceError

# The work, in entries of products, that all searches may take for every few eigenvalues.
_MOST_WORK = 1e10
# Eigenvalues of a power so far below its largest have lost digits, and are left for later.
_RANGE = 1e-3
# Decoys have about this share of the largest modulus.
_DECOY = 0.8


class Effort(NamedTuple):
    """The power that ARPACK is given, its least basis, and its fewest and most restarts."""

    power: int
    width: int
    fewest: int
    most: int


class Found(NamedTuple):
    """Eigenvalues, their least errors, and whether ARPACK settled on as many as it sought."""

    values: Complexes
    errors: Floats
    is_whole: bool


_NOTHING = Found(np.zeros(0, complex), np.zeros(0), False)


class Remainder:
    """The operator `apply` of a class, which costs `cost`, on what is orthogonal to the known."""

    def __init__(
        self,
        block: Block,
        apply: Callable[[Floats], Floats],
        cost: int,
        wanted: int,
        patience: float,
    ) -> None:
        self._apply, self._cost, self._symmetric = apply, cost, block.symmetric
        self._n, self._seeds = block.rates.n, count()
        self._known = [np.sqrt(block.mass.shares())] if block.period else []
        self._budget, self._patience = _MOST_WORK * (1 + wanted / 5), patience

    def _times(self, vector: Floats, power: int, radius: float) -> Floats:
        """The image under a power of the operator over `radius`."""
        self._patience -= power * (self._cost + 4000)
        if abandoned() or self._patience < 0:
            raise ConvergenceError("the search is no longer wanted")
        self._budget = max(self._budget - power * self._cost - 30 * self._n, 0)
        # Known vectors are taken out before they can outgrow the rest tenfold.
        stride = max(int(-1 / np.log10(min(radius, 0.99))), 1)
        for done in range(0, power, stride):
            for _ in range(steps := min(stride, power - done)):
                vector = self._apply(vector)
            take_out(self._known, vector)
            vector *= radius**-steps
        return vector

    def _start(self) -> Floats:
        vector = random_factors(self._n, next(self._seeds)) - 1
        take_out(self._known, vector)
        return vector / (norm(vector) or 1)

    def is_zero(self) -> bool:
        """Whether nothing is left but zeros, which ARPACK cannot tell from what was taken out."""
        return norm(self._times(self._start(), 1, 1.0)) <= 1e-13

    def _radius(self, steps: int) -> float:
        """Roughly the largest modulus: the rate at which the later of some products shrink."""
        vector, logs = self._start(), []
        for _ in range(steps):
            vector = self._times(vector, 1, 1.0)
            logs.append(np.log(length := max(norm(vector), 1e-13)))
            vector /= length
        return float(np.exp(np.mean(logs[steps * 3 // 4 :])))

    def is_below(self, modulus: float) -> bool:
        """Whether products shrink a random vector too fast for so large an eigenvalue to be left.

        Its share of the vector would be near 1 / sqrt(n), and is a millionth of that only by as
        small a chance.
        """
        vector, size, goal = self._start(), 1.0, 1e-6 / self._n**0.5
        rounds = min(int(_MOST_WORK / (self._cost + 10 * self._n)) // 10, 300)
        for done in range(rounds):
            vector = self._times(vector, 10, modulus)
            earlier, size = size, np.float64(norm(vector))
            if size <= goal:
                return True
            # A long way with no branch delays the shrinking.
            if done >= 9 and not size * (size / earlier) ** (rounds - done) <= goal:
                break
        return False

    def search(self, k: int, decoys: int, effort: Effort) -> Found:
        """Up to k leading eigenvalues, which are then known.

        Where a few stand far above a crowd, ARPACK is soon content with `decoys` that lie between.
        """
        linalg, n, power = optional("scipy.sparse.linalg", "ARPACK"), self._n, effort.power
        width = min(max(2 * k + 1, effort.width), n - 1)
        affordable = int(self._budget / (width * (power * self._cost + width * n)))
        if not (restarts := min(effort.fewest + affordable, effort.most)):
            return _NOTHING
        radius = self._radius(max(power, 24)) if power > 1 else 1.0
        levels = _DECOY**power / np.arange(1, decoys + 1) ** 0.1

        def times(given: Floats) -> Floats:
            self._patience -= 3 * width * (n + 20 * width)
            take_out(self._known, vector := given[:n].copy())
            if not norm(image := self._times(vector, power, radius)) < 1e100:
                raise OverflowError
            return np.append(image, levels * given[n:])

        solve = linalg.eigsh if self._symmetric else linalg.eigs
        operator = linalg.LinearOperator((n + decoys,) * 2, times, dtype=float)
        start = np.append(self._start(), np.full(decoys, n**-0.5))
        try:
            values, vectors = solve(
                operator, k, v0=start, ncv=width, tol=1e-13, maxiter=restarts, rng=0
            )
        except linalg.ArpackNoConvergence as error:
            values, vectors = error.eigenvalues, error.eigenvectors
        except linalg.ArpackError, OverflowError:
            return _NOTHING
        genuine = np.flatnonzero(np.linalg.norm(vectors[n:], axis=0) < 0.5)
        top = (sizes := abs(values[genuine])).max(initial=0)
        kept = genuine[np.argsort(-sizes)][: np.sum(sizes > _RANGE * top)]
        return self._learn(vectors[:n, kept], radius * top ** (1 / power), len(genuine) >= k)

    def _learn(self, vectors: Complexes, largest: float, is_whole: bool) -> Found:
        """The eigenvalues of the operator itself on the span of some vectors of its power."""
        known, first = list(self._known), len(self._known)
        for part in (part.copy() for vector in vectors.T for part in (vector.real, vector.imag)):
            take_out(known, part)
            if (length := norm(part)) > 1e-12:
                take_out(known, part)
                known.append(part / length)
        images = [self._apply(vector) for vector in known[first:]]
        if not images:
            return _NOTHING
        square = np.transpose([take_out(known, image)[first:] for image in images])
        misses = np.array([norm(image) for image in images])
        values, mixes = np.linalg.eigh(square) if self._symmetric else np.linalg.eig(square)
        # A power merges some eigenvalues, and near a ring ARPACK may return numbers that are none.
        is_sound = misses.max() < 1e-10 and abs(abs(values).max() / largest - 1) < 1e-6
        if not (is_sound or self._symmetric):
            return _NOTHING
        self._known = known
        conditions = np.linalg.norm(np.linalg.pinv(mixes, rtol=0), axis=1)
        return Found(
            values.astype(complex), conditions * (misses @ abs(mixes) + 16 * EPS), is_whole
        )

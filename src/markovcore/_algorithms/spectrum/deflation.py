"""The search for leading eigenvalues, and the evidence that none was missed.

ARPACK sees one copy of a multiple eigenvalue. So what is found is projected out, and the search
goes on until it finds nothing larger. But a cycle that is slow to leave has a ring of eigenvalues
of nearly one modulus, of which ARPACK finds any few, or none. Once there is a sign of one, the
search ends only when plain products show that all the rest are smaller.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from markovcore._algorithms.solver.evidence import random_factors
from markovcore._algorithms.spectrum.blocks import ACCURACY, EPS, Block, Complexes, nearest
from markovcore._core.linear import norm
from markovcore._core.optional import optional
from markovcore._kernels.arrays import Floats
from markovcore.errors import ConvergenceError

# The work after which a search is given up, counted in entries of products.
_MOST_WORK = 1e10
# The restarts in a quick search, which is content with the eigenvalues that stand apart.
_QUICK = 25
# The searches beyond one for each eigenvalue, and the most that each seeks beyond those wanted.
_FURTHER, _MOST_SPARE = 12, 31


class _Rest:
    """An operator, less the eigenvectors that are known."""

    def __init__(self, block: Block, apply: Callable[[Any], Any], cost: int) -> None:
        self._apply, self._cost, self._symmetric = apply, cost, block.symmetric
        self.n = n = block.rates.n
        self._basis = np.sqrt(block.mass.shares())[:, None] if block.period else np.empty((n, 0))
        self._starts = 0

    def _projected(self, x: Any) -> Any:
        basis = self._basis
        if x.ndim == 2 and basis.shape[1] > 1:
            return x - basis @ (basis.T @ x)
        # The threads of NumPy's BLAS would spin against those of SciPy's.
        return x - np.einsum("ik,k...->i...", basis, np.einsum("ik,i...->k...", basis, x))

    def _times(self, x: Any) -> Any:
        return self._projected(self._apply(self._projected(x)))

    def _start(self) -> Floats:
        self._starts += 1
        x: Floats = self._projected(random_factors(self.n, self._starts - 1) - 1)
        return x / (norm(x) or 1)

    def is_zero(self) -> bool:
        """Whether nothing is left but zeros, which ARPACK cannot tell from what was taken out."""
        return norm(self._times(self._start())) <= 1e-13

    def search(self, k: int, least_width: int, quick: bool) -> tuple[Complexes, Complexes, bool]:
        """Leading eigenvalues and their vectors, and whether those are all k."""
        linalg, n = optional("scipy.sparse.linalg", "ARPACK"), self.n
        width = min(max(2 * k + 1, least_width), n - 1)
        restarts = int(_MOST_WORK / (width * (self._cost + width * n))) + 10
        restarts = min(restarts, _QUICK) if quick else restarts
        solve = linalg.eigsh if self._symmetric else linalg.eigs
        operator = linalg.LinearOperator((n, n), self._times, dtype=float)
        try:
            values, vectors = solve(
                operator, k, v0=self._start(), ncv=width, tol=1e-12, maxiter=restarts
            )
        except linalg.ArpackNoConvergence as error:
            values, vectors, k = error.eigenvalues, error.eigenvectors, n
        except linalg.ArpackError as error:
            raise _crowded(n) from error
        # Near a ring it may return numbers that are no eigenvalues, and would spoil the rest.
        sound = np.ones(len(values), np.bool_)
        if not self._symmetric:
            sound = self._residuals(values, vectors) < ACCURACY * np.linalg.norm(vectors, axis=0)
        return values[sound], vectors[:, sound], bool(sound.sum() >= k)

    def _residuals(self, values: Complexes, vectors: Complexes) -> Floats:
        misses = self._projected(self._apply(vectors)) - vectors * values
        residuals: Floats = np.linalg.norm(misses, axis=0)
        return residuals

    def completed(self, values: Complexes, vectors: Complexes) -> tuple[Complexes, Floats]:
        """The eigenvalues with any conjugates that they lack, and their residuals."""
        residuals = self._residuals(values, vectors)
        lone = (values.imag != 0) & (nearest(values.conj(), values) > 0)
        return np.append(values, values[lone].conj()), np.append(residuals, residuals[lone])

    def take_out(self, vectors: Complexes, rank: int) -> None:
        """Project out eigenvectors which, with their conjugates, span `rank` dimensions."""
        spanned = np.linalg.svd(self._projected(np.hstack([vectors.real, vectors.imag])), False)[0]
        self._basis = np.asfortranarray(np.hstack([self._basis, spanned[:, :rank]]))

    def is_below(self, modulus: float) -> bool:
        """Whether products shrink a random vector too fast for so large an eigenvalue to be left.

        Its share of the vector would be near 1 / sqrt(n), and is a millionth of that only by as
        small a chance.
        """
        x, size, goal = self._start(), 1.0, 1e-6 / self.n**0.5
        rounds = min(int(_MOST_WORK / (self._cost + 10 * self.n)) // 10, 300)
        with np.errstate(all="ignore"):
            for done in range(rounds):
                for _ in range(10):
                    x = self._projected(self._apply(x)) / modulus
                earlier, size = size, np.float64(norm(x))
                if size <= goal:
                    return True
                # A long way with no branch delays the shrinking.
                if done >= 9 and not size * (size / earlier) ** (rounds - done) <= goal:
                    break
        return False


def leading_values(
    block: Block, apply: Callable[[Any], Any], cost: int, count: int, least_width: int
) -> tuple[Complexes, Floats]:
    """At least the `count` largest eigenvalues of a product that costs `cost`, and their errors."""
    rest, values, errors = _Rest(block, apply, cost), np.zeros(0, complex), np.zeros(0)
    spare, quick = 0 if block.symmetric else 3, not block.symmetric
    for _ in range(count + _FURTHER):
        if rest.is_zero():
            return np.append(values, np.zeros(count)), np.append(errors, np.zeros(count)) + 1e-12
        k = min(max(count - len(values), 1) + spare, rest.n - 2)
        found, vectors, is_whole = rest.search(k, least_width, quick)
        has_ring = _has_ring(np.append(values, found))
        is_trusted = is_whole and not has_ring
        if is_trusted and abs(found).max() <= _least_of(values, count) + 1e-11:
            break
        if (genuine := abs(found) > 1e-12).any():
            more, residuals = rest.completed(found[genuine], vectors[:, genuine])
            values, errors = np.append(values, more), np.append(errors, residuals)
            if is_trusted and count == 1:
                break
            rest.take_out(vectors[:, genuine], len(more))
        if not block.symmetric and len(values) >= count and rest.is_below(_least_of(values, count)):
            break
        if not (is_whole or quick):
            raise _crowded(rest.n)
        quick &= is_whole
        if has_ring and is_whole:
            spare = min(2 * spare + 1, _MOST_SPARE)
    else:
        raise _crowded(rest.n)
    return values, errors + 16 * EPS


def _least_of(values: Complexes, count: int) -> float:
    """The least of the `count` largest moduli, or -1 if there are fewer."""
    return float(np.sort(abs(values))[-count]) if len(values) >= count else -1


def _has_ring(values: Complexes) -> bool:
    """Whether two lie far apart, one off the real axis, with moduli that nearly tie.

    Exact ties come from a period, and it is no matter which of them are found.
    """
    upper = values[values.imag >= 0]
    sizes, steps = abs(upper), abs(abs(upper) - abs(upper)[:, None])
    ties = (steps > 1e-11) & (steps < np.minimum(0.01 * (1 - sizes), 1e-3 * sizes))
    return bool((ties & (upper.imag > 0) & (abs(upper - upper[:, None]) > 0.1 * sizes)).any())


def _crowded(n: int) -> ConvergenceError:
    return ConvergenceError(
        f"ARPACK does not separate the leading eigenvalues of a class of {n:,} states. "
        "Lump the chain, or use hitting times or distance_to_stationarity."
    )

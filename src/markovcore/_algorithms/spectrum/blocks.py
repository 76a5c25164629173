"""One class as an eigenproblem, and its solution by LAPACK."""

from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovcore._algorithms.solver.closed import balance
from markovcore._algorithms.solver.reversible import detailed_balance
from markovcore._algorithms.solver.transient import Transient
from markovcore._core.cached import Cached
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats

type Complexes = NDArray[np.complex128]

EPS = float(np.finfo(np.float64).eps)
# The absolute error of an eigenvalue that is returned.
ACCURACY = 1e-9
# Rounding scatters a multiple eigenvalue by a root of EPS; no wider scatter is taken for one.
_CLUSTER = 0.1
# So narrow a cluster is merged even where it may be real.
_NARROW = 1e-6


class Modes(NamedTuple):
    """Eigenvalues less 1, and estimates of their errors."""

    shifts: Complexes
    errors: Floats

    def gaps(self) -> Floats:
        """1 less each modulus, without cancellation."""
        shifts = self.shifts
        gaps: Floats = -(2 * shifts.real + abs(shifts) ** 2) / (1 + abs(1 + shifts))
        return gaps

    def take(self, places: NDArray[np.int64] | slice) -> Modes:
        """Some of the modes."""
        return Modes(self.shifts[places], self.errors[places])


class Block(Cached):
    """A class, scaled by the root of its masses: that takes out the drift, which would ruin the
    conditioning, and makes a reversible class symmetric. `period` is 0 unless it is closed."""

    def __init__(self, rates: Sparse, exits: Floats, period: int) -> None:
        super().__init__()
        self.rates, self.exits, self.period = rates, exits, period
        self.leaving = rates.survey().sums + exits
        mass = detailed_balance(rates)
        self.symmetric = mass is not None
        self.mass = mass = mass or balance(rates)
        ratios = mass.take(rates.sources()).over(mass.take(rates.indices))
        self.scaled = rates.with_data(ratios.root().times(rates.data).floats())

    def without_units(self, modes: Modes) -> Modes:
        """The modes but for the roots of unity, which the period gives exactly."""
        if self.period == 0:
            return modes
        turns = np.round(np.angle(1 + modes.shifts) * self.period / (2 * np.pi)) % self.period
        misses = abs(modes.shifts - np.expm1(2j * np.pi * turns / self.period))
        order = np.lexsort((misses, turns))
        return modes.take(np.delete(order, np.unique(turns[order], return_index=True)[1]))

    def all_modes(self) -> Modes:
        """Every eigenvalue inside the unit circle."""
        n, fastest = self.rates.n, float(self.leaving.max())
        noise = (8 + n**0.5) * EPS * fastest
        if self.symmetric:
            values = np.linalg.eigvalsh(self._generator(self.scaled))
            modes = Modes(values.astype(complex), np.full(n, noise))
        else:
            widest = self._widest() * fastest
            modes = _perturbed(self._generator(self.scaled), noise, -1, widest)
            if unsure := np.count_nonzero(modes.errors > ACCURACY):
                # Scaling can also do harm, as where every state may return to one.
                plain = _perturbed(self._generator(self.rates), noise, -1, widest)
                modes = plain if 2 * np.count_nonzero(plain.errors > ACCURACY) < unsure else modes
        modes = self.without_units(modes)
        return self._sharpened(modes) if (modes.errors > 1e-7 * abs(modes.shifts)).any() else modes

    def _widest(self) -> float:
        """A wide scatter may be a true ring, if a flow that closes it can be lost in the noise."""
        is_even = self.rates.data.min() > 1e-7 * self.leaving.max()
        return np.inf if is_even and np.ptp(self.mass.span()) < 36 else _NARROW

    def _generator(self, rates: Sparse) -> Floats:
        dense = rates.dense()
        np.fill_diagonal(dense, -self.leaving)
        return dense

    def _sharpened(self, modes: Modes) -> Modes:
        """The slowest modes again, as the largest of the inverse, whose entries are accurate."""
        n = self.rates.n
        if abs(modes.shifts).min() > 1e-5:
            return modes
        shares = self.mass.shares()
        states = np.delete(np.arange(n), shares.argmax()) if self.period else np.arange(n)
        rates, exits = self.rates.among(states)
        solver = Transient(rates, exits + self.exits[states])
        inverse = np.zeros((n, n))
        inverse[np.ix_(states, states)] = solver.solve_columns(np.eye(len(states)))
        if not inverse.max() < 1e300:
            return modes
        scale = float(inverse.sum(axis=1).max())
        inverse /= scale
        if self.period:
            inverse -= shares @ inverse
            inverse -= np.outer(inverse.sum(axis=1), shares)
        times, errors = _perturbed(inverse, solver.accuracy, 0, self._widest())
        modes = modes.take(np.argsort(abs(modes.shifts)))
        for k, place in enumerate(np.argsort(-abs(times))[: len(modes.shifts)]):
            if errors[place] > 1e-3 * abs(times[place]):
                break
            shift = -1 / (times[place] * scale)
            if (error := abs(shift) * errors[place] / abs(times[place])) < modes.errors[k]:
                modes.shifts[k], modes.errors[k] = shift, error
        return modes


def _nearest(values: Complexes, others: Complexes) -> Floats:
    """The distance from each value to the nearest of the others."""
    parts = np.array_split(values, len(values) // 256 + 1)
    return np.concatenate([abs(part[:, None] - others).min(axis=1) for part in parts])


def _perturbed(dense: Floats, noise: float, origin: float, widest: float) -> Modes:
    """Eigenvalues, with errors judged by how far a random change of norm `noise` moves them.

    Those that are farthest from `origin` matter most. No scatter past `widest` is merged.
    """
    n, source, dust = len(dense), np.random.default_rng(0), 10 * noise**0.5
    values = np.linalg.eigvals(dense).astype(complex)

    def movement() -> Floats:
        moved = np.linalg.eigvals(dense + source.standard_normal((n, n)) * (noise / n**0.5))
        return noise + 4 * _nearest(values, moved.astype(complex))

    errors = movement()
    # In the thick of a scatter, a value may lie near a moved one by chance, and only seem sure.
    for _ in range(2 if (errors > ACCURACY).any() else 0):
        suspects = values[(errors > 30 * noise) & (errors <= ACCURACY)]
        if not (_nearest(suspects, values[errors > ACCURACY]) < dust).any():
            break
        errors = np.maximum(errors, movement())
    scattered = (k for k in np.argsort(-abs(values - origin)) if ACCURACY < errors[k] < _CLUSTER)
    for k in islice(scattered, 50):
        # Rounding scatters a multiple eigenvalue, but hardly changes the scatter's polynomial.
        for reach in 4, 16:
            near = (errors > ACCURACY) & (abs(values - values[k]) <= reach * errors[k])
            for _ in range(3):
                spreads = abs(values - values[near].mean())
                near |= (errors > ACCURACY) & (spreads < min(10 * spreads[near].max(), dust))
            mean = values[near].mean()
            if near.sum() < 2 or errors[near].max() > widest:
                continue
            if abs(np.poly(values[near] - mean)[1:]).max() <= 100 * noise:
                values[near] = mean if abs(mean.imag) > ACCURACY else mean.real
                errors[near] = 100 * noise
                break
    return Modes(values, errors)

"""One class as an eigenproblem, and its solution as a full array."""

from collections.abc import Iterator

import numpy as np

from markovcore._algorithms.solver.closed import balance
from markovcore._algorithms.solver.reversible import detailed_balance
from markovcore._algorithms.solver.transient import Transient
from markovcore._algorithms.spectrum.estimates import ACCURACY, EPS, Modes, perturbed, rounding
from markovcore._algorithms.spectrum.twins import paces, without_twins
from markovcore._core.cached import Cached
from markovcore._core.limits import MAX_CELLS
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats

# So narrow a cluster is merged even where it may be real.
_NARROW = 1e-6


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
        self.scaled = mass.root().conjugate(rates)
        self.is_dense = 5 * rates.size > rates.n**2 and rates.n**2 <= MAX_CELLS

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
        noise = rounding(n) * fastest
        if self.symmetric:
            values = np.linalg.eigvalsh(self._generator(self.scaled))
            modes = self.without_units(Modes(values.astype(complex), np.full(n, noise)))
        else:
            tried = []
            for modes in self._attempts(noise, self._widest() * fastest):
                tried.append(modes)
                if (modes.errors <= ACCURACY * fastest).all():
                    break
            modes = max(reversed(tried), key=Modes.sure_below)
        return self._sharpened(modes) if (modes.errors > 1e-7 * abs(modes.shifts)).any() else modes

    def _attempts(self, noise: float, widest: float) -> Iterator[Modes]:
        """The modes of a class that is not reversible, found in one way after another."""
        yield self.without_units(perturbed(self._generator(self.scaled), noise, widest, True))
        for pace in paces(self.rates, self.leaving):
            if (fewer := without_twins(self.rates, self.exits, pace))[0].n < self.rates.n:
                yield self._with_twins(*fewer, pace)
                return
        # Scaling can also do harm, as where every state may return to one.
        yield self.without_units(perturbed(self._generator(self.rates), noise, widest, True))

    def _with_twins(self, rates: Sparse, exits: Floats, pace: float) -> Modes:
        """The modes of this class without its twins, and then theirs."""
        if rates.n > 1:
            shifts, errors = Block(rates, exits, self.period).all_modes()
        else:
            shifts, errors = self.without_units(Modes(-exits.astype(complex), exits * EPS))
        lost = np.full(self.rates.n - rates.n, pace)
        return Modes(np.append(shifts, -lost), np.append(errors, 1e-14 * len(lost) * lost))

    def _widest(self) -> float:
        """A wide scatter may hide a true ring, if the flows that close it are lost in the noise."""
        least = min(self.rates.data.min(), self.exits.min(where=self.exits > 0, initial=1))
        bits = np.ptp(self.mass.span()) + np.log2(self.leaving.max()) - np.log2(least)
        return np.inf if bits < 20 else _NARROW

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
        times, errors = perturbed(inverse, solver.accuracy, self._widest(), is_shifted=False)
        modes = modes.take(np.argsort(abs(modes.shifts)))
        for k, place in enumerate(np.argsort(-abs(times))[: len(modes.shifts)]):
            if errors[place] > 1e-3 * abs(times[place]):
                break
            shift = -1 / (times[place] * scale)
            if (error := abs(shift) * errors[place] / abs(times[place])) < modes.errors[k]:
                modes.shifts[k], modes.errors[k] = shift, error
        return modes

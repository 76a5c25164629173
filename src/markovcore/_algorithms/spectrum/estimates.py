"""Eigenvalues of a full array by LAPACK, with errors judged by a perturbation."""

from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovcore._kernels.arrays import Floats

type Complexes = NDArray[np.complex128]

EPS = float(np.finfo(np.float64).eps)
# The absolute error of an eigenvalue that is returned.
ACCURACY = 1e-9
# Rounding scatters a multiple eigenvalue by a root of EPS; no wider scatter is taken for one.
_CLUSTER = 0.1
# An error past this says little but that the value belongs to a scatter.
_WIDE = 1e-3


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

    def sure_below(self) -> float:
        """The least gap that any mode of too great an error may have."""
        return float((self.gaps() - self.errors).min(where=self.errors > ACCURACY, initial=np.inf))


def rounding(n: int) -> float:
    """The norm of a change that passes LAPACK's own, on n states whose fastest rate is 1."""
    return float((8 + n**0.5) * EPS)


def _nearest(values: Complexes, others: Complexes) -> Floats:
    """The distance from each value to the nearest of the others, along the last axis."""
    parts = np.array_split(values, values.shape[-1] // 256 + 1, axis=-1)
    return np.concatenate(
        [abs(part[..., None] - others[..., None, :]).min(axis=-1) for part in parts], axis=-1
    )


def solved_again(
    arrays: Floats, values: Complexes, noise: Floats | float, seed: int = 0
) -> tuple[Complexes, Floats]:
    """The eigenvalues after a random change of norm `noise`, and what errors `values` then have.

    For a stack of arrays, `noise` is a column.
    """
    n = arrays.shape[-1]
    change = np.random.default_rng(seed).standard_normal((n, n)) * np.expand_dims(
        noise / n**0.5, -1
    )
    moved = np.linalg.eigvals(arrays + change).astype(complex)
    return moved, noise + 4 * _nearest(values, moved)


def perturbed(dense: Floats, noise: float, widest: float, is_shifted: bool) -> Modes:
    """Eigenvalues, with errors judged by how far a random change of norm `noise` moves them.

    No scatter past `widest` is merged. If the array `is_shifted`, it is P - I, and a wide error is
    only by how much the modulus may be too small.
    """
    values, dust = np.linalg.eigvals(dense).astype(complex), 10 * noise**0.5
    moved, errors = solved_again(dense, values, noise)
    # In the thick of a scatter, a value may lie near a moved one by chance, and only seem sure.
    for seed in (1, 2) if (errors > ACCURACY).any() else ():
        suspects = values[(errors > 30 * noise) & (errors <= ACCURACY)]
        if not (_nearest(suspects, values[errors > ACCURACY]) < dust).any():
            break
        errors = np.maximum(errors, solved_again(dense, values, noise, seed)[1])
    moduli, outer = abs(values + is_shifted), 0.0
    if is_shifted and (errors > _WIDE).any():
        outer = float(abs(moved + 1).max(where=_nearest(moved, values) > _WIDE / 4, initial=0))
    unit = -float(dense.diagonal().min()) if is_shifted else 1
    _merge(Modes(values, errors), np.argsort(-moduli), noise, widest, unit)
    if outer and (wide := errors > _WIDE).any():
        # Noise spreads a scatter outward (the log of its radius is subharmonic), so its rim is a
        # better bound than how far each member moves.
        inner, outer = sorted([moduli[wide].max(), outer])
        rim = outer + max((outer - inner) / 2, (1 - outer) / 10)
        errors[wide] = np.minimum(errors, np.maximum(rim - moduli, _WIDE))[wide]
    return Modes(values, errors)


def _merge(
    modes: Modes, order: NDArray[np.int64], noise: float, widest: float, unit: float
) -> None:
    """Replace the first scatters in `order` by the multiple eigenvalues that they come from.

    The `unit` is the size of the array.
    """
    (values, errors), dust = modes, 10 * noise**0.5
    for k in islice((k for k in order if ACCURACY < errors[k] < _CLUSTER), 50):
        # Rounding scatters a multiple eigenvalue, but hardly changes the scatter's polynomial.
        for reach in 4, 16:
            near = (errors > ACCURACY) & (abs(values - values[k]) <= reach * errors[k])
            for _ in range(3):
                spreads = abs(values - values[near].mean())
                # Any values within the dust pass the test below, so nothing may be in their reach.
                width = spreads[near].max()
                radius = max(10 * width, 4 * errors[near].max()) if width < dust else dust
                near |= (errors > ACCURACY) & (spreads < radius)
            mean = values[near].mean()
            if near.sum() < 2 or errors[near].max() > widest:
                continue
            if unit * abs(np.poly((values[near] - mean) / unit)[1:]).max() <= 100 * noise:
                values[near] = mean if abs(mean.imag) > ACCURACY else mean.real
                errors[near] = 100 * noise
                break

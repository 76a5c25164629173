"""The spectrum of a whole chain, and the checks on what is returned of it."""

from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._algorithms.classes import classes, cycles, members
from markovcore._algorithms.spectrum import stacks
from markovcore._algorithms.spectrum.arpack import largest_modes
from markovcore._algorithms.spectrum.blocks import Block
from markovcore._algorithms.spectrum.estimates import ACCURACY, Modes
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats
from markovcore.errors import ConvergenceError, TooLargeError

# Classes past these sizes go to ARPACK where they can; past the last, they must.
_LEAST, _LEAST_SYMMETRIC, MOST_DENSE = 400, 1500, 5000
# The relative error of a gap that is returned.
_GAP_ACCURACY = 1e-4


def _units(matrix: Sparse) -> Modes:
    """The eigenvalues of modulus 1: the p-th roots of unity for each closed class of period p."""
    periods = matrix._derived(cycles).periods[matrix._derived(classes).closed]
    turns = np.arange(periods.sum()) - np.repeat(np.cumsum(periods) - periods, periods)
    angles = turns / np.repeat(periods, periods) - (2 * turns > np.repeat(periods, periods))
    angles = angles[np.lexsort((-angles, abs(angles)))]
    shifts = np.where(angles == 0.5, -2, np.expm1(2j * np.pi * angles))
    return Modes(shifts, np.zeros(len(shifts)))


def _blocks(matrix: Sparse) -> dict[int, Block]:
    """The classes whose eigenproblems have been set up, and perhaps solved."""
    return {}


def _modes_of(block: Block, count: int) -> Modes:
    """At least the `count` largest, by ARPACK where it must be or where it is quick and sure."""
    size = block.rates.n
    if size > MOST_DENSE:
        return largest_modes(block, count)
    least = (MOST_DENSE if block.is_dense else _LEAST_SYMMETRIC) if block.symmetric else _LEAST
    if size > max(least, 20 * (count + block.period)) and find_spec("scipy"):
        with suppress(ConvergenceError):
            # A search that fails should add little to the solution that follows.
            patience = size * size * (400 + size / 8) / (1 + block.is_dense)
            modes = largest_modes(block, count, patience)
            if (modes.errors < np.minimum(ACCURACY, _GAP_ACCURACY * modes.gaps())).all():
                return modes
    return block._derived(Block.all_modes)


def _inner(matrix: Sparse, count: int) -> Modes:
    """At least the `count` largest eigenvalues of modulus below 1, by falling modulus."""
    number, closed = matrix._derived(classes)
    periods, sizes = matrix._derived(cycles).periods * closed, np.bincount(number)
    lone = (sizes == 1)[number] & ~closed[number]
    leaving = matrix.row_totals(matrix.data * (matrix.indices != matrix.sources()))
    parts = [Modes(-leaving[lone].astype(complex), np.zeros(np.count_nonzero(lone)))]
    solved = np.flatnonzero((sizes > 1) & (sizes > periods))
    # ARPACK must find a class's roots of unity as well.
    large = solved[sizes[solved] > MOST_DENSE]
    if len(large) and (wanted := count + int(periods[large].max(initial=1)) - 1) > 200:
        raise TooLargeError(
            f"{wanted:,} eigenvalues of a class of {sizes[large].max():,} states are too many; the "
            f"limit is 200 past {MOST_DENSE:,} states. Pass a smaller k."
        )
    if np.count_nonzero(small := (sizes[solved] <= stacks.LARGEST) & ~closed[solved]) > 8:
        easy, hard = stacks.easy_modes(matrix, solved[small], leaving)
        parts, solved = parts + easy, np.append(solved[~small], hard)
    for label in solved.tolist():
        block = matrix._derived(_blocks).get(label) or Block(
            *matrix.among(matrix._derived(members).of(label)), int(periods[label])
        )
        matrix._derived(_blocks)[label] = block
        parts.append(_modes_of(block, count))
    modes = Modes(*map(np.concatenate, zip(*parts, strict=True)))
    # Moduli that differ only by rounding tie, and are ordered by their angle.
    gaps = modes.gaps()
    modes, gaps = modes.take(order := np.argsort(gaps)), gaps[order]
    tier = np.cumsum(np.diff(gaps, prepend=0) > 1e-12 * gaps)
    return modes.take(np.lexsort((-modes.shifts.imag, -modes.shifts.real, tier)))


def _leading(matrix: Sparse, count: int) -> tuple[Modes, Modes]:
    """The `count` largest eigenvalues: those on the unit circle, and those inside it."""
    units = _units(matrix).take(slice(count))
    if (left := count - len(units.shifts)) == 0:
        return units, units.take(slice(0))
    inner = _inner(matrix, left)
    gaps = inner.gaps()
    # An uncertain eigenvalue further down may belong among the leading ones.
    if (limit := inner.sure_below()) <= gaps[left - 1]:
        sure = len(units.shifts) + int(np.count_nonzero(gaps < limit))
        raise ConvergenceError(
            f"eigenvalue {sure + 1} is too sensitive to rounding, or one that may be as large is. "
            f"Only the first {sure} can be given; pass k."
        )
    leading = inner.take(slice(left))
    leading.shifts[abs(1 + leading.shifts) <= leading.errors] = -1
    # A later one whose error passes the last of these gaps may be the nearer to the circle.
    least = max(float((gaps - inner.errors)[left:].min(initial=1)), 0)
    leading.errors[:] = np.maximum(leading.errors, gaps[:left] - least)
    return units, leading


def eigenvalues(matrix: Sparse, count: int) -> NDArray[Any]:
    """The `count` largest eigenvalues; a real array if all are real."""
    values = 1 + np.concatenate([part.shifts for part in _leading(matrix, count)])
    return values if values.imag.any() else values.real.copy()


def gaps(matrix: Sparse, count: int) -> Floats:
    """1 less the modulus of each of the `count` eigenvalues after the first."""
    units, inner = _leading(matrix, count + 1)
    found = inner.gaps()
    if (unknown := ~(inner.errors < _GAP_ACCURACY * found)).any():
        raise ConvergenceError(
            f"eigenvalue {len(units.shifts) + int(unknown.argmax()) + 1} is nearer the unit "
            f"circle than can be resolved: its error may be {inner.errors[unknown].max():.1g}. "
            "Hitting times stay accurate on such chains."
        )
    return np.append(np.zeros(len(units.shifts) - 1), np.minimum(found, 1))

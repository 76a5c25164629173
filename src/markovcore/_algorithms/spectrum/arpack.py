"""The largest eigenvalues of a large class, by SciPy's ARPACK, or on a line by bisection."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from markovcore._algorithms.classes import ball
from markovcore._algorithms.solver import costs
from markovcore._algorithms.spectrum.blocks import Block
from markovcore._algorithms.spectrum.deflation import leading_values
from markovcore._algorithms.spectrum.estimates import ACCURACY, EPS, Complexes, Modes
from markovcore._algorithms.spectrum.inverse import Inverse
from markovcore._core.dense import with_diagonal
from markovcore._core.optional import optional
from markovcore._core.threads import spread
from markovcore._kernels.arrays import Floats
from markovcore.errors import ConvergenceError

# Powers of two that the masses may span, for their roots to scale vectors safely.
_NARROW = 900
_LEAK = 1e-8


def largest_modes(block: Block, count: int, patience: float = np.inf) -> Modes:
    """The `count` eigenvalues inside the unit circle that have the largest modulus.

    A search by products gives up after some `patience` nanoseconds of work.
    """
    optional("scipy.sparse", f"the spectrum of a class of {block.rates.n:,} states")
    modes = _found(block, count, patience)
    order = np.argsort(modes.gaps())
    pair = np.count_nonzero(modes.gaps() <= modes.gaps()[order[:count]].max() + 4 * EPS)
    return modes.take(order[: max(count, int(pair))])


def _found(block: Block, count: int, patience: float) -> Modes:
    rates = block.rates
    if block.symmetric and np.ptp(block.mass.span()) < _NARROW and not costs.fills_in(rates):
        with np.errstate(all="ignore"), suppress(ConvergenceError):
            return _by_inverses(block, count)
    is_line = block.symmetric and rates.size == 2 * (rates.n - 1) and rates.longest() == 2
    return _of_a_line(block, count) if is_line else _by_products(block, count, patience)


def _of_a_line(block: Block, count: int) -> Modes:
    """Both ends of the spectrum of a tridiagonal matrix, however crowded they are."""
    bisect, last = optional("scipy.linalg", "bisection").eigvalsh_tridiagonal, block.rates.n - 1
    order = ball(block.rates, int(block.rates.lengths().argmin()), last, last).states
    bands = -block.leaving[order], block.scaled.at(order[:-1], order[1:])
    shifts = np.append(*(bisect(*bands, "i", ends) for ends in ((0, count), (last - count, last))))
    errors = np.full(len(shifts), 16 * EPS * block.leaving.max())
    return block.without_units(Modes(shifts.astype(complex), errors))


def _by_products(block: Block, count: int, patience: float) -> Modes:
    wanted, n = count + max(block.period - 1, 0), block.rates.n
    matrix = with_diagonal(block.scaled, 1 - block.leaving)
    array = matrix.dense_view() if block.is_dense else None
    cost = matrix.size if array is None else n * n // 6

    def search(transposed: int) -> tuple[Complexes, Floats]:
        product: Callable[[Floats], Floats]
        if array is None:
            product = (matrix.transposed() if transposed else matrix).times
        else:
            product = partial(np.matmul, array.T if transposed else array)
        return leading_values(block, product, cost, wanted, patience=patience)

    # The BLAS has threads of its own.
    runs = spread(search, 1 if block.symmetric else 2, 0 if block.is_dense else 100 * cost)
    values, errors = runs[0]
    if not block.symmetric:
        # The transpose has the same eigenvalues, but other rounding errors and other ones to miss.
        errors += 4 * abs(abs(values) - abs(runs[1][0]))
    if block.period:
        values, errors = np.append(values, 1), np.append(errors, 0)
    return block.without_units(Modes(values - 1, errors))


def _by_inverses(block: Block, count: int) -> Modes:
    """Each end of a real spectrum, where eigenvalues may crowd, as the top of an inverse."""
    gaps, errors = below, doubts = _nearest_end(block, 1, count)
    if block.period != 2:
        # Gershgorin's theorem, or else a rough norm, may show that nothing is as near to -1.
        clear = 2 - (2 * block.leaving - block.exits).max() >= gaps.max()
        if clear or Inverse(block, -1, _LEAK).scale * (gaps.max() + _LEAK) < 1e-3:
            return Modes(-gaps.astype(complex), errors)
        below, doubts = _nearest_end(block, -1, count)
    # An eigenvalue counts at the end that it is nearer to.
    tops, bottoms = gaps <= 1 + ACCURACY, below < 1 - ACCURACY
    shifts = np.append(-gaps[tops], below[bottoms] - 2)
    return Modes(shifts.astype(complex), np.append(errors[tops], doubts[bottoms] + 2 * EPS))


def _nearest_end(block: Block, sign: int, count: int) -> tuple[Floats, Floats]:
    """The least distances of eigenvalues from `sign`, and their errors.

    A very slow mode hides the others in its rounding. They are then sought again with a leak.
    """
    gaps, errors = np.zeros(count), np.full(count, np.inf)
    # What all states leak alike only shifts the spectrum, and is left out but for a trace.
    shift = float(block.exits.min()) * (1 - 1e-9)
    for leak in -shift, _LEAK - shift:
        if not (inverse := Inverse(block, sign, leak)).error < 1e-6:
            continue
        values, residuals = leading_values(block, inverse.apply, 100 * block.rates.size, count, 10)
        leading = np.argsort(-values.real)[:count]
        sizes = values.real[leading]
        found = 1 / (sizes * inverse.scale)
        doubts = found * (residuals[leading] + inverse.error) / sizes + 2 * EPS * shift
        better = np.flatnonzero((sizes > 1e-9) & (doubts < errors[: len(sizes)]))
        gaps[better], errors[better] = np.maximum(found[better] - leak, 0), doubts[better]
        if (errors <= np.minimum(ACCURACY, 1e-6 * gaps)).all():
            break
    if not errors.max() <= ACCURACY:
        raise ConvergenceError("the inverse does not resolve these modes")
    return gaps, errors

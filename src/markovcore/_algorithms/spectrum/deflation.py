"""The search for leading eigenvalues, and the evidence that none was missed.

ARPACK sees one copy of a multiple eigenvalue. So what is found is projected out, and the search
goes on until it finds nothing larger. But a cycle that is slow to leave has a ring of eigenvalues
of nearly one modulus, of which ARPACK finds any few, or none. Once there is a sign of one, the
search ends only when plain products show that all the rest are smaller.
"""

from collections.abc import Callable

import numpy as np

from markovcore._algorithms.spectrum.blocks import Block
from markovcore._algorithms.spectrum.estimates import Complexes
from markovcore._algorithms.spectrum.remainder import Effort, Remainder
from markovcore._kernels.arrays import Floats
from markovcore.errors import ConvergenceError

# Each is tried when the one before fails. The powers are primes, since a power merges eigenvalues
# that differ by a root of unity of its order.
_EFFORTS = (
    Effort(13, 30, 6, 6),
    Effort(31, 60, 2, 15),
    Effort(127, 90, 0, 10),
    Effort(509, 150, 0, 5),
)
# Beside a dense product, orthogonalising costs nothing, and a power pays only in a crowd.
_PLAIN = Effort(1, 40, 6, 6)
# The searches beyond one for each eigenvalue, and the most that each seeks beyond those wanted.
_FURTHER, _MOST_SPARE = 12, 31


@np.errstate(all="ignore")
def leading_values(
    block: Block,
    apply: Callable[[Floats], Floats],
    cost: int,
    count: int,
    width: int = 30,
    patience: float = np.inf,
) -> tuple[Complexes, Floats]:
    """The `count` largest eigenvalues of a product that costs `cost`, in order, and their errors.

    `width` is the least basis for a symmetric one.
    """
    rest = Remainder(block, apply, cost, count, patience)
    values, errors = np.zeros(0, complex), np.zeros(0)
    efforts = [Effort(1, width, 10, 1 << 30)] if block.symmetric else list(_EFFORTS)
    if block.is_dense and not block.symmetric:
        efforts.insert(0, _PLAIN)
    spare = 0 if block.symmetric else 3
    for turn in range(count + _FURTHER):
        if rest.is_zero():
            return _first(count, np.pad(values, (0, count)), np.pad(errors, (0, count)) + 1e-12)
        k = min(max(count - len(values), 1) + spare, block.rates.n - 2)
        found = rest.search(k, decoys := 0 if turn else spare, efforts[0])
        values, errors = np.append(values, found.values), np.append(errors, found.errors)
        has_ring = _has_ring(values, efforts[0].power)
        if len(values) >= count and len(found.values):
            least = np.sort(abs(values))[-count]
            is_last = found.is_whole and not has_ring and abs(found.values).max() <= least + 1e-11
            if is_last or (not block.symmetric and rest.is_below(least)):
                return _first(count, values, errors)
        if found.is_whole and has_ring:
            spare = min(2 * spare + 1, _MOST_SPARE)
        # A search that gained, and may have been content with decoys, has not failed.
        if not (found.is_whole or (decoys and len(found.values))):
            del efforts[0]
        if not efforts:
            break
    raise ConvergenceError(
        f"ARPACK does not separate the leading eigenvalues of a class of {block.rates.n:,} states. "
        "Lump the chain, or use hitting times or distance_to_stationarity."
    )


def _first(count: int, values: Complexes, errors: Floats) -> tuple[Complexes, Floats]:
    """The largest values with their errors, ties in the order of their angles."""
    order = np.lexsort((-values.imag, -values.real, -abs(values).round(13)))[:count]
    return values[order], errors[order]


def _has_ring(values: Complexes, power: int) -> bool:
    """Whether two lie far apart, one off the real axis, and their powers' moduli nearly tie.

    Exact ties come from a period, and it is no matter which of them are found.
    """
    upper = values[values.imag >= 0]
    sizes, steps = abs(upper), abs(abs(upper) - abs(upper)[:, None])
    ties = (steps > 1e-11) & (steps < np.minimum(0.01 * (1 - sizes), 1e-3 * sizes / power))
    return bool((ties & (upper.imag > 0) & (abs(upper - upper[:, None]) > 0.1 * sizes)).any())

"""Van der Vorst's BiCGSTAB. It promises nothing, so its caller judges every iterate."""

from collections.abc import Callable, Iterator
from math import inf

import numpy as np

from markovcore._core.linear import combine, inner
from markovcore._kernels.arrays import Floats

# Iterations in a row that leave the norm as it was, and so show a breakdown.
_FROZEN = 4


def bicgstab(
    apply: Callable[[Floats, Floats], object], given: Floats, shadow: Floats, patience: int
) -> Iterator[tuple[Floats, Floats, float]]:
    """Iterates for the equation whose left side `apply(x, out)` writes.

    Each is x, its residual and the norm of that, and lasts until the next is read. They end once
    the norm has not fallen fivefold in `patience` iterations.
    """
    x, image, other = np.zeros((3, len(given)))
    residual, direction = given.copy(), given.copy()
    overlap, size, least, idle, frozen = inner([shadow], residual)[0], inf, inf, 0, 0
    while idle < patience:
        apply(direction, image)
        alpha = overlap / along if (along := inner([shadow], image)[0]) else 0.0
        combine([1, -alpha], [residual, image], residual)
        apply(residual, other)
        shared, square = inner([residual, other], other)
        omega = shared / square if square else 0.0
        combine([1, alpha, omega], [x, direction, residual], x)
        combine([1, -omega], [residual, other], residual)
        overlap, square = inner([shadow, residual], residual)
        earlier, size = size, square**0.5
        if not size < inf:
            return
        yield x, residual, size
        least, idle = (size, 0) if size < least / 5 else (least, idle + 1)
        frozen = frozen + 1 if abs(size - earlier) < 1e-3 * size else 0
        if along and omega and overlap and frozen < _FROZEN:
            beta = overlap / along / omega
            combine([1, beta, -beta * omega], [residual, direction, image], direction)
        else:
            # The recurrence has broken down, or all but. It starts afresh on another shadow.
            shadow, direction[:], frozen = np.roll(shadow, 1), residual, 0
            overlap = inner([shadow], residual)[0]

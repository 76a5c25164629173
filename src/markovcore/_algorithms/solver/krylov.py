"""Van der Vorst's BiCGSTAB. It promises nothing, so its caller judges every iterate."""

from collections.abc import Callable, Iterator
from math import inf

import numpy as np

from markovcore._core.linear import combine, inner
from markovcore._kernels.arrays import Floats


def bicgstab(
    apply: Callable[[Floats, Floats], object], given: Floats, shadow: Floats, patience: int
) -> Iterator[tuple[Floats, Floats, float]]:
    """Iterates for the equation whose left side `apply(x, out)` writes.

    Each is x, its residual and the norm of that, and lasts until the next is read. They end at a
    breakdown, or once the norm has not fallen fivefold in `patience` iterations.
    """
    x, image, other = np.zeros((3, len(given)))
    residual, direction = given.copy(), given.copy()
    overlap, least, idle = inner([shadow], residual)[0], inf, 0
    while idle < patience:
        apply(direction, image)
        if not (along := inner([shadow], image)[0]):
            return
        alpha = overlap / along
        combine([1, -alpha], [residual, image], residual)
        apply(residual, other)
        shared, square = inner([residual, other], other)
        omega = shared / square if square else 0.0
        combine([1, alpha, omega], [x, direction, residual], x)
        combine([1, -omega], [residual, other], residual)
        overlap, square = inner([shadow, residual], residual)
        if not (size := square**0.5) < inf:
            return
        yield x, residual, size
        if not (omega and overlap):
            return
        beta = overlap / along / omega
        combine([1, beta, -beta * omega], [residual, direction, image], direction)
        least, idle = (size, 0) if size < least / 5 else (least, idle + 1)

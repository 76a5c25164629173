"""The fallback's elimination of one dense block, in float64 or, for a wide exponent, Decimals."""

from contextlib import AbstractContextManager
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from math import log2
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._kernels.arrays import Floats, Ints, Mask

type Numbers = NDArray[Any]


def wide_arithmetic() -> AbstractContextManager[Context]:
    """A block in which Decimals have float64's digits or more, and no end to their range."""
    return localcontext(Context(19, Emin=MIN_EMIN, Emax=MAX_EMAX))


def as_decimals(values: Floats) -> Numbers:
    """The same numbers, exactly."""
    return np.asarray(np.frompyfunc(Decimal, 1, 1)(values))


def as_powers(numbers: Numbers) -> tuple[Floats, Ints]:
    """Values of about 1, and their powers of two."""
    powers = [int((value.adjusted() + 1) * log2(10)) if value else -(2**50) for value in numbers]
    values = [value and value / Decimal(2) ** k for value, k in zip(numbers, powers, strict=True)]
    return np.array(values, np.float64), np.array(powers, np.int64)


def eliminate(upper: Numbers, lower: Numbers, summed: int, pivots: Numbers, roots: Mask) -> None:
    """Eliminate the rows of `upper` in place. A pivot is its row's sum up to `summed`."""
    count = len(upper)
    for k in range(count):
        row = upper[k, k + 1 :]
        total = row[: summed - k - 1].sum()
        roots[k] = total == 0
        pivots[k] = total or 1
        row /= pivots[k]
        for block, width in (upper[k + 1 :], len(row)), (lower, count - k - 1):
            rows = np.flatnonzero(block[:, k]) if block.dtype == object else slice(None)
            block[rows, k + 1 :] += block[rows, k, None] * row[:width]


def sweep_down(x: Numbers, upper: Numbers, pivots: Numbers, left: bool) -> None:
    """The first half of a solve with an eliminated block."""
    for k in range(len(x)):
        x[k] += (upper[:k, k] if left else upper[k, :k]) @ x[:k]
        x[k] /= 1 if left else pivots[k]


def sweep_up(x: Numbers, upper: Numbers, pivots: Numbers, left: bool) -> None:
    """The second half."""
    for k in reversed(range(len(x))):
        x[k] += (upper[k + 1 :, k] if left else upper[k, k + 1 : len(x)]) @ x[k + 1 :]
        x[k] /= pivots[k] if left else 1

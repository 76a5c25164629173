"""The fallback's elimination of one dense block, in any kind of number."""

from collections.abc import Callable
from contextlib import suppress
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, localcontext
from math import log2
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._kernels.arrays import Floats, Ints, Mask

type Numbers = NDArray[Any]
type Kind = type[np.float64 | np.longdouble | Decimal]


def widely[T](task: Callable[[Kind], T], first: Kind = np.longdouble) -> T:
    """`task` in NumPy's longest floats or, if it leaves their range, in Decimals."""
    if first is not Decimal:
        with suppress(FloatingPointError), np.errstate(all="raise"):
            return task(first)
    with localcontext(Context(19, Emin=MIN_EMIN, Emax=MAX_EMAX)):
        return task(Decimal)


def as_kind(kind: Kind, values: Floats, powers: Ints | None = None) -> Numbers:
    """The values, times two to any `powers`, as a new array."""
    numbers: Any = np.frompyfunc(kind, 1, 1)(values) if kind is Decimal else values.astype(kind)
    if powers is None:
        return np.asarray(numbers)
    return np.asarray(numbers * kind(2) ** np.where(values, powers, 0).astype(numbers.dtype))


def as_powers(numbers: Numbers) -> tuple[Floats, Ints]:
    """Values of about 1, and their powers of two."""
    values: Any
    powers: Any
    if numbers.dtype == object:
        powers = [int((value.adjusted() + 1) * log2(10)) for value in numbers]
        values = [x and x / Decimal(2) ** k for x, k in zip(numbers, powers, strict=True)]
    else:
        values, powers = np.frexp(numbers)
    values = np.array(values, np.float64)
    return values, np.where(values, np.array(powers, np.int64), -(2**50))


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
            rows = slice(None) if block.dtype.char == "d" else np.flatnonzero(block[:, k])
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

"""Checks on single numbers and shapes. Each is written so that NaN fails it."""

import math
import reprlib
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, cast

import numpy as np

from markovcore._core.limits import require_states
from markovcore.errors import InputError


def whole_number(value: object, name: str, least: int = 0) -> int:
    """`value` as an int. A float such as 1e6 is taken if it is whole."""
    if type(value) is int and value >= least:
        return value
    # NumPy's durations claim to be integers.
    whole = isinstance(value, Real) and not isinstance(value, np.timedelta64)
    whole = whole and (isinstance(value, Integral) or float(cast(float, value)).is_integer())
    if whole and not isinstance(value, bool) and (number := int(cast(int, value))) >= least:
        return number
    raise InputError(f"{name} is {reprlib.repr(value)}. Give a whole number, {least} or more.")


def real_number(
    value: object, name: str, low: float = 0, high: float = math.inf, ends: str = "[)"
) -> float:
    """`value` as a float between `low` and `high`; `ends` are the interval's brackets."""
    if isinstance(value, float | Real):
        try:
            number = float(value)
        except OverflowError:
            number = math.nan
        above = number >= low if ends[0] == "[" else number > low
        below = number <= high if ends[1] == "]" else number < high
        if above and below:
            return number
    raise InputError(
        f"{name} is {reprlib.repr(value)}. Give a number in {ends[0]}{low:g}, {high:g}{ends[1]}."
    )


def one_of[T](value: T, name: str, choices: Sequence[T]) -> T:
    """`value`, if it is among the choices."""
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(
        f"{name} is {reprlib.repr(value)}. Use one of {', '.join(map(repr, choices))}."
    )


def array_shape(size: Any, name: str = "size") -> tuple[int, ...]:
    """A count or a tuple of counts, as a shape. None is the shape of a single value."""
    if size is None:
        return ()
    if isinstance(size, tuple | list) or getattr(size, "ndim", 0) == 1:
        return tuple(whole_number(length, name) for length in size)
    return (whole_number(size, name),)


def require_filled(shape: tuple[int, ...]) -> None:
    """Refuse the shape of an empty matrix."""
    if 0 in shape:
        raise InputError("the matrix is empty. Give at least one state.")


def require_square(shape: tuple[int, ...]) -> None:
    """Refuse the shape of an unlabelled matrix unless it is n x n."""
    require_filled(shape)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(
            f"the matrix has shape {shape}, which is not square. Give a row and a column for "
            "each state, or labels: a DataFrame, a dict of dicts, or mc.Edges for a list of links."
        )
    require_states(shape[0])

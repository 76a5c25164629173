"""Python objects by the million: reading lists of them, and writing arrays."""

from collections import defaultdict
from contextlib import suppress
from itertools import chain, count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._kernels.arrays import Floats, Indices, Ints


def number(items: list[Any], numbers: dict[Any, int], growing: bool = True) -> Indices:
    """Each item's entry in `numbers`. A new item is added with the next number, or else gets -1."""
    if not growing:
        return np.fromiter(map(numbers.get, items, repeat(-1)), np.int32, len(items))
    grown = defaultdict(count(len(numbers)).__next__, numbers)
    codes = np.fromiter(map(grown.__getitem__, items), np.int32, len(items))
    numbers.update(grown)
    return codes


def pick(labels: NDArray[Any], places: Ints, out: NDArray[Any]) -> None:
    """Fill a 2-D array of objects with those of the contiguous `labels` at the `places`."""
    out[:] = labels.take(places)


def floats(rows: list[Any]) -> Floats | None:
    """Lists of one length that hold only Python's floats and ints, as an array; else None."""
    if set(map(type, rows)) != {list} or len(set(map(len, rows))) != 1:
        return None
    plain = set(map(type, chain.from_iterable(rows))) <= {float, int}
    return np.array(rows, np.float64) if plain else None


def integers(items: list[Any]) -> Ints | None:
    """A list that is not empty as an array, if it holds only ints that fit; else None."""
    with suppress(OverflowError):
        if type(items[0]) is int and set(map(type, items)) == {int}:
            return np.fromiter(items, np.int64, len(items))
    return None

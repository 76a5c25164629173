"""The distinct items of an array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._kernels.arrays import Indices
from markovcore._kernels.fallback.lists import number


def distinct(values: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    """The distinct items as they first come, and the place of each item among them.

    The values are contiguous integers or text of a fixed width.
    """
    if values.dtype.kind in "US":
        # Text is slow to sort.
        numbers: dict[Any, int] = {}
        found = number(values.tolist(), numbers)
        return np.array(list(numbers), values.dtype), found
    items, codes = np.unique_inverse(values)
    firsts = np.full(len(items), len(values))
    np.minimum.at(firsts, codes, np.arange(len(values)))
    order, places = np.argsort(firsts), np.empty(len(items), np.int32)
    places[order] = np.arange(len(items))
    return items[order], places[codes]

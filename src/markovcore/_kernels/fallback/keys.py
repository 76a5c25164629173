"""The distinct items of an array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._kernels.arrays import Indices


def distinct(values: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    """The distinct items as they first come, and the place of each item among them.

    The values are contiguous integers or text of a fixed width.
    """
    items, codes = np.unique_inverse(values)
    firsts = np.full(len(items), len(values))
    np.minimum.at(firsts, codes, np.arange(len(values)))
    order, places = np.argsort(firsts), np.empty(len(items), np.int32)
    places[order] = np.arange(len(items))
    return items[order], places[codes]

from typing import Any

from numpy.typing import NDArray

from markovcore._kernels.arrays import Indices

def distinct(values: NDArray[Any]) -> tuple[NDArray[Any], Indices]: ...

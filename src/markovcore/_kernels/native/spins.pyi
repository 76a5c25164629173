import numpy as np
from numpy.typing import NDArray

from markovcore._kernels.arrays import Floats, Graph, Indices, Ints

def colour(indptr: Ints, indices: Indices) -> Indices: ...
def sweep(
    graph: Graph,
    scale: float,
    uniforms: Floats,
    spins: NDArray[np.int8],
    fields: Ints,
    first: int,
    every: int,
    kept: NDArray[np.int8],
    changes: Ints,
) -> None: ...

from markovcore._kernels.arrays import Floats, Ints, Rows
from markovcore._kernels.fallback.cascades import Large

def solve(
    matrix: Rows, exits: Floats, bounds: Ints, given: Floats, left: bool, tiny: int, large: Large
) -> tuple[Floats, Ints]: ...

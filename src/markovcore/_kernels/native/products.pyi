from markovcore._kernels.arrays import Floats, Indices, Ints, Rows, Spread

class Product:
    blocks: int

    def __init__(
        self, indptr: Ints, indices: Indices, weights: Floats | None, share: Floats, spread: Spread
    ) -> None: ...
    def step(
        self,
        block: int,
        before: Floats,
        after: Floats,
        damping: float,
        base: Floats,
        lift: float,
        exact: bool,
    ) -> tuple[float, float]: ...

def pull(
    matrix: Rows, rows: Indices, x: Floats, scale: Floats | None, base: Floats | None, out: Floats
) -> None: ...
def pull_exactly(
    matrix: Rows, rows: Indices, x: Floats, diagonal: Floats, base: Floats, out: Floats
) -> None: ...

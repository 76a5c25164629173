from markovcore._kernels.arrays import Floats, Indices, Ints, Spread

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
        holding: float,
        exact: bool,
    ) -> tuple[float, float]: ...

from markovcore._kernels.arrays import ByStretch, Floats, Indices, Ints

NARROW_PAIRS: int

class Walker:
    lanes: int

    def __init__(
        self, indptr: Ints, indices: Indices, data: Floats, by_stretch: ByStretch
    ) -> None: ...
    def walk(self, current: Ints, uniforms: Floats, out: Ints) -> None: ...

class Scanner:
    lanes: int

    def __init__(self, indptr: Ints, indices: Indices | None, data: Floats) -> None: ...
    def walk(self, current: Ints, uniforms: Floats, out: Ints) -> None: ...

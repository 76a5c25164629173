from markovcore._kernels.arrays import Floats, Indices, Ints

NARROW_PAIRS: int

class Walker:
    lanes: int

    def __init__(self, indptr: Ints, indices: Indices, data: Floats) -> None: ...
    def walk(self, current: Ints, uniforms: Floats, out: Ints) -> None: ...

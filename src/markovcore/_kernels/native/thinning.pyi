from markovcore._kernels.arrays import Floats, Indices, Ints, Rows

class Thinning:
    core: Ints
    exits: Floats
    entries: tuple[Indices, Indices, Floats]

    def __init__(self, rows: Rows, exits: Floats) -> None: ...
    def forward(self, values: Floats, powers: Ints, left: bool) -> None: ...
    def back(self, values: Floats, powers: Ints, left: bool) -> None: ...

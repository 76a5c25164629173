from markovcore._kernels.arrays import Floats, Indices, Rows

def pull(
    matrix: Rows, rows: Indices, x: Floats, scale: Floats | None, base: Floats | None, out: Floats
) -> None: ...
def pull_exactly(
    matrix: Rows, rows: Indices, x: Floats, diagonal: Floats, base: Floats, out: Floats
) -> None: ...

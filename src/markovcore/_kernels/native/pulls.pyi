from markovcore._kernels.arrays import Floats, Indices, Ints, Rows

def pull(
    matrix: Rows,
    order: Indices | None,
    x: Floats,
    scale: Floats | None,
    base: Floats | None,
    out: Floats,
    first: int,
    last: int,
) -> None: ...
def pull_exactly(
    matrix: Rows, x: Floats, diagonal: Floats, base: Floats, out: Floats, first: int, last: int
) -> None: ...
def pull_shares(matrix: Rows, rows: Floats, out: Floats, first: int, last: int) -> None: ...
def push(matrix: Rows, rows: Ints, scale: Floats, x: Floats) -> None: ...

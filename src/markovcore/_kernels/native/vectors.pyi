from collections.abc import Sequence

from markovcore._kernels.arrays import Floats

def inner(vectors: Sequence[Floats], other: Floats, first: int, last: int) -> list[float]: ...
def combine(
    weights: Sequence[float], vectors: Sequence[Floats], out: Floats, first: int, last: int
) -> None: ...
def moments(
    shares: Floats,
    values: Floats,
    origin: float,
    mean: float,
    out: Floats | None,
    first: int,
    last: int,
) -> list[float]: ...
def farthest(rows: Floats, other: Floats) -> tuple[float, int]: ...

from typing import Any

from numpy.typing import NDArray

from markovcore._kernels.arrays import Floats, Indices, Ints, Mask
from markovcore._kernels.fallback.counts import Codes

def tally(codes: NDArray[Any], low: int, counts: Ints) -> None: ...
def mark(codes: NDArray[Any], low: int, present: Mask) -> None: ...
def recode(codes: NDArray[Any], low: int, table: Indices, out: Indices) -> None: ...
def rank_runs(keys: Ints, order: Ints, ranks: Indices, starts: Ints) -> int: ...
def tabulate(
    codes: Codes, ends: Ints, lag: int, low: int, first: int, last: int, table: Ints
) -> None: ...
def tabulate_runs(
    codes: Codes, ends: Ints, lag: int, low: int, first: int, last: int, n: int, table: Ints
) -> None: ...
def size_buckets(
    codes: Codes, ends: Ints, lag: int, low: int, first: int, last: int, shift: int, sizes: Ints
) -> None: ...
def fill_buckets(
    codes: Codes,
    ends: Ints,
    lag: int,
    low: int,
    first: int,
    last: int,
    shift: int,
    bits: int,
    cursors: Ints,
    keys: NDArray[Any],
) -> None: ...
def write_runs(
    keys: NDArray[Any], bits: int, ends: Ints, columns: Indices, counts: Floats
) -> None: ...

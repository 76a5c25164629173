from markovcore._kernels.arrays import Floats, Indices, Ints, Links, Rows

def potential(indptr: Ints, indices: Indices, rates: Floats) -> tuple[Floats, Ints, int] | None: ...
def is_balanced(
    indptr: Ints,
    indices: Indices,
    rates: Floats,
    mantissas: Floats,
    exponents: Ints,
    tolerance: float,
) -> bool: ...
def pair(rows: Rows, columns: Rows) -> Links: ...
def relax(
    indptr: Ints, origins: Indices, rates: Floats, leaving: Floats, mass: Floats, holding: float
) -> None: ...
def downstream(
    indptr: Ints, origins: Indices, flows: Floats, group: Indices, groups: int
) -> Indices: ...
def coarsen(
    origins: Indices,
    rates: Floats,
    mass: Floats,
    slots: Indices,
    coarse_origins: Indices,
    groups: int,
) -> tuple[Floats, Floats]: ...
def match(indptr: Ints, indices: Indices, ties: Floats, needs: Floats) -> tuple[Indices, int]: ...
def contract(
    indptr: Ints, indices: Indices, data: Floats, group: Indices, by_group: Ints, groups: int
) -> tuple[Ints, Indices, Floats, Indices]: ...

from markovcore._kernels.arrays import Indices, Ints, Mask

def minimum_degree(
    indptr: Ints,
    indices: Indices,
    held: Mask,
    most_flops: float,
    most_work: float,
) -> tuple[Indices, Ints] | None: ...
def borders(
    indptr: Ints, indices: Indices, order: Indices, bounds: Ints, most_cells: int
) -> tuple[Ints, Indices, Indices] | None: ...

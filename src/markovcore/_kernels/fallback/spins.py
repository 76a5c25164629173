"""Heat-bath sweeps of an Ising model whose couplings are integers."""

from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray

from markovcore._kernels.arrays import Floats, Graph, Indices, Ints, entries_of


def colour(indptr: Ints, indices: Indices) -> Indices:
    """For each state in turn, the least colour that no earlier neighbour has."""
    ends, others = indptr.data, indices.data
    colours: list[int] = []
    for state in range(len(ends) - 1):
        taken = {colours[other] for other in others[ends[state] : ends[state + 1]] if other < state}
        colours.append(next(least for least in count() if least not in taken))
    return np.array(colours, np.int32)


def sweep(
    graph: Graph,
    scale: float,
    uniforms: Floats,
    spins: NDArray[np.int8],
    fields: Ints,
    first: int,
    every: int,
    kept: NDArray[np.int8],
    changes: Ints,
) -> None:
    """Sweep once for each row of `uniforms`, keeping the local `fields` up to date.

    The k-th spin in order turns up if its field times `scale` exceeds the log odds of the row's
    k-th entry, and else down. `changes` gets each sweep's change of energy, and `kept` the spins
    after sweeps `first`, `first + every` and so on.
    """
    indptr, indices, couplings, order, bounds = graph
    shades = [(slice(a, b), order[a:b].astype(np.intp)) for a, b in pairwise(bounds.tolist())]
    changes[:] = 0
    with np.errstate(divide="ignore"):
        noise = np.log(uniforms / (1 - uniforms))
    for t, row in enumerate(noise):
        for part, states in shades:
            flips = states[(fields[states] * scale > row[part]) != (spins[states] > 0)]
            if len(flips):
                spins[flips] = signs = -spins[flips]
                changes[t] -= 2 * (signs * fields[flips]).sum()
                owner, slots = entries_of(indptr, flips)
                np.add.at(fields, indices[slots], 2 * signs[owner] * couplings[slots])
        place, late = divmod(t - first, every)
        if not late and 0 <= place < len(kept):
            kept[place] = spins

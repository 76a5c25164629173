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

    Each array but the graph's has a leading axis of chains, and its last axis is contiguous.
    The k-th spin in order turns up if its field times `scale` exceeds the log odds of the row's
    k-th entry, and else down. `changes` gets each sweep's change of energy, and `kept` the spins
    after sweeps `first`, `first + every` and so on.
    """
    indptr, indices, couplings, order, bounds = graph
    shades = [(slice(a, b), order[a:b].astype(np.intp)) for a, b in pairwise(bounds.tolist())]
    changes[:] = 0
    with np.errstate(divide="ignore"):
        noise = np.log(uniforms / (1 - uniforms))
    n, flat = spins.shape[1], fields.reshape(-1)
    for t in range(noise.shape[1]):
        for part, states in shades:
            ups = fields.take(states, 1) * scale > noise[:, t, part]
            chains, places = (ups != (spins.take(states, 1) > 0)).nonzero()
            if len(flips := states[places]):
                spins.put(cells := chains * n + flips, signs := -spins.take(cells))
                np.add.at(changes[:, t], chains, -2 * signs * flat[cells])
                owner, slots = entries_of(indptr, flips)
                targets = chains[owner] * n + indices[slots]
                np.add.at(flat, targets, 2 * signs[owner] * couplings[slots])
        place, late = divmod(t - first, every)
        if not late and 0 <= place < kept.shape[1]:
            kept[:, place] = spins

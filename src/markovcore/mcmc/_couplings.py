"""The couplings of an Ising model: their check, and the energy that they give."""

from functools import partial
from typing import Any

import numpy as np

from markovcore._core.labels import brief
from markovcore._core.matrices import Table
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, Indices
from markovcore.errors import InputError
from markovcore.mcmc._sweeps import Spins


def symmetric(table: Table) -> Sparse:
    """The couplings without their diagonal, checked."""
    matrix, states, _ = table
    if not np.isfinite(matrix.data).all():
        slot = int(np.isfinite(matrix.data).argmin())
        pair = brief(states[matrix.sources()[slot]]), brief(states[matrix.indices[slot]])
        raise InputError(
            f"the coupling of {pair[0]} and {pair[1]} is {matrix.data[slot]}. Give finite numbers."
        )
    rows, columns = matrix.sources(), matrix.indices
    if (rows == columns).any():
        matrix = matrix.off_diagonal()
        rows, columns = matrix.sources(), matrix.indices
    repeats = (rows[1:] == rows[:-1]) & (columns[1:] == columns[:-1])
    turned = Sparse.from_entries(matrix.n, columns, rows, matrix.data)
    if matrix.equals(turned) and not repeats.any():
        return turned.without_zeros()
    # A second pass removes repeated entries that cancelled.
    matrix = matrix.tidied().without_zeros()
    rows = matrix.sources()
    back = matrix.at(matrix.indices, rows)
    # Rounding is judged beside the largest coupling of the spin whose couplings are smaller.
    # Those of a free spin may be nothing but the noise of an inversion.
    largest = np.zeros(matrix.n)
    for ends in rows, matrix.indices:
        np.maximum.at(largest, ends, abs(matrix.data))
    scales = np.minimum(largest[rows], largest[matrix.indices])
    noise = 1e-14 * abs(table.matrix.data).max(initial=0)
    if (uneven := abs(matrix.data - back) > 3e-7 * scales + noise).any():
        slot = int(uneven.argmax())
        raise InputError(
            f"the couplings are not symmetric: {brief(states[rows[slot]])} to "
            f"{brief(states[matrix.indices[slot]])} is {matrix.data[slot]:.15g}, and back is "
            f"{back[slot]:.15g}. If each pair is listed once, add the transpose."
        )
    if np.array_equal(matrix.data, back):
        return matrix
    return matrix.with_data(np.where(back != 0, matrix.data / 2 + back / 2, 0)).tidied()


def energies(couplings: Sparse, field: Floats, spins: Spins) -> Floats:
    """The energy of each row of spins."""
    n = couplings.n
    if n**2 <= 30 * couplings.size and len(spins) > 8:
        bonds, height = partial(_by_array, couplings.dense_view()), max(2**18 // n, 1)
    else:
        upper = (rows := couplings.sources()) < couplings.indices
        bonds = partial(_by_pairs, rows[upper], couplings.indices[upper], couplings.data[upper])
        height = max(2**20 // (couplings.size + n), 1)
    parts = np.split(spins, range(height, len(spins), height))
    return np.concatenate([0.0 - bonds(part) - part @ field for part in parts])


def _by_array(couplings: Floats, spins: Spins) -> Any:
    return np.einsum("kn,kn->k", spins @ couplings, spins) / 2


def _by_pairs(rows: Indices, columns: Indices, couplings: Floats, spins: Spins) -> Any:
    return (spins.take(rows, 1) * spins.take(columns, 1)) @ couplings

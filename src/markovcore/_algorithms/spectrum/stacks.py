"""The eigenvalues of many small open classes, a stack of one size at a time."""

import numpy as np

from markovcore._algorithms.classes import members
from markovcore._algorithms.spectrum.estimates import ACCURACY, Complexes, Modes, rounding
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, Ints, Mask

LARGEST = 24
_CELLS = 1 << 20


def easy_modes(matrix: Sparse, labels: Ints, leaving: Floats) -> tuple[list[Modes], Ints]:
    """The modes of those of the classes that need no special care, and the other classes."""
    states, starts = matrix._derived(members)
    sizes, parts, hard = np.diff(starts)[labels], [], [labels[:0]]
    for size in np.unique(sizes).tolist():
        alike = labels[sizes == size]
        for some in np.array_split(alike, len(alike) * size * size // _CELLS + 1):
            own = states[starts[some, None] + np.arange(size)]
            stack = matrix.at(np.repeat(own, size), np.tile(own, size).ravel())
            stack = stack.reshape(-1, size, size)
            stack[:, range(size), range(size)] = -leaving[own]
            shifts, errors, is_easy = _solved(stack, leaving[own].max(axis=1)[:, None])
            parts.append(Modes(shifts[is_easy].ravel(), errors[is_easy].ravel()))
            hard.append(some[~is_easy])
    return parts, np.concatenate(hard)


def _solved(stack: Floats, fastest: Floats) -> tuple[Complexes, Floats, Mask]:
    """Eigenvalues, errors judged as for one block, and which matrices have only small errors."""
    size = stack.shape[1]
    noise = rounding(size) * fastest
    change = np.random.default_rng(0).standard_normal((size, size)) / size**0.5
    values, moved = (
        np.linalg.eigvals(matrices).astype(complex)
        for matrices in (stack, stack + noise[:, None] * change)
    )
    errors = noise + 4 * abs(values[:, :, None] - moved[:, None]).min(axis=2)
    return values, errors, (errors < np.minimum(ACCURACY, 1e-7 * abs(values))).all(axis=1)

"""The eigenvalues of many small open classes, a stack of one size at a time."""

import numpy as np

from markovcore._algorithms.classes import members
from markovcore._algorithms.spectrum.estimates import ACCURACY, Modes, rounding, solved_again
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, Ints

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
            shifts = np.linalg.eigvals(stack).astype(complex)
            noise = rounding(size) * leaving[own].max(axis=1, keepdims=True)
            errors = solved_again(stack, shifts, noise)[1]
            is_easy = (errors < np.minimum(ACCURACY, 1e-7 * abs(shifts))).all(axis=1)
            parts.append(Modes(shifts[is_easy].ravel(), errors[is_easy].ravel()))
            hard.append(some[~is_easy])
    return parts, np.concatenate(hard)

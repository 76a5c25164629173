"""The time of stepping and of squaring, in rough nanoseconds, by which to choose between them."""

import numpy as np

from markovcore._core.limits import MAX_CELLS
from markovcore._core.sparse import Sparse

# No job is begun that takes longer than the first. The second is then spent on watching it settle.
TOO_LONG, WATCHING = 1e13, 2e10
# A job that takes longer than the first is watched for the walk to settle. So is one of many steps,
# unless squaring takes less than the second.
LONG, _BRIEF = 3e9, 1e8
# The relative error that one step may add, and the most that a jump to the limit may.
ROUNDING, SETTLED = 1e-16, 1e-10
FEW_ROUNDINGS = SETTLED / ROUNDING
# What underflow may take from any step.
UNDERFLOW = 1e-300


def steps_densely(matrix: Sparse) -> bool:
    """Whether a dense product is the faster one."""
    return matrix.n**2 <= min(3 * matrix.size + 10_000, MAX_CELLS)


def _dense_step_cost(n: int) -> float:
    return 800 + 0.15 * n * n


def sparse_step_cost(matrix: Sparse) -> float:
    """The time of one product by compressed rows."""
    return 3000 + 0.5 * matrix.size + matrix.n


def step_cost(matrix: Sparse) -> float:
    """The time of one step of a distribution."""
    return _dense_step_cost(matrix.n) if steps_densely(matrix) else sparse_step_cost(matrix)


def squaring_cost(n: int) -> float:
    """The time of one dense matrix product, or infinity if it passes the limit of size."""
    return 8000 + 3 * n * n + 0.02 * n**3 if n * n <= MAX_CELLS else np.inf


def is_worth_watching(has_many_steps: bool, stepping: float, squaring: float) -> bool:
    """Whether to look for a walk to settle, given the times of the two plain ways."""
    return min(stepping, squaring) > LONG or (has_many_steps and squaring >= min(stepping, _BRIEF))


def array_step_cost(matrix: Sparse) -> float:
    """The time of the product of compressed rows with a full square array."""
    return 3000 + matrix.n * (0.3 * matrix.size + matrix.n)

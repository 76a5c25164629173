"""From weights to transition probabilities, with a choice for rows that have no weight."""

from typing import Any, Literal, get_args

import numpy as np

from markovcore._algorithms.classes import classes, cycles, reaching
from markovcore._core.dense import stored
from markovcore._core.limits import MAX_CELLS, require_cells
from markovcore._core.matrices import Table
from markovcore._core.scalars import one_of
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._core.weights import dead_end_error, stochastic, tidy, weights_of
from markovcore._kernels.arrays import Ints
from markovcore.errors import InputError

DeadEnds = Literal["error", "absorb", "uniform", "drop"]


def from_weights(table: Table, dead_ends: DeadEnds) -> tuple[Sparse, States[Any]]:
    """The transition matrix whose rows are proportional to the table's, and its states."""
    one_of(dead_ends, "dead_ends", get_args(DeadEnds))
    table, survey = weights_of(table)
    matrix, survey = tidy(table.matrix, survey)
    if survey.least_sum > 0:
        return table.own(stochastic(matrix, survey)), table.states
    if dead_ends == "error":
        raise dead_end_error(table.states, survey)
    if dead_ends == "drop":
        kept = lasting(matrix)
        return from_weights(Table(matrix.submatrix(kept), table.states.take(kept)), "error")
    dead = np.flatnonzero(survey.sums == 0)
    width = matrix.n if dead_ends == "uniform" else 1
    if dead_ends == "uniform":
        require_cells(
            len(dead) * width,
            f"dead_ends='uniform' for {len(dead):,} of {matrix.n:,} states",
            "Use 'absorb' or 'drop', or mc.pagerank, which does not store these jumps.",
        )
        if 4 * len(dead) > matrix.n and matrix.n**2 <= MAX_CELLS:
            array = matrix.dense()
            array[dead] = 1
            return stochastic(stored(array)), table.states
    targets = np.tile(np.arange(width), len(dead)) if dead_ends == "uniform" else dead
    slots = np.repeat(matrix.indptr[dead], width)
    indptr = matrix.indptr + width * dead.searchsorted(np.arange(matrix.n + 1))
    filled = Sparse(
        indptr, np.insert(matrix.indices, slots, targets), np.insert(matrix.data, slots, 1)
    )
    return stochastic(filled), table.states


def lasting(matrix: Sparse) -> Ints:
    """The states that remain when dead ends are removed until there are none."""
    if matrix.is_full:
        # Hardly a state leads only to dead ends, so a few products show which.
        alive = np.ones(matrix.n)
        for _ in range(3):
            earlier, alive = alive, np.sign(matrix.times(alive))
            if alive.any() and np.array_equal(earlier, alive):
                return np.flatnonzero(alive)
    on_cycle = matrix._derived(cycles).periods[matrix._derived(classes).number] > 0
    if not on_cycle.any():
        raise InputError(
            "dead_ends='drop' leaves no state, because every path ends in a dead end. Use 'absorb'."
        )
    return np.flatnonzero(reaching(matrix, on_cycle))

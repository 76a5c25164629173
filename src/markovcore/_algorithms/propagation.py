"""Distributions after some steps."""

from collections.abc import Callable, Iterator

import numpy as np

from markovcore._algorithms.iteration import Iterate, Operator
from markovcore._algorithms.powers import by_squaring
from markovcore._algorithms.settling import Watch
from markovcore._algorithms.step_costs import (
    TOO_LONG,
    WATCHING,
    is_worth_watching,
    squaring_cost,
    step_cost,
    steps_densely,
)
from markovcore._core.limits import require_memory
from markovcore._core.progress import progress
from markovcore._core.sparse import Sparse
from markovcore._kernels import expect
from markovcore._kernels.arrays import Floats
from markovcore.errors import TooLargeError


def _full(matrix: Sparse) -> Floats:
    return matrix.dense_view()


def _trajectory(matrix: Sparse, mass: Floats) -> Iterator[Floats]:
    """`mass` times each power of the matrix from 0 on. An item lasts until the next is read."""
    yield mass
    if steps_densely(matrix):
        dense = matrix._derived(_full)
        while True:
            yield (mass := mass.dot(dense))
    iterate = Iterate(matrix._derived(Operator.of), mass)
    while True:
        iterate.step()
        yield iterate.mass


def follow(
    matrix: Sparse, mass: Floats, steps: int, visit: Callable[[int, Floats], object]
) -> tuple[int, Floats]:
    """Call `visit(step, vector)` for steps 0..`steps`, or until it is true; return that pair."""
    expect(steps * matrix.size)
    with progress("steps", steps + 1, min(steps, 1e30) * step_cost(matrix)) as advance:
        for step, now in enumerate(_trajectory(matrix, mass)):
            advance(1)
            if visit(step, now) or step == steps:
                break
    return step, now


def evolve(matrix: Sparse, mass: Floats, steps: int) -> Floats:
    """The distribution at each of 0..steps."""
    require_memory(
        8 * (steps + 1) * matrix.n,
        f"a table of {steps + 1:,} distributions",
        "Use step for the ones that you need.",
    )
    out = np.empty((steps + 1, matrix.n))
    follow(matrix, mass, steps, out.__setitem__)
    out[1:] /= out[1:].sum(axis=1, keepdims=True)
    return out


def advance(matrix: Sparse, start: int | Floats, steps: int) -> Floats:
    """The distribution after `steps` from a state or from a distribution."""
    is_worth_trying = steps <= 10_000 and step_cost(matrix) > 5e4
    if isinstance(start, int):
        few = np.array([start]), np.ones(1)
    elif is_worth_trying and 8 * np.count_nonzero(held := start > 0) < matrix.n:
        few = (states := np.flatnonzero(held)), start[states]
    else:
        return _through_all(matrix, start, steps)
    # While few states hold mass, only their rows are read.
    while is_worth_trying and steps and (moved := matrix.carried(*few)):
        few, steps = moved, steps - 1
    mass = np.zeros(matrix.n)
    mass[few[0]] = few[1] if steps else few[1] / few[1].sum()
    return _through_all(matrix, mass, steps) if steps else mass


def _through_all(matrix: Sparse, mass: Floats, steps: int) -> Floats:
    """`advance` by stepping or by squaring, whichever costs less."""
    cost = step_cost(matrix)
    stepping, squaring = min(steps, 1e30) * cost, steps.bit_length() * squaring_cost(matrix.n)
    if is_worth_watching(steps >= 1000, stepping, squaring):
        is_feasible = stepping <= min(squaring, TOO_LONG)
        most = steps if is_feasible else min(int(min(squaring / 8, WATCHING) / cost) + 1, steps)
        watch = Watch(matrix, steps, most, endless=min(stepping, squaring) > TOO_LONG)
        taken, mass = follow(matrix, mass, most, watch)
        mass, steps = watch.future or (mass.copy(), steps - taken)
        if steps and not watch.future and squaring == np.inf:
            raise TooLargeError(
                f"the chain has too many states to square, and with {steps:,} steps to go the "
                "distribution has not settled. Take fewer steps, or use long_run."
            )
    if steps and squaring < min(steps, 1e30) * cost:
        mass = by_squaring(matrix.dense_view(), mass, steps)
    else:
        mass = follow(matrix, mass, steps, lambda step, now: False)[1]
    result: Floats = mass / mass.sum()
    return result

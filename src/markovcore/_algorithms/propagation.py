"""Distributions and matrices after some steps.

Only positive numbers are added and multiplied, and rows are scaled back to sum to 1 after each
matrix product. Rounding thus never compounds, however many steps a product stands for.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from markovcore._algorithms.classes import classes, cycles, recurrent
from markovcore._algorithms.iteration import Iterate, Operator
from markovcore._algorithms.stationary import equilibrium
from markovcore._core.dense import stored
from markovcore._core.limits import MAX_CELLS, require_cells, require_memory
from markovcore._core.progress import progress
from markovcore._core.sparse import Sparse
from markovcore._core.weights import stochastic
from markovcore._kernels import expect, kernels
from markovcore._kernels.arrays import Floats, Rows, sums_at
from markovcore.errors import TooLargeError

# Costs are in rough nanoseconds. Past the first, `advance` watches for the walk to settle. Past
# the second it will not go, and it spends no more than the third on watching in that case.
_LONG, TOO_LONG, WATCHING = 3e9, 1e13, 2e10
# The L1 distance from its limit at which a distribution counts as settled.
_SETTLED = 1e-10
# Multiplications in one call of the BLAS.
_SLICE = 5 * 10**9


def _steps_densely(matrix: Sparse) -> bool:
    """Whether a dense product is the faster one."""
    return matrix.n**2 <= min(3 * matrix.size + 10_000, MAX_CELLS)


def _full(matrix: Sparse) -> Floats:
    return matrix.dense_view()


def _dense_step_cost(n: int) -> float:
    return 800 + 0.15 * n * n


def sparse_step_cost(matrix: Sparse) -> float:
    """The time of one product by compressed rows."""
    return 3000 + 0.5 * matrix.size + matrix.n


def step_cost(matrix: Sparse) -> float:
    """The time of one step of a distribution."""
    return _dense_step_cost(matrix.n) if _steps_densely(matrix) else sparse_step_cost(matrix)


def squaring_cost(n: int) -> float:
    """The time of one dense matrix product, or infinity if it passes the limit of size."""
    return 8000 + 3 * n * n + 0.02 * n**3 if n * n <= MAX_CELLS else np.inf


def _trajectory(matrix: Sparse, mass: Floats) -> Iterator[Floats]:
    """`mass` times each power of the matrix from 0 on. An item lasts until the next is read."""
    yield mass
    if _steps_densely(matrix):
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


def advance(matrix: Sparse, mass: Floats, steps: int) -> Floats:
    """The distribution after `steps`, by stepping or by squaring, whichever costs less."""
    stepping = min(steps, 1e30) * step_cost(matrix)
    squaring = steps.bit_length() * squaring_cost(matrix.n)
    if min(stepping, squaring) > _LONG:
        budget = stepping if stepping <= min(squaring, TOO_LONG) else min(squaring / 8, WATCHING)
        mass, steps = _until_settled(matrix, mass, steps, int(budget / step_cost(matrix)) + 1)
        if steps and squaring == np.inf:
            raise TooLargeError(
                f"the chain has too many states to square, and with {steps:,} steps to go the "
                "distribution has not settled. Take fewer steps, or use long_run."
            )
    if steps and squaring < stepping:
        mass = _by_squaring(matrix.dense_view(), mass, steps)
    else:
        mass = follow(matrix, mass, steps, lambda step, now: False)[1]
    result: Floats = mass / mass.sum()
    return result


def dense_product(first: Floats, second: Floats) -> Floats:
    """The product of two stochastic arrays."""
    if first.size * len(second) < _SLICE:
        product = first @ second
    else:
        # In slices, so that Ctrl-C need not wait for the whole.
        product, height = np.empty_like(first), max(_SLICE // second.size, 32)
        for row in range(0, len(first), height):
            np.matmul(first[row : row + height], second, out=product[row : row + height])
    product /= product.sum(axis=-1, keepdims=True)
    return product


def has_settled(power: Floats, earlier: Floats) -> bool:
    """Whether squaring changed nothing. An entry on its way doubles, however small it is."""
    parts = (power[0], earlier[0]), (power, earlier)
    return all((abs(now - before) <= 1e-14 * now).all() for now, before in parts)


def _by_squaring(power: Floats, mass: Floats | None, steps: int) -> Floats:
    """`mass`, a vector or a matrix or None for the identity, times `power` to the `steps`."""
    while steps > 1:
        if steps & 1:
            mass = power if mass is None else dense_product(mass, power)
        power, earlier = dense_product(power, power), power
        steps = 1 if steps > 3 and has_settled(power, earlier) else steps >> 1
    return power if mass is None else dense_product(mass, power)


def _until_settled(matrix: Sparse, mass: Floats, steps: int, most: int) -> tuple[Floats, int]:
    """Take at most `most` steps; return the distribution and the steps that are left.

    In the limit, each cyclic subclass of a closed class holds its mass in stationary proportions
    and hands it to the next. No step moves two distributions apart, so once the walk is near that
    form, the remaining steps are a rotation.
    """
    inside = recurrent(matrix)
    number = matrix._derived(classes).number
    periods, depths = matrix._derived(cycles)
    periods = np.maximum(periods, 1)
    firsts = (np.cumsum(periods) - periods)[number]
    phase = firsts + depths % periods[number]
    shape = matrix._derived(equilibrium) * periods[number]

    def held(now: Floats) -> Floats:
        return sums_at(phase, now * inside / now.sum())

    def settled(step: int, now: Floats) -> bool:
        return step % 64 == 0 and bool(
            abs(held(now)[phase] * shape - now / now.sum()).sum() <= _SETTLED
        )

    taken, now = follow(matrix, mass, min(most, steps), settled)
    if taken == steps or not settled(0, now):
        return now.copy(), steps - taken
    lengths, kind = np.unique(periods, return_inverse=True)
    turns = np.array([(steps - taken) % length for length in lengths.tolist()])[kind]
    return held(now)[firsts + (depths - turns[number]) % periods[number]] * shape, 0


def power(matrix: Sparse, steps: int) -> Sparse:
    """The transition matrix of `steps` steps."""
    if steps == 0:
        return Sparse(
            np.arange(matrix.n + 1), np.arange(matrix.n, dtype=np.int32), np.ones(matrix.n)
        )
    _refuse_hopeless(matrix, steps)
    result: Sparse | None = None
    while steps:
        if steps > 1 and _steps_densely(matrix):
            return stored(
                _by_squaring(
                    matrix.dense_view(), None if result is None else result.dense_view(), steps
                )
            )
        if steps & 1:
            result = matrix if result is None else _product(result, matrix)
        if steps := steps >> 1:
            matrix = _product(matrix, matrix)
    assert result is not None
    return result


def _product(first: Sparse, second: Sparse) -> Sparse:
    terms = int(second.lengths()[first.indices].sum())
    if squaring_cost(first.n) < 5 * terms:
        return stored(dense_product(first.dense_view(), second.dense_view()))
    rows = kernels.rows.multiply(first.arrays, second.arrays, MAX_CELLS)
    if rows is None:
        raise _too_full()
    return stochastic(Sparse(*rows).tidied())


def _refuse_hopeless(matrix: Sparse, steps: int) -> None:
    """Follow a few rows, to refuse a power that fills in before any large product is made."""
    if matrix.n**2 <= MAX_CELLS:
        return
    count = 32
    starts = np.arange(count, dtype=np.int64) * matrix.n // count + matrix.n // (2 * count)
    rows: Rows | None = np.arange(count + 1), starts.astype(np.int32), np.ones(count)
    for _ in range(min(steps, 500)):
        assert rows is not None
        rows = kernels.rows.multiply(rows, matrix.arrays, 2 * count * MAX_CELLS // matrix.n)
        if rows is None:
            raise _too_full()


def _too_full() -> TooLargeError:
    return TooLargeError(
        f"this power of the chain has more than {MAX_CELLS:,} entries. Use step to move one "
        "distribution, or simulate with every=."
    )


def damped(matrix: Sparse, damping: float) -> Sparse:
    """The chain that follows `matrix` with chance `damping`, and else jumps to any state."""
    if damping == 1:
        return matrix
    require_cells(matrix.n**2, "a damped chain", "mc.pagerank ranks it without storing the jumps.")
    mixed = matrix.dense_view() * damping
    mixed += (1 - damping) / matrix.n
    return stored(mixed, mixed.size)

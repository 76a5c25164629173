"""Powers of a transition matrix.

Only positive numbers are added and multiplied, and rows are scaled back to sum to 1 after each
product. Rounding thus never compounds, however many steps a product stands for.
"""

from collections.abc import Iterator
from itertools import accumulate, islice, repeat

import numpy as np

from markovcore._algorithms.classes import ball
from markovcore._algorithms.step_costs import array_step_cost, squaring_cost, steps_densely
from markovcore._core.dense import stored
from markovcore._core.limits import MAX_CELLS
from markovcore._core.sparse import Sparse
from markovcore._core.threads import even_count, spread
from markovcore._core.weights import stochastic
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, Mask, Rows
from markovcore.errors import TooLargeError

# Multiplications in one call of the BLAS, and the rows of one that skips zeros.
_SLICE, _BAND = 5 * 10**9, 128


def dense_product(first: Floats, second: Floats) -> Floats:
    """The product of two stochastic arrays."""
    if len(first) >= 4 * _BAND and _has_empty_corner(first) and _has_empty_corner(second):
        product = _banded_product(first, second)
    elif first.size * len(second) >= _SLICE:
        # A few rows at a time, so that Ctrl-C need not wait.
        product, height = np.empty(first.shape), max(_SLICE // second.size, 32)
        for row in range(0, len(first), height):
            np.matmul(first[row : row + height], second, out=product[row : row + height])
    else:
        product = first @ second
    product /= product.sum(axis=-1, keepdims=True)
    return product


def _has_empty_corner(array: Floats) -> bool:
    if array.ndim == 1 or (array[0, -1] and array[-1, 0]):
        return False
    size = len(array) // 3
    return not (array[:size, -size:].any() and array[-size:, :size].any())


def _banded_product(first: Floats, second: Floats) -> Floats:
    """A few rows at a time, so that the zeros round a band go unused."""
    product, held = np.zeros(first.shape), second != 0
    for row in range(0, len(first), _BAND):
        rows = slice(row, row + _BAND)
        inner = _extent(first[rows] != 0)
        columns = _extent(held[inner])
        np.matmul(first[rows, inner], second[inner, columns], out=product[rows, columns])
    return product


def _extent(held: Mask) -> slice:
    columns = np.flatnonzero(held.any(axis=0))
    return slice(columns[0], columns[-1] + 1)


def has_settled(power: Floats, earlier: Floats) -> bool:
    """Whether squaring changed nothing. An entry on its way doubles, however small it is."""
    parts = (power[0], earlier[0]), (power, earlier)
    return all((abs(now - before) <= 1e-14 * now).all() for now, before in parts)


def after(mass: Floats | None, power: Floats) -> Floats:
    """`mass`, a vector or a matrix or None for the identity, times `power`."""
    return power if mass is None else dense_product(mass, power)


def by_squaring(power: Floats, mass: Floats | None, steps: int) -> Floats:
    """The same with `power` raised to the `steps`."""
    while steps > 1:
        if steps & 1:
            mass = after(mass, power)
        power, earlier = dense_product(power, power), power
        steps = 1 if steps > 3 and has_settled(power, earlier) else steps >> 1
    return after(mass, power)


def power(matrix: Sparse, steps: int) -> Sparse:
    """The transition matrix of `steps` steps."""
    if steps == 0:
        return Sparse.diagonal(np.ones(matrix.n))
    _refuse_hopeless(matrix, steps)
    if _is_worth_stepping(matrix, steps):
        return stochastic(stored(next(islice(each_power(matrix), steps - 1, None))))
    result: Sparse | None = None
    while steps:
        if steps > 1 and steps_densely(matrix):
            return stored(
                by_squaring(
                    matrix.dense_view(), None if result is None else result.dense_view(), steps
                )
            )
        if steps & 1:
            result = matrix if result is None else _product(result, matrix)
        if steps := steps >> 1:
            matrix = _product(matrix, matrix)
    assert result is not None
    return result


def _is_worth_stepping(matrix: Sparse, steps: int) -> bool:
    """Whether the power fills in, and its steps cost less than the dense products would."""
    n, products = matrix.n, steps.bit_length() - 2
    if products < 1 or steps > n:
        return False
    is_cheaper = steps * array_step_cost(matrix) < products * squaring_cost(n) < np.inf
    return is_cheaper and 5 * ball(matrix, n // 2, steps - 1, n // 4).size > n


def each_power(matrix: Sparse) -> Iterator[Floats]:
    """The powers from the first on, as arrays. An item lasts until the next is read."""
    if squaring_cost(matrix.n) < (work := array_step_cost(matrix)):
        yield from accumulate(repeat(matrix.dense_view()), dense_product)
    yield (now := matrix.dense())
    pull, spare = kernels.pulls.pull_shares, np.empty_like(now)
    jobs = even_count(int(work), 1 << 19)
    cuts = [k * matrix.n // jobs for k in range(jobs + 1)]

    def job(k: int) -> None:
        pull(matrix.arrays, now, spare, cuts[k], cuts[k + 1])

    while True:
        spread(job, jobs, work / 4)
        now, spare = spare, now
        yield now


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

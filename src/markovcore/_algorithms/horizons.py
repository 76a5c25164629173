"""Totals over a fixed number of steps."""

from math import log

import numpy as np

from markovcore._algorithms.powers import dense_product
from markovcore._algorithms.step_costs import TOO_LONG, WATCHING, sparse_step_cost, squaring_cost
from markovcore._core.progress import progress
from markovcore._core.sparse import Sparse
from markovcore._kernels import expect
from markovcore._kernels.arrays import Floats, Mask
from markovcore.errors import TooLargeError


def probability(matrix: Sparse, targets: Mask, avoid: Mask, steps: int) -> Floats:
    """The chance of hitting the targets before `avoid`, in at most `steps`."""
    chances = reward(matrix, matrix.times(targets.astype(np.float64)), targets | avoid, 1, steps)
    return np.where(targets, 1.0, np.minimum(chances, 1))


def reward(matrix: Sparse, values: Floats, stops: Mask, discount: float, steps: int) -> Floats:
    """The mean discounted total of the values of the first `steps` states, before `stops`."""
    with np.errstate(over="ignore", invalid="ignore"):
        total = _total(matrix, values, stops, discount, steps)
    if not np.isfinite(total).all():
        raise TooLargeError("the total passes float64's range. Take fewer steps.")
    return total


def _total(matrix: Sparse, values: Floats, stops: Mask, discount: float, steps: int) -> Floats:
    if discount < 1:
        steps = min(steps, int(-1500 / log(discount)) + 1 if discount else 1)
    values, cost = np.where(stops, 0.0, values), sparse_step_cost(matrix)
    if steps.bit_length() * squaring_cost(matrix.n) < min(steps, 1e30) * cost:
        power = matrix.dense()
        power[stops] = 0
        power[stops, stops] = 1
        return _by_squaring(power, values, discount, steps)
    most = steps if min(steps, 1e30) * cost <= TOO_LONG else int(WATCHING / cost)
    scale = np.where(stops, 0.0, discount)
    total, spare = np.zeros((2, matrix.n))
    expect(most * matrix.size)
    with progress("steps", most, most * cost) as advance:
        for step in range(most):
            total, spare = matrix.times(total, scale, values, spare), total
            advance(1)
            # A total that one step leaves as it is stays so for ever.
            if step % 64 == 63 and np.array_equal(total, spare):
                return total
    if most < steps:
        raise TooLargeError(
            f"{steps:,} steps are too many to take one by one, and the chain has too many states "
            "to square. Take fewer, or leave the horizon out."
        )
    return total


def _by_squaring(power: Floats, values: Floats, discount: float, steps: int) -> Floats:
    """`values` is the total over as many steps as `power` and `span` stand for."""
    total, span = np.zeros(len(values)), 1
    while steps:
        weight = discount ** min(span, 1e300)
        if steps & 1:
            total = values + weight * (power @ total)
        if steps := steps >> 1:
            values = values + weight * (power @ values)
            power, span = dense_product(power, power), 2 * span
    return total

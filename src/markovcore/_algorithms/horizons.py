"""Totals over a fixed number of steps."""

from math import expm1, inf, lcm, log
from typing import NamedTuple

import numpy as np

from markovcore._algorithms.classes import classes, cycles, subclasses
from markovcore._algorithms.powers import dense_product
from markovcore._algorithms.step_costs import (
    LONG,
    SETTLED,
    TOO_LONG,
    WATCHING,
    sparse_step_cost,
    squaring_cost,
)
from markovcore._core.codes import present
from markovcore._core.progress import progress
from markovcore._core.sparse import Sparse
from markovcore._kernels import expect
from markovcore._kernels.arrays import Floats, Mask
from markovcore.errors import TooLargeError

# What underflow may take from any step.
_UNDERFLOW = 1e-300


class _Settled(NamedTuple):
    """From step `start` on, the mean values at a step repeat with this period."""

    start: int
    means: Floats
    period: int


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
    stepping, squaring = min(steps, 1e30) * cost, steps.bit_length() * squaring_cost(matrix.n)
    # Under a discount, stepping most likely ends once the terms fall below rounding.
    if (plain := min(stepping, squaring, 40 * cost / (1 - discount or 1e-30))) > LONG:
        most = int(min(plain / 8, WATCHING) / cost)
        if settled := _settled(matrix, values, stops, most):
            return _with_repeats(matrix, values, stops, discount, steps, settled)
    if squaring < stepping:
        power = matrix.dense()
        power[stops] = 0
        power[stops, stops] = 1
        return _by_squaring(power, values, discount, steps)
    most = steps if stepping <= TOO_LONG else int(WATCHING / cost)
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
            "to square. Take fewer; for an endless horizon, leave it out."
        )
    return total


def _settled(matrix: Sparse, values: Floats, stops: Mask, most: int) -> _Settled | None:
    """When and how the mean values at a step come to repeat, if that is in `most` steps.

    A step only averages. So once they are level on each cyclic subclass of a class that is never
    stopped, they stay so, and once as long again has passed, all other walks have come there too.
    """
    number, closed = matrix._derived(classes)
    states = np.flatnonzero(lasting := (closed & ~present(number[stops], len(closed)))[number])
    period = lcm(*np.unique(matrix._derived(cycles).periods[number[states]]).tolist())
    if period > most or not values[states].any():
        return None
    phases = subclasses(matrix)[states]
    peers = np.empty(phases.max() + 1, np.int64)
    peers[phases] = states
    # Beside the mean goes the most that walks which are still on their way could add to it.
    largest, scale = abs(values).max(), np.where(stops, 0.0, 1.0)
    pair = np.column_stack([values, np.where(lasting | stops, 0.0, largest)])
    for step in range(1, most // 2):
        pair = matrix.times(pair, scale)
        if step % 32 == 0:
            means, doubts = pair.T.copy()
            doubts[states] = abs(means[states] - means[peers[phases]])
            if (doubts <= SETTLED * abs(means) + _UNDERFLOW).all():
                for _ in range(step):
                    means = matrix.times(means, scale)
                return _Settled(2 * step, means, period)
    return None


def _with_repeats(
    matrix: Sparse, values: Floats, stops: Mask, discount: float, steps: int, settled: _Settled
) -> Floats:
    """The total up to the step at which the means settle, over their rounds, and over a rest."""
    start, means, period = settled
    rounds, rest = divmod(steps - start, period)
    count = float(rounds) if rounds < 1e308 else inf
    if discount < 1:
        count = expm1(rounds * period * log(discount)) / expm1(period * log(discount))
    later = count * _total(matrix, means, stops, discount, period)
    later += discount ** min(rounds * period, 1e300) * _total(matrix, means, stops, discount, rest)
    return _total(matrix, values, stops, discount, start) + discount**start * later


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

"""Totals over a fixed number of steps."""

from math import expm1, inf, lcm, log, log1p
from typing import NamedTuple

import numpy as np

from markovcore._algorithms.classes import classes, cycles, reaching, subclasses
from markovcore._algorithms.hitting import traps_of
from markovcore._algorithms.powers import dense_product, has_settled
from markovcore._algorithms.rewards import reward_until
from markovcore._algorithms.step_costs import (
    FEW_ROUNDINGS,
    LONG,
    ROUNDING,
    TOO_LONG,
    UNDERFLOW,
    WATCHING,
    is_worth_watching,
    sparse_step_cost,
    squaring_cost,
)
from markovcore._core.progress import progress
from markovcore._core.sparse import Sparse
from markovcore._kernels import expect
from markovcore._kernels.arrays import Floats, Mask
from markovcore.errors import ConvergenceError, TooLargeError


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
    if is_worth_watching(steps >= 4000, stepping, squaring):
        plain = min(stepping, squaring, 8 * WATCHING)
        most = int(plain / (8 if plain > LONG else 24) / cost)
        if (total := _by_settling(matrix, values, stops, discount, steps, most)) is not None:
            return total
    if squaring < stepping:
        power = matrix.dense()
        power[stops] = 0
        power[stops, stops] = 1
        return _by_squaring(power, values, discount, steps)
    most = steps if stepping <= TOO_LONG else int(WATCHING / cost)
    total, is_final = _by_stepping(matrix, values, stops, discount, most)
    if most < steps and not is_final:
        raise TooLargeError(
            f"{steps:,} steps are too many to take one by one, and the chain has too many states "
            "to square. Take fewer; for an endless horizon, leave it out."
        )
    return total


def _by_stepping(
    matrix: Sparse, values: Floats, stops: Mask, discount: float, steps: int
) -> tuple[Floats, bool]:
    """The total, and whether further steps would leave it as it is."""
    scale = np.where(stops, 0.0, discount)
    total, spare = np.zeros((2, matrix.n))
    expect(steps * matrix.size)
    with progress("steps", steps, steps * sparse_step_cost(matrix)) as advance:
        for step in range(steps):
            total, spare = matrix.times(total, scale, values, spare), total
            advance(1)
            if step % 64 == 63 and np.array_equal(total, spare):
                return total, True
    return total, False


def _by_decay(
    matrix: Sparse, values: Floats, stops: Mask, discount: float, steps: int, most: int
) -> tuple[Floats, bool]:
    """The total of values of 0 or more, and whether it was found within `most` steps.

    It is, once the mean values at a step have died out or all fall at one rate.
    """
    scale, total, now = np.where(stops, 0.0, discount), np.zeros(matrix.n), values
    since, first = 0, now
    with progress("steps", most, most * sparse_step_cost(matrix)) as advance:
        for step in range(most):
            following = matrix.times(now, scale)
            advance(1)
            if step % 32 == 31:
                if np.array_equal(total + np.maximum(now, following), total):
                    return total, True
                rest = None
                if since and steps <= FEW_ROUNDINGS:
                    rest = _extrapolated(first, now, step - since, steps - step)
                elif not since and _is_proportional(now, following):
                    since, first = step, now
                    if steps > FEW_ROUNDINGS:
                        rest = _decaying(matrix, now, stops, discount, steps - step)
                if rest is not None:
                    return total + rest, True
            total += now
            now = following
    return total, False


def _is_proportional(first: Floats, second: Floats) -> bool:
    live = np.maximum(first, second) > 0
    return bool(first[live].min() > UNDERFLOW and np.ptp(second[live] / first[live]) < 1e-13)


def _extrapolated(first: Floats, now: Floats, span: int, steps: int) -> Floats | None:
    """The total from `now` on, if a `span` of steps shows the rate of fall to a step's rounding.

    Steps add only positive terms, so no later span has a factor outside the range of these.
    """
    if not now[live := first > 0].min() > UNDERFLOW:
        return None
    if np.ptp(logs := np.log(now[live] / first[live])) > span * ROUNDING:
        return None
    rate = float(logs.mean()) / span
    return now * (expm1(steps * rate) / expm1(rate) if rate else steps)


def _decaying(
    matrix: Sparse, values: Floats, stops: Mask, discount: float, steps: int
) -> Floats | None:
    """The total of values that fall at one rate, if they do.

    Such values are the same share of their endless total at every state. That share is the rate,
    and the solver gives it to many digits however small it is.
    """
    try:
        endless = reward_until(matrix, values, stops, discount)
    except ConvergenceError:
        return None
    rates = values[endless > 0] / endless[endless > 0]
    if not UNDERFLOW < rates.min() <= rates.max() < min((1 + 1e-9) * rates.min(), 1):
        return None
    return -expm1(min(steps, 1e305) * log1p(-float(rates.mean()))) * endless


def _by_settling(
    matrix: Sparse, values: Floats, stops: Mask, discount: float, steps: int, most: int
) -> Floats | None:
    """The total, if within `most` steps some rewards die out and the others come to repeat."""
    lasting = traps_of(matrix, stops)
    paid, later = np.where(lasting, values, 0.0), np.zeros(matrix.n)
    if paid.any():
        idle = stops | ~reaching(matrix, paid != 0, stops)
        # A discount soon ends plain stepping too, once its powers fall below rounding.
        patience = min(most, int(5 / (1 - discount))) if discount < 1 else most
        tolerance = min(steps, FEW_ROUNDINGS) * ROUNDING
        if not (settled := _settled(matrix, paid, idle, lasting & ~idle, patience, tolerance)):
            return None
        later = _with_repeats(matrix, paid, idle, discount, steps, settled)
    if (values >= paid).all():
        total, is_final = _by_decay(matrix, values - paid, stops, discount, steps, most)
    else:
        total, is_final = _by_stepping(matrix, values - paid, stops, discount, most)
    return total + later if is_final else None


def _settled(
    matrix: Sparse, values: Floats, stops: Mask, lasting: Mask, most: int, tolerance: float
) -> _Settled | None:
    """When and how the mean values at a step come to repeat, if that is in `most` steps.

    A step only averages. So once they are level on each cyclic subclass of the `lasting` states,
    they stay so, and once as long again has passed, all other walks have come there too.
    """
    states = np.flatnonzero(lasting)
    periods = matrix._derived(cycles).periods[matrix._derived(classes).number[states]]
    if (period := lcm(*np.unique(periods).tolist())) > most:
        return None
    phases = subclasses(matrix)[states]
    peers = np.empty(phases.max() + 1, np.int64)
    peers[phases] = states
    # Beside the mean goes the most that walks which are still on their way could add to it.
    scale = np.where(stops, 0.0, 1.0)
    pair = np.column_stack([values, np.where(lasting | stops, 0.0, abs(values).max())])
    for step in range(1, most // 2):
        pair = matrix.times(pair, scale)
        if step % 32 == 0:
            means, doubts = pair.T.copy()
            doubts[states] = abs(means[states] - means[peers[phases]])
            if (doubts <= tolerance * abs(means) + UNDERFLOW).all():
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
    first, each, last = (
        _by_stepping(matrix, part, stops, discount, span)[0]
        for part, span in ((values, start), (means, period), (means, rest))
    )
    later: Floats = count * each + discount ** min(rounds * period, 1e300) * last
    return first + discount**start * later


def _by_squaring(power: Floats, values: Floats, discount: float, steps: int) -> Floats:
    """`values` is the total over as many steps as `power` and `span` stand for."""
    total, span, is_still = np.zeros(len(values)), 1, False
    while steps:
        weight = discount ** min(span, 1e300)
        if steps & 1:
            total = values + weight * (power @ total)
        if steps := steps >> 1:
            values, span = values + weight * (power @ values), 2 * span
            if not is_still:
                power, earlier = dense_product(power, power), power
                is_still = has_settled(power, earlier)
    return total

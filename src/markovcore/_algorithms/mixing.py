"""The total variation distance from the stationary distribution, which never grows."""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import islice

import numpy as np

from markovcore._algorithms.classes import cycles, period, recurrent
from markovcore._algorithms.distances import farthest, worst_variation
from markovcore._algorithms.hitting import passages
from markovcore._algorithms.powers import after, dense_product, each_power, has_settled
from markovcore._algorithms.propagation import follow
from markovcore._algorithms.stationary import equilibrium
from markovcore._algorithms.step_costs import LONG, squaring_cost, step_cost
from markovcore._core.limits import require_cells, require_memory
from markovcore._core.sparse import Sparse
from markovcore._kernels.arrays import Floats, sums_at
from markovcore.errors import ConvergenceError, TooLargeError

_FOR_ONE_START = "Pass start= to follow one distribution."
# Nanoseconds of stepping after which a chain too large to square is given up.
_PATIENCE = 2e11
# Powers below this many doublings change the time by less than its rounding.
_BITS = 56
# More starts than this are followed one by one, which is slower but holds no n x n array.
_MOST_AT_ONCE = 3000


def _distance(mass: Floats, target: Floats) -> float:
    return min(worst_variation(mass / mass.sum(), target), 1.0)


def _measured_step_cost(matrix: Sparse) -> float:
    return step_cost(matrix) + 4000 + 2 * matrix.n


def _absorbs(matrix: Sparse) -> bool:
    return bool(np.count_nonzero(recurrent(matrix)) == 1)


def _survivals(matrix: Sparse) -> Iterator[float]:
    """Where one state absorbs, the worst distances: the greatest chances not to be there yet."""
    alive = (~recurrent(matrix)).astype(np.float64)
    while True:
        yield min(float(alive.max()), 1.0)
        alive = matrix.times(alive)


def distances(matrix: Sparse, start: Floats | None, steps: int) -> Floats:
    """The distance at each of 0..steps, from `start` or from the worst state at each step."""
    require_memory(8 * steps, f"a distance at each of {steps:,} steps", "Use mixing_time.")
    if start is None and _absorbs(matrix):
        return np.fromiter(_survivals(matrix), np.float64, steps + 1)
    target, n = matrix._derived(equilibrium), matrix.n
    out = np.zeros(steps + 1)
    if start is not None:
        follow(
            matrix,
            start,
            steps,
            lambda step, now: out.put(step, _distance(now, target)),
        )
        return out
    require_cells(n * n, "the distance from the worst start", _FOR_ONE_START)
    if n > _MOST_AT_ONCE and n * _measured_step_cost(matrix) < squaring_cost(n):
        for state in range(n):
            np.maximum(out, distances(matrix, np.eye(1, n, state)[0], steps), out=out)
        return out
    out[0] = 1 - target.min()
    out[1:] = [worst_variation(rows, target) for rows in islice(each_power(matrix), steps)]
    return np.minimum(out, 1)


def periodic_floor(matrix: Sparse, start: Floats | None) -> float:
    """The limit of the distance, where the one closed class is periodic.

    It is set by how unevenly the walk ends up spread over the cyclic subclasses.
    """
    inside, length = recurrent(matrix), period(matrix)
    if start is None:
        return 1 - 1 / length
    phase = matrix._derived(cycles).depths % length
    held = sums_at(phase[inside], start[inside], length)
    if start[~inside].any():
        # A walk that enters subclass c at step t is as if it had started in c - t.
        require_cells(
            matrix.size * length, "the limit from a transient start", "Start in the class."
        )
        passing, clock = ~inside[matrix.sources()], np.arange(length)[:, None]
        rows = matrix.sources()[passing]
        columns = matrix.indices[passing]
        data = matrix.data[passing]
        n, ends = matrix.n, matrix.n * length
        later = (clock + 1) % length
        targets = np.where(
            inside[columns], ends + (phase[columns] - later) % length, later * n + columns
        )
        timed = Sparse.from_entries(
            ends + length, (clock * n + rows).ravel(), targets.ravel(), np.tile(data, length)
        ).tidied()
        mass = np.append(start * ~inside, np.zeros(timed.n - n))
        held += passages(timed, mass, np.arange(timed.n) >= ends)[1][ends:]
    return 0.5 * float(abs(held - 1 / length).sum())


def mixing_time(matrix: Sparse, start: Floats | None, eps: float) -> int:
    """The first step at which the distance is at most `eps`, for a walk that gets there."""
    # A distance that equals eps exactly must not miss it by rounding.
    eps *= 1 + 1e-14
    n, cost = matrix.n, _measured_step_cost(matrix)
    if start is None and _absorbs(matrix):
        most = int(min(4 * squaring_cost(n), LONG) / cost)
        for step, distance in enumerate(islice(_survivals(matrix), most)):
            if distance <= eps:
                return step
    target = matrix._derived(equilibrium)
    if start is None:
        require_cells(n * n, "the mixing time from the worst start", _FOR_ONE_START)
        steps = _start_by_start(matrix, target, eps)
        return _by_doubling(matrix.dense_view(), None, target, eps) if steps is None else steps
    patience, earlier = min(10 * squaring_cost(n), _PATIENCE) / cost, np.inf

    def arrived(step: int, now: Floats) -> bool:
        nonlocal earlier
        distance = _distance(now, target)
        if step % 1024 == 0:
            if eps < earlier <= distance < 1e-9:
                raise _stuck(distance)
            earlier = distance
        return distance <= eps

    step, now = follow(matrix, start, int(patience), arrived)
    if (distance := _distance(now, target)) <= eps:
        return step
    if squaring_cost(n) == np.inf:
        raise TooLargeError(
            f"the distance is still {distance:.3g} after {step:,} steps, and the chain has too "
            "many states to square. Lump it into fewer."
        )
    return step + _by_doubling(matrix.dense_view(), now / now.sum(), target, eps)


def _start_by_start(matrix: Sparse, target: Floats, eps: float) -> int | None:
    """The worst time, if following every start takes less than a few squarings."""
    n, worst = matrix.n, 0
    if (most := int(6 * squaring_cost(n) / (n * _measured_step_cost(matrix)))) < 8:
        return None

    def arrived(step: int, now: Floats) -> bool:
        return step >= worst and _distance(now, target) <= eps

    # Rare states tend to be the slowest, so a failure comes early.
    for state in np.argsort(target).tolist():
        if (worst := follow(matrix, np.eye(1, n, state)[0], most, arrived)[0]) == most:
            return None
    return worst


def _stuck(distance: float) -> ConvergenceError:
    return ConvergenceError(
        f"the distance stops falling at {distance:.3g}: the rest is below rounding, or takes more "
        "steps than float64 can follow. Ask for a larger eps."
    )


def _by_doubling(power: Floats, start: Floats | None, target: Floats, eps: float) -> int:
    """`start` is None for every state. Then the worst of them is followed alone, which is cheap,
    and its time is the answer if no other turns out to be slower."""
    if (1 - target.min() if start is None else worst_variation(start, target)) <= eps:
        return 0
    # Powers of the matrix with the steps that they stand for, the greatest first.
    powers: deque[tuple[int, Floats]] = deque(maxlen=_BITS)
    span = 1
    while True:
        rows = after(start, power)
        distance, worst = farthest(rows, target)
        if distance <= eps:
            return _first_within(start, powers, target, eps)
        if worst_variation(dense_product(worst, power), target) <= eps:
            steps = _first_within(worst, powers, target, eps)
            factors = (factor for size, factor in [(span, power), *powers] if steps & size)
            if start is not None or worst_variation(reduce(after, factors, rows), target) <= eps:
                return span + steps
        powers.appendleft((span, power))
        require_memory((len(powers) + 4) * power.nbytes, "doubling the steps", "Lump the chain.")
        power, span = dense_product(power, power), 2 * span
        if span.bit_length() > 951 or has_settled(power, powers[0][1]):
            raise _stuck(distance)


def _first_within(
    rows: Floats | None, powers: Iterable[tuple[int, Floats]], target: Floats, eps: float
) -> int:
    """The steps that bring `rows` within `eps`, if twice the greatest power does."""
    steps = 0
    for span, power in powers:
        if worst_variation(ahead := after(rows, power), target) > eps:
            rows, steps = ahead, steps + span
    return steps + 1

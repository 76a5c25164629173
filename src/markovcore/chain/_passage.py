"""Where walks end, when, and what they collect on the way."""

from collections.abc import Hashable

import numpy as np

from markovcore._core.labels import brief
from markovcore._core.scalars import real_number, whole_number
from markovcore._core.tables import Matrix, Vector
from markovcore._core.vectors import Function, Start, Targets, as_function, as_targets, start_vector
from markovcore._kernels.arrays import Mask
from markovcore.chain._structure import Structure
from markovcore.errors import InputError
lazy from markovcore._algorithms import hitting, horizons, rewards


class Passage[S: Hashable](Structure[S]):
    """Hitting, visits and rewards. Each costs one linear solve, and is accurate entry by entry
    or raises `ConvergenceError`."""

    __slots__ = ()

    def absorption(self) -> Matrix[S, S]:
        """The chance of ending in each closed class, from each state.

        A column is labelled by the first state of its class, in the order of `classes`.

        >>> mc.Chain([[0, 0.25, 0.75], [0, 1, 0], [0, 0, 1]]).absorption()[0, 2]
        0.75
        """
        return Matrix(hitting.absorption(self._matrix), self._states, self._closed_leaders())

    def hitting_probability(
        self, targets: Targets[S], *, avoid: Targets[S] | None = None, within: int | None = None
    ) -> Vector[S]:
        """From each state, the chance of reaching a target: before any state in `avoid`, which
        gives a committor, and in at most `within` steps. It is 1 at a target.

        >>> mc.Chain([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]]).hitting_probability(2, avoid=0)
        Vector({0: 0, 1: 0.5, 2: 1})
        """
        wanted, shunned = as_targets(targets, self._states), self._maybe(avoid, "avoid")
        if (both := wanted & shunned).any():
            raise InputError(
                f"{brief(self._states[both.argmax()])} is in both targets and avoid. Leave it out "
                "of one."
            )
        if within is None:
            return self._vector(hitting.probability(self._matrix, wanted, shunned))
        steps = whole_number(within, "within")
        return self._vector(horizons.probability(self._matrix, wanted, shunned, steps))

    def hitting_time(self, targets: Targets[S]) -> Vector[S]:
        """From each state, the mean steps to a target.

        It is 0 at a target, and infinite where arrival is not certain or the mean passes
        float64's range.

        >>> mc.Chain([[0.75, 0.25], [0, 1]]).hitting_time(1)
        Vector({0: 4, 1: 0})
        """
        return self._vector(hitting.time(self._matrix, as_targets(targets, self._states)))

    def hitting_time_variance(self, targets: Targets[S]) -> Vector[S]:
        """From each state, the variance of the steps to a target; infinite where the mean is.

        A variance below 1e-20 of the squared mean is known only to be that small.

        >>> mc.Chain([[0.75, 0.25], [0, 1]]).hitting_time_variance(1)
        Vector({0: 12, 1: 0})
        """
        return self._vector(hitting.time_variance(self._matrix, as_targets(targets, self._states)))

    def expected_visits(self, start: Start[S], *, until: Targets[S]) -> Vector[S]:
        """The mean visits to each state before the walk reaches `until`.

        The start counts and the arrival does not, so the visits add up to the hitting time.

        >>> mc.Chain([[0.75, 0.25], [0, 1]]).expected_visits(0, until=1)
        Vector({0: 4, 1: 0})
        """
        mass, ends = start_vector(start, self._states), as_targets(until, self._states, "until")
        return self._vector(hitting.visits(self._matrix, mass, ends))

    def expected_reward(
        self,
        f: Function[S],
        *,
        until: Targets[S] | None = None,
        steps: int | None = None,
        discount: float | None = None,
    ) -> Vector[S]:
        """From each state, the mean of the sum of `discount**t * f(state at t)` from t = 0.

        The sum stops before the walk reaches `until`, where f needs no value, and before
        t = `steps`. At least one of the three keywords is required. Where f has both signs, the
        gains and the losses are each accurate, and the result is their difference.

        >>> mc.Chain([[0.75, 0.25], [0, 1]]).expected_reward([10, 0], steps=2)
        Vector({0: 17.5, 1: 0})
        """
        if until is None and steps is None and discount is None:
            raise InputError("the sum has no end. Pass until=, steps= or discount=.")
        ends = self._maybe(until, "until")
        reward = as_function(f, self._states, chances=None if until is None else ~ends)
        brackets = "[)" if until is None and steps is None else "[]"
        factor = 1.0 if discount is None else real_number(discount, "discount", 0, 1, brackets)
        if steps is not None:
            count = whole_number(steps, "steps")
            return self._vector(horizons.reward(self._matrix, reward, ends, factor, count))
        totals = rewards.reward_until(self._matrix, reward, ends, factor)
        if (undefined := np.isnan(totals)).any():
            endless = ", or without bound. Pass steps= or discount=" * (factor == 1)
            raise InputError(
                f"from {brief(self._states[undefined.argmax()])} both gains and losses add up far "
                f"past float64's range{endless}. Scale f down if it is large."
            )
        return self._vector(totals)

    def _maybe(self, targets: Targets[S] | None, name: str) -> Mask:
        return as_targets([] if targets is None else targets, self._states, name)

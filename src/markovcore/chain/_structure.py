"""Classes and long-run behaviour."""

from collections.abc import Callable, Hashable, Sequence
from itertools import count
from typing import NamedTuple, overload

import numpy as np

from markovcore._algorithms import classes
from markovcore._algorithms.stationary import entropy_rate, equilibrium
from markovcore._algorithms.transforms import is_reversible
from markovcore._core.labels import listing
from markovcore._core.states import States
from markovcore._core.tables import Matrix
from markovcore._core.vectors import Function, Start, as_function, start_vector
from markovcore._kernels.arrays import Ints
from markovcore.chain._motion import Motion
from markovcore.distribution import Distribution
from markovcore.errors import NotUniqueError
lazy from markovcore._algorithms import fluctuations, hitting

_PRINTED = 5


class CommunicatingClass[S: Hashable](NamedTuple):
    """States that all reach one another. A lone state that cannot return has period 0."""

    states: States[S]
    closed: bool
    period: int


class _OnDemand[T](Sequence[T]):
    """A read-only list whose items are made as they are read, since there may be millions."""

    def __init__(self, length: int, make: Callable[[int], T]) -> None:
        self._places, self._make = range(length), make

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, place: int) -> T: ...
    @overload
    def __getitem__(self, place: slice) -> list[T]: ...
    def __getitem__(self, place: int | slice) -> T | list[T]:
        if isinstance(place, slice):
            return [self._make(k) for k in self._places[place]]
        return self._make(self._places[place])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __reduce__(self) -> tuple[object, ...]:
        return list, (self[:],)

    def __repr__(self) -> str:
        more = f", ... {len(self) - _PRINTED:,} more" if len(self) > _PRINTED else ""
        return f"[{', '.join(map(repr, self[:_PRINTED]))}{more}]"


class Structure[S: Hashable](Motion[S]):
    """Classes, stationary distributions and averages along a path."""

    __slots__ = ()

    def classes(self) -> Sequence[CommunicatingClass[S]]:
        """The communicating classes, in the order of their first states. Takes linear time.

        >>> mc.Chain([[0.5, 0.5], [0, 1]]).classes()[1]
        CommunicatingClass(states=[1], closed=True, period=1)
        """
        closed, looks = self._matrix._derived(classes.classes).closed, count()

        def make(number: int) -> CommunicatingClass[S]:
            # Of very many classes, a caller often reads just the few that are printed.
            alone = next(looks) < _PRINTED and len(closed) > 1000
            members, period = classes.described(self._matrix, number, alone)
            states = self._states.take(members) if len(closed) > 1 else self._states
            return CommunicatingClass(states, closed.item(number), period)

        return _OnDemand(len(closed), make)

    @property
    def is_irreducible(self) -> bool:
        """Whether every state reaches every other."""
        return len(self._matrix._derived(classes.classes).closed) == 1

    @property
    def is_reversible(self) -> bool:
        """Whether positive masses balance the flows along every edge, to float32's rounding.

        A chain with a transient state is not reversible.
        """
        return is_reversible(self._matrix)

    @property
    def period(self) -> int:
        """The least common multiple of the periods of the closed classes."""
        return classes.period(self._matrix)

    def stationary(self) -> Distribution[S]:
        """The one distribution that a step leaves unchanged, accurate entry by entry.

        Raises `NotUniqueError` if several classes are closed, and `ConvergenceError` where no
        method can vouch for an answer.

        >>> mc.Chain([[0.7, 0.3], [0.2, 0.8]]).stationary()
        Distribution({0: 0.4, 1: 0.6})
        """
        self._require_one_closed("Use stationary_distributions, or long_run from a start.")
        return self._distribution(self._matrix._derived(equilibrium))

    def stationary_distributions(self) -> Sequence[Distribution[S]]:
        """One distribution over all states for each closed class, in the order of `classes`.

        Each is made when it is read, and is as long as the chain. For very many classes, one
        `long_run` from a uniform start holds them all, each times its class's chance.

        >>> mc.Chain([[1, 0], [0, 1]]).stationary_distributions()
        [Distribution({0: 1, 1: 0}), Distribution({0: 0, 1: 1})]
        """
        shares = self._matrix._derived(equilibrium)
        wanted = np.flatnonzero(self._matrix._derived(classes.classes).closed)

        def make(place: int) -> Distribution[S]:
            probs = np.zeros(len(shares))
            states = self._matrix._derived(classes.members).of(wanted[place])
            probs[states] = shares[states]
            return self._distribution(probs)

        return _OnDemand(len(wanted), make)

    def long_run(self, start: Start[S]) -> Distribution[S]:
        """The limit of the average distribution over time. Every chain has one from any start.

        >>> mc.Chain([[0, 0.25, 0.75], [0, 1, 0], [0, 0, 1]]).long_run(0)
        Distribution({0: 0, 1: 0.25, 2: 0.75})
        """
        return self._distribution(hitting.long_run(self._matrix, start_vector(start, self._states)))

    def entropy_rate(self) -> float:
        """The long-run entropy of a step, in nats. Raises as `stationary` does.

        >>> round(mc.Chain([[0.5, 0.5], [0.5, 0.5]]).entropy_rate(), 4)
        0.6931
        """
        self._require_one_closed("Each has its own rate: build a chain of one.")
        return entropy_rate(self._matrix)

    def asymptotic_variance(self, f: Function[S]) -> float:
        """The v for which the mean of f over t steps has a variance near v / t.

        It is good to six digits, or to 1e-12 of the variance of f; else this raises
        `ConvergenceError`.

        >>> round(mc.Chain([[0.75, 0.25], [0.25, 0.75]]).asymptotic_variance([0, 1]), 6)
        0.75
        """
        values = as_function(f, self._states)
        return fluctuations.asymptotic_variance(self._matrix, self._recurrent(), values)

    def stationary_gradient(self, f: Function[S]) -> Matrix[S, S]:
        """The derivative of the long-run mean of f by the logit of each transition.

        Each row is taken as a softmax of its logits, so each row of the result sums to 0. It is
        sparse like the chain, and good to six digits of its largest entry, or to 1e-9 of the spread
        of f; else this raises `ConvergenceError`.

        >>> round(mc.Chain([[0.5, 0.5], [0.5, 0.5]]).stationary_gradient([0, 1])[0, 1], 6)
        0.125
        """
        values = as_function(f, self._states)
        slopes = fluctuations.gradient(self._matrix, self._recurrent(), values)
        return Matrix(self._matrix.with_data(slopes), self._states, self._states)

    def _recurrent(self) -> Ints:
        self._require_one_closed("Each has its own long-run mean: build a chain of one.")
        return np.flatnonzero(classes.recurrent(self._matrix))

    def _closed_leaders(self) -> States[S]:
        """The first state of each closed class."""
        states, starts = self._matrix._derived(classes.members)
        return self._states.take(states[starts[:-1][self._matrix._derived(classes.classes).closed]])

    def _require_one_closed(self, remedy: str) -> None:
        closed = self._matrix._derived(classes.classes).closed
        if len(closed) > 1 and (many := np.count_nonzero(closed)) > 1:
            raise NotUniqueError(
                f"the chain has {many:,} closed classes, those of "
                f"{listing(self._closed_leaders(), int(many))}, so its stationary distribution "
                f"is not unique. {remedy}"
            )

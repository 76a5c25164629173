"""Counts of transitions."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from markovcore._core.matrices import AnyMatrix, convert
from markovcore._core.square import Square
from markovcore._core.weights import surveyed, tidy
from markovcore.errors import InputError
from markovcore.estimate._batches import total
from markovcore.estimate._tally import RunningSum, Scheme, Tally, reordered

type Many[S: Hashable] = Iterable[list[S]]


class Counts[S: Hashable](Square[S]):
    """How often each state was followed by each other. It is immutable, and adds with `+`.

    `matrix` is anything that `Chain.from_weights` takes; `count` makes counts from data.

    >>> (mc.estimate.count("aab") + mc.estimate.Counts({"a": {"b": 2}}))["a", "b"]
    3.0
    """

    __slots__ = ("_sum", "_tally")

    def __init__(self, matrix: AnyMatrix, states: Iterable[S] | None = None) -> None:
        table = convert(matrix, states)
        counts, n = table.own(tidy(table.matrix, surveyed(table))[0]), table.matrix.n
        contents = np.arange(n, dtype=np.int32)[:, None]
        self._adopt(Tally(Scheme(), table.states, True, contents, counts, np.zeros(n)))

    def _adopt(self, tally: Tally) -> None:
        self._tally, self._matrix, self._states = tally, tally.matrix, tally.states()
        self._sum = RunningSum(tally)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """A sum is worked out when it is first read."""
            if name in ("_tally", "_matrix", "_states"):
                self._adopt(self._sum.whole())
            return object.__getattribute__(self, name)

    @staticmethod
    def _of(tally: Tally) -> Counts[Any]:
        made: Counts[Any] = object.__new__(Counts)
        made._adopt(tally)
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return Counts._of, (self._tally,)

    def __add__(self, other: Counts[S]) -> Counts[S]:
        if not isinstance(other, Counts):
            return NotImplemented
        ours, theirs = self._sum.first.scheme, other._tally.scheme
        if ours != theirs:
            raise InputError(
                f"counts with {ours._asdict()} do not add to counts with {theirs._asdict()}. "
                "Count both in the same way."
            )
        made: Counts[S] = object.__new__(Counts)
        made._sum = self._sum.plus(other._tally)
        return made

    def __radd__(self, other: Literal[0]) -> Counts[S]:
        """Lets `sum` add a list of counts."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Counts):
            return NotImplemented
        ours, theirs = self._tally, other._tally
        return (
            ours.scheme == theirs.scheme
            and self._states == other._states
            and ours.matrix.equals(theirs.matrix)
            and np.array_equal(ours.starts, theirs.starts)
        )

    def __hash__(self) -> int:
        return hash((len(self), self._matrix.size))


@overload
def count[S: Hashable](
    data: Many[S] | Sequence[S],
    *,
    groups: None = None,
    times: None = None,
    states: Iterable[S] | None = ...,
    order: Literal[1] = 1,
    lag: int = ...,
    end: S | None = ...,
) -> Counts[S]: ...
@overload
def count(
    data: Iterable[Any],
    *,
    groups: Iterable[Any] | None = ...,
    times: Iterable[Any] | None = ...,
    states: Iterable[Any] | None = ...,
    order: int = ...,
    lag: int = ...,
    end: Hashable = ...,
) -> Counts[Hashable]: ...
def count(
    data: Any,
    *,
    groups: Any = None,
    times: Any = None,
    states: Any = None,
    order: int = 1,
    lag: int = 1,
    end: Any = None,
) -> Counts[Any]:
    """The transitions in data, which is read as `fit` reads it, and may be empty.

    Counts of whole sequences add up to exactly the counts of all of them, and `fit` takes the sum.

    >>> mc.estimate.count([["a", "b"], ["b", "b", "b"]])["b", "b"]
    2.0
    """
    scheme = Scheme.of(order, lag, end)
    return Counts._of(reordered(total(data, groups, times, scheme)[0], states))

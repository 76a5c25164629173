"""Fitting a chain to data."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal, overload

import numpy as np

from markovcore._algorithms.dead_ends import DeadEnds
from markovcore._core.scalars import real_number
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._core.tuples import Windows
from markovcore._kernels.arrays import Ints
from markovcore.chain import Chain
from markovcore.distribution import Distribution
from markovcore.errors import InputError
from markovcore.estimate._batches import total
from markovcore.estimate._counts import Counts, Many
from markovcore.estimate._estimator import Estimator, estimate
from markovcore.estimate._intervals import Intervals, intervals
from markovcore.estimate._tally import Scheme, Tally, reordered


class FittedChain[S: Hashable](Chain[S]):
    """A chain that knows its evidence. `fit` makes it."""

    __slots__ = ("_counts", "_dropped")

    _counts: Counts[S]
    _dropped: States[S]

    @staticmethod
    def _of(matrix: Sparse, tally: Tally, dropped: States[Any]) -> FittedChain[Any]:
        counts = Counts._of(tally)
        made: FittedChain[Any] = FittedChain._wrap(matrix, counts.states)
        made._counts, made._dropped = counts, dropped
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return FittedChain._of, (self._matrix, self._counts._tally, self._dropped)

    @property
    def counts(self) -> Counts[S]:
        """The transitions seen among the states that were kept, without the prior."""
        return self._counts

    @property
    def dropped(self) -> States[S]:
        """The states that `dead_ends="drop"` or `largest_class` removed."""
        return self._dropped

    @property
    def initial(self) -> Distribution[S]:
        """The share of sequences whose first known state was each of those kept."""
        if not (starts := self._counts._tally.starts).any():
            raise InputError(
                "no sequence is known to start in these states: they were dropped, or the counts "
                "came from a matrix. Give a start of your own."
            )
        return Distribution.from_weights(starts, self._states)

    def intervals(self, level: float = 0.95) -> Intervals[S]:
        """Clopper and Pearson's interval for each transition, seen or not.

        Each covers its probability with a chance of `level` or more, however rare it is, and is
        widened if need be to hold the fitted value. Overlapping pairs at a lag count for 1 / lag.

        >>> lower, upper = mc.fit("a" * 10 + "bb").intervals()
        >>> round(lower["a", "b"], 4), round(upper["a", "b"], 4), round(upper["b", "a"], 4)
        (0.0025, 0.445, 0.975)
        """
        risk = (1 - real_number(level, "level", 0, 1, "()")) / 2
        return intervals(self._counts._tally, self._matrix, self._states, risk)

    def log_likelihood(self, data: Any = None, *, groups: Any = None, times: Any = None) -> float:
        """The sum of the log probabilities of the transitions in `data`, or in the fitted data.

        New data is counted as the fitted data was, and transitions of dropped states are left
        out. One that the chain cannot make gives -inf; a prior avoids that. A new label is an
        error: fit with `states=`, or use `sequence.NGram`. At a lag the pairs overlap, so divide
        by the lag before comparing models by it.

        >>> round(mc.fit("aabb").log_likelihood("abb"), 4)
        -0.6931
        """
        tally = self._counts._tally
        if data is not None:
            tally = tallied(data, groups, times, None, tally.scheme)
        counts, places = tally.matrix, np.arange(len(self)) if data is None else self._places(tally)
        rows, columns = places[counts.sources()], places[counts.indices]
        kept = (rows != -2) & (columns != -2)
        if data is not None and not kept.any():
            raise InputError("every transition in data involves a dropped state. Fit with a prior.")
        if (np.minimum(rows, columns)[kept] < 0).any():
            return -np.inf
        with np.errstate(divide="ignore"):
            return float(
                (counts.data[kept] * np.log(self._matrix.at(rows[kept], columns[kept]))).sum()
            )

    def _places(self, tally: Tally) -> Ints:
        """Where each state of other counts is; -2 if it was dropped, -1 if it never occurred."""
        own, labels = self._counts._states, tally.states()
        letters = self._counts._tally.alphabet.positions(tally.alphabet, "data")
        if isinstance(own, Windows):
            places = own.found(letters[tally.contents])
        else:
            places = np.fromiter(map(own.find, labels), np.int64, len(labels))
        for k in np.flatnonzero(places < 0).tolist() if len(self._dropped) else ():
            places[k] -= labels[k] in self._dropped
        return places


def tallied(data: Any, groups: Any, times: Any, states: Any, scheme: Scheme) -> Tally:
    """The counts of data, or of `Counts`, which must hold a transition."""
    if isinstance(data, Counts):
        tally, last = data._tally, None
        unused = groups is not None or times is not None
        if unused or any(
            a not in (b, c) for a, b, c in zip(scheme, tally.scheme, Scheme(), strict=True)
        ):
            raise InputError(
                f"the counts were made with {tally.scheme._asdict()}. Pass groups, times, order, "
                "lag and end to count instead."
            )
    else:
        tally, last = total(data, groups, times, scheme)
    if tally.matrix.size == 0:
        taken_for = last.describe() if last else "counts"
        raise InputError(
            f"the data, taken for {taken_for}, holds no transition. Give "
            f"{scheme.order + scheme.lag} or more labels in a row: as a string, a list of labels, "
            "or a list of such lists."
        )
    return reordered(tally, states)


@overload
def fit[S: Hashable](
    data: Counts[S] | Many[S] | Sequence[S],
    *,
    states: Iterable[S] | None = ...,
    order: Literal[1] = 1,
    lag: int = ...,
    end: S | None = ...,
    prior: float = ...,
    dead_ends: DeadEnds = ...,
    reversible: bool = ...,
    largest_class: bool = ...,
) -> FittedChain[S]: ...
@overload
def fit(
    data: Iterable[Any],
    *,
    groups: Iterable[Any] | None = ...,
    times: Iterable[Any] | None = ...,
    states: Iterable[Any] | None = ...,
    order: int = ...,
    lag: int = ...,
    end: Hashable = ...,
    prior: float = ...,
    dead_ends: DeadEnds = ...,
    reversible: bool = ...,
    largest_class: bool = ...,
) -> FittedChain[Hashable]: ...
def fit(
    data: Any,
    *,
    groups: Any = None,
    times: Any = None,
    states: Any = None,
    order: int = 1,
    lag: int = 1,
    end: Any = None,
    prior: float = 0.0,
    dead_ends: DeadEnds = "error",
    reversible: bool = False,
    largest_class: bool = False,
) -> FittedChain[Any]:
    """The maximum-likelihood chain of some data, or of `estimate.Counts`.

    `data` is one sequence (a string is its characters, and a list of strings is its labels), or
    many: a list or iterator of lists or arrays, or a 2-D array. With `groups` or `times` it is a
    column of an event log, in any order; events at the same time keep theirs. No transition is
    counted across two sequences or a missing value. An iterator is read in bounded memory.

    `states` lists all labels, in order. With `order=k` the states are tuples of k labels. `lag`
    counts every pair that far apart. `end` closes each sequence with that absorbing label.
    `prior` is added to the count of every possible transition. `dead_ends` is as for
    `Chain.from_weights`. `largest_class` keeps only the communicating class with most states.

    >>> mc.fit(["sun", "sun", "rain", "sun"])["sun", "rain"]
    0.5
    """
    estimator = Estimator.of(prior, dead_ends, reversible, largest_class)
    tally = tallied(data, groups, times, states, Scheme.of(order, lag, end))
    return FittedChain._of(*estimate(tally, estimator))

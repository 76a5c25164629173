"""Counts of transitions between windows of labels, and how they are added."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from markovcore._core.codes import ranked_rows
from markovcore._core.encoding import in_order, sorted_or_none
from markovcore._core.labels import is_missing
from markovcore._core.scalars import whole_number
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._core.tuples import Windows
from markovcore._kernels.arrays import Floats, Indices, Ints, sums_at
from markovcore.errors import InputError


class Scheme(NamedTuple):
    """How transitions are counted."""

    order: int = 1
    lag: int = 1
    end: Any = None

    @staticmethod
    def of(order: int, lag: int, end: Any) -> Scheme:
        """A user's settings, checked."""
        if end is not None:
            end = States.of([end], "end")[0]
        return Scheme(whole_number(order, "order", 1), whole_number(lag, "lag", 1), end)


class Tally(NamedTuple):
    """Counts between states, each of which is a row of `contents`: positions in `alphabet`.

    The rows are in order. The alphabet is sorted where it can be, unless a user `fixed` it.
    """

    scheme: Scheme
    alphabet: States[Any]
    fixed: bool
    contents: Indices
    matrix: Sparse
    starts: Floats

    def states(self) -> States[Any]:
        """Labels at order 1, and tuples of them at any other."""
        if self.scheme.order > 1:
            return Windows(self.alphabet, self.contents)
        whole = len(self.contents) == len(self.alphabet)
        return self.alphabet if whole else self.alphabet.take(self.contents[:, 0])

    def among(self, kept: Ints) -> Tally:
        """The counts among some of the states."""
        if len(kept) == self.matrix.n:
            return self
        return self._replace(
            contents=self.contents[kept],
            matrix=self.matrix.submatrix(kept),
            starts=self.starts[kept],
        )

    def ended(self) -> Ints:
        """The state that holds nothing but the end label, if there is one."""
        if self.scheme.end is None:
            return np.zeros(0, np.int64)
        return np.flatnonzero((self.contents == self.alphabet.find(self.scheme.end)).all(axis=1))


def with_states(alphabet: States[Any], contents: Indices, like: Tally) -> Tally:
    """States without counts."""
    empty = Sparse(np.zeros(len(contents) + 1, np.int64), np.zeros(0, np.int32), np.zeros(0))
    return like._replace(
        alphabet=alphabet, contents=contents, matrix=empty, starts=np.zeros(len(contents))
    )


def union_of(alphabets: list[States[Any]]) -> States[Any]:
    """The union: sorted, unless the largest has an order of its own, as a categorical may."""
    largest = max(alphabets, key=len)
    union = largest.union(alphabets)
    return union if union is largest or largest != in_order(largest) else States.of(in_order(union))


def added(tallies: list[Tally], alphabet: States[Any] | None = None) -> Tally:
    """The sum, on `alphabet` or else on the union of theirs."""
    first, fixed = tallies[0], alphabet is not None or any(tally.fixed for tally in tallies)
    if alphabet is None:
        if len(tallies) == 1:
            return first
        alphabets = [t.alphabet for t in sorted(tallies, key=lambda tally: not tally.fixed)]
        alphabet = alphabets[0].union(alphabets[1:]) if fixed else union_of(alphabets)
    parts = [
        alphabet.positions(t.alphabet, "the data").astype(np.int32)[t.contents] for t in tallies
    ]
    if first.scheme.order == 1 and fixed:
        parts.append(np.arange(len(alphabet), dtype=np.int32)[:, None])
    contents, ranks = ranked_rows(np.concatenate(parts), len(alphabet))
    places = np.split(ranks, np.cumsum([tally.matrix.n for tally in tallies]))
    starts = np.concatenate([tally.starts for tally in tallies])
    pairs = zip(places, (tally.matrix for tally in tallies), strict=False)
    matrix = Sparse.joined(
        len(contents), [(p[m.sources()], p[m.indices], m.data) for p, m in pairs]
    )
    return Tally(
        first.scheme,
        alphabet,
        fixed,
        contents,
        matrix,
        sums_at(ranks[: len(starts)], starts, len(contents)),
    )


type _Waiting = tuple[_Waiting, Tally] | None


class RunningSum(NamedTuple):
    """Tallies that wait to be added until they outweigh the first, so that many take linear time.

    The labels come in the order that adding one at a time would give.
    """

    first: Tally
    waiting: _Waiting = None
    weight: int = 0

    def plus(self, tally: Tally) -> RunningSum:
        """The sum with one more."""
        last = self.waiting[1] if self.waiting else self.first
        # Such labels might take the lead in the order.
        if tally.fixed > last.fixed or len(tally.alphabet) > len(self.first.alphabet):
            return RunningSum(added([self.whole(), tally]))
        grown = RunningSum(self.first, (self.waiting, tally), self.weight + _weight(tally))
        return grown if grown.weight <= _weight(self.first) else RunningSum(grown.whole())

    def whole(self) -> Tally:
        """The sum as one tally."""
        tallies, waiting = [], self.waiting
        while waiting:
            waiting, tally = waiting
            tallies.append(tally)
        return _in_turn([self.first, *reversed(tallies)])


def _in_turn(tallies: list[Tally]) -> Tally:
    """The sum, whose labels are sorted up to the tally that makes that impossible."""
    total, first, half = added(tallies), tallies[0].alphabet, len(tallies) // 2 + 1
    has_grown = len(tallies) > 2 and len(total.alphabet) > len(first)
    if has_grown and sorted_or_none(total.alphabet) is None and sorted_or_none(first):
        return _in_turn([_in_turn(tallies[:half]), *tallies[half:]])
    return total


def _weight(tally: Tally) -> int:
    """Its memory, in entries. The objects themselves take that of about a hundred."""
    return tally.matrix.size + tally.matrix.n + 100


def reordered(tally: Tally, states: Iterable[Any] | None) -> Tally:
    """The counts on a user's labels, to which the end label is added if they lack it."""
    if states is None:
        return tally
    alphabet = States.of(states)
    if missing := [label for label in alphabet if is_missing(label)]:
        raise InputError(f"states has {missing[0]}, which marks a gap in data. Leave it out.")
    return added(
        [tally], alphabet if tally.scheme.end is None else alphabet.union([[tally.scheme.end]])
    )

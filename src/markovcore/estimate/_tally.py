"""Counts of transitions between windows of labels, and how they are made and added."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from markovcore._algorithms.counting import pair_counts, window_table, windows
from markovcore._core.codes import occurrences, packed, ranked_rows, recoded, unpacked
from markovcore._core.encoding import in_order
from markovcore._core.labels import brief, is_missing
from markovcore._core.limits import require_memory
from markovcore._core.progress import progress
from markovcore._core.scalars import whole_number
from markovcore._core.sequences import Sequences
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._kernels.arrays import Floats, Indices, Ints, Mask, sums_at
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
            return States(tuple(zip(*self.alphabet.array[self.contents.T].tolist(), strict=True)))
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
        end = -1 if self.scheme.end is None else self.alphabet.find(self.scheme.end)
        return np.flatnonzero((self.contents == end).all(axis=1))


def with_states(alphabet: States[Any], contents: Indices, like: Tally) -> Tally:
    """States without counts."""
    empty = Sparse(np.zeros(len(contents) + 1, np.int64), np.zeros(0, np.int32), np.zeros(0))
    return like._replace(
        alphabet=alphabet, contents=contents, matrix=empty, starts=np.zeros(len(contents))
    )


def _joined(alphabets: list[States[Any]]) -> States[Any]:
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
        alphabet = alphabets[0].union(alphabets[1:]) if fixed else _joined(alphabets)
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


class Walked(NamedTuple):
    """Sequences of states without gaps, and the original sequence of each."""

    data: Sequences
    owners: Ints
    alphabet: States[Any]
    contents: Indices

    def openers(self, least: int = 1) -> Ints:
        """Of the sequences with `least` items or more, the first from each original one."""
        filled = np.flatnonzero(self.data.ends - self.data.starts() >= least)
        return filled[np.diff(self.owners[filled], prepend=-1) > 0]


def _labels_walked(data: Sequences, scheme: Scheme) -> Walked:
    if scheme.end is not None:
        data = _closed(data.exact(), scheme)
    elif scheme.order > 1:
        data = data.exact()
    pieces, owners = data.split(), np.arange(len(data.ends))
    if data.gaps:
        present = np.append(0, np.cumsum(data.codes >= 0))
        owners = present[data.ends].searchsorted(pieces.ends)
    return Walked(pieces, owners, data.states, np.arange(len(data.states), dtype=np.int32)[:, None])


def _windows_walked(labels: Walked, order: int) -> Walked:
    if order == 1:
        return labels
    require_memory(4 * order * len(labels.data.codes), f"order {order:,}", "Lower it.")
    pieces, contents = windows(labels.data, order)
    return labels._replace(data=pieces, contents=contents)


def walked(data: Sequences, scheme: Scheme) -> Walked:
    """The data as the states of the scheme."""
    return _windows_walked(_labels_walked(data, scheme), scheme.order)


def _closed(data: Sequences, scheme: Scheme) -> Sequences:
    """Each sequence, followed by enough of the end label that every item has a transition."""
    if data.padded:
        raise InputError(
            "rows of the array stop early, so those sequences either ended or are unknown from "
            "there. Give lists instead: without the padding if they ended, and with it if not."
        )
    alphabet = _joined([data.states, States((scheme.end,))])
    codes = np.append(alphabet.positions(data.states), -1).astype(np.int32)[data.codes]
    end, filled = alphabet.index(scheme.end), data.ends > data.starts()
    if len(written := np.flatnonzero(codes == end)):
        # What follows an end label that the data holds already is padding.
        limits = data.ends[data.ends.searchsorted(written, "right")]
        real = np.append(0, np.cumsum((codes >= 0) & (codes != end)))
        if (real[limits] > real[written]).any():
            raise InputError(
                f"the end label {brief(scheme.end)} stands inside a sequence, so it would not "
                "absorb. Choose a new label, or split the sequences there."
            )
        opened = np.bincount(written, minlength=len(codes) + 1)
        kept = np.cumsum(opened - np.bincount(limits, minlength=len(opened)))[:-1] == 0
        codes, data = codes[kept], data._replace(ends=np.append(0, np.cumsum(kept))[data.ends])
        filled = data.ends > data.starts()
    padding = filled * (scheme.order + scheme.lag - 1)
    require_memory(
        16 * int(padding.sum()), f"closing each sequence at lag {scheme.lag:,}", "Lower it."
    )
    codes = np.insert(codes, np.repeat(data.ends, padding), end)
    return Sequences(alphabet, codes, data.ends + np.cumsum(padding), 0, data.gaps)


def tally_of(walk: Walked, scheme: Scheme) -> Tally:
    """The counts of one batch, among the states that occur."""
    data, n = walk.data, len(walk.contents)
    matrix, starts = pair_counts(data, scheme.lag), data.starts()
    firsts = np.bincount(data.codes[starts[walk.openers()]] - data.low, minlength=n)
    tally = Tally(scheme, walk.alphabet, False, walk.contents, matrix, firsts.astype(np.float64))
    # A state that starts no pair occurs only among the last `lag` items of a sequence.
    if (occurs := matrix.lengths() > 0).all():
        return tally
    tails = np.minimum(data.ends - starts, scheme.lag)
    occurs[
        data.codes[np.repeat(data.ends - np.cumsum(tails), tails) + np.arange(tails.sum())]
        - data.low
    ] = True
    if occurs.all():
        return tally
    tally = tally.among(np.flatnonzero(occurs))
    return tally._replace(alphabet=tally.states(), contents=walk.contents[: tally.matrix.n])


def _batch_tally(batch: Sequences, scheme: Scheme) -> Tally:
    """Where a table can hold every run of order + 1 labels, the windows need not be listed."""
    labels, order = _labels_walked(batch, scheme), scheme.order
    data, n = labels.data, len(labels.alphabet)
    if order == 1 or scheme.lag > 1 or (table := window_table(data, order + 1)) is None:
        return tally_of(_windows_walked(labels, order), scheme)

    def heads(sequences: Ints | Mask) -> Ints:
        firsts = data.starts()[sequences]
        return packed([data.codes[firsts + k] for k in range(order)], n)

    # A window ends a run, or else opens a sequence.
    occurs = table.reshape(n, -1).sum(axis=0) > 0
    occurs[heads(data.ends - data.starts() >= order)] = True
    keys, runs = np.flatnonzero(occurs), np.flatnonzero(table)
    indptr = runs.searchsorted(np.append(keys * n, len(table)))
    targets = recoded(runs % len(occurs), np.cumsum(occurs) - 1)
    starts = occurrences(heads(labels.openers(order)), len(occurs))[keys].astype(np.float64)
    matrix = Sparse(indptr, targets, table[runs].astype(np.float64))
    return Tally(scheme, labels.alphabet, False, unpacked(keys, n, order), matrix, starts)


def total(batches: Iterator[Sequences], scheme: Scheme) -> Tally:
    """The counts of all batches. They are added whenever the new ones outgrow the sum."""
    held: list[Tally] = []
    batch: Sequences | None = next(batches)
    assert batch is not None
    with progress("labels counted", None, 4 * len(batch.codes)) as advance:
        while batch is not None:
            held.append(_batch_tally(batch, scheme))
            if len(held) > 16 or sum(t.matrix.size for t in held[1:]) > held[0].matrix.size:
                held = [added(held)]
            advance(len(batch.codes))
            batch = next(batches, None)
    return added(held)

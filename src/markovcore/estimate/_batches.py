"""From batches of sequences to the tally of their transitions."""

from typing import Any, NamedTuple

import numpy as np

from markovcore._algorithms.counting import (
    guessed_pairs,
    pair_counts,
    window_pairs,
    window_table,
    windows,
)
from markovcore._core.codes import recoded
from markovcore._core.labels import brief
from markovcore._core.limits import require_memory
from markovcore._core.progress import progress
from markovcore._core.sequences import Sequences, batches, is_own_codes
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._kernels.arrays import Indices, Ints
from markovcore.errors import InputError
from markovcore.estimate._tally import RunningSum, Scheme, Tally, union_of


class Walked(NamedTuple):
    """Sequences of states without gaps, and the original sequence of each."""

    data: Sequences
    owners: Ints
    alphabet: States[Any]
    contents: Indices

    def openers(self, least: int = 1) -> Ints:
        """Of the sequences with `least` items or more, the first from each original one."""
        filled = np.flatnonzero(self.data.ends - self.data.starts() >= least)
        owners = self.owners[filled]
        return np.concatenate([filled[:1], filled[1:][owners[1:] > owners[:-1]]])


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
    alphabet = union_of([data.states, States((scheme.end,))])
    codes = np.append(alphabet.positions(data.states), -1).astype(np.int32)[data.codes]
    end = alphabet.index(scheme.end)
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
    padding = (data.ends > data.starts()) * (scheme.order + scheme.lag - 1)
    require_memory(
        16 * int(padding.sum()), f"closing each sequence at lag {scheme.lag:,}", "Lower it."
    )
    codes = np.insert(codes, np.repeat(data.ends, padding), end)
    return Sequences(alphabet, codes, data.ends + np.cumsum(padding), 0, data.gaps)


def tally_of(walk: Walked, scheme: Scheme, pairs: Sparse | None = None) -> Tally:
    """The counts of one batch, among the states that occur. Its `pairs` may be known already."""
    data, n = walk.data, len(walk.contents)
    matrix, starts = pairs or pair_counts(data, scheme.lag), data.starts()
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
    # No count involves the other states, so the entries stay where they are.
    kept, columns = np.flatnonzero(occurs), recoded(matrix.indices, np.cumsum(occurs) - 1)
    matrix = Sparse(matrix.indptr[np.append(kept, n)], columns, matrix.data)
    alphabet, contents = walk.alphabet.take(kept), walk.contents[: len(kept)]
    return Tally(scheme, alphabet, False, contents, matrix, tally.starts[kept])


def _batch_tally(batch: Sequences, scheme: Scheme) -> Tally:
    """The counts of a batch, without a list of its windows if a table can hold all its runs."""
    labels, order = _labels_walked(batch, scheme), scheme.order
    if order == 1 or scheme.lag > 1 or (table := window_table(labels.data, order + 1)) is None:
        return tally_of(_windows_walked(labels, order), scheme)
    found = window_pairs(labels.data, order, table, labels.openers(order))
    return Tally(scheme, labels.alphabet, False, *found)


def total(data: Any, groups: Any, times: Any, scheme: Scheme) -> tuple[Tally, Sequences]:
    """The counts of a user's data, and its last batch."""
    is_plain = groups is None and times is None and scheme[:2] == (1, 1) and scheme.end is None
    if is_plain and is_own_codes(data) and (found := guessed_pairs(data)):
        return tally_of(walked(found[0], scheme), scheme, found[1]), found[0]
    batch = next(later := batches(data, groups, times))
    with progress("labels counted", None, 4 * len(batch.codes)) as advance:
        counts = RunningSum(_batch_tally(batch, scheme))
        advance(len(batch.codes))
        for batch in later:
            counts = counts.plus(_batch_tally(batch, scheme))
            advance(len(batch.codes))
    return counts.whole(), batch

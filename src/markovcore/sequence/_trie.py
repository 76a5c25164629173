"""Building the trie of an n-gram model, and reading it a level at a time.

The kernels' module `ngrams` describes the arrays.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from markovcore._algorithms.classes import reached
from markovcore._core.codes import grouped, occurrences, packed, recoded
from markovcore._core.limits import require_cells
from markovcore._core.progress import Advance
from markovcore._core.sparse import Sparse
from markovcore._core.stretches import survey
from markovcore._core.weights import stochastic
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, Indices, Ints, Mask, Trie

Smoothing = Literal["kneser-ney", "add-k", "none"]

MOST_N = 100

# For counts of 1, 2, and 3 or more, where the corpus is too small to estimate them.
_DISCOUNTS = 0.5, 1.0, 1.5


class _Level(NamedTuple):
    """The n-grams of one length. Suffixes are numbered within the level before."""

    sizes: Ints  # how many of them extend each n-gram of the level before
    tokens: Indices
    suffixes: Indices
    counts: Indices
    opening: Mask  # whether it begins with the start token


def _levels(tokens: Indices, size: int, n: int, advance: Advance) -> list[_Level]:
    """`tokens` holds sequences from the start token, which is `size`, to the end token."""
    alphabet = np.arange(size + 1, dtype=np.int32)
    counts = occurrences(tokens, size + 1).astype(np.int32)
    counts[size] = 0
    levels = [_Level(np.array([size + 1]), alphabet, alphabet * 0, counts, alphabet == size)]
    # `nodes` is the n-gram that ends at each place, where `whole` says that there is one.
    nodes, whole = tokens, np.ones(len(tokens), np.bool_)
    for length in range(2, n + 1):
        whole = np.append(False, whole[:-1]) & (tokens != size)
        contexts = len(levels[-1].tokens)
        seen = grouped(packed([nodes[:-1][whole[1:]], tokens[whole]], size), contexts * size)
        parents = seen.keys // size
        sizes = occurrences(parents, contexts)
        parents *= size
        levels.append(
            _Level(
                sizes,
                np.subtract(seen.keys, parents, out=parents).astype(np.int32),
                recoded(seen.examples, nodes[whole]),
                seen.counts.astype(np.int32),
                levels[-1].opening.repeat(sizes),
            )
        )
        if length < n:
            nodes = np.zeros(len(tokens), np.int32)
            nodes[whole] = seen.ranks
        del seen, parents
        advance(1)
    return levels


def _discounts(counts: Indices) -> tuple[float, ...]:
    """Chen and Goodman's estimates, from the numbers of n-grams seen one to four times."""
    seen = [np.count_nonzero(counts == k) for k in range(5)]
    if not all(seen[1:4]):
        return _DISCOUNTS
    ratio = seen[1] / (seen[1] + 2 * seen[2])
    found = tuple(k - (k + 1) * ratio * seen[k + 1] / seen[k] for k in (1, 2, 3))
    return found if min(found) > 0 else _DISCOUNTS


def build(
    tokens: Indices,
    size: int,
    n: int,
    smoothing: Smoothing,
    setting: tuple[float, ...] | None,
    advance: Advance,
) -> Trie:
    """The model, where `setting` is k, or three discounts, or None to estimate them."""
    levels = _levels(tokens, size, n, advance)
    bases = np.cumsum([0, 1, *(len(level.tokens) for level in levels)]).tolist()
    trie = Trie(
        np.ones(bases[-2] + 1, np.int32),
        np.zeros(bases[-1], np.int32),
        np.zeros(bases[-1], np.int32),
        np.full(bases[-1], 1 / size),
        np.ones(bases[-2]),
    )
    for depth in range(n):
        sizes, lasts, suffixes, counts, opening = levels.pop(0)
        above, own = slice(*bases[depth : depth + 2]), slice(*bases[depth + 1 : depth + 3])
        if levels and smoothing != "none":
            # A short n-gram matters only where longer ones fail, unless it opens a sequence.
            counts = counts * opening
            if smoothing == "kneser-ney":
                counts += occurrences(levels[0].suffixes, len(counts)) * ~opening
        ends, kept = np.append(0, np.cumsum(sizes)), trie.probs[own]
        kept[:] = counts
        totals, spared = survey(ends, kept).sums, np.zeros(len(sizes))
        if smoothing == "kneser-ney":
            cuts = np.array([0, *(setting or _discounts(counts))]).take(counts, mode="clip")
            kept -= cuts
            spared = survey(ends, cuts).sums
            del cuts
        elif setting:
            spared += setting[0] * size
            totals += spared
        np.divide(spared, totals, out=trie.backoffs[above], where=totals > 0)
        trie.firsts[above.start + 1 : above.stop + 1] = own.start + ends[1:]
        trie.tokens[own], trie.suffixes[own] = lasts, suffixes + above.start
        kept += spared.repeat(sizes) * trie.probs[above].take(suffixes)
        kept /= totals.repeat(sizes)
        advance(1)
    trie.probs[size + 1] = 0
    return trie


def generations(trie: Trie) -> Iterator[tuple[slice, slice, Indices]]:
    """The nodes of each length, then their children, and the parent of each of those."""
    above = slice(0, 1)
    while above.start < min(above.stop, len(trie.backoffs)):
        own = slice(int(trie.firsts[above.start]), int(trie.firsts[above.stop]))
        sizes = np.diff(trie.firsts[above.start : above.stop + 1])
        yield above, own, np.repeat(np.arange(above.start, above.stop, dtype=np.int32), sizes)
        above = own


def cumulative(trie: Trie) -> Floats:
    """Each node's probability, plus those of all earlier tokens in its context."""
    out = np.zeros(len(trie.probs))
    for above, own, parents in generations(trie):
        backoffs, suffixes = trie.backoffs[parents] * (above.start > 0), trie.suffixes[own]
        direct = np.maximum(trie.probs[own] - backoffs * trie.probs[suffixes], 0)
        ends = trie.firsts[above.start : above.stop + 1].astype(np.int64) - own.start
        out[own] = kernels.sums.running_sums(ends, direct) + backoffs * out[suffixes]
    return out


def context_chain(trie: Trie) -> tuple[Sparse, Ints]:
    """The chain of the contexts that the start reaches, and their nodes.

    Every context that has ended is the node of the end token.
    """
    size, contexts = int(trie.firsts[1]) - 2, len(trie.backoffs)
    end, n = size - 1, max(contexts, size + 2)
    nodes = np.arange(len(trie.probs), dtype=np.int32)
    onward = np.where(
        trie.tokens == size - 2, end, np.where(nodes < contexts, nodes, trie.suffixes)
    )
    if trie.backoffs[0] == 0:
        rows = np.concatenate([parents for _, _, parents in generations(trie)])
        columns, probs = onward[1:], trie.probs[1:]
    else:
        require_cells(
            4 * contexts * size,
            f"smoothing, which links each of {contexts:,} contexts to every token,",
            "Fit with smoothing='none', or a lower n.",
        )
        table, targets = np.zeros((contexts, size + 1)), np.zeros((contexts, size + 1), np.int32)
        for above, own, parents in generations(trie):
            table[above] = trie.backoffs[above, None] * table[trie.suffixes[above]]
            targets[above] = targets[trie.suffixes[above]]
            table[parents, trie.tokens[own]] = trie.probs[own]
            targets[parents, trie.tokens[own]] = onward[own]
        rows, columns, probs = np.repeat(nodes[:contexts], size + 1), targets.ravel(), table.ravel()
    probs = np.append(probs * (rows != end), 1)
    matrix = Sparse.from_entries(
        n, np.append(rows, [end]), np.append(columns, [end]), probs
    ).tidied()
    kept = np.flatnonzero(reached(matrix, np.arange(n) == onward[size + 1]))
    return stochastic(matrix.submatrix(kept)), kept

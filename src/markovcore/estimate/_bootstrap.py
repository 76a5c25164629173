"""Error bars for any statistic, by resampling whole sequences."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markovcore._algorithms.counting import room
from markovcore._algorithms.dead_ends import DeadEnds
from markovcore._core.axes import first_labels, last_labels, matched_table
from markovcore._core.limits import require_memory
from markovcore._core.numbers import as_floats
from markovcore._core.progress import progress
from markovcore._core.scalars import whole_number
from markovcore._core.sequences import gathered
from markovcore._core.sparse import Sparse
from markovcore._core.streams import Seed, generator
from markovcore._kernels.arrays import Floats, sums_at
from markovcore.errors import InputError, UnknownStateError
from markovcore.estimate._batches import tally_of, walked
from markovcore.estimate._counts import Counts
from markovcore.estimate._estimator import Estimator, estimate
from markovcore.estimate._fit import FittedChain, tallied
from markovcore.estimate._tally import Scheme


def bootstrap(
    statistic: Callable[[FittedChain[Any]], ArrayLike],
    data: Iterable[Any],
    size: int = 1000,
    *,
    rng: Seed = None,
    groups: Iterable[Any] | None = None,
    times: Iterable[Any] | None = None,
    states: Iterable[Any] | None = None,
    order: int = 1,
    lag: int = 1,
    end: Hashable = None,
    prior: float = 0.0,
    dead_ends: DeadEnds = "error",
    reversible: bool = False,
    largest_class: bool = False,
) -> Floats:
    """`statistic` of the fit to each of `size` resamples of the sequences, along the first axis.

    Its quantiles are a confidence interval, which holds at a lag too. The other keywords are
    those of `fit`. A resample that never leaves some state takes that row from all the data; for
    a state that few sequences visit, use `intervals`. So every fit has the same states, but for
    those that `largest_class` drops. A labelled result keeps the order that it has on all the
    data, with NaN for a dropped state.

    >>> visits = [list("abab"), list("aabb"), list("abba")] * 20
    >>> shares = mc.estimate.bootstrap(lambda chain: chain["a", "b"], visits, 200, rng=0)
    >>> np.quantile(shares, [0.025, 0.975]).round(1)
    array([0.7, 0.9])
    """
    count = whole_number(size, "size", 1)
    source = generator(rng)
    scheme = Scheme.of(order, lag, end)
    require_memory(64 * count, f"a bootstrap of size {count:,}", "A few thousand are enough.")
    estimator = Estimator.of(prior, dead_ends, reversible, largest_class)
    sequences = None if isinstance(data, Counts) else gathered(data, groups, times).exact()
    if sequences is None or len(sequences.ends) < 2:
        raise InputError(
            "a bootstrap needs several sequences. Cut one long sequence into pieces much longer "
            "than its memory, or use FittedChain.intervals."
        )
    walk = walked(sequences, scheme)
    own = tally_of(walk, scheme)
    tally = tallied(Counts._of(own), None, None, states, scheme)
    whole = statistic(FittedChain._of(*estimate(tally, estimator)))
    labels = None if isinstance(whole, list | tuple) else last_labels(whole)
    row_labels = (
        first_labels(whole) if getattr(getattr(whole, "index", None), "is_unique", True) else None
    )

    pieces, counts, openers = walk.data, tally.matrix, walk.openers()
    place = tally.states().positions(own.states())
    codes, pairs = place[pieces.codes], np.flatnonzero(room(pieces) >= scheme.lag)
    slots = counts.slots(codes[pairs], codes[pairs + scheme.lag])
    owners = np.repeat(walk.owners, np.maximum(pieces.ends - pieces.starts() - scheme.lag, 0))
    firsts, rows, many = codes[pieces.starts()[openers]], counts.sources(), len(sequences.ends)
    # A row for each count, and in it what each sequence adds to that count.
    parts = Sparse.from_entries(max(counts.size, many), slots, owners, np.ones(len(slots))).tidied()

    def replicate() -> Any:
        copies = np.bincount(source.integers(many, size=many), minlength=parts.n).astype(float)
        values = parts.times(copies)[: counts.size]
        starts = sums_at(firsts, copies[walk.owners[openers]], counts.n)
        resample = tally._replace(matrix=counts.with_data(values).tidied(), starts=starts)
        seen = None
        unseen = counts.row_totals(values)[rows] == 0
        if not prior and (unseen.any() or reversible):
            # A trace of all the counts fills empty rows, and keeps a reversible fit connected.
            filled = counts.with_data(values + 1e-9 * counts.data * (unseen | reversible)).tidied()
            resample, seen = resample._replace(matrix=filled), resample.matrix
        value = statistic(FittedChain._of(*estimate(resample, estimator, seen)))
        try:
            return matched_table(value, row_labels, labels, "the statistic", np.nan)
        except UnknownStateError as error:
            raise InputError(
                "on a resample the statistic has a label that it lacks on all the data, as where "
                "another class is closed. Use one with fixed labels, such as hitting_probability."
            ) from error

    results = []
    with progress("resamples", count, count * (1e5 + len(slots))) as advance:
        for _ in range(count):
            results.append(replicate())
            advance(1)
    return as_floats(results, "the list of the statistic's values")

"""From counts to transition probabilities."""

from typing import Any, NamedTuple, get_args

import numpy as np

from markovcore._algorithms.classes import classes, recurrent
from markovcore._algorithms.dead_ends import DeadEnds, from_weights, lasting
from markovcore._algorithms.reversible_fit import reversible_estimate
from markovcore._core.codes import ranked_rows
from markovcore._core.dense import stored
from markovcore._core.labels import listing
from markovcore._core.limits import require_cells
from markovcore._core.matrices import Table
from markovcore._core.scalars import one_of, real_number
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._kernels.arrays import Ints, entries_of, offsets, sums_at
from markovcore.errors import InputError
from markovcore.estimate._tally import Tally, added, with_states

_FEWER = "Fit without a prior, with fewer states or at a lower order; for text, use sequence.NGram."


class Estimator(NamedTuple):
    """What is assumed beyond the counts."""

    prior: float
    dead_ends: DeadEnds
    reversible: bool
    largest_class: bool

    @staticmethod
    def of(prior: float, dead_ends: DeadEnds, reversible: bool, largest_class: bool) -> Estimator:
        """A user's settings, checked."""
        choice = one_of(dead_ends, "dead_ends", get_args(DeadEnds))
        return Estimator(real_number(prior, "prior"), choice, bool(reversible), bool(largest_class))


def possible(tally: Tally) -> Sparse:
    """A 1 for each transition whose windows overlap as they must, but none from the end."""
    contents, n, (order, lag, _) = tally.contents, tally.matrix.n, tally.scheme
    shared = max(order - lag, 0)
    kinds, ranks = ranked_rows(
        np.concatenate([contents[:, order - shared :], contents[:, :shared]]), len(tally.alphabet)
    )
    tails, heads = ranks[:n].copy(), ranks[n:]
    tails[ended := tally.ended()] = len(kinds)
    ends = offsets(heads, len(kinds) + 1)
    require_cells(int(np.diff(ends)[tails].sum()), "a count for every possible transition", _FEWER)
    rows, slots = entries_of(ends, tails)
    columns = np.argsort(heads, kind="stable").astype(np.int32)[slots]
    if len(ended):
        # Where windows do not overlap, nothing else says that an ended sequence stays ended.
        allowed = (contents[rows, -1] != contents[ended[0], 0]) | (columns == ended[0])
        rows, columns = rows[allowed], columns[allowed]
    return Sparse(offsets(rows, n), columns, np.ones(len(rows)))


def _with_every_window(tally: Tally) -> Tally:
    n, (order, _, end) = len(tally.alphabet), tally.scheme
    require_cells(n ** min(order + 1, 30), f"a prior at order {order}", _FEWER)
    contents = np.indices((n,) * order, np.int32).reshape(order, -1).T
    if end is not None:
        ended = contents == tally.alphabet.index(end)
        contents = contents[(ended[:, 1:] >= ended[:, :-1]).all(axis=1)]
    return added([tally, with_states(tally.alphabet, contents, tally)])


def _largest_class(counts: Sparse) -> Ints:
    """The class with most states; of several, the one with most transitions within it."""
    number = counts._derived(classes).number
    owners = number[counts.sources()]
    within = sums_at(
        owners, counts.data * (owners == number[counts.indices]), int(number.max()) + 1
    )
    return np.flatnonzero(number == np.lexsort((-within, -np.bincount(number)))[0])


def _weights(tally: Tally, prior: float) -> Sparse:
    if prior and tally.scheme.order == 1:
        # Every transition is possible, and an array is far quicker than a list of them all.
        require_cells(tally.matrix.n**2, "a count for every possible transition", _FEWER)
        cells, ended = tally.matrix.dense(), tally.ended()
        cells += prior
        cells[ended] = 0
        cells[ended, ended] = 1
        return stored(cells)
    parts = [tally.matrix]
    if prior:
        parts.append((allowed := possible(tally)).with_data(prior * allowed.data))
    if len(ended := tally.ended()):
        parts.append(Sparse.from_entries(tally.matrix.n, ended, ended, np.ones(1)))
    return Sparse.sum(parts)


def estimate(
    tally: Tally, estimator: Estimator, seen: Sparse | None = None
) -> tuple[Sparse, Tally, States[Any]]:
    """The transition matrix, the counts among its states, and the states that were dropped.

    The counts that are returned are `seen`, where the tally holds borrowed ones too.
    """
    prior, dead_ends, reversible, largest_class = estimator
    if reversible and (tally.scheme.order > 1 or tally.scheme.end is not None):
        raise InputError(
            "a chain of tuples, or one that ends, cannot run backward. Leave out reversible, or "
            "order and end."
        )
    if prior and tally.scheme.order > 1 and not largest_class:
        tally = _with_every_window(tally)
    whole, kept = tally, np.arange(tally.matrix.n)
    if largest_class:
        tally = whole.among(kept := _largest_class(tally.matrix))
    weights = _weights(tally, prior)
    if dead_ends == "drop" and not weights.lengths().all():
        alive = lasting(weights)
        weights, tally = weights.submatrix(alive), whole.among(kept := kept[alive])
    states = tally.states()
    if dead_ends == "uniform" and tally.scheme.order > 1:
        cells = possible(tally)
        weights = Sparse.sum(
            [weights, cells.with_data(cells.data * (weights.lengths() == 0)[cells.sources()])]
        )
    matrix = from_weights(Table(weights, states), dead_ends)[0]
    if reversible:
        if len(passing := np.flatnonzero(~recurrent(matrix))):
            raise InputError(
                f"the data never returns to {listing(states.take(passing), len(passing))}, so no "
                "reversible chain fits. Pass largest_class=True, or a prior."
            )
        totals = matrix.per_entry(weights.survey().sums)
        matrix = reversible_estimate(matrix.with_data(matrix.data * np.where(totals, totals, 1)))
    if seen is not None:
        tally = whole._replace(matrix=seen).among(kept)
    if len(kept) == whole.matrix.n:
        return matrix, tally, States(())
    return matrix, tally, whole.among(np.delete(np.arange(whole.matrix.n), kept)).states()

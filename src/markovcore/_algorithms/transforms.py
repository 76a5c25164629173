"""Chains made from a chain: by reversal, lumping and damping."""

from typing import Any

import numpy as np

from markovcore._algorithms.classes import classes, recurrent
from markovcore._algorithms.stationary import masses
from markovcore._core.codes import stable_order
from markovcore._core.dense import stored
from markovcore._core.labels import brief
from markovcore._core.limits import require_cells
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._core.weights import stochastic
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, Indices, Ints, contiguous
from markovcore.errors import InputError
lazy from markovcore._algorithms.solver.reversible import detailed_balance

# Chances that differ by less than this share count as equal: it is float32's rounding.
SAME = 3e-7
# Underflow may have touched a chance under this.
_FAINT = 1e-300


def is_reversible(matrix: Sparse) -> bool:
    """Whether positive masses balance every edge, but for what underflow has lost."""
    if detailed_balance(matrix, 8 * SAME):
        return True
    if matrix.data.min() > _FAINT or not recurrent(matrix).all():
        return False
    rows, columns, there = matrix.sources(), matrix.indices, matrix.data
    back = matrix.at(columns, rows)
    firm = matrix.with_data(there * (np.minimum(there, back) > _FAINT)).tidied()
    if len(classes(firm).closed) > len(matrix._derived(classes).closed):
        return False
    if not (mass := detailed_balance(firm, 8 * SAME)):
        return False
    implied = mass.take(rows).over(mass.take(columns)).times(there).floats()
    return bool((implied <= 2 * _FAINT).all(where=(there > _FAINT) & (back <= _FAINT)))


def reversal(matrix: Sparse) -> Sparse:
    """The time reversal of a chain whose states all lie in closed classes."""
    return stochastic(matrix._derived(masses).reverse(matrix).without_zeros())


def _range_by_table(matrix: Sparse, group: Indices, sizes: Ints) -> tuple[Sparse, Floats, Floats]:
    """The total chance from each group to each other, and the least and greatest of a member."""
    table = matrix.into_groups(stable_order(group), group, len(sizes))
    starts = np.cumsum(sizes) - sizes
    sums, low, high = (way.reduceat(table, starts) for way in (np.add, np.minimum, np.maximum))
    return Sparse(*kernels.rows.compress(contiguous(sums, float))), low[sums > 0], high[sums > 0]


def _range_by_entries(matrix: Sparse, group: Indices, sizes: Ints) -> tuple[Sparse, Floats, Floats]:
    """The same, where most states lead to few of the groups."""
    into = Sparse(matrix.indptr, group[matrix.indices], matrix.data).tidied()
    sources = group[into.sources()]
    totals = Sparse.from_entries(len(sizes), sources, into.indices, into.data).tidied()
    slots = totals.slots(sources, into.indices)
    low, high = np.full(totals.size, np.inf), np.zeros(totals.size)
    np.minimum.at(low, slots, into.data)
    np.maximum.at(high, slots, into.data)
    low[np.bincount(slots) < totals.per_entry(sizes)] = 0
    return totals, low, high


def lumped(matrix: Sparse, states: States[Any], group: Indices, names: States[Any]) -> Sparse:
    """The chain of the groups, whose members must agree on the chance of each other group."""
    sizes = np.bincount(group)
    has_room = matrix.n * len(names) <= 2 * matrix.size
    totals, low, high = (_range_by_table if has_room else _range_by_entries)(matrix, group, sizes)
    uneven = (high - low > SAME * high + _FAINT) & (totals.indices != totals.sources())
    if uneven.any():
        slot = int(uneven.argmax())
        source, target = int(totals.sources()[slot]), int(totals.indices[slot])
        members = np.flatnonzero(group == source)
        chances = matrix.into_groups(members, (group == target) - np.int32(1), 1)[:, 0]
        most, least = (brief(states[members[k]]) for k in (chances.argmax(), chances.argmin()))
        raise InputError(
            f"the groups are not a Markov chain: {most} and {least} are both in group "
            f"{brief(names[source])}, but move to group {brief(names[target])} with chances "
            f"{chances.max():.8g} and {chances.min():.8g}. Put them in different groups."
        )
    return stochastic(totals.with_data(np.clip(totals.data / totals.per_entry(sizes), low, high)))


def damped(matrix: Sparse, damping: float) -> Sparse:
    """The chain that follows `matrix` with chance `damping`, and else jumps to any state."""
    if damping == 1:
        return matrix
    require_cells(matrix.n**2, "a damped chain", "mc.pagerank ranks it without storing the jumps.")
    mixed = matrix.dense_view() * damping
    mixed += (1 - damping) / matrix.n
    return stored(mixed, mixed.size)

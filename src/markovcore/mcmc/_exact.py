"""A Boltzmann distribution and its sampler, as tables."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, overload

import numpy as np

from markovcore._algorithms.classes import classes, recurrent
from markovcore._algorithms.softmax import tempered
from markovcore._core.axes import is_labelled
from markovcore._core.dense import stored, with_diagonal
from markovcore._core.labels import brief
from markovcore._core.matrices import AnyMatrix, LabelledMatrix, Unlabelled, convert, has_labels
from markovcore._core.scalars import real_number
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._core.stretches import by_stretch, survey
from markovcore._core.threads import spread
from markovcore._core.vectors import (
    Function,
    Labelled,
    Numbers,
    as_function,
    by_state,
    refuse_where,
    split_labelled,
)
from markovcore._core.weights import stochastic, transitions_of
from markovcore._kernels.arrays import Floats, Mask
from markovcore.chain import Chain
from markovcore.distribution import Distribution
from markovcore.errors import InputError

# A smaller chance has too few digits to keep the balance.
_LEAST = 1e-313


def _least(energies: Floats, states: States[Any]) -> float:
    """The least energy, once all are checked."""
    if not -np.inf < (least := float(energies.min())) < np.inf:
        remedy = "Give numbers, or inf to forbid a state."
        refuse_where(~(energies > -np.inf), energies, states, "energies", remedy)
        raise InputError("energies is inf at every state. Allow at least one.")
    return least


def _log_ratio(after: Floats, before: Floats | float, beta: float) -> Floats:
    """-beta times a rise in energy, with the limits at 0 and at infinity."""
    with np.errstate(all="ignore"):
        rise = after - before
        if beta < np.inf and np.isfinite(rise).all():
            return np.multiply(rise, -beta, out=rise)
        halves = after / 2 - before / 2
        return np.where(after == before, 0, np.where(np.isinf(halves), -rise, halves * -beta * 2))


@overload
def boltzmann[S: Hashable](
    energies: Function[S], beta: float, states: Iterable[S]
) -> Distribution[S]: ...
@overload
def boltzmann[S: Hashable](energies: Function[S], *, states: Iterable[S]) -> Distribution[S]: ...
@overload
def boltzmann[S: Hashable](
    energies: Labelled[S], beta: float = ..., states: None = None
) -> Distribution[S]: ...
@overload
def boltzmann(energies: Numbers, beta: float = ..., states: None = None) -> Distribution[int]: ...
def boltzmann(
    energies: Any, beta: float = 1.0, states: Iterable[Any] | None = None
) -> Distribution[Any]:
    """The distribution in proportion to exp(-beta * energy). An energy of inf forbids a state.

    >>> mc.mcmc.boltzmann({"low": 0, "high": np.log(3)})
    Distribution({'low': 0.75, 'high': 0.25})
    """
    coldness = real_number(beta, "beta", ends="[]")
    if callable(energies) and states is not None:
        energies = as_function(energies, states := States.of(states), "energies", finite=False)
    values, labels = by_state(energies, states, "energies", absent=None)
    least = _least(values, labels)
    if coldness >= 1e-308:
        return Distribution._wrap(tempered(values, least, -1 / coldness), labels)
    return Distribution.from_logits(_log_ratio(values, least, coldness), labels)


@overload
def metropolis_chain[S: Hashable](
    energies: Function[S], proposal: LabelledMatrix[S], beta: float = ...
) -> Chain[S]: ...
@overload
def metropolis_chain[S: Hashable](
    energies: Labelled[S], proposal: AnyMatrix, beta: float = ...
) -> Chain[S]: ...
@overload
def metropolis_chain(
    energies: Numbers | Callable[[int], float], proposal: Unlabelled, beta: float = ...
) -> Chain[int]: ...
def metropolis_chain(energies: Any, proposal: Any, beta: float = 1.0) -> Chain[Any]:
    """The Metropolis-Hastings chain of any proposal matrix, as sparse as that is.

    Labelled energies are matched to the proposal's labels, or give it theirs if it has none. If
    the chain is irreducible, `boltzmann` is its stationary distribution. A chance under 1e-313
    becomes 0, so a rise of over 700 / beta may leave a move with no way back, which
    `is_reversible` may hold against the chain. If that would change the long run, this raises.

    >>> mc.mcmc.metropolis_chain([0, np.log(4)], [[0, 1], [1, 0]]).to_numpy()
    array([[0.75, 0.25],
           [1.  , 0.  ]])
    """
    coldness = real_number(beta, "beta", ends="[]")
    table = convert(proposal)
    if is_labelled(energies) and not has_labels(proposal):
        labels = split_labelled(energies, "energies")[0]
        table = table if set(labels) == set(table.states) else convert(proposal, labels)
    # Nothing of the proposal is kept, so it needs no copy.
    moves, states = transitions_of(table._replace(borrowed=False)), table.states
    least = _least(values := as_function(energies, states, "energies", finite=False), states)
    build = _by_array if moves.is_full else _by_entries
    matrix, is_cut = build(moves, values, coldness)
    matrix = stochastic(matrix)
    if is_cut:
        # A move too rare for float64 is gone. That is harmless unless it was the way to some mass,
        # or out of a well.
        lost = ~recurrent(matrix) & (_log_ratio(values, least, coldness) > -660)
        wrong = lost if lost.any() else _trapped(matrix, build(moves, values, 0)[0], values)
        if wrong.any():
            raise InputError(
                f"at beta = {beta:g} the moves {'toward' if lost.any() else 'away from'} "
                f"{brief(states[wrong.argmax()])} are too rare for float64, so the chain would "
                "have the wrong long run. Lower beta, or propose small moves."
            )
    return Chain._wrap(matrix, states)


def _trapped(matrix: Sparse, uncut: Sparse, energies: Floats) -> Mask:
    """The recurrent states that have been cut off from the lowest state of their class."""
    whole, own = classes(uncut).number, matrix._derived(classes).number
    order = np.lexsort((energies, whole))
    lowest = order[np.searchsorted(whole[order], whole)]
    trapped: Mask = recurrent(matrix) & ~(recurrent(uncut) & (own == own[lowest]))
    return trapped


def _accept(logs: Floats, offered: Floats, back: Floats, out: Floats) -> bool:
    """Write the chance that each move is offered and accepted, and tell if underflow cut any."""
    with np.errstate(over="ignore", under="ignore"):
        np.exp(np.minimum(logs, 709, out=out), out=out)
        np.minimum(np.multiply(out, back, out=out), offered, out=out)
    if out.min(initial=1) >= _LEAST:
        return False
    faint = (out < _LEAST) & (out < offered)
    out[faint] = 0
    return bool((faint & (back > 0) & np.isfinite(logs)).any())


def _by_entries(moves: Sparse, energies: Floats, beta: float) -> tuple[Sparse, bool]:
    """The chain, and whether underflow cut any move."""
    accepted, refused = np.empty(moves.size), np.empty(moves.n)
    indptr, indices, data = moves.arrays

    def job(first: int, last: int) -> bool:
        ends, part = indptr[first : last + 1], slice(indptr[first], indptr[last])
        rows = np.repeat(np.arange(first, last), np.diff(ends))
        columns = indices[part].astype(np.int64)
        logs = _log_ratio(energies.take(columns), energies.take(rows), beta)
        is_cut = _accept(logs, data[part], moves.at(columns, rows), accepted[part])
        refused[first:last] = survey(ends - ends[0], data[part] - accepted[part]).sums
        return is_cut

    is_cut = any(by_stretch(indptr, job))
    return with_diagonal(moves.with_data(accepted), refused), is_cut


def _by_array(moves: Sparse, energies: Floats, beta: float) -> tuple[Sparse, bool]:
    """The same for full proposals, a few rows at a time."""
    offered, out, height = moves.dense_view(), np.empty((moves.n,) * 2), 2**15 // moves.n + 8

    def job(number: int) -> tuple[bool, int]:
        rows = slice(number * height, (number + 1) * height)
        logs = _log_ratio(energies, energies[rows, None], beta)
        is_cut = _accept(logs, offered[rows], offered[:, rows].T, own := out[rows])
        square = own[:, rows]
        np.fill_diagonal(square, square.diagonal() + (offered[rows] - own).sum(axis=1))
        return is_cut, int(np.count_nonzero(own != 0))

    cuts, sizes = zip(*spread(job, -(-moves.n // height), 4 * out.size), strict=True)
    return stored(out, sum(sizes)), any(cuts)

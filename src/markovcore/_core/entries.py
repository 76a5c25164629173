"""A matrix as a list of entries, and the reading of mappings, graphs and rules into that."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from math import fsum, inf
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from markovcore._core.axes import is_labelled, last_labels, pairs_of
from markovcore._core.labels import brief, listing, plain
from markovcore._core.numbers import as_floats
from markovcore._core.states import States
from markovcore._core.vectors import TOLERANCE
from markovcore._kernels.arrays import Floats, Indices, Ints
from markovcore.errors import InputError, TooLargeError


class Entries(NamedTuple):
    """Values by the positions of their rows and columns among the states."""

    states: States[Any]
    rows: Ints | Indices
    columns: Ints | Indices
    values: Floats

    def relabelled(self, states: Iterable[Any] | None) -> Entries:
        """The same on `states`, if those are given."""
        if states is None:
            return self
        wanted = States.of(states)
        place = wanted.positions(self.states, "the matrix").astype(np.int32)
        return Entries(wanted, place[self.rows], place[self.columns], self.values)


def from_mapping(matrix: Mapping[Any, Any]) -> Entries:
    """The entries of a mapping of rows."""
    rows = []
    for label, row in matrix.items():
        if not is_labelled(row):
            raise InputError(
                f"row {brief(label)} is {brief(row)}. Give a mapping from next state to number; "
                "for lists of links use mc.Edges."
            )
        rows.append(row if type(row) is dict else _as_dict(row, label))
    targets = list(chain.from_iterable(rows))
    states = States.of(list(matrix), "the matrix").union([targets])
    if len(states) > len(rows):
        texts = {str(label): label for label in states[: len(rows)]}
        if twins := [label for label in states[len(rows) :] if str(label) in texts]:
            raise InputError(
                f"there is a row {brief(texts[str(twins[0])])} and a column {brief(twins[0])}. "
                "Give the labels of both the same type."
            )
    numbers = list(chain.from_iterable(map(dict.values, rows)))
    sources = np.repeat(np.arange(len(rows)), np.fromiter(map(len, rows), np.int64, len(rows)))
    with suppress(InputError):
        if (values := as_floats(numbers, "the matrix")).ndim == 1:
            return Entries(states, sources, states.positions(targets), values)
    k = next(k for k, number in enumerate(numbers) if not _is_float(number))
    raise InputError(
        f"row {brief(states[sources[k]])}, column {brief(targets[k])} is {brief(numbers[k])}. "
        "Give a real number within float64's range."
    )


def _as_dict(row: Any, state: Any) -> dict[Any, Any]:
    if len(numbers := dict(pairs := list(pairs_of(row)))) < len(pairs):
        twice = Counter(label for label, _ in pairs).most_common(1)[0][0]
        raise InputError(
            f"row {brief(state)} has several numbers for {brief(twice)}. Add them up, as "
            "groupby(level=0).sum() does."
        )
    return numbers


def by_row_label(rows: Sequence[Any], states: States[Any] | None) -> dict[Any, Any] | None:
    """A list of labelled rows as a mapping, or None if they have no labels but pandas' default.

    Series may name their own states. Other rows are in the order of the `states`.
    """
    numbers = range(len(rows))
    headers = [last_labels(row) for row in rows if is_labelled(row)]
    used = set[Any]().union(*filter(None, headers))
    names = [row.name for row in rows if hasattr(row, "iloc") and row.ndim == 1]
    for labels in names, numbers if states is None else states:
        if len(headers) == len(rows) == len(set(labels)) and used <= set(labels):
            return dict(zip(labels, rows, strict=True))
    if all(header == numbers for header in headers):
        return None
    raise InputError(
        f"the rows have labels, but it is not clear which of {listing(used, len(used))} each is "
        "from. Give a dict from each state to its row."
    )


def _is_float(number: Any) -> bool:
    try:
        return as_floats(number, "").ndim == 0
    except InputError:
        return False


def from_graph(graph: Any) -> Entries:
    """The weights of a NetworkX graph."""
    if graph.is_multigraph():
        return from_mapping(
            {
                node: {other: _total_weight(links) for other, links in near.items()}
                for node, near in graph.adjacency()
            }
        )
    return from_mapping(
        {
            node: {other: link.get("weight", 1) for other, link in near.items()}
            for node, near in graph.adjacency()
        }
    )


def _total_weight(links: Mapping[Any, Mapping[str, Any]]) -> Any:
    """The sum over parallel links, or a bad weight among them, which must not cancel out."""
    weights = [link.get("weight", 1) for link in links.values()]
    bad = [weight for weight in weights if not hasattr(weight, "__float__") or weight < 0]
    return bad[0] if bad else sum(map(plain, weights))


def explore(start: Any, rule: Callable[[Any], Any], max_states: int) -> dict[Any, dict[Any, Any]]:
    """The rule's row for each state that `start` can reach, in the order of discovery."""
    if not callable(rule):
        raise InputError(f"rule is {brief(rule)}. Give a function; for a table, use Chain.")
    rows: dict[Any, dict[Any, Any]] = {}
    try:
        found, queue = {start}, [start]
    except TypeError:
        raise InputError(
            f"start is {brief(start)}. Use a hashable state, such as a tuple."
        ) from None
    for state in queue:
        moves = rule(state)
        if not is_labelled(moves):
            raise InputError(
                f"rule({brief(state)}) gave {brief(moves)}. Return a mapping from next state to "
                "probability; at an end, {state: 1}."
            )
        pairs = (moves if type(moves) is dict else _as_dict(moves, state)).items()
        try:
            rows[state] = row = {target: p for target, p in pairs if p != 0}
        except TypeError, ValueError:
            raise InputError(
                f"rule({brief(state)}) gave {brief(moves)}. Return one number for each next state."
            ) from None
        if _is_off(row.values()):
            raise InputError(
                f"rule({brief(state)}) gave {brief(row)}, which does not sum to 1. Return "
                "probabilities, not rates; at an end, {state: 1}. Where two moves lead to one "
                "state, add them up: a dict keeps only the last."
            )
        for target in row:
            if target not in found:
                found.add(target)
                queue.append(target)
        if len(queue) > max_states:
            raise TooLargeError(
                f"the rule reaches more than {max_states:,} states, such as {brief(queue[-1])}. "
                "Bound the states in the rule, or raise max_states."
            )
    return rows


def _is_off(chances: Collection[Any]) -> bool:
    """Whether the sum is the only fault. Any other is left for the checks on a matrix."""
    with suppress(TypeError, ValueError, OverflowError):
        # The plain sum is quick, but rounds as its terms do.
        if abs(sum(chances) - 1) > TOLERANCE and all(
            isinstance(p, Real) and not p < 0 for p in chances
        ):
            return TOLERANCE < abs(fsum(chances) - 1) < inf
    return False

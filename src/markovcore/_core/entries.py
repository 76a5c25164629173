"""A matrix as a list of entries, and the reading of mappings and graphs into that."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from markovcore._core.axes import is_labelled, last_labels, pairs_of
from markovcore._core.codes import present
from markovcore._core.labels import brief, listing, plain
from markovcore._core.numbers import as_floats
from markovcore._core.states import States
from markovcore._kernels.arrays import Floats, Indices, Ints
from markovcore.errors import InputError


class Entries(NamedTuple):
    """Values by the positions of their rows and columns among the states."""

    states: States[Any]
    rows: Ints | Indices
    columns: Ints | Indices
    values: Floats

    def checked(self) -> Entries:
        """The same, unless a state has become two, such as a row 1 and a column "1"."""
        if len(self.states.types()) > 1:
            leads = present(self.rows, len(self.states))
            texts = {str(label): label for label in compress(self.states, leads.tolist())}
            for label in compress(self.states, (~leads).tolist()):
                if str(label) in texts:
                    raise InputError(
                        f"there is a row {brief(texts[str(label)])} and a column {brief(label)}. "
                        "Give the labels of both the same type, as with astype(str)."
                    )
        return self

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
        rows.append(as_row(row, label))
    targets = list(chain.from_iterable(rows))
    states = States.of(list(matrix), "the matrix").union([targets])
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


def as_row(row: Any, state: Any) -> dict[Any, Any]:
    """The labelled row of a state as a dict."""
    if type(row) is dict:
        return row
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

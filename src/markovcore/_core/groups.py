"""The conversion of every way to say which states belong together."""

from collections.abc import Iterable, Iterator, Mapping, ValuesView
from typing import Any

import numpy as np

from markovcore._core import arrow
from markovcore._core.axes import is_labelled, pairs_of
from markovcore._core.encoding import MISSING, encode, own_order
from markovcore._core.labels import as_list, brief
from markovcore._core.states import States
from markovcore._kernels.arrays import Indices
from markovcore.errors import InputError


def _are_collections(items: Iterable[Any]) -> bool:
    kinds = list, set, range, States
    return all(
        isinstance(item, kinds) or getattr(item, "ndim", 0) or arrow.is_column(item)
        for item in items
    )


def _is_partition(groups: list[Any], states: States[Any]) -> bool:
    """Frozen sets or tuples could name groups, but not if they are fewer than the states."""
    return len(groups) < len(states) and all(isinstance(item, frozenset | tuple) for item in groups)


def as_groups(groups: Any, states: States[Any]) -> tuple[States[Any], Indices]:
    """The groups' labels, and the group of each state."""
    labels: Any
    if isinstance(groups, tuple | Iterator | ValuesView):
        groups = list(groups)
    if isinstance(groups, list) and (_are_collections(groups) or _is_partition(groups, states)):
        groups = dict(enumerate(map(as_list, groups)))
    if isinstance(groups, Mapping) and _are_collections(groups.values()):
        groups = {name: members for name, members in groups.items() if len(members)}
        names = States.of(list(groups), "groups")
        labels = [label for members in groups.values() for label in as_list(members)]
        sizes = [len(members) for members in groups.values()]
        codes: Indices = np.repeat(np.arange(len(names), dtype=np.int32), sizes)
    else:
        labels, order = states, own_order([groups])
        if is_labelled(groups):
            pairs = list(pairs_of(groups))
            labels, groups = [label for label, _ in pairs], [name for _, name in pairs]
        elif callable(groups):
            groups = [groups(label) for label in states]
        names, (codes,) = encode({"groups": groups}, order)
        if len(codes) != len(labels):
            raise InputError(
                f"groups has {len(codes):,} labels for {len(states):,} states. Give one for each."
            )
    known = codes != MISSING
    places, codes = states.positions(labels, "groups")[known], codes[known]
    counts = np.bincount(places, minlength=len(states))
    if (wrong := counts != 1).any():
        raise InputError(
            f"{brief(states[wrong.argmax()])} is in {counts[wrong.argmax()]} groups. "
            "Put each state in exactly one."
        )
    group = np.empty(len(states), np.int32)
    group[places] = codes
    return names, group

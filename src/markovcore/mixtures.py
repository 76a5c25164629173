"""Weighted means of distributions."""

from collections.abc import Hashable, Iterable
from itertools import chain
from typing import Any, overload

import numpy as np

from markovcore._core.axes import is_labelled, last_labels
from markovcore._core.batches import as_points
from markovcore._core.labels import brief, is_collection
from markovcore._core.linear import weighted_sum
from markovcore._core.numbers import as_floats
from markovcore._core.states import States
from markovcore._core.stretches import divided, survey
from markovcore._core.vectors import TOLERANCE, Labelled, Numbers
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, sums_at
from markovcore.distribution import Distribution
from markovcore.errors import InputError

# Parts of a mixture up to this length are read together.
_SHORT = 500


@overload
def mixture[T: Hashable](
    distributions: Iterable[Labelled[T]], weights: Numbers | None = None
) -> Distribution[T]: ...
@overload
def mixture(
    distributions: Iterable[Numbers], weights: Numbers | None = None
) -> Distribution[int]: ...
def mixture(distributions: Iterable[Any], weights: Numbers | None = None) -> Distribution[Any]:
    """The weighted mean of distributions, on the union of their states.

    The weights are equal by default, and may have any total.

    >>> mc.mixture([{"a": 1.0}, {"a": 0.5, "b": 0.5}], [1, 4])
    Distribution({'a': 0.6, 'b': 0.4})
    """
    if is_labelled(distributions) or not is_collection(distributions):
        raise InputError(f"distributions is {brief(distributions)}. Give a list of distributions.")
    listed = distributions if isinstance(distributions, np.ndarray) else list(distributions)
    if not len(listed):
        raise InputError("distributions is empty. Give at least one.")
    if (mixed := _of_table(listed, weights)) is not None:
        return mixed
    parts = [Distribution._read(given, None, f"distribution {k}") for k, given in enumerate(listed)]
    states = parts[0].states.union([part.states for part in parts[1:]])
    whole, long, labels, terms = [], [], list[Any](), []
    for number, share in enumerate(_shares(weights, len(parts)).tolist()):
        if (part := parts[number]).states == states:
            whole.append((share, part.probs))
        elif not is_labelled(listed[number]):
            raise InputError(
                f"distribution {number} has no labels, and other states than the rest. Label it."
            )
        elif len(part) > _SHORT:
            long.append((share, part))
        else:
            labels += part.states
            terms.append(share * part.probs)
    total = weighted_sum(whole, len(states))
    for share, part in long:
        total[states.positions(part.states)] += share * part.probs
    if labels:
        np.add.at(total, states.positions(labels), np.concatenate(terms))
    return Distribution._wrap(total, states)


def _of_table(rows: Any, weights: Numbers | None) -> Distribution[Any] | None:
    """The mixture of an array, or of short rows or dicts read as one table.

    None leaves any other input to be read part by part, which also names the part at fault.
    """
    kinds = {list} if getattr(rows, "ndim", 0) == 2 else set(map(type, rows))
    if kinds == {dict} and sum(map(len, rows)) <= _SHORT * len(rows):
        return _of_dicts(rows, weights)
    if not kinds <= {list, tuple, np.ndarray} or not is_collection(rows[0]):
        return None
    if isinstance(rows, list) and len(rows[0]) > _SHORT:
        return None
    try:
        table = as_points(rows, len(rows[0]), "distributions")
    except InputError:
        return None
    return (
        Distribution.from_weights(_shares(weights, len(rows)) @ table) if table.ndim == 2 else None
    )


def _of_dicts(rows: list[Any], weights: Numbers | None) -> Distribution[Any] | None:
    try:
        values = as_floats(list(chain.from_iterable(map(dict.values, rows))), "probs")
    except InputError:
        return None
    ends = np.cumsum([0, *map(len, rows)])
    if values.ndim != 1 or not (found := survey(ends, values)).is_stochastic(TOLERANCE):
        return None
    numbers: dict[Any, int] = {}
    codes = kernels.lists.number(list(chain.from_iterable(rows)), numbers)
    terms = divided(ends, values, found.sums) * np.repeat(
        _shares(weights, len(rows)), np.diff(ends)
    )
    return Distribution._wrap(sums_at(codes, terms), States.of(numbers.keys(), "the keys"))


def _shares(weights: Numbers | None, count: int) -> Floats:
    if hasattr(weights, "iloc") and last_labels(weights) != range(count):
        raise InputError(
            f"weights has an index other than 0 to {count - 1} in order, so it is not clear whose "
            "each is. Give a list in the order of the distributions, such as weights.tolist()."
        )
    return Distribution.from_weights(
        np.ones(count) if weights is None else weights, range(count)
    ).probs

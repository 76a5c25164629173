"""The conversion of arguments that give one number for each state."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from markovcore._core import arrow
from markovcore._core.axes import is_labelled, last_labels, matched
from markovcore._core.labels import as_list, brief, plain
from markovcore._core.numbers import as_floats
from markovcore._core.states import States
from markovcore._core.tables import Vector
from markovcore._kernels.arrays import Floats, Mask
from markovcore.errors import InputError

# How far from 1 probabilities may sum. The small extra admits five-digit figures such as 0.33333.
TOLERANCE = 1e-5 + 1e-12
# A sum this near 1 is as near as dividing would bring it, so the numbers stay as they were given.
ROUNDING = 2 * float(np.finfo(np.float64).eps)


class Labelled[L](Protocol):
    """Numbers by label: a mapping, a Series, a `Vector` or a `Distribution`."""

    def items(self) -> Iterable[tuple[L, float]]: ...


type Numbers = Sequence[float] | NDArray[Any]
type Start[S: Hashable] = S | Labelled[S] | Numbers
type Targets[S: Hashable] = S | Iterable[S]
type Function[S: Hashable] = Numbers | Labelled[S] | Callable[[S], float]


def split_labelled(values: Any, name: str) -> tuple[States[Any], Floats]:
    """The labels and the numbers of a mapping, a Series or a `Vector`."""
    if (labels := last_labels(values)) is None:
        return split_labelled(dict(values.items()), name)
    numbers = as_floats(list(values.values()) if isinstance(values, Mapping) else values, name)
    if numbers.ndim != 1:
        raise InputError(f"{name} has several numbers for each label. Give one.")
    return labels, numbers


def by_state(
    values: Any, states: Iterable[Any] | None, name: str, absent: float | None = 0.0
) -> tuple[Floats, States[Any]]:
    """One number for each state, and the states, which default to the labels or the positions.

    Labelled values are matched by label. A state that they leave out gets `absent`, or is an
    error where that is None.
    """
    if is_labelled(values):
        labels, numbers = split_labelled(values, name)
        if states is not None:
            given: Vector[Any] = Vector._wrap(numbers.view(), labels)
            labels = States.of(states)
            numbers = matched(given, labels, name, absent)
    else:
        numbers = as_floats(values, name)
        if numbers.ndim != 1:
            raise InputError(f"{name} has shape {numbers.shape}. Give one number for each state.")
        labels = States(range(len(numbers))) if states is None else States.of(states)
        if len(labels) != len(numbers):
            raise InputError(
                f"{name} has {len(numbers):,} numbers for {len(labels):,} states. "
                "Give one for each state."
            )
    if len(numbers) == 0:
        raise InputError(f"{name} is empty. Give at least one state.")
    return numbers, labels


def refuse_where(bad: Mask, values: Floats, states: States[Any], name: str, remedy: str) -> None:
    """Raise for the first bad value, if there is one."""
    if bad.any():
        place = int(bad.argmax())
        raise InputError(f"{name} is {values[place]:g} at state {brief(states[place])}. {remedy}")


def normalised(values: Floats, states: States[Any], name: str, *, weights: bool) -> Floats:
    """A new array of probabilities, from any `weights` or else from numbers that sum to 1."""
    with np.errstate(all="ignore"):
        total = float(np.add.reduce(values))
    if not (np.minimum.reduce(values) >= 0 and total < np.inf):
        bad = ~((values >= 0) & (values < np.inf))
        refuse_where(bad, values, states, name, "Give finite numbers of 0 or more.")
        if weights:
            return normalised(values * 2.0**-64, states, name, weights=True)
    if weights and total == 0:
        raise InputError(f"{name} is 0 at every state. Give at least one positive weight.")
    if not weights and abs(total - 1) > TOLERANCE:
        raise InputError(
            f"{name} sums to {total:.8g}, not 1. For counts, percentages or rounded figures use "
            "Distribution.from_weights."
        )
    return values + 0.0 if abs(total - 1) <= ROUNDING else values / total


def as_probabilities(
    given: Any, states: Iterable[Any] | None, name: str, *, weights: bool = False
) -> tuple[Floats, States[Any]]:
    """`by_state`, with the numbers `normalised`."""
    values, labels = by_state(given, states, name)
    return normalised(values, labels, name, weights=weights), labels


def as_start(
    start: Any, states: States[Any], name: str = "start", *, weights: bool = False
) -> int | Floats:
    """The position of a label, or a probability for each state."""
    is_label = isinstance(start, str | int | tuple)
    if not is_label and (is_labelled(start) or _is_list_of_floats(start, name)):
        return as_probabilities(start, states, name, weights=weights)[0]
    if (position := states.find(start if is_label else plain(start))) < 0:
        raise states.unknown(start, name)
    return position


def _is_list_of_floats(start: Any, name: str) -> bool:
    """False for one label. A list of anything else is refused."""
    if not isinstance(start, list | range | set) and np.ndim(start) == 0:
        return False
    if isinstance(start, list):
        floats = any(isinstance(item, float | np.floating) for item in start)
    else:
        floats = np.asarray(start).dtype.kind == "f"
    if not floats:
        raise InputError(
            f"{name} is {brief(start)}, which could be labels or probabilities. Write "
            "probabilities as floats in state order, such as [1.0, 0.0], and labels as one label "
            "or a mapping, such as {label: 1.0}. To give each walker its own label, pass each=True."
        )
    return True


def start_vector(
    start: Any, states: States[Any], name: str = "start", *, weights: bool = False
) -> Floats:
    """A start as a new array of probabilities."""
    found = as_start(start, states, name, weights=weights)
    if isinstance(found, np.ndarray):
        return found
    point = np.zeros(len(states))
    point[found] = 1
    return point


def as_targets(targets: Any, states: States[Any], name: str = "targets") -> Mask:
    """Which states are among one label or a collection of labels."""
    mask = np.zeros(len(states), np.bool_)
    targets = plain(targets)
    single = isinstance(targets, str | bytes | tuple) or not isinstance(targets, Iterable)
    if single or (isinstance(targets, frozenset | Mapping) and targets in states):
        mask[states.positions([targets], name)] = True
        return mask
    if hasattr(type(targets), "columns"):
        raise InputError(f"{name} is a table. Give one column of it, or a list of labels.")
    if isinstance(targets, Mapping | Vector):
        raise InputError(
            f"{name} gives a value for each of its labels, which may or may not all be meant. "
            "Give a list of the labels."
        )
    if isinstance(targets, range):
        targets = targets[: len(states) + 1]  # of more, one is no state
    labels = (
        targets
        if hasattr(targets, "__array__") and not arrow.is_column(targets)
        else as_list(targets)
    )
    booleans = len(labels) and isinstance(plain(next(iter(labels))), bool)
    if booleans and not any(isinstance(state, bool) for state in states):
        raise InputError(f"{name} is a mask of booleans. Give the labels of the states.")
    mask[states.positions(labels, name)] = True
    if len(labels) == len(states) > 2 and mask.sum() <= 2 and set(as_list(labels)) <= {0, 1}:
        raise InputError(f"{name} is a mask of 0s and 1s. Give the labels of the states.")
    return mask


def as_function(
    f: Any,
    states: States[Any],
    name: str = "f",
    *,
    finite: bool = True,
    chances: Floats | Mask | None = None,
) -> Floats:
    """The value of `f` at each state. NaN is refused, and infinity too if `finite`.

    Where `chances` are 0, a value may be infinite or missing, and a function is not called.
    """
    if callable(f) and not is_labelled(f):
        needed = repeat(1.0) if chances is None else chances.tolist()
        f = [f(label) if chance else 0 for label, chance in zip(states, needed, strict=False)]
    has_gaps = chances is not None and is_labelled(f) and not chances.all()
    values, _ = by_state(f, states, name, absent=np.nan if has_gaps else None)
    if not np.isfinite(values).all():
        values = values if chances is None else np.where(chances == 0, 0, values)
        bad = ~np.isfinite(values) if finite else np.isnan(values)
        refuse_where(bad, values, states, name, "Give a finite number for each state.")
    return values

"""The rows of a chain that is given by a rule."""

from collections.abc import Callable, Collection
from contextlib import suppress
from math import fsum, inf
from numbers import Real
from typing import Any

from markovcore._core.axes import is_labelled
from markovcore._core.entries import as_row
from markovcore._core.labels import brief
from markovcore._core.vectors import TOLERANCE
from markovcore.errors import InputError, TooLargeError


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
        pairs = as_row(moves, state).items()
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

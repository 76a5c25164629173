"""Checks on the values of a matrix, and their normalisation by row."""

from typing import Any

import numpy as np

from markovcore._core.labels import brief, listing
from markovcore._core.matrices import Table
from markovcore._core.sparse import Sparse
from markovcore._core.states import States
from markovcore._core.stretches import Survey
from markovcore._core.vectors import ROUNDING, TOLERANCE
from markovcore.errors import InputError

# Row sums within this factor of 1 can be divided by, and their inverses multiplied by, safely.
_SAFE = 1e150


def surveyed(table: Table) -> Survey:
    """The table's survey, once every value is known to be finite and not negative."""
    matrix, states, _ = table
    survey = matrix.survey()
    if survey.least_value >= 0 and survey.greatest_sum < np.inf:
        return survey
    bad = ~((matrix.data >= 0) & (matrix.data < np.inf))
    if not bad.any():
        return survey
    slot = int(bad.argmax())
    row = int(matrix.rows_of(slot))
    value = matrix.data[slot]
    hint = " If an empty cell means no transition, fill it with 0." if np.isnan(value) else ""
    if -ROUNDING <= value < 0:
        hint = " If it is only rounding, as in 1 - 0.8 - 0.2, take max(p, 0)."
    raise InputError(
        f"row {brief(states[row])}, column {brief(states[matrix.indices[slot]])} is "
        f"{'NaN' if np.isnan(value) else format(value, 'g')}. "
        f"Give finite numbers of 0 or more.{hint}"
    )


def weights_of(table: Table) -> tuple[Table, Survey]:
    """A checked table with the same proportions in each row, and row sums of a safe size."""
    matrix, survey = table.matrix, surveyed(table)
    least = survey.least_sum or survey.sums.min(where=survey.sums > 0, initial=1)
    if least > 1 / _SAFE and survey.greatest_sum < _SAFE:
        return table, survey
    largest = np.zeros(matrix.n)
    np.maximum.at(largest, matrix.sources(), matrix.data)
    matrix = matrix.divided(np.where(largest > 0, largest, 1))
    return table._replace(matrix=matrix), matrix.survey()


def tidy(matrix: Sparse, survey: Survey) -> tuple[Sparse, Survey]:
    """The tidy form, and its survey."""
    if (survey.ordered and survey.least_value > 0) or (tidied := matrix.tidied()) is matrix:
        return matrix, survey
    return tidied, tidied.survey()


def stochastic(matrix: Sparse, survey: Survey | None = None, slack: float = ROUNDING) -> Sparse:
    """A tidy matrix with no empty row, each row over its sum unless that is within `slack` of 1."""
    sums, least, low, high, _, _ = survey or matrix.survey()
    if not (low >= 1 - slack and high <= 1 + slack):
        matrix = matrix.divided(np.where(abs(sums - 1) <= slack, 1.0, sums))
    return matrix if least / high > 0 else matrix.tidied()


def transitions_of(table: Table, slack: float = ROUNDING) -> Sparse:
    """The table as a tidy transition matrix; its rows must sum to 1 already."""
    survey = surveyed(table)
    if not survey.is_stochastic(TOLERANCE):
        raise _not_stochastic(table, survey)
    return table.own(stochastic(*tidy(table.matrix, survey), slack))


def _not_stochastic(table: Table, survey: Survey) -> InputError:
    matrix, states, _ = table
    off = ~(abs(survey.sums - 1) <= TOLERANCE)
    row = int(off.argmax())
    fault = f"row {brief(states[row])} sums to {survey.sums[row]:.8g}, not 1"
    if (abs(np.bincount(matrix.indices, matrix.data, matrix.n) - 1) <= TOLERANCE).all():
        return InputError(
            f"{fault}, but the columns sum to 1. Rows are 'from' here: transpose the matrix."
        )
    if not survey.sums[off].any():
        return dead_end_error(states, survey, "Use Chain.from_weights with")
    return InputError(
        f"{fault}. For counts, percentages or rounded figures use Chain.from_weights."
    )


def dead_end_error(states: States[Any], survey: Survey, verb: str = "Pass") -> InputError:
    """The error that names the states with no outgoing weight, and the choices."""
    dead = np.flatnonzero(survey.sums == 0)
    names = listing((states[k] for k in dead), len(dead))
    fault = f"{names} is a dead end: its row" if len(dead) == 1 else f"{names} are dead ends: each"
    return InputError(
        f"{fault} sums to 0. {verb} dead_ends='absorb' to stay there, 'uniform' to jump "
        "anywhere, or 'drop' to remove such states."
    )

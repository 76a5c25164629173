"""PageRank."""

from collections.abc import Hashable, Iterable
from numbers import Integral
from typing import Any, overload

import numpy as np

from markovcore._algorithms import pagerank as algorithm
from markovcore._core.labels import brief
from markovcore._core.matrices import AnyMatrix, LabelledMatrix, Unlabelled, convert
from markovcore._core.scalars import real_number
from markovcore._core.vectors import Start, start_vector
from markovcore._core.weights import weights_of
from markovcore.distribution import Distribution
from markovcore.errors import InputError


@overload
def pagerank[S: Hashable](
    matrix: AnyMatrix,
    damping: float = ...,
    *,
    restart: Start[S] | None = ...,
    states: Iterable[S],
    tol: float = ...,
) -> Distribution[S]: ...
@overload
def pagerank[S: Hashable](
    matrix: LabelledMatrix[S],
    damping: float = ...,
    *,
    restart: Start[S] | None = ...,
    states: None = ...,
    tol: float = ...,
) -> Distribution[S]: ...
@overload
def pagerank(
    matrix: Unlabelled,
    damping: float = ...,
    *,
    restart: Start[int] | None = ...,
    states: None = ...,
    tol: float = ...,
) -> Distribution[int]: ...
@overload
def pagerank(
    matrix: AnyMatrix,
    damping: float = ...,
    *,
    restart: Start[Hashable] | None = ...,
    states: None = ...,
    tol: float = ...,
) -> Distribution[Hashable]: ...
def pagerank(
    matrix: Any,
    damping: float = 0.85,
    *,
    restart: Any = None,
    states: Iterable[Any] | None = None,
    tol: float = 1e-10,
) -> Distribution[Any]:
    """The long-run distribution of a surfer who follows a link with chance `damping`.

    Links are chosen in proportion to their weights. Otherwise, and always from a dead end, the
    surfer restarts: at any state alike, or by `restart`, a label or weights of any total.

    `tol` is a proven bound on the L1 error, rounding included. Rounding allows about
    1e-15 / (1 - damping); a smaller `tol` raises `ConvergenceError`. The cost is some tens of
    passes over the links at the default damping, and at worst 23 / (1 - damping); where that is
    very many, the solver behind `Chain.expected_visits` supplies the guess that is then proven.

    >>> mc.pagerank(mc.Edges([0, 1], [1, 2]), 0.5, restart=1)
    Distribution({0: 0, 1: 0.666667, 2: 0.333333})
    """
    factor = real_number(damping, "damping", 0, 1, "[]")
    if factor == 1:
        raise InputError(
            "damping is 1, so the surfer never restarts. Give less, or use "
            "Chain.from_weights(matrix).stationary()."
        )
    bound = real_number(tol, "tol", ends="()")
    if _may_be_edges(matrix):
        raise InputError(
            f"{brief(matrix)} could be a list of links or the rows of a matrix. Give links as "
            "mc.Edges(*zip(*links)), and rows as lists."
        )
    (links, labels, _), survey = weights_of(convert(matrix, states))
    if restart is None:
        origin = np.full(links.n, 1 / links.n)
    else:
        origin = start_vector(restart, labels, "restart", weights=True)
    return Distribution._wrap(algorithm.pagerank(links, survey, origin, factor, bound), labels)


def _may_be_edges(matrix: Any) -> bool:
    """Two pairs or three triples whose first two items are whole numbers, not all below 2."""
    return (
        type(matrix) is list
        and len(matrix) in (2, 3)
        and all(isinstance(row, tuple) and len(row) == len(matrix) for row in matrix)
        and all(isinstance(end, Integral) for row in matrix for end in row[:2])
        and max(end for row in matrix for end in row[:2]) > 1
    )

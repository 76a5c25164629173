"""Batches of logits: softmax, sampling and gradients, along the last axis.

A batch is anything that NumPy can view, of any layout. float16 and float32 are worked on in
float32, and all else in float64. -inf masks an entry. NaN, +inf or a row with nothing left raises
`InputError`, which names the row.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple, cast, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovcore._algorithms import softmax as rows
from markovcore._core.axes import last_labels, matched, require_same_order, require_same_rows
from markovcore._core.batches import first_place, scalar_or_array
from markovcore._core.labels import listing
from markovcore._core.limits import require_memory
from markovcore._core.numbers import as_array, as_floats
from markovcore._core.scalars import real_number
from markovcore._core.states import States
from markovcore._core.streams import Seed, generator
from markovcore._kernels.arrays import Floats, Ints, sums_at
from markovcore.errors import InputError

__all__ = [
    "Estimate",
    "Relaxation",
    "cross_entropy",
    "expectation_gradient",
    "gumbel_softmax",
    "log_softmax",
    "sample",
    "score_gradient",
    "softmax",
]

Reals = NDArray[np.floating[Any]]


class Estimate(NamedTuple):
    """A gradient estimated from samples, and the standard error of each of its entries."""

    gradient: Floats
    standard_error: Floats


@dataclass(frozen=True, eq=False)
class Relaxation:
    """Soft draws: points of the simplex that near its vertices as the temperature falls."""

    points: Reals
    temperature: float
    _labels: States[Any] | None = field(default=None, repr=False)
    _rows: Any = field(default=None, repr=False)

    def pullback(self, cotangent: ArrayLike) -> Reals:
        """The gradient of `sum(cotangent * points)` by the logits, with the noise held fixed.

        If both `cotangent` and the logits have labels, they are matched.
        """
        require_same_rows({"logits": self._rows, "cotangent": cotangent})
        ordered = matched(cotangent, self._labels, "cotangent")
        values = _by_entry(ordered, self.points.shape, "cotangent")
        out = np.empty(self.points.shape, rows.working_type(self.points))
        return rows.pullback(self.points, values, self.temperature, out)


def _reals(values: Any, name: str) -> NDArray[Any]:
    if hasattr(values, "__array__") and not isinstance(values, np.ma.MaskedArray):
        array = as_array(values, name)
        if array.dtype.kind in "fiu":
            return array
    return as_floats(values, name)


def _batch(z: ArrayLike) -> NDArray[Any]:
    logits = _reals(z, "logits")
    if logits.ndim == 0 or not 0 < logits.shape[-1] < 2**31:
        raise InputError(f"logits has shape {logits.shape}. Give the outcomes on the last axis.")
    require_memory(24 * prod(logits.shape[:-1]), "a result for each row", "Work in parts.")
    return logits


def _normalised(z: ArrayLike, logarithm: bool) -> Reals:
    dtype = rows.working_type(logits := _batch(z))
    require_memory(dtype.itemsize * logits.size, "a result for each logit", "Work in parts.")
    rows.normalise(logits, out := np.empty(logits.shape, dtype), logarithm)
    return out


def _by_entry(
    values: ArrayLike, shape: tuple[int, ...], name: str, probs: Reals | None = None
) -> NDArray[Any]:
    """Finite values in this shape. Where `probs` are 0, infinity counts for nothing."""
    array = _reals(values, name)
    try:
        spread = np.broadcast_to(array, shape)
    except ValueError:
        raise InputError(f"{name} has shape {array.shape}. Give one that fits {shape}.") from None
    if not np.isfinite(array).all():
        if probs is not None:
            spread = array = np.where(np.isinf(array) & (probs == 0), 0, array)
        if (bad := ~np.isfinite(array)).any():
            raise InputError(f"{name}{first_place(bad)} is not finite. Give numbers.")
    return spread


def _header(z: Any) -> States[Any] | None:
    """The labels of the outcomes, unless they repeat or are missing, and so name none."""
    with suppress(InputError):
        return last_labels(z)
    return None


def _outcomes(values: ArrayLike, z: Any, n: int, name: str) -> Ints:
    # A pandas header counts even if its labels repeat.
    header = z.axes[-1].tolist() if hasattr(z, "iloc") else list(_header(z) or ())
    if header and all(type(k) is str and k.isdecimal() for k in header):
        header = list(map(int, header))  # as a CSV file gives numbers
    if any(type(k) in (int, float) and k % 1 == 0 for k in header) and header != list(range(n)):
        raise InputError(
            f"the logits are labelled {listing(header, n)}, so {name} may mean those or positions. "
            "Give plain logits, such as z.to_numpy(), and positions."
        )
    array = _reals(values, name)
    if (bad := ~((array >= 0) & (array < n) & (array == np.floor(array)))).any():
        raise InputError(
            f"{name}{first_place(bad)} is {array.flat[bad.argmax()]}. Give positions on the last "
            f"axis of the logits, from 0 to {n - 1}."
        )
    return array.astype(np.int64)


def softmax(z: ArrayLike) -> Reals:
    """The probabilities of each row.

    One below 2e-38 in float32, or 4e-308 in float64, may come out as 0. `log_softmax` keeps it.

    >>> mc.logits.softmax([1000, 1001])
    array([0.26894142, 0.73105858])
    """
    return _normalised(z, False)


def log_softmax(z: ArrayLike) -> Reals:
    """The log probabilities of each row, accurate near 0 too.

    >>> mc.logits.log_softmax([0, -50])
    array([-1.92874985e-22, -5.00000000e+01])
    """
    return _normalised(z, True)


@overload
def cross_entropy(z: ArrayLike, labels: int) -> float: ...
@overload
def cross_entropy(
    z: ArrayLike, labels: Sequence[int] | Sequence[Sequence[int]] | NDArray[Any]
) -> Floats: ...
def cross_entropy(z: ArrayLike, labels: ArrayLike) -> Any:
    """-ln of the probability of each row's label, which is a position. Rows are not averaged.

    >>> mc.logits.cross_entropy([[0, 0], [0, -np.inf]], [1, 0])
    array([0.69314718, 0.        ])
    """
    logits = _batch(z)
    require_same_order({"logits": z, "labels": labels})
    places = _outcomes(labels, z, logits.shape[-1], "labels")
    if places.shape != logits.shape[:-1]:
        raise InputError(
            f"labels has shape {places.shape}. Give one for each row: {logits.shape[:-1]}."
        )
    top, rest = rows.normalise(logits, None)
    with np.errstate(over="ignore"):
        gaps = top - np.take_along_axis(logits, places[..., None], -1)[..., 0]
    return scalar_or_array(gaps + np.log1p(rest))


@overload
def sample(
    z: Sequence[float],
    *,
    temperature: float = ...,
    top_k: int | None = ...,
    top_p: float | None = ...,
    min_p: float | None = ...,
    rng: Seed = ...,
) -> int: ...
@overload
def sample(
    z: ArrayLike,
    *,
    temperature: float = ...,
    top_k: int | None = ...,
    top_p: float | None = ...,
    min_p: float | None = ...,
    rng: Seed = ...,
) -> int | Ints: ...
def sample(
    z: ArrayLike,
    *,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float | None = None,
    min_p: float | None = None,
    rng: Seed = None,
) -> Any:
    """One position from each row, by the sampling rule with `rng.random(z.shape[:-1])`.

    The logits are divided by `temperature`; at 0 the largest share all the mass. Then each cut
    works on what the one before left, as in `Distribution.truncate`. No row is sorted.

    On float32 and float16, the native kernel draws as exact arithmetic would with the uniform and
    the thresholds moved by at most 1e-5. The fallback works in float64.

    >>> mc.logits.sample([[0, 9, 1], [5, 0, -np.inf]], top_k=1)
    array([1, 0])
    """
    logits = _batch(z)
    rule = rows.as_rule(
        logits.shape[-1], temperature, top_k, top_p, min_p, logits.dtype.char in "ef"
    )
    return scalar_or_array(
        rows.sample(logits, generator(rng).random(prod(logits.shape[:-1])), rule)
    )


def expectation_gradient(z: ArrayLike, f: ArrayLike) -> Reals:
    """The exact gradient, by each row's logits, of its mean of `f`, a value for each outcome.

    >>> mc.logits.expectation_gradient([0, 0], [1, 0])
    array([ 0.25, -0.25])
    """
    probs = softmax(z)
    require_same_rows({"logits": z, "f": f})
    values = matched(f, last_labels(z), "f")
    return rows.pullback(probs, _by_entry(values, probs.shape, "f", probs), 1, probs)


def score_gradient(z: ArrayLike, samples: ArrayLike, scores: ArrayLike) -> Estimate:
    """The score-function estimate of `expectation_gradient`, from draws and the score of each.

    `samples` and `scores` have shape `(..., draws)`. Each draw's baseline is the mean score of
    the others, so the estimate has no bias. The standard error is that of many draws: it is too
    small for an outcome that was drawn only a few times.

    >>> mc.logits.score_gradient([0, 0], [0, 1], [1.0, 0.0]).gradient
    array([ 0.5, -0.5])
    """
    probs = softmax(z)
    require_same_rows({"logits": z, "samples": samples, "scores": scores})
    require_same_order({"samples": samples, "scores": scores})
    n, drawn = probs.shape[-1], _outcomes(samples, z, probs.shape[-1], "samples")
    if drawn.ndim != probs.ndim or drawn.shape[:-1] != probs.shape[:-1] or drawn.shape[-1] < 2:
        raise InputError(
            f"samples has shape {drawn.shape}. Give two or more draws for each row of the logits, "
            "on the last axis."
        )
    if (masked := np.take_along_axis(probs, drawn, -1) == 0).any():
        raise InputError(
            f"samples{first_place(masked)} has probability 0. Give draws from these logits."
        )
    if (given := _reals(scores, "scores")).shape != drawn.shape:
        raise InputError(
            f"scores has shape {given.shape}. Give one for each draw, such as f[samples]."
        )
    count, values = drawn.shape[-1], _by_entry(given, drawn.shape, "scores").astype(np.float64)
    # Scores are brought near 1, exactly, so that their squares stay in range.
    units = np.ldexp(1.0, np.frexp(abs(values).max(axis=-1, keepdims=True))[1] - 1)
    values /= units
    values -= values.mean(axis=-1, keepdims=True)
    values *= count / (count - 1)
    places = (drawn + n * np.arange(probs.size // n).reshape(*probs.shape[:-1], 1)).ravel()
    gradient = sums_at(places, values.ravel() / count, probs.size).reshape(probs.shape)
    # A draw's term is its value times (its indicator less the probabilities).
    own = sums_at(places, np.square(values).ravel(), probs.size).reshape(probs.shape)
    others = np.square(values).sum(axis=-1, keepdims=True) - own
    squares = own * np.square(1 - probs) + others * np.square(probs)
    errors = np.sqrt(np.maximum(squares / count - gradient**2, 0) / (count - 1))
    return Estimate(gradient * units, errors * units)


def gumbel_softmax(z: ArrayLike, temperature: float, *, rng: Seed = None) -> Relaxation:
    """The softmax of `(z + Gumbel noise) / temperature`, whose largest entry is an exact draw.

    >>> soft = mc.logits.gumbel_softmax([1.0, 0.0], 0.5, rng=0)
    >>> soft.points.round(3), soft.pullback([1, 0]).round(3)
    (array([0.984, 0.016]), array([ 0.031, -0.031]))
    """
    scale, source = real_number(temperature, "temperature", ends="()"), generator(rng)
    points = log_softmax(z)
    flat = points.reshape(-1, points.shape[-1])
    height = max(2**16 // flat.shape[1], 1)
    for start in range(0, len(flat), height):
        part = flat[start : start + height]
        noisy = part - np.log(-np.log(np.maximum(source.random(part.shape), 1e-300)))
        with np.errstate(over="ignore"):
            part[:] = (noisy - noisy.max(axis=1, keepdims=True)) / scale
    rows.normalise(points, points)
    index = cast("Any", z).iloc[:, :0] if hasattr(z, "iterrows") else None
    return Relaxation(points, scale, _header(z), index)

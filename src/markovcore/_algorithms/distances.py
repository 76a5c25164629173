"""Distances between probability vectors along the last axis.

Each is a sum of terms that are not negative and are computed from p - q, so points that nearly
coincide lose no digits.
"""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from markovcore._core.reductions import in_parts, vector_sums
from markovcore._core.scalars import one_of
from markovcore._core.threads import by_chunk
from markovcore._kernels import kernels
from markovcore._kernels.arrays import Floats, contiguous

type Metric = Literal["tv", "kl", "js", "hellinger", "fisher-rao", "aitchison", "euclidean"]


def _log_ratio(p: Floats, q: Floats, difference: Floats) -> Floats:
    """ln(p / q), by log1p of the difference over the smaller of the two."""
    logs = np.log1p(abs(difference / np.minimum(p, q)))
    if (overflow := np.isinf(logs)).any():
        p, q = np.broadcast_arrays(p, q)
        logs[overflow] = abs(np.log(p[overflow]) - np.log(q[overflow]))
    return np.copysign(logs, difference, out=logs)


def _divergence(p: Floats, q: Floats, difference: Floats) -> Any:
    """The sum of p ln(p / q) - p + q. Long vectors go by stretches that stay in cache."""
    return sum(
        by_chunk(
            lambda a, b: vector_sums(_terms(p[..., a:b], q[..., a:b], difference[..., a:b])),
            difference.shape[-1],
            20,
        )
    )


def _terms(p: Floats, q: Floats, difference: Floats) -> Floats:
    # Where p / q is lost beside 1, or is 0 / 0, p counts for nothing whatever its logarithm.
    # Adding 0 turns the caller's -0.0 into 0.0.
    rises = np.fmax(difference / (q + 0.0), 2.0**-53 - 1)
    terms: Floats = np.log1p(rises)
    if terms.max(initial=0) == np.inf:
        terms = np.where(p > 0, _log_ratio(p, q, difference), 0)
    terms *= p
    terms -= difference
    if len(near := np.flatnonzero(abs(rises) < 2e-3)):
        # There the two parts cancel, and the series in r = (p - q) / q takes over.
        r = rises.take(near)
        series = 1 / 2 - r * (1 / 6 - r * (1 / 12 - r * (1 / 20 - r / 30)))
        terms.put(near, difference.take(near) * r * series)
    return terms


def farthest(rows: Floats, other: Floats) -> tuple[float, Floats]:
    """The greatest total variation distance from a vector, or any row, to `other`; and that row."""
    table = contiguous(rows, float).reshape(-1, len(other))
    length, row = kernels.vectors.farthest(table, contiguous(other, float))
    return length / 2, table[row]


def worst_variation(rows: Floats, other: Floats) -> float:
    """The distance of the `farthest`."""
    return farthest(rows, other)[0]


def _total_variation(p: Floats, q: Floats) -> Any:
    return worst_variation(p, q) if p.ndim == q.ndim == 1 else vector_sums(abs(p - q)) / 2


def _norm(vectors: Floats) -> Any:
    lengths = np.sqrt(vector_sums(np.square(vectors)))
    # Squares of tiny differences underflow.
    return np.hypot.reduce(abs(vectors), axis=-1) if np.any(lengths < 1e-140) else lengths


def _jensen_shannon(p: Floats, q: Floats) -> Any:
    total, difference = p + q, p - q
    return (
        np.sqrt(_divergence(2 * p, total, difference) + _divergence(2 * q, total, -difference)) / 2
    )


def _hellinger(p: Floats, q: Floats) -> Any:
    return np.minimum(_norm((p - q) / (np.sqrt(p) + np.sqrt(q) + 1e-300)) / np.sqrt(2), 1)


def _aitchison(p: Floats, q: Floats) -> Any:
    shared = (p > 0) & (q > 0)
    logs = np.where(shared, _log_ratio(p, q, p - q), 0)
    logs -= logs.sum(axis=-1, keepdims=True) / shared.sum(axis=-1, keepdims=True)
    return np.where(((p > 0) != (q > 0)).any(axis=-1), np.inf, _norm(logs * shared))


_METRICS: dict[str, Callable[[Floats, Floats], Any]] = {
    "tv": _total_variation,
    "kl": lambda p, q: _divergence(p, q, p - q),
    "js": _jensen_shannon,
    "hellinger": _hellinger,
    "fisher-rao": lambda p, q: 4 * np.arcsin(_hellinger(p, q) / np.sqrt(2)),
    "aitchison": _aitchison,
    "euclidean": lambda p, q: _norm(p - q),
}


def distance(p: Floats, q: Floats, metric: Metric) -> Floats:
    """The distances between checked points whose shapes broadcast."""
    measure = _METRICS[one_of(metric, "metric", list(_METRICS))]
    with np.errstate(all="ignore"):
        return in_parts(measure, p, q)

"""Softmax, truncation and sampling on rows of float32 or float64 logits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._kernels.arrays import Floats, Ints, Rule


def _keep_top(keys: NDArray[Any], weights: Floats, cut: NDArray[Any], count: Any) -> None:
    """Keep `count` entries of each row: those above its `cut`, and the first of those at it."""
    above, level = keys > cut, keys == cut
    room = count - above.sum(axis=1, keepdims=True)
    if (level.sum(axis=1, keepdims=True) > room).any():
        level &= np.cumsum(level, axis=1) <= room
    weights *= above | level


def _cut(keys: NDArray[Any], weights: Floats, rule: Rule) -> None:
    _, top_k, top_p, min_p = rule
    if top_k < keys.shape[1]:
        _keep_top(keys, weights, np.partition(keys, -top_k, axis=1)[:, -top_k, None], top_k)
    if top_p < 1:
        running = np.cumsum(np.sort(weights, axis=1)[:, ::-1], axis=1)
        count = (running < top_p * running[:, -1:]).sum(axis=1, keepdims=True) + 1
        _keep_top(keys, weights, np.take_along_axis(np.sort(keys, axis=1), -count, 1), count)
    if min_p > 0:
        weights *= weights >= min_p


def truncate(keys: Floats, weights: Floats, rule: Rule) -> None:
    """Zero what the cuts remove from `weights`, whose largest is 1 and whose order is `keys`'."""
    _cut(keys[None], weights[None], rule)


def sample(logits: NDArray[Any], uniforms: Floats, rule: Rule, out: Ints) -> None:
    """Draw from each row by the sampling rule; -1 where its largest entry is not finite.

    The native twin keeps float32 rows in float32, and 1 over the temperature must be in range.
    """
    tops = logits.max(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        weights = np.subtract(logits, tops, dtype=np.float64)
        weights = np.exp(weights / rule[0], out=weights) if rule[0] else (weights == 0) + 0.0
        _cut(logits, weights, rule)
        running = np.cumsum(weights, axis=1, out=weights)
        running /= running[:, -1:].copy()
    out[:] = np.where(np.isfinite(tops[:, 0]), (running <= uniforms[:, None]).sum(axis=1), -1)


def normalise(
    logits: NDArray[Any], out: NDArray[Any] | None, logarithm: bool, levels: Floats
) -> None:
    """Write the softmax of each row, or its logarithm, to `out` unless that is None.

    `levels` gets each row's largest entry, and then the total weight of the others beside it.
    Where the first is not finite, the rest of that row's results mean nothing.
    """
    peaks = np.arange(len(logits)), logits.argmax(axis=1)
    levels[0] = tops = logits[peaks]
    with np.errstate(all="ignore"):
        shifted = logits - tops[:, None]
        weights = np.exp(shifted)
        weights[peaks] -= 1
        levels[1] = rest = weights.sum(axis=1, dtype=np.float64)
        if out is not None and logarithm:
            np.subtract(shifted, np.log1p(rest)[:, None].astype(out.dtype), out=out)
        elif out is not None:
            weights[peaks] = 1
            np.multiply(weights, (1 / (1 + rest[:, None])).astype(out.dtype), out=out)


def pull_back(
    probs: NDArray[Any], values: NDArray[Any], temperature: float, out: NDArray[Any]
) -> None:
    """Write `probs` times (`values` less their mean) over `temperature`; `out` may be `probs`.

    Measured from the likeliest entry, a nearly certain row keeps its digits. In quarters, no
    number on the way passes float64's range unless the result does.
    """
    with np.errstate(all="ignore"):
        gaps = np.multiply(values, 0.25, dtype=np.float64)
        gaps -= gaps[np.arange(len(probs)), probs.argmax(axis=1), None]
        gaps -= np.einsum("kn,kn->k", gaps, probs)[:, None]
        gaps *= probs
        if temperature != 1:
            gaps /= temperature
        np.multiply(gaps, 4, out=out, casting="same_kind")


def widen(halves: NDArray[np.uint16]) -> NDArray[np.float32]:
    """The bits of float16 numbers, as float32 numbers."""
    return halves.view(np.float16).astype(np.float32)

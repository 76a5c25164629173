"""Batches of logits, taken a few rows at a time so that no copy of a whole batch is made."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.batches import first_place
from markovcore._core.scalars import real_number, whole_number
from markovcore._core.threads import by_chunk, even_count, spread
from markovcore._kernels import expect, kernels
from markovcore._kernels.arrays import Floats, Ints, Rule, contiguous
from markovcore.errors import InputError

_CHUNK = 1 << 18


def working_type(logits: NDArray[Any]) -> np.dtype[Any]:
    """float32 for float16 and float32, and float64 for all else."""
    return np.dtype(np.float32 if logits.dtype.char in "ef" else np.float64)


def as_rule(
    n: int,
    temperature: float,
    top_k: int | None,
    top_p: float | None,
    min_p: float | None,
    narrow: bool = False,
) -> Rule:
    """Checked settings for rows of n entries, in float32 if `narrow`.

    A share that meets its threshold but for rounding counts as meeting it.
    """
    slack = 1 - (5e-7 if narrow else 1e-13)
    share = 1.0 if top_p is None else real_number(top_p, "top_p", 0, 1, "(]")
    return (
        real_number(temperature, "temperature"),
        n if top_k is None else min(whole_number(top_k, "top_k", 1), n),
        share * slack if share < 1 else 1.0,
        0.0 if min_p is None else real_number(min_p, "min_p", 0, 1, "[]") * slack,
    )


def _taken(batch: NDArray[Any], rows: slice) -> NDArray[Any]:
    """Some rows of a batch of any layout, without a copy of the others."""
    if batch.ndim <= 2 or batch.flags.c_contiguous:
        return batch.reshape(-1, batch.shape[-1])[rows]
    return batch[np.unravel_index(np.arange(rows.start, rows.stop), batch.shape[:-1])]


def by_rows(logits: NDArray[Any], task: Callable[[slice, NDArray[Any]], object]) -> None:
    """Call `task(rows, values)` on stretches of the rows, contiguous and in the working type."""
    count, dtype = prod(logits.shape[:-1]), working_type(logits)
    jobs = min(even_count(count, max(_CHUNK // logits.shape[-1], 1)), count)
    expect(logits.size)

    def job(number: int) -> None:
        part = _taken(logits, rows := slice(number * count // jobs, (number + 1) * count // jobs))
        if part.dtype == np.float16:
            part = kernels.logits.widen(contiguous(part, np.float16).view(np.uint16))
        task(rows, contiguous(part, dtype))

    spread(job, jobs, logits.size)


def _refuse(logits: NDArray[Any], bad: NDArray[np.bool_]) -> InputError:
    place = first_place(bad.reshape(logits.shape[:-1]))
    row = logits[np.unravel_index(bad.argmax(), logits.shape[:-1])]
    name = f"row {place[1:-1] if logits.ndim == 2 else place} of the logits" if place else "logits"
    if (wrong := ~(row < np.inf)).any():
        value = "NaN" if np.isnan(row[wrong.argmax()]) else "+inf"
        return InputError(
            f"{name} has {value} at {wrong.argmax()}. Give finite numbers, or -inf to mask."
        )
    return InputError(f"{name} is -inf throughout. Leave at least one entry unmasked.")


def _in_range(part: NDArray[Any], temperature: float) -> tuple[NDArray[Any], float]:
    """Rows and a temperature with the same chances, whose type holds all that counts on the way."""
    if not temperature or 1e-30 < temperature < 1e30:
        return part, temperature
    part = part.astype(np.float64)
    if temperature > 1:
        may_overflow = (abs(part) > 1e307).any(where=part > -np.inf)
        return (part / 2, temperature / 2) if may_overflow else (part, temperature)
    with np.errstate(all="ignore"):
        return (part - part.max(axis=1, keepdims=True)) * 2.0**64, temperature * 2.0**64


def sample(logits: NDArray[Any], uniforms: Floats, rule: Rule) -> Ints:
    """One draw from each row."""
    out = np.empty(len(uniforms), np.int64)

    def task(rows: slice, part: NDArray[Any]) -> None:
        part, temperature = _in_range(part, rule[0])
        kernels.logits.sample(part, uniforms[rows], (temperature, *rule[1:]), out[rows])

    by_rows(logits, task)
    if out.min(initial=0) < 0:
        raise _refuse(logits, out < 0)
    return out.reshape(logits.shape[:-1])


def normalise(logits: NDArray[Any], out: NDArray[Any] | None, logarithm: bool = False) -> Floats:
    """Fill the contiguous `out`, which may be `logits`; return the kernel's levels."""
    flat = None if out is None else out.reshape(-1, logits.shape[-1])
    levels = np.empty((2, prod(logits.shape[:-1])))

    def task(rows: slice, part: NDArray[Any]) -> None:
        found = np.empty((2, len(part)))
        kernels.logits.normalise(part, None if flat is None else flat[rows], logarithm, found)
        levels[:, rows] = found

    by_rows(logits, task)
    if (bad := ~np.isfinite(levels[0])).any():
        raise _refuse(logits, bad)
    return levels.reshape(2, *logits.shape[:-1])


def tempered(values: Floats, origin: float, scale: float) -> Floats:
    """Shares in proportion to exp((values - origin) / scale), alike on both backends.

    The likeliest value is `origin`, and a scale of 0 leaves only that.
    """
    if 1e300 < abs(scale) < np.inf:
        # Here a difference that overflows would still count.
        values, origin, scale = values / 2, origin / 2, scale / 2
    out = np.empty(len(values))

    def weigh(first: int, last: int) -> float:
        with np.errstate(over="ignore", under="ignore"):
            part = np.subtract(values[first:last], origin, out=out[first:last])
            if scale not in (0, 1):
                part /= scale
            return float((np.exp(part, out=part) if scale else np.equal(part, 0, out=part)).sum())

    with np.errstate(under="ignore"):
        return np.divide(out, sum(by_chunk(weigh, len(out), 5)), out=out)


def truncated(probs: Floats, rule: Rule) -> Floats:
    """The distribution that the cuts leave."""
    weights = probs / float(probs.max())
    kernels.logits.truncate(probs, weights, rule)
    if np.count_nonzero(weights != 0) == np.count_nonzero(probs != 0):
        return probs
    weights /= float(weights.sum())
    return weights


def pullback(
    probs: NDArray[Any], cotangent: NDArray[Any], temperature: float, out: NDArray[Any]
) -> NDArray[Any]:
    """The gradient by the logits of the sum of `cotangent` times their softmax `probs`.

    It is written to the contiguous `out`, which may be `probs`.
    """
    flat = out.reshape(-1, probs.shape[-1])

    def task(rows: slice, part: NDArray[Any]) -> None:
        values = contiguous(_taken(cotangent, rows), working_type(cotangent))
        kernels.logits.pull_back(part, values, temperature, flat[rows])

    by_rows(probs, task)
    return out

"""Draws from one distribution, by the sampling rule."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from markovcore._core.codes import stable_order
from markovcore._core.labels import write_labels
from markovcore._core.limits import require_memory
from markovcore._core.progress import progress
from markovcore._core.states import States
from markovcore._core.streams import Stream
from markovcore._core.threads import spread
from markovcore._kernels import expect, kernels
from markovcore._kernels.arrays import Floats, Ints
from markovcore.errors import InputError

if TYPE_CHECKING:
    from markovcore._kernels.native.draws import Sampler

# Uniforms are made and used in batches that stay in cache.
_BATCH = 1 << 16


def sampler_of(probs: Floats) -> Sampler:
    """The search table of a distribution."""
    cumulative = np.cumsum(probs)
    cumulative /= cumulative[-1]
    return kernels.draws.Sampler(cumulative)


def labels_at(sampler: Sampler, states: States[Any], uniforms: Floats) -> NDArray[Any]:
    """The label that each uniform of a 1-D array draws."""
    found = np.empty(len(uniforms), np.int64)
    sampler.search(uniforms, found)
    return states.at(found)


def draw(
    sampler: Sampler, states: States[Any], size: int, source: np.random.Generator
) -> NDArray[Any]:
    """`size` labels, from the uniforms of `source.random(size)`."""
    if size <= 2048:
        return labels_at(sampler, states, source.random(size))
    require_memory(8 * size, f"a sample of {size:,}", "Draw it in parts from one generator.")
    expect(size)
    direct = states.are_positions
    out = np.empty(size, np.int64 if direct else states.array.dtype)
    stream = Stream(source, size)

    def batch(number: int) -> None:
        part = out[number * _BATCH : (number + 1) * _BATCH]
        uniforms = np.empty((1, len(part)))
        stream.fill(uniforms, number * _BATCH, len(part))
        sampler.search(uniforms[0], found := part if direct else np.empty(len(part), np.int64))
        if not direct:
            write_labels(states.array, found[None], part[None])
        advance(len(part))

    with progress("draws", size, size) as advance:
        spread(batch, -(-size // _BATCH), 2 * size * stream.seekable)
    return out


def largest(values: Floats, count: int) -> Ints:
    """The positions of the `count` largest values, falling, with ties in their own order."""
    if not 0 < count < len(values):
        places = np.arange(len(values) if count else 0)
    else:
        # The cut among a few of the values is a floor that spares most from the selection.
        few = values[:: max(int((len(values) / count) ** 0.5), 1)]
        places = np.flatnonzero(values > (cut := np.partition(few, -count)[-count]))
        if len(places) >= count:
            cut = np.partition(high := values[places], -count)[-count]
            above, ties = places[high > cut], places[high == cut]
        else:
            above, ties = places, np.flatnonzero(values == cut)
        places = np.append(above, ties[: count - len(above)])
    return places[_falling(values[places])]


def _falling(values: Floats) -> Ints:
    """`argsort(-values, kind="stable")`, which takes several times as long on many."""
    if len(values) < 2000:
        return np.argsort(-values, kind="stable")
    ordered = values[order := np.argsort(-values)]
    if (drops := ordered[1:] != ordered[:-1]).all():
        return order
    ranks = np.zeros(len(values), np.int64)
    ranks[order[1:]] = np.cumsum(drops)
    return stable_order(ranks)


def distinct(probs: Floats, size: int, source: np.random.Generator) -> Ints:
    """`size` positions without replacement: the winners of a race of exponential clocks."""
    if size > (possible := np.count_nonzero(probs)):
        raise InputError(
            f"size is {size:,}, but only {possible:,} states have a positive probability. Draw "
            "fewer, or with replacement."
        )
    uniforms = source.random(len(probs))
    if 0 < 100 * size < len(probs):
        some = slice(None, None, int((len(probs) / size) ** 0.5))
        slowest = np.partition(_speeds(probs[some], uniforms[some]), -size)[-size]
        if -700 < slowest < 700:
            # A clock's time is at least its uniform over its rate, which rules most of them out.
            places = np.flatnonzero(uniforms <= probs * (1.001 * np.exp(-slowest)))
            return places[largest(_speeds(probs[places], uniforms[places]), size)]
    return largest(_speeds(probs, uniforms), size)


def _speeds(probs: Floats, uniforms: Floats) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(probs > 0, np.log(probs) - np.log(-np.log1p(-uniforms)), -np.inf)

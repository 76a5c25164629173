"""Walkers, by the sampling rule: walker w reads row w of a table of uniforms.

The table is never held. It is visited in tiles of some walkers by some steps.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from threading import get_ident
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovcore._algorithms.draws import sampler_of
from markovcore._core.labels import write_labels
from markovcore._core.limits import require_memory
from markovcore._core.progress import progress
from markovcore._core.sparse import Sparse
from markovcore._core.streams import Stream
from markovcore._core.stretches import by_stretch
from markovcore._core.threads import abandoned, side_by_side, spread, threads_for
from markovcore._kernels import expect, kernels
from markovcore._kernels.arrays import Floats, Ints

if TYPE_CHECKING:
    from markovcore._kernels.native.walks import Scanner, Walker

# A tile's steps when its lanes are full. A power of two would crowd its rows in the cache.
_TILE_STEPS = 1048
_MOST_CELLS = 1 << 19
# The steps of a tile that is worth handing from one thread to another.
_LONE_STEPS = 256 * _TILE_STEPS


class Run(NamedTuple):
    """Some walkers of a simulation."""

    matrix: Sparse
    start: int | NDArray[Any]  # one state, probabilities, or a state for each of `walkers`
    steps: int
    walkers: range
    source: np.random.Generator


def _walker(matrix: Sparse) -> Walker:
    return kernels.walks.Walker(*matrix.arrays, by_stretch)


def _walker_for(matrix: Sparse, steps: int) -> Walker | Scanner:
    """A chain's first run goes without tables if it is one tile, and quicker than their making."""
    is_first = next(matrix._derived(_runs)) == 0
    if is_first and steps <= _MOST_CELLS and 80 * min(steps, matrix.n) + 15 * steps < matrix.size:
        return kernels.walks.Scanner(*matrix.stored_rows())
    return matrix._derived(_walker)


def _runs(matrix: Sparse) -> Iterator[int]:
    return itertools.count()


def paths(run: Run, every: int, labels: NDArray[Any] | None) -> NDArray[Any]:
    """The states at steps 0, `every`, 2 `every` and so on, as labels or else as positions."""
    shape = len(run.walkers), run.steps // every + 1
    require_memory(
        8 * shape[0] * shape[1],
        f"a simulation of {shape[0]:,} x {shape[1]:,} states",
        "Keep fewer with every=, or only their shares with occupancy.",
    )
    out = np.empty(shape, np.int64 if labels is None else labels.dtype)

    def keep(rows: slice, step: int, tile: Ints) -> None:
        kept = tile[:, -step % every :: every]
        first = -(-step // every)
        part = out[rows, first : first + kept.shape[1]]
        if labels is None:
            part[:] = kept
        else:
            write_labels(labels, kept, part)

    _visit(run, out if labels is None and every == 1 else keep)
    return out


def visits(run: Run) -> Ints:
    """How often each state is visited, starts included."""
    tally = kernels.counts.tally
    by_thread: dict[int, Ints] = {}

    def count(rows: slice, step: int, tile: Ints) -> None:
        if get_ident() not in by_thread:
            by_thread[get_ident()] = np.zeros(run.matrix.n, np.int64)
        tally(tile.ravel(), 0, by_thread[get_ident()])

    _visit(run, count)
    return sum(by_thread.values(), np.zeros(run.matrix.n, np.int64))


def _visit(run: Run, sink: Ints | Callable[[slice, int, Ints], None]) -> None:
    """Write each tile of states to its place in an array, or call `sink(rows, step, tile)`."""
    count, length, start = len(run.walkers), run.steps + 1, run.start
    expect(count * length)
    walker = _walker_for(run.matrix, count * length)
    sampler = (
        sampler_of(start) if isinstance(start, np.ndarray) and start.dtype.kind == "f" else None
    )
    stream = Stream(run.source, run.walkers.stop * length)
    work = 3 * count * length * stream.seekable
    cells = min(walker.lanes * _TILE_STEPS, _MOST_CELLS)
    height = max(cells // length, 1)
    if stream.seekable:
        height = max(height, min(walker.lanes, -(-count // threads_for(work))))
    # A lone walker has one job for a second thread: to draw its next tile.
    ahead = count == 1 and length > 2 * _LONE_STEPS and threads_for(work) > 1
    width = _LONE_STEPS if ahead else min(cells // max(min(height, count), 1), length)

    def walk(rows: slice, current: Ints, step: int, uniforms: Floats) -> None:
        tile = (
            np.empty(uniforms.shape, np.int64)
            if callable(sink)
            else sink[rows, step : step + width]
        )
        first = int(step == 0)
        if first:
            if sampler is not None:
                sampler.search(uniforms[:, 0].copy(), current)
            else:
                current[:] = start[rows] if isinstance(start, np.ndarray) else start
            tile[:, 0] = current
        if uniforms.shape[1] > first:
            walker.walk(current, uniforms[:, first:], tile[:, first:])
        if callable(sink):
            sink(rows, step, tile)
        advance(tile.size)

    def move(group: int) -> None:
        rows = slice(group * height, min((group + 1) * height, count))
        current = np.empty(size := rows.stop - rows.start, np.int64)
        buffers = np.empty((1 + ahead, size * width))

        def drawn(step: int) -> Floats:
            out = buffers[step // width % len(buffers), : size * (length - step)].reshape(size, -1)
            stream.fill(out, (run.walkers.start + rows.start) * length + step, length)
            return out

        uniforms, steps = drawn(0), range(0, length, width)
        for step, following in itertools.pairwise(steps):
            if abandoned():
                return
            jobs = partial(walk, rows, current, step, uniforms), partial(drawn, following)
            uniforms = side_by_side(*jobs, work * ahead)[1]
        walk(rows, current, steps[-1], uniforms)

    with progress("steps of walkers", count * length, count * length) as advance:
        spread(move, -(-count // height), work)
    if not count:
        stream.fill(np.empty((0, length)), run.walkers.stop * length, length)

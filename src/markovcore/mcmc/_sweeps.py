"""The heat-bath sampler of an Ising model.

Every spin takes either value with a positive chance at every update, so the sampler is ergodic in
any fixed order. Couplings are scaled to 61-bit integers: local fields and energies are then exact
sums, which cannot drift and do not depend on the order of addition.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovcore._core.progress import progress
from markovcore._core.sparse import Sparse
from markovcore._core.streams import Stream
from markovcore._core.threads import abandoned, spread, threads_for
from markovcore._kernels import expect, kernels
from markovcore._kernels.arrays import Floats, Graph, Ints, offsets
from markovcore.errors import InputError

Spins = NDArray[np.int8]

_BLOCK = 1 << 17


class Whole(NamedTuple):
    """A model in whole multiples of `unit`."""

    graph: Graph
    field: Ints
    unit: float
    all_down: Ints  # the local fields where every spin is down
    is_exact: bool

    @staticmethod
    def of(couplings: Sparse, field: Floats) -> Whole:
        """The model, with as fine a unit as keeps every sum in range."""
        total = max(abs(couplings.data).sum() + abs(field).sum(), 5e-324)
        unit = 2.0 ** max(int(np.frexp(total)[1]) - 61, -1074)
        colours = kernels.spins.colour(couplings.indptr, couplings.indices)
        order = np.argsort(colours, kind="stable").astype(np.int32)
        bounds = offsets(colours, int(colours.max()) + 1)
        whole = [np.rint(values / unit).astype(np.int64) for values in (couplings.data, field)]
        graph = Graph(couplings.indptr, couplings.indices, whole[0], order, bounds)
        sums = np.diff(np.append(0, np.cumsum(whole[0]))[couplings.indptr])
        is_exact = (whole[0] * unit == couplings.data).all() and (whole[1] * unit == field).all()
        return Whole(graph, whole[1], unit, whole[1] - sums, bool(is_exact))

    def local_fields(self, spins: Spins) -> Ints:
        """The field on each spin of each chain, from its neighbours and from outside.

        A sweep at infinite temperature obeys only its uniforms, so one leads there from all down.
        """
        fields, uniforms = np.tile(self.all_down, (len(spins), 1)), 0.5 - spins / 4
        state, changes = np.full_like(spins, -1), np.empty((len(spins), 1), np.int64)
        ordered, kept = uniforms.take(self.graph.order, 1)[:, None], np.empty_like(spins)[:, None]
        kernels.spins.sweep(self.graph, 0.0, ordered, state, fields, 0, 1, kept, changes)
        return fields


class Schedule(NamedTuple):
    """Which sweeps are made and kept."""

    warmup: int
    draws: int
    every: int


def run(
    model: Whole,
    beta: float,
    starts: Spins | None,
    chains: int,
    schedule: Schedule,
    source: np.random.Generator,
) -> tuple[Spins, Floats, Floats]:
    """The spins, energies and mean spins of each chain.

    Chain c reads row c of `source.random((chains, 1 + sweeps, n))`; its first n are for the start.
    """
    n, (warmup, draws, every) = len(model.field), schedule
    if beta * model.unit > (1e200 if model.is_exact else 1e-9):
        raise InputError(
            f"beta times the total of the couplings and fields is {beta * model.unit * 2**61:.1g}, "
            "too large to resolve the smaller ones. To pin a spin, a field of 100 / beta is enough."
        )
    sweeps = warmup + draws * every
    links = model.graph.couplings.size
    stream, work = Stream(source, chains * (1 + sweeps) * n), chains * sweeps * n
    # The chains in a job, and its rows of uniforms in a block. A stream that is read in order
    # serves several chains only if they fit in one block.
    height = max(_BLOCK // (n + links // 256), 2)
    shared = min(-(-chains // threads_for(4 * work)), height // 16) * stream.seekable
    group = max(min(max(height // (1 + sweeps), shared), 4 * _BLOCK // (links + 1)), 1)
    height //= group
    expect(work)
    out = np.empty((chains, draws, n), np.int8)
    energies, means = np.empty((chains, draws)), np.empty((chains, draws))
    scale = beta * model.unit * 2  # a spin turns up with the log odds 2 beta h
    # In a ferromagnet no two starts lie further apart than all up and all down.
    ferromagnet = model.graph.couplings.min(initial=0) >= 0

    def blocks(own: range) -> Iterator[Floats]:
        for row in range(0, 1 + sweeps, height):
            block = np.empty((len(own), min(height, 1 + sweeps - row) * n))
            stream.fill(block, (own.start * (1 + sweeps) + row) * n, (1 + sweeps) * n)
            yield block.reshape(len(own), -1, n)

    def job(number: int) -> None:
        part = slice(number * group, (number + 1) * group)
        later = blocks(own := range(chains)[part])
        opening = next(later)
        if starts is not None:
            spins = starts[part].copy()
        else:
            spins = np.repeat((1 - np.array(own)[:, None] % 2 * 2).astype(np.int8), n, axis=1)
            spins[(opening[:, 0] < 0.5) & ~ferromagnet] *= -1
        fields = model.local_fields(spins)
        energy, done, row = -((spins * (fields + model.field)).sum(1, keepdims=True) // 2), 0, 0
        for uniforms in chain([opening[:, 1:]], later):
            if abandoned():
                return
            count, first = uniforms.shape[1], warmup + (row + 1) * every - 1 - done
            kept = part, slice(row, row := row + len(range(first, count, every)))
            changes = np.empty((len(own), count), np.int64)
            kernels.spins.sweep(
                model.graph, scale, uniforms, spins, fields, first, every, out[kept], changes
            )
            levels = energy + np.cumsum(changes, axis=1)
            energies[kept], energy = levels[:, first::every] * model.unit, levels[:, -1:]
            means[kept] = out[kept].sum(axis=2, dtype=np.int32) / n
            done += count
            advance(changes.size)

    with progress("sweeps", chains * sweeps, work) as advance:
        spread(job, -(-chains // group), 4 * work * stream.seekable)
    return out, energies, means

"""The heat-bath sampler of an Ising model.

Every spin takes either value with a positive chance at every update, so the sampler is ergodic in
any fixed order. Couplings are scaled to 61-bit integers: local fields and energies are then exact
sums, which cannot drift and do not depend on the order of addition.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovcore._core.progress import progress
from markovcore._core.sparse import Sparse
from markovcore._core.streams import Stream
from markovcore._core.threads import abandoned, spread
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

    @staticmethod
    def of(couplings: Sparse, field: Floats) -> Whole:
        """The model, with as fine a unit as keeps every sum in range."""
        total = max(abs(couplings.data).sum() + abs(field).sum(), 5e-324)
        unit = 2.0 ** max(int(np.frexp(total)[1]) - 61, -1074)
        colours = kernels.spins.colour(couplings.indptr, couplings.indices)
        order = np.argsort(colours, kind="stable").astype(np.int32)
        bounds = offsets(colours, int(colours.max()) + 1)
        whole = [np.rint(values / unit).astype(np.int64) for values in (couplings.data, field)]
        return Whole(
            Graph(couplings.indptr, couplings.indices, whole[0], order, bounds), whole[1], unit
        )

    def local_fields(self, spins: Spins) -> Ints:
        """The field on each spin, from its neighbours and from outside."""
        running = np.append(0, np.cumsum(self.graph.couplings * spins[self.graph.indices]))
        fields: Ints = np.diff(running[self.graph.indptr]) + self.field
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
    if beta * model.unit > 1e-9:
        raise InputError(
            f"beta times the total of the couplings and fields is {beta * model.unit * 2**61:.1g}, "
            "too large to resolve the smaller ones. To pin a spin, a field of 100 / beta is enough."
        )
    sweeps = warmup + draws * every
    height = max(_BLOCK // (n + model.graph.couplings.size // 256), 1)
    stream, work = Stream(source, chains * (1 + sweeps) * n), chains * sweeps * n
    expect(work)
    out = np.empty((chains, draws, n), np.int8)
    energies, means = np.empty((chains, draws)), np.empty((chains, draws))
    # In a ferromagnet no two starts lie further apart than all up and all down.
    ferromagnet = model.graph.couplings.min(initial=0) >= 0

    def uniforms(chain: int, sweep: int, count: int) -> Floats:
        stream.fill(block := np.empty((count, n)), (chain * (1 + sweeps) + sweep) * n, n)
        return block

    def job(chain: int) -> None:
        if starts is not None:
            spins = starts[chain].copy()
        else:
            spins = np.full(n, (-1) ** chain, np.int8)
            spins[(uniforms(chain, 0, 1)[0] < 0.5) & ~ferromagnet] *= -1
        fields = model.local_fields(spins)
        energy, row = -(int((spins * (fields + model.field)).sum()) // 2), 0
        for done in range(0, sweeps, height):
            if abandoned():
                return
            count = min(height, sweeps - done)
            first, changes = warmup + (row + 1) * every - 1 - done, np.empty(count, np.int64)
            kept = slice(row, row := row + len(range(first, count, every)))
            kernels.spins.sweep(
                model.graph,
                beta * model.unit * 2,  # a spin turns up with the log odds 2 beta h
                uniforms(chain, 1 + done, count),
                spins,
                fields,
                first,
                every,
                out[chain, kept],
                changes,
            )
            levels = energy + np.cumsum(changes)
            energies[chain, kept], energy = levels[first::every] * model.unit, int(levels[-1])
            means[chain, kept] = out[chain, kept].sum(axis=1, dtype=np.int32) / n
            advance(count)

    with progress("sweeps", chains * sweeps, work) as advance:
        spread(job, chains, 4 * work * stream.seekable)
    return out, energies, means

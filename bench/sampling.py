"""Ising sweeps."""

from functools import partial
from typing import Any

import numpy as np
from harness import Call, Job, Row

import markovcore as mc


def ising(kind: str, chains: int, scale: float) -> Job:
    rng, sweeps = np.random.default_rng(0), int(1000 * scale)
    if kind == "dense":
        n, beta, sweeps = 200, 0.7, 5 * sweeps
        rows, columns = np.triu_indices(n, 1)
        values = rng.normal(0, n**-0.5, len(rows))
    else:
        grid = np.arange(1024).reshape(32, 32)
        n = 1024
        beta = 0.35 if kind == "ferromagnet" else 0.7
        rows, columns = np.tile(np.arange(n), 2), np.ravel([np.roll(grid, 1, k) for k in (0, 1)])
        values = np.ones(2 * n) if kind == "ferromagnet" else rng.normal(size=2 * n)
    model = mc.mcmc.Ising(
        mc.Edges(np.append(rows, columns), np.append(columns, rows), np.tile(values, 2))
    )

    def peer() -> Call:
        from dimod import BinaryQuadraticModel
        from dwave.samplers import SimulatedAnnealingSampler

        theirs = BinaryQuadraticModel.from_numpy_vectors(
            np.zeros(n), (rows, columns, -values), 0, "SPIN"
        )
        settings = {"beta_schedule_type": "custom", "beta_schedule": [beta], "num_reads": chains}
        sample = partial(SimulatedAnnealingSampler().sample, num_sweeps_per_beta=sweeps, **settings)
        return lambda: sample(theirs, num_sweeps=sweeps).record.energy

    def agree(run: Any, energies: Any) -> bool:
        return bool(abs(energies.mean() - run.energy.mean()) < 5 * run.energy.std())

    ours = partial(model.sample, beta, sweeps, chains=chains, warmup=0, rng=rng)
    return Job(ours, peer, agree, chains * sweeps * n)


KINDS = {"ferromagnet": "32 x 32 magnet", "glass": "32 x 32 glass", "dense": "dense glass of 200"}

ROWS = [
    Row(
        f"ising: {name}, {chains} chain{'s' * (chains > 1)}",
        partial(ising, kind, chains),
        "spin",
        "dwave-samplers",
        target,
        0.01,
    )
    for kind, name in KINDS.items()
    for chains, target in ((1, 2), (4, 4))
]

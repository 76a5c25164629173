"""Draws, walkers, steps and PageRank."""

import compileall
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import inputs
import numpy as np
from harness import Call, Job, Row, close, same_shares

import markovcore as mc


def draws(n: int, size: int, scale: float, skewed: bool = False) -> Job:
    weights = inputs.zipf(n) if skewed else np.random.default_rng(n).random(n)
    size = int(size * scale)
    distribution, rng = mc.Distribution.from_weights(weights), np.random.default_rng(0)

    def peer() -> Call:
        from scipy.stats.sampling import DiscreteAliasUrn

        with warnings.catch_warnings(action="ignore"):
            urn = DiscreteAliasUrn(weights, random_state=np.random.Generator(np.random.SFC64(0)))
        return lambda: urn.rvs(size)

    return Job(lambda: distribution.sample(size, rng=rng), peer, same_shares, size)


def one_draw(n: int, scale: float, skewed: bool = False) -> Job:
    weights = inputs.zipf(n) if skewed else mc.Simplex(n).sample(rng=0)
    probs, rng = weights / weights.sum(), np.random.default_rng(0)
    sample = mc.Distribution(probs).sample

    def peer() -> Call:
        return lambda: [rng.choice(n, p=probs) for _ in range(50_000)]

    return Job(lambda: [sample(rng=rng) for _ in range(50_000)], peer, same_shares, 50_000)


def importing(code: str, scale: float) -> Job:
    def start(module: str) -> Call:
        return lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True)

    # pip has compiled NumPy to bytecode, which it does not do for an editable install.
    compileall.compile_dir(Path(mc.__file__).parent, quiet=1)
    return Job(start(code), lambda: start("numpy"))


def walks(n: int, walkers: int | None, steps: int, scale: float, make: Any = None) -> Job:
    make = make or (inputs.dense_chain if n <= 1000 else inputs.sparse_chain)
    matrix = make(n if n <= 1000 else int(n * scale))
    chain, rng = mc.Chain(matrix), np.random.default_rng(0)
    steps = steps if walkers else int(steps * scale)
    walkers = walkers and int(walkers * scale)

    def peer() -> Call:
        from quantecon import MarkovChain

        theirs = MarkovChain(matrix if n <= 1000 else matrix.scipy())
        return lambda: theirs.simulate_indices(steps + 1, 0, walkers, rng)

    ours = partial(chain.simulate, 0, steps, walkers=walkers, rng=rng)
    return Job(ours, peer, same_shares, steps * (walkers or 1))


def steps(n: int, scale: float, make: Any = inputs.sparse_chain) -> Job:
    matrix = make(n := int(n * scale))
    chain, start = mc.Chain(matrix), mc.Simplex(n).sample(rng=0)

    def peer() -> Call:
        theirs = matrix.scipy()

        def call() -> Any:
            x = start
            for _ in range(20):
                x = x @ theirs
            return x

        return call

    return Job(lambda: chain.step(start, 20), peer, close(1e-12), 20 * len(matrix.data))


def pagerank(graph: inputs.Csr) -> Job:
    def peer() -> Call:
        from scipy.sparse.linalg import LinearOperator, bicgstab

        links = graph.scipy()
        n = links.shape[0]

        def call() -> Any:
            out = links @ np.ones(n)
            share = np.divide(0.85, out, out=np.zeros(n), where=out > 0)
            back = links.T
            system = LinearOperator((n, n), lambda x: x - back @ (x * share), dtype=float)
            x = bicgstab(system, np.full(n, 1 / n), rtol=1e-9)[0]
            return x / x.sum()

        return call

    return Job(lambda: mc.pagerank(graph), peer, close(1e-8), len(graph.data))


def rmat(bits: int, scale: float) -> Job:
    return pagerank(inputs.rmat(bits + round(np.log2(scale)), int(2**bits * scale * 9.6)))


def web(n: int, scale: float) -> Job:
    return pagerank(inputs.web(int(n * scale), int(11.5 * n * scale)))


URN, QUANTECON, BICGSTAB = "SciPy DiscreteAliasUrn", "QuantEcon simulate_indices", "SciPy bicgstab"
CHOICE = "NumPy Generator.choice"

ROWS = [
    Row(
        "start Python: import markovcore",
        partial(importing, "markovcore"),
        "call",
        "import numpy",
        1 / 1.3,
    ),
    Row(
        "start Python: and load Chain",
        partial(importing, "markovcore; markovcore.Chain"),
        "call",
        "import numpy",
    ),
    Row("draws: one a call", partial(one_draw, 10), "draw", CHOICE, 15),
    Row("draws: one a call, 200 Zipf", partial(one_draw, 200, skewed=True), "draw", CHOICE, 15),
    Row("draws: 1,000 of 10 states", partial(draws, 10, 1000), "draw"),
    Row("draws: 1e7 of 10 states", partial(draws, 10, 10**7), "draw", URN, 4, 0.1),
    Row("draws: 1e7 of 1,000 states", partial(draws, 1000, 10**7), "draw", URN, 4, 0.1),
    Row("draws: 1e7 of 50,000 states", partial(draws, 50_000, 10**7), "draw", URN, 2.5, 0.1),
    Row("draws: 1e7 of 1e6 states", partial(draws, 10**6, 10**7), "draw", URN, 2.5, 0.1),
    Row("draws: 1e7 of 1,000, Zipf", partial(draws, 1000, 10**7, skewed=True), "draw", URN, 4, 0.1),
    Row(
        "draws: 1e7 of 1e6, Zipf", partial(draws, 10**6, 10**7, skewed=True), "draw", URN, 2.5, 0.1
    ),
    Row("path: 100 steps, 10 states", partial(walks, 10, None, 100), "step"),
    Row("path: 2 states", partial(walks, 2, None, 5 * 10**6), "step", QUANTECON, 2.5, 0.1),
    Row("path: 10 states", partial(walks, 10, None, 5 * 10**6), "step", QUANTECON, 2.5, 0.1),
    Row(
        "path: 10 sticky states",
        partial(walks, 10, None, 5 * 10**6, make=inputs.sticky_chain),
        "step",
        QUANTECON,
        2.5,
        0.1,
    ),
    Row(
        "path: 1,000 dense states",
        partial(walks, 1000, None, 2 * 10**6),
        "step",
        QUANTECON,
        2.5,
        0.1,
    ),
    Row("path: sparse 1e6 x 10", partial(walks, 10**6, None, 10**6), "step", QUANTECON, 1.5, 0.1),
    Row(
        "path: uneven 1e6 x 10",
        partial(walks, 10**6, None, 10**6, make=inputs.uneven_chain),
        "step",
        QUANTECON,
        1.5,
        0.1,
    ),
    Row(
        "walkers: 10,000 x 1,000, 10 states",
        partial(walks, 10, 10_000, 1000),
        "step",
        QUANTECON,
        5,
        0.1,
    ),
    Row(
        "walkers: 10,000 x 1,000, sparse 1e6 x 10",
        partial(walks, 10**6, 10_000, 1000),
        "step",
        QUANTECON,
        10,
        0.1,
    ),
    Row(
        "walkers: 10,000 x 1,000, uneven 1e6 x 10",
        partial(walks, 10**6, 10_000, 1000, make=inputs.uneven_chain),
        "step",
        QUANTECON,
        10,
        0.1,
    ),
    Row("step: 20 of sparse 1,000 x 10", partial(steps, 1000), "link"),
    Row("step: 20 of sparse 1e6 x 10", partial(steps, 10**6), "link", "SciPy x @ P", 2, 0.1),
    Row(
        "step: 20 of uneven 1e6 x 10",
        partial(steps, 10**6, make=inputs.uneven_chain),
        "link",
        "SciPy x @ P",
        2,
        0.1,
    ),
    Row("pagerank: R-MAT, 1,024 nodes", partial(rmat, 10), "link"),
    Row("pagerank: R-MAT, 2^20 nodes, 1e7 links", partial(rmat, 20), "link", BICGSTAB, 2, 1 / 16),
    Row("pagerank: web, 5e5 nodes, 5e6 links", partial(web, 500_000), "link", BICGSTAB, 2, 0.1),
]

"""Classes, stationary vectors and hitting times. Each call starts from the user's matrix."""

from functools import partial
from typing import Any

import inputs
import numpy as np
from harness import Call, Job, Row, close
from support import hard_chains

import markovcore as mc


def tiny(scale: float, listed: bool = False) -> Job:
    ring = [[0.5, 0.5, 0, 0], [0, 0.2, 0.8, 0], [0, 0, 0.9, 0.1], [0.7, 0, 0.3, 0]]
    matrix = ring if listed else inputs.dense_chain(4)

    def peer() -> Call:
        from quantecon import MarkovChain

        return lambda: MarkovChain(matrix).stationary_distributions

    return Job(lambda: mc.Chain(matrix).stationary(), peer, close(1e-13))


def dense(scale: float, banded: bool = False) -> Job:
    """Four nearly closed blocks, or steps whose chance falls with the cube of their length."""
    n = int(2000 * scale)
    weights, states = inputs.dense_chain(n), np.arange(n)
    if banded:
        weights *= 1 / (1 + abs(states[:, None] - states)) ** 3
    else:
        weights[states[:, None] % 4 != states % 4] *= 1e-9
    matrix = weights / weights.sum(axis=1, keepdims=True)

    def peer() -> Call:
        from quantecon import gth_solve

        return lambda: gth_solve(matrix)

    return Job(lambda: mc.Chain(matrix).stationary(), peer, close(1e-12), n * n)


def random_sparse(scale: float, make: Any = inputs.sparse_chain) -> Job:
    matrix = make(n := int(200_000 * scale))

    def peer() -> Call:
        from scipy.sparse.linalg import eigs

        back = matrix.scipy().T

        def call() -> Any:
            vector = eigs(back, 1, tol=1e-11, ncv=8)[1].real
            return vector / vector.sum()

        return call

    return Job(lambda: mc.Chain(matrix).stationary(), peer, close(1e-9), n)


def grid(hitting: bool, scale: float, shuffled: bool = False) -> Job:
    side = int(300 * scale**0.5)
    matrix = (
        inputs.shuffled_grid(side)
        if shuffled
        else inputs.of_case(hard_chains.grid_circulation(side))
    )
    n = matrix.shape[0]

    def peer() -> Call:
        from scipy.sparse import identity
        from scipy.sparse.linalg import splu

        theirs = matrix.scipy()

        def call() -> Any:
            system = (identity(n) - theirs)[1:, 1:].T
            options = {"SymmetricMode": True}
            factors = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)
            if hitting:
                return np.append(0, factors.solve(np.ones(n - 1), "T"))
            x = np.append(1, factors.solve(theirs[0, 1:].toarray().ravel()))
            return x / x.sum()

        return call

    def ours() -> Any:
        return mc.Chain(matrix).hitting_time(0) if hitting else mc.Chain(matrix).stationary()

    return Job(ours, peer, close(1e-6), n)


def period(scale: float, make: Any = inputs.sparse_chain) -> Job:
    matrix = make(n := int(10**6 * scale))

    def peer() -> Call:
        from quantecon import MarkovChain

        theirs = matrix.scipy()
        return lambda: MarkovChain(theirs).period

    return Job(lambda: mc.Chain(matrix).period, peer, lambda a, b: a == b, n)


def clusters(scale: float) -> Job:
    case = hard_chains.dumbbell(int(20_000 * scale))
    matrix = inputs.of_case(case)
    return Job(lambda: mc.Chain(matrix).stationary(), units=case.n)


ROWS = [
    Row("stationary: build and solve, 4 states", tiny, "call", "QuantEcon MarkovChain", 3),
    Row(
        "stationary: the same from lists with zeros",
        partial(tiny, listed=True),
        "call",
        "QuantEcon MarkovChain",
        3,
    ),
    Row("stationary: dense 2,000, slow mixing", dense, "entry", "QuantEcon gth_solve", 10, 0.5),
    Row(
        "stationary: dense 2,000, short steps",
        partial(dense, banded=True),
        "entry",
        "QuantEcon gth_solve",
        10,
        0.5,
    ),
    Row("stationary: random sparse 2e5 x 10", random_sparse, "state", "SciPy eigs", 1.5, 0.1),
    Row(
        "stationary: uneven 2e5 x 10",
        partial(random_sparse, make=inputs.uneven_chain),
        "state",
        "SciPy eigs",
        1.5,
        0.1,
    ),
    Row("stationary: 300 x 300 grid", partial(grid, False), "state", "SciPy splu", 2, 0.03),
    Row(
        "stationary: shuffled grid",
        partial(grid, False, shuffled=True),
        "state",
        "SciPy splu",
        2,
        0.03,
    ),
    Row("stationary: dumbbell of 40,000", clusters, "state", fallback=0.02),
    Row("hitting times: 300 x 300 grid", partial(grid, True), "state", "SciPy splu", 2, 0.03),
    Row(
        "hitting times: shuffled grid",
        partial(grid, True, shuffled=True),
        "state",
        "SciPy splu",
        2,
        0.03,
    ),
    Row("classes and period: sparse 1e6 x 10", period, "state", "QuantEcon period", 5, 0.05),
    Row(
        "classes and period: periodic 1e6 x 10",
        partial(period, make=inputs.periodic_chain),
        "state",
        "QuantEcon period",
        5,
        0.05,
    ),
]

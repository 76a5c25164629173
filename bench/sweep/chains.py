"""Rows for chains and PageRank."""

from functools import partial
from itertools import chain
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, bicgstab, eigs

import markovcore as mc
from sweep.data import LABELS, DenseChains, Made, SparseChains
from sweep.table import rows_for

SPARSE, DENSE = (4, 20_000, 200_000), (4, 300, 950)


def rescaled(matrix):
    """What a careful user does before trusting a matrix: check it, and copy it with unit rows."""
    if not sp.issparse(matrix):
        matrix = np.asarray(matrix, float)
        assert matrix.min() >= 0
        return matrix / matrix.sum(axis=1, keepdims=True)
    matrix = sp.csr_matrix(matrix, copy=True)
    assert matrix.data.min() >= 0
    matrix.data /= np.repeat(matrix @ np.ones(matrix.shape[1]), np.diff(matrix.indptr))
    return matrix


def from_columns(sources, targets, weights):
    codes, labels = pd.factorize(np.concatenate([sources, targets]), sort=True)
    return rescaled(sp.coo_matrix((weights, codes.reshape(2, -1)), (len(labels),) * 2))


def from_rows(rows):
    place = {label: k for k, label in enumerate(rows)}
    entries = [(place[s], place[t], p) for s, row in rows.items() for t, p in row.items()]
    sources, targets, weights = zip(*entries, strict=True)
    return rescaled(sp.coo_matrix((weights, (sources, targets))))


def stepped(x, matrix, steps):
    for _ in range(steps):
        yield (x := x @ matrix)


def last(items):
    for item in items:  # noqa: B007
        pass
    return item


def leading(matrix):
    vector = eigs(matrix.T, 1, tol=1e-11)[1].real.ravel()
    return vector / vector.sum()


def solved(matrix, given, damping=1.0):
    """BiCGSTAB, which is the fastest of SciPy's solvers here and checks only a residual."""
    system = LinearOperator(matrix.shape, lambda x: x - damping * (matrix @ x), dtype=float)
    # From zero it breaks down on a sparse right-hand side.
    return bicgstab(system, given, np.linspace(0, 1, len(given)), rtol=1e-11)[0]


def dense_stationary(matrix):
    return np.linalg.solve(np.eye(len(matrix)) - matrix.T + 1, np.ones(len(matrix)))


def dense_times(matrix):
    return np.linalg.solve(np.eye(len(matrix) - 1) - matrix[1:, 1:], np.ones(len(matrix) - 1))


def poisson(d):
    pi = dense_stationary(d.matrix)
    return pi, np.linalg.solve(np.eye(d.n) - d.matrix + pi, d.f - pi @ d.f)


def walked(d, steps, walkers=None):
    from quantecon import MarkovChain

    if not hasattr(d, "theirs"):
        d.theirs = MarkovChain(d.matrix)
    return d.theirs.simulate_indices(steps + 1, 0, walkers, d.rng)


def worst_distances(d, steps):
    pi = dense_stationary(d.matrix)
    powers = chain([d.matrix], stepped(d.matrix, d.matrix, steps - 1))
    return (abs(rows - pi).sum(axis=1).max() / 2 for rows in powers)


for labels in LABELS:
    add = rows_for(partial(SparseChains.of, labels=labels), SPARSE, labels)
    add(
        "Chain: CSR",
        lambda d: mc.Chain(d.matrix, d.states),
        lambda d: (
            rescaled(d.matrix),
            d.states is None or dict(zip(d.states, range(d.n), strict=True)),
        ),
    )
    add(
        "Edges, Chain.from_weights",
        lambda d: mc.Chain.from_weights(mc.Edges(*d.columns)),
        lambda d: from_columns(*d.columns),
    )
    add(
        "Chain.simulate",
        lambda d: d.it.simulate(d.first, 100, walkers=d.n // 4, rng=d.rng),
        lambda d: d.names[walked(d, 100, d.n // 4)],
    )
    add(
        "Chain.log_prob",
        lambda d: d.it.log_prob(d.path),
        lambda d: np.log(d.matrix[(k := d.series.index.get_indexer(d.path))[:-1], k[1:]]).sum(),
    )
    add(
        "Chain.step: from a dict",
        lambda d: d.it.step(d.by_label),
        lambda d: np.array([d.by_label[s] for s in d.names.tolist()]) @ d.matrix,
    )

add = rows_for(SparseChains.of, (4, 5000, 50_000))
add("Chain: dict of dicts", lambda d: mc.Chain(d.rows), lambda d: from_rows(d.rows))
add(
    "Chain: NetworkX",
    lambda d: mc.Chain(d.graph),
    lambda d: rescaled(nx.to_scipy_sparse_array(d.graph)),
)
add(
    "Chain.from_rule",
    lambda d: mc.Chain.from_rule(0, d.rows.get),
    lambda d: from_rows({s: d.rows[s] for s in nx.bfs_tree(d.graph, 0)}),
)
add(
    "Chain.to_networkx",
    lambda d: d.it.to_networkx(),
    lambda d: nx.from_scipy_sparse_array(d.matrix, create_using=nx.DiGraph),
)
add(
    "pagerank: NetworkX",
    lambda d: mc.pagerank(d.graph),
    lambda d: nx.pagerank(d.graph, tol=1e-11 / d.n),
)
add(
    "Chain.power: sparse", lambda d: d.it.power(2), lambda d: (d.matrix @ d.matrix).sorted_indices()
)

add = rows_for(SparseChains.of, SPARSE, "sparse")
add("Chain: COO", lambda d: mc.Chain(d.coo), lambda d: rescaled(d.coo))
add("Chain: CSC", lambda d: mc.Chain(d.csc), lambda d: rescaled(d.csc))
add("Chain.to_scipy", lambda d: d.it.to_scipy(), lambda d: d.matrix.copy())
add("Chain.step", lambda d: d.it.step(d.p, 10), lambda d: last(stepped(d.p, d.matrix, 10)))
add(
    "Chain.step: from one state",
    lambda d: d.it.step(0, 2),
    lambda d: (d.matrix[[0]] @ d.matrix).toarray(),
)
add(
    "Chain.evolve",
    lambda d: d.it.evolve(d.p, 10),
    lambda d: np.array([d.p, *stepped(d.p, d.matrix, 10)]),
)
add(
    "Chain.occupancy",
    lambda d: d.it.occupancy(0, 5 * d.n, rng=d.rng),
    lambda d: np.bincount(walked(d, 5 * d.n)),
)
add(
    "Chain.classes, Chain.is_irreducible, Chain.period",
    lambda d: (d.it.classes()[0], d.it.is_irreducible, d.it.period),
    lambda d: connected_components(d.matrix, connection="strong"),
    True,
)
add(
    "Chain.stationary, Chain.stationary_distributions, Chain.long_run",
    lambda d: (d.it.stationary(), d.it.stationary_distributions()[0], d.it.long_run(0)),
    lambda d: leading(d.matrix),
    True,
)
add(
    "Chain.is_reversible",
    lambda d: d.it.is_reversible,
    lambda d: abs((flow := d.matrix.multiply(leading(d.matrix)[:, None])) - flow.T).max(),
)
add(
    "Chain.reverse",
    lambda d: d.it.reverse(),
    lambda d: rescaled(d.matrix.multiply(leading(d.matrix)[:, None]).T),
    True,
)
add(
    "Chain.entropy_rate",
    lambda d: d.it.entropy_rate(),
    lambda d: leading(d.matrix)[d.coo.row] @ (d.coo.data * np.log(d.coo.data)),
    True,
)
add(
    "Chain.hitting_time",
    lambda d: d.it.hitting_time(0),
    lambda d: solved(d.matrix[1:, 1:], np.ones(d.n - 1)),
)
add(
    "Chain.hitting_probability",
    lambda d: d.it.hitting_probability(0, avoid=1),
    lambda d: solved(d.matrix[2:, 2:], d.matrix[2:, 0].toarray().ravel()),
)
add(
    "Chain.hitting_probability: within",
    lambda d: d.it.hitting_probability(0, within=20),
    lambda d: sum(stepped(d.matrix[1:, 0].toarray().ravel(), d.matrix[1:, 1:].T, 19)),
)
add(
    "Chain.expected_visits",
    lambda d: d.it.expected_visits(1, until=0),
    lambda d: solved(d.matrix[1:, 1:].T, np.eye(1, d.n - 1)[0]),
)
add(
    "Chain.expected_reward",
    lambda d: d.it.expected_reward(d.f, discount=0.9),
    lambda d: solved(d.matrix, d.f, 0.9),
)
add(
    "Chain.asymptotic_variance",
    lambda d: d.it.asymptotic_variance(d.f),
    lambda d: sum(stepped(d.f - leading(d.matrix) @ d.f, d.matrix.T, 30)),
    True,
)
add(
    "Chain.distance_to_stationarity, Chain.mixing_time",
    lambda d: (d.it.distance_to_stationarity(10, 0), d.it.mixing_time(start=0)),
    lambda d: abs(np.array([*stepped(np.eye(1, d.n)[0], d.matrix, 16)]) - leading(d.matrix)).sum(1),
    True,
)
add(
    "Chain.lump",
    lambda d: d.it.lump(np.arange(d.n) * 0),
    lambda d: np.ptp((d.matrix @ sp.csr_matrix(np.ones((d.n, 1)))).data),
)
add(
    "pagerank",
    lambda d: mc.pagerank(d.matrix),
    lambda d: solved(rescaled(d.matrix).T, np.full(d.n, 1 / d.n), 0.85),
)

add = rows_for(partial(DenseChains.of, labels="string labels"), DENSE, "dense")
add("Chain: DataFrame", lambda d: mc.Chain(d.frame), lambda d: rescaled(d.frame[d.frame.index]))
add(
    "Chain.to_pandas",
    lambda d: d.it.to_pandas(),
    lambda d: pd.DataFrame(d.matrix, d.states, d.states, copy=True),
)

add = rows_for(DenseChains.of, DENSE, "dense")
add("Chain: array", lambda d: mc.Chain(d.matrix), lambda d: rescaled(d.matrix))
add("Chain: lists", lambda d: mc.Chain(d.listed), lambda d: rescaled(d.listed))
add("Chain.to_numpy", lambda d: d.it.to_numpy(), lambda d: d.matrix.copy())
add("Chain.step", lambda d: d.it.step(d.p, 100), lambda d: last(stepped(d.p, d.matrix, 100)))
add("Chain.power", lambda d: d.it.power(100), lambda d: np.linalg.matrix_power(d.matrix, 100))
add("Chain.damped", lambda d: d.it.damped(), lambda d: 0.85 * d.matrix + 0.15 / d.n)
for steps in 50, 10_000:
    add(
        f"Chain.simulate: a new chain, {steps:,} steps",
        lambda d, steps=steps: mc.Chain(d.matrix).simulate(0, steps, rng=d.rng),
        lambda d, steps=steps: walked(SimpleNamespace(matrix=d.matrix, rng=d.rng), steps),
    )
add("Chain.stationary", lambda d: d.it.stationary(), lambda d: dense_stationary(d.matrix), True)
add(
    "Chain.log_prob",
    lambda d: d.it.log_prob(d.path),
    lambda d: np.log(d.matrix[d.path[:-1], d.path[1:]]).sum(),
)
add(
    "Chain.lump",
    lambda d: d.it.lump(np.zeros(d.n, int)),
    lambda d: np.ptp(d.matrix @ np.ones((d.n, 1))),
)
add(
    "pagerank",
    lambda d: mc.pagerank(d.matrix),
    lambda d: np.linalg.solve(np.eye(d.n) - 0.85 * rescaled(d.matrix).T, np.full(d.n, 0.15 / d.n)),
)
add("Chain.hitting_time", lambda d: d.it.hitting_time(0), lambda d: dense_times(d.matrix))
add(
    "Chain.hitting_time_variance",
    lambda d: d.it.hitting_time_variance(0),
    lambda d: np.linalg.solve(np.eye(d.n - 1) - d.matrix[1:, 1:], 2 * dense_times(d.matrix) - 1),
)
add("Chain.asymptotic_variance", lambda d: d.it.asymptotic_variance(d.f), poisson, True)
add(
    "Chain.stationary_gradient",
    lambda d: d.it.stationary_gradient(d.f),
    lambda d: (s := poisson(d))[0][:, None] * d.matrix * (s[1] - (d.matrix @ s[1])[:, None]),
    True,
)
add(
    "Chain.mixing_time",
    lambda d: d.it.mixing_time(1e-6),
    lambda d: next(k for k, far in enumerate(worst_distances(d, 99)) if far <= 1e-6),
    True,
)
add(
    "Chain.distance_to_stationarity",
    lambda d: d.it.distance_to_stationarity(10),
    lambda d: list(worst_distances(d, 10)),
    True,
)


def worst_by_rows(d, steps):
    pi, rows = leading(d.matrix), np.eye(d.n)
    return [abs((rows := d.matrix @ rows) - pi).sum(axis=1).max() / 2 for _ in range(steps)]


add = rows_for(SparseChains.of, DENSE, "sparse")
add(
    "Chain.distance_to_stationarity: from the worst start",
    lambda d: d.it.distance_to_stationarity(20),
    lambda d: worst_by_rows(d, 20),
    True,
)
rows_for(SparseChains.of, (4, 2000, 20_000))(
    "Chain.step: 2,000 steps",
    lambda d: d.it.step(d.p, 2000),
    lambda d: last(stepped(d.p, d.matrix, 2000)),
)

add = rows_for(DenseChains.of, (4, 130, 410), "dense")
add(
    "Chain.eigenvalues, Chain.spectral_gap, Chain.timescales",
    lambda d: (d.it.eigenvalues(), d.it.spectral_gap(), d.it.timescales(2)),
    lambda d: np.linalg.eigvals(d.matrix),
    True,
)


def absorbing(d):
    matrix = DenseChains.of(d.n).matrix.copy()
    d.ends = d.n // 10 + 2
    matrix[: d.ends] = np.eye(d.ends, d.n)
    d.inner, d.outer = matrix[d.ends :, d.ends :], matrix[d.ends :, : d.ends]
    return mc.Chain(matrix)


add = rows_for(Made.by(absorbing), DENSE)
add(
    "Chain.absorption",
    lambda d: d.it.absorption(),
    lambda d: np.linalg.solve(np.eye(len(d.inner)) - d.inner, d.outer),
)

add = rows_for(Made.by(lambda d: DenseChains.of(d.n).it.evolve(0, d.n)), DENSE)
add("Matrix.to_numpy", lambda d: d.it.to_numpy(), lambda d: np.asarray(d.it).copy())
add(
    "Matrix.to_pandas",
    lambda d: d.it.to_pandas(),
    lambda d: pd.DataFrame(np.asarray(d.it), copy=True),
)
add("Matrix.to_scipy", lambda d: d.it.to_scipy(), lambda d: sp.csr_array(np.asarray(d.it)))

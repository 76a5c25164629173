"""Rows for chains of awkward shapes, and for those that mix too slowly for power iteration."""

from itertools import accumulate, pairwise
from operator import matmul

import inputs
import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import eigs, eigsh, spsolve, spsolve_triangular
from scipy.stats import binom
from support import hard_chains
from support.checks import sparse_of

import markovcore as mc
from sweep.chains import dense_stationary, last, leading, rescaled, solved, stepped, walked
from sweep.data import Made
from sweep.table import rows_for

AWKWARD, FILLING = (4, 100_000, 1_000_000), (8, 20_000, 200_000)


def shaped(make):
    def build(d):
        d.matrix = sp.csr_matrix(make(d.n))
        d.size = d.matrix.shape[0]
        return mc.Chain(d.matrix)

    return Made.by(build)


def weighted(n, sources, targets):
    weights = np.random.default_rng(n).random(len(sources)) + 0.1
    return rescaled(sp.coo_matrix((weights, (sources, targets)), (n, n)))


def communities(n):
    """Twenty random graphs, which three links in a hundred leave."""
    rng, size, sources = np.random.default_rng(0), max(n // 20, 4), np.repeat(np.arange(n), 8)
    targets = sources // size * size + rng.integers(size, size=8 * n)
    targets = np.where(rng.random(8 * n) < 0.03, rng.integers(n, size=8 * n), targets)
    targets[::8] = (np.arange(n) + 1) % n
    return weighted(n, sources, targets)


def power_law(n):
    sources = np.repeat(np.arange(n), 3)
    targets = (n * np.random.default_rng(0).random(3 * n) ** 3).astype(int)
    return weighted(n, np.append(sources, targets), np.append(targets, sources))


def fringed(n):
    """A social graph: most links join a busy few, and the rest hang on in ones and twos."""
    rng, states = np.random.default_rng(0), np.arange(1, n)
    parents = np.where(rng.random(n - 1) < 0.02, states - 1, states * rng.random(n - 1) ** 3)
    ends = np.hstack([n // 2 * rng.random((2, 10 * n)) ** 3, [states, parents]]).astype(int)
    return weighted(n, ends.ravel(), ends[::-1].ravel())


def lattice(n):
    cells = np.arange(round(n ** (1 / 3)) ** 3).reshape([round(n ** (1 / 3))] * 3)
    near = np.stack([np.roll(cells, way, axis) for axis in range(3) for way in (1, -1)], -1)
    return weighted(cells.size, np.repeat(cells.ravel(), 6), near.ravel())


def acyclic(n):
    sources = np.repeat(np.arange(n), 4)
    jumps = np.random.default_rng(0).integers(1, n // 100 + 2, 4 * n)
    return weighted(n, sources, np.maximum(sources - jumps, 0))


def wearing(n):
    """Jumps forward, and a fresh start for those that pass the end."""
    sources = np.repeat(np.arange(n), 5)
    targets = sources + np.random.default_rng(0).integers(1, n // 100 + 2, 5 * n)
    targets[::5] = np.arange(1, n + 1)
    return weighted(n, sources, np.where(targets < n, targets, 0))


def trapping(n):
    """A random graph that drains into short cycles of several lengths."""
    rng, sizes = np.random.default_rng(0), np.arange(n // 500 + 1) % 5 + 1
    traps, firsts = np.arange(sizes.sum()), np.repeat(np.cumsum(sizes) - sizes, sizes)
    sources = np.repeat(np.arange(len(traps), n), 5)
    ahead = firsts + (traps - firsts + 1) % np.repeat(sizes, sizes)
    return weighted(n, np.append(traps, sources), np.append(ahead, rng.choice(n, len(sources))))


def tailed(n, stride=1):
    """A random graph, and as many states again in a line, with steps of 1 and of `stride`."""
    rng, core, line = np.random.default_rng(0), np.arange(n // 2), np.arange(n // 2, n)
    targets = np.column_stack([np.roll(core, 1), rng.integers(n // 2, size=(n // 2, 7))])
    near, far = np.concatenate([line - k for k in {1, stride}]), np.tile(line, len({1, stride}))
    sources = np.concatenate([np.repeat(core, 8), far, near])
    links = np.ones(len(sources)), (sources, np.concatenate([targets.ravel(), near, far]))
    return rescaled(sp.coo_matrix(links, (n, n)))


def pairs(n):
    states = np.arange(2 * n)
    return sp.csr_array((np.ones(2 * n), (states, states ^ 1)))


def less(matrix):
    return sp.identity(matrix.shape[0], format="csr") - matrix


def eliminated_stationary(d):
    vector = np.append(1, spsolve(less(d.matrix[1:, 1:]).T, d.matrix[0, 1:].toarray().ravel()))
    return vector / vector.sum()


def eliminated_times(d):
    return spsolve(less(d.matrix[:-1, :-1]), np.ones(d.size - 1))


for shape, make in (
    ("communities", communities),
    ("power law", power_law),
    ("hubs and a fringe", fringed),
    ("3-D lattice", lattice),
):
    add = rows_for(shaped(make), FILLING, shape)
    add("Chain.stationary", lambda d: d.it.stationary(), lambda d: leading(d.matrix), True)
    add(
        "Chain.hitting_time",
        lambda d: d.it.hitting_time(0),
        lambda d: solved(d.matrix[1:, 1:], np.ones(d.size - 1)),
    )

for shape, make, stationary, times in (
    # SciPy's ordering takes quadratic time on a hub, where its iterations are quick.
    (
        "a hub",
        lambda n: sparse_of(hard_chains.star(n - 1)),
        None,
        lambda d: solved(d.matrix[:-1, :-1], np.ones(d.size - 1)),
    ),
    (
        "a long thin tail",
        lambda n: sparse_of(hard_chains.drift(n)),
        eliminated_stationary,
        eliminated_times,
    ),
):
    add = rows_for(shaped(make), AWKWARD, shape)
    add("Chain.stationary", lambda d: d.it.stationary(), stationary, True)
    add("Chain.hitting_time", lambda d: d.it.hitting_time(d.size - 1), times)
    add("Chain.step", lambda d: d.it.step(d.p, 10), lambda d: last(stepped(d.p, d.matrix, 10)))
    add("Chain.simulate", lambda d: d.it.simulate(0, d.n, rng=d.rng), lambda d: walked(d, d.n))
    add(
        "pagerank",
        lambda d: mc.pagerank(d.matrix),
        lambda d: solved(rescaled(d.matrix).T, np.full(d.size, 1 / d.n), 0.85),
    )

rows_for(shaped(communities), (8, 500, 1500), "a middling chain")(
    "Chain.timescales",
    lambda d: d.it.timescales(3),
    lambda d: np.linalg.eigvals(d.matrix.toarray()),
    True,
)
rows_for(shaped(communities), (8, 6000, 60_000), "communities")(
    "Chain.spectral_gap",
    lambda d: d.it.spectral_gap(),
    lambda d: eigs(d.matrix.T, 2, tol=1e-11),
    True,
)


def iterated_reward(d):
    """Value iteration until every entry has ten digits, which SciPy's solvers do not give."""
    total = reward = np.eye(1, d.size)[0]
    while True:
        for _ in range(16):
            earlier, total = total, reward + 0.9 * (d.matrix @ total)
        if (total - earlier <= 1e-11 * total).all():
            return total


rows_for(shaped(lattice), FILLING, "3-D lattice")(
    "Chain.expected_reward: at one state",
    lambda d: d.it.expected_reward(np.eye(1, d.size)[0], discount=0.9),
    iterated_reward,
)

add = rows_for(
    shaped(lambda n: mc.models.birth_death([0.25] * n, [0.25] * n).to_scipy()),
    (4, 10_000, 100_000),
    "a long path",
)
add(
    "Chain.spectral_gap",
    lambda d: d.it.spectral_gap(),
    lambda d: eigsh(d.matrix.T, 2, sigma=1 + 1e-12),
    True,
)
add(
    "pagerank: damping 0.999",
    lambda d: mc.pagerank(d.matrix, 0.999, restart=0),
    lambda d: spsolve(less(0.999 * rescaled(d.matrix)).T, np.eye(1, d.size)[0]),
)

# No plain code is compared on these two shapes.
add = rows_for(shaped(tailed), FILLING, "a tail on a random graph")
add("Chain.stationary", lambda d: d.it.stationary(), None, True)
add("Chain.hitting_time", lambda d: d.it.hitting_time(0))
add("Chain.stationary_gradient", lambda d: d.it.stationary_gradient(d.f))

add = rows_for(
    shaped(lambda n: tailed(n, min(8, n // 2))), FILLING, "a wide tail on a random graph"
)
add("Chain.stationary", lambda d: d.it.stationary(), None, True)
add("Chain.hitting_time", lambda d: d.it.hitting_time(0))

rows_for(shaped(wearing), AWKWARD, "wear and replacement")(
    "Chain.stationary",
    lambda d: d.it.stationary(),
    lambda d: spsolve_triangular(less(sp.triu(d.matrix, 1)).T, np.eye(1, d.size)[0]),
    True,
)


def survival_time(d):
    alive, steps = np.sign(np.arange(d.size, dtype=float)), 0
    while alive.max() > 0.25:
        alive, steps = d.matrix @ alive, steps + 1
    return steps


def ending(n):
    """A random graph, from each state of which the walk may end in state 0."""
    sources = np.repeat(np.arange(1, n), 8)
    targets = np.random.default_rng(0).integers(n, size=len(sources))
    targets[::8] = 0
    return weighted(n, np.append(sources, 0), np.append(targets, 0))


rows_for(shaped(ending), FILLING, "one absorbing state")(
    "Chain.mixing_time", lambda d: d.it.mixing_time(), survival_time, True
)


def hourly(n):
    """The state includes the hour of the day."""
    rng, width = np.random.default_rng(n), n // 24 + 1
    sources = np.repeat(np.arange(24 * width), 6)
    targets = (sources // width + 1) % 24 * width + rng.integers(width, size=len(sources))
    return weighted(24 * width, sources, targets)


def by_the_hour(d):
    width, x = d.size // 24, 0
    hours = [slice(k * width, (k + 1) * width) for k in range(24)]
    blocks = [d.matrix[now, later] for now, later in pairwise([*hours, hours[0]])]
    masses = [np.full(width, 1 / width)]
    while abs(masses[-1] - x).sum() > 1e-12:
        masses = list(accumulate(blocks, matmul, initial=(x := masses[-1])))
    return np.concatenate(masses[:-1]) / 24


rows_for(shaped(hourly), FILLING, "a period of 24")(
    "Chain.stationary", lambda d: d.it.stationary(), by_the_hour, True
)


def wright_fisher(n):
    counts = np.arange(n)
    return binom.pmf(counts, n - 1, 0.001 + 0.998 * counts[:, None] / (n - 1))


rows_for(shaped(wright_fisher), (4, 700, 2200), "a wide band")(
    "Chain.stationary",
    lambda d: d.it.stationary(),
    lambda d: dense_stationary(d.matrix.toarray()),
    True,
)

rows_for(shaped(trapping), FILLING, "traps")(
    "pagerank: damping 0.99",
    lambda d: mc.pagerank(d.matrix, 0.99),
    lambda d: solved(rescaled(d.matrix).T, np.full(d.size, 1 / d.n), 0.99),
)

rows_for(shaped(acyclic), AWKWARD, "no cycles")(
    "Chain.hitting_time",
    lambda d: d.it.hitting_time(0),
    lambda d: spsolve_triangular(less(d.matrix[1:, 1:]), np.ones(d.size - 1)),
)

add = rows_for(shaped(pairs), AWKWARD, "very many tiny classes")
add(
    "Chain.classes",
    lambda d: d.it.classes()[-1],
    lambda d: connected_components(d.matrix, connection="strong"),
    True,
)
add("Chain.long_run", lambda d: d.it.long_run(0), None, True)

rows_for(shaped(lambda n: inputs.dense_chain(10)), AWKWARD, "very many short walks")(
    "Chain.simulate",
    lambda d: d.it.simulate(0, 2, walkers=d.n, rng=d.rng),
    lambda d: walked(d, 2, d.n),
)

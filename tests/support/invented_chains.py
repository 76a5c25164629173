"""More hard chains with exact answers. Most both fill in under elimination and mix slowly.

Stationary vectors come from detailed balance or from flows that balance at every state. Hitting
times come from a birth-and-death chain into which the states lump.
"""

import math
from dataclasses import replace
from itertools import permutations

import numpy as np

from .hard_chains import (
    _chain,
    _circulation,
    _join,
    _log_uniform,
    _loops,
    _random_flow,
    _with_holding,
    birth_death,
    closed_tandem,
    grid_circulation,
)


def cube_links(dims):
    """Both ends of each edge of a hypercube."""
    states = np.arange(2**dims)
    lows = [states[states & bit == 0] for bit in 1 << np.arange(dims)]
    return np.concatenate(lows), np.concatenate([low | 1 << k for k, low in enumerate(lows)])


def grid_links(*shape):
    grid = np.arange(math.prod(shape)).reshape(shape)
    axes = [np.moveaxis(grid, axis, 0) for axis in range(len(shape))]
    return np.concatenate([a[:-1].ravel() for a in axes]), np.concatenate(
        [a[1:].ravel() for a in axes]
    )


def random_links(n, tours, rng):
    """The edges of some random tours of all states: an expander."""
    orders = np.array([rng.permutation(n) for _ in range(tours)])
    return orders.ravel(), np.roll(orders, 1, axis=1).ravel()


def metropolis(links, energy):
    """Propose each neighbour alike, and accept by Metropolis' rule."""
    rows, cols = np.concatenate(links), np.concatenate(links[::-1])
    probs = np.exp(-np.maximum(energy[cols] - energy[rows], 0)) / np.bincount(rows).max()
    edges = _with_holding(len(energy), (rows, cols, probs))
    return _chain(len(energy), edges, np.exp(energy.min() - energy))


def undirected(links, weights):
    return _circulation(int(np.max(links)) + 1, _loops(np.stack(links, axis=1), weights))


def random_energies(dims, spread, seed=0):
    """Derrida's model: thousands of wells of every depth."""
    return metropolis(cube_links(dims), np.random.default_rng(seed).normal(0, spread, 2**dims))


def spin_glass(dims, beta, seed=0):
    couplings = np.triu(np.random.default_rng(seed).normal(0, dims**-0.5, (dims, dims)), 1)
    spins = 2.0 * (np.arange(2**dims)[:, None] >> np.arange(dims) & 1) - 1
    return metropolis(cube_links(dims), beta * ((spins @ couplings) * spins).sum(axis=1))


def rough_grid(side, spread, seed=0):
    energy = np.random.default_rng(seed).normal(0, spread, side**3)
    return metropolis(grid_links(side, side, side), energy)


def uneven_expander(n, decades, seed=0):
    rng = np.random.default_rng(seed)
    links = random_links(n, 3, rng)
    return undirected(links, _log_uniform(rng, 3 * n, decades))


def clusters(size, count, directed=False, seed=0):
    """Expanders in a row, each tied to the next by one ordinary edge or triangle."""
    rng = np.random.default_rng(seed)
    parts = []
    for k in range(count):
        tours = np.array([rng.permutation(size) for _ in range(4 if directed else 2)]) + k * size
        parts.append(_loops(tours, rng.integers(1, 4, len(tours)).astype(float)))
    gates = rng.integers(size, size=(count - 1, 3)) + size * np.arange(count - 1)[:, None]
    gates[:, 1] += size
    rows, cols, weights = _join(*parts, _loops(gates, np.full(count - 1, 2.0)))
    if not directed:
        rows, cols, weights = _join((rows, cols, weights), (cols, rows, weights))
    return _circulation(size * count, (rows, cols, weights))


def communities(sizes, coupling, period=1, seed=0):
    """Expanders that random cycles of weight `coupling` join. Sizes are multiples of the period."""
    rng, firsts = np.random.default_rng(seed), np.cumsum([0, *sizes])

    def tours(first, size, count):
        layers = np.arange(first, first + size).reshape(-1, period)
        return np.array([rng.permuted(layers, axis=0).ravel() for _ in range(count)])

    inner = [
        _loops(tours(first, size, 6), rng.integers(1, 4, 6).astype(float))
        for first, size in zip(firsts, sizes, strict=False)
    ]
    outer = _loops(tours(0, firsts[-1], 1), np.array([12.0 * coupling]))
    return _circulation(int(firsts[-1]), _join(*inner, outer))


def uneven_flows(n, decades, seed=0):
    return _circulation(n, _random_flow(n, 2, decades, np.random.default_rng(seed)))


def magnet(dims, beta):
    """The Curie-Weiss model, whose energy depends on the count of spins up, to all spins up."""
    ups = np.arange(dims + 1)
    energy = -beta * (2 * ups - dims) ** 2 / (2 * dims)
    rise = np.diff(energy)
    line = birth_death(
        (dims - ups[:-1]) / dims * np.exp(-np.maximum(rise, 0)),
        ups[1:] / dims * np.exp(np.minimum(rise, 0)),
    )
    level = np.bitwise_count(np.arange(2**dims))
    case = metropolis(cube_links(dims), energy[level])
    return replace(case, targets=np.array([2**dims - 1]), hitting_times=line.hitting_times[level])


def layers(width, up, down, seed=0):
    """A birth-and-death chain of layers, with random permutations between them, to the last."""
    rng = np.random.default_rng(seed)
    line = birth_death(up, down)
    parts = [
        (
            row * width + np.arange(width),
            col * width + rng.permutation(width),
            np.full(width, p / 2),
        )
        for row, col, p in zip(line.rows, line.cols, line.probs, strict=True)
        for _ in range(2)
    ]
    n = line.n * width
    return replace(
        _chain(n, _join(*parts), np.repeat(line.pi, width)),
        targets=np.arange(n - width, n),
        hitting_times=np.repeat(line.hitting_times, width),
    )


def flat_layers(width, count):
    return layers(width, np.full(count - 1, 0.4), np.full(count - 1, 0.4))


def layered_wells(width, count, barrier):
    rise = np.diff(barrier * np.cos(np.linspace(0.5, 5.5, count) * np.pi) / 2)
    return layers(width, 0.45 * np.exp(-np.maximum(rise, 0)), 0.45 * np.exp(np.minimum(rise, 0)))


def steep_layers(width, count, ratio):
    """Mass falls by `ratio` from each layer to the next, far below any flat first guess."""
    return layers(width, np.full(count - 1, 0.4 * ratio), np.full(count - 1, 0.4))


def cold_cube(dims, cost):
    """Each raised bit costs energy, so masses leave float64's range. The target is the ground."""
    ups = np.arange(dims)
    line = birth_death((dims - ups) / dims, (ups + 1) / dims * np.exp(-cost))
    level = np.bitwise_count(np.arange(2**dims)).astype(int)
    case = metropolis(cube_links(dims), cost * level)
    return replace(case, targets=np.array([0]), hitting_times=line.hitting_times[dims - level])


def conveyor(width, count, seed=0):
    """Layers in a one-way ring, to the last: a long period, and no cycle among the rest."""
    rng = np.random.default_rng(seed)
    n, layer = width * count, np.arange(width * count) // width
    parts = []
    for weight in 1, 2, 5:
        onward = np.concatenate([rng.permutation(width) for _ in range(count)])
        parts.append((np.arange(n), (layer + 1) % count * width + onward, np.full(n, weight / 8)))
    return replace(
        _chain(n, _join(*parts), np.ones(n)),
        targets=np.arange(n - width, n),
        hitting_times=(count - 1.0 - layer),
    )


def nested_rings(side, dims, ratio, seed=0):
    """A torus of one-way rings. Those along each axis carry `ratio` times the flow of the last."""
    rng, grid = np.random.default_rng(seed), np.arange(side**dims).reshape((side,) * dims)
    axes = [np.moveaxis(grid, axis, -1).reshape(-1, side) for axis in range(dims)]
    flows = [_loops(r, ratio**k * _log_uniform(rng, len(r), 2)) for k, r in enumerate(axes)]
    return _circulation(grid.size, _join(*flows))


def trapped_web(n, traps, decades, seed=0):
    """A web with hubs, on which short rings, which may overlap, carry flows of any size."""
    rng = np.random.default_rng(seed)
    loops = rng.permutation(n)[None], (n * rng.random((n, 4)) ** 4).astype(int)
    flows = [_loops(rings, np.ones(len(rings))) for rings in loops]
    heavy = _loops(rng.integers(n, size=(traps, 5)), 10 ** rng.uniform(0, decades, traps))
    return _circulation(n, _join(*flows, heavy))


def shifting_text(letters, order, decades, seed=0):
    """A text model on the last `order` letters. A word one longer has its rotations' flow."""
    n = letters**order
    words = least = turned = np.arange(n * letters)
    for _ in range(order):
        turned = turned % n * letters + turned // n
        least = np.minimum(least, turned)
    flows = _log_uniform(np.random.default_rng(seed), len(words), decades)[least]
    return _circulation(n, (words // letters, words % n, flows))


def move_to_front(books, ratio):
    """Tsetlin's library, in which each book is asked for `ratio` times as often as the last."""
    shelves = np.array(list(permutations(range(books))))
    digits, states = books ** np.arange(books)[::-1], np.arange(len(shelves))
    chances = (ratio ** np.arange(books) / math.fsum(ratio ** np.arange(books)))[shelves]
    moved = [shelves[:, [k, *range(k), *range(k + 1, books)]] @ digits for k in range(books)]
    targets = np.searchsorted(shelves @ digits, np.concatenate(moved))
    masses = np.prod(chances / np.cumsum(chances[:, ::-1], axis=1)[:, ::-1], axis=1)
    return _chain(len(states), (np.tile(states, books), targets, chances.T.ravel()), masses)


INVENTED = {
    "random_energies_65k": lambda: random_energies(16, 12),
    "spin_glass_65k": lambda: spin_glass(16, 6),
    "rough_grid_64k": lambda: rough_grid(40, 8),
    "uneven_expander_100k": lambda: uneven_expander(100_000, 12),
    "uneven_flows_100k": lambda: uneven_flows(100_000, 12),
    "clusters_2x50k": lambda: clusters(50_000, 2, directed=True),
    "clusters_30x5k": lambda: clusters(5000, 30, directed=True),
    "magnet_65k": lambda: magnet(16, 8),
    "flat_layers_100k": lambda: flat_layers(2000, 50),
    "layered_wells_120k": lambda: layered_wells(1000, 120, 30),
    "steep_layers_130k": lambda: steep_layers(1000, 130, 0.1),
    "cold_cube_65k": lambda: cold_cube(16, 90.0),
    "conveyor_150k": lambda: conveyor(3000, 50),
    "four_queues_60k": lambda: closed_tandem(70, (4, 5, 7, 4.5)),
    "grid3d_uneven_64k": lambda: grid_circulation(40, dims=3, decades=10),
    "nested_rings_65k": lambda: nested_rings(16, 4, 1e-4).shuffled(),
    "trapped_web_40k": lambda: trapped_web(40_000, 8000, 100),
    "shifting_text_65k": lambda: shifting_text(4, 8, 100),
    "move_to_front_40k": lambda: move_to_front(8, 1e-13),
}

"""Seeded inputs, made with NumPy alone."""

import sys
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

# The chains with known answers live with the tests.
sys.path.append(str(Path(__file__).parent.parent / "tests"))


class Csr:
    """The arrays of a SciPy CSR matrix, which markovcore reads without SciPy."""

    format = "csr"

    def __init__(self, n: int, rows: Any, columns: Any, values: Any) -> None:
        keys, slots = np.unique(rows.astype(np.int64) * n + columns, return_inverse=True)
        self.shape = n, n
        self.data = np.bincount(slots, values) if values is not None else np.ones(len(keys))
        self.indices = (keys % n).astype(np.int32)
        self.indptr = np.searchsorted(keys, np.arange(n + 1) * n).astype(np.int32)

    def tocoo(self) -> Any:
        return self.scipy().tocoo()

    def scipy(self) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix((self.data, self.indices, self.indptr), self.shape)


def of_case(case: Any) -> Csr:
    return Csr(case.n, case.rows, case.cols, case.probs)


def dense_chain(n: int) -> Any:
    weights = np.random.default_rng(n).random((n, n))
    return weights / weights.sum(axis=1, keepdims=True)


@lru_cache(maxsize=3)
def sparse_chain(n: int, degree: int = 10) -> Csr:
    """Random links with random weights. One link of each state follows a tour of them all."""
    rng = np.random.default_rng(n)
    targets, tour = rng.integers(n, size=(n, degree)), rng.permutation(n)
    targets[tour, 0] = np.roll(tour, 1)
    weights = rng.random((n, degree))
    weights /= weights.sum(axis=1, keepdims=True)
    return Csr(n, np.repeat(np.arange(n), degree), targets.ravel(), weights.ravel())


@lru_cache(maxsize=1)
def uneven_chain(n: int) -> Csr:
    """Rows of very different lengths, 10 on average, whose links favour some states."""
    rng = np.random.default_rng(n)
    tour, rows = rng.permutation(n), np.repeat(np.arange(n), rng.geometric(1 / 9, n))
    targets = tour[(n * rng.random(len(rows)) ** 2).astype(int)]
    rows, targets = np.append(rows, tour), np.append(targets, np.roll(tour, 1))
    weights = rng.random(len(rows)) + 0.1
    return Csr(n, rows, targets, weights / np.bincount(rows, weights)[rows])


def periodic_chain(n: int) -> Csr:
    """Random links, from each of four layers to the next."""
    rng, rows = np.random.default_rng(n), np.repeat(np.arange(n), 10)
    targets = 4 * rng.integers(n // 4, size=10 * n) + (rows + 1) % 4
    targets[::10] = (np.arange(n) + 1) % n
    return Csr(n, rows, targets, np.full(10 * n, 0.1))


def shuffled_grid(side: int) -> Csr:
    """Random chances of a step to each neighbour on a square, whose states come in any order."""
    rng = np.random.default_rng(side)
    cells = rng.permutation(side * side).reshape(side, side)
    near, far = np.append(cells[:-1], cells[:, :-1]), np.append(cells[1:], cells[:, 1:])
    rows, weights = np.append(near, far), rng.uniform(1, 2, 2 * len(near))
    return Csr(cells.size, rows, np.append(far, near), weights / np.bincount(rows, weights)[rows])


def sticky_chain(n: int) -> Any:
    """Each state is kept for about 50 steps, so paths from different starts are slow to meet."""
    return 0.98 * np.eye(n) + 0.02 * dense_chain(n)


def zipf(n: int) -> Any:
    """Weights 1 / rank, in a random order."""
    return 1 / (1 + np.random.default_rng(n).permutation(n))


def rmat(bits: int, links: int) -> Csr:
    """The R-MAT graph of Graph500, with its nodes shuffled."""
    rng = np.random.default_rng(bits)
    rows, columns = np.zeros((2, links), np.int32)
    for _ in range(bits):
        u = rng.random(links, np.float32)
        rows = 2 * rows + (u >= 0.76)
        columns = 2 * columns + (((u >= 0.57) & (u < 0.76)) | (u >= 0.95))
    names = rng.permutation(2**bits)
    return Csr(2**bits, names[rows], names[columns], None)


def web(n: int, links: int) -> Csr:
    """Sites of 100 pages. Most links stay in their site, and a tenth of the sites are closed."""
    rng = np.random.default_rng(n)
    rows = rng.integers(n, size=links)
    rows = rows[rows % 17 > 0]
    site = rows // 100
    inside = (rng.random(len(rows)) < 0.85) | (site % 10 == 0)
    near = site * 100 + (100 * rng.random(len(rows)) ** 2).astype(int)
    far = (n * rng.random(len(rows)) ** 3).astype(int) * 7919 % n
    return Csr(n, rows, np.where(inside, np.minimum(near, n - 1), far), None)

"""Oracles and comparisons that many tests share."""

import numpy as np
import pytest
import scipy.sparse as sp

import markovcore as mc

# For a test that names its backends itself, or is too large for the fallback.
once = pytest.mark.parametrize("backend", ["native"], indirect=True)


def digits(actual, expected, places):
    """Assert agreement to the decimal places shown."""
    np.testing.assert_allclose(np.asarray(actual), expected, rtol=0, atol=0.5001 * 10.0**-places)


def close(actual, expected, rtol=1e-12, atol=0):
    np.testing.assert_allclose(np.asarray(actual), np.asarray(expected, float), rtol, atol)


def worst_error(actual, expected):
    """The largest relative error among entries in range; infinite if any other is far off."""
    actual = np.asarray(actual)
    small, large = expected < 1e-290, expected > 1e290
    if not (
        (actual >= 0).all() and (actual[small] < 2e-290).all() and (actual[large] > 5e289).all()
    ):
        return np.inf
    inside = ~small & ~large
    return float(abs(actual[inside] / expected[inside] - 1).max(initial=0))


def sparse_of(case):
    return sp.csr_array((case.probs, (case.rows, case.cols)), (case.n, case.n))


def chain_of(case):
    return mc.Chain(sparse_of(case))


def by_class(case, rows):
    """`rows`, one for each closed class of a case, in the order of the classes' first states."""
    return rows[np.argsort((case.stationary > 0).argmax(axis=1))]


def random_matrix(n, density=1.0, seed=0):
    """Random rows, with a ring among the entries so that the chain is irreducible."""
    rng = np.random.default_rng(seed)
    weights = rng.random((n, n)) * (rng.random((n, n)) < density)
    weights[np.arange(n), (np.arange(n) + 1) % n] += 0.1
    return weights / weights.sum(axis=1, keepdims=True)


def rule(probs, u):
    """The sampling rule."""
    cumulative = np.cumsum(probs)
    return np.searchsorted(cumulative / cumulative[-1], u, side="right")


def oracle_paths(matrix, start, uniforms):
    cumulative = np.cumsum(matrix, axis=1)
    cumulative /= cumulative[:, -1:]
    paths = np.empty(uniforms.shape, int)
    paths[:, 0] = rule(start, uniforms[:, 0])
    for path, row in zip(paths, uniforms, strict=True):
        for t in range(1, len(row)):
            path[t] = cumulative[path[t - 1]].searchsorted(row[t], "right")
    return paths

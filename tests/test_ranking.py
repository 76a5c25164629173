from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, strategies as st
from support import exact
from support.checks import close, digits, once

import markovcore as mc


def test_known_small_graphs():
    digits(mc.pagerank(mc.Edges("aabcd", "bccac")), [0.3725, 0.1958, 0.3941, 0.0375], 4)
    digits(mc.pagerank(mc.Edges("abccde", "bcaded")), [0.0773, 0.0957, 0.1114, 0.3706, 0.3450], 4)
    for restart in 1, {1: 7}, [0.0, 3.0, 0.0]:
        close(mc.pagerank(mc.Edges([0, 1], [1, 2]), 0.5, restart=restart), [0, 2 / 3, 1 / 3], 1e-9)


def test_wiki_votes(data):
    ranks = mc.pagerank(mc.Edges(*np.loadtxt(data / "wiki-Vote.txt").T))
    pages, scores = zip(*ranks.top(3), strict=True)
    assert (len(ranks), pages) == (7115, (4037, 15, 6634))
    digits(scores, [0.00460717, 0.00367986, 0.00358685], 8)


def test_harvard(data):
    links = np.loadtxt(data / "Harvard500.mtx", int, comments="%", usecols=(0, 1))[1:]
    targets, sources = links[links[:, 0] != links[:, 1]].T
    digits(mc.pagerank(mc.Edges(sources, targets, states=range(1, 501)))[1], 0.0843, 4)


def test_ldbc(data):
    lines = [
        list(map(int, line.split()))
        for line in (data / "ldbc-adjacency.txt").read_text().splitlines()
    ]
    ranks = mc.pagerank({line[0]: dict.fromkeys(line[1:], 1) for line in lines})
    pages, scores = np.loadtxt(data / "ldbc-pagerank.txt").T
    digits([ranks[page] for page in pages], scores, 9)


@given(st.integers(0, 999), st.sampled_from([0, 0.5, 0.85, 0.999]), st.sampled_from([1e-3, 1e-11]))
def test_the_bound_is_true(seed, damping, tol):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 9))
    weights = rng.integers(1, 9, (n, n)) * (rng.random((n, n)) < 0.2)
    restart = rng.integers(3, size=n) + np.eye(n, dtype=int)[0]
    rows = np.array([row if row.any() else restart for row in [*weights, restart]]).astype(object)
    rows = rows * Fraction(1) / rows.sum(axis=1, keepdims=True)
    truth = exact.solve(
        (exact.identity(n) - Fraction(damping) * rows[:n]).T, (1 - Fraction(damping)) * rows[n]
    )
    ranks = mc.pagerank(weights, damping, restart=restart.astype(float), tol=tol)
    assert abs(ranks.probs - truth.astype(float)).sum() <= tol
    close(ranks.probs.sum(), 1)


@pytest.mark.parametrize("damping", [0.5, 0.85, 0.99])
@pytest.mark.parametrize("faint", [1, 1e-9])
def test_links_both_ways_beside_a_ring_that_all_but_runs_one_way(damping, faint):
    rng, n, ring = np.random.default_rng(0), 600, np.arange(100)
    weights = np.zeros((n, n))
    weights[*rng.integers(100, n, size=(2, 2 * n))] = 1
    weights += weights.T + np.eye(n) * 1e-3
    weights[ring, np.roll(ring, 1)], weights[ring, np.roll(ring, -1)] = 1, faint
    restart, steps = rng.dirichlet(np.ones(n)), weights / weights.sum(axis=1, keepdims=True)
    expected = np.linalg.solve(np.eye(n) - damping * steps.T, (1 - damping) * restart)
    assert abs(mc.pagerank(weights, damping, restart=restart).probs - expected).sum() <= 1e-10


def test_a_ring_on_which_nothing_accelerates():
    n, d = 200, 0.999
    ranks = mc.pagerank(mc.Edges(range(n), np.roll(range(n), -1)), d, restart=0)
    assert abs(ranks.probs - (1 - d) * d ** np.arange(n) / (1 - d**n)).sum() <= 1e-10


@once
def test_a_hub_whose_sum_rounds_one_way():
    n, d = 500_001, 0.999
    leaves, hub = np.arange(1, n), np.zeros(n - 1, int)
    ranks = mc.pagerank(mc.Edges(np.append(leaves, hub), np.append(hub, leaves)), d, tol=1e-11)
    center = (d + (1 - d) / n) / (1 + d)
    assert abs(ranks[0] - center) + abs(ranks.probs[1:] - (1 - center) / (n - 1)).sum() <= 1e-11


def test_threads_do_not_change_the_result():
    links = mc.Edges(*np.random.default_rng(0).integers(150_000, size=(2, 400_000)))
    results = []
    for threads in 1, 4:
        with mc.options(threads=threads):
            results.append(mc.pagerank(links, tol=1e-4).probs)
    np.testing.assert_array_equal(*results)


def test_no_links_at_all():
    close(mc.pagerank(np.zeros((4, 4))), [0.25] * 4)


def test_refusals():
    ring = [[0, 1], [1, 0]]
    for arguments in {"restart": [1.0, -1.0]}, {"damping": 1}, {"damping": 85}, {"tol": 0}:
        with pytest.raises(mc.InputError, match=next(iter(arguments))):
            mc.pagerank(ring, **arguments)
    with pytest.raises(mc.InputError, match="row 0, column 1 is -1"):
        mc.pagerank([[0, -1], [1, 0]])
    with pytest.raises(mc.ConvergenceError, match="rounding"):
        mc.pagerank(ring, 0.999, tol=1e-14)


@pytest.mark.parametrize("n", [50, 3000])
def test_a_ring_at_high_damping_is_solved_and_not_stepped(n):
    steps, ring = [], mc.Edges(np.arange(n + 1), np.append((np.arange(n) + 1) % n, 0))
    with mc.options(progress=lambda what, done, total: steps.append(done)):
        ranks = mc.pagerank(ring, 0.9999, restart=0).probs
    truth = 0.9999 ** np.arange(n)
    assert abs(ranks[:n] - truth / truth.sum()).sum() < 1e-10
    assert ranks[n] == 0
    assert max(steps, default=0) < 100


@pytest.mark.parametrize("links", [[(0, 1, 5), (1, 2, 1), (2, 0, 1.5)], [(0, 1), (1, 2)]])
def test_a_square_list_of_links_is_not_taken_for_a_matrix(links):
    with pytest.raises(mc.InputError, match="links or the rows"):
        mc.pagerank(links)
    assert len(mc.pagerank(mc.Edges(*zip(*links, strict=True)))) == 3
    assert len(mc.pagerank(list(map(list, links)))) == len(links)


def test_tuples_of_zeros_and_ones_are_a_matrix():
    close(mc.pagerank([(0, 1, 0), (0, 0, 1), (1, 0, 0)]).probs, [1 / 3] * 3)


def test_tiny_weights_raise_no_floating_point_error():
    with np.errstate(all="raise"):
        ranks = mc.pagerank(np.array([[0, 1e-200, 1], [1e-200, 0, 1], [1, 1, 0]]), 0.5)
    close(ranks, np.array([5, 5, 8]) / 18, 1e-9)


@pytest.mark.parametrize("damping", [0.99, 0.9999])
def test_traps_of_several_periods_take_few_steps(damping, monkeypatch):
    rng, n = np.random.default_rng(0), 2000
    weights = rng.random((n, n)) * (rng.random((n, n)) < 6 / n) + np.eye(n) / 10
    weights[:60] = 0
    for trap in np.split(np.arange(60), np.cumsum([1, 2, 3, 4, 5] * 4)[:-1]):
        weights[trap, np.roll(trap, 1)] = 1
    moves = damping * weights / weights.sum(axis=1, keepdims=True)
    expected = np.linalg.solve(np.eye(n) - moves.T, np.full(n, (1 - damping) / n))
    monkeypatch.setattr("markovcore._algorithms.pagerank._MOST_WORK", 2.8e7)  # some 400 steps
    assert abs(mc.pagerank(weights, damping).probs - expected).sum() <= 1e-10


@pytest.mark.parametrize("scale", [1e-305, 1, 1e305])
@pytest.mark.parametrize(("damping", "tol"), [(0.85, 1e-10), (0.85, 1e-14), (0.999, 1e-10)])
def test_a_full_matrix_is_within_its_bound(scale, damping, tol):
    rng, n = np.random.default_rng(0), 90
    weights = rng.random((n, n)) * np.where(np.arange(n)[:, None] % 3 == np.arange(n) % 3, 1, 1e-3)
    weights[:5], restart = 0, rng.dirichlet(np.ones(n))
    rows = np.vstack([np.tile(restart, (5, 1)), weights[5:] / weights[5:].sum(1, keepdims=True)])
    exact = mc.Chain(damping * rows + (1 - damping) * restart).stationary().probs
    found = mc.pagerank(weights * scale, damping, restart=restart, tol=tol).probs
    assert abs(found - exact).sum() <= tol + 2e-15


def test_a_proof_that_would_take_too_long_is_given_up_early():
    with pytest.raises(mc.ConvergenceError, match="raise tol"):
        mc.pagerank([[0, 2], [6, 0]], 1 - 1e-8, tol=1.1e-7, restart=0)


def test_booleans_that_cannot_be_sorted_keep_their_order():
    assert mc.pagerank(mc.Edges("ab", np.array([True, False]))).states == ["a", "b", True, False]

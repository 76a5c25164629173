import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from support import exact, hard_chains
from support.checks import chain_of, close, digits, once, random_matrix

import markovcore as mc
from markovcore._algorithms import mixing
from markovcore._algorithms.spectrum import modes

PAGES = mc.Chain.from_weights(mc.Edges("abccde", "bcaded"))


def test_known_answers():
    onegin = mc.Chain.from_weights([[1104, 7534], [7534, 3827]], "vc")
    digits(onegin.eigenvalues(), [1, -0.535], 3)
    assert onegin.mixing_time(0.001, "v") == 11
    bicycles = mc.Chain([[0.7, 0.3], [0.2, 0.8]])
    close(bicycles.eigenvalues(2), [1, 0.5])
    close(bicycles.timescales(), [1 / np.log(2)])
    assert bicycles.mixing_time(0.01, 0) == 6
    close(abs(PAGES.damped().eigenvalues(2)[1]), 0.85)


def test_chains_that_never_mix():
    with pytest.raises(mc.ConvergenceError, match="period 2"):
        PAGES.mixing_time()
    with pytest.raises(mc.ConvergenceError, match=r"period 2.*0\.167"):
        PAGES.mixing_time(0.1, "a")
    assert PAGES.mixing_time(0.2, "a") == np.argmax(PAGES.distance_to_stationarity(50, "a") <= 0.2)
    assert (PAGES.spectral_gap(), PAGES.timescales(1)[0]) == (0, np.inf)
    with pytest.raises(mc.NotUniqueError, match="closed classes"):
        mc.Chain(np.eye(2)).mixing_time()
    with pytest.raises(mc.ConvergenceError, match="larger eps"):
        mc.Chain(random_matrix(30)).mixing_time(1e-30)


@pytest.mark.parametrize(
    "name",
    [
        "drift_1k_shuffled",
        "ehrenfest_1100",
        "cycle_500",
        "gambler_1k",
        "reducible_301",
        "google_500",
    ],
)
def test_second_moduli(name):
    case = hard_chains.CASES[name]()
    chain = chain_of(case)
    close([abs(chain.eigenvalues(2)[1]), 1 - chain.spectral_gap()], [case.slem] * 2, 1e-9)


@pytest.mark.parametrize(
    "matrix",
    [random_matrix(30), random_matrix(30, 0.05), PAGES.to_numpy(), np.roll(np.eye(6), 1, 1)],
)
def test_whole_spectra(matrix):
    values = mc.Chain(matrix).eigenvalues()
    assert values[0] == 1
    assert (np.diff(abs(values)) < 1e-11).all()
    close(np.poly(values).real, np.poly(matrix), 1e-8, 1e-12)


def test_multiple_and_zero_eigenvalues():
    shift = mc.Chain.from_rule((0, 0), lambda s: {(s[1], 0): 0.3, (s[1], 1): 0.7})
    close(shift.eigenvalues(), [1, 0, 0, 0])
    assert (shift.spectral_gap(), shift.timescales(1)[0]) == (1, 0)
    assert (mc.Chain([[1]]).spectral_gap(), len(mc.Chain([[1]]).timescales())) == (1, 0)


def test_sensitive_eigenvalues_are_refused():
    shift = mc.Chain.from_rule(0, lambda run: {max(run - 1, 0): 0.001, min(run + 5, 60): 0.999})
    with pytest.raises(mc.ConvergenceError, match="too sensitive"):
        shift.spectral_gap()


@once
def test_tiny_gaps_are_right_or_refused():
    for tiny in 1e-13, 1e-40:
        # Two fast pairs, between which the walk moves at rates tiny / 2 and tiny.
        matrix = np.kron(np.eye(2), np.full((2, 2), 0.5))
        matrix[1, 2], matrix[3, 0] = tiny, 2 * tiny
        close(mc.Chain(matrix).spectral_gap(), 1.5 * tiny, 1e-9)
    with pytest.raises(mc.ConvergenceError, match="resolved"):
        chain_of(hard_chains.double_well(500, barrier=1200)).spectral_gap()
    with pytest.raises(mc.ConvergenceError, match="resolved"):
        mc.Chain([[1e-18, 1], [1, 0]]).spectral_gap()


def test_arpack_finds_every_copy():
    close(
        chain_of(hard_chains.hypercube(13)).eigenvalues(15), [1] + [12 / 13] * 13 + [11 / 13], 1e-9
    )


@once
def test_arpack_on_a_product_of_chains_that_are_not_reversible():
    import scipy.sparse as sp

    parts = [random_matrix(20, 0.1, seed) for seed in range(3)]
    values = [np.linalg.eigvals(part) for part in parts]
    expected = np.sort(abs(np.kron(np.kron(values[0], values[1]), values[2])))[::-1]
    chain = mc.Chain(
        sp.kron(sp.kron(sp.csr_array(parts[0]), parts[1], "csr"), sp.csr_array(parts[2]), "csr")
    )
    close(abs(chain.eigenvalues(6)), expected[:6], 1e-9)


@once
@pytest.mark.parametrize("lengths", [[12, 8], [20, 12], [13, 26]])
@pytest.mark.parametrize("seed", range(3))
def test_arpack_misses_none_in_the_ring_of_a_slow_cycle(lengths, seed, monkeypatch):
    pytest.importorskip("scipy")
    monkeypatch.setattr(modes, "MOST_DENSE", 100)
    rng, first, n = np.random.default_rng(seed), 300, 300 + sum(lengths)
    weights = np.zeros((n, n))
    weights[:300, :300] = random_matrix(300, 0.02, seed)
    for length in lengths:
        cycle, first = np.arange(first, first + length), first + length
        weights[cycle, np.roll(cycle, 1)] = weights[cycle[0], rng.integers(300)] = 1
        weights[rng.integers(300), cycle[length // 2]] = 0.001
    chain = mc.Chain.from_weights(weights)
    expected = np.sort(abs(np.linalg.eigvals(chain.to_numpy())))[::-1]
    for k in 2, 4:
        close(abs(chain.eigenvalues(k)), expected[:k], 1e-9)


@once
@pytest.mark.parametrize("period", [1, 13, 31])
def test_arpack_on_a_round_spectrum_whose_powers_may_merge(period, monkeypatch):
    monkeypatch.setattr(modes, "MOST_DENSE", 100)
    layers = np.kron(np.roll(np.eye(period), 1, 1), np.ones((403 // period,) * 2))
    links = random_matrix(403, min(0.02 * period, 0.5)) + np.roll(np.eye(403), 403 // period, 1)
    chain = mc.Chain.from_weights(layers * links)
    expected = np.sort(abs(np.linalg.eigvals(chain.to_numpy())))[::-1]
    close(abs(chain.eigenvalues(period + 3)), expected[: period + 3], 1e-9)


@once
def test_a_small_eigenvalue_is_not_lost_behind_many_zeros(monkeypatch):
    monkeypatch.setattr(modes, "MOST_DENSE", 10)
    runs = mc.Chain.from_rule(0, lambda run: {0: 0.5, min(run + 1, 20): 0.5}).to_numpy()
    chain = mc.Chain(np.kron(runs, [[0.505, 0.495], [0.495, 0.505]]))
    with pytest.raises(mc.ConvergenceError):
        chain.spectral_gap()


@once
@pytest.mark.parametrize(("letters", "length"), [(3, 5), (6, 3)])
def test_windows_on_independent_letters_forget_all(letters, length):
    n = letters**length
    windows, weights = np.arange(n)[:, None], np.zeros((n, n))
    for seed in range(12):
        chances = np.random.default_rng(seed).random(letters) + 0.1
        weights[windows, (windows * letters + np.arange(letters)) % n] = chances
        close(mc.Chain.from_weights(weights).eigenvalues(2), [1, 0], 0, 1e-9)


@pytest.mark.parametrize("small", [1e-7, 3e-7])
def test_a_sure_eigenvalue_stays_out_of_a_scatter_round_it(small):
    windows = np.kron(np.kron(np.ones((2, 1)), np.eye(8)), np.full((1, 2), 0.5))
    chain = mc.Chain(np.kron(windows, (1 - small) / 2 + small * np.eye(2)))
    close(chain.eigenvalues(2), [1, small], 0, 1e-9)


@once
@pytest.mark.parametrize("seed", range(6))
def test_a_leading_defective_pair_is_merged_before_lesser_ones(seed):
    pair = np.array([[3, 1, 0], [0, 3, 1], [0, 0, 4]]) / 4
    chain = mc.Chain(np.kron(0.9 * pair + 0.1 / 3, random_matrix(100, 0.1, seed)))
    close(chain.eigenvalues(3), [1, 0.675, 0.675], 1e-9)


@once
def test_a_gap_is_found_though_all_other_eigenvalues_crowd():
    pytest.importorskip("scipy")
    rng, n = np.random.default_rng(0), 6000
    rows = np.repeat(np.arange(2 * n), 7)
    inside = rows // n * n + rng.integers(n, size=len(rows))
    inside[1::7] = rows[1::7] // n * n + (rows[1::7] + 1) % n
    inside[::7] = (inside[::7] + n) % (2 * n)
    weights = np.tile([0.03, *[0.97 / 6] * 6], 2 * n)
    close(mc.Chain(mc.Edges(rows, inside, weights)).spectral_gap(), 0.06, 1e-9)


def test_a_long_period_counts_towards_the_limit_on_eigenvalues():
    n = 5001
    ring = mc.Edges([*range(n), 0, n], [*range(1, n), 0, n, 2])
    with pytest.raises(mc.TooLargeError, match="smaller k"):
        mc.Chain.from_weights(ring).eigenvalues(n + 1)


def test_large_spectra_name_what_they_need(monkeypatch):
    chain = chain_of(hard_chains.path(6000))
    with pytest.raises(mc.TooLargeError, match="smaller k"):
        chain.eigenvalues()
    monkeypatch.setitem(sys.modules, "scipy.sparse", None)
    with pytest.raises(ImportError, match="pip install scipy"):
        chain.spectral_gap()


@given(exact.chains(irreducible=True, weights=[0, 1, 2, 30], most=4))
def test_distances_and_times_against_fractions(pair):
    matrix, chain = pair
    pi, rows, table = exact.stationary(matrix), exact.identity(len(matrix)), []
    for _ in range(25):
        table.append(abs(rows - pi).sum(axis=1) / 2)
        rows = rows @ matrix
    for start, expected in (None, np.max(table, axis=1)), (1, np.array(table)[:, 1]):
        close(chain.distance_to_stationarity(24, start), expected, 1e-12, 1e-14)
        if expected[-1] <= Fraction(1, 4):
            assert chain.mixing_time(start=start) == np.argmax(expected <= Fraction(1, 4))


def test_mixing_time_has_no_cap():
    for rate in 1e-9, 1e-40:
        chain, steps = (
            mc.Chain([[1 - rate, rate], [rate, 1 - rate]]),
            np.log(0.5) / np.log1p(-2 * rate),
        )
        for start in None, 0:
            close(float(chain.mixing_time(start=start)), np.ceil(steps), 1e-12)


def test_worst_start_of_a_sparse_chain():
    chain = chain_of(hard_chains.hypercube(10, 0.5))
    close(chain.distance_to_stationarity(3), chain.distance_to_stationarity(3, 0))
    with pytest.raises(mc.TooLargeError, match="start="):
        chain_of(hard_chains.path(20_000)).mixing_time()


def test_spectra_that_are_mostly_zero():
    heads = mc.Chain.from_rule(0, lambda run: {0: 0.5, min(run + 1, 4): 0.5})
    assert heads.spectral_gap() == 1
    close(chain_of(hard_chains.star(6000)).eigenvalues(4), [1, -1, 0, 0])


@once
@pytest.mark.parametrize("p", [0.25, 0.5 - 1e-9, 0.5])
def test_the_crowded_spectrum_of_a_long_path(p):
    n = 6000
    gaps = 4 * p * np.sin(np.pi * np.arange(n) / (2 * n)) ** 2
    chain = mc.models.birth_death([p] * (n - 1), [p] * (n - 1))
    close(np.sort(abs(chain.eigenvalues(5))), np.sort(abs(1 - gaps))[-5:], 1e-12)
    close(chain.spectral_gap(), min(gaps[1], 2 - gaps[-1]), 1e-6)


@once
def test_an_odd_ring_is_slowest_near_minus_one():
    states = np.arange(n := 6001)
    ring = mc.Chain.from_weights(
        mc.Edges(np.tile(states, 2), np.append(states + 1, states - 1) % n)
    )
    turn = np.pi / n
    close(ring.eigenvalues(5), [1, *[-np.cos(turn)] * 2, *[np.cos(2 * turn)] * 2], 1e-12)


@once
@pytest.mark.parametrize("barrier", [60, 400])
def test_a_very_slow_mode_does_not_hide_the_next(barrier):
    from scipy.linalg import eigvalsh_tridiagonal

    chain = chain_of(hard_chains.double_well(6000, barrier=barrier))
    matrix, masses = chain.to_scipy(), chain.stationary().probs
    links = np.sqrt(matrix.diagonal(1) * matrix.diagonal(-1))
    close(chain.eigenvalues(4), eigvalsh_tridiagonal(matrix.diagonal(), links)[:-5:-1], 1e-12)
    # Two deep wells are two states, joined by the conductance between their bottoms.
    peaks = np.flatnonzero((masses[1:-1] > masses[:-2]) & (masses[1:-1] >= masses[2:])) + 1
    left, right = peaks[0], peaks[-1]
    conductance = 1 / (1 / (masses[:-1] * matrix.diagonal(1))[left:right]).sum()
    first, second = np.split(masses, [left + masses[left:right].argmin()])
    close(chain.spectral_gap(), conductance * (1 / first.sum() + 1 / second.sum()), 1e-6)


@once
def test_an_even_leak_only_shifts_a_crowded_spectrum():
    states = np.arange(n := 5200)
    targets = np.concatenate([states, (states + 1) % n, (states - 1) % n, np.full(n, n)])
    edges = mc.Edges(np.tile(states, 4), targets, np.repeat([2, 1, 1, 4], n))
    second = 0.25 + 0.25 * np.cos(2 * np.pi / n)
    close(mc.Chain.from_weights(edges, dead_ends="absorb").eigenvalues(4), [1, 0.5, second, second])


@once
@pytest.mark.parametrize(("up", "down"), [(0.3, 0.25), (0.1, 0.9)])
def test_the_spectrum_of_a_long_queue(up, down):
    """Its eigenvalues are 1 - up - down + 2 sqrt(up down) cos(pi k / n)."""
    n, order = 6000, np.random.default_rng(0).permutation(6000)
    matrix = mc.models.birth_death([up] * (n - 1), [down] * (n - 1)).to_scipy()[order][:, order]
    values = 1 - up - down + 2 * (up * down) ** 0.5 * np.cos(np.pi * np.arange(1, n) / n)
    close(np.sort(abs(mc.Chain(matrix).eigenvalues(5)))[:-1], np.sort(abs(values))[-4:])


@pytest.mark.parametrize("seed", range(12))
def test_the_worst_start_may_change_on_the_way(seed):
    """Sticky states are the farthest at first, and those up a long line only later."""
    rng, n = np.random.default_rng(seed), 40
    weights = np.eye(n, k=-1) + 0.1 * np.eye(n, k=1) + np.diag(rng.random(n) ** 8 * 30)
    chain = mc.Chain.from_weights(weights + 1e-3 * rng.random((n, n)) * (seed % 2))
    matrix, shares = chain.to_numpy(), np.asarray(chain.stationary())
    rows, distances = np.eye(n), []
    while (distance := abs(rows - shares).sum(axis=1).max() / 2) > 1e-4:
        rows, distances = rows @ matrix, [*distances, distance]
    for eps in 0.99, 0.9, 0.5, 0.25, 0.01, 1e-4:
        assert chain.mixing_time(eps) == sum(distance > eps for distance in distances)


@once
@pytest.mark.parametrize("seed", range(3))
def test_a_sparse_chain_that_mixes_fast_is_not_squared(seed, monkeypatch):
    chain = mc.Chain(random_matrix(200, 0.02, seed))
    expected = [chain.mixing_time(eps) for eps in (1, 0.9, 0.25, 1e-6)]
    monkeypatch.setattr(mixing, "squaring_cost", lambda n: 1e9)
    monkeypatch.delattr(mixing, "_by_doubling")
    assert [chain.mixing_time(eps) for eps in (1, 0.9, 0.25, 1e-6)] == expected


@pytest.mark.parametrize(("reset", "ages"), [(0.9, 15), (0.5, 100)])
def test_an_age_chain_has_the_gap_of_its_resets(reset, ages):
    matrix = np.eye(ages, k=1) * (1 - reset)
    matrix[:, 0] = 1 - matrix.sum(axis=1)
    close(mc.Chain(matrix).spectral_gap(), reset, 1e-9)


def test_a_success_run_forgets_all_and_smoothing_keeps_a_multiple_eigenvalue():
    for n, p in (13, 0.1), (20, 0.5), (50, 0.9):
        run = np.eye(n, k=1) * p
        run[-1, -1], run[:, 0] = p, 1 - p
        assert mc.Chain(run).spectral_gap() == 1
        close(mc.Chain((run + 3 * np.eye(n)) / 4).spectral_gap(), 0.25)
        close(lazy((run - np.diag(run.diagonal())) / 1e9).spectral_gap(), 1e-9, 1e-6)
        halting = np.block([[run / 2, np.full((n, 1), 0.5)], [np.zeros(n), 1]])
        close(mc.Chain(halting).eigenvalues(), [1, 0.5] + [0] * (n - 1))
    stages = (np.eye(10) + np.eye(10, k=1)) / 2
    stages[-1, -1] = 1
    close(mc.Chain.from_weights(stages + 1e-8).spectral_gap(), 1 - 0.5 / (1 + 1e-7), 1e-9)


def lazy(rates):
    return mc.Chain(rates + np.diag(1 - np.sum(rates, axis=1)))


@pytest.mark.parametrize("pace", [0.5, 1e-9])
def test_a_ring_that_a_faint_flow_closes_is_no_multiple_eigenvalue(pace):
    rates = np.eye(13, k=1) * pace
    rates[11, 0] = 1e-16 * pace
    with pytest.raises(mc.ConvergenceError):
        lazy(rates).spectral_gap()


def test_one_rare_skip_makes_a_ring_of_a_success_run():
    weights = np.eye(40) * 2**20 + np.eye(40, k=1) * (15 << 16)
    weights[-1, -1], weights[20, 22] = 31 << 16, 1
    weights[:, 0] += 2**21 - weights.sum(axis=1)
    # From the roots of the characteristic polynomial, worked out in fractions.
    close(mc.Chain.from_weights(weights).spectral_gap(), 0.258842913044507, 1e-9)


def test_the_star_of_an_overloaded_queue_is_no_multiple_eigenvalue():
    places, weights = np.arange(44), np.zeros((44, 44))
    for jump, weight in (-1, 1), (0, 100), (5, 1000):
        weights[places, np.clip(places + jump, 0, 43)] += weight
    with pytest.raises(mc.ConvergenceError):
        mc.Chain.from_weights(weights).spectral_gap()


def test_a_nearly_periodic_mode_does_not_hide_behind_a_slow_one():
    rates = np.zeros((5, 5))
    rates[[0, 1, 2, 1, 3, 3, 4], [1, 2, 0, 4, 0, 4, 3]] = 1, 1, 1, 1e-20, 1e-16, 0.3, 0.1
    with pytest.raises(mc.ConvergenceError, match="nearer the unit circle"):
        lazy(rates).spectral_gap()


def test_the_spectrum_of_many_small_classes():
    rng, matrix, expected = np.random.default_rng(0), np.zeros((181, 181)), [1]
    for own in np.split(rng.permutation(180), np.cumsum([2, 3, 4] * 20)[:-1]):
        matrix[np.ix_(own, own)] = block = rng.random((len(own), len(own))) / 4
        expected += list(np.linalg.eigvals(block))
    matrix[:, 180] = 1 - matrix.sum(axis=1)
    found = mc.Chain(matrix).eigenvalues()
    close(np.sort(abs(found)), np.sort(np.abs(expected)), 0, 1e-10)
    close(np.sort(found.real), np.sort(np.real(expected)), 0, 1e-10)


def test_a_wide_scatter_does_not_cloud_the_leading_eigenvalues():
    # The place of one card, as the top card is put back at random.
    n, places = 52, np.arange(1, 52)
    matrix = np.zeros((n, n))
    matrix[0], matrix[places, places - 1], matrix[places, places] = (
        1 / n,
        1 - places / n,
        places / n,
    )
    chain = mc.Chain(matrix)
    close(chain.spectral_gap(), 2 / n, 1e-9)
    with pytest.raises(mc.ConvergenceError, match="Only the first") as refusal:
        chain.eigenvalues()
    sure = int(str(refusal.value).split("first ")[1].split()[0])
    close(chain.eigenvalues(sure)[1:], (n - 1 - np.arange(1, sure)) / n, 0, 1e-9)


@pytest.mark.parametrize(("turn", "link"), [(0, 0.1), (1, 0.1), (0, 1e-14)])
def test_the_gap_of_a_large_full_chain_needs_no_full_spectrum(monkeypatch, turn, link):
    monkeypatch.setattr(modes, "MOST_DENSE", 100)
    size, moves = 60, np.roll(np.eye(4), turn, axis=1)
    weights = np.random.default_rng(0).random((size, size))
    weights += weights.T
    inner = weights / weights.sum(axis=1, keepdims=True)
    # The eigenvalues of a Kronecker product are the products of those of its factors.
    chain = mc.Chain(np.kron((1 - link) * moves + link / 4, inner))
    close(chain.spectral_gap(), link, 1e-4)


@pytest.mark.parametrize("n", [60, 20_000])
def test_the_worst_start_of_an_absorbing_chain_is_the_likeliest_to_survive(n):
    states, stays = np.arange(n), np.linspace(0, 0.9, n)
    links = mc.Edges(np.tile(states, 2), np.append(states, 0 * states), np.append(stays, 1 - stays))
    chain = mc.Chain(links)
    close(chain.distance_to_stationarity(9), 0.9 ** np.arange(10))
    assert chain.mixing_time(0.01) == np.ceil(np.log(0.01) / np.log(0.9))


@pytest.mark.parametrize("prior", [0, 1e-4])
def test_a_few_eigenvalues_of_a_middling_class_need_no_full_solution(monkeypatch, prior):
    pytest.importorskip("scipy")
    rng, n = np.random.default_rng(0), 600
    table = np.full((n, n), float(prior))
    table[np.arange(n)[:, None], rng.integers(n, size=(n, 4))] += 1
    table[np.arange(n), np.arange(n) - 1] += 1
    table[[5, 7], [5, 7]] += 100, 30
    chain = mc.Chain.from_weights(table)
    expected = np.sort(abs(np.linalg.eigvals(chain.to_numpy())))[::-1][:3]
    monkeypatch.delattr(modes.Block, "_attempts")
    close(chain.eigenvalues(3), expected, 1e-9)

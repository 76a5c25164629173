import pickle
from itertools import product

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from support.checks import close, digits, once

import markovcore as mc
from markovcore.mcmc import Ising, mcse


def glass(n, density=1.0):
    rng = np.random.default_rng(n)
    upper = np.triu(rng.normal(size=(n, n)) * (rng.random((n, n)) < density), 1)
    return upper + upper.T, rng.normal(0, 0.3, n)


def test_energy_and_enumeration_follow_the_definition():
    couplings, field = glass(5)
    spins = np.array(list(product((-1, 1), repeat=5)))
    energies = -np.einsum("ki,ij,kj->k", spins, np.triu(couplings), spins) - spins @ field
    weights = np.exp(-0.7 * energies)
    for matrix in couplings + np.eye(5), sp.csr_array(couplings), nx.from_numpy_array(couplings):
        model = pickle.loads(pickle.dumps(Ising(matrix, field)))
        close([model.energy(spins), list(map(model.energy, spins))], [energies] * 2)
        exact = pickle.loads(pickle.dumps(model.exact(0.7)))
        close([exact[tuple(row)] for row in spins], weights / weights.sum())
        close(
            [exact.log_z, exact.energy],
            [np.log(weights.sum()), np.average(energies, weights=weights)],
        )


def test_a_ring_has_the_transfer_matrix_sum():
    close(
        Ising.lattice(9, -0.8).exact(1).log_z,
        np.log((2 * np.cosh(0.8)) ** 9 - (2 * np.sinh(0.8)) ** 9),
    )
    assert Ising.lattice((2, 1, 3)).energy(np.ones((2, 1, 3))) == -12


@pytest.mark.parametrize("start", [None, [1, 1], [1, -1]])
def test_two_free_spins_visit_every_configuration(start):
    spins = Ising(np.zeros((2, 2))).sample(1, 4000, start=start, chains=1, rng=0).spins[0]
    close(mc.Distribution.from_samples(map(tuple, spins.tolist())), [0.25] * 4, 0.1)


@pytest.mark.parametrize(
    "model", [Ising(*glass(8)), Ising(*glass(14, 0.3)), Ising.lattice((3, 3), -1, 0.4)]
)
def test_frustrated_models_match_enumeration(model, backend):
    run, exact = model.sample(0.6, 30_000 if backend == "native" else 1500, rng=0), model.exact(0.6)
    close(run.energy, model.energy(run.spins), 0, 1e-13)
    for trace, mean in (run.energy, exact.energy), (run.magnetization, exact.magnetization):
        assert abs(trace.mean() - mean) < 4 * mcse(trace) < 0.4


@pytest.mark.parametrize(("beta", "energy"), [(0.3, -0.7045), (0.6, -1.9091)])
def test_onsager(beta, energy):
    run = Ising.lattice((32, 32)).sample(beta, 1000, rng=0)
    digits(run.energy.mean() / 1024, energy, 2)
    assert abs(run.energy.mean() - 1024 * energy) < 4 * mcse(run.energy)
    assert ("The chains disagree on magnetization" in str(run)) == (beta == 0.6)


@once
@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.Philox])
@pytest.mark.parametrize(("n", "density"), [(30, 1), (900, 0.004)])
def test_one_seed_one_run(bits, n, density):
    model, runs = Ising(*glass(n, density)), []
    for backend, threads in ("native", 1), ("native", 3), ("python", 2):
        with mc.options(backend=backend, threads=threads):
            runs.append(
                model.sample(0.5, 120, warmup=7, chains=3, rng=np.random.Generator(bits(0)))
            )
    thinned = model.sample(0.5, 120, warmup=7, chains=3, every=40, rng=np.random.Generator(bits(0)))
    for run in runs:
        np.testing.assert_array_equal(run.spins, runs[0].spins)
        np.testing.assert_array_equal(run.energy, runs[0].energy)
        np.testing.assert_array_equal(run.spins[:, 39::40], thinned.spins)
        np.testing.assert_array_equal(run.energy[:, 39::40], thinned.energy)


def test_refusals():
    pair = Ising([[0, 1], [1, 0]])
    for call, message in [
        (lambda: Ising([[0, 1], [0, 0]]), "not symmetric: 0 to 1 is 1, and back is 0"),
        (lambda: Ising([[0, np.nan], [np.nan, 0]]), "0 and 1 is nan"),
        (lambda: Ising(np.zeros((2, 2)), [1, 2, 3]), "field has 3 numbers"),
        (lambda: pair.sample(-1, 10), "beta is -1"),
        (lambda: pair.exact(-1), "beta is -1"),
        (lambda: pair.sample(1, 10, start=[0, 1]), r"start\[0\] is 0"),
        (lambda: Ising([[0, 1], [1, 0]], [1e30, 0]).sample(1, 10), "too large to resolve"),
    ]:
        with pytest.raises(mc.InputError, match=message):
            call()
    with pytest.raises(mc.TooLargeError, match="Use sample"):
        Ising.lattice((10, 10)).exact(1)


def test_free_spins_are_the_same_at_any_temperature():
    model = mc.mcmc.Ising(np.zeros((3, 3)))
    runs = [model.sample(beta, 50, rng=0).spins for beta in (1, 1e308)]
    np.testing.assert_array_equal(*runs)


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_very_many_short_chains_are_those_that_run_one_by_one(bits):
    model, start = Ising.lattice((12, 12)), np.resize([1, -1, -1], 144)
    settings = {"start": start, "warmup": 1, "every": 2}
    run = model.sample(0.3, 4, chains=400, rng=np.random.Generator(bits(1)), **settings)
    source = np.random.Generator(bits(1))
    alone = [model.sample(0.3, 4, chains=1, rng=source, **settings).spins[0] for _ in range(400)]
    assert np.array_equal(run.spins, alone)
    assert np.array_equal(run.energy, model.energy(run.spins))
    assert np.array_equal(run.magnetization, run.spins.mean(axis=2))


def test_a_run_of_many_short_chains_prints():
    text = str(Ising.lattice((2, 2)).sample(0.5, 8, chains=200, rng=0))
    assert "too few independent draws" in text or "disagree" in text


def test_a_run_with_draws_that_are_not_finite_says_so():
    run = Ising.lattice((2, 2)).sample(0.5, 8, rng=0)
    run.energy[0, 0] = np.inf
    assert "Some draws of energy are not finite." in str(run)


def test_the_noise_of_an_inversion_is_no_asymmetry():
    couplings = [[-1, 0.3, 2e-17], [0.3, -1, 0], [1e-17, -3e-18, -1]]
    close(Ising(couplings).energy([1, -1, 1]), 0.3)


def test_very_cold_models():
    run = mc.mcmc.Ising.lattice(np.array([4, 4])).sample(1e12, 3, warmup=0, chains=1)
    assert run.energy.tolist() == [[-32] * 3]
    probs = mc.mcmc.Ising(np.full((5, 5), -0.1)).exact(1e17).probs
    close(probs[probs > 0], np.full(20, 0.05))
    probs = mc.mcmc.Ising((1 - np.eye(8)) * 2.0**29, [2.0**-20] + [0] * 7).exact(1).probs
    close(probs[-1] / probs[0], np.exp(2.0**-19))
    close(mc.mcmc.boltzmann([1e308, -1e308], 0), [0.5, 0.5])

"""A chain held as a full array against the same chain held as compressed rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from support.checks import close

import markovcore as mc
from markovcore._core.dense import Dense

N = 70
F = np.linspace(-1, 2, N)
CALLS = {
    "to_numpy": lambda c: c.to_numpy(),
    "to_scipy": lambda c: np.append(c.to_scipy().data, c.to_scipy().indices),
    "entries": lambda c: [c[3, k] for k in range(N)],
    "step": lambda c: c.step(0, 3),
    "power": lambda c: c.power(13),
    "damped": lambda c: c.damped(),
    "reverse": lambda c: c.reverse(),
    "lump": lambda c: c.lump(range(N)),
    "stationary": lambda c: c.stationary(),
    "committor": lambda c: c.hitting_probability(0, avoid=1),
    "within": lambda c: c.hitting_probability(0, avoid=1, within=3),
    "variance": lambda c: c.hitting_time_variance(0),
    "reward": lambda c: c.expected_reward(F + 2, discount=0.9, steps=4),
    "fluctuations": lambda c: [c.asymptotic_variance(F), c.entropy_rate()],
    "mixing": lambda c: [*c.distance_to_stationarity(2), c.mixing_time(1e-6)],
    "pagerank": lambda c: mc.pagerank(c, tol=1e-13),
    "metropolis": lambda c: mc.mcmc.metropolis_chain(F, c).stationary(),
    "pickle": lambda c: pickle.loads(pickle.dumps(c)),
}


def weights(zeros):
    rng = np.random.default_rng(0)
    return rng.random((N, N)) * (rng.random((N, N)) >= zeros)


@pytest.mark.parametrize("zeros", [0, 0.2])
@pytest.mark.parametrize("name", CALLS)
def test_the_storage_changes_no_answer(name, zeros):
    full, rows = (mc.Chain.from_weights(kind(weights(zeros))) for kind in (np.array, sp.csr_array))
    assert isinstance(full._matrix, Dense)
    assert not isinstance(rows._matrix, Dense)
    close(np.asarray(CALLS[name](full)), np.asarray(CALLS[name](rows)), 1e-11)


@pytest.mark.parametrize("zeros", [0, 0.2])
def test_the_storage_changes_no_bit_of_a_table_or_a_path(zeros, tmp_path):
    full, rows = (mc.Chain.from_weights(kind(weights(zeros))) for kind in (np.array, sp.csr_array))
    assert repr(full) == repr(rows)
    assert np.array_equal(full.simulate(0, 999, rng=0), rows.simulate(0, 999, rng=0))
    for chain in full, full.damped(), full.power(3):
        mc.save(chain, tmp_path / "chain.npz")
        assert np.array_equal(mc.load(tmp_path / "chain.npz"), chain)


@pytest.mark.parametrize("make", [mc.Chain, mc.Chain.from_weights, mc.estimate.Counts])
@pytest.mark.parametrize("kind", [np.asarray, np.transpose, lambda a: pd.DataFrame(a, copy=False)])
def test_nothing_is_shared_with_the_caller(make, kind):
    array = np.full((64, 64), 1 / 64)
    made = make(kind(array))
    array[:] = 7
    for exported in made.to_numpy(), np.asarray(made), made.to_scipy().data:
        exported[:] = 7
    assert (made.to_numpy() == 1 / 64).all()


@pytest.mark.parametrize(("value", "text"), [(-1, "-1"), (np.nan, "NaN"), (np.inf, "inf")])
def test_a_bad_value_is_found(value, text):
    array = weights(0.1)
    array[41, 66] = value
    with pytest.raises(mc.InputError, match=f"row 41, column 66 is {text}"):
        mc.Chain.from_weights(array)


def test_dead_ends_and_extreme_rows():
    array = weights(0)
    array[5], array[6], array[7] = 0, 1e308, 5e-324
    table = mc.Chain.from_weights(array, dead_ends="uniform").to_numpy()
    close(table[5:8], np.full((3, N), 1 / N))


def test_a_shuffled_table_is_matched_by_label():
    labels, order = [f"s{k}" for k in range(N)], np.random.default_rng(1).permutation(N)
    frame = pd.DataFrame(weights(0), labels, labels)
    shuffled = mc.Chain.from_weights(frame.iloc[order, order[::-1]], labels)
    assert np.array_equal(shuffled, mc.Chain.from_weights(weights(0)))


def test_a_few_full_rows_do_not_make_a_matrix_dense():
    array = np.eye(400)
    array[::50] = 1
    assert not isinstance(mc.Chain.from_weights(array)._matrix, Dense)


def test_an_entry_that_underflows_in_scaling_is_gone():
    array = weights(0) * 1e100
    array[3, 4] = 1e-300
    assert mc.Chain.from_weights(array).to_scipy().nnz == N * N - 1


def test_long_lists_are_refused_for_the_right_reason():
    with pytest.raises(mc.InputError, match="ragged: row 0"):
        mc.Chain([[1] * 200_000] + [[1]] * 200_000)
    with pytest.raises(mc.InputError, match="past float64's range"):
        mc.Distribution.from_weights([1] * 99 + [10**400])


@pytest.mark.parametrize("rarest", [1.0, 1e-150, 1e-305])
def test_absorption_from_a_large_full_chain(rarest):
    """Each state's weights to the classes are in one proportion, so that is the answer."""
    rng, n, shares = np.random.default_rng(0), 420, np.array([1, 0.5, rarest, 2])
    weights = np.zeros((n + 5, n + 5))
    weights[:n, :n] = rng.random((n, n)) * 10.0 ** rng.integers(-9, 1, (n, n))
    weights[:n, n:] = np.outer(1e-2 * rng.random(n), [0.25, 0.5, rarest, 0.75, 2])
    weights[n + np.arange(5), n + np.array([3, 1, 2, 0, 4])] = 1
    order = np.append(rng.permutation(n), n + np.arange(5))
    found = mc.Chain.from_weights(weights[order][:, order]).absorption()
    close(np.asarray(found)[:n], np.tile(shares / shares.sum(), (n, 1)), 1e-13, 1e-315)


@pytest.mark.parametrize("depth", [1, 2, 6])
def test_dead_ends_are_dropped_as_from_sparse_rows(depth):
    weights = np.random.default_rng(0).random((100, 100))
    weights[:depth] = np.eye(100, k=-1)[:depth]
    chain = mc.Chain.from_weights(weights, dead_ends="drop")
    kept = weights[depth:, depth:]
    assert chain.states == range(depth, 100)
    np.testing.assert_allclose(chain.to_numpy(), kept / kept.sum(1, keepdims=True), 1e-14)

import warnings

import numpy as np
import pytest
from support.checks import close, once, random_matrix

import markovcore as mc
from markovcore import mcmc


def autoregression(rho, shape, seed=0):
    from scipy.signal import lfilter

    return lfilter([1], [1, -rho], np.random.default_rng(seed).normal(size=shape))


@once
@pytest.mark.parametrize("shape", [(4, 1000), (2, 333), (3, 9), (2, 5)])
@pytest.mark.parametrize("rho", [0, 0.95, -0.7, 1])
@pytest.mark.parametrize("change", [np.asarray, np.floor, np.exp])
def test_against_arviz(shape, rho, change):
    x = change(autoregression(rho, shape))
    with warnings.catch_warnings(action="ignore"):
        arviz = pytest.importorskip("arviz")
        theirs = [arviz.ess(x, method=method) for method in ("bulk", "mean")] + [
            arviz.rhat(x),
            arviz.mcse(x),
        ]
        tail = arviz.ess(x, method="tail", prob=(0.05, 0.95))
    close(
        [mcmc.ess(x), mcmc.ess(x, method="mean"), mcmc.rhat(x), mcmc.mcse(x)],
        np.ravel(list(map(np.squeeze, theirs))),
        1e-6,
    )
    close(mcmc.ess(x, method="tail"), tail, 1e-6)


def test_closed_forms():
    x = autoregression(0.8, (4, 100_000))
    close(mcmc.autocorrelation(x).mean(axis=0)[:5], 0.8 ** np.arange(5), 0, 0.01)
    close([mcmc.ess(x), mcmc.ess(x[0]) * 4], [400_000 / 9] * 2, 0.08)
    close(mcmc.rhat(x), 1, 1e-3)
    close([mcmc.mcse(1e-200 * x) * 1e200, mcmc.mcse(1e200 * x) / 1e200], [mcmc.mcse(x)] * 2)


def test_the_error_of_a_mean_matches_the_central_limit_theorem():
    chain, f = mc.Chain(0.8 * np.eye(4) + 0.2 * random_matrix(4)), np.array([0, 1, 5, -2])
    x = f[chain.simulate(chain.stationary(), 50_000, walkers=4, rng=0)]
    close(mcmc.mcse(x), (chain.asymptotic_variance(f) / x.size) ** 0.5, 0.05)


def test_stuck_series_are_worth_little():
    noise = np.random.default_rng(0).normal(size=(4, 1000))
    one_stuck, one_blip = noise * [[1], [1], [1], [0]], np.eye(1000)[500]
    for x in np.full(1000, 0.1), np.arange(4)[:, None] + 0 * noise, one_stuck, one_blip:
        assert max(mcmc.ess(x, method=method) for method in ("bulk", "mean", "tail")) <= 16
    assert mcmc.ess(noise * (np.arange(1000) < 15)) < 5
    assert mcmc.rhat(np.ones((2, 9))) == mcmc.mcse(np.ones(9)) == np.inf
    close(mcmc.autocorrelation([0.1] * 3), [1] * 3)
    assert (
        min(mcmc.rhat(noise * [[1], [1], [1], [5]]), mcmc.rhat(noise[0] + np.arange(1000) / 100))
        > 1.1
    )


def test_bad_draws():
    for x, message in (
        ([1, 2, np.nan, 3], r"x\[2\]"),
        ([1, 2], "4 draws"),
        (np.zeros((2, 9, 2)), "chains, draws"),
    ):
        with pytest.raises(mc.InputError, match=message):
            mcmc.ess(x)


def test_each_chain_has_its_own_scale_in_autocorrelation():
    x = np.random.default_rng(0).normal(size=50)
    found = mc.mcmc.autocorrelation([x * 1e150, x * 1e-150])
    assert abs(found - mc.mcmc.autocorrelation(x)).max() < 1e-14


@pytest.mark.parametrize(("chance", "draws"), [(0.02, 1000), (0.002, 10_000), (0.004, 1000)])
def test_the_indicator_of_a_rare_event_is_not_stuck(chance, draws):
    for seed in range(10):
        x = np.random.default_rng(seed).random((4, draws)) < chance
        close(mcmc.mcse(x), (x.mean() / x.size) ** 0.5, 0.15)
    x[0, 15:], x[1:] = 0, np.arange(draws) % 7 == 0
    assert mcmc.ess(x) < 20


@pytest.mark.parametrize("frozen", [slice(4950), slice(50, None), slice(50, 4950)])
def test_many_chains_that_freeze_at_one_value_are_stuck(frozen):
    x = np.random.default_rng(0).poisson(3, (12, 5000))
    x[:, frozen] = 3
    assert mcmc.ess(x) < 20


def test_many_short_chains_are_taken_once_their_number_is_given():
    x = np.random.default_rng(0).normal(size=(1024, 50))
    for call in mc.mcmc.rhat, mc.mcmc.ess, mc.mcmc.mcse, mc.mcmc.autocorrelation:
        with pytest.raises(mc.InputError, match="chains=1024"):
            call(x)
        with pytest.raises(mc.InputError, match="a row for each"):
            call(x, chains=50)
    assert mc.mcmc.rhat(x, chains=1024) == pytest.approx(1, abs=0.01)
    assert mc.mcmc.mcse(x, chains=1024) == pytest.approx(x.size**-0.5, 0.1)


def test_draws_may_differ_by_more_than_float64_holds():
    draws = np.random.default_rng(0).uniform(-1.7, 1.7, 200)
    close(mcmc.mcse(draws * 1e308) / 1e308, mcmc.mcse(draws))


def test_named_axes_are_believed():
    pd = pytest.importorskip("pandas")
    x = np.random.default_rng(0).normal(size=(32, 200)) + np.arange(32)[:, None] % 2 * 5
    table = pd.DataFrame(x).rename_axis(index="chain", columns="draw")
    close([mcmc.rhat(table), mcmc.rhat(table.T)], [mcmc.rhat(x)] * 2)
    with pytest.raises(mc.InputError, match="Unstack"):
        mcmc.rhat(table.stack())

from functools import partial

import numpy as np
import pytest
from support.checks import close, once, random_matrix

import markovcore as mc
from markovcore import mcmc


def test_boltzmann_at_every_temperature():
    energies = [1e4, 1e4 + np.log(2), np.inf]
    for beta, expected in (0, [0.5, 0.5, 0]), (2, [0.8, 0.2, 0]), (np.inf, [1, 0, 0]):
        close(mcmc.boltzmann(energies, beta), expected, 1e-10)
    close(mcmc.boltzmann(np.log, states=[1, 3]), [0.75, 0.25])
    for bad, beta in ([0, np.nan], 1), ([np.inf], 1), ([0], -1):
        with pytest.raises(mc.InputError, match=r"energies|beta"):
            mcmc.boltzmann(bad, beta)


def test_any_proposal_gives_the_boltzmann_distribution():
    energies = dict(zip("hgfedcba", np.random.default_rng(0).normal(0, 30, 8), strict=True))
    matrix = random_matrix(8, 0.8)
    for proposal in matrix, mc.Chain(matrix, "abcdefgh"):
        chain = mcmc.metropolis_chain(energies, proposal, 2)
        assert chain.is_reversible
        close(chain.stationary(), mcmc.boltzmann(energies, 2, chain.states))
    assert not (chain.to_numpy() > 0)[(matrix.T == 0) & ~np.eye(8, dtype=bool)].any()


def test_moves_too_rare_for_float64():
    line = mc.models.birth_death([0.5] * 4, [0.5] * 4)
    close(mcmc.metropolis_chain([0, 900, 1800, np.inf, np.inf], line).stationary(), [1, 0, 0, 0, 0])
    with pytest.raises(mc.InputError, match="toward 2"):
        mcmc.metropolis_chain([100, 1000, 600, 300, 0], line)


def within_errors(draws, mean):
    return abs(draws.mean() - mean) < 4 * mcmc.mcse(draws) and mcmc.rhat(draws) < 1.02


@once
def test_a_badly_scaled_and_correlated_gaussian():
    scales = np.array([1e-5, 1, 1e4])
    precision = np.linalg.inv(0.02 * np.eye(3) + 0.98) / scales / scales[:, None]
    run = mcmc.metropolis(
        lambda x: -(x - scales) @ precision @ (x - scales) / 2, np.zeros(3), 6000, rng=0
    )
    white = run.samples / scales - 1
    assert all(
        within_errors(white[..., k], 0) and within_errors(white[..., k] ** 2, 1) for k in range(3)
    )
    assert mcmc.ess(white[..., 0]) > 1000
    assert ((run.acceptance > 0.15) & (run.acceptance < 0.5)).all()
    assert "look mixed" in str(run)


@once
def test_proposals_with_and_without_a_correction():
    def scaling(x, rng):
        step = rng.normal()
        return x * np.exp(step), step

    assert within_errors(
        mcmc.metropolis(lambda x: 2 * np.log(x) - x, 1.0, 4000, propose=scaling, rng=0).samples, 3
    )
    run = mcmc.metropolis(
        lambda k: -k if k >= 0 else -np.inf,
        0,
        4000,
        propose=lambda k, rng: k + 2 * rng.integers(2) - 1,
        rng=0,
    )
    assert run.samples.dtype == np.int64
    assert within_errors(run.samples, 1 / (np.e - 1))


def test_the_walk_is_fixed_after_warm_up():
    def run(steps):
        return mcmc.metropolis(lambda x: -abs(x), 0.0, steps, warmup=300, chains=2, rng=0).samples

    np.testing.assert_array_equal(run(256), run(512)[:, :256])
    assert (
        mcmc.metropolis(lambda x: -x * x * 1e8, 0.0, 2000, warmup=0, rng=0).acceptance.max() < 0.01
    )


def test_chains_in_two_modes_are_said_to_disagree():
    run = mcmc.metropolis(
        lambda x: -((abs(x) - 1e3) ** 2), [-1e3, 1e3], 500, chains=2, each=True, rng=0
    )
    assert "The chains disagree on x" in str(run)


def test_refusals():
    for density, message in [
        (lambda x: np.nan if x[0] > 0.1 else 0.0, "NaN at"),
        (lambda x: -np.inf, "0 at the start"),
        (lambda x: -x * x, "one number"),
    ]:
        with pytest.raises(mc.InputError, match=message):
            mcmc.metropolis(density, [0, 0], 100, rng=0)
    with pytest.raises(mc.InputError, match="propose gave"):
        mcmc.metropolis(lambda x: 0, [0, 0], 100, propose=lambda x, rng: (1.0, 2.0))


def test_a_proposal_may_not_lose_fractions_in_a_start_of_integers():
    def propose(point, rng, step):
        point = np.copy(point)
        point[rng.integers(2)] += step(rng)
        return point

    def run(start, step):
        moves = partial(propose, step=step)
        return mc.mcmc.metropolis(lambda x: -(x @ x) / 2, start, 50, propose=moves, rng=0).samples

    with pytest.raises(mc.InputError, match="start as floats"):
        run([0, 0], lambda rng: rng.normal())
    whole, real = (run(start, lambda rng: rng.choice([-1.0, 1])) for start in ([0, 0], [0.0, 0]))
    assert whole.dtype.kind == "i"
    assert np.array_equal(whole, real)


def test_a_fraction_is_noticed_in_a_rare_move_and_beside_an_index():
    def rare(point, rng):
        place = rng.integers(40)
        point[place] = point[place] + rng.normal() if place == 39 else 1 - point[place]
        return point

    def indexed(point, rng):
        point[1] += rng.normal() * [1, 2][point[0]]
        return point

    for propose in rare, indexed:
        with pytest.raises(mc.InputError, match="start as floats"):
            mcmc.metropolis(lambda x: 0, [0] * 40, 10, propose=propose)


def test_a_barrier_whose_chance_has_few_digits_is_refused():
    line = [[0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]]
    close(mcmc.metropolis_chain([0, 710, 1], line).stationary()[2], 1 / (1 + np.e), 1e-10)
    for energies in [0, 744, 1], [0, 2000, 1000]:
        with pytest.raises(mc.InputError, match="away from 2"):
            mcmc.metropolis_chain(energies, line)
    assert len(mcmc.metropolis_chain([0, 1, 0], line, np.inf).stationary_distributions()) == 2
    pairs = np.kron(np.eye(2), [[0, 1], [1, 0]])
    assert len(mcmc.metropolis_chain([0, 900, 950, 1], pairs).stationary_distributions()) == 2


def test_a_full_proposal_without_staying():
    energies, proposal = np.random.default_rng(0).random(70), (1 - np.eye(70)) / 69
    moves = proposal * np.minimum(1, np.exp(energies[:, None] - energies))
    table = mc.mcmc.metropolis_chain(energies, proposal).to_numpy()
    close(table, moves + np.diag(1 - moves.sum(axis=1)), atol=1e-15)

import warnings

import numpy as np
import pytest
from support import hard_chains
from support.checks import close, digits, once

import markovcore as mc
from markovcore import models


def test_two_states():
    chain = models.two_state(0.432, 0.535)
    digits(chain.to_numpy()[:, 0], [0.736, 0.201], 3)
    digits(np.asarray(chain.evolve(0, 4))[:, 0], [1, 0.736, 0.595, 0.519, 0.479], 3)
    close(models.two_state(0.25, -1 / 3).to_numpy(), [[0, 1], [1 / 3, 2 / 3]])
    with pytest.raises(mc.InputError, match=r"eigenvalue is -0\.5.*-0\.333"):
        models.two_state(0.25, -0.5)


def test_birth_and_death():
    urn, k = hard_chains.ehrenfest(49), np.arange(50)
    for chain in (
        models.birth_death(1 - k[:-1] / 49, k[1:] / 49),
        models.birth_death(1 - k / 49, k / 49),
    ):
        close(chain.stationary(), urn.pi)
        assert chain.period == 2
    with pytest.raises(mc.InputError, match=r"up plus down is 1\.2 at state 1"):
        models.birth_death([0.6, 0.6], [0.6, 0.6])


def test_bayer_and_diaconis():
    deck = models.riffle_shuffle(52)
    assert deck.states == range(1, 53)
    digits(
        deck.distance_to_stationarity(10, 1)[1:],
        [1, 1, 1, 1, 0.924, 0.614, 0.334, 0.167, 0.085, 0.043],
        3,
    )
    close(models.riffle_shuffle(4).stationary(), np.array([1, 11, 11, 1]) / 24)
    close(models.riffle_shuffle(1).stationary(), [1])


@pytest.mark.parametrize("n", [2, 9, 200])
def test_diffusion_forgets_its_start(n):
    chain = models.ar1(n, 0.98**0.5, 0.02**0.5)
    grid = np.asarray(chain.states)
    for start in chain.states[0], chain.states[n // 2]:
        soon, late = chain.step(start), chain.step(start, 10**4)
        close(
            [soon.expectation(grid), soon.variance(grid)], [0.98**0.5 * start, 0.02], 1e-11, 1e-14
        )
        close([late.expectation(grid), late.variance(grid)], [0, 1], 0, 1e-12)


@once
@pytest.mark.parametrize(("n", "rho"), [(2, 0.3), (7, 0.95), (30, -0.5)])
def test_rouwenhorst_against_quantecon(n, rho):
    with warnings.catch_warnings(action="ignore"):
        theirs = pytest.importorskip("quantecon").markov.rouwenhorst(n, rho, 0.3)
    close(models.ar1(n, rho, 0.3).to_numpy(), theirs.P)
    close(models.ar1(n, rho, 0.3).states, theirs.state_values, 1e-12, 1e-15)


def test_underflow_spoils_neither_reversibility_nor_lumping():
    moves = mc.models.ar1(151, 0.99, 1).to_numpy()
    assert mc.Chain(moves).is_reversible
    pairs = mc.Chain(np.kron(moves, [[0.9, 0.1], [0.3, 0.7]]))
    close(pairs.lump(lambda state: state // 2).to_numpy(), moves, 1e-12, 1e-300)
    moves[0, -1], moves[-1, 0] = 1e-200, 0
    assert not mc.Chain(moves).is_reversible


def test_float32_chances_keep_their_period():
    assert mc.models.birth_death(*np.float32([[1, 0.1, 0.1], [0.9, 0.9, 1]])).period == 2
    assert mc.models.birth_death(*map(list, np.float32([[1, 0.1, 0.1], [0.9, 0.9, 1]]))).period == 2
